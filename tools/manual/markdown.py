"""As much of GitHub's Markdown as the manual uses: code, links and headings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from manual import ROOT

# A fence is indented where it stands in a list.
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<body>.*?)^(?P=indent)```$", re.M | re.S)
CODE = re.compile(FENCE.pattern + r"|`[^`\n]+`", FENCE.flags)


def pages() -> list[Path]:
    return sorted([*ROOT.glob("README.md"), *ROOT.glob("CONTRIBUTING.md"), *ROOT.glob("docs/**/*.md")])


def lines_of(fence: re.Match[str]) -> list[str]:
    return [line.removeprefix(fence["indent"]) for line in fence["body"].splitlines()]


def blocks(text: str, *languages: str) -> list[list[str]]:
    return [lines_of(fence) for fence in FENCE.finditer(text) if fence["language"] in languages]


def outside_code(text: str, change: Callable[[str], str]) -> str:
    parts, done = [], 0
    for code in CODE.finditer(text):
        parts += [change(text[done : code.start()]), code[0]]
        done = code.end()
    return "".join([*parts, change(text[done:])])


def anchors(text: str) -> set[str]:
    """As GitHub makes them. A heading that comes again gets -1, -2 and so on."""
    seen: Counter[str] = Counter()
    found = set()
    for heading in re.findall(r"^#+ (.*)", FENCE.sub("", text), re.M):
        words = re.sub(r"\]\([^)]*\)|<!--.*?-->", "", heading)
        anchor = re.sub(r"[^\w -]", "", words.strip().lower()).replace(" ", "-")
        found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return found


def broken_links(page: Path) -> list[str]:
    """The relative links that lead to no file, or to no heading in it."""
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", CODE.sub("", page.read_text())):
        if re.match(r"\w+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target.read_text())):
            broken.append(link)
    return broken
