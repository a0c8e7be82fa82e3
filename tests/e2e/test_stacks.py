"""Python stacks through the commands. tests/interop has the other interpreters, and the causes."""

import json
import subprocess
import sys

import pytest
import python_job
from alerting import notify
from harness import GAPPED, finding, wait_until
from receivers import HttpReceiver
from served import serve

pytestmark = pytest.mark.threads


def unpacked(recording):
    return subprocess.run(["zstd", "-dc", recording], capture_output=True, check=True).stdout


def test_run_names_the_line_and_its_recording_says_the_same(machine):
    job = sys.executable, python_job.install(machine), 0.4, 10
    live = json.loads(
        machine.run("run", "--json", "-o", "job.gpuwhy", "--", "sh", "-c", '"$@"; true', "sh", *job).stderr
    )
    blocked = finding(live, "host-bound")
    assert (blocked["cause"], blocked["confidence"]) == ("blocked", "high")
    assert blocked["where"][0] | {"file": ""} == {
        "function": "upload_samples",
        "file": "",
        "line": python_job.LINE,
        "source": 'time.sleep(seconds); dict(token="***", key_idea=1)',
        "activity": "own-code",
        "thread": "main",
        "share": pytest.approx(blocked["facts"]["idle_ratio"], abs=0.08),
        "rank": None,
    }
    assert [entry["activity"] for entry in live["gpus"][0]["python"]["activities"]][:2] == ["own-code", "gpu-wait"]
    assert machine.json("explain", "job.gpuwhy")["findings"] == live["findings"]
    assert b"swordfish" not in unpacked(machine.folder / "job.gpuwhy")
    assert "job.py:5 · upload_samples" in machine.text("explain", "job.gpuwhy", "--format", "markdown")


@pytest.mark.parametrize("how", ["default", "flag", "variable", "another-process"])
def test_a_job_is_not_read_if_that_is_turned_off_or_it_is_not_chosen(machine, how):
    python_job.start(machine)
    other = machine.start("sleep", 600)
    gpus = ({"load": GAPPED, "processes": [who]} for who in ({"pid_file": "job.pid"}, {"pid": other.pid}))
    machine.driver(*gpus)
    if how == "variable":
        machine.environment["GPUWHY_NO_STACKS"] = "1"
    options = {"flag": ["--no-stacks"], "another-process": ["--pid", other.pid]}.get(how, [])
    machine.run("record", "-o", "job.gpuwhy", "--for", "3s", *options)
    assert (b"upload_samples" in unpacked(machine.folder / "job.gpuwhy")) == (how == "default")
    seen = [gpu["python"] and gpu["python"]["stacks"] for gpu in machine.json("explain", "job.gpuwhy")["gpus"]]
    assert seen == {"default": ["read", "not-python"], "another-process": ["not-python"]}.get(how, [None, None])


def test_folded_stacks_of_a_live_job(machine):
    python_job.start(machine)
    lines = [line.rpartition(" ") for line in machine.text("export", "--format", "folded", "--for", "4s").splitlines()]
    assert ";upload_samples (" in max(lines, key=lambda line: int(line[2]))[0]


def test_serve_reads_stacks_only_when_asked_and_gives_them_to_no_receiver_and_no_stranger(machine):
    python_job.start(machine)
    plain = serve(machine, "--no-history")
    rule = '[[alert]]\nname = "slow"\nfinding = "host-bound"\nfor = "1s"\n'
    with HttpReceiver() as receiver:
        served = serve(machine, "--stacks", config=rule + notify("webhook", receiver.url + "/hook"))
        wait_until(lambda: receiver.bodies("/hook"), 60)
    (alert,) = receiver.bodies("/hook")
    assert b"blocked" in alert and b"upload_samples" not in alert + served.get("/metrics")[1]
    for route in ("findings", "explain", "report"):
        assert b"upload_samples" in served.get("/api/v1/" + route)[1], route
        assert b"upload_samples" not in served.get("/api/v1/" + route, Via="1.1 proxy")[1], route
        assert b"upload_samples" not in plain.get("/api/v1/" + route)[1], route
    for headers, shown in (({}, True), ({"Via": "1.1 proxy"}, False)):
        samples = machine.write("samples", served.get("/api/v1/samples", **headers)[1])
        assert (b"upload_samples" in unpacked(samples)) == shown
