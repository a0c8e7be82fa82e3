"""Runs `gpuwhy serve` on a free loopback port, and reads it as its clients do."""

import json
import re
import signal
import socket
import urllib.error
import urllib.request
from collections import defaultdict

from harness import GPUWHY, wait_until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def parse_metrics(text):
    """Each name's list of (labels, value)."""
    series = defaultdict(list)
    for name, labels, value in re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.M):
        pairs = re.findall(r'(\w+)="((?:\\.|[^"\\])*)"', labels)
        series[name].append(({key: re.sub(r"\\(.)", r"\1", text) for key, text in pairs}, float(value)))
    return series


class Served:
    def __init__(self, process, log_file, config_file):
        self.process, self.log_file, self.config_file = process, log_file, config_file
        self.headers = {}
        wait_until(lambda: "serving on" in self.log() or process.poll() is not None)
        assert "serving on" in self.log(), self.log()
        self.url = re.search(r"serving on (\S+)", self.log())[1]

    def log(self):
        return self.log_file.read_text()

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.url.rpartition(":")[2])), timeout=60)

    def get(self, path, **headers):
        """The status and the body."""
        request = urllib.request.Request(self.url + path, headers={**self.headers, **headers})
        try:
            with DIRECT.open(request, timeout=60) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    def api(self, route):
        status, body = self.get("/api/v1/" + route)
        assert status == 200, body
        return json.loads(body)

    def metrics(self):
        status, body = self.get("/metrics")
        assert status == 200, body
        return parse_metrics(body.decode())

    def value(self, name, /, **labels):
        """Of the one series with these labels, or None."""
        values = [value for has, value in self.metrics()[name] if labels.items() <= has.items()]
        assert len(values) <= 1, values
        return values[0] if values else None

    def reload(self, config):
        before = self.log().count("configuration")
        self.config_file.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log().count("configuration") > before)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()


def serve(machine, *arguments, config="", environment=None, ready=True):
    name = f"serve-{len(machine.started)}"
    config_file, log_file = machine.write(f"{name}.toml", config), machine.folder / f"{name}.log"
    listen = [] if "--listen" in arguments else ["--listen", "127.0.0.1:0"]
    with log_file.open("w") as log:
        command = [GPUWHY, "serve", *listen, "--config", config_file, *arguments]
        served = Served(machine.start(*command, environment=environment, stderr=log), log_file, config_file)
    if ready:
        wait_until(lambda: served.get("/readyz")[0] == 200)
    return served
