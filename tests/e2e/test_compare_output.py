"""`compare` as text and as Markdown."""

import re

from harness import corpus

DEMOS = ("demo:input-starved", "demo:healthy")


def log(machine, name, idle, busy):
    values = [0] * idle + [97] * busy + [0] * idle
    rows = (f"2026/01/01 00:{i // 60:02}:{i % 60:02}.000, {value}\n" for i, value in enumerate(values))
    return machine.write(name, "timestamp, utilization.gpu [%]\n" + "".join(rows)).name


def test_markdown_says_what_the_text_says(machine):
    text, markdown = machine.text("compare", *DEMOS), machine.text("compare", *DEMOS, "--format", "markdown")
    assert markdown.startswith(f"**{machine.json('compare', *DEMOS)['summary']}**\n\n- **A (before):** demo:input")
    assert markdown.count("SIMULATED") == 2 and re.search(r"^- \*\*Gone:\*\* .*input-starved", markdown, re.M)
    _, rule, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", markdown, re.M))
    assert ["Utilization", "30%", "100%", "+70 points", ""] in rows and {len(row) for row in rows} == {len(rule)}
    assert [row for row in rows if " ".join(row).strip() not in " ".join(text.split())] == []


def test_markdown_keeps_the_exit_status_and_refuses_a_second_format(machine):
    assert "B is worse" in machine.text(
        "compare", *DEMOS[::-1], "--format", "markdown", "--fail-on", "warning", status=3
    )
    assert machine.text("compare", *DEMOS, "--format", "json") == machine.text("compare", *DEMOS, "--json")
    assert "different formats" in machine.error("compare", *DEMOS, "--format", "markdown", "--json", status=2)
    assert "text, markdown, json" in machine.error("compare", *DEMOS, "--format", "html", status=2)


def test_names_stay_text_in_markdown(machine):
    name = "<img src=x>|[a](b) @team #12 `c`\n# d"
    odd = machine.write(f"{name}.csv", "name, utilization.gpu\n" + "<b>*GPU*|, 99\n" * 9).name
    markdown = machine.text("compare", odd, "demo:healthy", "--format", "markdown")
    unescaped = re.sub(r"\\.|&#8288;", "~", markdown)
    assert "img src" in markdown and "The hardware differs" in markdown
    assert not re.search(r"<|\[|`|@\w|#|\*GPU", unescaped)


def test_the_averages_say_which_part_of_each_run_they_cover(machine):
    padded, busy = log(machine, "a.csv", idle=10, busy=30), log(machine, "b.csv", idle=0, busy=40)
    once = machine.write("once.csv", "utilization.gpu\n50\n")
    for form in ("text", "markdown"):
        output = machine.text("compare", padded, busy, "--format", form)
        assert "cover 30 s of the 50 s in A, and all 40 s in B. They leave out the time before the first" in output
    assert "cover a single reading in A, and all 40 s in B.\n" in machine.text("compare", once, busy)
    assert "did no work" not in machine.text("compare", padded, busy)
    assert "GPUs in A, and 1 of 1 in B" in machine.text("compare", "demo:unused-gpu", "demo:healthy")


def test_points_are_the_difference_of_the_shares_as_shown(machine):
    rows = re.findall(r"(\d+)% +(\d+)% +([+-]\d+) point", machine.text("compare", *DEMOS))
    assert len(rows) == 4 and all(int(b) - int(a) == int(points) for a, b, points in rows)


def test_a_run_that_finished_is_better_than_one_that_crashed(machine):
    for name, ending in (("crashed", "exit 1"), ("finished", "exit 0"), ("stopped", "kill -TERM $$")):
        machine.run("run", "--simulate-gpu", "-o", f"{name}.gpuwhy", "--", "sh", "-c", ending, status=None)

    def compare(a, b):
        result = machine.json("compare", f"{a}.gpuwhy", f"{b}.gpuwhy")
        assert "gpuwhy run -o" not in str(result["notes"])
        return result["outcome"], result["summary"]

    assert compare("crashed", "finished") == ("better", "B is better: it finished, and A failed with exit status 1.")
    assert compare("finished", "crashed")[0] == "worse"
    assert compare("crashed", "crashed")[0] == compare("stopped", "finished")[0] == "undecided"
    with_a_log = machine.text("compare", "crashed.gpuwhy", log(machine, "b.csv", idle=0, busy=40))
    assert "A failed, and B does not show whether it finished" in with_a_log and "record B with" in with_a_log


def test_real_logs_with_unused_gpus_say_how_many_were_averaged(machine):
    logs = (corpus() / f"smi-table/loop-moe-{kind}Offload.txt" for kind in ("cpu", "no"))
    assert re.search(r"74% +45%.*cover 1 of 4 GPUs in A, and 1 of 4 in B", machine.text("compare", *logs), re.S)
