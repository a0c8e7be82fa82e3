"""What `serve` costs, and how fast it answers."""

from __future__ import annotations

import http.client
import http.server
import re
import socket
import statistics
import threading
import time
from pathlib import Path

from rig import Rig, cpu_seconds, pss_mib, rig_of, show


class Receiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_arguments: object) -> None:
        pass


class Server:
    def __init__(self, rig: Rig, *arguments: str | Path, config: str = "") -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        settings = rig.folder / f"{self.port}.toml"
        settings.write_text(config)
        self.state = rig.folder / f"state-{self.port}"
        options: list[str | Path] = ["--listen", f"127.0.0.1:{self.port}", "--config", settings]
        self.process = rig.start([rig.gpuwhy, "serve", *options, "--state-dir", self.state, *arguments])

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def ticks(self) -> int:
        counter = re.search(rb"^gpuwhy_collector_samples_total (\d+)", scrape(self.connect()), re.M)
        assert counter is not None
        return int(counter[1])


def scrape(connection: http.client.HTTPConnection) -> bytes:
    connection.request("GET", "/metrics")
    return connection.getresponse().read()


def steady_cost(server: Server, label: str, seconds: float, most_mib: float) -> None:
    """Scraped every 15 s, and without its start."""
    time.sleep(5)
    connection, before, began = server.connect(), cpu_seconds(server.process.pid), time.monotonic()
    while (left := began + seconds - time.monotonic()) > 0:
        scrape(connection)
        time.sleep(min(15, left))
    show(f"{label}: share of a core", (cpu_seconds(server.process.pid) - before) / seconds * 100, "%", 0.4)
    show(f"{label}: memory", pss_mib(server.process.pid), " MiB", most_mib)


def scrape_times(server: Server) -> None:
    """Twenty times a second, so that one in twenty is the first after a tick."""
    connection, times = server.connect(), []
    for _ in range(400):
        time.sleep(0.05)
        began = time.perf_counter()
        size = len(scrape(connection))
        times.append((time.perf_counter() - began) * 1000)
    show(f"A scrape of {size / 1000:.0f} kB: median", statistics.median(times), " ms")
    show("99th percentile", statistics.quantiles(times, n=100)[98], " ms", 2)


def under_a_crowd(server: Server, seconds: float = 10) -> None:
    counts: list[int] = []

    def client() -> None:
        connection, count = server.connect(), 0
        while time.monotonic() < began + seconds:
            count += scrape(connection).startswith(b"# HELP")
        counts.append(count)

    before = server.ticks()
    while server.ticks() == before:
        time.sleep(0.02)
    time.sleep(0.5)  # to the middle of a tick, so that both counts are clear of one
    before, began = server.ticks(), time.monotonic()
    crowd = [threading.Thread(target=client) for _ in range(100)]
    for thread in crowd:
        thread.start()
    for thread in crowd:
        thread.join()
    due = round(time.monotonic() - began)
    show(
        f"100 clients at once, {sum(counts) / seconds:.0f} scrapes a second: clients that failed",
        100 - len(counts),
        "",
        0,
    )
    show(f"ticks missed, of {due}", max(due - (server.ticks() - before), 0), "", 0)


def serving(build: Path, seconds: float) -> None:
    receiver = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    push = f'[[push]]\nprotocol = "remote-write"\naddress = "http://127.0.0.1:{receiver.server_port}"\n'
    for workers, case in ((0, ""), (4, ", with workers")):
        with rig_of(build) as rig:
            rig.install(workers=workers)
            server = Server(rig)
            steady_cost(server, f"`serve`{case}", seconds, 15)
            if workers:
                scrape_times(server)
                under_a_crowd(server)
            rig.stop(server.process)
            steady_cost(Server(rig, config=push), f"`serve`, pushing{case}", seconds, 25)
    receiver.shutdown()
