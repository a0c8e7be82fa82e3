"""The terminal view, in a real terminal."""

import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
import python_job
from harness import GAPPED, GPUWHY, wait_until

pytestmark = pytest.mark.threads

PROMPT = "ready>"


class Tmux:
    """A shell in a tmux server of its own."""

    def __init__(self, machine, socket):
        self.machine = machine
        self.socket = socket

    def __call__(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.socket, *map(str, arguments)]
        options = {"env": self.machine.environment, "cwd": self.machine.folder, "encoding": "utf-8"}
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout

    def start(self, line, width=80, height=24):
        self.machine.environment.pop("NO_COLOR", None)
        shell = ["env", f"PS1={PROMPT}", "TERM=screen-256color", "HISTFILE=", "bash", "--norc", "--noediting"]
        self("new-session", "-d", "-x", width, "-y", height, *shell)
        self.sees(PROMPT)
        self.settings = self.terminal()
        self.keys(line.replace("gpuwhy", shlex.quote(GPUWHY), 1), "Enter")

    def keys(self, *keys):
        self("send-keys", *keys)

    def screen(self, *options):
        return self("capture-pane", "-p", *options)

    def sees(self, *texts, but_not=None):
        def there():
            screen = self.screen()
            return all(text in screen for text in texts) and not (but_not and but_not in screen)

        try:
            wait_until(there, 60)
        except AssertionError:
            pytest.fail(f"{texts} without {but_not} never showed:\n{self.screen()}")

    def click(self, text):
        y, line = next((y, line) for y, line in enumerate(self.screen().splitlines()) if text in line)
        self.keys("-l", f"\x1b[M {chr(33 + line.index(text))}{chr(33 + y)}")

    def terminal(self):
        modes = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag} #{pane_tty}"
        *flags, device = self("display-message", "-p", modes).split()
        return flags, subprocess.check_output(["stty", "-g", "-F", device])

    def program(self):
        return int(subprocess.check_output(["pgrep", "-P", self("display-message", "-p", "#{pane_pid}").strip()]))

    def is_restored(self, status=0):
        wait_until(lambda: self.terminal() == self.settings)
        self.keys("echo status=$?", "Enter")
        self.sees(f"status={status}\n")


@pytest.fixture
def tmux(machine):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        terminal = Tmux(machine, f"{folder}/socket")
        yield terminal
        terminal("kill-server")


def test_bare_gpuwhy_is_the_live_view_and_takes_keys_the_mouse_and_a_resize(machine, tmux):
    job = machine.start("sleep", "600")
    machine.driver({"load": GAPPED, "processes": [{"pid": job.pid}]}, {"load": "busy"})
    tmux.start("gpuwhy")
    tmux.sees("waiting", "compute-bound", "30%", "sleep 600", "iowait", "mem ")
    assert tmux.terminal() != tmux.settings and "\x1b[38;5;" in tmux.screen("-e")
    tmux.click(f"{job.pid}")
    tmux.sees("Enter details")
    tmux.keys("Enter")
    tmux.sees(f"Process {job.pid}", "GPU memory")
    tmux.keys("?", "NPage")
    tmux.sees("One busy thread")
    tmux.keys("Escape")
    tmux("resize-window", "-x", 200, "-y", 60)
    tmux.sees("Memory, 0 to", "HOST MEM")
    tmux.keys("q")
    tmux.is_restored()


def test_a_signal_is_asked_about_and_sent(machine, tmux):
    job = machine.start("env", "--default-signal=HUP", "sleep", "600")  # under nohup it would be ignored
    machine.driver({"processes": [{"pid": job.pid}, {"pid": 4190000, "foreign": True}]})
    tmux.start("gpuwhy top")
    tmux.sees("sleep 600", "not visible")
    tmux.keys("Tab", "Down", "k")
    tmux.sees("another namespace")
    tmux.keys("Up", "k")
    tmux.sees(f"Send TERM to process {job.pid}?", Path(f"/proc/{job.pid}").owner())
    tmux.keys("Enter")
    tmux.sees("No signal was sent")
    assert job.poll() is None
    tmux.keys("k", "Down", "Down", "y")
    assert job.wait(30) == -signal.SIGHUP


def test_keys_work_while_the_driver_hangs(machine, tmux):
    machine.driver({}, faults=[{"function": "nvmlInit_v2", "hang": True}])
    tmux.start("gpuwhy top")
    tmux.sees("Waiting for the first reading", "not answering")
    tmux.keys("?")
    tmux.sees("Keys", "Pause")
    tmux.keys("q", "q")
    tmux.is_restored()


