"""The tools that keep the manual true, on pages with mistakes in them."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import GPUWHY, ROOT
from manual import PageError, console, figures, findings, markdown
from manual.commands import Program


@pytest.fixture(scope="module")
def program():
    return Program(Path(GPUWHY))


@pytest.fixture
def constants(monkeypatch):
    source = """constexpr double kShare = 0.035; constexpr double kHeld = 1.5 * kGiB;
        constexpr Duration kLong = 2 * 30min; const Duration kLong = local;
        constexpr double kRate = 20e6; constexpr double kRest = 1 - kShare; size_t queue = size_t{4} << 20;
        constexpr int kMany = 65'536; constexpr int kTwice = 1; constexpr int kTwice = 2;"""
    real = figures.source_of
    monkeypatch.setattr(figures, "source_of", lambda file: source if file == "rule" else real(file))


@pytest.mark.parametrize(
    ("stale", "of", "fresh"),
    [
        ("9%", "rule.kShare", "3.5%"),
        ("9%", "rule.kRest", "96.5%"),
        ("9 MiB", "rule.kHeld", "1,536 MiB"),
        ("1,000 GiB", "rule.kHeld", "1.5 GiB"),
        ("9 hours", "rule.kLong", "1 hour"),
        ("1 minute", "rule.kLong / 2", "30 minutes"),
        ("9 MB/s", "rule.kRate", "20 MB/s"),
        ("9 MiB", "rule.queue", "4 MiB"),
        ("9", "rule.kMany", "65,536"),
    ],
)
def test_a_figure_takes_its_constant_in_the_unit_of_the_text(constants, stale, of, fresh):
    assert figures.refreshed(f"From {stale}<!-- {of} --> on.") == f"From {fresh}<!-- {of} --> on."


@pytest.mark.parametrize(
    "text",
    [
        "9%<!-- rule.kGone -->",
        "9%<!-- gone.kShare -->",
        "9<!-- rule.kTwice -->",
        "9 weeks<!-- rule.kLong -->",
        "9<!-- a b -->",
    ],
)
def test_a_figure_that_cannot_be_worked_out_is_an_error(constants, text):
    with pytest.raises(PageError):
        figures.refreshed(text)


def test_code_and_other_comments_are_no_figures():
    text = "Write `9%<!-- file.kName -->`.\n\n<!-- A note. -->\n\n```text\n9%<!-- file.kName -->\n```\n"
    assert figures.refreshed(text) == text


def test_the_table_of_findings_has_the_catalogues_columns():
    row = findings.Finding(
        ", Gaps, .needs = Utilization | Counters, .needs_time = 2500ms, .alert = under_load_for(1min)", []
    )
    assert (row.needs(), row.alert()) == ("utilization, activity counters, for 2.5 s", "After 1 minute")
    with pytest.raises(PageError, match="memory-leak"):
        findings.refreshed("### hang\n")


OUTPUT = [
    "heading",
    "",
    "It is slow now.",
    "Why: the disk",
    "Try: a cache",
    "",
    "Power 300 W",
    "Memory 4 GiB",
    "",
    "Note",
]


@pytest.mark.parametrize(
    ("shown", "fresh"),
    [
        ([], OUTPUT),
        (["stale"], OUTPUT),
        (["old", "", "Reworded altogether", "", "..."], [*OUTPUT[:6], "..."]),
        (["...", "Power 250 W", "Memory 3 GiB", "..."], ["...", *OUTPUT[6:8], "..."]),
        (["heading", "...", "", "Notes"], ["heading", "...", "", "Note"]),
    ],
)
def test_an_excerpt_keeps_its_shape(shown, fresh):
    assert console.excerpt(OUTPUT, shown) == fresh
    assert console.excerpt(OUTPUT, fresh) == fresh


def test_the_command_refreshes_a_stale_page_and_then_leaves_it(machine):
    typed = ["$ gpuwhy record demo:healthy -o a.gpuwhy", "$ gpuwhy explain a.gpuwhy \\\n  --json | head -1"]
    page = machine.write("page.md", "```console\n" + "\nstale\n".join(typed) + "\n```\n")
    refresh = [sys.executable, ROOT / "tools/refresh_docs.py", "--gpuwhy", GPUWHY, page]
    assert "Refreshed" in subprocess.check_output(refresh, text=True)
    assert "stale" not in page.read_text() and "head -1\n{" in page.read_text()
    assert subprocess.check_output(refresh, text=True) == ""


def test_a_command_that_fails_is_not_pasted_in(program, tmp_path):
    with pytest.raises(PageError, match="--price"):
        console.refreshed("```console\n$ gpuwhy explain demo:healthy --price much\n```\n", program, tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "gpuwhy",
        "gpuwhy explain",
        "gpuwhy explain --job demo:healthy",
        "gpuwhy explain missing.log",
        "gpuwhy explain demo:healthy http://127.0.0.1:1",
        "gpuwhy explain demo:healthy --metrics-url 127.0.0.1:1",
        "gpuwhy status demo:healthy --watch",
        "gpuwhy serve demo:healthy",
        "gpuwhy top demo:healthy",
        "gpuwhy run -- true",
        "gpuwhy report demo:healthy -o ../out.html",
        "gpuwhy explain demo:healthy | sh",
        "gpuwhy explain demo:healthy; true",
        "sudo gpuwhy explain demo:healthy",
    ],
)
def test_what_needs_more_than_a_demo_is_never_run(program, monkeypatch, tmp_path, line):
    monkeypatch.setattr(program, "run", lambda *_, **__: pytest.fail("it was run"))
    with pytest.raises(console.CannotRun):
        console.output_of(line, program, tmp_path)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("gpuwhy explian", "no command explian"),
        ("sudo gpuwhy explain --fro 2m  # longer", "no option --fro"),
        ("gpus=$(gpuwhy pick --most 2) && python train.py", "no option --most"),
        ("ssh node1 gpuwhy status \\\n  --everything", "no option --everything"),
        ("dmesg | A=1 ~/bin/gpuwhy explain - --format=pdf", "--format takes one of"),
        ("gpuwhy serve demo:nothing", "no demo:nothing"),
    ],
)
def test_a_wrong_command_is_found(program, line, problem):
    with pytest.raises(PageError, match=problem):
        program.commands_in(line.splitlines())


def test_other_programs_and_the_jobs_own_flags_are_not_checked(program):
    lines = ["pip install gpuwhy --no-index", "gpuwhy run -o a -- python train.py --epochs 3 2> gpuwhy"]
    assert [(command.name, command.flags) for command, _ in program.commands_in(lines)] == [("run", {"-o": "a"})]


def test_broken_links_are_found(machine):
    machine.write("other.md", "# MFU, HFU and `[mbu]`\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    good = ["other.md#mfu-hfu-and-mbu", "other.md#twice-1", "#here", "https://example.com/gone.md"]
    bad = ["gone.md", "other.md#comment", "#twice"]
    page = machine.write("page.md", "# Here\n`[code](gone)`\n" + " ".join(f"[a]({link})" for link in good + bad))
    assert markdown.broken_links(page) == bad
