"""One figure has one value in an output, or its label says why there are two."""

import json
import re
from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from harness import corpus

HEADER = "timestamp, index, utilization.gpu [%], memory.used [MiB]\n"
UNITS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "day": 86400, "days": 86400}
LENGTH = r"[\d.]+ (?:ms|s|min|h|days?)\b"
CLOCK = r"(\d{4}-\d\d-\d\d [\d:]+)(?: UTC)?"


def log(machine, readings, name="log.csv"):
    """Each reading is its second, and then each GPU's utilization and MiB of memory."""
    rows = [
        f"{datetime(2025, 1, 1, 10) + timedelta(seconds=second):%Y/%m/%d %H:%M:%S.%f}, {gpu}, {load} %, {memory} MiB\n"
        for second, *gpus in readings
        for gpu, (load, memory) in enumerate(gpus)
    ]
    return machine.write(name, HEADER + "".join(rows))


def explained(machine, *arguments):
    return " ".join(machine.text("explain", *arguments).split())


def document(machine, *arguments):
    machine.run(*arguments, "page.html", "--force")
    page = (machine.folder / "page.html").read_text()
    return json.JSONDecoder().raw_decode(page, page.index('{"version"'))[0]


def reported(machine, *arguments):
    return document(machine, "report", *arguments, "-o")["runs"][0]


def check_length(text, seconds, slack=1):
    number, unit = re.match(LENGTH, text)[0].split()
    digit = 1 if float(number) >= 10 else 0.1
    assert abs(float(number) * UNITS[unit] - seconds) <= digit * UNITS[unit] / 2 + slack, (text, seconds)


def column(table, title):
    return [row[table["header"].index(title)]["text"] for row in table["rows"]] if table["rows"] else []


def check_times(run):
    """Each length is the difference of the times beside it. Returns how many were compared."""
    lengths = []
    if found := re.match(rf"{CLOCK} to {CLOCK} \(({LENGTH})", run["heading"][-1]):
        lengths.append(
            (found[3], (datetime.fromisoformat(found[2]) - datetime.fromisoformat(found[1])).total_seconds())
        )
    phases = [time["spells"][0] for time in run["phases"]["times"]]
    lengths += zip(column(run["phases"], "Length"), [phase["to"] - phase["from"] for phase in phases], strict=True)
    for earlier, later in pairwise(phases):
        assert abs(later["from"] - earlier["to"]) < 1
    if phases:
        assert phases[0]["from"] >= run["history"]["first_reading"] - 1.5
    for seen, time in zip(column(run["processes"], "Seen for"), run["processes"]["times"], strict=True):
        assert time["spells"][0]["from"] == time["first"]  # or a zoom that ends before it would list it
        if not seen.startswith("one reading"):
            lengths.append((seen, time["spells"][-1]["to"] - time["first"]))
    for text, seconds in lengths:
        check_length(text, seconds)
    return len(lengths)


def test_a_coarse_log_starts_at_its_first_reading(machine):
    loads = [0] * 5 + [100] * 5 + [0] * 5 + [100] * 5
    source = log(machine, [(60 * i, (load, 90 * load)) for i, load in enumerate(loads)])
    text = explained(machine, source)
    assert "10:00:00 to 2025-01-01 10:19:00 (19 min; the readings cover 20 min)" in text
    assert "0:00:00 idle 4 min readings cover 5 min 0:04:00 steady 5 min" in text
    assert "The first reading stands for the 60 s before it" in text
    assert check_times(reported(machine, source)) == 5


def test_a_timeline_shows_the_holes_in_a_log(machine):
    parts = [(range(60), 100), (range(600, 660), 40), (range(1200, 1260), 40)]
    source = log(machine, [(second, (load, 9000)) for seconds, load in parts for second in seconds])
    text = explained(machine, source)
    assert "0:01:00 no readings 9 min 0:10:00 partly busy 11 min 40% busy readings cover 2 min" in text
    assert check_times(reported(machine, source)) == 4


