"""Reading profilers' files: every format, damage, and the commands that take them."""

import gzip
import json
import re
import sqlite3
from contextlib import closing

import pytest
from harness import finding, ids
from traces import ADD, INLINE_LOADER, SGEMM, Job, ranks, training


def starved():
    def prepare(job):
        job.spend(30_000, INLINE_LOADER)
        job.copy(500, 4 * 10**6)
        job.kernels(3, 20, ADD, blocks=4, threads=128, registers=32)

    return training(before=prepare)


def trace_of(diagnosis):
    return diagnosis["gpus"][0]["trace"]


def notes(diagnosis):
    return " ".join(diagnosis["notes"])


def test_every_way_of_saving_a_pytorch_trace_reads_alike(machine):
    plain = starved().as_json()
    expected = machine.json("explain", machine.write("a.json", plain))
    assert expected["source"]["kind"] == "pytorch-trace" and finding(expected, "input-starved")
    old = plain
    for new_name, old_name in [("kernel", "Kernel"), ("cpu_op", "Operator"), ("user_annotation", "Operator")]:
        old = old.replace(f'"cat": "{new_name}"'.encode(), f'"cat": "{old_name}"'.encode())
    ways = [
        gzip.compress(plain),
        starved().as_json(indent=None),
        re.sub(rb'("(?:device|correlation|id|numSms)": \d+)', rb"\1.0", plain),
        b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n"),
        plain.decode().encode("utf-16"),
        json.dumps(json.loads(plain), sort_keys=True).encode(),
        old.replace(b"cuda_runtime", b"Runtime").replace(b"gpu_memcpy", b"Memcpy"),
    ]
    for content in ways:
        assert trace_of(machine.json("explain", machine.write("other", content))) == trace_of(expected)
        assert trace_of(machine.json("explain", "-", stdin=content)) == trace_of(expected)


def test_nsights_export_and_csv_give_what_pytorchs_trace_does(machine):
    job = starved()
    expected = trace_of(machine.json("explain", machine.write("a.json", job.as_json())))
    database = job.as_sqlite(machine.folder / "a?#%41.sqlite")
    before = sorted(machine.folder.iterdir())
    exported = machine.json("explain", database)
    assert sorted(machine.folder.iterdir()) == before
    assert finding(exported, "input-starved")["cause"] == "no-workers" and exported["gpus"][0]["index"] == 3
    packed = machine.json("explain", "-", stdin=gzip.compress(database.read_bytes()))
    preamble = b"Generating SQLite file a.sqlite from a.nsys-rep\nProcessing [a.sqlite] with [cuda_gpu_trace.py]...\n"
    listed = machine.json("explain", machine.write("a.csv", (preamble + job.as_csv()).decode().encode("utf-16")))
    for diagnosis in (exported, packed, listed):
        for key in ("compute_seconds", "copy_seconds", "idle_seconds", "kernels"):
            assert trace_of(diagnosis)[key] == expected[key]
    assert ids(listed) == ["underused"], "the CSV has nothing of the CPU"


def test_a_summary_of_kernels_has_no_times_to_judge_but_shows_fp32(machine):
    header = "Time (%),Total Time (ns),Instances,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"
    rows = f'70,7000000,70,1,1,1,1,0,{{}}\n30,"3,000,000",300,1,1,1,1,0,"{ADD}"\n'
    quiet = machine.json("explain", machine.write("a.csv", header + rows.format("nvjet_tst_128x256")))
    assert (quiet["verdict"], quiet["findings"]) == ("inconclusive", []) and "idle_seconds" not in trace_of(quiet)
    assert [(one["calls"], one["seconds"]) for one in trace_of(quiet)["kernels"]] == [(70, 0.007), (300, 0.003)]
    assert ids(machine.json("explain", machine.write("b.csv", header + rows.format(SGEMM)))) == ["no-tensor-cores"]


def test_a_cut_trace_gives_what_is_whole_and_says_so(machine):
    job = training(steps=40)
    whole = job.as_json()
    database = job.as_sqlite(machine.folder / "whole.sqlite").read_bytes()
    for content, share in [(whole, 0.8), (gzip.compress(whole, 0), 0.8), (job.as_csv(), 0.5001), (database, 0.4)]:
        diagnosis = machine.json("explain", machine.write("cut", content[: int(len(content) * share)]))
        (kernel,) = trace_of(diagnosis)["kernels"]
        assert 100 < kernel["calls"] < 800 and kernel["seconds"] == pytest.approx(kernel["calls"] / 1000)
        assert "cut short" in notes(diagnosis) and diagnosis["verdict"] == "healthy"
    assert "cut short before its first GPU event" in machine.error("explain", machine.write("cut", whole[:5000]))


def test_the_invalid_json_that_pytorch_has_written_costs_no_more_than_its_event(machine):
    text = training().as_json().decode()
    expected = trace_of(machine.json("explain", machine.write("a.json", text)))
    in_arguments = text.replace('"stream": 7,', '"stream": 7, "blocks per SM": inf, "Process Group Description": ,', 9)
    windows_path = text.replace('"schemaVersion": 1,', '"schemaVersion": 1, "traceName": "C:\\Users\\x.json",')
    for content in (in_arguments, windows_path):
        assert trace_of(machine.json("explain", machine.write("b.json", content)))["seconds"] == expected["seconds"]
    diagnosis = machine.json("explain", machine.write("c.json", text.replace('"aten::mm"', '"say "hi""', 2)))
    assert trace_of(diagnosis)["kernels"] == expected["kernels"] and "2 events in c.json" in notes(diagnosis)


