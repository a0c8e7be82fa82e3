"""What `./dev package` built, unpacked outside the checkout and run on glibc 2.28; under qemu for another processor."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

import pytest
from drm_tree import DrmTree
from harness import ROOT, wait_until
from served import Served

PROCESSOR = os.environ["GPUWHY_PROCESSOR"]
OLD_SYSTEM = Path(os.environ["GPUWHY_COMPILERS"], f"{PROCESSOR}-conda-linux-gnu/sysroot")
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[PROCESSOR]
WHEEL_TOOLS = Path(os.environ["GPUWHY_WHEEL_TOOLS"])
IS_NATIVE = platform.machine() == PROCESSOR


def newest(pattern):
    return max((ROOT / "build/packages").glob(pattern), key=os.path.getmtime)


def wheel():
    return newest(f"gpuwhy-*-py3-none-manylinux_2_28_{PROCESSOR}.whl")


@pytest.fixture(scope="module", params=["tarball", "deb", "wheel"])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "deb":
        subprocess.run(["dpkg", "--extract", newest(f"*_{ARCHITECTURE}.deb"), folder], check=True)
        return folder / "usr"
    if request.param == "wheel":
        only_this = ["--python-platform", f"{PROCESSOR}-manylinux_2_28", "--offline", "--no-cache", "--no-index"]
        subprocess.run([WHEEL_TOOLS / "uv", "pip", "install", *only_this, "--prefix", folder, wheel()], check=True)
        return folder
    subprocess.run(["tar", "xf", newest(f"*-{PROCESSOR}.tar.gz"), "-C", folder, "--strip-components=1"], check=True)
    return folder


@pytest.fixture
def gpuwhy(prefix, machine):
    """The command. A copy names the old loader as its own, so that the sampler that it starts has that one too."""
    if not IS_NATIVE:
        return [f"qemu-{PROCESSOR}", "-L", OLD_SYSTEM, prefix / "bin/gpuwhy"]
    copy, libraries = machine.folder / "gpuwhy", OLD_SYSTEM / "lib64"
    patch = ["patchelf", "--set-interpreter", libraries / "ld-2.28.so", "--output", copy, prefix / "bin/gpuwhy"]
    subprocess.run(patch, check=True)
    copy.chmod(0o755)
    return ["env", f"LD_LIBRARY_PATH={libraries}", copy]


def output_of(machine, *command):
    process = machine.start(*command, stdout=subprocess.PIPE, text=True)
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return text


def test_it_needs_only_glibc_2_28(machine, prefix):
    headers = output_of(machine, "readelf", "--dynamic", "--version-info", prefix / "bin/gpuwhy")
    needed = set(re.findall(r"Shared library: \[(?:lib)?([a-z]+)", headers))
    assert {"c"} <= needed <= {"c", "m", "dl", "pthread", "rt", "ld"} and "PATH" not in headers
    assert os.environ["GPUWHY_COMPILERS"].encode() not in (prefix / "bin/gpuwhy").read_bytes()
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers)) <= 28


def test_it_has_its_manual_and_licences(prefix):
    for pattern in ("man/man1/gpuwhy.1*", "bash-completion/*/gpuwhy", "zsh/*/_gpuwhy", "fish/*/gpuwhy.fish"):
        (path,) = (prefix / "share").glob(pattern)
        assert path.stat().st_size > 1000
    assert (prefix / "share/doc/gpuwhy/licences/libzstd-dev").exists()
    assert (prefix / "lib/systemd/system/gpuwhy.service").exists() == (prefix.name == "usr")


def test_it_explains_a_demo_a_log_and_the_golden_recording(machine, gpuwhy):
    demo = json.loads(output_of(machine, *gpuwhy, "explain", "demo:input-starved", "--json"))
    assert [finding["id"] for finding in demo["findings"]] == ["input-starved"]
    for log in (ROOT / "tests/logs").glob("nvidia-smi-*"):
        assert json.loads(output_of(machine, *gpuwhy, "explain", log, "--json"))["gpus"]
    rows = output_of(machine, *gpuwhy, "export", ROOT / "tests/recordings/format-1.gpuwhy")
    assert rows.count("\n") == (ROOT / "tests/recordings/format-1.gpus.csv").read_text().count("\n")


def test_its_report_has_charts(machine, gpuwhy):
    output_of(machine, *gpuwhy, "report", "demo:input-starved", "-o", "report.html")
    page = (machine.folder / "report.html").read_text()
    assert "Starved for input" in page and "/* uPlot" in page


def test_it_serves(machine, gpuwhy):
    log = machine.folder / "log"
    with log.open("w") as errors:
        process = machine.start(*gpuwhy, "serve", "demo:healthy", "--listen", "127.0.0.1:0", stderr=errors)
    served = Served(process, log, None)
    wait_until(lambda: served.get("/readyz")[0] == 200 and served.metrics()["gpuwhy_temperature_celsius"])
    assert f"{OLD_SYSTEM}/lib64/libc-2.28.so" in Path(f"/proc/{process.pid}/maps").read_text()
    served.stop()


@pytest.mark.skipif(not IS_NATIVE, reason="qemu cannot start the sampler without binfmt_misc")
def test_its_sampler_reads_a_gpu(machine, gpuwhy):
    DrmTree(machine).card("0000:03:00.0", "1002:74A1").set({"gpu_busy_percent": 42})
    (gpu,) = json.loads(output_of(machine, *gpuwhy, "status", "--json", "--sysroot", "root"))["gpus"]
    assert gpu["metrics"]["utilization_ratio"] == 0.42


def test_the_wheel_is_fit_for_pypi(machine):
    output_of(machine, WHEEL_TOOLS / "twine", "check", "--strict", wheel())
    audit = " ".join(output_of(machine, WHEEL_TOOLS / "auditwheel", "show", wheel()).split())
    assert int(re.search(rf'platform tag: "manylinux_2_(\d+)_{PROCESSOR}"', audit)[1]) <= 28


@pytest.mark.skipif(not IS_NATIVE, reason="uvx takes only this machine's wheels")
def test_uvx_runs_the_wheel(machine):
    uvx = (WHEEL_TOOLS / "uvx", "--offline", "--no-cache", "--no-index", "--find-links", wheel().parent)
    assert json.loads(output_of(machine, *uvx, "gpuwhy", "explain", "demo:hang", "--json"))["verdict"] == "problem"
