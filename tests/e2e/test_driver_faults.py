"""A driver that hangs, crashes or loses a GPU."""

import json
import re
import subprocess

import pytest
from harness import GPUWHY, finding, ids

BUSY = {"load": "busy"}
SPINNING = {"utilization": 100, "memory_busy": 0, "power_w": 120, "sm": 10, "tensor": 0, "fp32": 0, "fp16": 0}
SPINNING |= {
    "occupancy": 3,
    "dram": 0,
    "nvlink_tx_mib_s": 0,
    "nvlink_rx_mib_s": 0,
    "pcie_rx_mib_s": 5,
    "pcie_tx_mib_s": 5,
}


@pytest.mark.parametrize("lost_from", [0, 2])
def test_one_lost_gpu_does_not_hide_the_others(machine, lost_from):
    machine.driver(BUSY, {**BUSY, "lost_from_s": lost_from}, BUSY)
    diagnosis = machine.json("explain", "--for", "4s", "--fail-on", "critical", status=3)
    assert finding(diagnosis, "gpu-lost")["gpus"] == [diagnosis["gpus"][1]["id"]]
    assert [diagnosis["gpus"][index]["state"] for index in (0, 2)] == ["compute-bound"] * 2
    status = machine.json("status")["gpus"]
    assert [gpu["health"] for gpu in status] == ["ok", "lost", "ok"]
    assert status[1]["metrics"] == {}


def test_a_gpu_that_answers_only_unknown_error_is_lost(machine):
    names = ["MemoryInfo_v2", "Temperature", "TemperatureV", "ClockInfo"]
    machine.driver(BUSY, faults=[{"function": f"nvmlDeviceGet{name}", "error": 999} for name in names])
    assert machine.json("status")["gpus"][0]["health"] == "lost"


@pytest.mark.parametrize(("fault", "cause"), [("hang", "stalled"), ("crash", "crashed")])
def test_a_call_that_never_returns_is_named_and_the_other_gpus_are_read(machine, fault, cause):
    machine.driver(BUSY, BUSY, faults=[{"function": "nvmlDeviceGetSamples", "gpu": 0, fault: True}])
    diagnosis = machine.json("explain", "--for", "1s")
    found = finding(diagnosis, "driver-unresponsive")
    assert (found["cause"], found["severity"], found["gpus"]) == (cause, "critical", [diagnosis["gpus"][0]["id"]])
    assert "nvmlDeviceGetSamples" in found["evidence"][0]
    if fault == "hang":
        assert re.search(r"did not return within \d(\.\d)? s", found["evidence"][0])
    assert diagnosis["gpus"][1]["metrics"]["utilization_ratio"]["mean"] > 0.9


def test_status_ends_when_a_gpu_hangs_before_it_has_a_name(machine):
    machine.driver(BUSY, BUSY, faults=[{"function": "nvmlDeviceGetName", "gpu": 1, "hang": True}])
    assert [gpu["health"] for gpu in machine.json("status")["gpus"]] == ["ok", "unresponsive"]


def test_a_driver_that_crashes_at_every_start_is_not_started_for_ever(machine):
    machine.driver(BUSY, faults=[{"function": "nvmlInit_v2", "crash": True}], call_log="calls")
    diagnosis = machine.json("explain")
    assert ids(diagnosis) == ["driver-unresponsive"] and diagnosis["gpus"] == []
    assert (machine.folder / "calls").read_text().count("nvmlInit_v2") == 3


def test_a_driver_that_hangs_altogether_mid_watch(machine):
    machine.driver(BUSY, BUSY, faults=[{"function": "*", "from_s": 2, "hang": True}])
    assert "driver-unresponsive" in ids(machine.json("explain", "--for", "3s"))


def test_a_slow_first_attach_is_waited_for(machine):
    machine.driver(BUSY, faults=[{"function": "nvmlInit_v2", "delay_ms": 5000}])
    result = machine.run("explain", "--for", "1s", "--fail-on", "warning")
    assert "first connection to it can be slow" in result.stderr


