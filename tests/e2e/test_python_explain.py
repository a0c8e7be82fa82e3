"""gpuwhy.explain(), and what its result holds."""

import json
import pickle
import re
import shutil
import signal
import sys

import pytest
from harness import BUILD, ROOT
from python_api import finish, use_checkout

import gpuwhy


@pytest.fixture(autouse=True)
def here(machine, monkeypatch):
    use_checkout(machine)
    monkeypatch.chdir(machine.folder)
    for name in ("PATH", "LC_ALL", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, machine.environment[name])


def test_it_has_what_the_command_gives(machine, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # as in a notebook
    result = gpuwhy.explain("demo:slow-transform", price=3)
    assert result.json == machine.json("explain", "demo:slow-transform", "--price", "3")
    assert f"{result}\n" == machine.text("explain", "demo:slow-transform", "--price", "3")
    assert result.to_html() == machine.text("report", "demo:slow-transform", "--price", "3", "-o", "-")

    (finding,), (gpu,) = result.findings, result.gpus
    assert (result.verdict, result.error, finding.id, finding.cause) == ("problem", None, "input-starved", "loader-cpu")
    assert finding.facts["advised_num_workers"] == 8 and finding.gpus == [gpu.id]
    assert (finding.where[0].function, finding.where[0].line, finding.where[0].rank) == ("decode", 31, None)
    assert (gpu.index, gpu.verdict, gpu.utilization) == (0, "problem", 0.3)
    assert pickle.loads(pickle.dumps(result)).findings == result.findings


def test_options_become_flags():
    assert [gpu.index for gpu in gpuwhy.explain("demo:straggler", gpu=[0, 2], price=None).gpus] == [0, 2]
    assert gpuwhy.explain("demo:hang", duration="20s", no_stacks=True).json["source"]["seconds"] == 20


@pytest.mark.parametrize("name", ["-f", "--help", "a b; $(c).csv", "größe.csv"])
def test_a_name_is_only_a_name(machine, name):
    shutil.copy(next((ROOT / "tests/logs").glob("nvidia-smi-csv*")), machine.folder / name)
    assert gpuwhy.explain(name).json == gpuwhy.explain([machine.folder / name]).json


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [("missing.csv", {}, "missing.csv"), ("", {}, "empty"), ([], {}, "empty"), ("demo:hang", {"prise": 3}, "--prise")],
)
def test_bad_input_names_its_cause(source, options, cause):
    with pytest.raises(gpuwhy.GpuwhyError, match=cause):
        gpuwhy.explain(source, **options)


def test_the_dict_is_flat_and_leaves_out_what_is_unknown(machine):
    flat = gpuwhy.explain("demo:slow-transform", price=3).to_dict()
    assert flat["gpuwhy/verdict"] == "problem" and flat["gpuwhy/where"].endswith("dataset.py:31")
    assert (flat["gpuwhy/problem"], flat["gpuwhy/seconds_lost/input-starved"]) == (1, 7)
    assert (flat["gpuwhy/gpu0/utilization_ratio"], flat["gpuwhy/cost/per_hour"]) == (0.3, 3)
    assert gpuwhy.explain("demo:healthy").to_dict(prefix="")["problem"] == 0

    log = machine.write("memory.csv", "timestamp, memory.used [MiB]\n2026/01/01 00:00:00.000, 900 MiB\n")
    result = gpuwhy.explain(log)
    assert (result.verdict, result.gpus[0].utilization) == ("inconclusive", None)
    assert not [key for key in result.to_dict() if "utilization" in key or "problem" in key]


@pytest.mark.parametrize("demo", ["hang", "straggler", "gpu-lost", "job-failed", "server-saturated"])
def test_the_numbers_suit_mlflow(demo):
    result = gpuwhy.explain(f"demo:{demo}")
    assert json.loads(json.dumps(result.to_dict())) == result.to_dict()
    numbers = result.to_dict(numbers_only=True)
    assert numbers["gpuwhy/warnings"] >= 1 and {type(value) for value in numbers.values()} <= {int, float}
    assert all(re.fullmatch(r"[\w/-]+", key) for key in numbers)


def test_a_saved_report_is_private(machine):
    result = gpuwhy.explain("demo:healthy")
    result.save_report("report.html")
    saved = machine.folder / "report.html"
    assert saved.read_text(encoding="utf-8") == result.to_html() and saved.stat().st_mode & 0o077 == 0


def test_the_module_is_the_command_and_passes_on_no_ignored_signal(machine):
    job = ("run", "--", "sh", "-c", "grep SigIgn /proc/self/status; exit 7")
    ignored = int(finish(machine, sys.executable, "-m", "gpuwhy", *job, status=7)[0].split()[1], 16)
    assert not ignored & (1 << signal.SIGPIPE - 1 | 1 << signal.SIGXFSZ - 1)
    assert gpuwhy.find_binary() == str(BUILD / "gpuwhy")


def test_the_examples_are_copied_once(machine):
    finish(machine, sys.executable, "-m", "gpuwhy.examples")
    edited = machine.folder / "gpuwhy-examples/lightning_callback.py"
    assert edited.read_text() == (ROOT / "examples" / edited.name).read_text()
    edited.write_text("mine")
    assert "exists already" in finish(machine, sys.executable, "-m", "gpuwhy.examples", status=1)[1]
    assert edited.read_text() == "mine"
