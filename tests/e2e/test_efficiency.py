"""MFU, throughput, money, comparisons and baselines."""

import http.server
import json
import os
import sys
import threading
import time

import pytest
from harness import finding, ids

H100 = "NVIDIA H100 80GB HBM3"
BUSY_WITH_THE_JOB = {"load": "busy", "processes": [{"pid_file": "job.pid"}]}


# PaLM (arxiv.org/abs/2204.02311), and MosaicML's llm-foundry benchmarks.
@pytest.mark.parametrize(
    ("params", "layers", "hidden", "seq", "rate", "gpus", "peak", "mfu", "hfu"),
    [
        (540.35e9, 118, 12288, 2048, 238300, 6144, 275, 46.2, None),
        (530e9, 105, 20480, 2048, 65430, 2240, 312, 30.2, None),
        (6658859008, 32, 4096, 2048, 85144, 8, 989.5, 46.44, None),
        (6918905856, 32, 4096, 65536, 15654, 8, 989.5, 28.59, 38.13),
        (64862437376, 80, 8192, 2048, 515636, 512, 989.5, 41.25, 55.0),
        (6658859008, 32, 4096, 2048, 37130, 8, 312, 64.23, None),
        (1315950592, 24, 2048, 2048, 164109, 8, 312, 59.86, None),
        (125311488, 12, 768, 2048, 1142641, 8, 312, 44.79, None),
    ],
)
def test_published_mfu(machine, params, layers, hidden, seq, rate, gpus, peak, mfu, hfu):
    result = machine.json(
        *("mfu", "--params", params, "--layers", layers, "--hidden", hidden, "--seq", seq),
        *("--tokens-per-second", rate, "--gpus", gpus, "--peak-tflops", peak, *(["--recompute"] if hfu else [])),
    )
    assert result["mfu_ratio"] * 100 == pytest.approx(mfu, abs=0.1)
    assert result["hfu_ratio"] * 100 == pytest.approx(hfu or mfu, abs=0.1)


def test_mbu_counts_weights_once_a_step_and_each_requests_cache(machine):
    decode = ("mfu", "--decode", "--params", "7B", "--peak-bandwidth", 2000)
    assert machine.json(*decode, "--tokens-per-second", 1 / 0.014)["mbu_ratio"] == pytest.approx(0.5)
    model = ("--layers", 32, "--hidden", 4096, "--seq", 1000)
    batched = machine.json(*decode, *model, "--tokens-per-second", 400, "--batch", 8)
    assert batched["mbu_ratio"] == pytest.approx((14e9 + 8 * 1000 * 32 * 2 * 4096 * 2) * 50 / 2e12, rel=1e-4)


def test_an_unknown_gpu_gets_no_mfu(machine):
    known = ("mfu", "--params", "7B", "--tokens-per-second", 10000)
    assert machine.json(*known, "--gpu-name", H100, "--precision", "fp8")["peak_tflops"] == 1978.9
    assert "--peak-tflops" in machine.error(*known, "--gpu-name", "NVIDIA H800", status=2)
    log = machine.write("gpu.csv", "name, utilization.gpu\n" + "NVIDIA H800, 99\n" * 9)
    diagnosis = machine.json("explain", log, *known[1:])
    assert "mfu_ratio" not in diagnosis["efficiency"] and any("No MFU" in note for note in diagnosis["notes"])
    machine.write("config/gpuwhy/config.toml", '[peak_tflops]\n"NVIDIA H800" = 840\n')
    assert machine.json("explain", log, *known[1:])["efficiency"]["mfu_ratio"] == pytest.approx(0.5)


def shape(hidden, layers, heads, vocabulary, **more):
    names = ("hidden_size", "num_hidden_layers", "num_attention_heads", "vocab_size")
    return {**dict(zip(names, (hidden, layers, heads, vocabulary))), **more}


