"""The BMC over Redfish: real dumps and our own two machines, served on loopback."""

import base64
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest
from bmc import FAILED, GPU_UUID, V1, Bmc, collection, dump, link, new_schema, old_schema
from harness import GPUWHY, corpus, finding, wait_until

pytestmark = pytest.mark.threads

PASSWORD = "c0rrect:horse battery"
LOGIN = f"monitor:{PASSWORD}"
THERMAL = f"{V1}/Chassis/1/Thermal"
FANS = f"{V1}/Chassis/Tray/ThermalSubsystem/Fans"
GPU = {"model": "h100"}


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **options):
        started.append(Bmc(*arguments, **options))
        return started[-1]

    yield start
    for bmc in started:
        bmc.close()


def sensors(machine, *arguments):
    """From a sensor's name to its role, health and readings."""
    table = machine.text("status", "--sensors", *arguments).partition("READINGS\n")[2]
    rows = [re.split(r" {2,}", line.strip()) for line in table.splitlines()]
    return {row[1]: (row[0], row[2], "".join(row[3:])) for row in rows}


def of_role(found, role):
    return [name for name, row in found.items() if row[0] == role]


def explain(machine, bmc, length="0.3s"):
    return machine.json("explain", "--for", length, "--bmc", bmc.url)


def cooling(machine, bmc):
    """The causes found beside a driver, once the BMC has been read through."""
    machine.driver(GPU)
    recorder = machine.start(GPUWHY, "record", "-o", "all.gpuwhy", "--force", "--bmc", bmc.url, "--bmc-interval", "1s")
    start = len(bmc.requests)
    wait_until(lambda: (paths := [path for path, _ in bmc.requests[start:]]) and max(map(paths.count, paths)) > 1)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    found = machine.json("explain", "all.gpuwhy")["findings"]
    return {one["cause"]: one["summary"] for one in found if one["id"] == "cooling-degraded"}


def credentials(machine, text=LOGIN):
    path = machine.write("config/gpuwhy/login", text + "\n")
    path.chmod(0o600)
    return path


def test_the_old_schema_with_no_driver(machine, serve):
    assert sensors(machine, "--bmc", serve(old_schema()).url) == {
        "Fan 1": ("fan", "ok", "5400 RPM"),
        "Fan 2": ("fan", "ok", "41%"),
        "Fan 3": ("fan", "ok", ""),
        "Supply 1": ("supply", "ok", "410 W (of 2000 W)"),
        "Supply 2": ("supply", "ok", "410 W (of 2000 W)"),
        "Inlet Temp": ("inlet", "ok", "23 °C (limit 42 °C)"),
        "Chassis 1": ("chassis", "n/a", "820 W"),
        "PSU1 Inlet": ("temperature", "ok", "44 °C"),
    }


def test_the_new_schema_with_no_driver(machine, serve):
    assert sensors(machine, "--bmc", serve(new_schema()).url) == {
        "Fan Bay1": ("fan", "ok", "6200 RPM, 45%"),
        "Fan Bay2": ("fan", "ok", "6200 RPM, 45%"),
        "PSU 0": ("supply", "ok", "930 W"),
        "AmbientTemp": ("inlet", "ok", "24 °C (limit 38 °C)"),
        "GPU_1": ("gpu", "ok", "84 °C, 655 W (of 700 W), throttled: SWPowerCap"),
    }


def test_json_and_export_of_a_healthy_machine_with_no_driver(machine, serve):
    bmc = serve(old_schema())
    diagnosis = explain(machine, bmc)
    assert diagnosis["findings"] == []
    for result in (diagnosis, machine.json("status", "--bmc", bmc.url)):
        fan = result["sensors"][0]
        assert (fan["name"], fan["role"], fan["metrics"]["sensor_fan_rpm"]) == ("Fan 1", "fan", 5400)
    rows = machine.export("--rows", "sensors", "--for", "0.3s", "--bmc", bmc.url)
    assert {row["name"]: row["sensor_fan_rpm"] for row in rows}["Fan 1"] == "5400"


def test_a_failed_fan_is_named_by_status_and_explain(machine, serve):
    bmc = serve(new_schema())
    bmc.tree[f"{FANS}/Bay2"].update(Status=FAILED, SpeedPercent={"SpeedRPM": 0})
    assert re.search(r"Fans +1 of 2 not ok.*\n +Fan Bay2 +critical +0 RPM", machine.text("status", "--bmc", bmc.url))
    found = finding(explain(machine, bmc), "cooling-degraded")
    assert (found["cause"], found["summary"]) == ("fan-failed", "A fan has failed: Fan Bay2.")
    machine.run("explain", "--for", "0.3s", "--bmc", bmc.url, "--fail-on", "critical", status=3)


