"""Holds src/ to its layering: what each folder may include, its namespace, and where the system may be called.

It also refuses two types of one name. The linker would silently give both the same destructor.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from batches import STRING_OR_COMMENT

SOURCE = Path(__file__).resolve().parent.parent / "src"
# collect/ reads Linux's own files and devices.
MAY_CALL_THE_SYSTEM = ("os/posix/", "collect/")
SYSTEM_HEADER = re.compile(
    r"(os/posix|sys|linux|arpa|net|netinet)/|(c(errno|signal|stdio|time)|filesystem|[fi]o?stream)$"
    r"|(dirent|dlfcn|errno|fcntl|grp|langinfo|malloc|n?curses|netdb|poll|pthread|pwd|sched|signal|spawn|stdio|termios"
    r"|time|unistd|windows)\.h"
)
# What the standard headers let through.
SYSTEM_NAME = re.compile(r"\b(errno|getenv|setenv|popen|fopen|pid_t|ssize_t|off_t|mode_t|UniqueFd)\b")
DESCRIPTOR = re.compile(r"\b(\w+_)?(fd|descriptor)_?\b")
# Their names are used everywhere, and need no prefix.
INLINE_NAMESPACES = {"base", "model"}


def allowed_folders(source: Path) -> dict[str, set[str]]:
    """Reads the gpuwhy_folder() lines of src/CMakeLists.txt."""
    lines = re.findall(
        r"^gpuwhy_folder\((\w+) FOR \w+(?: USES ([a-z ]+))?", (source / "CMakeLists.txt").read_text(), re.M
    )
    return {name: {name, *uses.split()} for name, uses in lines}


def include_problems(name: str, text: str, allowed: dict[str, set[str]]) -> Iterator[str]:
    folder = name.split("/")[0]
    for mark, header in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', text, re.M):
        first = header.split("/")[0]
        is_ours = mark == '"' or first in allowed
        if is_ours and (first not in allowed[folder] or ".." in header):
            yield f"{folder}/ may not include {header}"
        elif (
            (first == "os" or not is_ours) and SYSTEM_HEADER.match(header) and not name.startswith(MAY_CALL_THE_SYSTEM)
        ):
            yield f"only os/posix/ and collect/ may include {header}; use an interface of os/"


def code_problems(name: str, text: str) -> Iterator[str]:
    folder = name.split("/")[0]
    code = STRING_OR_COMMENT.sub("", text)
    if not name.startswith(MAY_CALL_THE_SYSTEM):
        for word in sorted(set(SYSTEM_NAME.findall(code))):
            yield f"only os/posix/ and collect/ may use {word}; use an interface of os/"
        if folder == "os" and DESCRIPTOR.search(code):
            yield "the interfaces of os/ have no descriptors in them"
    own = f"gpuwhy::inline {folder}" if folder in INLINE_NAMESPACES else f"gpuwhy::{folder}"
    opened = re.findall(r"^namespace (gpuwhy[\w: ]*) \{", code, re.M)
    is_outside = not opened and "{" in code and name != "cli/main.cpp"
    if is_outside or not all(f"{each}::".startswith(f"{own}::") for each in opened):
        yield f"the code of {folder}/ belongs in namespace {own}"


def problems(source: Path) -> Iterator[str]:
    allowed = allowed_folders(source)
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        name, text = path.relative_to(source).as_posix(), path.read_text()
        if (folder := name.split("/")[0]) not in allowed:
            yield f"src/{name}: src/CMakeLists.txt has no gpuwhy_folder({folder})"
            continue
        for problem in (*include_problems(name, text, allowed), *code_problems(name, text)):
            yield f"src/{name}: {problem}"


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
