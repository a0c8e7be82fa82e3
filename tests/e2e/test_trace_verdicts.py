"""Verdicts on made-up traces, each beside a twin that must stay quiet. test_real_traces.py has real ones."""

import pytest
from harness import finding, ids
from traces import ADD, INLINE_LOADER, SGEMM, WORKERS_LOADER, Job, ranks, training


def explain(machine, *jobs):
    for number, job in enumerate(jobs):
        machine.write(f"traces/{number}.pt.trace.json", job.as_json())
    return machine.json("explain", "traces")


def found(diagnosis):
    return [f"{one['id']}/{one['cause']}" if one["cause"] else one["id"] for one in diagnosis["findings"]]


def test_steady_training_is_healthy_on_a_tenth_of_a_second(machine):
    diagnosis = explain(machine, training(before=lambda job: job.spend(200, WORKERS_LOADER)))
    assert (diagnosis["verdict"], diagnosis["findings"]) == ("healthy", [])
    assert not {"launch-bound", "input-starved", "no-tensor-cores"} & {one["id"] for one in diagnosis["unchecked"]}


def test_the_time_is_split_with_each_moment_counted_once(machine):
    job = Job()
    job.kernel(10_000, not_before=2000)  # 2 to 12 ms
    job.kernel(8000, "ncclDevKernel_AllGather_RING_LL", stream=20, not_before=8000)  # 8 to 16
    job.copy(3000, 10**6, "Pinned")  # 12 to 15, under the collective
    job.copy(3000, 10**6, "Pinned")  # 15 to 18
    job.kernel(1000, not_before=21_000)
    trace = explain(machine, job)["gpus"][0]["trace"]
    figures = [trace[f"{part}_seconds"] for part in ("compute", "communication", "copy", "idle")]
    assert figures == pytest.approx([0.011, 0.004, 0.002, 0.003], abs=3e-6)
    assert (trace["seconds"], trace["overlap_ratio"]) == pytest.approx((0.02, 0.5))


def test_a_step_is_the_gpus_work_for_it_however_far_the_cpu_runs_ahead(machine):
    job = Job()
    for length in (1000, 3000, 2000):
        with job.step():
            job.kernels(10, length)
    steps = explain(machine, job)["gpus"][0]["trace"]["steps"]
    assert [step["name"] for step in steps] == ["ProfilerStep#1", "ProfilerStep#2", "ProfilerStep#3"]
    assert [step["compute_seconds"] for step in steps] == pytest.approx([0.01, 0.03, 0.02])


@pytest.mark.parametrize(
    ("name", "category", "expected"),
    [
        (INLINE_LOADER, "user_annotation", "input-starved/no-workers"),
        (WORKERS_LOADER, "user_annotation", "input-starved"),
        ("cudaMalloc", "cuda_runtime", "host-bound/allocator"),
        ("aten::sort", "cpu_op", "host-bound/cpu-offload"),
        ("<built-in function sleep>", "python_function", "host-bound/blocked"),
        ("Python GC", "python_function", "host-bound/gc"),
        ("logging/__init__.py(1529): info", "python_function", "host-bound/logging"),
        ("torch/serialization.py(907): save", "python_function", "checkpoint-stalls"),
        ("_compile.compile_inner (dynamo_timed)", "user_annotation", "host-bound/compile"),
        ("gloo:all_reduce", "user_annotation", "communication-bound"),
        ("cuModuleLoadData", "cuda_driver", "underused"),
        (None, None, "host-bound/single-thread"),
    ],
)
def test_a_gap_is_blamed_on_what_the_cpu_did_in_it(machine, name, category, expected):
    diagnosis = explain(machine, training(before=lambda job: job.spend(30_000, name, category)))
    assert (diagnosis["verdict"], found(diagnosis)) == ("problem", [expected])
    (only,) = diagnosis["findings"]
    assert only["facts"]["time_ratio"] == pytest.approx(0.55, abs=0.01) and only["advice"]


def test_loading_that_the_gpu_hides_is_no_finding(machine):
    job = Job()
    for _ in range(8):
        with job.step():
            job.spend(15_000, INLINE_LOADER)
            job.kernels(20, 1000)
    assert explain(machine, job)["verdict"] == "healthy"


def test_the_only_wait_for_data_of_a_single_step_counts(machine):
    job = training(before=lambda job: job.spend(60_000, INLINE_LOADER), steps=1)
    assert finding(explain(machine, job), "input-starved")["facts"]["idle_ratio"] == pytest.approx(0.75, abs=0.01)


