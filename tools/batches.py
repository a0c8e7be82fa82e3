"""Sorts C++ files into batches that compile as one, so that the headers are parsed once for each batch.

As a program, it prints the batches of the files that it is given, one batch a line.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

LARGEST = 24


def private_names(text: str) -> set[str]:
    """Roughly those of its unnamed namespaces. A name that is missed by both of its files shows as a redefinition."""
    blocks = re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.M | re.S)
    definition = r"^(?![A-Z_]+\(|using (?:enum|namespace))\w.*?(\w+)(?: final.*| : .*|\(| ?\{| =)"  # no test's macro
    return {name for block in blocks for name in re.findall(definition, block, re.M)}


def used_names(text: str) -> set[str]:
    """Of types, constants and functions, but not of members."""
    code = re.sub(r'"(?:\\.|[^"\\\n])*"|//.*', "", text)
    return set(re.findall(r"(?<![\w.:>])(k?[A-Z]\w*|\w+(?=\())", code))


@dataclass
class Batch:
    directives: set[str]
    files: list[Path] = field(default_factory=list)
    private: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)


def batches_of(files: Iterable[Path]) -> list[list[Path]]:
    """No file of a batch uses a name that is private to another. Macros and `using` reach into the files that follow,
    so all have the same ones."""
    batches: list[Batch] = []
    for file in sorted(files):
        text = file.read_text()
        directives = set(re.findall(r"^(?:#define .*|using [\w: ]+;)", text, re.M))
        private = private_names(text)
        used = used_names(text) | private
        for batch in batches:
            clashes = private & batch.used or used & batch.private
            if len(batch.files) < LARGEST and batch.directives == directives and not clashes:
                break
        else:
            batch = Batch(directives)
            batches.append(batch)
        batch.files.append(file)
        batch.private |= private
        batch.used |= used
    return [batch.files for batch in batches]


if __name__ == "__main__":
    for batch in batches_of(map(Path, sys.argv[1:])):
        print(*batch, sep="\t")
