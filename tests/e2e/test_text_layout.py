"""The text commands on a terminal of 80 columns, and the figures that one text must agree on."""

import os
import pty
import re
import termios

import pytest
from harness import GPUWHY, ROOT, corpus
from procfs import add_process, listed

COLUMNS = 80
LOGS = ROOT / "tests/logs"
STORED = ROOT / "tests/recordings/stored-1"
COMMAND = re.compile(r" *['(]?(sudo|echo|gpuwhy [a-z]+ .*-|nvidia-smi -|gdb -)")
AT_WORK = "from the first work to the last"


def on_a_terminal(machine, *arguments):
    """Its output, once every line is seen to fit. A word or a command may be longer, so that it can be copied."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, COLUMNS))
    with open(os.devnull, "w") as messages:
        machine.start(GPUWHY, *arguments, stdout=terminal, stderr=messages, environment={"NO_COLOR": "1"})
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as output:
        while True:
            try:
                shown += output.read(65536)
            except OSError:  # how a terminal says that the other end has closed
                break
    text = shown.decode().replace("\r", "")
    for line in text.splitlines():
        assert len(line) <= COLUMNS or len(line.split()) == 1 or COMMAND.match(line), f"{arguments}:\n{text}"
    return text


def unwrapped(text):
    return " ".join(text.split())


def test_a_suggested_command_stays_on_one_line(machine):
    log = machine.write("gpu.csv", "utilization.gpu [%]\n" + "95\n0\n0\n0\n" * 40)
    assert re.search(
        r"^ +nvidia-smi -lms 200 --format=csv --query-gpu=\S+$", on_a_terminal(machine, "explain", log), re.M
    )
    for demo in ("demo:gpu-fault", "demo:hang", "demo:power-capped"):
        commands = re.findall(r": ((?:sudo|gpuwhy|nvidia-smi) .*?)\.?$", machine.text("explain", demo), re.M)
        shown = on_a_terminal(machine, "explain", demo)
        assert commands and [command for command in commands if command not in shown] == []


def test_a_summary_agrees_in_number_with_its_gpus(machine):
    for demo in ("demo:unused-gpu", "demo:hang"):
        several = [one["summary"] for one in machine.json("explain", demo)["findings"] if len(one["gpus"]) > 1]
        assert several and not re.search(r"\b(the|this) GPU\b", " ".join(several), re.I)
    assert "the GPU sits idle" in machine.text("explain", "demo:input-starved")


def test_figures_that_leave_out_a_slow_start_say_so(machine):
    text = machine.text("explain", "demo:compile")
    assert "No problem found after the slow start." in text and re.search(rf"Python .*\({AT_WORK}\)", text)
    assert AT_WORK not in machine.text("explain", "demo:input-starved")


def test_status_of_a_file_says_that_it_shows_the_last_moment(machine):
    log = machine.write("gpu.csv", "gpu_util\n" + "95\n" * 119 + "0\n")
    result = machine.run("status", log)
    assert re.search("only the last moment.*gpuwhy explain", result.stderr) and b"moment" not in result.stdout
    assert "gpuwhy: gpuwhy" not in result.stderr
    assert "moment" not in machine.run("status", machine.write("once.csv", "gpu_util\n95\n")).stderr


def check_busy_figures(text):
    """Each of a lone GPU's busy shares is a labelled one. Returns how many were compared."""
    text = unwrapped(text)
    row = re.search(rf" Utilization [▁-█ ]*(\d+)%(?: overall; (\d+)% {AT_WORK})?", text)
    if not row:
        return 0
    at_work = int(row[2] or row[1])
    assert row[1] != row[2], text
    busy = re.findall(r"(?::|it is|It reads|Efficiency) busy (\d+)% of the time", text)
    assert {int(share) for share in busy} <= {at_work}, text
    assert not row[2] or "Efficiency busy" not in text, text
    idle = re.findall(r"(?<!, )the GPU \w+ idle (\d+)% of the time", text)
    for share in idle:
        is_labelled = f"The {share}% is measured" in text or re.search("In total, |in all, |The figures are", text)
        assert abs(100 - int(share) - at_work) <= 1 or is_labelled, text  # each is rounded
    return len(busy) + len(idle)


def demos(machine):
    return [
        f"demo:{name}"
        for name in machine.error("explain", "demo:?", status=None).rpartition(": ")[2].replace(",", "").split()
    ]


def test_every_demo_fits_and_has_one_busy_figure(machine):
    assert sum(check_busy_figures(on_a_terminal(machine, "explain", demo)) for demo in demos(machine)) > 60