def test_where_is_the_users_innermost_function(machine):
    def load(job):
        with job.python("train.py(12): main"), job.python("torch/utils/data/_utils/fetch.py(48): fetch"):
            for name, length in (("data/photos.py(30): decode", 24_000), ("data/photos.py(55): crop", 8000)):
                with job.python(name), job.python("PIL/Image.py(2200): resize"):
                    job.spend(length)

    starved = finding(explain(machine, training(before=load)), "input-starved")
    assert starved["cause"] == "no-workers"
    assert [(spot["function"], spot["line"]) for spot in starved["where"]] == [("decode", 30), ("crop", 55)]
    assert starved["where"][0]["share"] == pytest.approx(3 * starved["where"][1]["share"], rel=0.01)


def test_short_kernels_are_launch_bound_and_the_same_count_of_long_ones_is_not(machine):
    bound = finding(explain(machine, training(kernels=400, length=3, name=ADD)), "launch-bound")
    assert (bound["severity"], bound["facts"]["pattern"]) == ("warning", "short-kernels")
    assert bound["facts"]["kernel_seconds"] == pytest.approx(3e-6)
    assert explain(machine, training(kernels=400, length=40, name=ADD))["verdict"] == "healthy"


def test_a_sync_is_blamed_only_for_the_launching_that_running_ahead_would_hide(machine):
    def small_layers_then_products(job, products):
        for _ in range(5):
            job.kernels(500, 2, ADD)
            job.kernels(products, 1000)
            job.item()
        return job

    diagnosis = explain(machine, small_layers_then_products(Job(), 8))
    assert found(diagnosis) == ["host-bound/sync"] and diagnosis["findings"][0]["facts"]["call"] == "aten::item"
    assert found(explain(machine, small_layers_then_products(Job(), 0))) == ["launch-bound"]


def test_a_grid_that_cannot_fill_the_gpu_is_told_unless_streams_fill_it_together(machine):
    def on_streams(count):
        job = Job()
        for number in range(10 * count):
            job.kernel(5000, "scan_rows", blocks=9, stream=number % count)
        return job

    diagnosis = explain(machine, on_streams(1))
    assert finding(diagnosis, "launch-bound")["facts"]["pattern"] == "small-grids"
    (kernel,) = diagnosis["gpus"][0]["trace"]["kernels"]
    assert kernel["has_small_grid"] and kernel["sm_coverage_ratio"] == pytest.approx(9 / 108, abs=1e-5)
    assert explain(machine, on_streams(12))["verdict"] == "healthy"


def test_unknown_kernels_on_an_unknown_gpu_are_not_called_healthy(machine):
    job = training(name="spin_kernel", job=Job(gpu={"name": "?"}))
    assert explain(machine, job)["verdict"] == "inconclusive"


@pytest.mark.parametrize(("memory", "pageable"), [("Pageable", 1), ("Pinned", 0)])
def test_copies_that_nothing_overlaps_are_transfer_bound(machine, memory, pageable):
    diagnosis = explain(machine, training(before=lambda job: job.copy(20_000, 200 * 10**6, memory)))
    assert found(diagnosis) == ["transfer-bound/pcie"]
    facts = diagnosis["findings"][0]["facts"]
    assert (facts["pageable_ratio"], facts["traffic_bytes_per_second"]) == pytest.approx((pageable, 1e10))
    assert ("pin_memory=True" in " ".join(diagnosis["findings"][0]["advice"])) == bool(pageable)


@pytest.mark.parametrize(
    ("major", "advice"), [(8, "bfloat16, or allow TF32"), (7, "float16, and a GradScaler"), (6, None)]
)
def test_fp32_matmuls_get_the_advice_that_fits_the_gpu(machine, major, advice):
    job = Job(gpu={"name": "GPU", "computeMajor": major, "computeMinor": 0, "numSms": 80})
    diagnosis = explain(machine, training(name=SGEMM, job=job))
    assert ids(diagnosis) == (["no-tensor-cores"] if advice else [])
    assert not advice or advice in diagnosis["findings"][0]["advice"][0]


def test_communication_counts_only_where_no_compute_overlaps_it(machine):
    diagnosis = explain(machine, *ranks([20_000] * 4, network=20_000))
    assert found(diagnosis) == ["communication-bound"] and len(diagnosis["findings"][0]["gpus"]) == 4
    assert diagnosis["findings"][0]["facts"]["time_ratio"] == pytest.approx(0.5, abs=0.01)
    hidden = ranks([20_000] * 4, network=500, extra=lambda job, _: job.all_reduce(19_000, overlapped=True))
    assert explain(machine, *hidden)["verdict"] == "healthy"


