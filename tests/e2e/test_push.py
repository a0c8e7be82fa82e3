"""The rules of pushing, against small receivers. tests/interop has the real ones, and decodes OTLP."""

import shutil
import socket
import ssl
import subprocess

import pytest
from harness import wait_until
from receivers import HttpReceiver, ZabbixReceiver, push, serve_quickly, silent_listener, sink_count, zabbix_frame
from servers import free_port

pytestmark = pytest.mark.threads

SINKS = {"otlp": "otlp-metrics", "remote-write": "remote-write"}


@pytest.fixture(autouse=True)
def driver(machine):
    machine.driver({"load": "busy", "readings": {"fan": None}})


@pytest.mark.parametrize(
    ("protocol", "status", "retried"),
    [
        ("otlp", 503, True),
        ("otlp", 429, True),
        ("otlp", 500, False),
        ("remote-write", 500, True),
        ("remote-write", 429, True),
        ("remote-write", 400, False),
    ],
)
def test_each_protocol_has_its_own_retry_rule(machine, protocol, status, retried):
    with HttpReceiver((status, b"not now")) as receiver:
        served = serve_quickly(machine, config=push(protocol, receiver.url))
        wait_until(lambda: sink_count(served, "delivered_total", SINKS[protocol]) > 0)
        first, second = receiver.requests[:2]
        assert (first.body == second.body) == retried
        assert sink_count(served, "retries_total", SINKS[protocol]) == (1 if retried else 0)
        assert sink_count(served, "dropped_total", SINKS[protocol]) == (0 if retried else 1)
        assert f"it answered {status}: not now" in served.log()


def test_a_partial_success_is_counted_and_not_sent_again(machine):
    rejected_three = b"\x0a\x0b\x08\x03\x12\x07too old"
    only_a_warning = b"\x0a\x06\x12\x04note"
    with HttpReceiver((200, rejected_three), (200, only_a_warning), (200, b"\x0a\xff")) as receiver:
        served = serve_quickly(machine, config=push("otlp", receiver.url))
        wait_until(lambda: sink_count(served, "delivered_total", "otlp-metrics") >= 2)
        assert sink_count(served, "dropped_total", "otlp-metrics") == 1
        assert sink_count(served, "retries_total", "otlp-metrics") == 0
        assert "it rejected 3 of the items: too old" in served.log()


def test_a_full_queue_drops_and_a_silent_receiver_stops_nothing(machine):
    with silent_listener() as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        small = 'queue = "8KiB"'
        served = serve_quickly(
            machine, config=push("zabbix", address, more=small) + push("otlp", f"http://{address}", more=small)
        )
        for sink in ("zabbix", "otlp-metrics"):
            wait_until(lambda sink=sink: sink_count(served, "dropped_total", sink) >= 3)
            assert sink_count(served, "queued_messages", sink) <= 5
            assert sink_count(served, "delivered_total", sink) == 0
        served.stop()
        assert served.process.returncode == 0


def test_the_last_values_are_sent_on_the_way_out(machine):
    with ZabbixReceiver() as receiver:
        served = serve_quickly(machine, config=push("zabbix", receiver.address, "1h", 'host = "in-zabbix"'))
        wait_until(lambda: receiver.requests and "gpuwhy_busy_seconds_total" in served.metrics())
        served.stop()
        assert len(receiver.requests) == 2
        values = {value["key"].partition("[")[0]: value for value in receiver.requests[1]}
        assert values["gpuwhy.gpu.utilization"]["value"] == "100"
        assert values["gpuwhy.gpus"]["host"] == "in-zabbix"
        assert "gpuwhy.gpu.fan" not in values


def test_values_that_have_gone_out_are_not_sent_again_on_the_way_out(machine):
    with ZabbixReceiver() as zabbix, HttpReceiver() as collector:
        every_tick = push("zabbix", zabbix.address, "1ms") + push("otlp", collector.url, "1ms")
        served = serve_quickly(machine, config=every_tick)
        wait_until(lambda: len(zabbix.requests) > 2)
        served.stop()
    times = [(request[0]["clock"], request[0]["ns"]) for request in zabbix.requests]
    assert len(set(times)) == len(times) == len(collector.bodies("/v1/metrics"))


