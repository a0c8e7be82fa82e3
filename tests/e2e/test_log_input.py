"""How logs arrive: compressed, piped, growing, among other output, and several at once."""

import datetime
import gzip
import json
import os
import select
import signal
import subprocess

import pytest
from harness import GPUWHY, ROOT, corpus, ids

FIXTURES = sorted((ROOT / "tests/logs").iterdir())
HEADER = "timestamp, index, utilization.gpu [%], power.draw [W]\n"


def rows(seconds, utilization=90, watts=300, gpus=1, milliseconds=0):
    start = datetime.datetime(2026, 3, 1, 10)
    stamps = (f"{start + datetime.timedelta(seconds=second):%Y/%m/%d %H:%M:%S}.{milliseconds:03}" for second in seconds)
    return "".join(f"{stamp}, {gpu}, {utilization} %, {watts} W\n" for stamp in stamps for gpu in range(gpus))


def zstd(content):
    return subprocess.run(["zstd", "-c"], input=content, stdout=subprocess.PIPE, check=True).stdout


def figures(diagnosis):
    return diagnosis["source"], diagnosis["gpus"], diagnosis["findings"]


def mean(gpu, metric="utilization_ratio"):
    return gpu["metrics"][metric]["mean"]


@pytest.mark.parametrize("log", FIXTURES, ids=lambda path: path.name)
def test_every_format_is_told_from_its_content_however_it_arrives(machine, log):
    content = log.read_bytes()
    clean = machine.json("explain", machine.write("input", content))
    assert clean["source"]["kind"] == log.name.partition(".")[0]
    text = content.decode("utf-8-sig").replace("\r\n", "\n")
    forms = [gzip.compress(content), zstd(content), text.replace("\n", "\r\n").encode("utf-16")]
    for form in [*forms, f"Loading modules\n\nStarting epoch 1 of 3\n{text}"]:
        assert figures(machine.json("explain", machine.write("input", form))) == figures(clean)
    assert figures(machine.json("explain", "-", stdin=content)) == figures(clean)
    assert "<!doctype html>" in machine.text("report", log, "-o", "-").lower()
    of_readings = [] if log.stem == "job-log" else [["status", "--all"], ["export"]]
    for command in (["compare", log], ["explain", "--format", "markdown"], *of_readings):
        machine.text(*command, log)


LOG_FOLDERS = ["amd-smi", "dcgm-exporter", "dcgmi-dmon", "intel", "kernel"] + [
    f"smi-{form}" for form in ("csv", "csv-snapshot", "dmon", "pmon", "q", "table", "xml")
]
COUNTER_LIST = ": this is dcgm-exporter's list of counters to collect, and has no readings. Pass a scrape instead"
DASHBOARD = ": this is a Grafana dashboard for dcgm-exporter, and has no readings. Pass a scrape instead"
NO_HEADER = " has no header, and its values do not show what every column is. Pass --columns"
REFUSED = {
    "dcgm-exporter/1.x-compatibility-metrics.csv": COUNTER_LIST,
    "dcgm-exporter/dcp-metrics-included.csv": COUNTER_LIST,
    "dcgm-exporter/default-counters.csv": COUNTER_LIST,
    "dcgm-exporter/grafana-dashboard-12239.json": DASHBOARD,
    "smi-csv/date-lines-tiny.txt": NO_HEADER,
    "smi-csv/llm-decode-capped-300w.csv": NO_HEADER,
    "smi-csv/llm-decode-uncapped-600w.csv": NO_HEADER,
    "smi-csv/noheader-bare-na.txt": NO_HEADER,
    "smi-csv/noheader-notime-gan.txt": NO_HEADER,
    "smi-csv/noheader-notime-util-mem.log": NO_HEADER,
    "smi-csv/noheader-nounits-date-lines.log": NO_HEADER,
    "smi-csv/noheader-units-plato.csv": NO_HEADER,
    "smi-csv/rtx3090-crlf-noheader-nounits.csv": NO_HEADER,
}