def test_a_time_that_cupti_did_not_know_does_not_stretch_the_trace(machine):
    job = training()
    for event in job.host + job.work:
        event["ts"] += 10**12
    job.work[3]["ts"] = 0
    assert machine.json("explain", machine.write("a.json", job.as_json()))["verdict"] == "healthy"
    job.work[-1]["ts"] *= 2
    assert "48 hours" in machine.error("explain", machine.write("a.json", job.as_json()))


def test_what_has_no_gpu_events_says_so(machine):
    job = training()
    job.work.clear()
    assert "no GPU events, only the CPU's" in machine.error("explain", machine.write("cpu.json", job.as_json()))
    assert "has no GPU events" in machine.error("explain", job.as_sqlite(machine.folder / "cpu.sqlite"))
    assert "has no GPU events" in machine.error("explain", machine.write("cpu.csv", job.as_csv()))
    other = machine.write("jax.json", '{"traceEvents": [{"ph": "X", "name": "fusion", "ts": 1, "dur": 2}]}')
    assert "not one from torch.profiler" in machine.error("explain", other)
    report = machine.write("my run.nsys-rep", b"\0binary")
    assert "nsys export --type sqlite" in machine.error("explain", report.name)


def test_a_database_cannot_make_gpuwhy_run_its_queries(machine):
    with closing(sqlite3.connect(machine.folder / "a.sqlite")) as database:
        endless = (
            "WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n WHERE start < 0"
        )
        database.execute(f"CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS {endless}")
    assert "not an export from Nsight Systems" in machine.error("explain", "a.sqlite")


def test_a_folder_is_its_ranks_without_copies_or_other_files(machine):
    jobs = ranks([20_000] * 3)
    for job in jobs:
        job.device = 0
        for event in job.work:
            event["args"]["device"] = 0
        machine.write(f"run/rank{job.rank}.json", job.as_json())
    machine.write("run/rank1.json.gz", gzip.compress(jobs[1].as_json()))
    machine.write("run/notes.txt", "batch 32")
    machine.write("run/rank3.json", jobs[0].as_json()[:900])
    diagnosis = machine.json("explain", "run")
    assert [(gpu["index"], gpu["trace"]["rank"]) for gpu in diagnosis["gpus"]] == [(0, 0), (1, 1), (2, 2)]
    assert len({gpu["trace"]["seconds"] for gpu in diagnosis["gpus"]}) == 1
    assert all(words in notes(diagnosis) for words in ("numbered by rank", "rank1.json.gz", "rank3.json is cut short"))


def test_a_recording_of_a_trace_gives_the_same_answer_and_export_its_utilization(machine):
    for job in ranks([200_000, 420_000], extra=lambda job, _: job.spend(90_000, INLINE_LOADER)):
        machine.write(f"run/{job.rank}.json", job.as_json())
    direct = machine.json("explain", "run")
    machine.run("record", "run", "-o", "run.gpuwhy")
    replayed = machine.json("explain", "run.gpuwhy")
    assert "straggler" in ids(direct) and (replayed["gpus"], replayed["findings"]) == (
        direct["gpus"],
        direct["findings"],
    )
    readings = [float(row["utilization_ratio"]) for row in machine.export("run", "--gpu", "0")]
    busy = 1 - trace_of(direct)["idle_seconds"] / trace_of(direct)["seconds"]
    assert sum(readings) / len(readings) == pytest.approx(busy, abs=0.05)


def test_beyond_its_bound_a_profile_loses_names_and_no_time(machine):
    job = Job()
    for number in range(700):
        job.kernel(100 + number, f"gemm_{number}")
    kernels = trace_of(machine.json("explain", machine.write("a.json", job.as_json())))["kernels"]
    assert len(kernels) <= 512 and {one["class"] for one in kernels} == {"matmul"}
    assert sum(one["seconds"] for one in kernels) == pytest.approx(sum(range(100, 800)) / 1e6)


def test_names_stay_text_everywhere(machine):
    hostile = "\x1b[2J</script>|*x*\n=cmd\u202e"
    job = training(name=f"sgemm {hostile}".replace("<", "＜"), before=lambda job: job.spend(30_000, hostile))
    job.kernel(9000, "_Z</script><img src=x onerror=alert(1)>")
    job.gpu = {**job.gpu, "name": hostile}
    machine.write("a.json", job.as_json())
    text, markdown = (machine.text("explain", "a.json", "--format", form) for form in ("text", "markdown"))
    assert "sgemm" in text and "onerror" in text and not re.search("[\x1b\u202e]|^=cmd", text + markdown, re.M)
    assert not re.search(r"(?<!\\)(<img|</script|\*x)", markdown)
    machine.run("report", "a.json", "-o", "a.html")
    page = (machine.folder / "a.html").read_text()
    assert "<img src=x" not in page and "</script>|" not in page
