"""AMD GPUs, on written trees."""

import json
import os
import shutil
import struct
import subprocess

import pytest
from drm_tree import APU, GIB, RADEON, ROOT_PORT, DrmTree, moving, radeon_table
from harness import GPUWHY, finding, ids, wait_until, warnings

BUSY = {"gpu_busy_percent": 99, "mem_busy_percent": 30, "hwmon/hwmon3/power1_average": 280_000_000}


def instinct_table(periods):
    """Version 1.9: 90% busy at 70% of its bandwidth, and held back by power for a quarter of the time."""
    sums = {9: periods, 11: periods // 4, 12: 0, 10: 0, 20: periods * 90, 21: periods * 70}
    body = b"".join(struct.pack("<QQ", 1 | key << 10 | 6 << 20, value) for key, value in sums.items())
    return struct.pack("<HBBi", 8 + len(body), 1, 9, len(sums)) + body


def processes(gpu):
    return {process["pid"]: process.get("memory_used_bytes") for process in gpu["processes"]}


def watch_power(machine):
    output = machine.write("out.csv", "")
    with output.open("w") as file:
        command = ["query", "--sysroot", "root", "--query-gpu=power.draw", "--format=csv,noheader", "-lms", "100"]
        machine.start(GPUWHY, *command, stdout=file, stderr=subprocess.DEVNULL)
    return output


def test_an_instincts_load_and_throttling_come_from_its_sums(machine):
    tree = DrmTree(machine)
    card = tree.card("0000:05:00.0", "1002:74A1").set({"gpu_busy_percent": 90, "hwmon/hwmon0/power1_input": 6e8})
    card.set({"ras/umc_err_count": "ue: 0\nce: 7", "ras/gfx_err_count": "ue: 1\nce: 2"})
    card.set({"ras/xgmi_wafl_err_count": "ue: 50\nce: 50"})
    with moving(lambda step: card.set({"gpu_metrics": instinct_table(step * 100)})):
        diagnosis = tree.explain()
    (gpu,) = diagnosis["gpus"]
    assert (gpu["name"], gpu["state"]) == ("AMD Instinct MI300X", "memory-bound")
    assert gpu["metrics"]["dram_active_ratio"]["mean"] == pytest.approx(0.7)
    assert gpu["metrics"]["throttle_power_cap_ratio"]["mean"] == pytest.approx(0.25)
    assert "rocprofv3" in str(finding(diagnosis, "memory-bound")["advice"])
    metrics = tree.status()[0]["metrics"]
    assert (metrics["ecc_corrected_errors_total"], metrics["ecc_uncorrected_errors_total"]) == (9, 1)


def test_a_table_of_an_unknown_version_is_named_and_not_guessed_at(machine):
    tree = DrmTree(machine)
    tree.card("0000:03:00.0").set({**RADEON, "gpu_metrics": struct.pack("<HBB", 120, 4, 0) + b"\1" * 116})
    diagnosis = tree.explain(1)
    assert "version 4.0" in str(diagnosis["notes"])
    metrics = diagnosis["gpus"][0]["metrics"]
    assert metrics["power_watts"]["mean"] == 20 and "throttle_thermal_ratio" not in metrics


def test_nonsense_in_a_file_is_a_failed_reading(machine):
    tree = DrmTree(machine)
    tree.card("0000:03:00.0").set({**RADEON, "gpu_busy_percent": 65535, "mem_info_vram_used": "lots"})
    (gpu,) = tree.status()
    assert gpu["missing"]["utilization_ratio"] == gpu["missing"]["memory_used_bytes"] == "failed"


def test_advice_is_in_amds_terms(machine):
    tree = DrmTree(machine)
    capped = {"hwmon/hwmon3/power1_cap": 150e6, "hwmon/hwmon3/power1_average": 149e6, "gpu_metrics": radeon_table(1)}
    tree.card("0000:03:00.0").set({**RADEON, **BUSY, **capped})
    pinned = {"power_dpm_force_performance_level": "low", "pp_dpm_sclk": "0: 500Mhz *\n1: 2500Mhz"}
    tree.card("0000:04:00.0").set({**RADEON, **BUSY, **pinned})
    tree.card("0000:05:00.0").set({**RADEON, **BUSY, "hwmon/hwmon3/temp2_input": 108_000})
    tree.card("0000:06:00.0").set({**RADEON, **BUSY, "gpu_metrics": radeon_table(1 << 47)})
    diagnosis = tree.explain()
    advice = finding(diagnosis, "power-capped")["advice"][0]
    assert advice.endswith("echo 300000000 | sudo tee /sys/bus/pci/devices/0000:03:00.0/hwmon/hwmon*/power1_cap")
    assert "0000:04:00.0/power_dpm_force_performance_level" in finding(diagnosis, "clocks-limited")["advice"][0]
    assert "hottest point 108 °C, which is 2 °C" in finding(diagnosis, "running-hot")["summary"]
    assert "PROCHOT" in str(finding(diagnosis, "hardware-slowdown")["evidence"])
    assert "nvidia" not in json.dumps(diagnosis["findings"])


def test_an_apus_full_slice_and_shared_power_prove_nothing(machine):
    tree = DrmTree(machine)
    full = {"gpu_busy_percent": 99, "mem_info_vram_used": 511 << 20, "hwmon/hwmon1/power1_cap": 30e6}
    tree.card("0000:c1:00.0", "1002:15BF").set({**APU, **full, "mem_busy_percent": 10})
    diagnosis = tree.explain()
    assert ids(diagnosis) == [] and diagnosis["gpus"][0]["state"] == "busy"
    assert "(with the CPU)" in machine.text("explain", "--sysroot", "root", "--for", "1s")


@pytest.mark.parametrize(("slot_lanes", "found"), [(16, ["link-degraded"]), (4, [])])
def test_the_link_is_the_one_to_the_slot(machine, slot_lanes, found):
    tree = DrmTree(machine)
    link = {"current_link_speed": "16.0 GT/s PCIe", "max_link_speed": "16.0 GT/s PCIe", "max_link_width": 16}
    for folder, files in {
        ROOT_PORT: {**link, "vendor": "0x1022", "max_link_width": slot_lanes},
        f"{ROOT_PORT}/0000:01:00.0": {**link, "vendor": "0x1002", "current_link_width": 4},
        f"{ROOT_PORT}/0000:01:00.0/0000:02:00.0": {**link, "vendor": "0x1002", "current_link_width": 16},
    }.items():
        for name, text in files.items():
            tree.put(f"sys/devices/{folder}/{name}", text)
    tree.card("0000:03:00.0", above=folder).set({**RADEON, **BUSY, **link, "current_link_width": 16})
    diagnosis = tree.explain(6)
    assert diagnosis["gpus"][0]["metrics"]["pcie_lanes"]["max"] == 4
    assert [name for name in ids(diagnosis) if name == "link-degraded"] == found and warnings(diagnosis) == []


def test_processes_come_from_the_kfd_and_fdinfo_and_count_once(machine):
    tree = DrmTree(machine)
    first, second = (tree.card(f"0000:0{bus}:00.0").set(RADEON) for bus in (3, 4))
    used, unused = first.kfd_node(1), second.kfd_node(2)
    tree.put(f"sys/class/kfd/kfd/proc/700/vram_{used}", 8 * GIB)
    tree.put(f"sys/class/kfd/kfd/proc/700/vram_{unused}", 0)
    tree.put("sys/class/kfd/kfd/proc/701/queues/0/gpuid", unused)
    first.client(700, 1, {"memory-vram": "8388608 KiB"})
    second.client(700, 2, {"memory-vram": "12 KiB"}, fd=6)
    desktop = {"memory-vram": "102400 KiB", "resident-vram": "100 MiB", "engine-gfx": "5 ns"}
    first.client(300, 3, desktop, name="systemd-logind")
    first.client(800, 3, desktop, name="kwin")
    first.client(800, 3, desktop, name="kwin", fd=6)
    first.client(801, 3, desktop, name="child")
    assert [processes(gpu) for gpu in tree.status()] == [{700: 8 * GIB, 800: 100 << 20}, {701: 0}]


def test_in_a_container_a_job_is_listed_once_under_its_own_pid(machine):
    tree = DrmTree(machine, sees_all=False)
    tree.link("proc/1/ns/pid", "pid:[4026532700]")
    card = tree.card("0000:03:00.0").set(RADEON)
    tree.put(f"sys/class/kfd/kfd/proc/91234/vram_{card.kfd_node(1)}", 2 * GIB)
    card.client(7, 1, {"memory-vram": "2097152 KiB"})
    tree.link("proc/7/fd/3", "/dev/kfd")
    assert processes(tree.status()[0]) == {7: 2 * GIB}


@pytest.mark.parametrize(
    ("sees_all", "sees_the_kfd", "used", "count"),
    [(False, False, 0, "denied"), (False, True, 8 * GIB, "denied"), (False, True, 0, 0), (True, False, 0, 0)],
)
def test_processes_that_cannot_be_read_are_denied_and_not_none(machine, sees_all, sees_the_kfd, used, count):
    tree = DrmTree(machine, sees_all)
    card = tree.card("0000:03:00.0").set({**RADEON, "mem_info_vram_used": used})
    if sees_the_kfd:
        card.kfd_node(1)
    (gpu,) = tree.status()
    assert {**gpu["metrics"], **gpu["missing"]}["process_count"] == count
    text = machine.text("status", "--sysroot", "root")
    assert ("cannot be listed (denied)" in text, "held by processes" in text) == (count == "denied", used > 0)


def test_nothing_that_could_wake_a_sleeping_gpu_is_read(machine):
    tree = DrmTree(machine)
    card = tree.card("0000:03:00.0").set({**RADEON, "power/runtime_status": "suspended"})
    card.client(800, 1, {})
    # A read of any of these would never return.
    for name in ["gpu_busy_percent", "gpu_metrics", "unique_id", "config", "hwmon/hwmon3/temp1_input", "pp_dpm_sclk"]:
        (card.path / name).unlink(missing_ok=True)
        os.mkfifo(card.path / name)
    (tree.path / "proc/800/fdinfo/5").unlink()
    os.mkfifo(tree.path / "proc/800/fdinfo/5")
    (gpu,) = tree.status()
    assert (gpu["health"], gpu["metrics"]) == ("asleep", {})


def test_a_read_that_hangs_costs_only_its_own_gpu(machine):
    tree = DrmTree(machine)
    os.mkfifo(tree.card("0000:03:00.0").set(RADEON).path / "gpu_metrics")
    tree.card("0000:04:00.0").set(RADEON)
    diagnosis = tree.explain(1)
    assert "gpu_metrics" in str(finding(diagnosis, "driver-unresponsive"))
    assert (diagnosis["gpus"][1]["index"], diagnosis["gpus"][1]["state"]) == (1, "idle")


def test_a_gpu_whose_registers_read_as_ones_is_lost(machine):
    tree = DrmTree(machine)
    tree.card("0000:03:00.0").set({**RADEON, "config": b"\xff" * 64})
    tree.card("0000:04:00.0").set({**RADEON, "config": b"\xff" * 4 + b"\0" * 60})  # a virtual function
    assert [gpu["health"] for gpu in tree.status()] == ["lost", "ok"]


def test_a_gpu_that_goes_and_comes_back_is_followed(machine):
    tree = DrmTree(machine)
    card = tree.card("0000:03:00.0").set(RADEON)
    output = watch_power(machine)
    wait_until(lambda: "20.00 W" in output.read_text())
    (tree.path / "sys/class/drm/card0").unlink()
    shutil.rmtree(card.path)
    wait_until(lambda: "lost" in output.read_text())
    (tree.path / "sys/bus/pci/devices" / card.address).unlink()
    tree.card(card.address).set({"hwmon/hwmon9/power1_input": 33e6})
    wait_until(lambda: "33.00 W" in output.read_text())


def test_names_come_from_the_id_lists(machine):
    tree = DrmTree(machine)
    tree.put("usr/share/libdrm/amdgpu.ids", "1.0.0\n1234,\tC0,\tAMD Radeon Big\n1234,\tC1,\tAMD Radeon Small")
    tree.put("usr/share/hwdata/pci.ids", "#\n1002  AMD\n\t1234  Chip [Radeon Big/Small]\n1003  Other\n\t1235  No")
    for bus, (device, revision) in enumerate([("1234", "0xc1"), ("1234", "0xc9"), ("1235", "0xc0")]):
        tree.card(f"0000:0{bus}:00.0", f"1002:{device}").set({"revision": revision})
    assert [gpu["name"] for gpu in tree.status()] == ["AMD Radeon Small", "AMD Radeon Big/Small", "AMD GPU 1002:1235"]


def test_an_idle_gpu_that_could_sleep_is_left_unread_until_it_is_used(machine):
    tree = DrmTree(machine)
    may_sleep = {"power/control": "auto", "power/runtime_status": "active", "power/autosuspend_delay_ms": 600_000}
    card = tree.card("0000:03:00.0").set({**RADEON, **may_sleep})
    output = watch_power(machine)
    wait_until(lambda: "20.00 W\n[N/A]" in output.read_text())
    card.set({"mem_info_vram_used": GIB, "hwmon/hwmon3/power1_average": 33e6})
    wait_until(lambda: "33.00 W" in output.read_text())
