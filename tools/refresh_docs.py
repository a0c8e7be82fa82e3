"""Rewrites all that is generated in README.md, CONTRIBUTING.md and docs/.

That is the output in console blocks (manual/console.py), the figures that name a constant (manual/figures.py), the
table of findings, and the pages of metrics, facts and options.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from manual import ROOT, PageError, console, facts, figures, findings, markdown, metrics
from manual.commands import Program

REFERENCE = ROOT / "docs/reference"
# It runs a real job, whose figures differ each time, and has a test of its own.
TUTORIAL = ROOT / "docs/tutorial.md"


def refreshed(page: Path, program: Program, folder: Path) -> str:
    """`folder` is an empty one, for the page's commands to run in."""
    whole_pages = {
        REFERENCE / "metrics.md": metrics.reference,
        REFERENCE / "facts.md": facts.reference,
        REFERENCE / "options.md": program.options_page,
    }
    text = figures.refreshed(whole_pages.get(page, page.read_text)())
    if page == REFERENCE / "findings.md":
        text = findings.refreshed(text)
    return console.refreshed(text, program, folder, skips_the_rest=page == TUTORIAL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", type=Path, required=True, metavar="PATH", help="the built program")
    parser.add_argument("pages", type=Path, nargs="*", help="only these pages")
    arguments = parser.parse_args()
    if not arguments.gpuwhy.is_file():
        parser.error(f"there is no program at {arguments.gpuwhy}")
    program = Program(arguments.gpuwhy)
    status = 0
    for page in [page.resolve() for page in arguments.pages] or markdown.pages():
        try:
            with tempfile.TemporaryDirectory() as folder:
                text = refreshed(page, program, Path(folder))
        except (PageError, OSError) as problem:
            print(f"{page}: {problem}", file=sys.stderr)
            status = 1
            continue
        if text != page.read_text():
            page.write_text(text)
            print(f"Refreshed {page}")
    return status


if __name__ == "__main__":
    sys.exit(main())
