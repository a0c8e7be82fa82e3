"""Logs of dcgmi dmon, dcgm-exporter and Windows's counters, and gpuwhy's own export."""

import csv
import re
from pathlib import Path

import pytest
from harness import MIB, corpus, ids, warnings

LOGS = Path(__file__).parent.parent / "logs"


def fixture(name):
    return (LOGS / name).read_text()


def column(rows, name, **where):
    chosen = [row for row in rows if all(row[key] == value for key, value in where.items())]
    return [float(row[name]) if row[name] else None for row in chosen]


def notes(diagnosis):
    return " ".join(diagnosis["notes"])


def export_of(machine, text, *arguments):
    return machine.export(machine.write("log.txt", text), *arguments)


def test_dmon_gives_base_units_and_a_verdict_from_its_profiling_fields(machine):
    rows = machine.export(LOGS / "dcgmi-dmon.txt")
    assert column(rows, "power_watts", index="0") == [640.125 + i for i in range(6)]
    first = {"index": "0", "elapsed_seconds": "0"}
    for name, value in {
        "utilization_ratio": 1,
        "memory_used_bytes": 40960 * MIB,
        "energy_joules_total": 9000,
        "tensor_active_ratio": 0.7,
        "pcie_rx_bytes_per_second": 52e6,
        "throttle_power_cap_ratio": 1,
        "throttle_thermal_ratio": 0,
    }.items():
        assert column(rows, name, **first) == [value], name
    assert column(rows, "memory_temperature_celsius", index="1") == [None] * 6
    diagnosis = machine.json("explain", LOGS / "dcgmi-dmon.txt")
    assert diagnosis["source"]["kind"] == "dcgmi-dmon" and "Skipped" not in notes(diagnosis)
    assert {gpu["index"]: gpu["state"] for gpu in diagnosis["gpus"]} == {0: "compute-bound", 1: "idle"}


def test_dmon_reads_the_same_from_a_spreadsheet_and_among_other_output(machine):
    clean = fixture("dcgmi-dmon.txt")
    cells = "".join(re.sub(" {2,}", ";", line).replace(".", ",") + "\r\n" for line in clean.splitlines())
    noisy = "job 7 starts\n" + clean.replace("GPU 0", "GPU 0 is ready\nGPU 0")
    for text in cells, noisy, clean.lower(), clean.rstrip("\n"), clean.replace(" ", "\u00a0"):
        assert export_of(machine, text) == machine.export(LOGS / "dcgmi-dmon.txt")


def test_dmon_takes_times_in_front_names_with_spaces_and_blank_cells(machine):
    lines = ["#Entity   DVNAM          GPUTL   POWER   ", "ID", "GPU 0     NVIDIA L4              16.500  "]
    lines += ["GPU 0     NVIDIA L4      80      70.250  "]
    rows = export_of(machine, "".join(f"2026-03-01 14:05:{5 * i:02} {line}\n" for i, line in enumerate(lines)))
    assert [(row["time"][-6:], row["name"], row["utilization_ratio"], row["power_watts"]) for row in rows] == [
        ("10.000", "NVIDIA L4", "", "16.5"),
        ("15.000", "NVIDIA L4", "0.8", "70.25"),
    ]


def test_dmon_puts_instances_under_their_gpu(machine):
    rows = machine.export(LOGS / "dcgmi-dmon.mig.txt")
    assert [(row["instance"], row["parent"], row["utilization_ratio"]) for row in rows] == [
        ("", "", ""),
        ("0", "gpu0", "0.98"),
        ("1", "gpu0", "0"),
    ] * 4


def test_only_a_change_of_the_last_xid_is_a_new_error(machine):
    def explain(*xids):
        text = "#Entity GPUTL XIDER\nID\n" + "".join(f"GPU 0 100 {xid}\n" for xid in xids)
        return machine.json("explain", machine.write("log.txt", text))

    old = explain(48, 48, 48)
    assert "gpu-fault" not in ids(old) and "Xid 48" in notes(old)
    assert "gpu-fault" in ids(explain(0, 48, 48))


