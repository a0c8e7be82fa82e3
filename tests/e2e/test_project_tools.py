"""The scorecard, the dashboards and the include rule, which tools/ makes and checks."""

import os
import subprocess
import sys

import pytest
from harness import GPUWHY, ROOT, corpus

DOCS = ROOT / "docs"


def tool(name, *arguments):
    return subprocess.run([sys.executable, ROOT / "tools" / name, *arguments], capture_output=True, text=True)


def test_the_dashboards_are_current(machine):
    tool("dashboards.py", machine.folder)
    for name in ("fleet.json", "node.json", "job.json", "servers.json"):
        shipped = ROOT / "deploy/grafana" / name
        assert shipped.read_text() == (machine.folder / name).read_text(), "python3 tools/dashboards.py"


@pytest.mark.bulk
def test_the_scorecard_is_current():
    corpus()
    result = tool("score.py", "--gpuwhy", GPUWHY)
    assert result.returncode == 0 and result.stdout.startswith("| Finding"), result.stderr
    assert result.stdout in (DOCS / "reference/accuracy.md").read_text(), (
        "paste the output of ./dev score into docs/reference/accuracy.md"
    )


def test_the_scorecard_counts_misses_and_false_alarms(machine):
    labels = machine.write("labels.tsv", "source\toptions\texpected\twrong\ndemo:hang\t\tmemory-leak\t\n")
    result = tool("score.py", "--gpuwhy", GPUWHY, "--labels", labels, "--recordings", os.devnull)
    assert "| hang |  |  |  | 0 / 0 / 1 |" in result.stdout and "| memory-leak |  |  |  | 0 / 1 / 0 |" in result.stdout


def test_the_scorecard_counts_a_false_healthy_apart(machine):
    rows = "demo:healthy\t\thang\t\ndemo:memory-bound\t\tmemory-bound healthy?\t\n"
    labels = machine.write("labels.tsv", "source\toptions\texpected\twrong\n" + rows)
    result = tool("score.py", "--gpuwhy", GPUWHY, "--labels", labels, "--recordings", os.devnull)
    assert "| False healthy | 0 | 0 | 0 | 1 |" in result.stdout


@pytest.mark.parametrize(
    ("include", "problem"),
    [('"view/json/json.h"', "may not include"), ("<unistd.h>", "only os/posix/"), ("<ctime>", "only os/posix/")],
)
def test_the_include_rule_refuses(machine, include, problem):
    machine.write("src/CMakeLists.txt", (ROOT / "src/CMakeLists.txt").read_text())
    machine.write("src/diagnose/new.cpp", f'#include "model/sample.h"\n#include {include}\n')
    result = tool("check_includes.py", machine.folder / "src")
    assert result.returncode == 1 and problem in result.stdout and result.stdout.count("\n") == 1


def test_two_types_of_one_name_are_refused(machine):
    machine.write("src/CMakeLists.txt", (ROOT / "src/CMakeLists.txt").read_text())
    for path in ("src/app/one.h", "src/view/other.h"):
        machine.write(path, "namespace gpuwhy {\nclass Board {};\n}\n")
    assert "gpuwhy::Board is also in" in tool("check_includes.py", machine.folder / "src").stdout