GROUPED = {"num_key_value_heads": 8, "intermediate_size": 14336}
QWEN_EXPERTS = {"num_key_value_heads": 4, "head_dim": 128, "intermediate_size": 6144, "moe_intermediate_size": 768}
DEEPSEEK = {
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
}
DEEPSEEK |= {"n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "first_k_dense_replace": 3}


# Against the sizes, in billions, that their makers publish.
@pytest.mark.parametrize(
    ("config", "active", "total"),
    [
        ({"model_type": "gpt2", "n_embd": 1600, "n_layer": 48, "n_head": 25, "vocab_size": 50257}, 1.558, None),
        (shape(4096, 32, 32, 32000, intermediate_size=11008), 6.74, None),
        ({"text_config": shape(4096, 32, 32, 128256, **GROUPED)}, 8.03, None),
        (shape(4096, 32, 32, 32000, **GROUPED, num_local_experts=8, num_experts_per_tok=2), 12.9, 46.7),
        (shape(2048, 48, 32, 151936, **QWEN_EXPERTS, num_experts=128, num_experts_per_tok=8), 3.3, 30.5),
        (shape(7168, 61, 128, 129280, **DEEPSEEK, intermediate_size=18432, moe_intermediate_size=2048), 37, 671),
    ],
    ids=["gpt2-xl", "llama-2-7b", "llama-3-8b", "mixtral-8x7b", "qwen3-30b-a3b", "deepseek-v3"],
)
def test_a_models_size_from_its_config(machine, config, active, total):
    machine.write("model/config.json", json.dumps(config))
    result = machine.json("mfu", "--model-config", "model", "--tokens-per-second", 1, "--peak-tflops", 1)
    assert result["parameters"] / 1e9 == pytest.approx(active, rel=0.02 if total else 0.003)
    assert result.get("all_parameters") == (total and pytest.approx(total * 1e9, rel=0.003))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("--model-config", '{"hidden_size": 8}', "no num_hidden_layers"),
        ("--model-config", '{"hidden_size":\n}', "line 2"),
        ("--model-config", "[1]", "no hidden_size"),
        ("--config", '\n[prices]\nH200 = "3"\n', "line 3: 'H200' must be a number"),
        ("--config", "[price]\n", "line 1: 'price' is not a setting"),
        ("--config", "[prices\n", "line 1"),
    ],
)
def test_a_mistake_in_a_file_is_named(machine, name, content, message):
    assert message in machine.error("explain", "demo:healthy", name, machine.write("file", content))


def test_the_descent_and_the_estimate(machine):
    efficiency = machine.json("explain", "demo:input-starved")["efficiency"]
    expected = {"busy_ratio": 0.3, "sm_active_ratio": 0.276, "tensor_active_ratio": 0.165, "tokens_per_second": 3150}
    expected |= {"estimated_flops_ratio": 0.165 * 1980 / 1830, "kilowatt_hours": 266.5 * 10 / 3.6e6}
    assert efficiency == pytest.approx(expected, rel=1e-3)
    assert "estimated from" in machine.text("explain", "demo:input-starved")


def test_money_needs_a_price_and_adds_up(machine):
    assert "cost" not in machine.json("explain", "demo:straggler")
    diagnosis = machine.json("explain", "demo:straggler", "--price", 3)
    assert diagnosis["cost"]["total"] == pytest.approx(4 * 3 * 180 / 3600)
    assert diagnosis["cost"]["lost"] == pytest.approx(sum(found["cost_lost"] for found in diagnosis["findings"]))
    assert diagnosis["cost"]["lost"] == pytest.approx(0.25 * diagnosis["cost"]["total"])

    machine.write("config/gpuwhy/config.toml", f'currency = "€"\n[prices]\n"{H100}" = 3.78\n')
    assert machine.json("explain", "demo:healthy")["cost"]["per_million_tokens"] == pytest.approx(0.1)
    assert "Of the €3.78 paid each hour, €2.65" in machine.text("explain", "demo:input-starved")


# Each rank stamps the file with its own steps' times, so that the true rate is known whatever the machine's load.
TWO_RANKS = """
import os, time
open("job.pid", "w").write(str(os.getpid()))
open("path", "w").write(os.environ["GPUWHY_PROGRESS"])
child = os.fork()
start = time.time()
for step in range(1, 41):
    time.sleep(max(0, start + step / 10 - time.time()))
    with open(os.environ["GPUWHY_PROGRESS"], "a") as progress:
        progress.write(f"step={step}, tokens=500\\r\\n" + ("hello\\n" if step == 30 else ""))
if child:
    os.wait()
"""


def test_throughput_from_the_progress_file_of_several_ranks(machine):
    machine.driver(BUSY_WITH_THE_JOB)
    machine.write("job.py", TWO_RANKS)
    result = machine.run("run", "--json", "--params", "7B", "-o", "job.gpuwhy", "--", sys.executable, "job.py")
    diagnosis = json.loads(result.stderr)
    efficiency = diagnosis["efficiency"]
    assert efficiency["tokens_per_second"] == pytest.approx(10000, rel=0.15)
    assert efficiency["mfu_ratio"] == pytest.approx(42e9 * efficiency["tokens_per_second"] / 989.4e12, rel=1e-4)
    assert any("Skipped 2 lines of the progress file" in note for note in diagnosis["notes"])
    assert machine.json("explain", "job.gpuwhy", "--params", "7B")["efficiency"] == efficiency
    assert not os.path.exists((machine.folder / "path").read_text())


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            steps = round((time.monotonic() - started) * 100)
            bodies = {
                "/metrics": f'vllm:generation_tokens_total{{engine="0"}} {4 * steps}\n'
                f'vllm:iteration_tokens_total_count{{engine="0"}} {steps}\n',
                "/llama": f"llamacpp:tokens_predicted_total {4 * steps}\nllamacpp:n_decode_total {steps}\n",
            }
            self.send_response(200 if self.path in bodies else 404)
            self.end_headers()
            self.wfile.write(bodies.get(self.path, "").encode())

        def log_message(self, *_):
            pass

    started = time.monotonic()
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listening.server_port}"
        listening.shutdown()