def test_scrapes_in_a_row_take_the_dates_between_them(machine):
    rows = machine.export(LOGS / "dcgm-exporter.prom")
    busy = [row for row in rows if row["gpu"] == "GPU-5eed0000"]
    assert [row["time"] for row in busy] == [f"2026-03-01T14:0{minute}:00.000Z" for minute in (5, 6, 7)]
    assert column(busy, "utilization_ratio") == [0.96, 0.97, 0.98]
    assert column(rows, "memory_total_bytes") == [40960 * MIB] * 6
    assert [(row["host"], row["allocated_to"]) for row in rows] == [("node-a", "ml/train-0"), ("node-a", "")] * 3


@pytest.mark.parametrize(
    "spelling",
    [
        {"GPU_UTIL{": "GPU_UTIL_RATIO{", "POWER_USAGE": "BOARD_POWER_WATTS", "Hostname": "hostname"},
        {"DCGM_FI_DEV_GPU_UTIL": "dcgm_gpu_utilization", "DCGM_FI_DEV_POWER_USAGE": "dcgm_power_usage"},
        {"pod=": "pod_name=", "namespace=": "pod_namespace="},
        {
            ",pod=": ",exported_pod=",
            ",namespace=": ",exported_namespace=",
            "}": ',pod="dcgm-exporter-x",namespace="x"}',
        },
    ],
)
def test_every_spelling_of_a_scrape_reads_the_same(machine, spelling):
    text = fixture("dcgm-exporter.prom")
    for old, new in spelling.items():
        assert old in text
        text = text.replace(old, new)
    assert export_of(machine, text) == machine.export(LOGS / "dcgm-exporter.prom")


def test_a_scrape_gives_power_to_the_board_and_load_to_its_instances(machine):
    rows = machine.export(LOGS / "dcgm-exporter.mig.prom")
    assert [(row["instance"], row["power_watts"], row["utilization_ratio"], row["allocated_to"]) for row in rows] == [
        ("", "180", "", ""),
        ("1", "", "0.97", "ml/serve-0"),
        ("9", "", "0", ""),
    ]
    assert rows[1]["name"] == "NVIDIA A100-SXM4-40GB MIG 3g.20gb"
    assert "is split by MIG" in machine.text("explain", LOGS / "dcgm-exporter.mig.prom")


def test_pods_that_share_a_gpu_are_one_scrape_and_a_new_pod_is_the_next(machine):
    def scrape(at, *series):
        lines = (f'DCGM_FI_DEV_GPU_UTIL{{gpu="0",namespace="n",pod="{pod}"}} {value} {at}\n' for pod, value in series)
        return "# TYPE DCGM_FI_DEV_GPU_UTIL gauge\n" + "".join(lines)

    rows = export_of(
        machine, scrape(1772373900000, ("a", 30), ("b", 50), ("", 80)) + scrape(1772373930000, (r"c\"}", 10))
    )
    assert [(row["elapsed_seconds"], row["utilization_ratio"], row["allocated_to"]) for row in rows] == [
        ("0", "0.8", "n/a n/b"),
        ("30", "0.1", 'n/c"}'),
    ]


@pytest.mark.parametrize("value", ["NaN", "+Inf", "2147483632", "9223372036854775794", "140737488355330", "-1"])
def test_dcgms_blanks_are_absent(machine, value):
    text = f'DCGM_FI_DEV_GPU_UTIL{{gpu="0"}} 5\nDCGM_FI_DEV_FB_USED{{gpu="0"}} {value}\n'
    assert column(export_of(machine, text), "memory_used_bytes") == [None]


