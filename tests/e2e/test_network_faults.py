"""Clients of `serve` and receivers of its pushes that are slow, or that talk nonsense."""

import contextlib
import random
import socket
import socketserver
import time

import pytest
from harness import wait_until
from receivers import Receiver, push, serve_quickly, sink_count
from served import serve

pytestmark = pytest.mark.threads

REQUEST = b"GET /api/v1/status?gpu=0&since=1m HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"


def answer_to(served, request):
    with served.connect() as connection, contextlib.suppress(ConnectionError):
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read()
    return b""


def test_damaged_requests_are_answered_or_dropped(machine):
    served, chance, statuses = serve(machine, "demo:healthy"), random.Random(1), set()
    pieces = [b"", b"\0", b"\r\n", b"%", b"%ff", b"\xff", b"9" * 30, b"/../", b"\r\nTransfer-Encoding: chunked\r\n"]
    for _ in range(500):
        at = chance.randrange(len(REQUEST))
        answer = answer_to(served, REQUEST[:at] + chance.choice(pieces) + REQUEST[at + chance.randrange(4) :])
        statuses.add(answer[9:12])
    assert {b"200", b"400", b"404"} <= statuses and b"500" not in statuses
    served.stop()


def test_a_huge_body_is_refused_unread(machine):
    served = serve(machine, "demo:healthy")
    assert answer_to(served, b"GET /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n")[9:12] == b"413"
    answer_to(served, b"GET /metrics HTTP/1.1\r\nX: " + b"x" * 50_000_000)
    assert served.metrics()["gpuwhy_temperature_celsius"]


def test_a_client_that_drips_is_cut_off_and_one_that_never_reads_holds_up_no_other(machine):
    served = serve(machine, "demo:healthy")
    with served.connect() as deaf, served.connect() as dripping, pytest.raises(ConnectionError):
        deaf.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1500)
        for byte in b"GET /" + b"a" * 200:
            dripping.sendall(bytes([byte]))
            assert served.metrics()["gpuwhy_temperature_celsius"]
            time.sleep(0.5)


def drip(connection):
    for byte in b"HTTP/1.1 200 OK\r\nX: " + b"x" * 1000:
        connection.sendall(bytes([byte]))
        time.sleep(0.2)


def flood(connection):
    connection.sendall(b"HTTP/1.1 500 Oops\r\n\r\n")
    while True:
        connection.sendall(b"x" * 65536)


MISBEHAVIOURS = {
    "hangs up": lambda connection: None,
    "speaks another protocol": lambda connection: connection.sendall(b"SSH-2.0-\x1b[2J\xff\r\n"),
    "stops halfway": lambda connection: connection.sendall(b"HTTP/1.1 503 Busy\r\nContent-Length: 99\r\n\r\nno"),
    "promises gigabytes": lambda connection: connection.sendall(b"ZBXD\1" + b"\xff" * 8),
    "drips": drip,
    "floods": flood,
}


@pytest.mark.parametrize("fault", MISBEHAVIOURS)
def test_a_receiver_that_misbehaves_is_told_of_and_stops_nothing(machine, fault):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                self.request.recv(1 << 20)
                MISBEHAVIOURS[fault](self.request)

    machine.driver({"load": "busy"})
    with Receiver(Handler) as receiver:
        url = f"http://{receiver.address}"
        config = push("otlp", url) + push("remote-write", url) + push("zabbix", receiver.address)
        served = serve_quickly(machine, config=config)
        for sink in ("otlp-metrics", "remote-write", "zabbix"):
            wait_until(
                lambda s=sink: sink_count(served, "retries_total", s) + sink_count(served, "dropped_total", s), 60
            )
            assert sink_count(served, "delivered_total", sink) == 0
        busy = served.value("gpuwhy_busy_seconds_total") or 0
        wait_until(lambda: (served.value("gpuwhy_busy_seconds_total") or 0) > busy)
        served.stop()
    assert receiver.address in served.log() and "\x1b" not in served.log()