def test_the_rank_that_arrives_last_is_named_and_the_network_is_not_blamed(machine):
    diagnosis = explain(machine, *ranks([20_000, 20_000, 32_000, 20_000]))
    assert found(diagnosis) == ["straggler/imbalance"]
    (late,) = diagnosis["findings"]
    assert (late["facts"]["suspect_ranks"], len(late["waiting_gpus"])) == ([2], 3)
    assert late["facts"]["time_ratio"] == pytest.approx(12 / 33, abs=0.01)


def test_a_rank_that_is_late_for_its_data_gets_both_findings(machine):
    jobs = ranks([20_000] * 2, extra=lambda job, _: job.spend(15_000 * job.rank, INLINE_LOADER))
    diagnosis = explain(machine, *jobs)
    assert sorted(found(diagnosis)) == ["input-starved/no-workers", "straggler"]
    assert finding(diagnosis, "straggler")["facts"]["suspect_ranks"] == [1]


def test_ranks_that_take_turns_being_last_have_no_straggler(machine):
    jobs = ranks([20_000] * 2, extra=lambda job, step: job.kernel(15_000 * ((step + job.rank) % 2) + 1))
    assert found(explain(machine, *jobs)) == ["communication-bound"]


def test_ranks_are_matched_without_a_common_clock_or_without_steps(machine):
    jobs = ranks([32_000, 20_000])
    for event in jobs[1].host + jobs[1].work:
        event["ts"] += 400_000
    assert found(explain(machine, *jobs)) == ["straggler/imbalance"]
    jobs = ranks([32_000, 20_000])
    for job in jobs:
        job.host = [event for event in job.host if "Step" not in event["name"]]
    del jobs[1].work[:11]
    assert finding(explain(machine, *jobs), "straggler")["facts"]["suspect_ranks"] == [0]


def test_compare_decides_by_the_step_and_names_the_kernels_that_changed(machine):
    def run(gemm, length, adds):
        return training(name=gemm, length=length, before=lambda job: job.kernels(adds, 100, ADD))

    machine.write("a.json", run(SGEMM, 2000, 20).as_json())
    machine.write("b.json", run("ampere_bf16_s16816gemm", 500, 10).as_json())
    machine.write("c.json", run(SGEMM, 3000, 20).as_json())
    better = machine.json("compare", "a.json", "b.json")
    assert (better["outcome"], better["decided_by"]) == ("better", "step_seconds")
    assert better["speedup"] == pytest.approx(42 / 11, rel=0.01)
    assert [(one["name"], one["change"]) for one in better["kernels"]["changes"]] == [
        (SGEMM, "gone"),
        ("ampere_bf16_s16816gemm", "new"),
        ("elementwise<CUDAFunctor_add>", "fewer-calls"),
    ]
    assert "1.50x slower" in machine.text("compare", "a.json", "c.json")
    same = machine.json("compare", "a.json", "a.json")
    assert (same["outcome"], same["kernels"]["changes"]) == ("same", [])


def test_a_jobs_start_is_not_taken_for_its_steady_state(machine):
    def start(job):
        job.kernel(10)
        job.spend(3_000_000 if job.steps <= 1 else 1, "cudaFree", "cuda_runtime")

    diagnosis = explain(machine, training(before=start))
    assert diagnosis["verdict"] == "healthy" and "warm-up" in " ".join(diagnosis["notes"])
    assert len(diagnosis["gpus"][0]["trace"]["steps"]) == 4
    unmarked = Job()
    start(unmarked)
    unmarked.kernels(20, 1000)
    assert found(explain(machine, unmarked)) == ["underused"]


def test_work_from_before_the_trace_is_not_idle_time(machine):
    job = Job()
    job.kernel(4, stream=9)
    job.kernel(1000, not_before=400_000)
    job.kernels(30, 1000)
    assert explain(machine, job)["verdict"] == "healthy"


def test_a_gpu_that_is_only_touched_is_left_out(machine):
    job = training()
    job.device = 1
    job.kernel(3)
    diagnosis = explain(machine, job)
    assert (diagnosis["verdict"], len(diagnosis["gpus"])) == ("healthy", 1)


def test_three_steps_of_a_few_milliseconds_are_enough(machine):
    assert found(explain(machine, training(steps=3, kernels=100, length=2, name=ADD))) == ["launch-bound"]


def test_a_rank_whose_trace_is_cut_may_be_the_late_one(machine):
    jobs = ranks([20_000, 20_000, 40_000])
    del jobs[2].work[12:]
    bound = finding(explain(machine, *jobs), "communication-bound")
    assert not bound["facts"]["has_all_ranks"] and "late rank" in " ".join(bound["evidence"])