def test_windows_sums_an_engines_processes_and_takes_the_busiest_engine(machine):
    rows = machine.export(LOGS / "windows-counters.csv")
    assert rows[0]["time"] == "2026-03-01T14:05:09.250" and rows[0]["host"] == "DESK"
    assert column(rows, "utilization_ratio", index="0") == [0.6, 0.9, 1, 0.5]
    assert column(rows, "compute_engine_ratio", index="0") == [0.3, 0.9, 0.3, 0.5]
    assert column(rows, "utilization_ratio", index="1") == [0.015, 0.015, 0, 0]
    assert column(rows, "memory_used_bytes") == [6144 * MIB, None] * 4
    processes = machine.export(LOGS / "windows-counters.csv", "--rows", "processes")
    assert column(processes, "process_gpu_utilization_ratio", pid="4100") == [0.56, 0.9, 0.99, 0.5]
    assert column(processes, "process_gpu_memory_bytes") == [5120 * MIB] * 4


def test_windows_counters_from_relog_and_excel(machine):
    clean, expected = fixture("windows-counters.csv"), machine.export(LOGS / "windows-counters.csv")
    header, rest = clean.split("\n", 1)
    relog = header.replace("4.0)", "4.0) (GMT Standard Time)(0)") + '\n"03/01/2026 14:05:07.250"' + '," "' * 9 + "\n"
    for text in relog + rest, clean.replace(",", "\t").replace("CSV", "TSV"), clean.rstrip("\n").encode("utf-16"):
        assert export_of(machine, text) == expected
    excel = clean.replace(",", ";").replace('"', "").replace(".", ",").replace("03/01/2026", "1/3/2026")
    assert "--date-order" in machine.error("explain", machine.write("excel.csv", excel))
    assert export_of(machine, excel, "--date-order", "dmy") == expected


def test_windows_counters_of_no_gpu_say_what_to_log(machine):
    text = '"(PDH-CSV 4.0)","\\\\PC\\Memory\\Available MBytes"\n"03/01/2026 14:05:09.250","900"\n'
    assert "GPU Engine(*)" in machine.error("explain", machine.write("log.csv", text))


@pytest.mark.parametrize(
    ("name", "cut_after", "metric"),
    [
        ("dcgmi-dmon.txt", "0.310       52", "pcie_rx_bytes_per_second"),
        ("dcgm-exporter.prom", "} 57", "memory_reserved_bytes"),
        ("windows-counters.csv", '"6442', "memory_used_bytes"),
        ("gpuwhy-export.csv", ",172", "energy_joules_total"),
        ("gpuwhy-export.lines.jsonl", ":172", "energy_joules_total"),
    ],
)
def test_a_cut_number_does_not_pass_for_a_smaller_one(machine, name, cut_after, metric):
    text = fixture(name)
    path = machine.write("cut.txt", text[: text.rindex(cut_after) + len(cut_after)])
    assert {*column(machine.export(path), metric)} <= {None, *column(machine.export(LOGS / name), metric)}
    assert "may be cut" in notes(machine.json("explain", path))


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "source",
    [LOGS / name for name in ("gpuwhy-export.csv", "dcgmi-dmon.txt", "dcgm-exporter.mig.prom", "windows-counters.csv")],
    ids=lambda path: path.name,
)
def test_an_export_reads_back_as_it_was_written(machine, source, form):
    exported = machine.text("export", source, "--format", form)
    assert machine.text("export", "-", "--format", form, stdin=exported.encode()) == exported
    before, after = machine.json("explain", source), machine.json("explain", "-", stdin=exported.encode())
    assert [gpu["metrics"] for gpu in after["gpus"]] == [gpu["metrics"] for gpu in before["gpus"]]
    assert after["source"]["kind"] == "gpuwhy-export" and "simulated" not in notes(after)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_of_a_demo_keeps_its_figures_and_says_that_it_is_simulated(machine, form):
    path = machine.write("demo.txt", machine.text("export", "demo:gpu-lost", "--format", form))
    assert machine.export(path) == machine.export("demo:gpu-lost")
    diagnosis = machine.json("explain", path)
    assert diagnosis["source"]["simulated"] and "gpu-lost" in ids(diagnosis)


