"""Containers and Slurm jobs, --job, and memory that cannot be traced, on a /proc written for the case."""

import re

import pytest
from harness import MIB, finding
from procfs import CONTAINER, add_process, listed

ROOT = ("--sysroot", "root")
SLURM = "/system.slice/slurmstepd.scope"


def test_owners_are_shown_recorded_and_chosen_by(machine):
    add_process(machine, 7, cgroup=f"{SLURM}/job_4711/step_0/user/task_3", RANK=3, HF_TOKEN="hunter2")
    add_process(machine, 70, parent=7, opens=())
    add_process(machine, 8, cgroup=f"/system.slice/docker-{CONTAINER}.scope")
    add_process(machine, 9, cgroup=f"{SLURM}/sEKNKTV3WPV500/step_batch/user/task_0", SLURM_JOB_ID=4712)
    machine.driver(*[{"load": "busy", "processes": [listed(pid)]} for pid in (7, 8, 9)])
    machine.run("record", "-o", "node.gpuwhy", "--for", "1s", *ROOT)
    processes = [gpu["processes"][0] for gpu in machine.json("status", "node.gpuwhy")["gpus"]]
    assert [each["owner"]["label"] for each in processes] == ["slurm 4711.0", "docker 3f2a9c1b7d4e", "slurm 4712.batch"]
    assert processes[0]["rank"] == 3

    rows = machine.export("node.gpuwhy", "--rows", "processes", "--job", "4711")
    assert {(row["pid"], row["slurm_job"], row["slurm_step"]) for row in rows} == {
        ("7", "4711", "0"),
        ("70", "4711", "0"),
    }
    for name, index in [("4711.0", 0), ("3f2a9c", 1), ("4712", 2)]:
        assert [gpu["index"] for gpu in machine.json("status", "node.gpuwhy", "--job", name)["gpus"]] == [index]
    assert "slurm 4711.0" in machine.text("explain", "node.gpuwhy", "--job", "4711").splitlines()[0]
    for name in ("471", "4711.1", "3"):
        assert "--job matches nothing" in machine.error("status", "node.gpuwhy", "--job", name)


def verdict_count(machine):
    """Each job has its own, though one that reads like another is listed under it."""
    return len(re.findall(r"^  (?:Also +)?GPUs? [^:\n]+: ", machine.text("explain", "--for", "1s", *ROOT), re.M))


@pytest.mark.parametrize(("second_job", "verdicts"), [(1, 1), (2, 2)])
def test_tasks_with_wrappers_of_their_own_are_one_job_only_within_a_step(machine, second_job, verdicts):
    for task, job in enumerate((1, second_job)):
        cgroup = f"{SLURM}/job_{job}/step_0/user/task_{task}"
        add_process(machine, 10 + task, "bash run.sh", cgroup=cgroup, opens=())
        add_process(machine, 20 + task, parent=10 + task, cgroup=cgroup, SLURM_PROCID=task, SLURM_STEP_NUM_TASKS=2)
    machine.driver(*[{"load": "busy", "processes": [listed(pid)]} for pid in (20, 21)])
    assert verdict_count(machine) == verdicts


@pytest.mark.parametrize(("users", "verdicts"), [((0, 0), 1), ((60001, 60002), 2)])
def test_a_launcher_that_starts_processes_for_two_users_starts_two_jobs(machine, users, verdicts):
    add_process(machine, 10, "python launch.py", opens=())
    for pid, user in zip((20, 21), users):
        add_process(machine, pid, parent=10)
        stat = machine.folder / f"root/proc/{pid}/stat"
        stat.write_text(stat.read_text().replace(f"S 10 {pid} ", "S 10 10 "))  # the launcher's process group
        machine.write(f"root/proc/{pid}/status", "Uid:" + f"\t{user}" * 4 + "\n")
    machine.driver(*[{"load": "busy", "processes": [listed(pid)]} for pid in (20, 21)])
    assert verdict_count(machine) == verdicts


def test_memory_that_no_listed_process_holds_is_not_put_down_to_the_visible_one(machine):
    add_process(machine, 7, cgroup=f"/docker/{CONTAINER}")
    machine.driver({"readings": {"memory_used_mib": 34816}, "processes": [listed(7, memory_mib=2048)]})
    assert "2.0 GiB, 32.0 GiB held by processes not visible here" in machine.text("status", *ROOT)
    diagnosis = machine.json("explain", "--for", "5s", *ROOT)
    held = finding(diagnosis, "idle-held")
    assert held["summary"].startswith("Idle: 2.0 GiB") and "in docker 3f2a9c1b7d4e" in held["evidence"][0]
    assert "32.0 GiB on GPU 0 is held by processes that are not visible from here." in diagnosis["notes"]
    assert diagnosis["gpus"][0]["not_visible_memory_bytes"] == 32768 * MIB


def test_a_process_that_was_not_chosen_is_not_called_invisible(machine):
    add_process(machine, 7)
    add_process(machine, 8)
    machine.driver({"processes": [listed(7), listed(8, memory_mib=30000)]})
    (gpu,) = machine.json("status", "--pid", 7, *ROOT)["gpus"]
    assert len(gpu["processes"]) == 1 and "not_visible_memory_bytes" not in gpu


@pytest.mark.parametrize("node", ["/dev/nvidia0", "/dev/dxg"])
def test_a_stranger_that_holds_another_vendors_gpu_is_not_the_job(machine, node):
    add_process(machine, 7, opens=[node])
    add_process(machine, 4242, "firefox", opens=["/dev/dri/renderD128", "/dev/kfd"])
    machine.driver({"processes": [listed(4242)]})
    assert [process["pid"] for process in machine.json("status", *ROOT)["gpus"][0]["processes"]] == [7]


def test_a_shared_gpu_is_split_and_the_parts_add_up(machine):
    add_process(machine, 7, cgroup=f"{SLURM}/job_4711/step_0/user/task_0")
    add_process(machine, 8, cgroup=f"/docker/{CONTAINER}")
    machine.driver({"load": "busy", "processes": [listed(7, share=0.75), listed(8, share=0.25)]}, {})
    machine.run("record", "-o", "node.gpuwhy", "--for", "5s", *ROOT)
    diagnosis = machine.json("explain", "node.gpuwhy", "--price", 3600)
    slurm, docker, free = diagnosis["owners"]
    assert (slurm["owner"]["slurm_job"], docker["owner"]["runtime"], free["kind"]) == ("4711", "docker", "nobody")
    assert slurm["basis_seconds"]["utilization"] == pytest.approx(3 * docker["basis_seconds"]["utilization"], rel=0.1)
    wholes = {
        "gpu_seconds": 2 * diagnosis["source"]["seconds"],
        "kilowatt_hours": diagnosis["efficiency"]["kilowatt_hours"],
        "cost": diagnosis["cost"]["total"],
    }
    assert {key: sum(part[key] for part in diagnosis["owners"]) for key in wholes} == pytest.approx(wholes, rel=1e-3)
    assert "slurm 4711 of root: " in machine.text("explain", "node.gpuwhy")

    own, others = machine.json("explain", "node.gpuwhy", "--job", "4711")["owners"]
    assert others["kind"] == "others" and own["gpu_seconds"] == pytest.approx(slurm["gpu_seconds"], rel=0.1)
