"""The host collector: on real processes, and on a /proc written for the case."""

import csv
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import GAPPED, GPUWHY, MIB, finding, ids, wait_until
from jobs import JOB_WITH_BUSY_WORKERS


@pytest.mark.alone
def test_busy_workers_and_a_gapped_gpu_are_input_starved_live_and_on_replay(machine):
    job = machine.start_python(JOB_WITH_BUSY_WORKERS)
    wait_until((machine.folder / "ready").exists)
    machine.driver({"load": GAPPED, "processes": [{"pid": job.pid}]})
    diagnosis = machine.json("explain")
    starved = finding(diagnosis, "input-starved")
    # Under a container's quota or mask the cause is rightly that.
    assert starved["cause"] in ("loader-cpu", "cpu-quota", "cpu-affinity")
    assert starved["seconds_lost"] == pytest.approx(0.7 * diagnosis["source"]["seconds"], rel=0.1)
    assert "The GPU works for 0.3 s, then waits for 0.7 s." in starved["evidence"]

    machine.run("record", "-o", "job.gpuwhy", "--for", "4s")
    assert finding(machine.json("explain", "job.gpuwhy"), "input-starved")["cause"] == starved["cause"]
    assert len({row["pid"] for row in machine.export("job.gpuwhy", "--rows", "processes")}) == 3


@pytest.mark.alone
@pytest.mark.parametrize(
    ("script", "expected"), [("while True: pass", "host-bound"), ("import time; time.sleep(600)", "underused")]
)
def test_with_no_workers_there_is_no_loader_advice(machine, script, expected):
    machine.driver({"load": GAPPED, "processes": [{"pid": machine.start_python(script).pid}]})
    diagnosis = machine.json("explain", "--for", "4s")
    assert ids(diagnosis) == [expected]
    assert "num_workers" not in str(diagnosis["findings"])


PARENT_OF_A_WRITER = """
import os, time
def write(mib):
    with open(f"written-{os.getpid()}", "wb") as file:
        file.write(bytes(mib << 20))
open("ready", "w").close()
while not os.path.exists("go"):
    time.sleep(0.02)
if os.fork() == 0:
    write(32)
    os._exit(0)
os.wait()
write(4)
time.sleep(600)
"""


def test_what_a_reaped_child_wrote_is_not_its_parents(machine):
    job = machine.start_python(PARENT_OF_A_WRITER)
    wait_until((machine.folder / "ready").exists)
    machine.driver({"processes": [{"pid": job.pid}]})
    recorder = machine.start(GPUWHY, "export", "--rows", "processes", "--for", "4s", stdout=subprocess.PIPE, text=True)
    rows = (row for row in csv.DictReader(recorder.stdout) if row["pid"] == str(job.pid))
    before = int(next(rows)["process_storage_written_bytes_total"])
    machine.write("go", "")
    written = int(list(rows)[-1]["process_storage_written_bytes_total"]) - before
    if int(Path(f"/proc/{job.pid}/io").read_text().split("write_bytes:")[1].split()[0]) < 32 * MIB:
        pytest.skip("writes to this folder do not count as storage")
    assert 4 * MIB <= written < 16 * MIB  # the file system adds some of its own


def test_the_jobs_own_dev_shm_is_measured(machine):
    machine.driver({"processes": [{"pid": os.getpid()}]})
    rows = machine.export("--for", "100ms", "--rows", "processes", "--pid", os.getpid())
    assert int(next(row for row in rows if row["gpu"])["process_shm_size_bytes"]) == shutil.disk_usage("/dev/shm").total


def test_secrets_and_escapes_in_a_command_line_go_nowhere(machine):
    job = machine.start_python("import time; time.sleep(600)", "--api-key", "hunter2", "\x1b[2J", "--max-tokens=5")
    machine.driver({"processes": [{"pid": job.pid}]})
    command = machine.json("status")["gpus"][0]["processes"][0]["command"]
    assert command.endswith("job.py --api-key *** \ufffd[2J --max-tokens=5")


def write_process(machine, pid, parent, command, *, name="python", opens=(), cgroup="0::/\n", cpus="0-3"):
    folder = f"root/proc/{pid}"
    fields = ["S", parent, pid, *[0] * 8, 150, 50, *[0] * 4, 3, 0, 1000, 0, 256]
    machine.write(f"{folder}/stat", f"{pid} ({name}) {' '.join(map(str, fields))}\n")
    machine.write(f"{folder}/cmdline", command.replace(" ", "\0") + "\0")
    machine.write(f"{folder}/status", f"Name:\t{name}\nUid:\t0\t0\t0\t0\nCpus_allowed_list:\t{cpus}\n")
    machine.write(f"{folder}/schedstat", "1 2500000000 3\n")
    machine.write(f"{folder}/io", "rchar: 1\nread_bytes: 4096\nwrite_bytes: 8192\ncancelled_write_bytes: 7\n")
    machine.write(f"{folder}/cgroup", cgroup)
    (machine.folder / folder / "fd").mkdir()
    for number, target in enumerate(["/dev/null", *opens]):
        (machine.folder / folder / "fd" / str(number)).symlink_to(target)