@pytest.mark.parametrize("path", ["", "/llama", "/wrong"])
def test_throughput_and_mbu_from_an_inference_server(machine, server, path):
    machine.driver({"load": "busy"})
    machine.environment["no_proxy"] = "127.0.0.1"
    diagnosis = machine.json("explain", "--for", "3s", "--metrics-url", server + path, "--params", "7B")
    if path == "/wrong":
        assert "tokens_per_second" not in diagnosis["efficiency"] and "answered 404" in diagnosis["notes"][0]
    else:
        assert diagnosis["efficiency"]["tokens_per_second"] == pytest.approx(400, rel=0.1)
        assert diagnosis["efficiency"]["mbu_ratio"] == pytest.approx(14e9 * 100 / 3352e9, rel=0.1)


def test_a_job_that_fails_with_memory_full_is_told_who_else_held_it(machine):
    others = {"pid": os.getpid(), "memory_mib": 30720}
    machine.driver({"load": "busy", "processes": [others, {"pid_file": "job.pid", "memory_mib": 50000}]})
    result = machine.run("run", "--json", "--", "sh", "-c", "echo $$ > job.pid; sleep 3; exit 1", status=1)
    full = finding(json.loads(result.stderr), "memory-pressure")
    assert full["cause"] == "failed-when-full" and "smaller batch" in str(full["advice"])
    assert f"(pid {os.getpid()})" in str(full["evidence"]) and "30 GiB" in str(full["evidence"])


def test_a_gpu_that_the_job_was_given_and_left_empty(machine):
    machine.driver(BUSY_WITH_THE_JOB, {}, {})
    machine.environment["CUDA_VISIBLE_DEVICES"] = "0,2"
    diagnosis = json.loads(machine.run("run", "--json", "--", "sh", "-c", "echo $$ > job.pid; sleep 7").stderr)
    assert [gpu["index"] for gpu in diagnosis["gpus"]] == [0, 2]
    assert finding(diagnosis, "unused-gpu")["gpus"] == [diagnosis["gpus"][1]["id"]]


def test_throughput_decides_a_comparison(machine):
    better = machine.json("compare", "demo:input-starved", "demo:healthy", "--fail-on", "warning")
    assert (better["outcome"], better["decided_by"]) == ("better", "tokens_per_second")
    assert better["speedup"] == pytest.approx(10 / 3) and better["findings_gone"][0]["id"] == "input-starved"
    assert machine.json("compare", "demo:healthy", "demo:healthy", "--fail-on", "warning")["outcome"] == "same"
    assert "B is worse" in machine.text("compare", "demo:healthy", "demo:regression", "--fail-on", "warning", status=3)
    machine.run("compare", "demo:healthy", "demo:regression", "--fail-on", "critical")


def test_utilization_alone_decides_nothing(machine):
    result = machine.json("compare", "demo:host-bound", "demo:launch-bound")
    assert result["outcome"] == "undecided" and result["changes"]["utilization_ratio"]["exceeds_noise"]