def test_a_spinning_gpu_is_watched_until_that_is_settled(machine):
    machine.driver({**BUSY, "busy": SPINNING, "phases": [{"from_s": 14, "busy": {"tensor": 60, "power_w": 600}}]})
    suspected = finding(machine.json("explain", "--for", "5s"), "hang")
    assert (suspected["suspected"], suspected["confidence"]) == (True, "low") and "--for" in suspected["advice"][0]

    machine.driver({**BUSY, "busy": SPINNING, "phases": [{"from_s": 14, "busy": {"tensor": 60, "power_w": 600}}]})
    result = machine.run("explain", "--json")
    assert "Watching for up to 2 minutes" in result.stderr and b'"hang"' not in result.stdout


def test_a_driver_upgraded_mid_watch_is_not_lost_hardware(machine):
    machine.driver(BUSY, BUSY, faults=[{"function": "*", "from_s": 2, "error": 18}])
    diagnosis = machine.json("explain", "--for", "4s")
    assert set(ids(diagnosis)) == {"driver-unresponsive"} and "version mismatch" in str(diagnosis["notes"])


def test_a_moment_of_unknown_errors_is_not_a_lost_gpu(machine):
    machine.driver(BUSY, faults=[{"function": "*", "from_s": 2, "until_s": 3.2, "error": 999}])
    assert "gpu-lost" not in ids(machine.json("explain", "--for", "4s"))


def test_memory_errors_withhold_the_all_clear(machine):
    machine.driver(BUSY, {**BUSY, "readings": {"remap_failed": 1}})
    assert "No problem found" in machine.text("explain", "--for", "3s", "--gpu", "0")
    text = machine.text("explain", "--for", "3s", "--gpu", "1")
    assert "could not be replaced" in text and "No problem found" not in text


def test_trying_a_hung_gpu_again_costs_the_others_nothing_and_finds_one_that_has_recovered(machine):
    slow = {"function": "nvmlDeviceGetMemoryInfo_v2", "gpu": 1, "hang": True, "until_s": 20}
    machine.driver({"load": "busy"}, {}, {}, faults=[slow, {**slow, "gpu": 2, "until_s": 3600}])
    watch = machine.start(GPUWHY, "status", "--watch", "--json", "--for", "100s", stdout=subprocess.PIPE)
    seen = []
    for line in watch.stdout:
        gpus = json.loads(line)["gpus"]
        seen.append([gpu["health"] if "power_watts" not in gpu["metrics"] else "read" for gpu in gpus])
        if seen[-1][1] == "read":
            break
    settled = seen[seen.index(["read", "unresponsive", "unresponsive"]) :]
    assert settled[-1] == ["read", "read", "unresponsive"] and {first for first, _, _ in settled} == {"read"}


def test_counters_that_read_zero_on_a_busy_gpu_have_failed_and_are_no_hang(machine):
    dead = dict.fromkeys(["sm", "occupancy", "tensor", "fp64", "fp32", "fp16", "dram"], 0)
    machine.driver({**BUSY, "busy": dead}, {})
    busy, idle = machine.json("status")["gpus"]
    assert (busy["missing"]["sm_active_ratio"], idle["metrics"]["sm_active_ratio"]) == ("failed", 0)
    # These ticks are shorter than the driver's slots, so some of them bring no utilization.
    ticks = machine.run("status", "--watch", "--json", "--interval", "100ms", "--for", "2s").stdout.splitlines()
    assert len(ticks) > 2 and not any("sm_active_ratio" in json.loads(tick)["gpus"][0]["metrics"] for tick in ticks)
    rows = "GPU 0  100  0.000  0.000  0.000  0.000  610.0\n" * 200
    log = machine.write("dmon.txt", "#Entity  GPUTL  GRACT  SMACT  TENSO  DRAMA  POWER\nID\n" + rows)
    for diagnosis in (machine.json("explain", "--for", "3s", "--gpu", "0"), machine.json("explain", log)):
        assert ids(diagnosis) == [] and "sm_active_ratio" not in diagnosis["gpus"][0]["metrics"]
