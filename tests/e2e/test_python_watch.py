"""gpuwhy.watch(), step() and phase() in a real process, with a stand-in GPU that follows it."""

import os
import signal
import sys
from pathlib import Path

import pytest
from harness import finding, wait_until
from python_api import evaluate, follow_the_job, use_checkout

# The GPU works for a third of each step.
JOB = """
def work(seconds):
    with open("activity", "a") as activity:
        activity.write(f"start {time.time():.6f}\\nend {time.time() + seconds:.6f}\\n")
    time.sleep(seconds)

def match_anchors(seconds):
    until = time.time() + seconds
    while time.time() < until: sorted(range(2000))

def train(steps):
    for _ in range(steps):
        work(0.25)
        match_anchors(0.5)
        gpuwhy.step(tokens=750)

with open("job.pid", "w") as file:
    file.write(str(os.getpid()))
"""
SURVIVES = """
with gpuwhy.watch({}) as w:
    with gpuwhy.phase("warm-up"):
        gpuwhy.step(tokens=1)
    {}
result = [w.verdict, w.findings, w.error, str(w), w.to_dict(), w.to_dict(numbers_only=True), w._repr_html_()]
"""


@pytest.fixture(autouse=True)
def here(machine):
    use_checkout(machine)
    follow_the_job(machine)
    yield
    wait_until(lambda: not list((machine.folder / "tmp").iterdir()))


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_a_watch_names_the_line_and_keeps_the_recording(machine):
    script = """
before = dict(os.environ), os.listdir("/proc/self/fd")
with gpuwhy.watch(record="job.gpuwhy", price=2) as w:
    train(9)
time.sleep(0.2)
result = w.json, w.findings[0].where[0].function, before == (dict(os.environ), os.listdir("/proc/self/fd"))
"""
    (diagnosis, function, is_tidy), errors = evaluate(machine, JOB + script)
    assert (diagnosis["findings"][0]["id"], function, is_tidy, errors) == ("host-bound", "match_anchors", True, "")
    assert 600 < diagnosis["efficiency"]["tokens_per_second"] < 1100
    assert machine.json("explain", "job.gpuwhy", "--price", "2")["findings"] == diagnosis["findings"]


def test_stacks_come_through_the_job_and_not_by_the_watchers_own_right(machine):
    """This kernel may have no Yama, so the job itself refuses. tests/vm has the real thing."""
    script = """
def refuse(*_, **__): raise PermissionError
gpuwhy._stack_access.open = refuse
with gpuwhy.watch() as w:
    train(4)
result = w.json["gpus"][0]["python"]["stacks"]
"""
    assert evaluate(machine, JOB + script)[0] in ("denied", "yama")


def test_a_phase_has_its_time_and_is_blamed_as_validation(machine):
    script = """
with gpuwhy.watch(record="job.gpuwhy") as w:
    for _ in range(3):
        with gpuwhy.phase("training"):
            work(1.5)
            with gpuwhy.phase("Validation"):
                match_anchors(1.2)
    with gpuwhy.phase("saving \\x1b[2J\\n tokens=5"):
        work(1)
result = w.json, str(w), w.to_dict()
"""
    (diagnosis, text, flat), _ = evaluate(machine, JOB + script)
    training, validation, saving = diagnosis["job_phases"]
    assert (training["name"], validation["name"]) == ("training", "Validation") and saving["name"].endswith("tokens=5")
    assert training["seconds"] > 4.4 and training["utilization_ratio"] > 0.85
    assert validation["seconds"] > 3.5 and validation["utilization_ratio"] < 0.05
    assert [(found["id"], found["cause"]) for found in diagnosis["findings"]] == [("periodic-stalls", "validation")]
    assert "Validation" in text and "\x1b" not in text and "tokens_per_second" not in diagnosis["efficiency"]
    assert flat["gpuwhy/phase/training/seconds"] == training["seconds"]
    assert machine.json("explain", "job.gpuwhy")["job_phases"] == diagnosis["job_phases"]


