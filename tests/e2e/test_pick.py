"""`pick`, on the stand-in driver."""

import subprocess

import pytest
from harness import GPUWHY
from sysroot import Sysroot

FOREIGN = {"pid": 4194000, "foreign": True}
HELD = {"processes": [{**FOREIGN, "memory_mib": 70000}]}
DESKTOP = {"processes": [{**FOREIGN, "kind": "graphics", "memory_mib": 400}]}


@pytest.fixture(autouse=True)
def outside_slurm(machine):
    machine.environment = {name: value for name, value in machine.environment.items() if not name.startswith("SLURM")}


def pick(machine, *arguments):
    return machine.text("pick", *arguments).strip()


def test_each_refusal_has_its_reason(machine):
    reasons = {
        "in use by pid 4194000 with 68.4 GiB": HELD,
        "not visible from here": {"readings": {"memory_used_mib": 32000}},
        "busy over the last 3 s": {"load": {"busy_s": 0.3, "period_s": 1}},
        "uncorrected memory error": {"readings": {"ecc_uncorrected": 2}},
        "could not be replaced": {"readings": {"remap_failed": 1}},
        "power brake": {"idle": {"throttle_reasons": "0x88"}},
        "split by MIG": {"readings": {"mig": True}},
        "Prohibited": {"readings": {"compute_mode": 2}},
        "no reading of its memory": {"readings": {"memory_total_mib": None}},
        "no reading of its utilization": {"readings": {"utilization": None}, "busy": {"utilization": None}},
        "lost": {"lost_from_s": 0},
    }
    machine.driver(*reasons.values())
    lines = machine.error("pick").splitlines()
    assert lines[0] == "gpuwhy: no GPU fits"
    for index, reason in enumerate(reasons):
        assert lines[index + 1].startswith(f"  GPU {index}: ") and reason in lines[index + 1]


def test_a_desktops_gpu_is_taken_last(machine):
    machine.driver(DESKTOP, HELD, {})
    assert (pick(machine), pick(machine, "-n", "2")) == ("2", "0,2")
    assert "3 GPUs are wanted, and only 2 fit" in machine.error("pick", "-n", "3")
    result = machine.json("pick", "-n", "3", status=1)
    assert result["value"] is None and [gpu["fits"] for gpu in result["gpus"]] == [True, False, True]


def test_a_gpu_that_scrubs_its_memory_as_it_starts_is_free(machine):
    machine.driver({"load": "busy", "readings": {"persistence_mode": False, "ecc_mode": True}})
    assert pick(machine) == "0"


def test_sharing_needs_the_memory_and_a_mode_that_allows_it(machine):
    machine.driver({**HELD, "readings": {"compute_mode": 3}}, HELD)
    assert "--share would" in machine.error("pick", "--min-free", "5G")
    assert pick(machine, "--share", "--min-free", "5G") == "1"
    refusal = machine.error("pick", "--share", "--min-free", "20GiB")
    assert "allows one process" in refusal and "GPU 1: only 10.8 GiB free" in refusal


def test_neighbours_are_preferred(machine):
    card = {"readings": {"nvlink_count": 0}}
    machine.driver(card, {**card, **HELD}, card, card)
    root = Sysroot(machine)
    for bus in (1, 2, 3, 4):
        root.pci(bus, f"pci0000:{bus // 3}0/0000:{bus // 3}0:0{bus}.0", numa_node=bus // 3)
    assert pick(machine, "-n", "2", "--sysroot", "root") == "2,3"
    first, last = ({"readings": {"nvlink_count": 4}, "nvlink_peers": [{"gpu": peer, "links": 4}]} for peer in (3, 0))
    machine.driver(first, card, card, last)
    assert pick(machine, "-n", "2", "--sysroot", "root") == "0,3"


def test_uuids_are_printed_where_cuda_may_count_differently(machine):
    machine.driver({"model": "rtx4090", "uuid": "GPU-aa"}, {"uuid": "GPU-bb"})
    assert pick(machine) == "GPU-bb"
    forced = machine.run("pick", "--format", "index")
    assert forced.stdout == b"1\n" and "CUDA_DEVICE_ORDER" in forced.stderr
    machine.environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    assert (pick(machine), pick(machine, "--format", "uuid")) == ("1", "GPU-bb")
    machine.driver({"lost_from_s": 0}, {"uuid": "GPU-bb"})
    assert pick(machine) == "GPU-bb"


def test_an_allocation_counts_only_the_gpus_that_can_be_opened(machine):
    denied = {"function": "nvmlDeviceGetHandleByIndex_v2", "gpu": 0, "error": 4}
    machine.driver({}, {"uuid": "GPU-bb"}, {"uuid": "GPU-cc"}, faults=[denied])
    machine.environment["CUDA_VISIBLE_DEVICES"] = "1"
    assert pick(machine) == "GPU-cc"


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"CUDA_VISIBLE_DEVICES": "2,1"}, "2"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-cc"}, "2"),
        ({"CUDA_VISIBLE_DEVICES": "1,9,2"}, "GPU 2: not in CUDA_VISIBLE_DEVICES"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "set and empty"),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, "allows none"),
        ({"SLURM_JOB_ID": "7"}, "was given no GPU"),
        ({"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "2"}, "2"),
    ],
)
def test_an_allocation_is_respected(machine, environment, expected):
    machine.driver({}, HELD, {"uuid": "GPU-ccdd"})
    machine.environment.update(environment)
    assert pick(machine) == expected if expected.isdigit() else expected in machine.error("pick")


def test_numbers_that_could_mean_any_gpu_are_refused(machine):
    machine.driver({"model": "rtx4090"}, {})
    machine.environment["CUDA_VISIBLE_DEVICES"] = "0"
    assert "cannot tell which GPUs" in machine.error("pick")


def test_wait_ends_when_a_gpu_is_freed(machine):
    machine.driver(HELD, HELD)
    process = machine.start(GPUWHY, "pick", "--wait", "-n", "1", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert b"Waiting.\n" in iter(process.stderr.readline, b"")
    machine.driver(HELD, {})
    assert process.communicate(timeout=100)[0] == b"1\n" and process.returncode == 0


def test_wait_gives_up_in_time_or_when_it_cannot_help(machine):
    machine.driver(HELD)
    assert "Gave up waiting" in machine.error("pick", "--wait", "200ms")
    assert "would not help" in machine.error("pick", "--min-free", "100G", "--wait")


@pytest.mark.parametrize("arguments", [["--min-free", "20"], ["--min-free=-1G"], ["-n", "0"], ["--wait", "soon"]])
def test_wrong_usage(machine, arguments):
    assert arguments[0].split("=")[0] in machine.error("pick", *arguments, status=2)
