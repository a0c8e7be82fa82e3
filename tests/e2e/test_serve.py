"""`gpuwhy serve` against the stand-in driver: its routes, limits, signals and configuration."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import GAPPED, MIB, finding, ids, wait_until
from receivers import serve_quickly
from served import serve

pytestmark = pytest.mark.threads

BUSY = {"load": "busy", "readings": {"temperature_c": 61, "memory_used_mib": 1024, "fan": None}}


def status_of(served, request):
    with served.connect() as connection:
        connection.sendall(request)
        return int(connection.makefile("rb").readline().split()[1])


def state(served):
    (now,) = [labels["state"] for labels, value in served.metrics()["gpuwhy_collector_state"] if value]
    return now


def test_metrics_are_in_base_units_and_absent_is_not_zero(machine):
    machine.driver(BUSY, {"model": "a100"})
    served = serve_quickly(machine)
    assert served.value("gpuwhy_memory_used_bytes", gpu="0") == 1024 * MIB
    assert served.value("gpuwhy_temperature_celsius", gpu="0") == 61
    assert served.value("gpuwhy_fan_ratio", gpu="0") is None
    wait_until(lambda: served.value("gpuwhy_sm_active_ratio", gpu="0"))
    assert served.value("gpuwhy_sm_active_ratio", gpu="1") is None
    assert served.get("/healthz")[0] == 200 and not any(name.startswith("DCGM") for name in served.metrics())
    served.stop()


def test_busy_seconds_are_true_however_rarely_they_are_scraped(machine):
    machine.driver({"load": GAPPED})
    served = serve(machine)

    def watched_and_busy():
        scrape = served.metrics()
        return [sum(value for _, value in scrape[f"gpuwhy_{name}_seconds_total"]) for name in ("state", "busy")]

    wait_until(lambda: watched_and_busy()[0] >= 12, 60)
    watched, busy = watched_and_busy()
    assert busy / watched == pytest.approx(0.3, abs=0.08)


@pytest.mark.parametrize("label", ["Hostname", "hostname"])
def test_dcgm_names_have_dcgm_exporters_units_and_labels(machine, label):
    machine.driver(BUSY)
    scrape = serve_quickly(machine, config=f'[serve]\ndcgm_names = true\ndcgm_host_label = "{label}"').metrics()
    ((labels, used),) = scrape["DCGM_FI_DEV_FB_USED"]
    assert used == 1024 and labels[label] == socket.gethostname()
    assert {"gpu", "UUID", "pci_bus_id", "device", "modelName"} <= set(labels)
    assert "gpuwhy_memory_used_bytes" in scrape


def test_with_the_driver_hung_scrapes_answer_and_say_so(machine):
    machine.driver(BUSY)
    served = serve_quickly(machine)
    machine.driver(BUSY, faults=[{"function": "*", "hang": True}])
    wait_until(lambda: state(served) == "driver-unresponsive")
    wait_until(lambda: served.value("gpuwhy_finding", id="driver-unresponsive"))
    scrape = served.metrics()
    assert scrape["gpuwhy_collector_up"] == [({}, 0)]
    assert not scrape["gpuwhy_temperature_celsius"] and not scrape["gpuwhy_utilization_ratio"]
    assert served.get("/healthz")[0] == 200 and served.get("/readyz")[0] == 503
    served.stop()


def test_a_driver_that_comes_late_is_taken_up(machine):
    machine.driver(BUSY, init_error=9)
    served = serve_quickly(machine, ready=False)
    wait_until(lambda: state(served) == "no-driver")
    assert served.get("/api/v1/status")[0] == 503
    machine.driver(BUSY)
    wait_until(lambda: served.value("gpuwhy_temperature_celsius") == 61)


def test_a_scrape_never_calls_the_driver(machine):
    machine.driver(BUSY, call_log="calls")
    served = serve(machine)
    for _ in range(200):
        served.metrics()
    reads = (machine.folder / "calls").read_text().count("nvmlDeviceGetMemoryInfo_v2")
    assert 0 < reads <= served.value("gpuwhy_collector_samples_total") + 2


def test_a_signal_releases_the_driver_and_another_takes_it_up(machine):
    machine.driver(BUSY, call_log="calls")
    served = serve_quickly(machine)
    wait_until(lambda: served.value("gpuwhy_busy_seconds_total"))
    before = served.value("gpuwhy_busy_seconds_total")
    served.process.send_signal(signal.SIGUSR1)
    wait_until(lambda: state(served) == "released")
    calls = (machine.folder / "calls").read_text()
    time.sleep(1)
    assert (machine.folder / "calls").read_text() == calls
    assert served.value("gpuwhy_temperature_celsius") is None
    served.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: state(served) == "reading")
    assert served.value("gpuwhy_busy_seconds_total") >= before


def test_the_api_tells_the_present_and_the_past(machine):
    served = serve(machine, "demo:input-starved", "--speed", "10")
    wait_until(lambda: "input-starved" in ids(served.api("findings")))
    assert served.api("info")["simulated"] and served.value("gpuwhy_simulated") == 1
    assert served.api("status")["gpus"][0]["processes"][0]["command"] == "python train.py"
    assert finding(served.api("explain?since=5m&gpu=0"), "input-starved")["cause"] == "loader-cpu"
    assert served.get("/api/v1/explain?since=yesteryear")[0] == 400
    assert served.get("/api/v1/explain?since=1000&until=2000")[0] == 404
    assert served.get("/api/v1/nothing")[0] == 404
    assert not (machine.folder / "state").exists()


def test_a_job_that_stops_is_reported_only_by_serve(machine):
    served = serve(machine, "demo:work-stopped", "--speed", "50")
    wait_until(lambda: "work-stopped" in ids(served.api("findings")), 60)
    assert "idle-held" not in ids(served.api("findings"))
    assert "work-stopped" not in ids(machine.json("explain", "demo:work-stopped"))


def test_a_demo_starts_again_until_the_time_is_up(machine):
    machine.run("serve", "demo:healthy", "--listen", "127.0.0.1:0", "--speed", "50", "--for", "35s", "--state-dir", "s")
    assert machine.json("explain", "s")["source"]["seconds"] == pytest.approx(35, abs=1)


def test_its_url_is_a_source(machine):
    machine.driver({"load": GAPPED, "processes": [{"pid": os.getpid()}]})
    token = machine.write("token", "sesame\n")
    served = serve(machine, "--token-file", token)
    del machine.environment["LD_LIBRARY_PATH"]
    assert "--source-token-file" in machine.error("status", served.url)
    source = served.url, "--source-token-file", token
    watched = machine.json("explain", *source, "--for", "6s")["gpus"][0]
    assert watched["state"] == "waiting" and watched["processes"][0]["pid"] == os.getpid()
    assert machine.json("status", *source)["gpus"][0]["name"] == watched["name"]
    assert machine.json("explain", *source, "--since", "1h")["source"]["seconds"] >= 6
    served.stop()
    assert served.url in machine.error("status", *source)


def test_a_token_guards_all_but_the_probes_and_the_empty_page(machine):
    served = serve(machine, "demo:healthy", "--token-file", machine.write("token", "\ufeffsesame\r\n"))
    assert [served.get(path)[0] for path in ("/", "/healthz", "/metrics", "/api/v1/info")] == [200, 200, 401, 401]
    assert served.get("/metrics", Authorization="Bearer sesam")[0] == 401
    assert served.get("/metrics", Authorization="Bearer sesame")[0] == 200


def test_the_host_header_is_checked_on_loopback(machine):
    served = serve(machine, "demo:healthy", config='[serve]\nallowed_hosts = ["GPUs.example"]')
    hosts = "localhost:1", "[::1]:1", "gpus.example", "other.example", "127.0.0.1.other.example"
    assert [served.get("/metrics", Host=host)[0] for host in hosts] == [200, 200, 200, 403, 403]


def test_requests_are_limited(machine):
    served = serve(machine, "demo:healthy")
    assert status_of(served, b"POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi") == 405
    assert status_of(served, b"GET /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi") == 413
    assert status_of(served, b"GET /" + b"a" * 20_000 + b" HTTP/1.1\r\n\r\n") == 431
    assert status_of(served, b"\x16\x03\x01 hello\r\n\r\n") == 400
    assert status_of(served, b"GET /metrics HTTP/1.0\r\n\r\n") == 200
    with served.connect() as slow:
        slow.sendall(b"GET /metr")
        assert slow.recv(1) == b""


def test_idle_connections_do_not_keep_a_scrape_out(machine):
    served = serve(machine, "demo:healthy")
    idle = [served.connect() for _ in range(300)]
    with ThreadPoolExecutor(100) as pool:
        assert set(pool.map(lambda _: served.get("/metrics")[0], range(100))) == {200}
    assert idle[0].recv(1) == b""
    for connection in idle:
        connection.close()


def test_a_port_in_use_is_named(machine):
    address = serve(machine, "demo:healthy").url.removeprefix("http://")
    assert address in machine.error("serve", "demo:healthy", "--listen", address)


def test_a_reload_takes_a_good_configuration_and_keeps_the_old_for_a_bad(machine):
    served = serve(machine, "demo:healthy", "--speed", "5")
    served.reload("[serve]\ndcgm_names = true")
    assert "DCGM_FI_DEV_GPU_TEMP" in served.metrics()
    served.reload("[serve]\ndcgm_names = false\nlisen = 1")
    assert "stays as it was" in served.log() and "lisen" in served.log()
    wait_until(lambda: served.value("gpuwhy_config_ok") == 0)
    assert "DCGM_FI_DEV_GPU_TEMP" in served.metrics()


@pytest.mark.parametrize(
    ("text", "line", "key"),
    [
        ('[serve]\n\nlisen = ":1"', 3, "lisen"),
        ('[serve]\nlisten = "nowhere"', 2, "listen"),
        ("[{", 1, "key"),
        ("[serve]\nécoute = 1", 2, "keys"),
        ("[serve]\nlisten = ホスト", 2, "value"),
        ('[serve]\ntoken_file = "missing"', 2, "token_file"),
        ('[history]\nmax_age = "long"', 2, "max_age"),
        ('[[alert]]\nname = "a"\nmetric = "warmth"\ncomparison = ">"\nvalue = 1', 3, "metric"),
        ('[[alert]]\nname = "a"\nmetric = "utilization_ratio"\ncomparison = ">"\nvalue = 90', 5, "value"),
        ('\n[[notify]]\nkind = "slack"', 2, "url"),
        ('[[notify]]\nkind = "command"\ncommand = "mail me"', 3, "command"),
    ],
)
def test_a_mistake_names_the_file_line_and_key(machine, text, line, key):
    message = machine.error("serve", "--check", "--config", machine.write("wrong.toml", text))
    assert f"wrong.toml, line {line}:" in message and key in message