def test_run_and_a_watch_inside_it_both_get_the_steps(machine):
    script = "with gpuwhy.watch() as w, gpuwhy.phase('all'): train(4)\nprint(w.to_dict()['gpuwhy/tokens_per_second'])"
    machine.write("job.py", "import gpuwhy, os, time\n" + JOB + script)
    inner = float(machine.text("run", "-o", "job.gpuwhy", "--", sys.executable, "job.py"))
    outer = machine.json("explain", "job.gpuwhy")
    assert 500 < inner < 1100 and 500 < outer["efficiency"]["tokens_per_second"] < 1100
    assert [phase["name"] for phase in outer["job_phases"]] == ["all"] and outer["notes"] == []


@pytest.mark.parametrize(("started", "gpus"), [("inside", 1), ("before", 0)])
def test_only_the_children_that_report_to_it_are_watched(machine, started, gpus):
    script = f"""
import multiprocessing
def child():
    with open("job.pid", "w") as file:
        file.write(str(os.getpid()))
    train(4)
process = multiprocessing.get_context("fork").Process(target=child)
os.remove("job.pid")
if {started == "before"}:
    process.start()
    time.sleep(0.3)
with gpuwhy.watch() as w:
    if {started == "inside"}: process.start()
    process.join()
result = len(w.gpus), "gpuwhy/tokens_per_second" in w.to_dict()
"""
    assert evaluate(machine, JOB + script)[0] == [gpus, gpus > 0]


@pytest.mark.parametrize("progress", [None, "", "no/such/folder", "/dev/full", "fifo"])
def test_with_nobody_to_read_them_steps_and_phases_do_nothing(machine, progress):
    os.mkfifo(machine.folder / "fifo")
    machine.environment |= {} if progress is None else {"GPUWHY_PROGRESS": progress}
    script = """
@gpuwhy.phase("validation")
def validate(): return gpuwhy.step(tokens=5) or "done"
result = validate(), validate()
"""
    assert evaluate(machine, script) == (["done", "done"], "")


def test_a_step_that_is_no_number_is_told_of_once(machine):
    machine.environment["GPUWHY_PROGRESS"] = "progress"
    script = "result = [gpuwhy.step(tokens=amount) for amount in ([1], 'many', 2**40)]"
    assert evaluate(machine, script)[1].count("takes numbers") == 1
    assert (machine.folder / "progress").read_text() == "tokens=1099511627776 steps=1\n"


@pytest.mark.parametrize(
    ("options", "body", "environment", "cause"),
    [
        ("", "pass", {"PATH": "/nowhere"}, "PATH"),
        ("sysroot='nothing'", "pass", {"NVML_STANDIN_SCENARIO": "no-driver.json"}, "driver"),
        ("", "pass", {}, "not seen on a GPU"),
        ("prise=3", "pass", {}, "--prise"),
        ("", "w._watcher._process.kill()", {}, "signal 9"),
        ("", "w._watcher._process.send_signal(19); gpuwhy._watch.LONGEST_STOP = 0.2", {}, "did not answer"),
    ],
    ids=["no binary", "no driver", "no work", "wrong option", "killed", "stuck"],
)
def test_its_failure_is_told_and_the_job_goes_on(machine, options, body, environment, cause):
    machine.environment |= environment
    machine.write("no-driver.json", '{"init_error": 9}')
    machine.write("nothing/proc/stat", "")
    (verdict, findings, error, text, flat, numbers, page), errors = evaluate(machine, SURVIVES.format(options, body))
    assert (verdict, findings, numbers, page) == ("inconclusive", [], {}, None)
    assert cause in error and error in text and error in errors and flat["gpuwhy/error"] == error


def test_a_recording_that_fails_costs_neither_the_old_file_nor_the_verdict(machine):
    old = machine.write("job.gpuwhy", "earlier")
    script = "with gpuwhy.watch(record='job.gpuwhy') as w: train(2)\nresult = w.error, w.notes"
    (error, notes), errors = evaluate(machine, JOB + script)
    assert error is None and "force=True" in notes[-1] and old.read_text() == "earlier"
    assert errors == f"gpuwhy: {notes[-1]}\n"


