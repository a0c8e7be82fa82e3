"""Holds the output of `explain --json` to a label's `must` and `never` conditions. See docs/reference/accuracy.md."""

from __future__ import annotations

import csv
import json
import shlex
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Report = dict[str, Any]


@dataclass
class Label:
    path: Path
    options: list[str]
    must: list[str]  # each has alternatives, with | between them
    never: list[str]  # verdicts, and findings that must not be warnings


def read_labels(table: Path, folder: Path) -> Iterator[Label]:
    lines = [line for line in table.read_text().splitlines() if not line.startswith("#")]
    for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE):
        options, must, never = ("" if row.get(name, "-") == "-" else row[name] for name in ("options", "must", "never"))
        yield Label(folder / row["file"], shlex.split(options), must.split(), never.replace(",", " ").split())


def explain(gpuwhy: str, arguments: list[str]) -> Report | None:
    """None if the source is refused."""
    done = subprocess.run([gpuwhy, "explain", "--json", *arguments], capture_output=True, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else None


def names(report: Report, *, warnings_only: bool) -> set[str]:
    findings = [each for each in report["findings"] if not warnings_only or each["severity"] != "info"]
    return {name for each in findings for name in (each["id"], f"{each['id']}/{each['cause']}")}


def figures(report: Report, metric: str, kind: str) -> list[float]:
    return [gpu["metrics"][metric][kind] for gpu in report["gpus"] if metric in gpu["metrics"]]


def holds(condition: str, report: Report) -> bool:
    key, _, value = condition.partition("=")
    gpus, findings = report["gpus"], report["findings"]
    index_of = {gpu["id"]: str(gpu["index"]) for gpu in gpus}
    means, peaks = figures(report, "utilization_ratio", "mean"), figures(report, "power_watts", "max")
    tests: dict[str, Callable[[], bool]] = {
        "finding": lambda: value in names(report, warnings_only=False),
        "warns": lambda: value in names(report, warnings_only=True),
        "verdict": lambda: report.get("verdict") == value,
        "state": lambda: bool(gpus) and gpus[0]["state"] == value,
        "gpus": lambda: len(gpus) == int(value),
        "seconds": lambda: abs(report["source"]["seconds"] - float(value)) <= 0.05 * float(value),
        "utilization": lambda: bool(means) and abs(100 * statistics.mean(means) - float(value)) <= 2.5,
        "watts": lambda: bool(peaks) and abs(max(peaks) - float(value)) <= 1,
        "ranks": lambda: any(each["facts"].get("suspect_ranks") == json.loads(f"[{value}]") for each in findings),
        "waiting": lambda: any(len(each["waiting_gpus"]) == int(value) for each in findings),
        "odd": lambda: any(index_of.get(gpu) == value for each in findings for gpu in each["odd_gpus"]),
    }
    return bool(tests[key]())


def errors(label: Label, report: Report | None) -> list[tuple[str, str]]:
    """Each is a kind of error, and the condition that it breaks."""
    if report is None:
        return [("refused", "")]
    found = [("miss", must) for must in label.must if not any(holds(one, report) for one in must.split("|"))]
    for never in label.never:
        if report.get("verdict") == never:
            found.append(("false alarm" if never == "problem" else "false healthy", never))
        elif never in names(report, warnings_only=True):
            found.append(("false alarm", never))
    return found
