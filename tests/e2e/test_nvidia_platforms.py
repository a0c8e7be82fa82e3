"""MIG, MPS, unified memory, WSL, an early R535 driver and a laptop's sleep, against the stand-in driver."""

import json
import os
import subprocess

import pytest
from harness import BUILD, GAPPED, GPUWHY, MIB, finding, ids, wait_until, warnings

ADDRESS = "0000:01:00.0"
POWER = f"root/sys/bus/pci/drivers/nvidia/{ADDRESS}/power"


def split_gpu(machine, model="h100"):
    jobs = [machine.start("sleep", seconds).pid for seconds in (600, 601)]
    tiny = {"sm": 8, "tensor": 1, "fp32": 1, "dram": 3}
    instances = [
        {"slot": 0, "profile": "3g.40gb", "load": "busy", "processes": [{"pid": jobs[0], "memory_mib": 30000}]},
        {"slot": 1, "profile": "2g.20gb", "load": "busy", "busy": tiny, "processes": [{"pid": jobs[1]}]},
        {"slot": 4, "profile": "1g.10gb"},
    ]
    machine.driver({"model": model, "load": "busy", "instances": instances}, {"model": model})
    return jobs


def test_mig_instances_are_children_of_their_gpu(machine):
    jobs = split_gpu(machine)
    parent, whole = machine.json("status")["gpus"]
    large, small, empty = parent["instances"]
    assert [part["instance"] for part in parent["instances"]] == [0, 1, 4] and "instances" not in whole
    assert large["id"].startswith("MIG-") and large["parent"] == parent["id"] and "3g.40gb" in large["name"]
    assert (large["metrics"]["memory_used_bytes"], large["metrics"]["memory_total_bytes"]) == (30000 * MIB, 40960 * MIB)
    assert [part["state"] for part in (large, small, empty)] == ["compute-bound", "launch-bound", "idle"]
    assert [[process["pid"] for process in part["processes"]] for part in (large, small)] == [jobs[:1], jobs[1:]]
    assert "utilization_ratio" in parent["missing"] and "power_watts" not in large["metrics"]
    text = machine.text("status")
    assert "0/1" in text and "2g.20gb" in text and text.count("sleep 601") == 1 and "not visible" not in text
    assert f"  MIG 2g.20gb     Device  1: (UUID: {small['uuid']})\n" in machine.text("-L")
    assert machine.text("--query-gpu=index", "--format=csv,noheader") == "0\n1\n"
    listed = machine.text("--query-compute-apps=pid,gpu_uuid", "--format=csv,noheader")
    assert listed == "".join(f"{pid}, {parent['uuid']}\n" for pid in jobs)


def test_a_mig_instance_gets_its_own_verdict_and_the_gpu_is_paid_for_once(machine):
    jobs = split_gpu(machine)
    machine.run("record", "--for", "4s", "-o", "mig.rec")
    diagnosis = machine.json("explain", "mig.rec", "--price", "3")
    (small,) = [gpu for gpu in diagnosis["gpus"] if gpu.get("instance") == 1]
    assert ids(diagnosis) == ["launch-bound"] and finding(diagnosis, "launch-bound")["gpus"] == [small["id"]]
    assert diagnosis["cost"]["per_hour"] == 6
    text = machine.text("explain", "mig.rec")
    assert "GPU 0/1" in text and "2 GPUs" in text and "No verdict" not in text
    for choice in (["--gpu", "0/1"], ["--gpu", small["uuid"]], ["--pid", jobs[1]]):
        chosen = machine.json("explain", "mig.rec", *choice)["gpus"]
        assert [gpu["id"] for gpu in chosen if "instance" in gpu] == [small["id"]]
    assert {row["instance"] for row in machine.export("mig.rec")} == {"", "0", "1", "4"}


def test_instances_of_a_gpu_with_no_counters_have_memory_and_no_made_up_load(machine):
    split_gpu(machine, "a100")
    large = machine.json("status")["gpus"][0]["instances"][0]
    assert large["state"] == "unknown" and large["missing"]["utilization_ratio"] == "unsupported"
    assert large["metrics"]["memory_used_bytes"] == 30000 * MIB


def test_mps_clients_are_not_called_idle_because_the_server_gets_their_load(machine):
    server, client = (machine.start("sleep", seconds).pid for seconds in (600, 601))
    processes = [{"pid": server, "memory_mib": 30, "share": 1}, {"pid": client, "kind": "mps", "share": 0}]
    machine.driver({"load": "busy", "processes": processes})
    main, _ = machine.json("status")["gpus"][0]["processes"]
    assert main["pid"] == client and "utilization_ratio" not in main


def test_the_larger_process_record_of_early_r535(machine):
    pids = [machine.start("sleep", "600").pid for _ in range(3)]
    machine.driver({"processes": [{"pid": pid, "memory_mib": 300 - 100 * i} for i, pid in enumerate(pids)]})
    machine.environment["LD_LIBRARY_PATH"] = str(BUILD / "standin-r535")
    listed = [(entry["pid"], entry["memory_used_bytes"]) for entry in machine.json("status")["gpus"][0]["processes"]]
    assert listed == list(zip(pids, (300 * MIB, 200 * MIB, 100 * MIB)))


