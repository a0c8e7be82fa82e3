"""Turns the JSON of `gpuwhy explain` into one level of keys, as experiment trackers want them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

# The JSON's name for a metric, which of its statistics to take, and the key.
GPU_FIGURES = (
    ("utilization_ratio", "mean", "utilization_ratio"),
    ("memory_used_bytes", "max", "peak_memory_used_bytes"),
    ("power_watts", "mean", "power_watts"),
    ("temperature_celsius", "max", "peak_temperature_celsius"),
)


def _key_part(name: str) -> str:
    """MLflow refuses other characters, and a slash or a dot would begin another level."""
    return re.sub(r"[^\w-]", "_", name)


def _findings(findings: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    yield "findings", len(findings)
    yield "warnings", sum(finding["severity"] != "info" for finding in findings)
    for first in findings[:1]:
        yield from (("finding", first["id"]), ("cause", first["cause"]), ("summary", first["summary"]))
        yield "speedup_at_most", first.get("speedup_at_most")
        yield from (("where", f"{line['file']}:{line['line']}") for line in first["where"][:1] if line["file"])
    lost: Counter[str] = Counter()
    for finding in findings:
        lost[finding["id"]] += finding["seconds_lost"]
    # The JSON has 0 where no bound is known.
    yield from ((f"seconds_lost/{name}", seconds) for name, seconds in lost.items() if seconds > 0)


def _gpus(gpus: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    # Indexes repeat over several machines, and for MIG instances.
    indexes = [gpu["index"] for gpu in gpus]
    labels = indexes if len(set(indexes) - {None}) == len(gpus) else range(len(gpus))
    for label, gpu in zip(labels, gpus):
        for metric, statistic, key in GPU_FIGURES:
            yield f"gpu{label}/{key}", gpu["metrics"].get(metric, {}).get(statistic)


def _pairs(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield "verdict", document["verdict"]
    # An inconclusive verdict is neither, and must not plot as "no problem".
    yield "problem", {"problem": 1, "healthy": 0}.get(document["verdict"])
    yield "seconds", document["source"]["seconds"]
    yield from _findings(document["findings"])
    yield from document["efficiency"].items()
    yield from ((f"cost/{name}", value) for name, value in document.get("cost", {}).items())
    for phase in document.get("job_phases", ()):
        for figure in ("seconds", "utilization_ratio"):
            yield f"phase/{_key_part(phase['name'])}/{figure}", phase.get(figure)
    yield from _gpus(document["gpus"])


def flatten(document: dict[str, Any]) -> dict[str, Any]:
    """A figure that is not known has no key."""
    return {key: value for key, value in _pairs(document) if value is not None}