def test_a_pause_is_as_long_in_the_timeline_as_in_the_finding(machine):
    source = log(machine, [(second, (0, 0) if 21 <= second < 101 else (100, 9000)) for second in range(130)])
    text = explained(machine, source)
    assert "The longest pause is 80 s" in text
    assert "0:00:00 steady 21 s 100% busy 0:00:21 idle 80 s 0:01:41 steady 29 s 100% busy" in text


@pytest.mark.parametrize("demo", ["long-run", "checkpoint-stalls", "slow-start"])
def test_a_demos_lengths_match_its_times(machine, demo):
    assert check_times(reported(machine, f"demo:{demo}")) > 0


@pytest.mark.parametrize("name", ["loop-hstu.txt", "loop-slurm.log", "loop-erag.log"])
def test_a_real_logs_lengths_match_its_times(machine, name):
    assert check_times(reported(machine, corpus() / "smi-table" / name)) > 0


def test_processes_that_take_turns_are_counted_alike_everywhere(machine):
    logs = corpus() / "smi-table"
    assert "python (pid 3794277) and 1 other" in explained(machine, logs / "loop-slurm.log")
    run = reported(machine, logs / "loop-erag.log")
    totals = [text["text"] for _, text in run["totals"]]
    assert len(run["processes"]["rows"]) == 21 and run["heading"][1].endswith(" and 20 others")
    assert any(text.startswith("11 more: ") for text in totals) and any(text.startswith("nobody: ") for text in totals)


def test_memory_that_was_released_is_given_by_its_peak_on_one_card(machine):
    source = log(machine, [(i, (0, 10240 * (i < 40)), (0, 8192 * (i < 40))) for i in range(60)])
    (card,) = reported(machine, source)["verdicts"]
    assert "GPU 0: Inconclusive. No work, with up to 10.0 GiB of memory held." in card["headline"]["text"]
    assert "GPU 1: Inconclusive. No work, with up to 8.0 GiB of memory held." in card["why"]


def test_several_gpus_figures_say_what_they_cover(machine):
    late = [(0, 0)] * 80 + [(100, 9000)] * 20
    source = log(machine, [(60 * i, (40, 9000), (30, 9000), late[i]) for i in range(100)])
    text = explained(machine, source, "--price", "3")
    assert "idle 70% of the time" in text and "The figures are for GPU 1; GPU 0 is idle 60% of the time." in text
    assert "State while in use" in text and re.search(r"GPU 2 \S+ 20% busy", text)
    assert "Counted from the first work to the last, it was 100% on GPU 2." in text
    assert "On GPU 2, the job's speed is judged without" in text and "at $9.00 an hour for 3 GPUs" in text


def test_losses_add_up_or_say_that_they_are_rounded(machine):
    losses = reported(machine, corpus() / "smi-csv/shell-loop-repeated-header-long.log", "--price", "3")["losses"]
    assert [part["percent"] for part in (*losses["kinds"], losses["total"])] == ["46%", "3%", "50%"]
    assert losses["total"]["name"] == "Total (the rows are rounded)"


def test_a_comparisons_page_says_what_it_covers_and_why_it_has_no_cost(machine):
    logs = [log(machine, [(i, (load, 9000), (0, 0)) for i in range(60)], f"{load}.csv") for load in (45, 74)]
    remarks = document(machine, "compare", *logs, "--price", "3", "--report")["comparison"]["remarks"]
    text = " ".join(remark["text"] for _, remark in remarks)
    assert "cover 1 of 2 GPUs in A" in text and "The costs are not compared" in text
    assert "The costs" not in machine.text("compare", *logs)


def test_the_edges_of_short_work_are_not_shown_as_waiting(machine):
    short = log(machine, [(i / 10, (100 * (8 <= i < 64), 2000)) for i in range(80)])
    text = explained(machine, short)
    assert "busy 100% of the time" in text and "States" not in text
    assert reported(machine, short)["states"] == []
    waits = log(machine, [(i / 10, (100 if i < 400 else 30, 2000)) for i in range(460)], "waits.csv")
    assert re.search(r"States busy 8\d%, waiting 1\d%", explained(machine, waits))
