"""The package as pip installs it into a fresh virtual environment: real PyTorch jobs, callbacks and a notebook."""

import csv
import html
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import nbclient
import nbformat
import pytest
from harness import BUILD, ROOT
from python_api import evaluate, finish, follow_the_job

pytestmark = pytest.mark.servers
JOBS = Path(__file__).with_name("jobs")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Of the binary under test, unless GPUWHY_WHEEL names one."""
    if "GPUWHY_WHEEL" in os.environ:
        return Path(os.environ["GPUWHY_WHEEL"]).resolve()
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "prefix"], check=True, capture_output=True)
    platform = sysconfig.get_platform().replace("-", "_")
    subprocess.run([sys.executable, ROOT / "python/build_backend.py", folder / "prefix", platform, folder], check=True)
    return next(folder.glob("*.whl"))


def install(machine, package, python=sys.executable):
    """The environment's bin/. It sees the tests' PyTorch, and nothing of the checkout."""
    environment = machine.folder / "venv"
    finish(machine, python, "-m", "venv", "--without-pip", "--system-site-packages", environment)
    finish(machine, python, "-m", "pip", "--python", environment / "bin/python", "install", "--no-index", package)
    shutil.copytree(JOBS, machine.folder, dirs_exist_ok=True)
    machine.environment["HF_HUB_OFFLINE"] = "1"
    follow_the_job(machine)
    return environment / "bin"


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.nightly)])
def test_the_command_and_the_api_explain_a_pytorch_job(machine, origin, request):
    if origin == "git":
        signal.alarm(3600)  # the usual limit is too short for a whole build
    programs = install(machine, request.getfixturevalue("wheel") if origin == "wheel" else f"git+{ROOT.as_uri()}")
    job = (programs / "python", "watched.py", "--transform", "0.3")
    inside = json.loads(finish(machine, programs / "gpuwhy", "run", "-o", "job.gpuwhy", "--", *job)[0])
    assert inside["binary"] == str(programs / "gpuwhy") and inside["package"].startswith(str(programs.parent))
    assert inside["finding"] == "input-starved" and "/parts.py:" in inside["where"] and inside["samples_per_second"] > 0
    outside = json.loads(finish(machine, programs / "python", "-m", "gpuwhy", "explain", "job.gpuwhy", "--json")[0])
    assert (outside["findings"][0]["id"], outside["findings"][0]["where"][0]["thread"]) == ("input-starved", "worker")


def test_it_works_on_the_oldest_python_and_from_a_target_folder(machine, wheel):
    pythons = [Path(folder, "bin/python3.9") for folder in os.environ["GPUWHY_PYTHONS"].split(":")]
    (oldest,) = filter(Path.exists, pythons)
    finish(machine, oldest, "-m", "pip", "install", "--no-index", "--target", "libraries", wheel)
    machine.environment["PYTHONPATH"] = "libraries"
    machine.driver({"load": "busy", "processes": [{"pid_file": "job.pid"}]})
    script = """
with open("job.pid", "w") as file: file.write(str(os.getpid()))
with gpuwhy.watch() as w, gpuwhy.phase("training"): time.sleep(2.5)
result = gpuwhy.explain("demo:hang").findings[0].id, w.json["gpus"][0]["python"]["version"], gpuwhy.find_binary()
"""
    assert evaluate(machine, script, oldest)[0] == ["hang", "3.9", str(machine.folder / "libraries/bin/gpuwhy")]


def test_the_example_callbacks_log_the_verdict(machine, wheel):
    python = install(machine, wheel) / "python"
    finish(machine, python, "-m", "gpuwhy.examples")
    machine.environment["PYTHONPATH"] = "gpuwhy-examples"
    output = finish(machine, python, "with_callbacks.py", "--workers", "0", "--transform", "0.3")[0]
    metrics_file, of_transformers = json.loads(output.splitlines()[-1])
    of_lightning = list(csv.DictReader((machine.folder / metrics_file).read_text().splitlines()))[-1]
    assert float(of_lightning["gpuwhy/phase/validation/seconds"]) >= 1 and output.count("augment") >= 2
    for logged, rate in ((of_lightning, "samples"), (of_transformers, "tokens")):
        assert float(logged["gpuwhy/seconds_lost/input-starved"]) > 1 and float(logged[f"gpuwhy/{rate}_per_second"]) > 5


def test_torch_compile_makes_one_graph_of_a_watched_step(machine):
    machine.environment |= {"PYTHONPATH": str(ROOT / "python"), "GPUWHY_PROGRESS": "progress"}
    script = """
import gpuwhy, torch
graphs = []

@gpuwhy.phase("scale")
def scale(batch): return batch * 2

@gpuwhy.phase("outside")
@torch.compile(fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
def train(batch):
    with gpuwhy.phase("forward"):
        batch = scale(batch)
        gpuwhy.step(samples=2)
    return batch + 1

print([train(torch.ones(1)).item() for _ in range(2)], len(graphs))
"""
    assert finish(machine, sys.executable, machine.write("job.py", script))[0] == "[3.0, 3.0] 1\n"
    assert (machine.folder / "progress").read_text().count("outside") == 2


def test_a_notebook_shows_the_report_of_its_own_cell(machine, wheel):
    python = install(machine, wheel) / "python"
    cell = """
import os, time, gpuwhy, standin_gpu
gpu = standin_gpu.Gpu()
with gpuwhy.watch() as w:
    for _ in range(8):
        gpu.launch(0.2)
        time.sleep(0.7)
w
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    client = nbclient.NotebookClient(notebook, timeout=300, startup_timeout=300)
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = str(python)
    client.km.transport, client.km.ip = "ipc", str(machine.folder / "kernel")
    home = {"IPYTHONDIR": str(machine.folder / "ipython")}
    client.execute(cwd=machine.folder, env=machine.environment | home, cleanup_kc=True)
    (shown,) = [output["data"] for output in notebook.cells[0].outputs if output.output_type == "execute_result"]
    assert "H100" in shown["text/plain"] and "\x1b" not in shown["text/plain"]
    page = html.unescape(re.search(r'sandbox="allow-scripts"[^>]* srcdoc="([^"<>]*)"', shown["text/html"])[1])
    assert page.lower().startswith("<!doctype html>") and "H100" in page and "ipykernel" in page
