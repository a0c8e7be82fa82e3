"""What we declare, against those who define it: NVIDIA's header, and zstd and protoc."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT

ABI = "collect/nvidia/nvml_abi.h"


def compile_abi_check(source_folder):
    header = next(Path(sys.prefix).glob("targets/*/include/nvml.h"))
    command = ["c++", "-std=c++20", "-fsyntax-only", "-DNVML_NO_UNVERSIONED_FUNC_DEFS", "-isystem", header.parent]
    command += ["-I", source_folder, ROOT / "tests/interop/nvml_abi_check.cpp"]
    return subprocess.run(command, capture_output=True, text=True)


def test_our_nvml_declarations_match_nvidias_header():
    result = compile_abi_check(ROOT / "src")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("kGpmDram = 10", "kGpmDram = 9"),
        ("  uint64_t reserved;\n", ""),
        ("Consumption, Device, uint64_t*", "Consumption, Device, uint32_t*"),
    ],
)
def test_a_wrong_declaration_would_be_caught(machine, right, wrong):
    text = (ROOT / "src" / ABI).read_text()
    assert right in text
    machine.write(ABI, text.replace(right, wrong))
    assert "static assertion failed" in compile_abi_check(machine.folder).stderr


def test_zstd_and_protoc_read_a_recording_by_the_published_schema(machine):
    machine.run("record", "demo:regression", "-o", "demo.gpuwhy")
    machine.run("record", ROOT / "tests/fuzz/seeds/pytorch-trace.json", "-o", "trace.gpuwhy")
    summary = min((ROOT / "tests/recordings/history-1").glob("*.summary.gpuwhy"))
    for path in (
        summary,
        ROOT / "tests/recordings/format-1.gpuwhy",
        *sorted(machine.folder.glob("*.gpuwhy"), reverse=True),
    ):
        blocks = subprocess.check_output(["zstd", "-dc", path])
        command = ["protoc", "-I", ROOT / "docs/reference", "--decode", "gpuwhy.Recording", "recording.proto"]
        text = subprocess.check_output(command, input=blocks).decode()
        assert not re.search(r"^\s*\d+[: ]", text, re.M), "a field that the schema does not name"
        if path.name == "trace.gpuwhy":
            assert 'cause: "inline-data"' in text
            continue
        assert 'name: "NVIDIA H100 80GB HBM3"' in text
        assert ('cause: "loader-cpu"' if path == summary else 'name: "pt_data_worker"') in text
    assert re.search(r'metric: "temperature_celsius"\s+samples: 0\s+values: 62\s', text)
    assert "kind: BASELINE" in text and "simulated: true" in text
