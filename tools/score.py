"""Replays every labelled recording, and prints hits / misses / false alarms by finding and by kind of evidence.

A hit is an expected finding, with the expected cause. A false alarm is a warning or worse that the label does not
allow, or any finding that the label rules out. A false healthy is the verdict `healthy` on a source that has a fault. A
second table holds whole answers to their labels. Each error is also named on stderr.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from conditions import Label, errors, explain, read_labels

ROOT = Path(__file__).resolve().parent.parent
HARDWARE, LOGS, HOST, SIMULATION = COLUMNS = ("Real hardware", "Real logs", "Real host, stand-in GPU", "Simulation")
OUTCOMES = ("hit", "miss", "false alarm")
ERRORS = ("refused", "miss", "false alarm", "false healthy")


@dataclass
class Case:
    column: str
    arguments: list[str]
    expected: list[str]  # "id", or "id/cause"
    allowed: set[str]  # ids that are neither asked for nor wrong
    wrong: set[str]  # ids that are wrong even as information


def listed_cases(labels: Path) -> Iterator[Case]:
    """Demos and logs. In `expected`, a question mark allows a finding, or `healthy`, without asking for it."""
    corpus = os.environ.get("GPUWHY_CORPUS")
    if not corpus:
        print("Real logs are left out: GPUWHY_CORPUS does not name their folder.", file=sys.stderr)
    lines = [line for line in labels.read_text().splitlines() if not line.startswith("#")]
    for row in csv.DictReader(lines, delimiter="\t", restval=""):
        is_demo = row["source"].startswith("demo:")
        if not is_demo and not corpus:
            continue
        words = row["expected"].split()
        for source in [row["source"]] if is_demo else sorted(map(str, Path(corpus or "").glob(row["source"]))):
            yield Case(
                SIMULATION if is_demo else LOGS,
                [source, *shlex.split(row["options"])],
                [word for word in words if not word.endswith("?")],
                {word[:-1] for word in words if word.endswith("?")},
                set(row["wrong"].split()),
            )


def recorded_cases(folder: Path) -> Iterator[Case]:
    """Recordings, each beside a label file as lab/ writes it."""
    for path in sorted(folder.glob("*/*.json")):
        if not path.with_suffix(".gpuwhy").exists():
            continue
        label = json.loads(path.read_text())
        truth = label["expected"]
        yield Case(
            HARDWARE if label["hardware"] == "real" else HOST,
            [str(path.with_suffix(".gpuwhy"))],
            ["/".join(filter(None, [finding["id"], finding["cause"]])) for finding in truth["findings"]],
            set(truth.get("too_short_for", [])),
            set(truth["absent"]),
        )


def outcomes(case: Case, gpuwhy: str) -> Iterator[tuple[str, str]]:
    report = json.loads(subprocess.check_output([gpuwhy, "explain", "--json", *case.arguments]))
    findings = report["findings"]
    if report["verdict"] in ("healthy", "idle") and case.expected and "healthy" not in case.allowed:
        yield "", "false healthy"
    found = {name for finding in findings for name in (finding["id"], f"{finding['id']}/{finding['cause']}")}
    for name in case.expected:
        yield name.partition("/")[0], "hit" if name in found else "miss"
    allowed = case.allowed | {name.partition("/")[0] for name in case.expected}
    alarms = {finding["id"] for finding in findings if finding["severity"] != "info" or finding["id"] in case.wrong}
    for name in sorted(alarms - allowed):
        yield name, "false alarm"


def table(cases: list[Case], gpuwhy: str) -> str:
    tally: Counter[tuple[str, str, str]] = Counter()
    for case in cases:
        for name, outcome in outcomes(case, gpuwhy):
            tally.update({(name, case.column, outcome), ("**All**", case.column, outcome)})
            if outcome != "hit":
                print(f"{outcome}: {name} in {Path(case.arguments[0]).name}", file=sys.stderr)
    rows = [["Finding", *COLUMNS], ["---"] * 5]
    for name in sorted({name for name, _, _ in tally if name}, key=lambda name: (name.startswith("*"), name)):
        counts = [[tally[name, column, outcome] for outcome in OUTCOMES] for column in COLUMNS]
        rows.append([name, *(" / ".join(map(str, cell)) if any(cell) else "" for cell in counts)])
    rows.append(["False healthy", *(str(tally["", column, "false healthy"]) for column in COLUMNS)])
    rows.append(["Sources", *(str(sum(case.column == column for case in cases)) for column in COLUMNS)])
    return markdown(rows)


def markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def labelled_sets(further_logs: Path | None) -> Iterator[tuple[str, list[Label]]]:
    if further_logs:
        yield "Further real logs", list(read_labels(ROOT / "tests/recordings/further-logs.tsv", further_logs))
        return
    if corpus := os.environ.get("GPUWHY_CORPUS"):
        labels = list(read_labels(Path(corpus) / "LABELS.tsv", Path(corpus)))
        for name, folders in [
            ("Real logs with a known cause", ["known-cause"]),
            ("Real W&B runs", ["wandb"]),
            ("Real home-made tables and other tools' logs", ["home-made", "other-tools"]),
            ("Real dumps", ["flight-recorder"]),
            ("Real traces", ["traces"]),
        ]:
            yield name, [label for label in labels if label.path.parent.name in folders]
    yield "Cases written after bug reports", list(read_labels(ROOT / "tests/cases/labels.tsv", ROOT / "tests/cases"))


def answers_table(sets: Iterator[tuple[str, list[Label]]], gpuwhy: str) -> str:
    """A file counts once under each kind of error that it has."""
    rows = [["Set", "Files", "Right", "Refused", "Missed", "False alarm", "False healthy"], ["---"] * 7]
    for name, labels in sets:
        tally: Counter[str] = Counter()
        for label in labels:
            found = errors(label, explain(gpuwhy, [str(label.path), *label.options]))
            tally.update({kind for kind, _ in found} or {"right"})
            for kind, condition in found:
                print(f"{kind}: {condition} in {label.path.name}", file=sys.stderr)
        rows.append([name, str(len(labels)), *(str(tally[kind]) for kind in ("right", *ERRORS))])
    return markdown(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", required=True)
    parser.add_argument("--labels", type=Path, default=ROOT / "tests/recordings/labels.tsv")
    parser.add_argument("--recordings", type=Path, default=ROOT / "tests/recordings")
    parser.add_argument("--further-logs", type=Path, metavar="FOLDER", help="score only the further logs, kept there")
    options = parser.parse_args()
    if not options.further_logs:
        print(table([*listed_cases(options.labels), *recorded_cases(options.recordings)], options.gpuwhy), end="\n\n")
    print(answers_table(labelled_sets(options.further_logs), options.gpuwhy))