def test_with_no_driver_the_bmcs_own_gpu_shows_load_and_heat(machine, serve):
    bmc = serve(new_schema())
    bmc.tree[f"{FANS}/Bay1"]["SpeedPercent"] = {"SpeedRPM": 0}
    found = finding(explain(machine, bmc), "cooling-degraded")
    assert found["cause"] == "fan-stopped" and "Fan Bay1" in found["summary"]
    bmc.tree[f"{V1}/Systems/Board/Processors/GPU_1/EnvironmentMetrics"]["PowerWatts"]["Reading"] = 70
    assert cooling(machine, bmc) == {}


@pytest.mark.parametrize(
    ("gpus", "name"),
    [
        ([GPU, {**GPU, "uuid": f"GPU-{GPU_UUID}"}], "GPU_1 (GPU 1)"),
        ([{**GPU, "serial": "1652900000017"}, GPU], "GPU_1 (GPU 0)"),
        ([{**GPU, "serial": "1652900000017"}] * 2, "GPU_1"),
        ([GPU, GPU], "GPU_1"),
    ],
)
def test_gpus_are_joined_only_by_uuid_or_a_serial_of_their_own(machine, serve, gpus, name):
    machine.driver(*gpus)
    assert of_role(sensors(machine, "--bmc", serve(new_schema()).url), "gpu") == [name]


def test_the_bmc_is_waited_for_when_the_driver_crashes(machine, serve):
    machine.driver(GPU, faults=[{"function": "nvmlInit_v2", "crash": True}])
    machine.write("config/gpuwhy/config.toml", f'[bmc]\nurl = "{serve(old_schema()).url}"\n')
    result = machine.run("status")
    assert "driver-unresponsive" in result.stderr and re.search(r"Fans +3 ok", result.stdout.decode())


def test_it_is_off_unless_configured(machine, serve):
    bmc = serve(old_schema(), LOGIN)
    machine.driver(GPU)
    assert "needs a BMC" in machine.error("status", "--sensors", status=2)
    credentials(machine)
    machine.write("config/gpuwhy/config.toml", f'[bmc]\nurl = "{bmc.url}"\ncredentials_file = "login"\n')
    machine.run("status")
    machine.run("explain", "--for", "0.5s", "--bmc", "off")
    machine.run("explain", "demo:healthy")
    assert bmc.requests == []
    assert "Fan 1" in sensors(machine)
    assert "cannot be used with a file" in machine.error("explain", "demo:healthy", "--bmc", bmc.url, status=2)


def test_a_mistake_in_the_configuration_costs_only_the_bmc(machine):
    machine.driver(GPU)
    machine.write("config/gpuwhy/config.toml", '[bmc]\npassword = "hunter2"\n')
    for told in (machine.run("status").stderr, machine.error("explain")):
        assert "line 2: 'password' is not a setting" in told and "hunter2" not in told


def test_the_password_reaches_the_bmc_and_nothing_else(machine, serve):
    bmc = serve(old_schema(), LOGIN)
    proxy = serve({})
    machine.driver(GPU)
    machine.environment.update(GPUWHY_BMC_USER="monitor", GPUWHY_BMC_PASSWORD=PASSWORD, http_proxy=proxy.url)
    machine.environment.update(no_proxy="", NO_PROXY="")
    job = "import os, time\nprint(dict(os.environ))\nwhile not os.path.exists('go'): time.sleep(0.05)"
    pipe = subprocess.PIPE
    arguments = ["--bmc", bmc.url, "--bmc-interval", "1s", "-o", "run.gpuwhy", "--", sys.executable, "-c", job]
    run = machine.start(GPUWHY, "run", *arguments, stdout=pipe, stderr=pipe)
    wait_until(lambda: bmc.asked(THERMAL) > 1)
    machine.write("go", "")
    output = b"".join(run.communicate()).decode()
    assert "Fan 1" in sensors(machine, "run.gpuwhy") and "LC_ALL" in output
    output += machine.text("status", "run.gpuwhy", "--json", "--all")
    assert PASSWORD not in output and base64.b64encode(LOGIN.encode()).decode() not in output
    assert proxy.requests == []
    told = machine.error("status", "--bmc", bmc.url.replace("//", "//monitor:hunter2@"), status=2)
    assert "no user or password" in told and "hunter2" not in told