@pytest.mark.parametrize("rows", ["processes", "host"])
def test_an_export_of_other_rows_says_what_to_pass(machine, rows):
    exported = machine.text("export", "demo:healthy", "--rows", rows)
    assert "without --rows" in machine.error("explain", "-", stdin=exported.encode())


def test_real_dmon_logs_match_their_expected_figures(machine):
    with open(corpus() / "EXPECTED.tsv") as table:
        expected = [row for row in csv.DictReader(table, delimiter="\t") if row["file"].startswith("dcgmi-dmon/")]
    assert expected
    for want in expected:
        rows = machine.export(corpus() / want["file"])
        mean = 100 * sum(column(rows, "utilization_ratio")) / len(rows)
        assert mean == pytest.approx(float(want["mean_utilization_percent"]), abs=0.051)
        assert max(column(rows, "power_watts")) == float(want["peak_watts"])
        if want["peak_memory_mib"] != "-":
            assert max(column(rows, "memory_used_bytes")) == int(want["peak_memory_mib"]) * MIB


def test_real_dmon_logs_of_activity_alone_say_which_fields_to_add(machine):
    for name in "vllm-gen_only.txt", "vllm-mps.txt":
        path = corpus() / "dcgmi-dmon" / name
        written = [float(line.split()[4]) for line in path.read_text().splitlines() if line.startswith("GPU")]
        assert column(machine.export(path), "tensor_active_ratio") == written
        diagnosis = machine.json("explain", path)
        assert warnings(diagnosis) == [] and "dcgmi dmon -e 203" in notes(diagnosis)


def test_real_scrapes_are_snapshots_with_the_values_as_written(machine):
    paths = sorted((corpus() / "dcgm-exporter").glob("*.prom"))
    assert paths
    for path in paths:
        rows, text = machine.export(path), path.read_text()
        for field, metric, scale in [
            ("GPU_UTIL", "utilization_ratio", 0.01),
            ("POWER_USAGE", "power_watts", 1),
            ("FB_FREE", "memory_free_bytes", MIB),
        ]:
            written = re.findall(rf'^DCGM_FI_DEV_{field}{{.*UUID="(.*?)".*}} (\S+)$', text, re.MULTILINE)
            read = {row["gpu"]: float(row[metric]) for row in rows if row[metric]}
            assert read == pytest.approx({gpu: float(value) * scale for gpu, value in written}), path.name
        assert 0 not in column(rows, "memory_temperature_celsius")
        diagnosis = machine.json("explain", path)
        assert warnings(diagnosis) == [] and "snapshot" in notes(diagnosis) and "Skipped" not in notes(diagnosis)
    pods = [row["allocated_to"] for row in machine.export(corpus() / "dcgm-exporter/pod-labels-partial.prom")]
    assert pods[:2] == ["dynamo-workload/vllm-agg-0-vllmdecodeworker-s65j5", ""]


def test_dcgm_exporters_other_files_are_named_for_what_they_are(machine):
    paths = [path for path in (corpus() / "dcgm-exporter").iterdir() if path.suffix != ".prom"]
    assert paths
    for path in paths:
        (message,) = machine.error("explain", path).splitlines()
        assert ("dashboard for" if path.suffix == ".json" else "list of counters") in message and "/metrics" in message


def test_a_small_test_kernel_that_fills_the_gpu_is_no_hang(machine):
    assert "hang" not in ids(machine.json("explain", corpus() / "dcgmi-dmon/two-gpus-18-fields.txt"))


def test_windows_video_work_is_not_called_waiting(machine):
    text = fixture("windows-counters.csv").replace("eng_0_engtype_3D", "eng_0_engtype_VideoEncode")
    text = text.replace("Compute_0", "VideoEncode")
    assert "waiting" not in machine.json("explain", machine.write("log.csv", text))["gpus"][0]["states"]