def test_a_gpu_that_hangs_is_shown_beside_the_others(machine, tmux):
    machine.driver({"load": "busy"}, {}, faults=[{"function": "nvmlDeviceGetMemoryInfo_v2", "gpu": 1, "hang": True}])
    tmux.start("gpuwhy top")
    tmux.sees("compute-bound", "unresponsive", "The driver stopped responding")


def test_suspend_gives_the_terminal_back_and_fg_takes_it_again(tmux):
    tmux.start("gpuwhy top demo:hang")
    tmux.sees("SIMULATED")
    in_use = tmux.terminal()
    tmux.keys("C-z")
    tmux.sees("Stopped", but_not="SIMULATED")
    assert tmux.terminal() == tmux.settings
    tmux.keys("fg", "Enter")
    wait_until(lambda: tmux.terminal() == in_use)
    tmux.keys("End")
    tmux.sees("Findings of the whole run", "Hung")
    tmux.keys("C-c")
    tmux.is_restored()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGABRT, 128 + signal.SIGABRT)])
def test_the_terminal_is_restored_when_it_is_killed(tmux, number, status):
    tmux.start("ulimit -c 0; gpuwhy top demo:healthy")
    tmux.sees("SIMULATED")
    os.kill(tmux.program(), number)
    tmux.is_restored(status)


def test_a_recording_is_replayed_and_its_finding_can_be_jumped_to(machine, tmux):
    machine.run("record", "demo:hang", "-o", "hang.rec")
    tmux.start("gpuwhy top hang.rec")
    tmux.sees("of 0:02:30", but_not="so far")
    tmux.keys("Space", "Home", "Right", "Right")
    tmux.sees("paused", "0:00:02 of", "compute-bound")
    tmux.keys("n")
    tmux.sees("Possibly hung", "spinning")
    tmux.keys("n", "Tab", "k")
    tmux.sees("Hung", "Signals can be sent only")


def test_a_replay_shows_what_python_did(machine, tmux):
    machine.run("record", "demo:logging", "-o", "logging.rec")
    tmux.start("gpuwhy top logging.rec")
    tmux.sees("of 0:00:10", but_not="so far")
    tmux.keys("End")
    tmux.sees("Findings of the whole run", "logging    train.py:24")
    tmux.keys("Tab", "Enter")
    tmux.sees("logging 52%", "wandb.log(metrics, step=step)", "wandb/sdk/wandb_run.py:2035")


def test_a_pipe_is_followed_and_a_silent_one_does_not_keep_it_from_ending(machine, tmux):
    os.mkfifo(machine.folder / "pipe")
    tmux.start("gpuwhy top - < pipe")
    with open(machine.folder / "pipe", "w") as pipe:
        rows = "".join(f"2026/03/01 10:00:{second:02}.000, 0, 77 %\n" for second in range(60))
        print(f"timestamp, index, utilization.gpu [%]\n{rows}", end="", file=pipe, flush=True)
        tmux.sees("77%", "10:00:5", "so far")
        tmux.keys("q")
        tmux.is_restored()


def test_no_colour_no_utf8_and_a_terminal_with_no_description(tmux):
    tmux.start("NO_COLOR=1 LC_ALL=C TERM=not-installed gpuwhy top demo:shared-node")
    tmux.sees("compute-bound", "######")
    screen = tmux.screen("-e")
    assert screen.isascii() and "\x1b[38;" not in screen and "\x1b[32" not in screen


def test_a_missing_file_is_told_on_the_plain_terminal(tmux):
    tmux.start("gpuwhy top missing.csv")
    tmux.sees("cannot open missing.csv")
    tmux.is_restored(1)


def test_without_a_terminal_it_says_what_to_use(machine):
    assert "status --watch" in machine.error("top", "demo:healthy", status=2)


def test_a_python_process_is_read_while_its_gpu_has_gaps(machine, tmux):
    python_job.start(machine)
    tmux.start("gpuwhy top", 160, 40)
    tmux.sees("DOING", "job.py:5")


def test_on_a_busy_gpu_it_is_read_only_once_it_is_selected(machine, tmux):
    job = python_job.start(machine, gap=0)
    machine.driver({"load": "busy", "processes": [{"pid_file": "job.pid"}]})
    tmux.start("gpuwhy top", 160, 40)
    tmux.sees("No problem found", but_not="DOING")
    tmux.click(str(job.pid))
    tmux.sees("DOING", "gpu-wait", "job.py:14")
