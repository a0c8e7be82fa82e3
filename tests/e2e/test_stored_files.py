"""Files that gpuwhy 0.1 stored, and what it said of them. tests/recordings/README.md describes them."""

import json
import re
import shutil

import pytest
from harness import GAPPED, ROOT, finding, wait_until
from procfs import add_process, listed
from receivers import HttpReceiver
from served import serve

STORED = ROOT / "tests/recordings/stored-1"
SOURCES = sorted(path.name for pattern in ("*.gpuwhy", "history-*", "summaries-*") for path in STORED.glob(pattern))
ALERT_RULES = """
[[alert]]
name = "warm"
metric = "temperature_celsius"
comparison = ">"
value = 70

[[alert]]
name = "slow-link"
finding = "link-degraded"
"""


def without_wording(said):
    """A later release may word things differently. Only the figures in its sentences must stay."""
    if isinstance(said, list):
        return [without_wording(item) for item in said]
    if not isinstance(said, dict):
        return said
    figures = {
        key: re.findall(r"\d+(?:\.\d+)?", str(said[key])) for key in ("summary", "evidence", "notes") if key in said
    }
    return {key: without_wording(value) for key, value in said.items() if key != "advice"} | figures


def without_hung_states(said):
    """The GPUs of a hung job were given the state of their earlier work."""
    hung = {gpu for one in said.get("findings", []) if one["id"] == "hang" for gpu in one["gpus"]}
    for gpu in said.get("gpus", []) if hung else []:
        if gpu["id"] in hung:
            del gpu["state"], gpu["summary"]
    return said


def without_efficiency_shares(said):
    """These covered a little more or less than the time from the first work to the last."""
    return said | {"efficiency": {key: "ratio" in key or value for key, value in said["efficiency"].items()}}


def without_new_keys(now, then):
    """Later releases may add keys to any object."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_keys(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [without_new_keys(*pair) for pair in zip(now, then)]
    return now


def expected_of(source):
    """What each command said of it."""
    return json.loads((STORED / "expected" / source).with_suffix(".json").read_text())


def put_in_state_folder(machine, name):
    """With the present time on it, since a baseline that has not changed for 90 days is deleted."""
    stored, kept = STORED / name, machine.folder / "state/gpuwhy" / name
    kept.parent.mkdir(parents=True)
    if stored.is_dir():
        return shutil.copytree(stored, kept, copy_function=shutil.copyfile)
    return shutil.copyfile(stored, kept)


def serve_stand_in(machine, config):
    return serve(
        machine, "--sysroot", "root", "--interval", "0.2", config=config, environment={"GPUWHY_HOST": "node-a"}
    )


@pytest.mark.parametrize("source", SOURCES)
def test_recordings_and_histories_say_what_they_said(machine, source):
    (machine.folder / source).symlink_to(STORED / source)
    for command, then in expected_of(source).items():
        if "--json" not in command:  # the text's layout may change, and its figures are in the JSON
            continue
        now = json.loads(machine.text(*command.split(), source))
        if command.startswith("explain"):
            now, then = (without_efficiency_shares(without_hung_states(said)) for said in (now, then))
        assert without_wording(without_new_keys(now, then)) == without_wording(then), command


@pytest.mark.parametrize("source", ["summaries-checkpoint-stalls", "summaries-hang", "summaries-straggler"])
def test_findings_in_summaries_keep_the_words_that_they_were_stored_with(machine, source):
    (machine.folder / source).symlink_to(STORED / source)
    stored = expected_of(source)["explain --json"]["findings"][0]
    text = " ".join(machine.text("explain", source).split())
    # A last sentence, on how long the finding lasted, is added on reading.
    for sentence in (stored["summary"].split(". ")[0], stored["evidence"][0], *stored["advice"]):
        assert sentence in text


@pytest.mark.parametrize("demo", ["hang", "checkpoint-stalls"])
def test_summaries_give_the_efficiency_that_their_detail_gave(machine, demo):
    summarized, detailed = (
        machine.json("explain", source) for source in (STORED / f"summaries-{demo}", f"demo:{demo}")
    )
    for share in ("busy_ratio", "sm_active_ratio", "tensor_active_ratio"):
        assert summarized["efficiency"][share] == pytest.approx(detailed["efficiency"][share], abs=0.02)


def faulty_machine(machine):
    """The one on which the stored alerts fired. Returns those."""
    add_process(machine, 7, cgroup="/system.slice/slurmstepd.scope/job_4711/step_0/user/task_0")
    warm = {"load": "busy", "readings": {"temperature_c": 75, "pcie_width": 4}, "processes": [listed(7)]}
    machine.driver(warm, {"xids": [{"at_s": 3, "xid": 48}]}, {"lost_from_s": 3})
    return json.loads(put_in_state_folder(machine, "alerts.json").read_text())["alerts"]


def test_stored_alerts_go_on_firing_and_are_not_sent_again(machine):
    stored = faulty_machine(machine)
    served = serve_stand_in(machine, ALERT_RULES)
    causes = {"gpu-fault", "gpu-lost", "link-degraded"}
    wait_until(lambda: causes <= {each["id"] for each in served.api("explain")["findings"]})
    samples = served.value("gpuwhy_collector_samples_total")
    wait_until(lambda: served.value("gpuwhy_collector_samples_total") > samples + 15)
    assert without_new_keys(served.api("alerts")["alerts"], stored) == stored
    assert "FIRING" not in served.log()


def test_stored_alerts_resolve_with_the_words_that_they_fired_with(machine):
    stored = faulty_machine(machine)
    turned_off = "".join(f'[[alert]]\nname = "{name}"\nenabled = false\n' for name in ("gpu-fault", "gpu-lost"))
    with HttpReceiver() as receiver:
        serve_stand_in(machine, f'{turned_off}[[notify]]\nkind = "webhook"\nurl = "{receiver.url}/hook"\n')
        wait_until(lambda: len(receiver.bodies("/hook")) == len(stored))
    told = [json.loads(body) for body in receiver.bodies("/hook")]
    assert {each["status"] for each in told} == {"resolved"}
    assert without_new_keys([each | {"status": "firing", "end": None} for each in told], stored) == stored


def test_a_workload_is_held_to_its_stored_baseline(machine):
    (baseline,) = put_in_state_folder(machine, "workloads").iterdir()
    add_process(machine, 7, "python train.py --config configs/7b.yaml --seed 2")
    machine.driver({"load": GAPPED, "processes": [listed(7)]})
    served = serve_stand_in(machine, '[baselines]\nstretch = "2s"')
    wait_until(lambda: "FIRING warning regression" in served.log(), 60)
    assert list(baseline.parent.iterdir()) == [baseline]


def test_a_named_run_is_held_to_its_stored_runs(machine):
    put_in_state_folder(machine, "baselines")
    machine.driver({"load": "busy", "processes": [{"pid_file": "job.pid"}]})
    job = "echo $$ > job.pid; for i in 1 2 3 4 5 6; do sleep 0.6; echo tokens=600 >> $GPUWHY_PROGRESS; done"
    slow = json.loads(machine.run("run", "--json", "--name", "nightly/7b", "--", "sh", "-c", job).stderr)
    assert finding(slow, "regression")["cause"] == "throughput" and "last 3 runs" in str(slow["notes"])
