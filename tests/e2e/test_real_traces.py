"""Real traces, from the folder that GPUWHY_CORPUS names."""

import gzip
import json
import math

import pytest
from conditions import errors, read_labels
from harness import corpus

pytestmark = pytest.mark.bulk


def events_of(name):
    return json.loads(gzip.decompress((corpus() / "traces" / name).read_bytes()))


def test_the_labels_hold(machine):
    labels = [one for one in read_labels(corpus() / "LABELS.tsv", corpus()) if one.path.parent.name == "traces"]
    assert len(labels) == 6
    for label in labels:
        assert errors(label, machine.json("explain", label.path)) == [], label.path.name


def as_hta_reads(trace):
    """Holistic Trace Analysis leaves out the last step, and rounds each event inwards to whole microseconds."""
    events = [event for event in trace["traceEvents"] if event.get("ph") == "X"]
    last_step = max(e["ts"] for e in events if e["name"].startswith("ProfilerStep") and e["cat"] == "user_annotation")
    launched = {e["args"]["correlation"] for e in events if e["cat"] == "cuda_runtime" and e["ts"] < last_step}
    kept = [e for e in events if "stream" in e.get("args", {}) and e["args"].get("correlation") in launched]
    for event in kept:
        start, end = math.ceil(event["ts"]), math.floor(event["ts"] + event["dur"])
        event["ts"], event["dur"] = start, max(end - start, 0)
    return json.dumps({"traceEvents": kept})


# Its figures, in µs, from running it at commit f4d0062.
@pytest.mark.parametrize(
    ("name", "idle", "compute", "rest", "overlap"),
    [
        ("two-ranks/rank-0.json.gz", 321378, 106252, 172428, 0.1181),
        ("two-ranks/rank-1.json.gz", 328671, 135548, 136455, 0.2005),
        ("nanoseconds.json.gz", 10113, 372150, 2371, None),
    ],
)
def test_the_split_agrees_with_holistic_trace_analysis(machine, name, idle, compute, rest, overlap):
    trace = machine.json("explain", machine.write("a.json", as_hta_reads(events_of(name))))["gpus"][0]["trace"]
    ours = [trace["idle_seconds"], trace["compute_seconds"], trace["communication_seconds"] + trace["copy_seconds"]]
    print(name, [1e6 * seconds for seconds in ours], trace.get("overlap_ratio"))
    assert [1e6 * seconds for seconds in ours] == pytest.approx([idle, compute, rest], rel=0.01)
    assert trace.get("overlap_ratio") == pytest.approx(overlap, rel=0.01)


@pytest.mark.parametrize("name", ["nanoseconds.json.gz", "nccl.json.gz"])
def test_occupancy_agrees_with_what_pytorch_got_from_the_toolkit(machine, name):
    """PyTorch's figure is the theoretical one where the grid has more blocks than the GPU can hold at once."""
    trace = events_of(name)
    full = [e for e in trace["traceEvents"] if e.get("cat") == "kernel" and e["args"]["blocks per SM"] >= 32]
    shapes = {(*e["args"]["block"], e["args"]["registers per thread"], e["args"]["shared memory"]): e for e in full}
    trace["traceEvents"] = [{**event, "name": f"k{number}"} for number, event in enumerate(shapes.values())]
    kernels = machine.json("explain", machine.write("a.json", json.dumps(trace)))["gpus"][0]["trace"]["kernels"]
    theirs = {event["name"]: event["args"]["est. achieved occupancy %"] for event in trace["traceEvents"]}
    assert len(theirs) >= 5
    assert {one["name"]: 100 * one["occupancy_ratio"] for one in kernels} == pytest.approx(theirs, abs=0.51)


def test_nsights_two_reports_of_one_run_have_the_same_kernels(machine):
    timeline, summary = (
        machine.json("explain", corpus() / "traces" / name)["gpus"][0]["trace"]["kernels"]
        for name in ("nsys-gpu-trace.csv.gz", "nsys-kernel-summary.csv")
    )
    assert [(one["name"], one["calls"]) for one in timeline] == [(one["name"], one["calls"]) for one in summary]
    assert [one["seconds"] for one in timeline] == pytest.approx([one["seconds"] for one in summary])
