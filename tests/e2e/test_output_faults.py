"""What gpuwhy writes to: a writer that is killed, a disk that takes nothing, and a pipe that closes."""

import collections
import csv
import os
import random
import signal
import subprocess
import time

import pytest
from harness import GPUWHY, MIB, wait_until
from receivers import serve_quickly

ROWS = 900


def write_log(machine, run):
    """Its memory says which run a row is of, and its power which row."""
    rows = (f"{1772373909 + row}, 0, 90 %, {run} MiB, {100 + row / 10} W\n" for row in range(ROWS))
    header = "timestamp, index, utilization.gpu [%], memory.used [MiB], power.draw [W]\n"
    return machine.write("run.csv", header + "".join(rows))


def rows_by_run(machine, source):
    result = machine.run("export", source, status=None)
    assert result.returncode in (0, 1), result.stderr  # 1 for a file that has no whole frame yet
    runs = collections.defaultdict(list)
    for row in csv.DictReader(result.stdout.decode().splitlines()):
        runs[int(row["memory_used_bytes"]) // MIB].append(round((float(row["power_watts"]) - 100) * 10))
    return runs


@pytest.mark.bulk
def test_two_hundred_kills_lose_nothing_that_had_been_written_and_write_nothing_twice(machine):
    """Each start also repacks what the one before left, so kills fall in that too."""
    options = "--listen", "127.0.0.1:0", "--speed", "10000", "--state-dir", "kept"
    history, chance, began = machine.folder / "kept/history", random.Random(1), time.monotonic()
    machine.run("serve", write_log(machine, 0), *options)
    whole_run, written = time.monotonic() - began, {0: set(range(ROWS))}
    for run in range(1, 201):
        earlier = {path.name[:9] for path in history.iterdir()}
        writer = machine.start(GPUWHY, "serve", write_log(machine, run), *options, stderr=subprocess.DEVNULL)
        time.sleep(chance.uniform(0, whole_run))
        writer.kill()
        assert writer.wait() in (0, -signal.SIGKILL)
        new = [path for path in history.glob("*.gpuwhy") if path.name[:9] not in earlier and "summary" not in path.name]
        written[run] = {row for path in new for row in rows_by_run(machine, path)[run]}
    kept = rows_by_run(machine, history)
    assert {run: kept[run] for run in written} == {run: list(range(len(rows))) for run, rows in written.items()}
    assert any(0 < len(rows) < ROWS for rows in written.values())


@pytest.fixture
def read_only(machine):
    """For gpuwhy, the folder named disk. Permissions would not stop root."""
    (machine.folder / "disk").mkdir()
    mounted = "mount --bind disk disk && mount -o remount,bind,ro disk"
    prefix = "unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mounted + ' && exec "$@"', "sh"
    if subprocess.run([*prefix, "true"], cwd=machine.folder, capture_output=True).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    machine.prefix = prefix


@pytest.mark.parametrize("command", ["record", "report", "export"])
def test_a_read_only_disk_is_named_and_what_is_on_it_stays(machine, read_only, command):
    earlier = machine.write("disk/out", "earlier")
    message = machine.error(command, "demo:healthy", "-o", "disk/out", "--force")
    assert "disk/out" in message and "Read-only file system" in message and earlier.read_text() == "earlier"


def test_serve_goes_on_without_its_history_on_a_read_only_disk(machine, read_only):
    machine.driver({"load": "busy"})
    served = serve_quickly(machine, environment={"XDG_STATE_HOME": str(machine.folder / "disk")})
    wait_until(lambda: served.value("gpuwhy_history_ok") == 0 and "Read-only file system" in served.log())
    wait_until(lambda: served.value("gpuwhy_busy_seconds_total"))
    served.stop()


WRITERS = [
    "status --watch",
    "query --query-gpu=index --format=csv -l 1",
    "dmon",
    "pmon",
    "record -o -",
    "export demo:healthy",
    "explain demo:healthy",
]


@pytest.mark.parametrize("sigpipe", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize("command", WRITERS)
def test_a_closed_pipe_ends_the_command_and_its_sampler(machine, command, sigpipe):
    """systemd, and Python's os.system, start programs with the signal ignored."""
    machine.driver({"load": "busy"})
    reading, writing = os.pipe()
    os.close(reading)
    prepare = {"preexec_fn": lambda: signal.signal(signal.SIGPIPE, sigpipe)}
    process = machine.start(GPUWHY, *command.split(), stdout=writing, stderr=subprocess.PIPE, **prepare)
    os.close(writing)
    message = process.communicate()[1].decode()
    assert process.returncode == -signal.SIGPIPE or (process.returncode == 1 and "Broken pipe" in message), message
    still_running = "pgrep", "--session", str(process.pid), "--runstates", "D,R,S"
    wait_until(lambda: subprocess.run(still_running).returncode == 1)
