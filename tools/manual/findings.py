"""The table on top of findings.md, from the catalogue of findings and the first sentence of each entry."""

from __future__ import annotations

import re
from dataclasses import dataclass

from manual import ROOT, PageError
from manual.figures import evaluate, in_unit

TABLE = re.compile(r"^\| Finding \|.*?\n\n", re.M | re.S)
READINGS = {
    "Counters": "activity counters",
    "Host": "the job's CPU use",
    "Links": "link speed",
    "Processes": "process list",
    "Throttling": "throttle reasons",
    "Traffic": "link traffic",
    "Trace": "a profiler's trace",
}


@dataclass
class Finding:
    columns: str  # the rest of its row, in C++
    causes: list[str]

    def column(self, name: str) -> str:
        found = re.search(rf"\.{name} = ([^,}}]+)", self.columns)
        return found[1] if found else ""

    def needs(self) -> str:
        readings = [READINGS.get(name, name.lower()) for name in re.findall(r"\w+", self.column("needs"))]
        time = self.column("needs_time")
        return ", ".join(readings) + (f", for {duration(time)}" if time else "")

    def alert(self) -> str:
        lasting = re.search(r"(?:under_load_for\(|\.lasting = )(\w+)", self.columns)
        return f"After {duration(lasting[1])}" if lasting else "At once" if self.column("alert") else ""


def duration(literal: str) -> str:
    seconds = evaluate(literal)
    return in_unit(seconds, " minute" if seconds % 60 == 0 else " s")


def catalogue() -> dict[str, Finding]:
    text = (ROOT / "src/model/findings.def").read_text()
    return {
        name: Finding(columns, re.findall(rf'^ *CAUSE\({finding}, \w+, "([^"]+)"', text, re.M))
        for finding, name, columns in re.findall(r'^FINDING\((\w+), "([^"]+)"(.*?)\)$', text, re.M | re.S)
    }


def entries(page: str) -> dict[str, str]:
    return dict(re.findall(r"^### (\S+)\n(.*?)(?=^#|\Z)", page, re.M | re.S))


def refreshed(page: str) -> str:
    findings, described = catalogue(), entries(page)
    if odd := findings.keys() ^ described.keys():
        raise PageError(f"findings.def and the ### headings differ in {', '.join(sorted(odd))}")
    rows = ["| Finding | Meaning | Needs | Alert |", "|---|---|---|---|"]
    for name, entry in described.items():
        meaning = " ".join(re.split(r"(?<=\.)\s", entry)[0].split())
        rows.append(f"| [`{name}`](#{name}) | {meaning} | {findings[name].needs()} | {findings[name].alert()} |")
    return TABLE.sub(lambda _: "\n".join(rows) + "\n\n", page, count=1)
