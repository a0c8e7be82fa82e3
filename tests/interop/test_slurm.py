"""slurm://, `run -- srun`, and the scripts of deploy/slurm, under a real slurmctld and two real slurmd."""

import json
import subprocess
import sys
import time

import pytest
from enclosure import Enclosure
from harness import GAPPED, GPUWHY, ROOT, SPINNING, finding, wait_until
from python_job import STUCK_RANK, assert_names_the_stuck_rank
from servers import program, unpacked

pytestmark = pytest.mark.servers

TASK = "sh", "-c", "echo $$ >$SLURMD_NODENAME.pid; exec sleep $0"


def start_slurm(machine, more="", own_folder_on_b=None):
    cluster, folder = Enclosure(machine), machine.folder
    (plugins,) = unpacked().glob("usr/lib/*-linux-gnu/slurm-wlm")
    each_task = cluster.script("prolog", f"echo export NVML_STANDIN_SCENARIO={folder}/$SLURMD_NODENAME.json")
    machine.environment["SLURM_CONF"] = str(folder / "slurm.conf")
    machine.write(
        "defaults/gpuwhy",
        f"""export PATH={cluster.path} LD_LIBRARY_PATH={cluster.libraries} SLURM_CONF={folder}/slurm.conf
        export NVML_STANDIN_SCENARIO={folder}/$SLURMD_NODENAME.json
        GPUWHY={GPUWHY} STATE_DIR={folder}/$SLURMD_NODENAME-state VERDICTS={folder}/verdicts
        """,
    )
    machine.write(
        "slurm.conf",
        f"""ClusterName=test
        SlurmctldHost=localhost
        AuthType=auth/none
        CredType=cred/none
        PluginDir={plugins}
        ProctrackType=proctrack/linuxproc
        SelectType=select/cons_tres
        SlurmdParameters=config_overrides
        StateSaveLocation={folder}/saved
        SlurmdSpoolDir={folder}/spool-%n
        SlurmdPidFile={folder}/slurmd-%n.pid
        SlurmdLogFile={folder}/slurmd-%n.log
        SlurmctldLogFile={folder}/slurmctld.log
        MailProg=/bin/true
        TaskProlog={each_task}
        NodeName=a NodeHostname=a NodeAddr=127.0.0.1 Port=17001 CPUs=1
        NodeName=b NodeHostname=b NodeAddr=127.0.0.1 Port=17002 CPUs=1
        PartitionName=all Nodes=a,b Default=YES
        {more}
        """,
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    machine.start(program("slurmctld-wlm"), "-D", **quiet)
    for node in "ab":
        cluster.gpus(node, {"load": GAPPED}, {"processes": []})
        mount = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', own_folder_on_b
        daemon = program("slurmd-wlm"), "-D", "-N", node, "-d", program("slurmstepd-wlm")
        machine.start(*(mount if own_folder_on_b and node == "b" else ()), *daemon, **quiet)
    wait_until(lambda: cluster.output("sinfo", "--noheader", "--format=%D %T") == "2 idle", 60)
    return cluster


def wait_for_the_jobs(cluster):
    while cluster.output("squeue", "--noheader"):
        time.sleep(1)


def test_a_running_job_is_watched_on_all_its_nodes(machine):
    cluster = start_slurm(machine)
    cluster.gpus("a", {"load": "busy", "busy": {"tensor": 40}}, {"processes": []})
    cluster.gpus("b", {"load": "busy", "busy": {"sm_clock_mhz": 1300, "tensor": 60}})
    job = machine.start("srun", "--nodes=2", *TASK, "600")
    wait_until(lambda: all((machine.folder / f"{node}.pid").exists() for node in "ab"))
    diagnosis = machine.json("explain", "slurm://1", "--for", "12s")
    assert [gpu["id"] for gpu in diagnosis["gpus"]] == ["GPU-a-0", "GPU-b-0"]
    straggler = finding(diagnosis, "straggler")
    assert (straggler["gpus"], straggler["waiting_gpus"], straggler["job"]) == (["GPU-b-0"], ["GPU-a-0"], "slurm 1")
    wait_until(lambda: cluster.output("squeue", "--noheader", "--steps", "--format=%i") == "1.0")
    assert job.poll() is None
    cluster.output("sbatch", "--wrap=true")
    assert "it is pending" in machine.error("explain", "slurm://2")
    assert "Invalid job id" in machine.error("explain", "slurm://999")


def test_stacks_name_the_rank_that_another_node_waits_for(machine):
    cluster = start_slurm(machine)
    cluster.gpus("a", SPINNING)
    cluster.gpus("b", {})
    machine.start("srun", "--nodes=2", sys.executable, machine.write("job.py", STUCK_RANK))
    wait_until(lambda: all((machine.folder / f"{node}.pid").exists() for node in "ab"))
    assert assert_names_the_stuck_rank(machine.json("explain", "slurm://1"))["odd_gpus"] == ["GPU-b-0"]
    cluster.output("scancel", "1")


def test_run_names_the_task_that_failed_on_another_node(machine):
    start_slurm(machine)
    task = "echo $$ >$SLURMD_NODENAME.pid; sleep 8; [ $SLURM_PROCID = 0 ] || exit 7; exec sleep 600"
    machine.run(
        "run", "--json-file", "v.json", "--", "srun", "--nodes=2", "--kill-on-bad-exit", "sh", "-c", task, status=None
    )
    failure = finding(json.loads((machine.folder / "v.json").read_text()), "job-failed")
    assert failure["facts"]["suspect_ranks"] == [1]


def test_run_follows_srun_from_the_login_node_and_from_a_batch_script(machine):
    cluster = start_slurm(machine)
    result = machine.run("run", "--json", "--", "srun", "--nodes=2", *TASK, "10")
    assert [(gpu["host"], gpu["state"]) for gpu in json.loads(result.stderr)["gpus"]] == [
        ("a", "waiting"),
        ("b", "waiting"),
    ]
    script = cluster.script("job", f"{GPUWHY} run -o %j-%h.gpuwhy -- srun sh -c '{TASK[2]}' 10")
    cluster.output("sbatch", "--nodes=2", "--ntasks-per-node=1", "--output=out", script)
    wait_for_the_jobs(cluster)
    assert "2 machines" in (machine.folder / "out").read_text()
    assert len(machine.json("explain", "2-a.gpuwhy")["gpus"]) == 2


def test_run_sums_the_progress_of_nodes_that_share_its_folder_and_of_those_that_do_not(machine):
    (machine.folder / "tmp").mkdir()
    start_slurm(machine, own_folder_on_b=machine.folder / "tmp")
    machine.environment["TMPDIR"] = str(machine.folder / "tmp")
    report = 'for _ in $(seq 30); do echo tokens=$0 >>"$GPUWHY_PROGRESS"; sleep 0.25; done'
    task = f"echo $$ >$SLURMD_NODENAME.pid; sleep 4; exec sh -c '{report}; sleep 3' $((SLURM_PROCID * 900 + 100))"
    result = machine.run("run", "--json", "--", "srun", "--nodes=2", "sh", "-c", task)
    # 1,000 tokens in each 0.25 s or more. Node a alone gives a tenth of that.
    assert 2400 < json.loads(result.stderr)["efficiency"]["tokens_per_second"] < 4300


@pytest.mark.nightly
def test_kill_on_hang_gives_a_steps_tasks_sigterm_and_then_ends_them(machine):
    cluster = start_slurm(machine)
    spinning = {
        "memory_busy": 0,
        "power_w": 120,
        "sm": 10,
        "occupancy": 3,
        "dram": 0,
        "tensor": 0,
        "fp16": 0,
        "fp32": 0,
        "integer": 0,
    }
    spinning |= dict.fromkeys(["nvlink_tx_mib_s", "nvlink_rx_mib_s", "pcie_rx_mib_s", "pcie_tx_mib_s"], 0)
    for node in "ab":
        cluster.gpus(node, {"load": "busy", "busy": {"tensor": 60}, "phases": [{"from_s": 12, "busy": spinning}]})
    task = "echo $$ >$SLURMD_NODENAME.pid; trap 'touch $SLURMD_NODENAME.term' TERM; while :; do sleep 1; done"
    result = machine.run("run", "--kill-on-hang", "1s", "--", "srun", "--nodes=2", "sh", "-c", task, status=75)
    assert "--kill-on-hang ends it" in result.stderr and len(list(machine.folder.glob("*.term"))) == 2
    wait_for_the_jobs(cluster)


def test_the_verdict_is_printed_when_the_time_limit_ends_the_job(machine):
    cluster = start_slurm(machine)
    script = cluster.script("job", f"{GPUWHY} run -- sh -c '{TASK[2]}' 600\necho not reached")
    cluster.output("sbatch", "--time=1", "--output=out", script)
    wait_for_the_jobs(cluster)
    output = (machine.folder / "out").read_text()
    assert "DUE TO TIME LIMIT" in output and "not reached" not in output
    assert "the GPU sits idle 70% of the time" in output


def test_the_epilog_writes_a_verdict_and_the_health_check_drains_a_bad_node(machine):
    scripts = ROOT / "deploy/slurm"
    more = f"Epilog={scripts}/epilog.sh\nHealthCheckProgram={scripts}/healthcheck.sh\nHealthCheckInterval=5"
    cluster = start_slurm(machine, more)
    serve = GPUWHY, "serve", "--listen", "127.0.0.1:0", "--state-dir", "a-state"
    machine.start(*serve, environment={"NVML_STANDIN_SCENARIO": str(machine.folder / "a.json")})
    cluster.output("srun", "--nodes=2", *TASK, "22")
    verdict = machine.folder / "verdicts/1-a.txt"
    wait_until(verdict.exists)
    assert "slurm 1" in verdict.read_text() and "sits idle" in verdict.read_text()
    assert verdict.stat().st_mode & 0o777 == 0o600

    def nodes():
        return cluster.output("sinfo", "--noheader", "--Node", "--format=%N %T %E").splitlines()

    # b has no history, and is not drained for that.
    wait_until(lambda: nodes() == ["a idle none", "b idle none"])
    assert [path.name for path in verdict.parent.iterdir()] == ["1-a.txt"]
    cluster.gpus("b", {}, {"lost_from_s": 0})
    wait_until(lambda: nodes()[1].startswith("b drained gpuwhy: critical"), 60)
    assert nodes()[0] == "a idle none"
