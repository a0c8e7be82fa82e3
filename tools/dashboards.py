"""Writes the Grafana dashboards: python3 tools/dashboards.py [FOLDER]"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
STATE_COLOURS = {
    "compute-bound": "dark-green",
    "busy": "green",
    "memory-bound": "light-green",
    "codec-bound": "super-light-green",
    "transfer-bound": "purple",
    "launch-bound": "orange",
    "waiting": "yellow",
    "spinning": "red",
    "held": "blue",
    "idle": "#9aa3b0",
    "unknown": "#555555",
}
WASTED = 'state=~"held|spinning"'
OWNER = 'user=~"$user",slurm_job=~"$slurm_job",namespace=~"$namespace",pod=~"$pod"'
GPU = "{{host}} {{gpu}} {{mig}}"


def rate(name: str, matchers: str) -> str:
    return f"rate(gpuwhy_{name}_total{{{matchers}}}[$__rate_interval])"


def hours(name: str, matchers: str) -> str:
    return f"increase(gpuwhy_{name}_total{{{matchers}}}[$__range]) / 3600"


def panel(kind: str, title: str, meaning: str, query: str, unit: str, width: int, legend: str = "") -> Json:
    target: Json = {"refId": "A", "datasource": SOURCE, "expr": query, "legendFormat": legend or "__auto"}
    if kind != "timeseries":
        target |= {"instant": True, "range": False}
    return {
        "type": kind,
        "title": title,
        "description": meaning,
        "datasource": SOURCE,
        "gridPos": {"w": width, "h": 4 if kind == "stat" else 8},
        "fieldConfig": {"defaults": {"unit": unit, "min": 0}, "overrides": []},
        "targets": [target],
    }


def figure(title: str, meaning: str, query: str, unit: str = "short") -> Json:
    return panel("stat", title, meaning, query, unit, 6) | {"options": {"colorMode": "none", "graphMode": "none"}}


def chart(title: str, meaning: str, query: str, unit: str, legend: str = GPU) -> Json:
    return panel("timeseries", title, meaning, query, unit, 12, legend)


def stacked(title: str, meaning: str, query: str, legend: str) -> Json:
    drawn = chart(title, meaning, query, "short", legend)
    drawn["fieldConfig"]["defaults"]["custom"] = {"stacking": {"mode": "normal"}, "fillOpacity": 80, "lineWidth": 0}
    return drawn


def states(query: str) -> Json:
    drawn = stacked("GPUs in each state", "Green is work.", f"sum by (state) ({query})", "{{state}}")
    drawn["fieldConfig"]["overrides"] = [
        {
            "matcher": {"id": "byName", "options": state},
            "properties": [{"id": "color", "value": {"mode": "fixed", "fixedColor": colour}}],
        }
        for state, colour in STATE_COLOURS.items()
    ]
    return drawn


def causes(findings: str) -> Json:
    meaning = "How many GPUs each finding holds for. docs/reference/findings.md says what to do."
    return stacked("Causes", meaning, f"sum by (id, cause) ({findings})", "{{id}} {{cause}}")


def table(title: str, meaning: str, query: str, value: str = "") -> Json:
    drawn = panel("table", title, meaning, query, "short", 12)
    drawn["targets"][0]["format"] = "table"
    columns = {"excludeByName": {"Time": True, "Value": not value}, "renameByName": {"Value": value}}
    to_node = {"title": "This node", "url": "/d/gpuwhy-node?var-host=${__value.raw}&${__url_time_range}"}
    drawn["fieldConfig"]["overrides"] = [
        {"matcher": {"id": "byName", "options": "host"}, "properties": [{"id": "links", "value": [to_node]}]}
    ]
    order = {"sortBy": [{"displayName": value, "desc": True}]}
    return drawn | {"transformations": [{"id": "organize", "options": columns}], "options": order}


def readings(matchers: str, only: str = "") -> list[Json]:
    def gauge(name: str) -> str:
        return f"gpuwhy_{name}{{{matchers}}}{only}"

    throttled = f"sum by (reason) ({rate('throttled_seconds', matchers)}{only})"
    return [
        chart("Busy", "Time in which any kernel ran.", rate("busy_seconds", matchers) + only, "percentunit"),
        chart("Tensor cores active", "Needs Hopper or later.", gauge("tensor_active_ratio"), "percentunit"),
        chart("Power", "From the energy counter.", rate("energy_joules", matchers) + only, "watt"),
        chart("Memory in use", "With frameworks' caches.", gauge("memory_used_bytes"), "bytes"),
        chart("Clock", "One GPU below its job's others holds them back.", gauge("sm_clock_hertz"), "hertz"),
        chart("Temperature", "Of the core.", gauge("temperature_celsius"), "celsius"),
        chart("GPUs throttled", "power_cap is normal under full load.", throttled, "short", "{{reason}}"),
    ]


def variable(name: str, metric: str, several: bool = True) -> Json:
    choice = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    query = f"label_values({metric}, {name})"
    listed = {"type": "query", "name": name, "datasource": SOURCE, "query": query, "refresh": 2, "sort": 7}
    return listed | (choice if several else {})


def dashboard(name: str, variables: list[Json], panels: list[Json]) -> Json:
    x = y = 0
    for number, each in enumerate(panels, 1):
        place = each["gridPos"]
        each["id"] = number
        place |= {"x": x, "y": y}
        x = (x + place["w"]) % 24
        y += 0 if x else place["h"]
    return {
        "uid": f"gpuwhy-{name}",
        "title": f"gpuwhy: {name}",
        "tags": ["gpuwhy"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": "now-6h", "to": "now"},
        "links": [{"type": "dashboards", "tags": ["gpuwhy"], "keepTime": True}],
        "templating": {"list": [{"type": "datasource", "name": "datasource", "query": "prometheus"}, *variables]},
        "panels": panels,
    }


def fleet() -> Json:
    hosts = 'host=~"$host"'
    whole = f'{hosts},mig=""'
    wasted = hours("state_seconds", f"{hosts},{WASTED}")
    owners = "user, slurm_job, namespace, pod"
    troubles = f'gpuwhy_finding{{{hosts},severity!="info"}}'
    xids = f"sum(increase(gpuwhy_xid_events_total{{{hosts}}}[$__rate_interval]))"
    panels = [
        figure("GPUs", "That are being read.", f"count(gpuwhy_gpu_info{{{whole}}})"),
        figure("Busy", "The mean over all.", f"avg({rate('busy_seconds', whole)})", "percentunit"),
        figure("GPU-hours held or spinning", "Taken, with no work done.", f"sum({wasted})"),
        figure("Energy", "Of the GPUs alone.", f"sum({hours('energy_joules', whole)})", "watth"),
        states(rate("state_seconds", hosts)),
        causes(troubles),
        table("Findings now", "Warnings and worse.", f"sum by (host, id, cause, severity) ({troubles})", "GPUs"),
        table(
            "Who has the GPUs",
            "The twenty largest.",
            f"topk(20, sum by ({owners}) ({hours('owner_gpu_seconds', hosts)}))",
            "GPU-hours",
        ),
        table("Where time is held or spun away", "By node.", f"topk(20, sum by (host) ({wasted}))", "GPU-hours"),
        chart("Xids", "The driver's errors.", xids, "short", "Xids"),
    ]
    return dashboard("fleet", [variable("host", "gpuwhy_gpu_info")], panels)


def node() -> Json:
    host = 'host="$host"'
    owners = "gpu, user, slurm_job, namespace, pod"
    panels = [
        states(rate("state_seconds", host)),
        causes(f"gpuwhy_finding{{{host}}}"),
        table("States now", "Of each GPU.", f"sum by (gpu, mig, state) (gpuwhy_gpu_state{{{host}}})"),
        table("Owners now", "Who is on each GPU.", f"sum by ({owners}) (gpuwhy_owner_info{{{host}}})"),
        *readings(host),
        chart("Host memory available", "", f"gpuwhy_host_memory_available_bytes{{{host}}}", "bytes", "available"),
    ]
    return dashboard("node", [variable("host", "gpuwhy_gpu_info", several=False)], panels)


def job() -> Json:
    its = f" and on (uuid) gpuwhy_owner_info{{{OWNER}}}"
    panels = [
        figure("GPUs", "That it has now.", f"count(count by (uuid) (gpuwhy_owner_info{{{OWNER}}}))"),
        figure("Busy", "The mean over them.", f"avg({rate('busy_seconds', '')}{its})", "percentunit"),
        figure("GPU-hours", "Its share of them.", f"sum({hours('owner_gpu_seconds', OWNER)})"),
        figure("Energy", "Its share of theirs.", f"sum({hours('owner_energy_joules', OWNER)})", "watth"),
        states(rate("state_seconds", "") + its),
        causes("gpuwhy_finding" + its),
        table("Findings now", "On its GPUs.", f"sum by (host, gpu, id, cause, severity) (gpuwhy_finding{its})"),
        *readings("", its),
    ]
    names = "user", "slurm_job", "namespace", "pod"
    return dashboard("job", [variable(name, "gpuwhy_owner_info") for name in names], panels)


def servers() -> Json:
    chosen = 'host=~"$host",address=~"$address"'
    each = "{{host}} {{server}} {{address}}"

    def gauge(title: str, meaning: str, name: str, unit: str = "short") -> Json:
        return chart(title, meaning, f"gpuwhy_server_{name}{{{chosen}}}", unit, each)

    findings = f'gpuwhy_finding{{{chosen},server!=""}}'
    busy = f"gpuwhy_server_gpu_info{{{chosen}}} * on (host, uuid) group_left {rate('busy_seconds', '')}"
    panels = [
        gauge("Requests running", "One that stays flat may be at its limit.", "running_requests"),
        gauge("Requests waiting", "A queue is normal for an offline batch.", "waiting_requests"),
        gauge("KV cache", "In use, on the fullest engine.", "kv_cache_ratio", "percentunit"),
        gauge("Tokens generated a second", "Over 30 s.", "generated_tokens_per_second"),
        gauge("Time to first token", "The mean over 30 s.", "mean_first_token_seconds", "s"),
        gauge("Time between tokens", "The mean over 30 s.", "mean_token_gap_seconds", "s"),
        gauge("MBU", "The share of the peak memory bandwidth that the weights take.", "mbu_ratio", "percentunit"),
        gauge("Cost of a million tokens", "Needs a price.", "cost_per_million_tokens"),
        chart("Busy", "The mean over its GPUs.", f"avg by (host, server, address) ({busy})", "percentunit", each),
        table("Findings now", "On the servers.", f"max by (host, server, address, id, cause, severity) ({findings})"),
    ]
    return dashboard("servers", [variable(name, "gpuwhy_server_info") for name in ("host", "address")], panels)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent / "deploy/grafana"
    folder.mkdir(parents=True, exist_ok=True)
    for make in (fleet, node, job, servers):
        (folder / f"{make.__name__}.json").write_text(json.dumps(make(), indent=1) + "\n")