def test_zabbix_is_asked_again_only_if_it_did_not_answer(machine):
    refusal = zabbix_frame({"response": "success", "info": "processed: 3; failed: 20; total: 23; seconds spent: 0.1"})
    with ZabbixReceiver(refusal, b"HTTP/1.1 400 Bad Request\r\n\r\n") as receiver:
        served = serve_quickly(machine, config=push("zabbix", receiver.address))
        wait_until(lambda: len(receiver.requests) >= 6)
        assert receiver.requests[1] == receiver.requests[2]
        times = [(request[0]["clock"], request[0]["ns"]) for request in receiver.requests[:6]]
        assert times == sorted(times) and len(set(times)) == 5
        assert sink_count(served, "dropped_total", "zabbix") == 1
        assert "Zabbix refused 20 of 23 values" in served.log()


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_datagrams_are_held_until_the_agent_listens(machine, family):
    port = free_port()
    unix = str(machine.folder / "dsd")
    served = serve_quickly(
        machine, config=push("dogstatsd", f"unix://{unix}" if family == socket.AF_UNIX else f"127.0.0.1:{port}")
    )
    wait_until(lambda: sink_count(served, "retries_total", "dogstatsd") > 0)
    assert sink_count(served, "delivered_total", "dogstatsd") == 0
    with socket.socket(family, socket.SOCK_DGRAM) as agent:
        agent.bind(unix if family == socket.AF_UNIX else ("127.0.0.1", port))
        agent.settimeout(30)
        assert agent.recv(65536).startswith(b"gpuwhy.")
    assert sink_count(served, "dropped_total", "dogstatsd") == 0


def test_the_otel_variables_alone_turn_otlp_on(machine):
    with HttpReceiver() as receiver:
        environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1",
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"{receiver.url}/as/given",
            "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20YQ==, tenant = a%2Cb",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "none",
            "OTEL_METRIC_EXPORT_INTERVAL": "200",
            "OTEL_LOGS_EXPORTER": "none",
        }
        served = serve_quickly(machine, environment=environment)
        wait_until(lambda: len(receiver.bodies("/as/given")) >= 3)
        headers = receiver.requests[0].headers
        assert (headers["Authorization"], headers["tenant"], headers["Content-Encoding"]) == ("Basic YQ==", "a,b", None)
        sinks = [labels["sink"] for labels, _ in served.metrics()["gpuwhy_sink_delivered_total"]]
        assert [sink for sink in sinks if sink.startswith("otlp")] == [f"otlp-metrics {receiver.address}"]


def test_a_configured_receiver_gets_its_own_credentials_and_no_others(machine):
    token = machine.write("token", "sesame\n")
    token.chmod(0o600)
    with HttpReceiver() as receiver:
        config = push("otlp", f"{receiver.url}/otlp/v1/metrics", more=f'token_file = "{token}"')
        serve_quickly(machine, config=config, environment={"OTEL_EXPORTER_OTLP_HEADERS": "api-key=theirs"})
        wait_until(lambda: receiver.bodies("/otlp/v1/metrics"))
        headers = receiver.requests[0].headers
        assert (headers["Authorization"], headers["api-key"]) == ("Bearer sesame", None)


def traced(machine, url, **variables):
    """Runs a job that fails. Returns the TRACEPARENT that it saw, and gpuwhy's messages."""
    machine.environment.update(OTEL_EXPORTER_OTLP_ENDPOINT=url, **variables)
    result = machine.run("run", "--", "sh", "-c", 'printf %s "$TRACEPARENT"; exit 7', status=7)
    return result.stdout.decode(), result.stderr


def test_a_silent_collector_does_not_change_the_jobs_status(machine):
    with silent_listener() as silent:
        _, messages = traced(
            machine, f"http://127.0.0.1:{silent.getsockname()[1]}", OTEL_EXPORTER_OTLP_TIMEOUT="600000"
        )
    assert "the trace is not sent" in messages and "Timeout" in messages


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"OTEL_SDK_DISABLED": "TRUE"}, ""),
        ({"OTEL_TRACES_EXPORTER": "none"}, ""),
        ({"TRACEPARENT": f"00-{'a' * 32}-{'b' * 16}-00"}, ""),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "is grpc, which gpuwhy does not support"),
        ({"OTEL_EXPORTER_OTLP_HEADERS": "sesame"}, "OTEL_EXPORTER_OTLP_HEADERS is not a list"),
    ],
)
def test_no_trace_is_sent_when_it_should_not_be(machine, variables, message):
    with HttpReceiver() as receiver:
        seen, messages = traced(machine, receiver.url, **variables)
    assert receiver.requests == [] and seen == variables.get("TRACEPARENT", "")
    assert message in messages and ("trace" in messages) == bool(message) and "sesame" not in messages


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_verified_both_ways(machine):
    certificate, key = str(machine.folder / "both.pem"), str(machine.folder / "key.pem")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=both -days 2"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *more], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with HttpReceiver(tls=tls) as receiver:
        ours = {"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": certificate, "OTEL_EXPORTER_OTLP_CLIENT_KEY": key}
        assert "the trace is not sent" in traced(machine, receiver.url, **ours)[1]
        assert receiver.requests == []
        traced(machine, receiver.url, OTEL_EXPORTER_OTLP_CERTIFICATE=certificate, **ours)
        assert len(receiver.bodies("/v1/traces")) == 1
