"""Fills in the output of the `$ gpuwhy ...` lines in a page's console blocks.

To show only a part of an output, end the command with `| head -N`, or put a line `...` where lines are left out.
When the output changes, a part that ends with an empty line keeps its number of paragraphs. Any other part begins and
ends at the lines that are most like its old first and last.
"""

from __future__ import annotations

import re
import subprocess
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path

from manual import PageError
from manual.commands import PUNCTUATION, Program, words_of
from manual.markdown import FENCE, lines_of

FILTERS = {"head", "tail", "grep", "cut", "jq"}
TYPED = re.compile(r"^(\$ (?:.*\\\n)*.*)\n", re.M)


class CannotRun(PageError):
    def __init__(self, line: str) -> None:
        super().__init__(
            f"{line}: a console block runs only gpuwhy, on a demo or on a file that the page has made, and "
            f"{', '.join(sorted(FILTERS))} after it. Use an sh block, and a text block for the output"
        )


def typed_in(lines: list[str]) -> list[str]:
    return [typed[2:] for typed in TYPED.findall("\n".join([*lines, ""]))]


def output_of(line: str, program: Program, folder: Path) -> list[str]:
    stages = [list(words) for is_pipe, words in groupby(words_of(line), "|".__eq__) if not is_pipe]
    (first, *arguments), *filters = stages
    is_plain = all(word.strip(PUNCTUATION) for stage in stages for word in stage)
    if first != "gpuwhy" or not is_plain or any(words[0] not in FILTERS for words in filters):
        raise CannotRun(line)
    command = program.parse(arguments)
    if not program.can_run(command, folder):
        raise CannotRun(line)
    output = program.run(command, folder, on_terminal=True)
    for words in filters:
        result = subprocess.run(words, cwd=folder, input=output, capture_output=True)
        if result.returncode != 0:
            raise PageError(f"{line}: {words[0]} failed or found nothing. {result.stderr.decode()}")
        output = result.stdout
    return [line.rstrip() for line in output.decode().rstrip().splitlines()]


def is_gap(line: str) -> bool:
    return line.strip() == "..."


def excerpt(output: list[str], shown: list[str]) -> list[str]:
    """The parts of `output` that `shown` had of an earlier one."""

    def most_like(line: str, first: int, expected: int) -> int:
        def likeness(at: int) -> tuple[float, int]:
            return SequenceMatcher(None, line, output[at]).ratio(), -abs(at - expected)

        return max(range(first, len(output)), key=likeness, default=len(output))

    parts = [list(lines) for _, lines in groupby(shown, is_gap)] or [[""]]
    lines: list[str] = []
    end = 0
    for index, part in enumerate(parts):
        if is_gap(part[0]):
            lines += part
            continue
        blank = next((at for at, line in enumerate(part) if line), len(part))
        start = 0 if index == 0 or blank == len(part) else max(end, most_like(part[blank], end, end) - blank)
        if index == len(parts) - 1:
            end = len(output)
        elif part[-1]:
            end = most_like(part[-1], start, start + len(part) - 1) + 1
        else:
            paragraph_ends = [at + 1 for at in range(start, len(output)) if not output[at]] + [len(output)]
            end = paragraph_ends[: part.count("")][-1]
        lines += output[start:end]
    return lines


def refreshed(text: str, program: Program, folder: Path, skips_the_rest: bool = False) -> str:
    """The commands run in order, in `folder`. With `skips_the_rest`, one that cannot be run keeps its output."""

    def block(fence: re.Match[str]) -> str:
        # A session that was given no language would otherwise go stale unseen.
        if fence["language"] != "console" and (fence["language"] or not fence["body"].lstrip().startswith("$ gpuwhy")):
            return fence[0]
        before, *parts = TYPED.split("\n".join([*lines_of(fence), ""]))
        if before:
            raise PageError(f"a console block must begin with '$ ', and not with: {before.splitlines()[0]}")
        lines = []
        for typed, rest in zip(parts[::2], parts[1::2]):
            shown = rest.rstrip("\n").splitlines()
            spacing = rest.splitlines()[len(shown) :]
            try:
                shown = excerpt(output_of(typed[2:].replace("\\\n", ""), program, folder), shown)
            except CannotRun:
                if not skips_the_rest:
                    raise
            lines += [*typed.splitlines(), *shown, *spacing]
        return "\n".join(fence["indent"] + line if line else "" for line in ["```console", *lines, "```"])

    return FENCE.sub(block, text)
