"""Holds src/ to its layering: what each folder may include, and where the operating system may be called.

It also refuses two types of one name. The linker would silently give both the same destructor.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
MAY_CALL_THE_SYSTEM = {"os", "collect", "store", "net"}
SYSTEM_HEADER = re.compile(r"sys/|linux/|(unistd|fcntl|dlfcn|dirent|poll|pwd|spawn|termios)\.h|csignal|filesystem")
# The engine must give the same verdict on a replay, so it may not reach for a clock, a file or the terminal.
PURE_FOLDERS = {"model", "diagnose"}
IMPURE_HEADER = re.compile(r"fstream|iostream|cstdio|ctime")


def allowed_folders(source: Path) -> dict[str, set[str]]:
    """Reads the gpuwhy_folder() lines of src/CMakeLists.txt."""
    lines = re.findall(
        r"^gpuwhy_folder\((\w+) FOR \w+(?: USES ([a-z ]+))?", (source / "CMakeLists.txt").read_text(), re.M
    )
    return {name: {name, *uses.split()} for name, uses in lines}


def problems(source: Path) -> Iterator[str]:
    allowed = allowed_folders(source)
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        name = path.relative_to(source)
        folder = name.parts[0]
        if folder not in allowed:
            yield f"src/{name}: src/CMakeLists.txt has no gpuwhy_folder({folder})"
            continue
        for mark, header in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', path.read_text(), re.M):
            first = header.split("/")[0]
            if (mark == '"' or first in allowed) and (first not in allowed[folder] or ".." in header):
                yield f"src/{name}: {folder}/ may not include {header}"
            elif mark == "<" and folder not in MAY_CALL_THE_SYSTEM and SYSTEM_HEADER.match(header):
                yield f"src/{name}: {folder}/ may not call the operating system ({header})"
            elif folder in PURE_FOLDERS and IMPURE_HEADER.match(header):
                yield f"src/{name}: {folder}/ does no I/O and reads no clock ({header})"


def types_named_twice(source: Path) -> Iterator[str]:
    homes: dict[str, Path] = {}
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        text = re.sub(r"^namespace \{$.*?^\}  // namespace$", "", path.read_text(), flags=re.M | re.S)
        scope = re.findall(r"^namespace ([\w: ]+) \{", text, re.M)
        for kind in re.findall(r"^(?:class|struct|enum class) ([\w:]+)[^;<\n]*\{", text, re.M):
            name = "::".join([*scope, kind])
            if homes.setdefault(name, path) != path:
                yield f"src/{path.relative_to(source)}: {name} is also in src/{homes[name].relative_to(source)}"


if __name__ == "__main__":
    tree = Path(sys.argv[1]) if len(sys.argv) > 1 else SOURCE
    found = [*problems(tree), *types_named_twice(tree)]
    print("\n".join(found) or "includes: in order")
    sys.exit(1 if found else 0)