@pytest.mark.parametrize("folder", LOG_FOLDERS)
def test_every_real_log_is_read_but_for_those_known_to_be_refused(machine, folder):
    results = {
        f"{folder}/{log.name}": machine.run("explain", log, status=None) for log in (corpus() / folder).iterdir()
    }
    refused = {name: result for name, result in results.items() if result.returncode != 0}
    assert len(results) > len(refused)
    assert set(refused) == {name for name in REFUSED if name.startswith(f"{folder}/")}
    for name, result in refused.items():
        assert result.returncode == 1 and result.stderr.startswith(f"gpuwhy: {corpus() / name}{REFUSED[name]}")


def test_a_compressed_file_that_is_cut_or_joined(machine):
    log = (HEADER + "".join(rows([second], second % 97, 100 + second * 7 % 200) for second in range(20000))).encode()
    for pack in (gzip.compress, zstd):
        cut = machine.json("explain", machine.write("cut", pack(log)[: len(pack(log)) // 2]))
        assert 1000 < cut["source"]["seconds"] < 15000 and "cut short" in cut["notes"][0]
        joined = machine.json("explain", machine.write("joined", pack(log[:999]) + pack(log[999:])))
        assert joined["source"]["seconds"] == 20000 and not any("unpacked" in note for note in joined["notes"])


def test_a_recording_can_be_compressed_too(machine):
    recording = machine.run("record", "demo:hang", "-o", "-").stdout
    assert ids(machine.json("explain", "-", stdin=gzip.compress(recording))) == ["hang"]


def test_limits_are_refused_by_name(machine):
    thrice = gzip.compress(gzip.compress(gzip.compress(HEADER.encode())))
    assert "more than two layers" in machine.error("explain", machine.write("deep", thrice))
    assert "longer than 1 MiB" in machine.error("explain", machine.write("bomb", gzip.compress(b"x" * (200 << 20), 1)))
    one_gib_window = b"\x28\xb5\x2f\xfd\x00" + bytes([20 << 3]) + b"\x09\x00\x00x"
    assert "128 MiB" in machine.error("explain", machine.write("wide", one_gib_window))
    assert "4096 GPUs" in machine.error("explain", machine.write("many", HEADER + rows([0], gpus=9000)))


def test_a_large_file_of_another_kind_is_refused_from_its_start(machine):
    prose = "step 12, the loss is falling, nothing about a GPU here\n" * 100_000
    assert "first 4 MiB" in machine.error("explain", machine.write("late", prose + HEADER + rows(range(9))))
    soon = machine.write("soon", prose[: len(prose) // 10] + HEADER + rows(range(9)))
    assert len(machine.json("explain", soon)["gpus"]) == 1


def test_a_hand_written_log_that_is_still_growing_is_not_held_back(machine):
    text = "elapsed_s,gpu,gpu_util,power_w\n" + "".join(f"{second},0,97,300\n" for second in range(20))
    command = [GPUWHY, "export", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.stdin.write(text)
        process.stdin.flush()
        assert select.select([process.stdout], [], [], 20)[0]
        assert "0.97" in process.communicate()[0]


def test_follow_reads_what_is_appended_and_survives_rotation(machine):
    log = machine.write("gpu.csv", HEADER + rows(range(3), 10))
    watch = machine.start(GPUWHY, "status", "--watch", "--json", "--follow", log, stdout=subprocess.PIPE)
    shown = (json.loads(line)["gpus"][0]["metrics"]["utilization_ratio"] for line in watch.stdout)
    assert 0.1 in shown
    with log.open("a") as appended:
        appended.write(rows(range(3, 6), 20))
    assert 0.2 in shown
    os.replace(machine.write("new.csv", HEADER + rows(range(6, 9), 30)), log)
    assert 0.3 in shown
    watch.send_signal(signal.SIGINT)
    assert watch.wait(30) == 0


def test_follow_ends_with_a_verdict_after_the_time_given(machine):
    log = machine.write("gpu.csv", HEADER + rows(range(30)))
    assert machine.json("explain", log, "--follow", "--for", "500ms")["source"]["seconds"] == 30


def test_one_tasks_rows_are_read_from_a_labelled_slurm_log(machine):
    pairs = zip((HEADER + rows(range(9), 80)).splitlines(), (HEADER + rows(range(9), 20)).splitlines())
    log = machine.write("slurm.out", "".join(f" 0: {first}\n11: {other}\n 0: loss 2.1\n" for first, other in pairs))
    diagnosis = machine.json("explain", log)
    assert mean(diagnosis["gpus"][0]) == 0.8 and any("Several tasks" in note for note in diagnosis["notes"])


@pytest.mark.parametrize("column", ["", "power.limit"])
def test_one_impossible_power_reading_drives_nothing(machine, column):
    def log(spike):
        lines = [f"100, 0, {spike if second == 20 else 24 + second % 2}{column and ', 35'}\n" for second in range(200)]
        return machine.write("gpu.csv", f"utilization.gpu,utilization.memory,power.draw,{column}\n{''.join(lines)}")

    clean, spiked = machine.json("explain", log(25)), machine.json("explain", log(590))
    assert ids(spiked) == ids(clean) and spiked["gpus"][0]["states"] == clean["gpus"][0]["states"]
    assert spiked["gpus"][0]["metrics"]["power_watts"]["max"] == 25 and any("590 W" in note for note in spiked["notes"])


def test_a_real_burst_of_power_is_kept(machine):
    log = machine.write("gpu.csv", HEADER + rows(range(9), 0, 115) + rows([9], 60, 640) + rows(range(10, 19), 0, 115))
    assert machine.json("explain", log)["gpus"][0]["metrics"]["power_watts"]["max"] == 640


def test_one_file_a_node(machine):
    logs = [
        machine.write("job-1/node-1.csv", HEADER + rows(range(60), 95, gpus=2)),
        machine.write("job-1/node-2.csv", HEADER + rows(range(0, 60, 2), 20, gpus=2, milliseconds=700)),
    ]
    diagnosis = machine.json("explain", *logs)
    seen = [(gpu["host"], gpu["index"], mean(gpu)) for gpu in diagnosis["gpus"]]
    assert seen == [("node-1", 0, 0.95), ("node-1", 1, 0.95), ("node-2", 0, 0.2), ("node-2", 1, 0.2)]
    assert diagnosis["source"]["seconds"] == pytest.approx(60, abs=2) and ids(diagnosis) == ["underused"]
    assert "GPUs node-2:0-1" in machine.text("explain", *logs) and "node-2:1" in machine.text("status", *logs)
    named = [f"{name}={log}" for name, log in zip("ab", logs)]
    assert [gpu["host"] for gpu in machine.json("explain", *named, "--gpu", "b:1")["gpus"]] == ["b"]
    assert "being read" in machine.error("export", *logs, "-o", logs[1], "--force", status=None)


def test_files_of_one_machine_complete_each_other(machine):
    power = machine.write("power.csv", HEADER + rows(range(20)))
    heat = machine.write("heat.csv", "index, uuid, temperature.gpu, power.draw\n" + "0, GPU-1234abcd, 71, 1\n" * 20)
    diagnosis = machine.json("explain", f"box={power}", f"box={heat}")
    (gpu,) = diagnosis["gpus"]
    assert (gpu["id"], mean(gpu, "power_watts"), mean(gpu, "temperature_celsius")) == ("GPU-1234abcd", 300, 71)
    assert any("start at the same time" in note for note in diagnosis["notes"])


def test_dmon_with_pmon_gives_gpus_with_their_processes(machine):
    for command in ("dmon", "pmon"):
        machine.write(f"run.{command}", machine.text(command, "demo:starved-rank", "-o", "DT"))
    diagnosis = machine.json("explain", "run.dmon", "run.pmon")
    assert [[process["pid"] for process in gpu["processes"]] for gpu in diagnosis["gpus"]] == [
        [18211 + 100 * index] for index in range(4)
    ]
    assert (
        mean(diagnosis["gpus"][2]) == pytest.approx(0.3, abs=0.02) and "power_watts" in diagnosis["gpus"][2]["metrics"]
    )


def test_time_that_no_file_covers_is_not_counted_and_snapshots_make_one(machine):
    early = machine.write("a.csv", HEADER + rows(range(10)))
    late = machine.write("b.csv", HEADER + rows(range(5000, 5010)))
    assert machine.json("explain", early, late)["source"]["seconds"] == 20
    shots = [machine.write(f"{name}.csv", HEADER + rows([second])) for name, second in (("a", 0), ("b", 500))]
    assert len(machine.json("status", *shots)["gpus"]) == 2 and "snapshot" in machine.text("explain", *shots)
