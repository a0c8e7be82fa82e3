"""The manual against the program."""

import re
from pathlib import Path

import pytest
import refresh_docs
from harness import GPUWHY, ROOT
from manual import console, markdown
from manual.commands import Program
from manual.findings import catalogue, entries

DOCS = ROOT / "docs"
every_page = pytest.mark.parametrize("page", markdown.pages(), ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def program():
    return Program(Path(GPUWHY))


@every_page
def test_the_page_is_current(page, program, tmp_path):
    fresh = refresh_docs.refreshed(page, program, tmp_path)
    assert page.read_text() == fresh, f"run python3 tools/refresh_docs.py --gpuwhy {GPUWHY}"


@every_page
def test_the_commands_shown_work(page, program, tmp_path):
    """Those that need a GPU, a job or a network are only checked against the program's options."""
    for lines in markdown.blocks(page.read_text(), "console"):
        program.commands_in(console.typed_in(lines))
    for lines in markdown.blocks(page.read_text(), "sh", "bash"):
        for command, stands_alone in program.commands_in(lines):
            if stands_alone and program.can_run(command, tmp_path):
                program.run(command, tmp_path, on_terminal=False)


def test_every_link_leads_somewhere():
    others = [
        path for pattern in ("*.md", "lab/*.md", "tests/*/*.md", "examples/**/*.md") for path in ROOT.glob(pattern)
    ]
    links = {str(page): markdown.broken_links(page) for page in {*markdown.pages(), *others}}
    assert {page: broken for page, broken in links.items() if broken} == {}


def test_every_finding_has_its_demo_and_its_causes():
    described = entries((DOCS / "reference/findings.md").read_text())
    assert "work-stopped" in described and described.keys() == catalogue().keys()
    for name, finding in catalogue().items():
        assert f"$ gpuwhy explain demo:{name}\n" in described[name]
        assert [cause for cause in finding.causes if f"`{cause}`" not in described[name]] == [], name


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
