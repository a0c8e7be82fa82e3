"""What makes a node unfit, for `doctor --health`, `pick` and Slurm; and what only looks like it."""

import json
import os
import subprocess

import pytest
from harness import GPUWHY, ROOT, finding, ids, wait_until
from served import serve
from sysroot import Sysroot

V100 = "Tesla V100-SXM2-32GB"


def node(machine, *gpus, kmsg="", **scenario):
    root = Sysroot(machine)
    root.write("dev/nvidiactl")
    root.write("dev/kmsg", kmsg)
    for index in range(len(gpus)):
        root.pci(index + 1)
        root.write(f"dev/nvidia{index}")
    machine.driver(*gpus, **scenario)


def health(machine, status):
    return machine.text("doctor", "--health", "--sysroot", "root", status=status)


def reads(name=None, peers=(), **readings):
    links = [{"gpu": gpu, "links": count} for gpu, count in dict(peers).items()]
    return {"readings": readings, "nvlink_peers": links} | ({"name": name} if name else {})


@pytest.mark.parametrize(
    ("readings", "cause", "words"),
    [
        ({"recovery_action": 1}, "gpus/needs-reset", "asks for a reset"),
        ({"recovery_action": 2}, "gpus/needs-reset", "asks for a reboot"),
        ({"recovery_action": 3}, "gpus/needs-reset", "peers be stopped"),
        ({"recovery_action": 4}, "gpus/needs-reset", "once its jobs have ended"),
        ({"recovery_action": 9}, "gpus/needs-reset", "does not know"),
        ({"fabric_state": 1}, "gpus/fabric", "has not joined"),
        ({"fabric_state": 2, "fabric_health": None}, "gpus/fabric", "has not joined"),
        ({"fabric_state": 3, "fabric_health": 2}, "gpus/fabric", "fabric is unhealthy"),
        ({"retirement_pending": 1}, "gpus/needs-reset", "to be retired"),
        ({"remap_pending": 1}, "memory/remap-pending", "to be replaced"),
        ({"vgpu_licensed": 0}, "gpus/licence", "no licence"),
        ({"nvlinks_down": 2}, "nvlink/links-down", "only 16 of its 18 NVLinks"),
        ({"nvlinks_down": 2, "nvlinks_asleep": 16}, "nvlink/links-down", "only 16 of its 18 NVLinks"),
        ({"nvlinks_down": 18}, "nvlink/links-down", "only 0 of its 18 NVLinks"),
    ],
)
def test_an_unfit_gpu_fails_the_node_and_is_not_picked(machine, readings, cause, words):
    node(machine, reads(**readings), {})
    line = health(machine, 3)
    assert line.startswith(f"critical {cause}: GPU 0") and words in line
    assert words in machine.error("pick", "-n", "2", "--share", "--sysroot", "root")
    assert machine.text("pick", "--sysroot", "root") == "1\n"


