"""Runs the lab in CPU mode, against the stand-in, and checks the archive that it leaves."""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUWHY_BUILD_DIR", "build")).resolve()
sys.path.insert(0, str(ROOT / "lab"))

from runner import label, plan, readings, slowdown, smi, smi_forms, steps  # noqa: E402
from runner.catalogue import STACK_WORKLOADS, WORKLOADS  # noqa: E402
from runner.job import Progress  # noqa: E402
from runner.process import Deadline, Outcome  # noqa: E402
from runner.rig import Rig  # noqa: E402


def run_lab(out: Path, *arguments: str, gpuwhy: Path = BUILD / "gpuwhy") -> subprocess.CompletedProcess[str]:
    command = [sys.executable, ROOT / "lab/run.py", "--gpuwhy", gpuwhy, "--cpu", "--standin", BUILD / "standin"]
    return subprocess.run([*command, "--out", out, *arguments], capture_output=True, text=True, check=False)


def unpack(archive: Path) -> Path:
    with tarfile.open(archive) as tar:
        tar.extractall(archive.parent, filter="data")
    return archive.parent / "lab-results"


def load(path: Path) -> Any:
    return json.loads(path.read_text())


def disagreements(results: Path, name: str) -> list[str]:
    return label.disagreements(load(results / f"{name}.json")["expected"], load(results / f"verdicts/{name}.json"))


def results_of(folder: Path, names: str) -> Path:
    done = run_lab(folder / "out.tar.gz", "--only", names, "--limit", "1800")
    assert done.returncode == 0, done.stdout + done.stderr
    return unpack(folder / "out.tar.gz")


