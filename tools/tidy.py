"""Runs clang-tidy on every source file, skipping those that it has already passed in exactly this state.

A file's state is its compiler flags, the content of all that it includes from the repository, the .clang-tidy files and
the tools' versions. Paths in the repository are taken relative to it, so clones share the cache.

The standard headers take clang-tidy as long as twenty of our files, so files are checked many at a time, joined into
one. The files that a batch finds fault with are checked again alone, and only then reported.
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

from batches import ROOT, Batch, batches_of, read_source

TIDY = "clang-tidy-19"
LARGEST_BATCH = 64
INCLUDE = re.compile(r'^#include ["<](.*)[">]', re.M)
ERROR = re.compile(r"^(\S+):(\d+):\d+: error: .*", re.M)
# It needs NVIDIA's header, and holds nothing but static assertions. Its own test compiles it.
NOT_IN_THE_BUILD = {ROOT / "tests/interop/nvml_abi_check.cpp", ROOT / "tests/interop/occupancy_oracle.cpp"}


@dataclass
class Unit:
    file: Path
    key: str
    flags: tuple[str, ...]
    includes: set[Path]


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def direct_includes(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    places = [folder / name for name in INCLUDE.findall(file.read_text()) for folder in (file.parent, *folders)]
    return [path.resolve() for path in places if path.is_file()]


def with_includes(file: Path, flags: tuple[str, ...]) -> set[Path]:
    """Those in the repository."""
    folders = tuple(Path(flag[2:]) for flag in flags if flag.startswith(f"-I{ROOT}"))
    found, unread = {file}, [file]
    while unread:
        new = set(direct_includes(unread.pop(), folders)) - found
        found |= new
        unread += new
    return found


def flags_for_clang(entry: dict[str, str]) -> tuple[str, ...]:
    """One word each, so that the flags of several files can be merged."""
    words = shlex.split(entry["command"].replace(" -isystem ", " -isystem"))
    flags = [word for word in words[1 : words.index("-o")] if word not in ("-Werror", "-Winvalid-pch")]
    if "-include" in flags:  # the precompiled header is not clang's, so its parts stand in for it
        at = flags.index("-include")
        flags[at : at + 2] = [f"--include={part}" for part in INCLUDE.findall(Path(flags[at + 1]).read_text())]
    return (*flags, "-Wno-unknown-warning-option")


def describe(entry: dict[str, str], more_flags: tuple[str, ...], versions: str) -> Unit:
    file, flags = Path(entry["file"]).resolve(), flags_for_clang(entry) + more_flags
    includes = with_includes(file, flags)
    settings = {folder / ".clang-tidy" for folder in file.parents if (folder / ".clang-tidy").exists()}
    contents = [f"{path} {content_hash(path)}" for path in includes | settings]
    state = sorted(line.replace(str(ROOT), "") for line in [versions, " ".join(flags), *contents])
    return Unit(file, hashlib.sha256("\n".join(state).encode()).hexdigest(), flags, includes)


def joined_units(units: list[Unit]) -> list[list[Unit]]:
    """Batches in different namespaces are joined further, since their private names cannot meet."""
    by_folder: dict[tuple[str, ...], dict[Path, Unit]] = {}
    for unit in units:
        by_folder.setdefault(unit.file.relative_to(ROOT).parts[:2], {})[unit.file] = unit
    batches = [(folder, batch) for folder, files in by_folder.items() for batch in batches_of(files, LARGEST_BATCH)]
    apart: list[list[Unit]] = []
    shared: list[tuple[set[str], list[Unit]]] = []
    for (top, name), batch in sorted(batches, key=lambda each: -len(each[1].sources)):
        members = [by_folder[top, name][source.path] for source in batch.sources]
        if any(source.macros or f"namespace gpuwhy::{name}" not in source.text for source in batch.sources):
            apart.append(members)
            continue
        fitting = [each for each in shared if name not in each[0] and len(each[1]) + len(members) <= LARGEST_BATCH]
        if not fitting:
            shared.append((set(), []))
        namespaces, joined = (fitting or shared[-1:])[0]
        namespaces.add(name)
        joined += members
    return sorted(apart + [joined for _, joined in shared], key=len, reverse=True)


def joined_text(units: list[Unit]) -> str:
    """As one main file, since some checks look at no other. Lines keep their places."""
    batch = Batch([read_source(unit.file) for unit in units])
    texts = []
    for source, renaming in zip(batch.sources, batch.renamings()):
        lines = source.text.splitlines(keepends=True)
        for name, new in renaming.items():
            lines = [line if INCLUDE.match(line) else re.sub(rf"\b{name}\b", new, line) for line in lines]
        texts += lines
    return "".join(texts)


def run_tidy(batch: list[Unit]) -> subprocess.CompletedProcess[str]:
    first = str(batch[0].file)
    flags = list(dict.fromkeys(flag for unit in batch for flag in unit.flags))
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [first]
        if len(batch) > 1:
            joined, settings = Path(scratch, "joined.cpp"), Path(scratch, "settings.yaml")
            joined.write_text(joined_text(batch))
            settings.write_bytes(subprocess.check_output([TIDY, "--dump-config", first, "--"]))
            arguments = [str(joined), f"--config-file={settings}", "--checks=-readability-duplicate-include"]
            flags += dict.fromkeys(f"-iquote{unit.file.parent}" for unit in batch)
        huge_pages = {**os.environ, "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        command = [TIDY, "--quiet", *arguments, "--", *flags]
        return subprocess.run(command, env=huge_pages, capture_output=True, text=True)


def includes_twice(unit: Unit) -> bool:
    """A batch cannot check this."""
    names = INCLUDE.findall(unit.file.read_text())
    return len(names) != len(set(names))


def check(batch: list[Unit], cache: Path) -> bool:
    result = run_tidy(batch)
    if len(batch) == 1 and result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    errors = list(ERROR.finditer(result.stdout))
    in_headers = [error for error in errors if not error[1].endswith("/joined.cpp")]
    ends = list(itertools.accumulate(unit.file.read_text().count("\n") for unit in batch))
    at_fault = {bisect.bisect_left(ends, int(error[2])) for error in errors if error not in in_headers}
    blamed = [unit for at, unit in enumerate(batch) if at in at_fault or (len(batch) > 1 and includes_twice(unit))]
    rest = [unit for unit in batch if unit not in blamed]
    # Files that do not compile together have not been checked in full.
    if "clang-diagnostic-error" in result.stdout or (result.returncode != 0 and not errors):
        parts = [rest, *([unit] for unit in blamed)] if blamed else [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        return all([check(part, cache) for part in parts if part])
    for error in in_headers:
        print(error[0], flush=True)
    faulty_headers = {Path(error[1]).resolve() for error in in_headers}
    for unit in rest:
        if not unit.includes & faulty_headers:
            (cache / unit.key).touch()
    return all([check([unit], cache) for unit in blamed]) and not in_headers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="one that compiles a file at a time")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--analyzer-steps", type=int, required=True, help="how far the analyzer follows each function")
    parser.add_argument("files", type=Path, nargs="*", help="fail if one of these would not be checked")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    banners = "".join(subprocess.check_output([tool, "--version"], text=True) for tool in (TIDY, "c++"))
    versions = " ".join(re.findall(r"\d+\.\d+\.\d+", banners))
    entries = json.loads((options.build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if options.build.resolve() not in Path(entry["file"]).resolve().parents]

    steps = (f"-Wp,-analyzer-config,max-nodes={options.analyzer_steps}",)
    units = [describe(entry, steps, versions) for entry in entries]
    covered = NOT_IN_THE_BUILD.union(*(unit.includes for unit in units))
    missed = [file for file in options.files if file.resolve() not in covered]
    for file in missed:
        print(f"{file} is neither built nor included, so clang-tidy cannot check it")
    stale = [unit for unit in units if not (options.cache / unit.key).exists()]
    print(f"clang-tidy: checking {len(stale)} of {len(units)} files; the others are unchanged", flush=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda batch: check(batch, options.cache), joined_units(stale)))
    return 0 if all(passed) and not missed else 1


if __name__ == "__main__":
    sys.exit(main())