def test_a_refusal_is_not_repeated(machine, serve):
    bmc = serve(old_schema(), LOGIN)
    machine.driver(GPU)
    wrong = ["--bmc", bmc.url, "--bmc-interval", "1s", "--bmc-credentials", credentials(machine, "monitor:hunter2")]
    result = machine.run("status", "--watch", "--for", "3s", *wrong)
    assert "refused the credentials" in result.stderr and "hunter2" not in result.stderr
    assert len(bmc.requests) == 1
    assert "needs credentials" in machine.error("status", "--sensors", "--bmc", bmc.url)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_verified_unless_waived(machine, serve):
    certificate, key = machine.folder / "bmc.pem", machine.folder / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bmc -days 2"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *more], check=True, capture_output=True)
    bmc = serve(old_schema(), LOGIN, (certificate, key))
    given = ["--bmc", bmc.url.removeprefix("https://"), "--bmc-credentials", credentials(machine)]
    assert "--bmc-ca-file" in machine.error("status", *given)
    assert bmc.requests == []
    assert "Fan 1" in sensors(machine, *given, "--bmc-ca-file", certificate)
    assert "Fan 1" in sensors(machine, *given, "--bmc-insecure")


def test_links_and_redirects_stay_on_the_configured_host(machine, serve):
    other = serve(old_schema())
    bmc = serve(old_schema())
    elsewhere = f"{V1}/Chassis/1"
    authority = other.url.removeprefix("http://")
    links = [other.url + elsewhere, f"//{authority}{elsewhere}", f"@{authority}{elsewhere}", f"{V1}/Chassis/moved"]
    bmc.tree[f"{V1}/Chassis"]["Members"] = [link(path) for path in [*links, bmc.url + elsewhere]]
    bmc.tree[f"{V1}/Chassis/moved"] = (307, {"Location": other.url + elsewhere})
    bmc.tree[f"{THERMAL}/"] = bmc.tree[THERMAL]
    bmc.tree[THERMAL] = (308, {"Location": f"{THERMAL}/"})
    assert "Fan 1" in sensors(machine, "--bmc", bmc.url)
    assert other.requests == []


def test_the_crawl_is_bounded_and_not_repeated(machine, serve):
    endless = serve({**old_schema(), **collection(f"{V1}/Systems", {f"s{n}": {} for n in range(2000)})})
    endless.tree[f"{V1}/Chassis"]["Members@odata.nextLink"] = f"{V1}/Chassis"
    assert "may be missing" in machine.run("status", "--bmc", endless.url).stderr
    assert len(endless.requests) == 400

    bmc = serve(old_schema())
    machine.start(GPUWHY, "record", "-o", "run.gpuwhy", "--bmc", bmc.url, "--bmc-interval", "1s")
    wait_until(lambda: bmc.asked(THERMAL) > 2)
    assert bmc.asked(f"{V1}/Chassis") == bmc.asked(f"{V1}/Chassis/1") == 1


def test_a_bmc_that_never_answers_holds_up_nothing(machine, serve):
    bmc = serve(old_schema())
    bmc.answering.clear()
    machine.driver(GPU)
    result = machine.run("status", "--bmc", bmc.url, "--json")
    assert len(json.loads(result.stdout)["gpus"]) == 1 and "had not answered" in result.stderr

    # The rows come while the first request is still open.
    export = machine.start(GPUWHY, "export", "--interval", "0.2s", "--bmc", bmc.url, stdout=subprocess.PIPE)
    assert all(export.stdout.readline() for _ in range(8))
    assert len(bmc.requests) <= 2


def test_readings_are_dropped_when_the_bmc_stops_giving_them(machine, serve):
    bmc = serve(old_schema())
    machine.driver(GPU)
    with open(machine.folder / "out", "wb") as out:
        watch = ["status", "--watch", "--interval", "0.2s", "--bmc", bmc.url, "--bmc-interval", "1s"]
        machine.start(GPUWHY, *watch, stdout=out)

    def latest():
        return ["", "", *(machine.folder / "out").read_text().split("STATE")][-2]

    wait_until(lambda: "Fans" in latest())
    bmc.tree[THERMAL] = (503, {})
    wait_until(lambda: "Fans" not in latest())
    assert "Supplies" in latest()


