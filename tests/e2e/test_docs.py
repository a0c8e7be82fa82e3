"""The docs against the program, and the project's own checks against mistakes."""

import os
import re
import subprocess
import sys

import pytest
from harness import GPUWHY, ROOT, corpus

DOCS = ROOT / "docs"


def tool(name, *arguments):
    return subprocess.run([sys.executable, ROOT / "tools" / name, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(("kind", "example"), [("metric", "`sm_active_ratio`"), ("fact", "`advised_num_workers`")])
def test_the_reference_is_current(kind, example):
    generated = tool(f"{kind}_reference.py").stdout
    assert example in generated
    page = f"docs/reference/{kind}s.md"
    assert (ROOT / page).read_text() == generated, f"python3 tools/{kind}_reference.py > {page}"


def test_the_dashboards_are_current(machine):
    tool("dashboards.py", machine.folder)
    for name in ("fleet.json", "node.json", "job.json", "servers.json"):
        shipped = ROOT / "deploy/grafana" / name
        assert shipped.read_text() == (machine.folder / name).read_text(), "python3 tools/dashboards.py"


def catalogue():
    """The causes of each finding, by name."""
    text = (ROOT / "src/model/findings.def").read_text()
    return {
        name: re.findall(rf'^ *CAUSE\({finding}, \w+, "([^"]+)"', text, re.M)
        for finding, name in re.findall(r'^FINDING\((\w+), "([^"]+)"', text, re.M)
    }


def test_the_findings_page_has_every_finding_and_cause_and_no_other():
    entries = dict(re.findall(r"^### (\S+)\n(.*?)(?=^#|\Z)", (DOCS / "reference/findings.md").read_text(), re.M | re.S))
    assert "work-stopped" in entries and set(entries) == set(catalogue())
    for name, causes in catalogue().items():
        assert [cause for cause in causes if f"`{cause}`" not in entries[name]] == [], name


def test_every_finding_is_named_in_a_test_of_its_rule():
    """The table of what each demo gives does not count: it has no case that must stay quiet."""
    tests = "".join(path.read_text() for path in ROOT.glob("tests/unit/diagnose/*_test.cpp"))
    tests = re.sub(r"TEST\(Findings, EveryDemoGivesItsVerdictAndNoOther\).*?^\}", "", tests, flags=re.M | re.S)
    assert [name for name in catalogue() if not re.search(rf'[" ]{name}["/ (?]', tests)] == []


def test_every_fact_is_set_by_some_rule():
    facts = re.findall(r"^(?:PRIVATE_)?FACT\((\w+),", (ROOT / "src/model/facts.def").read_text(), re.M)
    rules = "".join(
        path.read_text() for folder in ("diagnose", "model") for path in ROOT.glob(f"src/{folder}/**/*.cpp")
    )
    assert len(facts) > 100 and set(facts) - set(re.findall(r"Fact::(\w+)", rules)) == set()


def test_every_test_that_the_robustness_page_names_exists():
    named = re.findall(
        r"`(\S+)`", "".join(re.findall(r"\| (`[^|]*)\|$", (DOCS / "reference/robustness.md").read_text(), re.M))
    )
    tests = "".join(
        path.read_text() for pattern in ("test_*.py", "*_test.cpp") for path in ROOT.glob(f"tests/**/{pattern}")
    )
    definitions = [f"TEST({name.replace('.', ', ')})" if "." in name else f"def test_{name}(" for name in named]
    assert len(definitions) > 40 and [definition for definition in definitions if definition not in tests] == []


@pytest.mark.parametrize("page", ["serve", "alerts", "push"])
def test_the_configurations_shown_are_good(machine, page):
    token = machine.write("token", "sesame")
    shown = re.findall(r"^```toml\n(.*?)^```", (DOCS / f"operators/{page}.md").read_text(), re.M | re.S)
    assert shown
    for text in shown:
        text = re.sub(r"token_file = .*", f'token_file = "{token}"', text)
        machine.run("serve", "--check", "--config", machine.write("shown.toml", text))


@pytest.mark.parametrize(
    "page", ["README.md", "docs/using/stacks.md", "docs/operators/history.md", "docs/using/inference.md"]
)
def test_the_demo_output_shown_is_what_the_program_prints(machine, page):
    shown = re.findall(r"^\$ gpuwhy (\w+ demo:.*?)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert shown
    for command, output in shown:
        assert output.split() == machine.text(*command.split()).split()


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
