"""`run --simulate-gpu`: one simulated GPU, under a real process."""

import json
import sys
from pathlib import Path

import pytest
from harness import finding

WORKS_A_QUARTER_OF_THE_TIME = """
import os, time
def load_batch():
    time.sleep(0.45)
print(os.environ["GPUWHY_SIMULATED_GPU"])
open("job.pid", "w").write(str(os.getpid()))
for _ in range(12):
    with open(os.environ["GPUWHY_SIMULATED_GPU"], "a") as queue:
        queue.write(f"{os.getpid()} {time.time()} 0.15\\n")
    time.sleep(0.15)
    load_batch()
"""


def test_it_replaces_the_real_gpus_and_is_marked_everywhere(machine):
    machine.driver({"load": "busy", "processes": [{"pid_file": "job.pid"}]}, {"load": "busy"})
    machine.write("job.py", WORKS_A_QUARTER_OF_THE_TIME)
    outputs = ["-o", "job.gpuwhy", "--json-file", "job.json", "--report", "job.html"]
    result = machine.run("run", "--simulate-gpu", *outputs, "--", sys.executable, "job.py")
    assert "SIMULATED" in result.stderr and not Path(result.stdout.decode().strip()).exists()
    assert '"simulated":true' in (machine.folder / "job.html").read_text()
    assert "SIMULATED" in machine.text("compare", "job.gpuwhy", "job.gpuwhy")
    for diagnosis in (json.loads((machine.folder / "job.json").read_text()), machine.json("explain", "job.gpuwhy")):
        assert diagnosis["source"]["simulated"] is True
        assert [gpu["name"] for gpu in diagnosis["gpus"]] == ["Simulated GPU"]
        assert [note for note in diagnosis["notes"] if "stands in" in note or "Hopper" in note] == []  # it has no power
        assert finding(diagnosis, "input-starved")["where"][0]["function"] == "load_batch"


def test_a_job_that_has_ended_is_not_to_be_watched_for_longer(machine):
    job = 'echo "$$ $(date +%s.%N) 2" >> "$GPUWHY_SIMULATED_GPU"; sleep 11'
    said = " ".join(machine.run("run", "--simulate-gpu", "--", "sh", "-c", job).stderr.split())
    # Whether the stop is a finding or only a doubt depends on where the windows fall.
    assert "until it ended" in said or "The job has ended" in said, said
    assert "--for" not in said and "gpuwhy top" not in said


def test_bad_lines_are_told_of_and_do_not_fail_the_job(machine):
    job = r'printf "busy\033[2J\n$$ 12.5 1\n" >> "$GPUWHY_SIMULATED_GPU"; sleep 1.5'
    said = " ".join(machine.run("run", "--simulate-gpu", "--", "sh", "-c", job).stderr.split())
    assert "queued no work" in said and "skipped 2 lines" in said and "\x1b" not in said


def test_it_is_off_unless_asked_for(machine):
    machine.driver({"load": "busy"})
    assert machine.text("run", "--", "sh", "-c", 'echo "${GPUWHY_SIMULATED_GPU-unset}"') == "unset\n"
    machine.environment["GPUWHY_SIMULATED_GPU"] = str(machine.write("queue", ""))
    assert json.loads(machine.run("run", "--json", "--", "true").stderr)["source"]["simulated"] is False


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--name nightly -- touch ran", "baseline"),
        ("--dcgm-exporter http://127.0.0.1:{port} -- touch ran", "real hardware"),
        ("-- ./srun touch ran", "only on this machine"),
    ],
)
def test_it_does_not_mix_with_real_hardware(machine, slow_server, words, cause):
    assert cause in machine.error("run", "--simulate-gpu", *words.format(port=slow_server).split(), status=2)
    assert not (machine.folder / "ran").exists() and not (machine.folder / "state").exists()