@pytest.fixture(scope="module")
def checks(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The steps that must keep up with gpuwhy's metrics and driver calls, so every change runs them."""
    return results_of(tmp_path_factory.mktemp("lab"), "readings,health,non-root,call-times")


@pytest.fixture(scope="module")
def results(tmp_path_factory: pytest.TempPathFactory) -> Path:
    archive = tmp_path_factory.mktemp("lab") / "results.tar.gz"
    done = run_lab(archive, "--limit", "1800")
    assert done.returncode == 0, done.stdout + done.stderr
    folder = unpack(archive)
    assert done.stdout == (folder / "summary.txt").read_text()
    return folder


@pytest.mark.nightly
@pytest.mark.parametrize("name", WORKLOADS)
def test_each_workload_leaves_a_recording_of_its_steady_part_and_a_label(results: Path, name: str) -> None:
    labelled = load(results / f"{name}.json")
    assert (labelled["hardware"], labelled["gpu"]) == ("stand-in", "NVIDIA H100 80GB HBM3")
    assert labelled["labels"].startswith("model-labelled")
    assert (labelled["throughput"]["value"] > 0) == (name not in ("spinning", "idle-holding"))

    verdict = json.loads(subprocess.check_output([BUILD / "gpuwhy", "explain", "--json", results / f"{name}.gpuwhy"]))
    assert verdict == load(results / f"verdicts/{name}.json")
    assert ["worker.py" in process["command"] for process in verdict["gpus"][0]["processes"]] == [True]
    began_before_steady = verdict["source"]["start"] < labelled["steady"]["start"] - 0.1
    assert began_before_steady == (labelled["recorded"] == "whole") == (name == "whole-run")


@pytest.mark.nightly
@pytest.mark.parametrize(
    "name", ["bf16-training", "streaming", "tiny-kernels", "decode", "idle-holding", "spinning", "fp32-matmul"]
)
def test_verdict_agrees_with_label(results: Path, name: str) -> None:
    assert disagreements(results, name) == []


@pytest.mark.nightly
def test_slow_loader_starves_the_gpu_and_its_twin_feeds_it_better(results: Path) -> None:
    # The cause is not asserted: under a CPU quota or a narrow affinity mask it is rightly another.
    assert "input-starved" in [finding["id"] for finding in load(results / "verdicts/slow-loader.json")["findings"]]
    slow, fixed = (load(results / f"{name}-loader.json")["measured"]["in_steps_ratio"] for name in ("slow", "fixed"))
    assert slow < fixed


@pytest.mark.nightly
def test_the_change_from_work_to_spinning_is_inside_its_recording(results: Path) -> None:
    labelled = load(results / "spin-after-work.json")
    assert labelled["steady"]["start"] < labelled["parameters"]["spins_from"] < labelled["steady"]["end"]


@pytest.mark.nightly
def test_leak_grows_and_its_label_says_that_it_was_watched_too_briefly(results: Path) -> None:
    memory = load(results / "verdicts/leak.json")["gpus"][0]["metrics"]["memory_used_bytes"]
    assert memory["max"] > memory["min"]
    expected = load(results / "leak.json")["expected"]
    assert (expected["findings"], expected["too_short_for"]) == ([], ["memory-leak"])
    assert "memory-leak" not in expected["absent"]


def test_every_metric_with_an_nvidia_smi_field_is_compared(checks: Path) -> None:
    rows = re.findall(
        r'^METRIC\(\w+, "(\w+)", \w+, \w+, -?\d+, "([^"]+)"', (ROOT / "src/model/metrics.def").read_text(), re.M
    )
    report = load(checks / "readings.json")
    assert report["mismatches"] == []
    for phase, utilization in (("idle", 0), ("load", 1)):
        assert set(report[phase]) == {metric for metric, _ in rows}
        assert all(report[phase][metric]["field"] in [*fields.split(), None] for metric, fields in rows)
        assert round(max(report[phase]["utilization_ratio"]["nvidia_smi"])) == utilization
        others = {metric: row["result"] for metric, row in report[phase].items() if row["result"] != "match"}
        assert others == {"fan_speed_ratio": "absent-in-both", "thermal_throttled_seconds_total": "unknown-field"}
        assert report[phase]["pcie_generation"]["field"] == "pcie.link.gen.current"


def test_every_repeated_nvml_call_is_timed(checks: Path) -> None:
    while_watching = (ROOT / "src/collect/nvidia/nvml_abi.h").read_text().partition("Only for a DetailGroup")[0]
    declared = set(re.findall(r"FUNCTION\(\w+, (nvml\w+)", while_watching))
    once = r"Shutdown|DriverVersion|Count_v2|UUID|Name|PciInfo_v3|MinorNumber|EventTypes|Free|DeviceSupport"
    once += r"|Serial|VbiosVersion|ComputeCapability|NvLinkRemote\w+"
    once += r"|MigDevice\w+|GpuInstanceId|MigSampleGet"  # these need MIG, which the lab may not turn on
    repeated = {symbol for symbol in declared if not re.search(rf"({once}|RunningProcesses(_v2)?)$", symbol)}
    calls = load(checks / "call-times.json")["calls"]
    assert {call.split()[0] for call in calls} == repeated
    refused = {call: timing["returned"] for call, timing in calls.items() if timing["returned"] != [0]}
    assert refused == {"nvmlDeviceGetFanSpeed": [3], "nvmlEventSetWait_v2": [10]}  # no fan, and no Xid


def test_the_health_check_is_kept(checks: Path) -> None:
    report = load(checks / "health/doctor.json")
    assert [check["status"] for check in report["checks"] if check["id"] == "gpus"] == ["ok"]


def test_gpm_is_tried_as_another_user_than_root(checks: Path) -> None:
    tried = load(checks / "non-root.json")["non_root"]
    assert tried["driver"]["uid"] == tried["uid"] != 0
    assert (tried["driver"]["works"], tried["gpuwhy"]) == (True, "works")


@pytest.mark.nightly
@pytest.mark.parametrize("name", ["tiny-kernels", "bf16-training"])
def test_slowdown_has_pairs_and_an_error_bar(results: Path, name: str) -> None:
    report = load(results / f"slowdown/{name}.json")
    steady = report["steady"]
    assert len(steady["throughput_with"]) == len(steady["throughput_without"]) == report["pairs"] > 1
    assert steady["error_95_ratio"] > 0


@pytest.mark.servers
@pytest.mark.parametrize(
    "name",
    # The copying in pin-memory needs a core to itself.
    [
        "alternating",
        "item-each-step",
        "item-long-steps",
        *(pytest.param(name, marks=pytest.mark.nightly) for name in ("pin-memory", "recompiles")),
    ],
)
def test_stacks_give_the_labelled_cause_and_line(tmp_path: Path, name: str) -> None:
    assert disagreements(results_of(tmp_path, name), name) == []


@pytest.mark.nightly
def test_inductor_starts_slowly_and_then_finds_its_cache(tmp_path: Path) -> None:
    results = results_of(tmp_path, "compile-cold,compile-warm")
    cold, warm = (load(results / f"compile-{name}.json") for name in ("cold", "warm"))
    assert cold["parameters"]["cache_hits"] == 0 < warm["parameters"]["cache_hits"]
    # On a fast processor the first start is not slow, and on a slow one the second still is.
    assert cold["doubts"] or disagreements(results, "compile-cold") == []
    assert warm["doubts"] or disagreements(results, "compile-warm") == []


@pytest.mark.nightly
def test_the_overhead_of_stacks_has_pairs_and_an_error_bar(tmp_path: Path) -> None:
    steady = load(results_of(tmp_path, "stack-overhead") / "slowdown/stacks.json")["steady"]
    assert len(steady["throughput_with"]) == len(steady["throughput_without"]) == 2
    assert steady["error_95_ratio"] > 0


def test_wrong_and_missing_readings_are_listed(tmp_path: Path) -> None:
    liar = tmp_path / "gpuwhy"
    liar.write_text(
        f"""#!/bin/sh
'{BUILD / "gpuwhy"}' "$@" | sed -e 's/"power_limit_watts": 700/"power_limit_watts": 699/' -e '/"pcie_lanes":/d'
"""
    )
    liar.chmod(0o755)
    done = run_lab(tmp_path / "out.tar.gz", "--only", "readings", gpuwhy=liar)
    mismatches = load(unpack(tmp_path / "out.tar.gz") / "readings.json")["mismatches"]
    assert mismatches == [f"{phase}: {m}" for phase in ("idle", "load") for m in ("power_limit_watts", "pcie_lanes")]
    assert "DIFFERS" in done.stdout


def test_an_existing_archive_is_kept(tmp_path: Path) -> None:
    archive = tmp_path / "out.tar.gz"
    archive.write_text("earlier results")
    assert run_lab(archive).returncode == 2
    assert archive.read_text() == "earlier results"


def test_a_run_that_cannot_start_still_writes_its_archive(tmp_path: Path) -> None:
    assert run_lab(tmp_path / "out.tar.gz", "--gpu", "5").returncode == 1
    assert "cannot open GPU 5" in load(unpack(tmp_path / "out.tar.gz") / "summary.json")["error"]


@pytest.mark.nightly
def test_the_replies_of_the_ras_service_are_kept_and_reach_the_verdict(tmp_path: Path) -> None:
    done = run_lab(tmp_path / "out.tar.gz", "--part", "nccl")
    assert done.returncode == 0, done.stdout + done.stderr
    folder = unpack(tmp_path / "out.tar.gz")
    assert [step["found"] for step in load(folder / "summary.json")["steps"]] == ["equal", "rank 1 in upload_samples"]
    assert (folder / "nccl-ras/status.txt").read_text().startswith("SERVER PROTOCOL 2\nNCCL version")
    assert json.loads((folder / "nccl-ras/json-status.txt").read_text().partition("OK\n")[2])["communicators"]


def test_steps_that_crash_hang_or_do_not_fit_cost_only_themselves(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def hang(rig: Rig) -> Any:
        rig.run(["sleep", "600"])

    monkeypatch.setattr(steps, "GRACE_SECONDS", 0.2)
    (tmp_path / "logs").mkdir()
    rig = Rig(BUILD / "gpuwhy", None, {}, dict(os.environ), tmp_path, tmp_path, sys.stderr, Deadline(300))
    planned = [
        steps.Step("crash", 0, lambda rig: rig.gpu["absent"]),
        steps.Step("hang", 0, hang),
        steps.Step("long", 400, hang),
        steps.Step("good", 0, lambda _: steps.Result("", "")),
    ]
    rows = [steps.perform(step, rig) for step in planned]
    assert [row["status"] for row in rows] == ["failed", "failed", "skipped", "done"]
    assert rows[1]["problems"] == ["timed out waiting for sleep"]


def test_the_plan_for_a_gpu_fits_its_limit_and_is_long_enough_for_every_finding() -> None:
    for part in plan.PARTS:
        assert sum(step.seconds for step in plan.steps(False, part)) + plan.RESERVE_SECONDS <= plan.LIMIT_SECONDS == 570
    assert [step.name for step in plan.steps(on_cpu=False)][:3] == ["readings", "spinning", "spin-after-work"]
    expected = {name: label.expectation(workload, workload.seconds) for name, workload in WORKLOADS.items()}
    assert not any(expectation["too_short_for"] for expectation in expected.values())
    assert [name for name, e in expected.items() for f in e["findings"] if f["suspected"]] == ["idle-holding", "leak"]


def test_a_wrong_verdict_is_told_from_the_label() -> None:
    findings = [
        {"id": name, "cause": "storage", "suspected": False} for name in ("input-starved", "hang", "power-capped")
    ]
    verdict = {"gpus": [{"state": "busy"}], "findings": findings}
    expected = label.expectation(WORKLOADS["slow-loader"], 16)
    assert label.disagreements(expected, verdict) == ["state is busy", "cause is storage", "hang is wrong"]
    assert label.disagreements(expected, {"gpus": [{"state": "waiting"}], "findings": []}) == [
        "input-starved is missing"
    ]


def test_a_wrong_line_or_activity_is_told_from_the_label() -> None:
    def blaming(**shares: float) -> list[str]:
        where = [{"function": function, "share": share} for function, share in shares.items()]
        findings = [{"id": "host-bound", "cause": "blocked", "suspected": False, "where": where}]
        expected = label.expectation(STACK_WORKLOADS["alternating"], 20)
        return label.disagreements(expected, {"gpus": [{"state": "waiting"}], "findings": findings})

    assert blaming(with_the_gpu_idle=0.48, late=0.02) == []
    assert blaming(with_the_gpu_idle=0.3, late=0.2) == ["with_the_gpu_idle has only 60% of the idle time"]
    assert blaming(late=0.3, with_the_gpu_idle=0.2) == ["function is late"]
    assert blaming() == ["no line is named"]
    without_stacks = {"gpus": [{"state": "compute-bound", "python": None}], "findings": []}
    expected = label.expectation(STACK_WORKLOADS["item-long-steps"], 12)
    assert label.disagreements(expected, without_stacks) == ["the main activity is unknown"]


def test_a_workload_that_ran_otherwise_than_built_casts_doubt_on_its_label() -> None:
    as_built = {"in_steps_ratio": 0.6, "storage_written_bytes_per_second": 60e6}
    assert label.doubts(WORKLOADS["checkpoints"], as_built, "GPU-abc", "abc") == []
    otherwise = {"in_steps_ratio": 0.95, "storage_written_bytes_per_second": 0}
    assert len(label.doubts(WORKLOADS["checkpoints"], otherwise, "GPU-abc", "def")) == 3
    assert label.doubts_of_parameters(STACK_WORKLOADS["compile-warm"], {"compile_seconds": 4, "cache_hits": 0}) == [
        "cache_hits is 0, and is built to be from 1 to inf"
    ]


def test_throughput_and_slowdown_arithmetic() -> None:
    progress = Progress("100 0 0\n101 10 0.5\n103 50 1.5\n104 9")  # the last line was cut short
    assert progress.between(100.5, 102.5) == (17.5, 0.5)
    summary = slowdown.summarize([99, 98, 97], [100, 100, 100])
    assert (summary["mean_ratio"], summary["error_95_ratio"]) == pytest.approx((0.02, 0.0248), abs=1e-4)


def test_a_moving_reading_need_only_lie_between_its_neighbours() -> None:
    power = smi.COUNTERPARTS["power_watts"]
    assert readings.judge([150, 250, 350], [100, 200, 300, 400], power) == "match"
    assert readings.judge([350, 250, 150], [100, 200, 300, 400], power) == "mismatch"


def test_forms_of_nvidia_smi_differ_in_words_and_statuses_but_not_in_figures() -> None:
    real = Outcome(0, "Power :  95 W\nMode : On\n", "")
    assert smi_forms.difference(real, Outcome(0, "Power : 101 W\nMode : On\n", "")) is None
    assert smi_forms.difference(real, Outcome(0, "Power : N/A\n", "")) == "2 lines differ"
    assert smi_forms.difference(real, Outcome(15, real.output, "")) == "status 15, not 0"


def test_cells_of_a_real_nvidia_smi() -> None:
    row = (
        "P0, Not Active, 1500000 us, 479 MiB, 11 %, No, -2, 631.95 W, 1980 MHz, [N/A], N/A, [Insufficient Permissions]"
    )
    values = [0, 0, 1.5, 479 << 20, 0.11, 0, -2, 631.95, 1.98e9, None, None, None]
    assert [smi.parse_cell(cell) for cell in row.split(",")] == pytest.approx(values)
