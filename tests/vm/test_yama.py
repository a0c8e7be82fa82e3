"""Who gets a job's Python stacks under Yama, as an ordinary user."""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from guest import AS_NOBODY, eventually, shell
from harness import ROOT, Machine, finding
from python_api import finish

SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
AS_ANOTHER_USER = ("setpriv", "--reuid=games", "--regid=games", "--clear-groups")
WATCH = "--for=14s"

# The GPU works for a quarter of each step. Given a recording's name, it takes 7 steps from when that exists.
JOB = """\
import itertools, os, sys, time

def match_anchors(until):
    while time.time() < until: sorted(range(2000))

def train():
    for _ in range(7) if sys.argv[1:] else itertools.count():
        with open("activity", "a") as activity:
            activity.write(f"start {time.time():.6f}\\nend {time.time() + 0.5:.6f}\\n")
        time.sleep(0.5)
        match_anchors(time.time() + 1.5)

with open("job.pid", "w") as file:
    file.write(str(os.getpid()))
while not all(map(os.path.exists, sys.argv[1:])):
    time.sleep(0.1)
train()
print("trained")
"""
SLOW_LINE = {"function": "match_anchors", "line": 4, "source": "while time.time() < until: sorted(range(2000))"}
LET_ANYONE_READ = "import ctypes; assert ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0) == 0; "
LAUNCHERS = {
    "itself": (),
    "shell": ("sh", "-c", '"$@"; exit', "sh"),
    "launcher": (sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], start_new_session=True)"),
    # The shell ends at once, and the pipe's reader waits for the job.
    "orphan": ("sh", "-c", '("$@" &) | cat', "sh"),
}


@pytest.fixture(autouse=True)
def scope_1():
    """Ubuntu's default. Debian's is 0."""
    before = SCOPE.read_text()
    SCOPE.write_text("1")
    yield
    SCOPE.write_text(before)


@pytest.fixture
def machine():
    """Its commands run as `nobody`, who cannot enter pytest's own folders."""
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        machine.folder.chmod(0o777)
        machine.write("activity", "").chmod(0o666)
        machine.driver({"load": {"activity_file": "activity"}, "processes": [{"pid_file": "job.pid"}]})
        machine.prefix = AS_NOBODY
        yield machine
        machine.close()


def python_job(machine, script=JOB):
    """Root is shown the source only of a file that the job's user owns."""
    shutil.chown(machine.write("job.py", script), "nobody")
    return sys.executable, "job.py"


def start_job(machine, script=JOB):
    job = machine.start(*python_job(machine, script))
    eventually((machine.folder / "activity").read_text)
    return job


def run_job(machine, *launcher):
    result = machine.run("run", "-o", "job.gpuwhy", "--", *launcher, *python_job(machine), "job.gpuwhy")
    print(result.stderr)
    assert result.stdout == b"trained\n"
    return finding(machine.json("explain", "job.gpuwhy"), "host-bound")


def explain(machine, *options):
    return finding(machine.json("explain", WATCH, *options), "host-bound")


def assert_names_the_line(found):
    assert found["facts"]["stacks"] == "read"
    first = found["where"][0]
    assert {key: first[key] for key in SLOW_LINE} == SLOW_LINE and Path(first["file"]).name == "job.py"
    assert first["share"] > 0.8 * found["facts"]["idle_ratio"]


def way_to_get_stacks(found, refusal):
    assert (found["facts"]["stacks"], found["where"]) == (refusal, [])
    (line,) = [line for line in found["advice"] if "line of Python" in line]
    return line


def refusals_logged(pid):
    return len(re.findall(rf'ptrace attach of ".*"\[{pid}\] was attempted', shell("dmesg")))


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_run_names_the_line_with_no_privilege(machine, launcher):
    assert_names_the_line(run_job(machine, *LAUNCHERS[launcher]))
    assert refusals_logged((machine.folder / "job.pid").read_text()) == 0


def test_explain_is_refused_and_its_advice_gets_the_line(machine):
    job = start_job(machine)
    refused = explain(machine)
    advice = way_to_get_stacks(refused, "yama")

    SCOPE.write_text("0")
    allowed = explain(machine)
    assert_names_the_line(allowed)
    assert (allowed["confidence"], refused["confidence"]) == ("high", "low")

    SCOPE.write_text("1")
    machine.prefix = ()
    options = re.search(r"sudo gpuwhy explain (.*)$", advice)[1].split()
    assert options == ["--pid", str(job.pid)]
    assert_names_the_line(explain(machine, *options))


def test_a_whole_watch_leaves_one_refusal_in_the_kernel_log(machine):
    job = start_job(machine)
    way_to_get_stacks(explain(machine), "yama")
    assert refusals_logged(job.pid) == 1


def test_a_job_that_lets_anyone_read_it_is_read(machine):
    start_job(machine, LET_ANYONE_READ + JOB)
    assert_names_the_line(explain(machine))


def test_another_users_job_is_not_blamed_on_yama(machine):
    job = start_job(machine)
    machine.prefix = AS_ANOTHER_USER
    assert way_to_get_stacks(explain(machine), "other-user").endswith(f"sudo gpuwhy explain --pid {job.pid}")


def test_under_scope_2_run_is_denied_and_the_job_ends_well(machine):
    SCOPE.write_text("2")
    assert "CAP_SYS_PTRACE" in way_to_get_stacks(run_job(machine), "denied")


@pytest.mark.parametrize(
    "call", ["train()", "child = multiprocessing.Process(target=in_child); child.start(); child.join()"]
)
def test_a_job_that_watches_itself_is_read_and_so_is_its_child(machine, call):
    machine.environment["PYTHONPATH"] = str(ROOT / "python")
    watched = f"""
import gpuwhy, json, multiprocessing
def in_child():
    with open("job.pid", "w") as file: file.write(str(os.getpid()))
    train()
if {"child" in call}: os.remove("job.pid")
with gpuwhy.watch() as w:
    {call}
print(json.dumps(w.json))
"""
    job = python_job(machine, JOB.replace('train()\nprint("trained")\n', watched))
    assert_names_the_line(finding(json.loads(finish(machine, *job, "job.py")[0]), "host-bound"))
    assert refusals_logged((machine.folder / "job.pid").read_text()) == 0
