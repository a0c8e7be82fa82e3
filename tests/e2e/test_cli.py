"""The command line and the JSON, which programs depend on."""

import json
import os
import pty

import pytest
from harness import GPUWHY

LOG = "timestamp, name, utilization.gpu [%]\n2026/03/01 10:00:00.000, {0}, 50 %\n2026/03/01 10:00:01.500, {0}, [N/A]\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explian"], "explian"),
        (["explain", "--for", "soon"], "not a duration"),
        (["explain", "--for", "0"], "longer than zero"),
        (["explain", "--fail-on", "info"], "warning, critical"),
        (["explain", "demo:nope"], "input-starved"),
        (["record"], "--output"),
    ],
)
def test_wrong_usage_exits_with_2_and_names_the_mistake(machine, arguments, message):
    assert message in machine.error(*arguments, status=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (bytes(range(256)) * 9, "neither text"),
        (b"Dear reader,\nthis is no log.\n", "nor a log"),
        (b"timestamp, utilization.gpu [%]\n", "no rows"),
        (b"\x1f\x8b\x08" + bytes(20), "cannot be unpacked"),
        (b"x" * (2 << 20), "longer than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_source_gets_a_one_line_reason(machine, content, message):
    error = machine.error("explain", machine.write("input", content))
    assert message in error and error.count("\n") == 1


def test_a_folder_and_a_missing_file(machine):
    assert "is a folder" in machine.error("explain", ".")
    assert "No such file" in machine.error("explain", "missing.csv")


@pytest.mark.parametrize(
    ("scenario", "level", "status"),
    [
        ("healthy", "warning", 0),
        ("input-starved", "warning", 3),
        ("input-starved", "critical", 0),
        ("hang", "critical", 3),
    ],
)
def test_fail_on(machine, scenario, level, status):
    assert machine.text("explain", f"demo:{scenario}", "--fail-on", level, status=status)


def test_the_json_has_its_published_keys(machine):
    diagnosis = machine.json("explain", "demo:input-starved")
    assert diagnosis["schema"] == 1 and {"source", "gpus", "findings", "notes"} <= set(diagnosis)
    assert {"kind", "simulated", "start", "seconds"} <= set(diagnosis["source"])
    (gpu,) = diagnosis["gpus"]
    assert {"id", "host", "index", "uuid", "name", "state", "states", "metrics"} <= set(gpu)
    assert gpu["metrics"]["utilization_ratio"] == {"mean": pytest.approx(0.3), "min": 0, "max": 1}
    assert gpu["states"] == {"waiting": 1}
    keys = {"id", "cause", "severity", "confidence", "gpus", "start", "end", "seconds_lost", "summary", "evidence"}
    assert keys | {"advice"} <= set(diagnosis["findings"][0])
    facts = diagnosis["findings"][0]["facts"]
    assert (facts["workers"], facts["idle_ratio"], facts["advised_num_workers"]) == (2, 0.7, 8)

    status = machine.json("status", "demo:input-starved")
    keys = {"id", "host", "index", "uuid", "name", "vendor", "state", "health", "metrics", "missing", "processes"}
    assert status["schema"] == 1 and keys <= set(status["gpus"][0])
    assert {"pid", "user", "command", "memory_used_bytes"} <= set(status["gpus"][0]["processes"][0])


def test_export_leaves_a_missing_value_out_and_a_formula_inert(machine):
    log = machine.write("gpu.csv", LOG.format("=cmd|' /C calc'!A0"))
    first, second = machine.export(log)
    assert (first["time"], first["utilization_ratio"], second["utilization_ratio"]) == (
        "2026-03-01T10:00:00.000",
        "0.5",
        "",
    )
    assert first["name"] == "'=cmd|' /C calc'!A0"
    first, second = map(json.loads, machine.text("export", log, "--format", "jsonl").splitlines())
    assert (first["utilization_ratio"], second["elapsed_seconds"]) == (0.5, 1.5) and "utilization_ratio" not in second


@pytest.mark.parametrize("scenario", ["checkpoint-stalls", "hang", "shared-node"])
def test_export_has_the_state_that_status_shows_at_that_time(machine, scenario):
    rows = machine.export(f"demo:{scenario}")
    changes = [row for before, row in zip(rows, rows[1:], strict=False) if before["state"] != row["state"]]
    assert changes
    for row in (*changes[:3], rows[-1]):
        status = machine.json("status", f"demo:{scenario}", "--until", f"+{float(row['elapsed_seconds']) + 0.01}s")
        assert row["state"] == next(gpu["state"] for gpu in status["gpus"] if gpu["id"] == row["gpu"])


def test_export_puts_the_state_last_and_leaves_an_unknown_one_out(machine):
    log = machine.write("gpu.csv", "index, utilization.gpu, power.draw\n0, 50, 90\n1, [N/A], 90\n")
    assert [row["state"] for row in machine.export(log)] == ["waiting", ""]
    lines = machine.text("export", log, "--format", "jsonl").splitlines()
    assert [json.loads(line).get("state") for line in lines] == ["waiting", None]
    assert list(machine.export("demo:healthy")[0])[-2:] == ["simulated", "state"]
    assert "state" not in machine.export("demo:healthy", "--rows", "processes")[0]
    unterminated = machine.text("export", "demo:healthy").rstrip("\n").encode()
    assert "may be cut" not in machine.text("explain", "-", stdin=unterminated)


def on_a_terminal(machine, *arguments, **environment):
    screen, terminal = pty.openpty()
    machine.environment.pop("NO_COLOR", None)
    machine.start(GPUWHY, *arguments, stdout=terminal, stderr=terminal, environment={"TERM": "xterm", **environment})
    os.close(terminal)
    with open(screen, "rb", buffering=0) as output:
        shown = b""
        while True:
            try:
                shown += output.read(4096)
            except OSError:  # how a terminal says that the other end has closed
                return shown


def test_colour_only_on_a_terminal_that_wants_it(machine):
    assert b"\x1b[1;33m" in on_a_terminal(machine, "explain", "demo:input-starved")
    assert b"\x1b" not in on_a_terminal(machine, "explain", "demo:input-starved", NO_COLOR="1")
    assert on_a_terminal(machine, "explain", "demo:thermal-throttling", LC_ALL="C", NO_COLOR="1").isascii()
    assert "\x1b" not in machine.text("explain", "demo:input-starved")


def test_progress_shows_on_a_terminal_only(machine):
    machine.driver({"load": "busy"})
    assert b"Watching: 1 s of 2 s" in on_a_terminal(machine, "explain", "--for", "2s")
    assert machine.run("explain", "--for", "1s").stderr == ""
