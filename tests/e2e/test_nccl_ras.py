"""Asking NCCL's RAS service about a hang. The service is the mock of tests/support, on a free port of loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import nccl_ras
import pytest
from harness import GPUWHY, ROOT, SPINNING, finding, ids, wait_until
from served import serve
from servers import free_port

ELSEWHERE = "192.0.2.7"  # only ever a text in a reply
MOCK = sys.executable, nccl_ras.__file__


def rank(pid, all_reduces=10, **more):
    return {
        "pid": pid,
        "counts": {"AllReduce": all_reduces},
        **({"host": ELSEWHERE} if isinstance(pid, int) else {}),
    } | more


LAGGING = [rank("rank0.pid"), rank("rank1.pid"), rank(702), rank(703, 9)]


def prepare(machine, world=LAGGING, busy=SPINNING["busy"], host="127.0.0.1", **more):
    """Ranks 0 and 1 of four are on this machine."""
    machine.driver(*({"load": "busy", "busy": busy, "processes": [{"pid_file": f"rank{n}.pid"}]} for n in (0, 1)))
    machine.write("ras.json", json.dumps({"communicators": [world], **more}))
    machine.write("ras.log", "")
    port = str(free_port())
    machine.environment |= {"NCCL_RAS_ADDR": f"{host}:{port}", "MASTER_PORT": port, "WORLD_SIZE": "4"}


def start_job(machine, **options):
    prepare(machine, **options)
    ranks = [machine.start(*MOCK, environment={"RANK": str(number)}) for number in (0, 1)]
    wait_until(lambda: len(list(machine.folder.glob("rank?.pid"))) == 2)
    return ranks


def commands(machine):
    return (machine.folder / "ras.log").read_text().splitlines()


def wait_for_reports(machine, count=3):
    """A question is asked only once the one before has been taken in."""
    wait_until(lambda: commands(machine).count("VERBOSE STATUS") >= count, 90)


def record_until(machine, is_enough, *options):
    recorder = machine.start(GPUWHY, "record", "-o", "job.gpuwhy", *options, stderr=subprocess.DEVNULL)

    def so_far():
        result = machine.run("explain", "job.gpuwhy", "--json", status=None)
        return json.loads(result.stdout) if result.returncode == 0 else None

    wait_until(lambda: (diagnosis := so_far()) and is_enough(diagnosis), 90)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(30) == 0
    return so_far()


def has_nccl_state(diagnosis):
    return any("nccl_state" in one["facts"] for one in diagnosis["findings"])


def note_on_nccl(diagnosis):
    return " ".join(note for note in diagnosis["notes"] if "NCCL's RAS" in note)


def lasted(seconds):
    return lambda diagnosis: diagnosis["source"]["seconds"] >= seconds


def test_explain_names_a_rank_that_lags_on_another_machine_from_text(machine):
    start_job(machine, version=[2, 24, 3])
    process = machine.start(GPUWHY, "explain", "--json", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    wait_for_reports(machine)
    process.send_signal(signal.SIGINT)
    hang = finding(json.loads(process.communicate(timeout=30)[0]), "hang")
    assert (hang["cause"], hang["suspected"], hang["facts"]["suspect_ranks"]) == ("rank-absent", True, [3])
    assert f"9 collective launches on rank 3 (pid 703 on {ELSEWHERE}), and 10" in " ".join(hang["evidence"])
    assert commands(machine)[:4] == ["CLIENT PROTOCOL 2", "SET FORMAT json", "VERBOSE STATUS", "CLIENT PROTOCOL 2"]
    assert commands(machine).count("SET FORMAT json") == 1


def test_run_records_a_dead_rank_from_json_that_lacks_a_comma(machine):
    prepare(machine, [*LAGGING[:2], rank(702, gone="dead"), rank(703)], version=[2, 28, 7])
    job = "sh", "-c", 'RANK=0 "$@" & a=$!; RANK=1 "$@" & until [ -e end ]; do sleep 0.1; done; kill $a $!', "sh", *MOCK
    process = machine.start(GPUWHY, "run", "-o", "job.gpuwhy", "--", *job, stderr=subprocess.DEVNULL)
    wait_until(lambda: b"nccl_state" in machine.run("explain", "job.gpuwhy", "--json", status=None).stdout, 90)
    facts = finding(machine.json("explain", "job.gpuwhy"), "hang")["facts"]
    assert (facts["nccl_state"], facts["nccl_ranks"], facts["suspect_ranks"]) == ("dead", [2], [2])
    machine.write("end", "")
    assert process.wait(60) == 0 and commands(machine).count("SET FORMAT json") >= commands(machine).count(
        "VERBOSE STATUS"
    )


def test_counts_that_advance_refute_a_hang(machine):
    start_job(machine, advance=True)
    process = machine.start(GPUWHY, "explain", "--for", "5m", "--json", stdout=subprocess.PIPE)
    wait_for_reports(machine)
    process.send_signal(signal.SIGINT)
    assert "hang" not in ids(json.loads(process.communicate(timeout=30)[0]))


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_a_rank_that_is_not_watched_or_is_stopped_is_no_obstacle(machine):
    world = [rank("rank0.pid"), rank("rank1.pid", gone="unresponsive"), rank(702), rank(703)]
    ranks = start_job(machine, world=world, host="[::1]" if has_ipv6() else "127.0.0.1")
    ranks[1].send_signal(signal.SIGSTOP)
    facts = finding(record_until(machine, has_nccl_state, "--gpu", "0"), "hang")["facts"]
    assert (facts["nccl_state"], facts["suspect_ranks"]) == ("unresponsive", [1])


def test_a_port_that_another_job_shares_is_left_alone(machine):
    start_job(machine)
    machine.start(*MOCK, environment={"RANK": "0", "MASTER_PORT": "1", "PID_FILE": "other.pid"})
    wait_until((machine.folder / "other.pid").exists)
    assert "another job listens on port" in note_on_nccl(record_until(machine, note_on_nccl))
    assert commands(machine) == []


@pytest.mark.parametrize("case", ["working", "turned off", "not its listener"])
def test_nothing_is_asked_without_a_reason_and_a_right(machine, case):
    if case == "not its listener":
        prepare(machine)
        machine.start(*MOCK, environment={"RANK": "0", "MASTER_PORT": "1", "PID_FILE": "other.pid"})
        for number in 0, 1:
            machine.write(f"rank{number}.pid", str(machine.start("sleep", 600, environment={"RANK": str(number)}).pid))
    else:
        start_job(machine, busy={"tensor": 60} if case == "working" else SPINNING["busy"])
    diagnosis = record_until(machine, lasted(8), *["--no-nccl-ras"] * (case == "turned off"))
    assert commands(machine) == [] and ("hang" in ids(diagnosis)) == (case != "working")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        pytest.param({"reply": "flood"}, "longer than 8 MiB", marks=pytest.mark.nightly),
        pytest.param({"greeting": "HTTP/1.1 400 Bad Request\r\n"}, "another service", marks=pytest.mark.nightly),
        ({"world": [rank(1, host="127.0.0.1"), rank(2, 9, host="127.0.0.1")]}, "about other processes"),
    ],
    ids=["too long", "another service", "another job's"],
)
def test_a_reply_that_cannot_be_used_gives_a_note_and_no_evidence(machine, options, reason):
    start_job(machine, **options)
    diagnosis = record_until(machine, note_on_nccl)
    assert reason in note_on_nccl(diagnosis) and "hang" in ids(diagnosis) and not has_nccl_state(diagnosis)
    assert reason != "another service" or commands(machine) == ["CLIENT PROTOCOL 2"]


@pytest.mark.nightly
@pytest.mark.parametrize("namespace", ["pid", "net"])
def test_a_job_in_a_container(machine, namespace):
    if os.geteuid() != 0 or subprocess.run(["unshare", f"--{namespace}", "--fork", "true"]).returncode != 0:
        pytest.skip("making namespaces needs root")
    prepare(machine, [rank(1, host="127.0.0.1"), rank(701), rank(702), rank(703, 9)])
    inside = "sh", "-c", 'ip link set lo up; exec "$@"' if namespace == "net" else 'exec "$@"', "sh", *MOCK
    settings = {"RANK": "0", "PID_FILE": "inside.pid"}
    parent = machine.start("unshare", f"--{namespace}", "--fork", "--kill-child", *inside, environment=settings)
    wait_until((machine.folder / "inside.pid").exists)
    machine.write("rank0.pid", Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().strip())
    diagnosis = record_until(machine, lambda so_far: has_nccl_state(so_far) or note_on_nccl(so_far), "--gpu", "0")
    if namespace == "net":
        assert "a network of its own" in note_on_nccl(diagnosis) and commands(machine) == []
    else:
        assert finding(diagnosis, "hang")["facts"]["suspect_ranks"] == [3]


@pytest.mark.nightly
def test_serve_asks_too(machine):
    start_job(machine)
    served = serve(machine)
    wait_until(lambda: has_nccl_state(served.api("findings")), 90)


@pytest.mark.nightly
def test_a_service_that_never_answers_delays_neither_the_samples_nor_the_end(machine):
    start_job(machine, reply="silence")
    record_until(machine, lambda diagnosis: "VERBOSE STATUS" in commands(machine) and lasted(9)(diagnosis))
    assert max(float(row["span_seconds"]) for row in machine.export("job.gpuwhy")) < 10  # a report may take 15 s


def test_the_samples_that_the_unit_tests_read_are_the_mocks(machine):
    for name, reply in nccl_ras.samples().items():
        path = ROOT / "tests/fuzz/seeds" / name
        if machine.environment.get("GPUWHY_UPDATE_GOLDEN"):
            path.write_text(reply)
        assert path.read_text() == reply