SOUND = {
    "all is well": [reads(recovery_action=0, fabric_state=3, fabric_health=1, retirement_pending=0, vgpu_licensed=1)],
    "links asleep": [reads(nvlinks_asleep=18), reads(nvlinks_asleep=5)],
    "one bridged pair of three cards": [reads("NVIDIA H100 PCIe", nvlinks_down=down) for down in (6, 6, 18)],
    "one GPU of a board in a virtual machine": [reads(nvlinks_down=18)],
    "two GPUs of a board of four": [reads(peers={1 - own: 6}, nvlinks_down=12) for own in (0, 1)],
    "part of a mesh": [reads(V100, {1 - own: 2}, nvlink_count=6, nvlinks_down=4) for own in (0, 1)],
    "an export model": [reads("NVIDIA H800", nvlinks_down=10)],
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_node_passes(machine, case):
    gpus = SOUND[case]
    node(machine, *gpus)
    assert health(machine, 0).startswith(f"ok: {len(gpus)} GPU")
    assert machine.text("pick", "-n", len(gpus), "--sysroot", "root").count(",") == len(gpus) - 1
    machine.driver(*({**gpu, "load": "busy"} for gpu in gpus))
    assert not {"link-degraded", "gpu-fault"} & set(ids(machine.json("explain", "--for", "6500ms")))


@pytest.mark.parametrize(
    ("gpus", "words"),
    [
        ([reads(peers={1 - own: 18}, nvlinks_down=2) for own in (0, 1)], "16 of its 18"),
        ([reads(peers={1: 12}, nvlinks_down=6), {}, {}, {}], "12 of its 18"),
        ([reads(V100, {1: 6}, nvlink_count=6, nvlinks_down=2)] + [reads(V100, nvlink_count=6)] * 7, "4 of its 6"),
        ([reads("NVIDIA H800", nvlinks_down=12)], "6 of its 8"),
    ],
)
def test_links_down_on_other_boards(machine, gpus, words):
    node(machine, *gpus)
    assert words in health(machine, 3)


def test_link_states_are_counted_and_blackwells_errors_once(machine):
    old_counters = dict.fromkeys(["nvlink_replays", "nvlink_recoveries", "nvlink_crc_errors"])
    recoveries = {"nvlink5_good_recoveries": 5, "nvlink5_failed_recoveries": 2}
    machine.driver(reads(nvlinks_asleep=14, **old_counters, **recoveries), reads(nvlinks_asleep=18))
    first = machine.json("status")["gpus"][0]["metrics"]
    assert (first["nvlink_links_active"], first["nvlink_errors_total"]) == (18, 7)
    assert "NV18" in machine.text("topo", "-m")


@pytest.mark.parametrize(
    ("xid", "action", "severity", "advice"),
    [
        (149, None, "critical", "gpuwhy release -- nvidia-smi --gpu-reset"),
        (154, None, "critical", "gpuwhy release -- nvidia-smi --gpu-reset"),
        (145, 1, "critical", "gpuwhy release -- nvidia-smi --gpu-reset"),
        (154, 2, "critical", "power the machine off"),
        (149, 0, "warning", "doctor --health"),
    ],
)
def test_an_xid_with_no_kernel_line_is_judged_by_what_the_driver_asks_for(machine, xid, action, severity, advice):
    gpu = reads(recovery_action=None if action is None else 0)
    node(machine, gpu, call_log="calls")
    watch = machine.start(GPUWHY, "explain", "--json", "--for", "60s", "--sysroot", "root", stdout=subprocess.PIPE)
    calls = machine.folder / "calls"

    def ticks():
        return calls.read_text().count("nvmlDeviceGetMemoryInfo_v2") if calls.exists() else 0

    wait_until(ticks)
    scenario = json.loads((machine.folder / "scenario.json").read_text())
    at = float(calls.read_text().splitlines()[-2].split()[0]) - scenario["epoch"] + 1
    gpu |= {"xids": [{"at_s": at, "xid": xid}], "phases": [{"from_s": at, "readings": {"recovery_action": action}}]}
    machine.driver(gpu, epoch=scenario["epoch"], call_log="calls")
    before = ticks()
    wait_until(lambda: ticks() >= before + 3)
    watch.terminate()
    fault = finding(json.loads(watch.communicate(timeout=60)[0]), "gpu-fault")
    assert (fault["severity"], fault["facts"]["xid"]) == (severity, xid)
    assert advice in fault["advice"][0] and "Work can continue" not in str(fault)


@pytest.mark.parametrize(("action", "later_xid", "status"), [(0, None, 0), (None, None, 3), (0, 95, 3)])
def test_a_node_passes_again_after_the_reset_that_its_driver_asked_for(machine, action, later_xid, status):
    lines = [
        (1, "149, NETIR Fatal XC0"),
        (2, "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"),
    ]
    lines += [(20, f"{later_xid}, words")] if later_xid else []
    kmsg = "".join(f"4,{at},{at}000000,-;NVRM: Xid (PCI:0000:01:00): {words}\n" for at, words in lines)
    node(machine, reads(recovery_action=action), kmsg=kmsg)
    health(machine, status)


def test_a_fabric_that_is_starting_is_waited_for_and_raises_no_alert_at_once(machine):
    for readings, seen in (
        ({"fabric_state": 3, "fabric_status": 10}, ("critical", False)),
        ({"fabric_state": 2}, ("warning", True)),
    ):
        machine.driver(reads(**readings), reads(**readings))
        served = serve(machine, "--interval", "0.2", "--state-dir", seen[0])
        wait_until(lambda served=served: served.api("findings")["findings"])
        assert [(one["severity"], one["suspected"]) for one in served.api("findings")["findings"]] == [seen]
        served.stop()
        assert ("NVLink fabric" in served.log()) == (seen[0] == "critical")
    assert "Gave up waiting" in machine.error("pick", "--wait", "1s")


def slurm_check(machine, state, wrapper=""):
    """Starts healthcheck.sh. What it tells scontrol goes to the file `told`."""
    programs = {
        "sinfo": f"echo '{state}'",
        "scontrol": 'echo "$*" >>told',
        "gpuwhy": f'{wrapper}exec {GPUWHY} "$@" --sysroot root',
    }
    for name, line in programs.items():
        machine.write(f"bin/{name}", f"#!/bin/sh\n{line}\n").chmod(0o755)
    machine.write("told", "")
    environment = {"PATH": f"{machine.folder}/bin:{os.environ['PATH']}", "SLURMD_NODENAME": "a"}
    return machine.start(ROOT / "deploy/slurm/healthcheck.sh", environment=environment)


def told(machine):
    return (machine.folder / "told").read_text()


def test_slurm_gets_back_only_a_node_that_was_drained_while_it_started(machine):
    node(machine, reads(fabric_state=2))
    assert slurm_check(machine, "idle none").wait(60) == 0
    drained = "drained " + told(machine).partition("State=DRAIN Reason=")[2].strip()
    assert "has not joined" in drained
    machine.driver(reads(fabric_state=3, nvlinks_down=2))
    assert slurm_check(machine, drained).wait(60) == 0 and "DRAIN Reason=gpuwhy: critical nvlink" in told(machine)
    machine.driver(reads(fabric_state=3))
    assert slurm_check(machine, drained).wait(60) == 0 and told(machine) == "update NodeName=a State=RESUME\n"
    for state in ("drained a bad disk", "drained gpuwhy: critical gpus/lost: GPU 0", "idle none"):
        assert slurm_check(machine, state).wait(60) == 0 and told(machine) == ""


def test_a_check_that_outlasts_slurms_minute_still_drains_the_node(machine):
    node(machine, {"lost_from_s": 0})
    os.mkfifo(machine.folder / "go")
    check = slurm_check(machine, "idle none", wrapper="read -r _ <go; ")
    with (machine.folder / "go").open("w"):
        os.killpg(check.pid, 9)
        check.wait()
    wait_until(lambda: "State=DRAIN" in told(machine))


def test_eight_gpus_get_longer_to_attach_than_one_and_a_dead_driver_is_still_reported(machine):
    def start():
        # Each has a file of its own, since the two run at once.
        scenario = (machine.folder / "scenario.json").rename(machine.folder / f"{len(machine.started)}.json")
        command = GPUWHY, "doctor", "--health", "--sysroot", f"root{len(machine.started)}"
        (machine.folder / "root").rename(machine.folder / command[-1])
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return machine.start(*command, environment={"NVML_STANDIN_SCENARIO": str(scenario)}, **pipes)

    node(machine, *[{}] * 8, faults=[{"function": "nvmlInit_v2", "delay_ms": 32000}])
    slow = start()
    node(machine, {}, faults=[{"function": "nvmlInit_v2", "hang": True}])
    dead = start()
    line, errors = slow.communicate(timeout=120)
    assert line == "ok: 8 GPUs checked\n" and errors.count("waits up to 100 s") >= 2
    line, errors = dead.communicate(timeout=120)
    assert line.startswith("critical gpus/unresponsive") and "waits up to 30 s" in errors


def test_pick_passes_over_a_gpu_with_a_fatal_fault_in_the_kernel_log(machine):
    node(machine, {}, {}, kmsg="4,1,1000000,-;NVRM: Xid (PCI:0000:01:00): 119, Timeout\n")
    assert machine.text("pick", "--sysroot", "root") == "1\n"
    assert machine.text("pick", "--sysroot", "root", "--within", "1s") == "0\n"


def test_memory_errors_that_cannot_be_read_are_not_called_checked(machine):
    node(machine, {}, faults=[{"function": "nvmlDeviceGetRemappedRows", "error": 999}])
    assert "GPU 0's memory errors could not be read" in machine.text("doctor", "--health", "--sysroot", "root")