def test_two_watches_do_not_mix_their_recordings(machine):
    script = """
with gpuwhy.watch(record="job.gpuwhy", force=True) as first, gpuwhy.watch(record="job.gpuwhy", force=True):
    train(3)
result = first.json["source"]["seconds"]
"""
    seconds, errors = evaluate(machine, JOB + script)
    replay = machine.json("explain", "job.gpuwhy")
    assert errors.count("%r") == 1 and replay["source"]["seconds"] == seconds and "damaged" not in str(replay["notes"])


def test_a_watch_that_ends_before_its_block_says_so(machine):
    script = "with gpuwhy.watch(duration=1) as w: train(6)\nresult = w.notes"
    assert "still ran" in str(evaluate(machine, JOB + script)[0])


def test_a_decorated_coroutine_or_generator_is_in_its_phase_while_it_works(machine):
    machine.environment["GPUWHY_PROGRESS"] = "progress"
    script = """
import asyncio
@gpuwhy.phase("训练")
async def wait(): return gpuwhy.step() or 1
@gpuwhy.phase("generate")
def generate(): yield gpuwhy.step() or 2
result = asyncio.run(wait()), list(generate())
"""
    assert evaluate(machine, script)[0] == [1, [2]]
    lines = [line.split() for line in (machine.folder / "progress").read_text().splitlines()]
    marks = ["".join(words[3:]) if words[0] == "phase" else "step" for words in lines]
    assert marks == ["训练", "step", "", "generate", "step", ""]


def test_the_jobs_exception_and_signal_settings_stay_its_own(machine):
    script = """
import pickle, signal, socket
socket.setdefaulttimeout(0.01)
for number in (signal.SIGTERM, signal.SIGCHLD): signal.signal(number, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
try:
    with gpuwhy.watch() as w:
        pickle.loads(pickle.dumps(w)).stop()
        train(4)
        raise KeyboardInterrupt
except KeyboardInterrupt:
    result = w.error, w.json["gpus"][0]["python"]["stacks"], "job-failed" in [found.id for found in w.findings]
"""
    assert evaluate(machine, JOB + script) == ([None, "read", False], "")


def test_a_block_that_raises_has_failed(machine):
    script = """
def grow(): raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB. token=hf_Zx81QpLm4Rt7Vb2Nk9Wd3Hy6Jc0Fs5Ga")
try:
    with gpuwhy.watch(record="job.gpuwhy") as w:
        for _ in range(6):
            work(0.6)
            gpuwhy.step(tokens=1e9)
        grow()
except RuntimeError:
    result = w.json
"""
    diagnosis = evaluate(machine, JOB + script)[0]
    failed = finding(diagnosis, "job-failed")
    assert (diagnosis["verdict"], failed["cause"], failed["where"][0]["function"]) == (
        "problem",
        "out-of-memory",
        "grow",
    )
    assert "Zx81Qp" not in str(diagnosis) and finding(machine.json("explain", "job.gpuwhy"), "job-failed") == failed
    comparison = machine.json("compare", "demo:healthy", "job.gpuwhy")
    assert comparison["outcome"] == "worse" and comparison["changes"]["tokens_per_second"]["after"] > 1e8


def test_a_killed_job_leaves_its_recording_and_no_watcher(machine):
    script = "with gpuwhy.watch(record='job.gpuwhy'):\n    train(3)\n    open('ready', 'w')\n    train(999)"
    job = machine.start_python("import gpuwhy, os, time\n" + JOB + script)
    wait_until((machine.folder / "ready").exists)
    (watcher,) = children_of(job.pid)
    job.send_signal(signal.SIGKILL)
    job.wait()
    wait_until(lambda: not Path(f"/proc/{watcher}/exe").exists())
    assert machine.json("explain", "job.gpuwhy")["gpus"][0]["metrics"]["utilization_ratio"]["max"] == 1