@pytest.mark.bulk
def test_every_real_log_fits_and_has_one_busy_figure(machine):
    folders = ("smi-csv", "smi-table", "smi-dmon", "smi-q", "dcgmi-dmon", "known-cause", "home-made", "other-tools")
    logs = [path for folder in folders for path in sorted((corpus() / folder).iterdir())]
    assert sum(check_busy_figures(on_a_terminal(machine, "explain", log)) for log in logs) > 30


def test_a_run_that_starts_and_ends_idle_labels_its_two_busy_figures(machine):
    machine.driver({"load": {"activity_file": "steps"}, "processes": [{"pid_file": "job.pid"}]})
    job = 'mark() { echo "$1 $(date +%s.%N)" >> steps; }; echo $$ > job.pid; sleep 1.5; mark start; sleep 4; mark end'
    text = machine.run("run", "--", "sh", "-c", job).stderr
    assert AT_WORK in text and check_busy_figures(text) == 2, text


def test_checkpoints_count_against_the_busy_share(machine):
    diagnosis = machine.json("explain", "demo:checkpoint-stalls")
    assert "busy 93% of the time" in machine.text("explain", "demo:checkpoint-stalls")
    assert diagnosis["efficiency"]["busy_ratio"] == pytest.approx(0.93, abs=0.01)


def test_the_heading_of_a_log_with_a_gap_gives_its_span(machine):
    rows = [f"2025/01/01 {hour}:00:{second:02}.000, 0, 90 %\n" for hour in (10, 13) for second in range(30)]
    log = machine.write("log.csv", "timestamp, index, utilization.gpu [%]\n" + "".join(rows))
    heading = machine.text("explain", log).splitlines()[0]
    assert re.search(r"2025-01-01 10:00:00 to 2025-01-01 13:00:29 \(3 h, with readings for \d\d s of it\)", heading)


@pytest.mark.parametrize("options", [[], ["--format", "markdown"]])
def test_alike_findings_are_told_once_and_name_every_job(machine, options):
    source = STORED / "summaries-one-machine"
    hangs = [found for found in machine.json("explain", source)["findings"] if found["id"] == "hang"]
    text = machine.text("explain", source, *options)
    # Three are of one GPU each. The other three name the GPU that the rest wait for, and are told in full.
    assert len(hangs) == 6 and text.count("critical, high confidence") == 4 and "Also" in text
    for pid in (10, 20, 30):
        assert f"(pid {pid})" in text and f"--pid {pid}" in text


def test_status_fits_with_long_names_and_commands_and_a_pipe_has_a_line_for_each_gpu(machine):
    command = "python train.py " + " ".join(f"--option-{number} value" for number in range(20))
    add_process(machine, 7, command, cgroup="/system.slice/slurmstepd.scope/job_4711/step_0/user/task_0")
    name = "RTX PRO 6000 Blackwell Max-Q"
    for count in (1, 8):
        machine.driver(*[{"name": f"NVIDIA {name}", "load": "busy", "processes": [listed(7)]}] * count)
        text = on_a_terminal(machine, "status", "--sysroot", "root")
        assert name in text and "Widen" not in text
        assert len(re.findall(r"^\d +compute-bound +100% .* W +\d+ °C$", text, re.M)) == count, text
        assert len(re.findall(r"^\d +7 .* slurm 4711.0 .* python train.py --option-0 ", text, re.M)) == count, text
        rows = machine.text("status", "--sysroot", "root").splitlines()[1:]
        assert len(rows) == count and all(name in row and "°C" in row and "(pid 7)" in row for row in rows)


@pytest.mark.parametrize(
    ("source", "part"),
    [
        (LOGS / "nvidia-smi-table.mig.txt", "split by MIG"),
        (LOGS / "dcgm-exporter.mig.prom", "split by MIG"),
        (STORED / "jobs-on-two-machines.gpuwhy", "docker 3f2a9c1b7d4e"),
        (STORED / "prometheus.gpuwhy", "node010"),
        ("demo:two-servers", "vLLM on 127.0.0.1:8001"),
        ("demo:shared-node", "slurm 4712"),
    ],
    ids=["mig", "mig-scrape", "two-machines", "fleet", "servers", "shared"],
)
def test_the_other_text_commands_fit(machine, source, part):
    assert part in on_a_terminal(machine, "status", source)
    assert "Memory errors" in on_a_terminal(machine, "status", "--all", source)
    assert on_a_terminal(machine, "explain", source, "--price", "3")
    on_a_terminal(machine, "usage", source, "--by", "user,job,cause", "--price", "3")


def test_topo_and_doctor_fit_with_sixteen_gpus(machine):
    machine.driver(*[{"model": "a100"}] * 16)
    text = on_a_terminal(machine, "topo")
    assert text.count(" X") == 16 and text.count("\nGPU15 ") == 3, text  # its place, and a row in each of two tables
    assert "Found " in on_a_terminal(machine, "doctor")
