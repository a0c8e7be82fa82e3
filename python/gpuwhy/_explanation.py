"""What gpuwhy found, as objects. docs/reference/json.md gives the meaning of each field."""

from __future__ import annotations

import dataclasses
import html
import json
import os
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

from ._flat import flatten

Verdict = Literal["problem", "inconclusive", "healthy", "idle"]


@dataclasses.dataclass(frozen=True)
class SourceLine:
    """A line of the job's Python code, and its share of a finding's time."""

    file: str | None
    line: int | None
    function: str | None
    source: str | None
    activity: str
    share: float
    rank: int | None


@dataclasses.dataclass(frozen=True)
class Finding:
    """One thing that slows the job, or is worth knowing."""

    id: str
    cause: str | None
    severity: Literal["info", "warning", "critical"]
    confidence: Literal["low", "medium", "high"]
    suspected: bool
    summary: str
    evidence: list[str]
    advice: list[str]
    facts: dict[str, Any]
    where: list[SourceLine]
    gpus: list[str]
    seconds_lost: float
    speedup_at_most: float | None
    cost_lost: float | None

    def __str__(self) -> str:
        return self.summary


@dataclasses.dataclass(frozen=True)
class Gpu:
    """`metrics` has the mean, min and max of each metric that was read."""

    id: str
    index: int | None
    name: str | None
    host: str | None
    verdict: Verdict
    state: str
    metrics: dict[str, dict[str, float]] = dataclasses.field(repr=False)

    @property
    def utilization(self) -> float | None:
        """The mean, from 0 to 1. None if it was not read."""
        return self.metrics.get("utilization_ratio", {}).get("mean")


_Record = TypeVar("_Record", SourceLine, Finding, Gpu)


def _record(kind: type[_Record], given: dict[str, Any]) -> _Record:
    """The JSON leaves out what is not known, and that becomes None."""
    values: dict[str, Any] = {field.name: given.get(field.name) for field in dataclasses.fields(kind)}
    return kind(**values)


class Explanation:
    """A verdict and its findings. It prints as the text of `gpuwhy explain`, and shows as the report in a notebook."""

    verdict: Verdict
    """Only "healthy" is an all-clear. An empty list of findings is not."""
    findings: list[Finding]
    """The most serious first."""
    gpus: list[Gpu]
    notes: list[str]
    json: dict[str, Any]
    """All of `gpuwhy explain --json`."""
    error: str | None
    """Why there is no verdict, if a watch has failed or has not ended. The verdict is then "inconclusive"."""

    def __init__(self, output: bytes) -> None:
        self._load(output)

    def _load(self, output: bytes) -> None:
        """`output` is as src/cli/commands/python_api.cpp prints it."""
        document, self._text, self._page = output.decode(errors="replace").split("\0")
        self.json = json.loads(document)
        self.verdict, self.notes, self.error = self.json["verdict"], self.json["notes"], None
        self.gpus = [_record(Gpu, gpu) for gpu in self.json["gpus"]]
        self.findings = [
            _record(Finding, finding | {"where": [_record(SourceLine, line) for line in finding["where"]]})
            for finding in self.json["findings"]
        ]

    def _leave_without_verdict(self, reason: str) -> None:
        self.verdict, self.findings, self.gpus, self.notes, self.json = "inconclusive", [], [], [], {}
        self.error, self._text, self._page = reason, f"gpuwhy has no verdict: {reason}", ""

    @overload
    def to_dict(self, *, prefix: str = ..., numbers_only: Literal[False] = ...) -> dict[str, float | str]: ...

    @overload
    def to_dict(self, *, prefix: str = ..., numbers_only: Literal[True]) -> dict[str, float]: ...

    def to_dict(self, *, prefix: str = "gpuwhy/", numbers_only: bool = False) -> dict[str, Any]:
        """Flat, for wandb.log(). With numbers_only=True, it suits mlflow.log_metrics() and Lightning's loggers."""
        flat = {"verdict": self.verdict, "error": self.error} if self.error else flatten(self.json)
        return {prefix + key: value for key, value in flat.items() if not (numbers_only and isinstance(value, str))}

    def to_html(self) -> str:
        """The report, as one page that opens offline."""
        return self._page or f"<!doctype html><meta charset=utf-8><pre>{html.escape(self._text)}</pre>"

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Writes that page. It shows command lines, so a new file can be read only by you."""
        Path(path).touch(0o600)
        Path(path).write_text(self.to_html(), encoding="utf-8")

    def __str__(self) -> str:
        return self._text.rstrip("\n")

    __repr__ = __str__

    def _repr_html_(self) -> str | None:
        # A frame keeps the page's style and scripts apart from the notebook's. The div lets the reader resize it.
        return (
            '<div style="height:48rem;resize:vertical;overflow:hidden">'
            '<iframe title="gpuwhy report" sandbox="allow-scripts" style="width:100%;height:100%;border:0" '
            f'srcdoc="{html.escape(self._page)}"></iframe></div>'
            if self._page
            else None
        )
