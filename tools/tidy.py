"""Runs clang-tidy on every source file, skipping those that it has already passed in exactly this state.

A file's state is its compiler flags, the content of all that it includes, the .clang-tidy files and clang-tidy's
version. Paths in the repository are taken relative to it, so clones share the cache.

Most of clang-tidy's time goes on the standard headers, so files are checked several at a time, joined into one. The
files that a batch finds fault with are checked again alone, and only then reported.
"""

from __future__ import annotations

import argparse
import bisect
import functools
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from batches import batches_of

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-19"
INCLUDE = re.compile(r"^#include .*", re.M)
# It needs NVIDIA's header, and holds nothing but static assertions. Its own test compiles it.
NOT_IN_THE_BUILD = {ROOT / "tests/interop/nvml_abi_check.cpp"}


@dataclass
class Unit:
    file: Path
    key: str
    command: list[str]
    includes: set[Path]


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def describe(entry: dict[str, str], version: str) -> Unit:
    command = shlex.split(entry["command"])
    output = command.index("-o")
    command = [word for word in command[:output] + command[output + 2 :] if word not in ("-c", "-Werror")]
    if "-include" in command:  # the precompiled header is not clang's, so its parts stand in for it
        at = command.index("-include")
        parts = re.findall(r"^#include <(.*)>", Path(entry["directory"], command[at + 1]).read_text(), re.M)
        command[at : at + 2] = [f"--include={part}" for part in parts]
        command.remove("-Winvalid-pch")
    rule = subprocess.run([*command, "-M"], cwd=entry["directory"], check=True, stdout=subprocess.PIPE, text=True)
    includes = {Path(entry["directory"], word).resolve() for word in shlex.split(rule.stdout.replace("\\\n", " "))[1:]}
    file = Path(entry["file"]).resolve()
    settings = {folder / ".clang-tidy" for folder in file.parents if (folder / ".clang-tidy").exists()}
    contents = [f"{path} {content_hash(path)}" for path in includes | settings]
    state = sorted(line.replace(str(ROOT), "") for line in [version, shlex.join(command), *contents])
    return Unit(file, hashlib.sha256("\n".join(state).encode()).hexdigest(), command, includes)


def flags_of(unit: Unit) -> tuple[str, ...]:
    return tuple(word for word in unit.command[1:] if not word.endswith(unit.file.name))


def joined_units(units: list[Unit]) -> list[list[Unit]]:
    """Those of a batch have the same flags."""
    by_flags: dict[tuple[str, ...], dict[Path, Unit]] = {}
    for unit in units:
        by_flags.setdefault(flags_of(unit), {})[unit.file] = unit
    batches = [[alike[file] for file in batch] for alike in by_flags.values() for batch in batches_of(alike)]
    return sorted(batches, key=len, reverse=True)


def run_tidy(batch: list[Unit], build: Path) -> subprocess.CompletedProcess[str]:
    first = str(batch[0].file)
    flags = [*flags_of(batch[0]), "-Wno-unknown-warning-option"]
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [first]
        if len(batch) > 1:
            # As one main file, since some checks look at no other.
            texts = [unit.file.read_text() for unit in batch]
            if any(len(found) != len(set(found)) for found in (INCLUDE.findall(text) for text in texts)):
                return subprocess.CompletedProcess(first, 1, "")
            joined, settings = Path(scratch, "joined.cpp"), Path(scratch, "settings.yaml")
            joined.write_text("".join(texts))
            settings.write_bytes(subprocess.check_output([TIDY, "--dump-config", first, "--"]))
            arguments = [str(joined), f"--config-file={settings}", "--checks=-readability-duplicate-include"]
            flags += [f"-iquote{unit.file.parent}" for unit in batch]
        huge_pages = {**os.environ, "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        command = [TIDY, "--quiet", *arguments, "--", *flags]
        return subprocess.run(command, cwd=build, env=huge_pages, capture_output=True, text=True)


def blamed_by(output: str, batch: list[Unit]) -> list[Unit]:
    """Empty if any error cannot be laid on one file."""
    ends = list(itertools.accumulate(unit.file.read_text().count("\n") for unit in batch))
    places = re.findall(r"^(\S+):(\d+):\d+: error: ", output, re.M)
    if not all(path.endswith("/joined.cpp") for path, _ in places):
        return []
    return [batch[at] for at in sorted({bisect.bisect_left(ends, int(line)) for _, line in places})]


def check(batch: list[Unit], build: Path, cache: Path) -> bool:
    result = run_tidy(batch, build)
    if len(batch) == 1 and result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    blamed = blamed_by(result.stdout, batch)
    rest = [unit for unit in batch if unit not in blamed]
    if result.returncode != 0 and not blamed:
        return all([check(half, build, cache) for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :])])
    # Files that do not compile together have not been checked in full.
    if "clang-diagnostic-error" in result.stdout:
        return all([check(part, build, cache) for part in (rest, *([unit] for unit in blamed)) if part])
    for unit in rest:
        (cache / unit.key).touch()
    return all([check([unit], build, cache) for unit in blamed])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("files", type=Path, nargs="*", help="fail if one of these would not be checked")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    banner = subprocess.run([TIDY, "--version"], check=True, stdout=subprocess.PIPE, text=True).stdout
    version = next(line for line in banner.splitlines() if "version" in line)
    entries = json.loads((options.build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if options.build.resolve() not in Path(entry["file"]).resolve().parents]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        units = list(pool.map(lambda entry: describe(entry, version), entries))
        covered = NOT_IN_THE_BUILD.union(*(unit.includes for unit in units))
        missed = [file for file in options.files if file.resolve() not in covered]
        for file in missed:
            print(f"{file} is neither built nor included, so clang-tidy cannot check it")
        stale = [unit for unit in units if not (options.cache / unit.key).exists()]
        print(f"clang-tidy: checking {len(stale)} of {len(units)} files; the others are unchanged", flush=True)
        passed = list(pool.map(lambda batch: check(batch, options.build, options.cache), joined_units(stale)))
    return 0 if all(passed) and not missed else 1


if __name__ == "__main__":
    sys.exit(main())