def read_rows(machine, kind):
    return machine.export("--sysroot", "root", "--for", "100ms", "--rows", kind)


@pytest.mark.parametrize("stranger_has_that_pid", [False, True])
def test_with_the_hosts_pids_the_job_is_found_by_its_open_device(machine, stranger_has_that_pid):
    write_process(machine, 7, 1, "python train.py", opens=["/dev/nvidiactl", "/dev/nvidia3"])
    write_process(machine, 8, 7, "python train.py", opens=["/dev/nvidiactl", "/dev/nvidia3"])
    write_process(machine, 9, 1, "nvidia-smi -l", name="nvidia-smi", opens=["/dev/nvidia3"])
    write_process(machine, 10, 1, "python other.py", opens=["/dev/nvidia0"])
    if stranger_has_that_pid:
        write_process(machine, 4242, 1, "vim notes.txt", name="vim")
    machine.driver({"minor": 3, "processes": [{"pid": 4242, "foreign": True, "memory_mib": 900}]})
    (process,) = machine.json("status", "--sysroot", "root")["gpus"][0]["processes"]
    assert (process["pid"], process["command"], process["memory_used_bytes"]) == (7, "python train.py", 900 * MIB)


CGROUP_V2 = {
    "job/cpu.max": "250000 100000\n",
    "job/cpu.stat": "usage_usec 9\nnr_periods 40\nnr_throttled 30\nthrottled_usec 1500000\n",
    "job/step/cpu.max": "max 100000\n",
    "job/step/io.pressure": "some avg10=0.00 avg60=0.00 avg300=0.00 total=3000000\nfull avg10=0.00 total=1\n",
}
CGROUP_V1 = {
    "cpu,cpuacct/job/cpu.cfs_quota_us": "250000\n",
    "cpu,cpuacct/job/cpu.cfs_period_us": "100000\n",
    "cpu,cpuacct/job/cpu.stat": "nr_periods 40\nnr_throttled 30\nthrottled_time 1500000000\n",
    "cpu,cpuacct/job/step/cpu.cfs_quota_us": "-1\n",
    "cpu,cpuacct/job/step/cpu.cfs_period_us": "100000\n",
}