@pytest.mark.parametrize("answer", [b"<html>", b"[" * 100000, (500, {}), {"Members": [1, None, {"@odata.id": 5}]}])
def test_nonsense_is_told_as_that(machine, serve, answer):
    told = machine.error("status", "--bmc", serve({f"{V1}/Chassis": answer}).url)
    assert "no GPU found" in told and "No readings from the BMC" in told


def test_odd_values_and_names_do_no_harm(machine, serve):
    bmc = serve(old_schema())
    bmc.tree[THERMAL] = {
        "Fans": [7, {"Name": "Fan\x1b[2J 9", "Reading": "fast", "Status": FAILED}, {"Reading": -1, "Status": []}],
        "Temperatures": [{"Name": "Inlet", "ReadingCelsius": 255}],
    }
    text = machine.text("explain", "--for", "0.3s", "--bmc", bmc.url)
    assert "A fan has failed" in text and "\x1b" not in text and "255" not in text


DUMPS = {
    "dell-idrac": (6, 2, "System Board Inlet Temp", "25 °C (limit 38 °C)", "System.Embedded.1/Thermal"),
    "hpe-xl675d-a100": (15, 4, "01-Inlet Ambient", "15 °C (limit 42 °C)", "1/Thermal"),
    "dgx-h100": (36, 6, "TEMP_AMBIENT", "22 °C (limit 37 °C)", "DGX/Thermal"),
    "gb200": (12, 0, "Chassis 0 Front IO Temp 0", "27 °C (limit 40 °C)", "Chassis_0/Sensors/Chassis_0_FAN_4_REAR"),
}


@pytest.mark.parametrize("name", DUMPS)
def test_a_real_dump_gives_its_sensors_and_names_a_failed_fan(machine, serve, name):
    fans, supplies, inlet, inlet_reading, with_a_fan = DUMPS[name]
    bmc = serve(dump(corpus() / f"redfish/{name}.tar.gz"))
    found = sensors(machine, "--bmc", bmc.url)
    assert (len(of_role(found, "fan")), len(of_role(found, "supply"))) == (fans, supplies)
    assert of_role(found, "inlet") == [inlet] and found[inlet][2] == inlet_reading
    as_dumped = (
        {"coolant-leak": "Coolant may be leaking: Chassis 0 LeakDetector 1 ColdPlate."} if name == "gb200" else {}
    )
    assert cooling(machine, bmc) == as_dumped

    document = bmc.tree[f"{V1}/Chassis/{with_a_fan}"]
    fan = document["Fans"][2] if "Fans" in document else document
    fan.update(Reading=0, Status=FAILED)
    assert cooling(machine, bmc) == {**as_dumped, "fan-failed": f"A fan has failed: {fan['Name']}."}


def test_a_dgxs_gpus_with_and_without_its_metric_report(machine, serve):
    bmc = serve(dump(corpus() / "redfish/dgx-h100.tar.gz"))
    for _ in range(2):
        found = sensors(machine, "--bmc", bmc.url)
        assert of_role(found, "gpu") == [f"GPU_SXM_{n}" for n in range(1, 9)]
        assert found["GPU_SXM_1"] == ("gpu", "ok", "27 °C, 60 °C of headroom, 72 W (of 700 W)")
        assert found["TLIMIT_GB_SXM1"][2] == "60 °C of headroom"
        bmc.tree.pop(f"{V1}/TelemetryService/MetricReports", None)


def test_a_gb300s_gpus_are_listed_once(machine, serve):
    found = sensors(machine, "--bmc", serve(dump(corpus() / "redfish/gb300.tar.gz")).url)
    assert found == {f"GPU_{n}": ("gpu", "warning" if n == 3 else "ok", "") for n in range(4)}


def test_an_mi325s_metric_reports(machine, serve):
    reports = [json.loads(path.read_text()) for path in (corpus() / "redfish").glob("amd-MI325_*.json")]
    tree = collection(f"{V1}/TelemetryService/MetricReports", {report["Id"]: report for report in reports})
    found = sensors(machine, "--bmc", serve(tree).url)
    assert of_role(found, "gpu") == [f"OAM_{n}" for n in range(8)]
    assert found["OAM_0"] == ("gpu", "ok", "50 °C, 147 W")
    assert found["Chassis UBB"][2] == "1154 W" and found["UBB_TEMP_FRONT"][2] == "51 °C"
