"""Makes docs/reference/metrics.md from the metric catalogue."""

from __future__ import annotations

import csv

from manual import ROOT

CATALOGUE = ROOT / "src/model/metrics.def"
INTRODUCTION = """# Metrics

<!-- Made by tools/refresh_docs.py from src/model/metrics.def. -->

A metric's name ends in its base unit, and is the same in JSON, CSV and recordings. A `_ratio` runs from 0 to 1, and a
`_total` is a counter. A metric with no value is left out, and never shown as zero. `status --json` gives the reason:
`unsupported`, `denied`, `failed` or `stale`. The [glossary](glossary.md) explains terms such as SM, pipe and cgroup."""
TITLES = {
    "Gpu": "A GPU",
    "Client": "A process on a GPU",
    "Process": "A GPU process or one of its descendants",
    "Cgroup": "A GPU process's cgroup",
    "Host": "The machine",
    "Job": "The job",
    "Server": "A model server",
    "Sensor": "A BMC's sensor",
}


def reference() -> str:
    lines = [line[len("METRIC(") : -1] for line in CATALOGUE.read_text().splitlines() if line.startswith("METRIC(")]
    rows = list(csv.reader(lines, skipinitialspace=True))
    parts = [INTRODUCTION]
    for scope, title in TITLES.items():
        table = [["Metric", "Meaning", "nvidia-smi field"], ["---"] * 3]
        for _, name, row_scope, _, _, fields, meaning in rows:
            if row_scope == scope:
                table.append([f"`{name}`", meaning, ", ".join(f"`{field}`" for field in fields.split())])
        width = 3 if scope == "Gpu" else 2
        parts += [f"## {title}", "\n".join(f"| {' | '.join(row[:width])} |" for row in table)]
    return "\n\n".join(parts) + "\n"
