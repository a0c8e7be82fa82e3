"""Several machines at once, a live exporter or model server, and metrics servers that misbehave. See interop/ too."""

import json
import re
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

import pytest
from harness import GAPPED, wait_until
from receivers import Receiver, serve_quickly, silent_listener
from served import serve
from server_mocks import scrape_text, start_mock

pytestmark = pytest.mark.threads

UUID = "GPU-00000000-0000-0000-0000-00000000abcd"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        form = parse_qs(query or self.rfile.read(int(self.headers["Content-Length"] or 0)).decode())
        self.server.requests.append(self.headers)
        status, body = self.server.answer(path, {key: values[0] for key, values in form.items()})
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Mock(Receiver):
    def __init__(self, answer):
        self.answer = answer
        super().__init__(Handler)
        self.url = f"http://{self.address}"


def exporter(readings):
    def answer(path, _):
        labels = f'{{gpu="0",UUID="{UUID}",modelName="NVIDIA A100-SXM4-80GB",Hostname="far"}}'
        lines = "".join(f"DCGM_FI_{name}{labels} {value}\n" for name, value in readings.items())
        return (200, lines) if path == "/metrics" else (404, "")

    return Mock(answer)


def prometheus(twist=lambda query: None):
    """One GPU that holds memory and does nothing. `twist` may answer a range query in its place."""
    labels = {"gpu": "0", "UUID": UUID, "Hostname": "far", "pod": "\x1b[31mnotebook"}
    readings = {"DCGM_FI_DEV_GPU_UTIL": 0, "DCGM_FI_DEV_FB_USED": 20000, "DCGM_FI_DEV_POWER_USAGE": 80}

    def answer(path, form):
        if path == "/api/v1/query_range":
            query, times = form["query"], range(*(int(float(form[key])) for key in ("start", "end", "step")))
            value = 4 if query.startswith("count") else readings[re.search(r"DCGM\w+", query)[0]]
            series = {"metric": labels, "values": [[at, str(value)] for at in [*times, float(form["end"])]]}
            return twist(query) or (200, {"status": "success", "data": {"result": [series]}})
        data = {"label/__name__/values": list(readings), "series": [labels], "query": {"result": []}}.get(path[8:])
        return (200, {"status": "success", "data": data}) if data else (404, "404 page not found")

    return Mock(answer)


def test_several_machines_are_one_view_and_a_dead_one_is_left_out(machine):
    urls = []
    for name, load in (("near", "busy"), ("next", GAPPED)):
        scenario = machine.write(f"{name}.json", json.dumps({"gpus": [{"uuid": f"GPU-{name}", "load": load}]}))
        machine.driver()
        own = {
            "GPUWHY_HOST": name,
            "NVML_STANDIN_SCENARIO": str(scenario),
            "XDG_STATE_HOME": str(machine.folder / name),
        }
        urls.append(serve(machine, environment=own).url)
    with silent_listener() as silent, exporter({"DEV_GPU_UTIL": 0, "DEV_FB_USED": 9000}) as far:
        dead = f"http://127.0.0.1:{silent.getsockname()[1]}"
        diagnosis = machine.json("explain", *urls, dead, far.url, "--for", "6s")
    states = {gpu["host"]: gpu["state"] for gpu in diagnosis["gpus"]}
    assert states == {"far": "held", "near": "compute-bound", "next": "waiting"}
    assert any(dead in note and "left out" in note for note in diagnosis["notes"])
    past = machine.json("explain", f"first={urls[0]}", urls[1], dead, "--since", "1h")
    assert [gpu["host"] for gpu in past["gpus"]] == ["first", "next"] and dead in " ".join(past["notes"])
    assert [gpu["host"] for gpu in machine.json("status", *urls, "--host", "nex*")["gpus"]] == ["next"]
    assert "near, next" in machine.error("status", *urls, "--host", "absent")
    assert "cannot reach" in machine.error("status", dead, dead + "/other")
    assert "--since" in machine.error("explain", urls[0], "demo:healthy", status=2)


def test_an_exporters_repeats_are_not_taken_for_readings(machine):
    with exporter({"DEV_GPU_UTIL": 100, "DEV_MEM_COPY_UTIL": 0, "DEV_POWER_USAGE": 80}) as far:
        diagnosis = machine.json("explain", far.url + "/metrics", "--for", "3s")
        assert "keeps no history" in machine.error("explain", far.url, "--since", "1h", status=2)
    assert len(far.requests) > 4 and diagnosis["findings"] == [] and "snapshot" in " ".join(diagnosis["notes"])


def test_a_model_servers_url_is_watched(machine):
    mock = start_mock(machine, "vllm", running=90, waiting=310, kv=0.99, preemptions=9)
    diagnosis = machine.json("explain", mock.url.removesuffix("/metrics"), "--for", "6s")
    (found,) = diagnosis["findings"]
    assert (found["id"], found["cause"], found["gpus"]) == ("server-saturated", "kv-cache", [])
    assert found["facts"]["server_address"] == f"127.0.0.1:{mock.port}"
    assert found["facts"]["generated_tokens_per_second"] == pytest.approx(90 * 40, rel=0.2)
    assert {request["method"] for request in mock.requests()} == {"GET"}
    assert "keeps no history" in machine.error("explain", mock.url, "--since", "1h", status=2)