@pytest.mark.parametrize("reported", [{"memory_total_mib": None}, {"memory_total_mib": 4096, "memory_used_mib": 3000}])
def test_unified_memory_is_what_processes_hold_of_the_hosts(machine, reported):
    machine.write("root/proc/meminfo", "MemTotal: 4194304 kB\nMemAvailable: 1048576 kB\n")
    readings = {**reported, "pcie_gen": 1, "pcie_width": 1}
    processes = [{"pid": 4190000, "foreign": True, "memory_mib": 700}]
    machine.driver({"name": "NVIDIA GB10", "load": "busy", "readings": readings, "processes": processes})
    result = machine.run("status", "--json", "--sysroot", "root")
    (gpu,) = json.loads(result.stdout)["gpus"]
    assert [gpu["metrics"][f"memory_{part}_bytes"] / MIB for part in ("used", "total", "free")] == [700, 4096, 1024]
    assert "pcie_lanes" not in gpu["metrics"] and gpu["details"]["memory"] == "unified" and "unified" in result.stderr
    assert machine.text("--query-gpu=memory.used", "--format=csv,noheader", "--sysroot", "root") == "700 MiB\n"


def test_a_jetsons_zeros_and_made_up_pids_are_not_believed(machine):
    machine.write("root/proc/meminfo", "MemTotal: 4194304 kB\nMemAvailable: 1048576 kB\n")
    zeros = {"power_w": 0, "temperature_c": 0, "sm_clock_mhz": 0}
    made_up = [{"pid": 1936028, "foreign": True}]
    machine.driver({"model": "rtx4090", "name": "Orin (nvgpu)", "readings": zeros, "processes": made_up})
    (gpu,) = machine.json("status", "--sysroot", "root")["gpus"]
    assert (gpu["state"], gpu["processes"]) == ("unknown", [])
    assert {"utilization_ratio", "power_watts", "temperature_celsius", "memory_used_bytes"} <= gpu["missing"].keys()
    machine.write("root/sys/class/devfreq/17000000.gpu/device/load", "987\n")
    assert machine.json("status", "--sysroot", "root")["gpus"][0]["metrics"]["utilization_ratio"] == 0.987


@pytest.mark.parametrize(("name", "found"), [("NVIDIA GH200 480GB", []), ("NVIDIA H200", ["idle-held"])])
def test_memory_left_in_use_is_no_orphan_where_the_kernel_caches_files_in_it(machine, name, found):
    machine.driver({"name": name, "readings": {"memory_used_mib": 40000}})
    assert ids(machine.json("explain", "--for", "5s")) == found


def test_under_wsl_an_empty_process_list_is_not_believed(machine):
    machine.write("root/dev/dxg", "")
    machine.write("root/proc/meminfo", "")
    machine.driver({"name_hex": "f8525458", "model": "rtx4090", "load": GAPPED})
    result = machine.run("status", "--json", "--sysroot", "root")
    (gpu,) = json.loads(result.stdout)["gpus"]
    assert gpu["missing"]["process_count"] == "unsupported" and gpu["name"] == "\ufffdRTX" and "WSL" in result.stderr


def laptop(machine, status, slept_before=True, **gpu):
    machine.write(f"{POWER}/control", "auto\n")
    machine.write(f"{POWER}/runtime_suspended_time", "5000\n" if slept_before else "0\n")
    set_power(machine, status)
    machine.driver({"model": "rtx4090", **gpu}, call_log="calls.log")
    return machine.write("calls.log", "")


def set_power(machine, status):
    os.replace(machine.write("staged", f"{status}\n"), machine.folder / POWER / "runtime_status")


def test_a_sleeping_gpu_is_shown_and_not_woken(machine):
    calls = laptop(machine, "suspended")
    (gpu,) = machine.json("status", "--sysroot", "root")["gpus"]
    assert (gpu["health"], gpu["pci_address"], gpu["metrics"]) == ("asleep", ADDRESS, {})
    assert warnings(machine.json("explain", "--for", "1s", "--sysroot", "root")) == []
    for command in (["-L"], ["topo"], ["pick"], ["doctor"]):
        machine.run(*command, "--sysroot", "root", status=None)
    assert calls.read_text() == ""
    machine.run("doctor", "--wake", "--sysroot", "root", status=None)
    assert "nvmlInit" in calls.read_text()


def test_it_is_read_when_it_wakes_and_let_go_when_it_is_idle(machine):
    calls = laptop(machine, "suspended")
    watch = machine.start(GPUWHY, "status", "--watch", "--json", "--sysroot", "root", stdout=subprocess.PIPE)
    seen = set()

    def until(health, has_readings):
        for line in watch.stdout:
            (gpu,) = json.loads(line)["gpus"]
            seen.add(gpu["id"])
            if (gpu["health"], "temperature_celsius" in gpu["metrics"]) == (health, has_readings):
                return
        pytest.fail("the watch ended")

    until("asleep", False)
    set_power(machine, "active")
    until("ok", True)
    wait_until(lambda: "nvmlShutdown" in calls.read_text().splitlines()[-1], 60)
    count = len(calls.read_text())
    set_power(machine, "suspended")
    until("asleep", False)
    assert len(calls.read_text()) == count
    set_power(machine, "active")
    until("ok", True)
    assert seen == {ADDRESS}


@pytest.mark.parametrize(("slept_before", "load"), [(True, "busy"), (False, "idle")])
def test_a_gpu_in_use_or_one_that_never_sleeps_is_not_let_go(machine, slept_before, load):
    laptop(machine, "active", slept_before, load=load)
    assert all(row["temperature_celsius"] for row in machine.export("--for", "15s", "--sysroot", "root"))
