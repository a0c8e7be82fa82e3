"""`export --format folded`, and the same stacks in a report, from the demos' simulated stacks."""

import json
import re

import pytest

MAIN = "<module> (train.py:92);main (train.py:"
LOGGING = f"{MAIN}66);log_metrics (train.py:24);log (wandb/sdk/wandb_run.py:2035)"


def counts(text):
    """By flamegraph.pl's rules, which take a second number for a difference."""
    lines = [re.fullmatch(r"(.*\D) (\d+)", line).groups() for line in text.splitlines()]
    assert [stack for stack, _ in lines] == sorted({stack for stack, _ in lines})
    return {stack: int(count) for stack, count in lines}


def folded(machine, *arguments):
    return counts(machine.text("export", *arguments, "--format", "folded"))


def flames(machine, source):
    page = machine.text("report", source, "-o", "-")
    return json.loads(re.search(r'id="document">(.*?)</script>', page)[1])["runs"][0].get("flames")


def test_idle_time_goes_to_the_line_that_ran_in_the_gaps(machine):
    idle, whole = folded(machine, "demo:logging"), folded(machine, "demo:logging", "--time", "all")
    assert sum(whole.values()) == 10_000
    assert sum(idle.values()) == pytest.approx(5200, abs=200)
    assert idle[LOGGING] > 0.95 * sum(idle.values())
    assert whole[f"{MAIN}65)"] > 3500 and idle.get(f"{MAIN}65)", 0) < 50
    (graph,) = flames(machine, "demo:logging")["graphs"]
    assert graph["stacks"][0]["seconds"] * 1000 == pytest.approx(idle[LOGGING], abs=1)


def test_a_recording_gives_the_same_and_keeps_another_users_stacks_private(machine):
    machine.run("record", "demo:slow-transform", "-o", "r.gpuwhy")
    machine.run("export", "r.gpuwhy", "-o", "idle.folded")
    written = machine.folder / "idle.folded"
    idle = counts(written.read_text())
    assert idle == folded(machine, "demo:slow-transform")
    assert re.fullmatch(r"loader workers;_worker_loop .*;decode \(dataset.py:31\)", max(idle, key=idle.get))
    assert written.stat().st_mode & 0o777 == 0o600


def test_several_processes_have_a_root_each(machine):
    roots = {stack.split(";")[0] for stack in folded(machine, "demo:shared-node", "--time", "all")}
    assert len(roots) == 5 and "rank 3: python pretrain.py --config configs/7b.yaml (pid 18511)" in roots
    titles = [graph["title"] for graph in flames(machine, "demo:shared-node")["graphs"]]
    assert [title.split(" · ")[0] for title in titles] == ["GPU 4", "GPUs 0-3"]


def test_with_no_stacks_it_says_how_to_get_them_and_replaces_nothing(machine):
    log = machine.write("gpu.csv", "utilization.gpu [%]\n50 %\n60 %\n")
    mine = machine.write("mine.folded", "mine")
    assert re.search("has no Python stacks.*gpuwhy run", machine.error("export", log, "-o", mine, "--force"))
    assert mine.read_text() == "mine" and flames(machine, log) is None


def test_options_that_make_no_sense_are_refused(machine):
    assert "--rows is for" in machine.error("export", "demo:gc", "--format", "folded", "--rows", "gpus", status=2)
    assert "--time is only" in machine.error("export", "demo:gc", "--time", "all", status=2)