def whole_job_log(machine, name, utilization, seconds, every=1):
    values = [0] * 3 + [utilization] * (seconds // every) + [0] * 3
    times = (f"2026/01/01 00:{i * every // 60:02}:{i * every % 60:02}.000" for i in range(len(values)))
    rows = (f"{when}, {value}\n" for when, value in zip(times, values, strict=True))
    return machine.write(name, "timestamp, utilization.gpu [%]\n" + "".join(rows))


def test_runs_of_a_fixed_length_are_not_the_same_for_taking_the_same_time(machine):
    busy, half = (whole_job_log(machine, f"{value}.csv", value, 200) for value in (97, 49))
    result = machine.json("compare", busy, half, "--fail-on", "warning", status=3)
    assert (result["outcome"], result["findings_new"][0]["severity"]) == ("undecided", "warning")
    assert "No change" not in result["summary"] and not result.get("decided_by")
    machine.run("compare", busy, half, "--fail-on", "critical")
    assert machine.json("compare", half, busy, "--fail-on", "warning")["outcome"] == "undecided"
    assert machine.json("compare", half, half, "--fail-on", "warning")["outcome"] == "same"


def test_a_large_change_inside_the_noise_is_inconclusive(machine):
    short, long = (whole_job_log(machine, f"{seconds}.csv", 97, seconds, every=5) for seconds in (25, 30))
    result = machine.json("compare", short, long, "--fail-on", "warning")
    assert result["outcome"] == "undecided" and "inconclusive; run longer" in result["summary"]
    assert not result["changes"]["work_seconds"]["exceeds_noise"]


def test_a_difference_within_a_logs_own_wobble_is_noise(machine):
    def log(name, values):
        return machine.write(name, "utilization.gpu\n" + "".join(f"{value}\n" * 6 for value in values))

    for values, exceeds in (([40, 80, 50, 70, 30, 90, 60, 60, 45, 75], False), ([60] * 10, True)):
        result = machine.json("compare", log("a.csv", values), log("b.csv", [value + 5 for value in values]))
        assert result["changes"]["utilization_ratio"]["exceeds_noise"] == exceeds


def test_a_run_is_held_against_its_own_history(machine):
    machine.driver(BUSY_WITH_THE_JOB)

    def run(seconds, *options, name="../night ly", status=0):
        job = f"echo $$ > job.pid; sleep {seconds}; exit {status}"
        return json.loads(
            machine.run("run", "--json", "--name", name, *options, "--", "sh", "-c", job, status=status).stderr
        )

    assert "not added" in str(run(1.2, status=1)["notes"])
    assert "run 1 of" in str(run(1.2, "-o", "fast.gpuwhy")["notes"])
    (history,) = (machine.folder / "state/gpuwhy/baselines").iterdir()
    # Format 1, as a release wrote it, with a line that a full disk cut short.
    line = f"\n1\t1790000000\t1 x {H100}\tjob_wall_seconds=1.2\tend"
    history.write_text(line * 3 + line[:-7])
    slow = run(4, "-o", "slow.gpuwhy")
    assert finding(slow, "regression")["cause"] == "wall-time" and "last 3 runs" in str(slow["notes"])
    assert machine.json("explain", "slow.gpuwhy")["findings"] == slow["findings"]
    assert "regression" not in ids(run(2.5, name="other"))
    assert machine.json("compare", "fast.gpuwhy", "slow.gpuwhy")["decided_by"] == "wall_seconds"


def test_the_same_work_in_more_time_is_worse_and_dearer(machine):
    machine.driver(BUSY_WITH_THE_JOB)
    job = "echo $$ > job.pid; for i in 1 2 3 4; do sleep 0.6; echo tokens=1000 >> $GPUWHY_PROGRESS; done; sleep "
    for name, tail in (("a.gpuwhy", "0"), ("b.gpuwhy", "4")):
        machine.run("run", "-o", name, "--", "sh", "-c", job + tail)
    assert machine.json("compare", "a.gpuwhy", "b.gpuwhy", "--fail-on", "warning", status=3)["outcome"] == "worse"
    cost = machine.json("explain", "b.gpuwhy", "--price", 3600)["cost"]
    assert cost["per_million_tokens"] == pytest.approx(cost["total"] / 0.004, rel=1e-4)


def test_a_job_that_finds_no_room_is_told_who_has_it(machine):
    machine.driver({"processes": [{"pid": os.getpid(), "memory_mib": 80500}]})
    message = machine.error("run", "--", "sh", "-c", "sleep 1; exit 1")
    assert "GPU 0 had only 580 MiB free" in message and f"(pid {os.getpid()})" in message


def test_unrelated_runs_under_one_launcher_are_not_ranks(machine):
    jobs = "[subprocess.Popen(['sh', '-c', f'echo $$ > {i}.pid; exec sleep 7']) for i in (0, 1)]"
    machine.write("sweep.py", f"import subprocess\nfor job in {jobs}: job.wait()")
    quiet = {"nvlink_tx_mib_s": 0, "nvlink_rx_mib_s": 0}
    machine.driver(
        *(
            {"load": "busy", "busy": {"tensor": 60 - 18 * i, **quiet}, "processes": [{"pid_file": f"{i}.pid"}]}
            for i in (0, 1)
        )
    )
    diagnosis = json.loads(machine.run("run", "--json", "--", sys.executable, "sweep.py").stderr)
    assert len(diagnosis["gpus"]) == 2 and ids(diagnosis) == []
