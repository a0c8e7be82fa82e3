"""Sorts C++ files into batches that compile as one, so that headers and templates are compiled once for each.

As a program, it writes a source file for each batch into a folder, and prints their paths.
"""

from __future__ import annotations

import argparse
import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|//.*')


@functools.cache
def names_in_headers() -> frozenset[str]:
    headers = [path for top in ("src", "tests") for end in ("h", "def") for path in (ROOT / top).rglob(f"*.{end}")]
    return frozenset(re.findall(r"\w+", STRING_OR_COMMENT.sub("", "\n".join(map(Path.read_text, headers)))))


@dataclass
class Source:
    path: Path
    text: str
    macros: set[str]
    usings: set[str]
    private: set[str]  # roughly the names of its unnamed namespaces; one that two files miss shows as a redefinition
    used: set[str]  # every name that is not qualified; a local one counts, since it would shadow
    renamable: set[str]  # the private names that can mean nothing else in it


def read_source(path: Path) -> Source:
    text = path.read_text()
    code = STRING_OR_COMMENT.sub("", text)
    hidden = "".join(re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.M | re.S))
    definition = r"^(?![A-Z_]+\(|using (?:enum|namespace))\w.*?(\w+)(?: final.*| : .*|\(| ?\{| =)"  # no test's macro
    enums = re.findall(r"^enum (?!class).*?\{(.*?)\}", STRING_OR_COMMENT.sub("", hidden), re.M | re.S)
    private = {*re.findall(definition, hidden, re.M), *re.findall(r"(?:^|,)\s*(\w+)", ",".join(enums))}
    used = set(re.findall(r"(?<![\w.:>])\w+", code)) | private
    members = set(re.findall(r"(?:\.|->|::)(\w+)", code))
    macros, usings = (set(re.findall(line, text, re.M)) for line in (r"^#define .*", r"^using [\w: ]+;"))
    return Source(path, text, macros, usings, private, used, private - members - names_in_headers())


@dataclass
class Batch:
    sources: list[Source] = field(default_factory=list)
    private: set[str] = field(default_factory=set)  # those that cannot be renamed
    used: set[str] = field(default_factory=set)

    def accepts(self, source: Source) -> bool:
        """Macros and `using` reach into the files that follow, and so do private names that cannot be renamed."""
        last = self.sources[-1]
        clashes = (source.private - source.renamable) & self.used or (source.used - source.renamable) & self.private
        return source.macros == last.macros and source.usings >= last.usings and not clashes

    def add(self, source: Source) -> None:
        self.sources.append(source)
        self.private |= source.private - source.renamable
        self.used |= source.used - source.renamable

    def renamings(self) -> list[dict[str, str]]:
        """For each file, new names for those of its private ones that another file has too."""
        users = Counter(name for source in self.sources for name in source.used)
        return [
            {name: f"{name}_{number}" for name in sorted(source.renamable) if users[name] > 1}
            for number, source in enumerate(self.sources)
        ]


def batches_of(files: Iterable[Path], largest: int) -> list[Batch]:
    batches: list[Batch] = []
    for source in sorted(map(read_source, files), key=lambda source: (len(source.usings), source.path)):
        batch = next((batch for batch in batches if len(batch.sources) < largest and batch.accepts(source)), None)
        if batch is None:
            batches.append(batch := Batch())
        batch.add(source)
    return batches


def including_text(batch: Batch, base: Path) -> str:
    """Its paths are relative, so that ccache serves one clone from another's results."""
    lines = ["// Made by tools/batches.py."]
    for source, renaming in zip(batch.sources, batch.renamings()):
        if renaming:
            # The renaming must not reach into headers. One may have been deleted since this was written.
            for header in re.findall(r'^#include (<.*?>|".*?\.h")', source.text, re.M):
                lines += [f"#if __has_include({header})", f"#include {header}", "#endif"]
        lines += [f"#define {name} {new}" for name, new in renaming.items()]
        lines += [f'#include "{source.path.relative_to(base)}"', *(f"#undef {name}" for name in renaming)]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", type=Path, required=True, help="a folder on the include path, above all the files")
    parser.add_argument("--into", type=Path, required=True)
    parser.add_argument("--largest", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    options.into.mkdir(parents=True, exist_ok=True)
    for number, batch in enumerate(batches_of(options.files, options.largest)):
        path, text = options.into / f"{number}.cpp", including_text(batch, options.base)
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
        print(path)


if __name__ == "__main__":
    main()