@pytest.mark.parametrize(
    ("files", "membership", "pressure"),
    [(CGROUP_V2, "0::/job/step\n", "3"), (CGROUP_V1, "5:memory:/x\n4:cpu,cpuacct:/job/step\n", "")],
)
def test_a_quota_is_found_above_the_jobs_own_cgroup(machine, files, membership, pressure):
    for name, content in files.items():
        machine.write(f"root/sys/fs/cgroup/{name}", content)
    write_process(machine, 7, 1, "python train.py", name="a) b (c", cgroup=membership)
    write_process(machine, 20, 1, "unrelated")
    machine.driver({"processes": [{"pid": 7, "foreign": True}]})
    rows = read_rows(machine, "processes")
    assert {row["pid"] for row in rows} == {"7"}
    expected = {
        "name": "a) b (c",
        "user": "root",
        "process_cpu_seconds_total": str(200 // os.sysconf("SC_CLK_TCK")),
        "process_run_queue_seconds_total": "2.5",
        "process_storage_read_bytes_total": "4096",
        "process_storage_written_bytes_total": "8192",
        "cgroup_cpu_quota_cores": "2.5",
        "cgroup_cpu_throttled_periods_total": "30",
        "cgroup_cpu_throttled_seconds_total": "1.5",
        "cgroup_io_pressure_seconds_total": pressure,
    }
    assert {name: rows[0][name] for name in expected} == expected


def write_cgroup(machine, path, pids=(), cores=None, stalled=0):
    folder = f"root/sys/fs/cgroup{path}"
    machine.write(f"{folder}/memory.pressure", f"some avg10=0.00 total={stalled}000000\n")
    if pids is not None:
        machine.write(f"{folder}/cgroup.procs", "".join(f"{pid}\n" for pid in pids))
    if cores:
        machine.write(f"{folder}/cpu.max", f"{cores}00000 100000\n")
        machine.write(f"{folder}/cgroup.events", "populated 1\n")


def quota_and_pressure(machine, membership):
    write_process(machine, 7, 1, "python train.py", cgroup=membership + "\n")
    machine.driver({"processes": [{"pid": 7, "foreign": True}]})
    row = read_rows(machine, "processes")[0]
    return row.get("cgroup_cpu_quota_cores", ""), row.get("cgroup_memory_pressure_seconds_total", "")


@pytest.mark.parametrize("path", ["/../../pod/main", "/../main", "/", "/../..", "/main"])
def test_from_a_private_cgroup_namespace_the_job_has_its_own_cgroup(machine, path):
    write_cgroup(machine, "", [1], stalled=99)
    write_cgroup(machine, "/a/pod/main", [17, 70], cores=8, stalled=50)
    write_cgroup(machine, "/kubepods/pod", cores=2, stalled=40)
    write_cgroup(machine, "/kubepods/pod/main", [6, 7], stalled=3)
    assert quota_and_pressure(machine, f"0::{path}") == ("2", "3")


@pytest.mark.parametrize(("twin", "expected"), [("/a/other/main", ("2", "3")), ("/a/pod/main", ("", ""))])
def test_without_the_hosts_pids_a_cgroup_is_known_only_by_a_unique_name(machine, twin, expected):
    write_cgroup(machine, twin, [7], cores=8, stalled=50)
    write_cgroup(machine, "/kubepods/pod/main", [0], cores=2, stalled=3)
    (machine.folder / "root/proc").mkdir()
    (machine.folder / "root/proc/self").symlink_to("1")
    assert quota_and_pressure(machine, "0::/../../pod/main") == expected


@pytest.mark.parametrize("pids", [[1], None])
@pytest.mark.parametrize("path", ["/../../pod/main", "/../..", "/gone"])
def test_a_cgroup_that_is_not_mounted_has_no_readings(machine, path, pids):
    write_cgroup(machine, "", pids, cores=1, stalled=99)
    assert quota_and_pressure(machine, f"0::{path}") == ("", "")


@pytest.mark.parametrize(
    ("path", "cores", "expected"), [("/", None, ("", "")), ("/", 4, ("4", "9")), ("/docker/3f2a", 4, ("4", "9"))]
)
def test_the_mounted_cgroup_counts_if_it_is_a_containers_and_not_the_machines(machine, path, cores, expected):
    write_cgroup(machine, "", [7], cores, stalled=9)
    assert quota_and_pressure(machine, f"0::{path}") == expected


@pytest.mark.parametrize(("init_is_visible", "sent"), [(True, "300"), (False, "")])
def test_under_a_sysroot_the_traffic_is_the_hosts_and_not_our_pods(machine, init_is_visible, sent):
    line = "{}: 1 0 0 0 0 0 0 0 {} 0 0 0 0 0 0 0\n"
    machine.write("root/proc/self/net/dev", line.format("eth0", 5))
    (machine.folder / "root/proc/net").symlink_to("self/net")
    if init_is_visible:
        machine.write("root/proc/1/net/dev", line.format("ens4", 300) + line.format("gke1a2b", 200))
        machine.write("root/sys/devices/virtual/net/gke1a2b/type", "1\n")
    machine.driver({})
    assert read_rows(machine, "host")[0].get("host_network_sent_bytes_total", "") == sent


def test_the_machines_traffic_is_counted_once(machine):
    machine.write("root/proc/stat", f"cpu  100 0 200 9000 50 0 0 0 77 0\ncpu0 1\ncpu1 1\nbtime {int(time.time())}\n")
    machine.write("root/proc/meminfo", "MemTotal:  2048 kB\nMemFree: 1 kB\nMemAvailable:  1024 kB\n")
    disks = ["nvme0n1", "nvme0n1p1", "sda", "sda2", "dm-0", "md0", "loop0"]
    machine.write("root/proc/diskstats", "".join(f" 8 0 {disk} 1 0 10 0 1 0 20 0 0 0 0\n" for disk in disks))
    links = ["lo", "eth0", "eth0.7", "bond0", "docker0", "veth12"]
    machine.write("root/proc/net/dev", "".join(f"{link}: 100 0 0 0 0 0 0 0 300 0 0 0 0 0 0 0\n" for link in links))
    machine.write("root/sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "10\n")
    machine.driver({})
    row = read_rows(machine, "host")[0]
    expected = {
        "host_cpus": "2",
        "host_cpu_busy_seconds_total": "3",
        "host_iowait_seconds_total": "0.5",
        "host_memory_available_bytes": str(MIB),
        "host_disk_read_bytes_total": "10240",
        "host_disk_written_bytes_total": "20480",
        "host_network_received_bytes_total": "100",
        "host_network_sent_bytes_total": "300",
        "host_infiniband_bytes_total": "40",
    }
    assert {name: row[name] for name in expected} == expected