def test_an_exporter_on_the_same_machine_gives_a_model_server_its_gpu(machine):
    start, scrapes = time.monotonic(), []

    def answer(path, _):
        if path != "/metrics":
            return 404, ""
        scrapes.append(path)
        text = scrape_text("vllm", seconds=time.monotonic() - start, running=400, waiting=40, kv=0.6, steps=8)
        # The number that run wavers, as it does when no limit holds it.
        return 200, re.sub(r"(num_requests_running\{.*) 400.0", rf"\1 {380 + len(scrapes) % 2 * 40}", text)

    busy = {"DEV_GPU_UTIL": 99, "DEV_MEM_COPY_UTIL": 60, "DEV_FB_USED": 72000, "DEV_POWER_USAGE": 390}
    with Mock(answer) as server, exporter(busy) as far:
        (found,) = machine.json("explain", server.url + "/metrics", far.url, "--for", "8s")["findings"]
    assert (found["id"], found["cause"], found["gpus"]) == ("server-saturated", "compute", [UUID])


def test_a_watched_model_server_that_falls_silent_is_no_hang(machine):
    scrapes = []

    def answer(path, _):
        scrapes.extend([path] * (path == "/metrics"))
        is_up = path == "/metrics" and len(scrapes) <= 4
        return (200, scrape_text("vllm", seconds=len(scrapes), running=40)) if is_up else (503, "")

    with Mock(answer) as server:
        diagnosis = machine.json("explain", server.url, "--for", "7s")
    assert diagnosis["findings"] == [] and "answered 503" in " ".join(diagnosis["notes"])


def test_serve_takes_the_counters_that_an_a100_lacks_from_an_exporter(machine):
    machine.driver({"model": "a100", "uuid": UUID, "load": "busy", "readings": {"power_w": 300}})
    with exporter({"DEV_POWER_USAGE": 1, "PROF_PIPE_TENSOR_ACTIVE": 0.05, "PROF_DRAM_ACTIVE": 0.8}) as far:
        served = serve_quickly(machine, config=f'[serve]\ndcgm_exporter = "{far.url}"')
        wait_until(lambda: served.value("gpuwhy_gpu_state", state="memory-bound"))
        assert (served.value("gpuwhy_dram_active_ratio"), served.value("gpuwhy_power_watts")) == (0.8, 300)
    wait_until(lambda: served.value("gpuwhy_dram_active_ratio") is None)
    assert "No counters from dcgm-exporter" in served.log()


def test_a_metrics_server_gets_the_token_and_tenant_and_its_text_stays_text(machine):
    with prometheus() as server:
        token = machine.write("token", "sesame")
        text = machine.text("explain", server.url, "--source-token-file", token, "--source-tenant", "team")
    assert (
        "Idle: 19.5 GiB of GPU memory is held with no work for 60 min" in text
        and "notebook" in text
        and "\x1b" not in text
    )
    assert {(each["Authorization"], each["X-Scope-OrgID"]) for each in server.requests} == {("Bearer sesame", "team")}


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ((200, {"status": "success", "data": {"result": []}, "warnings": ["store b is down"]}), "store b is down"),
        ((200, {"status": "success", "isPartial": True, "data": {"result": []}}), "storage nodes"),
        ((200, '{"status": "success", "data": {"result": [{"metric": {"gp'), "cut short"),
        ((422, {"status": "error", "error": "not allowed"}), "not allowed"),
        ((500, "<html>it broke</html>"), "500"),
    ],
)
def test_a_partial_reply_is_told_and_what_it_lacks_is_not_zero(machine, reply, told):
    with prometheus(lambda query: "POWER" in query and reply) as server:
        diagnosis = machine.json("explain", server.url, "--since", "1h")
    assert [each["id"] for each in diagnosis["findings"]] == ["idle-held"]
    assert "power_watts" not in diagnosis["gpus"][0]["metrics"] and told in " ".join(diagnosis["notes"])


def test_a_busy_server_is_asked_again_and_another_kind_is_refused(machine):
    answers = [(429, "slow down"), (503, "")]
    with prometheus(lambda _: answers and answers.pop()) as server:
        assert "missing" not in " ".join(machine.json("explain", server.url)["notes"])
    with Mock(lambda *_: (200, "<html>hello</html>")) as server:
        assert "is not a 'gpuwhy serve', a dcgm-exporter" in machine.error("explain", server.url)


def test_output_names_keep_ranks_and_requeues_apart(machine):
    machine.environment |= {"SLURM_JOB_ID": "4711", "SLURM_PROCID": "3", "SLURMD_NODENAME": "gpu7.example"}
    machine.environment.pop("RANK", None)
    machine.run("record", "demo:healthy", "-o", "%j-%h-%r-100%%-%d%")
    machine.environment["SLURM_RESTART_COUNT"] = "2"
    machine.driver({})
    machine.run("run", "-o", "%j.gpuwhy", "--", "sleep", "1")
    assert (machine.folder / "4711r2.gpuwhy").exists() and (machine.folder / "4711-gpu7-3-100%-%d%").exists()
