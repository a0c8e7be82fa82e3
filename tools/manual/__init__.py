"""Reads the manual's pages, and makes the parts of them that come from the program. refresh_docs.py is its command."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class PageError(Exception):
    """A mistake in a page, which no refresh can mend."""
