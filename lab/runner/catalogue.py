"""The workloads, and what is true of each by the way it is built."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf

# The findings that are about a job. Those about the machine (power, heat, faults) are not a label's to rule out.
JOB_FINDINGS = (
    "checkpoint-stalls",
    "contention",
    "hang",
    "host-bound",
    "idle-held",
    "input-starved",
    "launch-bound",
    "memory-bound",
    "memory-leak",
    "no-tensor-cores",
    "straggler",
    "transfer-bound",
    "underused",
    "unused-gpu",
)


@dataclass(frozen=True)
class Truth:
    """A finding that is true, and how long it has to be watched for."""

    id: str
    cause: str | None = None
    suspected_after: float = 0
    confirmed_after: float = 0
    where: dict[str, str] = field(default_factory=dict)  # keys of the first entry of its `where`
    least_part: float = 0  # that entry's part of all of `where`


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    unit: str  # of its throughput
    state: str
    seconds: float  # recorded on a GPU
    cpu_seconds: float = 4
    truth: Truth | None = None
    other_states: tuple[str, ...] = ()  # as fair a headline as `state`
    tolerated: tuple[str, ...] = ()  # findings that are neither required nor wrong
    ruled_out: tuple[str, ...] = ()  # besides JOB_FINDINGS
    activity: str | None = None  # what its Python does most
    parameters: dict[str, tuple[float, float]] = field(default_factory=dict)  # the ranges that they are built to lie in
    compile_seconds: float = 0  # allowed for, before its first step
    in_steps: tuple[float, float] = (0.85, 1)  # the share of its time that it is built to spend on the GPU
    program: str = ""  # in workloads/, if that is not its name
    under_run: bool = False  # started by `gpuwhy run`, and so recorded from start to end
    traced_steps: int = 0  # after the recording, torch.profiler traces this many
    # What the stand-in reads while a step runs. Plausible, not measured; the default is healthy training.
    standin_busy: dict[str, float] = field(default_factory=dict)
    standin_leak_mib_s: float = 0


def counters(sm: float, tensor: float, fp32: float, dram: float, memory_busy: float, watts: float) -> dict[str, float]:
    quiet = {"fp16": 0, "integer": 0, "pcie_tx_mib_s": 1, "pcie_rx_mib_s": 1, "occupancy": sm / 2}
    return {
        **quiet,
        "sm": sm,
        "tensor": tensor,
        "fp32": fp32,
        "dram": dram,
        "memory_busy": memory_busy,
        "power_w": watts,
    }


SPINNING = counters(sm=0.8, tensor=0, fp32=0, dram=0, memory_busy=0, watts=115)

# In the order in which they run: if time runs out, the last are lost.
_OF_THE_GPU = (
    Workload(
        "spinning",
        "a kernel of one thread that does nothing but wait",
        "steps/s",
        "spinning",
        seconds=64,
        cpu_seconds=6,
        truth=Truth("hang", suspected_after=4, confirmed_after=60),
        standin_busy=SPINNING,
    ),
    Workload(
        "spin-after-work",
        "20 s of bf16 training, then the same kernel: power and temperature fall from those of real work",
        "tokens/s",
        "spinning",
        seconds=86,
        cpu_seconds=3,
        truth=Truth("hang", suspected_after=24, confirmed_after=80),
        standin_busy=SPINNING,
    ),
    Workload(
        "slow-loader",
        "bf16 training behind two DataLoader workers whose CPU work feeds a third of what the GPU could take",
        "tokens/s",
        "waiting",
        seconds=16,
        cpu_seconds=7,
        truth=Truth("input-starved", "loader-cpu"),
        in_steps=(0.02, 0.6),
        traced_steps=6,
    ),
    Workload("fixed-loader", "the same training behind a loader that keeps up", "tokens/s", "compute-bound", 12),
    Workload("bf16-training", "bf16 training of wide feed-forward blocks, no loader", "tokens/s", "compute-bound", 12),
    Workload(
        "fp32-matmul",
        "large FP32 matrix products with TF32 off",
        "FLOP/s",
        "compute-bound",
        seconds=10,
        truth=Truth("no-tensor-cores"),
        standin_busy=counters(sm=99, tensor=0, fp32=80, dram=8, memory_busy=11, watts=630),
    ),
    Workload(
        "streaming",
        "the sum of two arrays far larger than the cache",
        "bytes/s",
        "memory-bound",
        seconds=10,
        truth=Truth("memory-bound"),
        standin_busy=counters(sm=98, tensor=0, fp32=2, dram=88, memory_busy=100, watts=420),
    ),
    Workload(
        "tiny-kernels",
        "kernels of 4096 elements, launched one by one from Python",
        "kernels/s",
        "launch-bound",
        seconds=20,  # to show how level its utilization and power are
        truth=Truth("launch-bound"),
        tolerated=("host-bound",),
        standin_busy={**counters(sm=2, tensor=0, fp32=0.1, dram=0, memory_busy=0, watts=125), "utilization": 60},
    ),
    Workload(
        "decode",
        "LLM-style decoding of one sequence, with a key-value cache",
        "tokens/s",
        "memory-bound",
        seconds=10,
        truth=Truth("memory-bound"),
        traced_steps=1,
        standin_busy=counters(sm=85, tensor=4, fp32=2, dram=76, memory_busy=92, watts=450),
    ),
    Workload(
        "idle-holding",
        "a process that holds memory and sleeps",
        "steps/s",
        "held",
        seconds=8,
        cpu_seconds=5,
        truth=Truth("idle-held", suspected_after=4, confirmed_after=900),
        in_steps=(0, 0),
    ),
    Workload(
        "checkpoints",
        "bf16 training that stops for 3 s at a time to write to storage",
        "tokens/s",
        "compute-bound",
        seconds=25,
        cpu_seconds=13,
        truth=Truth("checkpoint-stalls"),
        other_states=("waiting",),
        in_steps=(0.3, 0.8),
    ),
    Workload(
        "whole-run",
        "bf16-training under `gpuwhy run`, with its start-up and exit",
        "tokens/s",
        "compute-bound",
        seconds=12,
        cpu_seconds=5,
        program="bf16-training",
        under_run=True,
    ),
    Workload(
        "leak",
        "bf16 matrix products, with a part of each step's result kept for ever",
        "FLOP/s",
        "compute-bound",
        seconds=40,
        truth=Truth("memory-leak", suspected_after=30, confirmed_after=600),
        standin_leak_mib_s=160,
    ),
)

# Their verdicts rest on Python stacks.
_OF_STACKS = (
    Workload(
        "alternating",
        "Python sleeps in one function while the GPU is idle, and in two others while it works",
        "steps/s",
        "waiting",
        seconds=20,
        cpu_seconds=5,
        truth=Truth("host-bound", "blocked", where={"function": "with_the_gpu_idle"}, least_part=0.9),
        in_steps=(0.4, 0.6),
        traced_steps=2,
    ),
    Workload(
        "item-each-step",
        "many small layers, a few large products, then `.item()`, which keeps the two from overlapping",
        "steps/s",
        "waiting",
        seconds=16,
        truth=Truth("host-bound", "sync", where={"function": "item_each_step", "source": "loss.item()"}),
        other_states=("launch-bound",),
        tolerated=("launch-bound",),
        in_steps=(0.15, 0.7),
        traced_steps=4,
    ),
    Workload(
        "item-long-steps",
        "0.4 s of bf16 matrix products, then `.item()`",
        "steps/s",
        "compute-bound",
        seconds=12,
        activity="gpu-wait",
        in_steps=(0.85, 1.15),  # from the products' speed at the start
    ),
    Workload(
        "pin-memory",
        "two idle DataLoader workers, whose batches take three times as long to pin as to train on",
        "steps/s",
        "waiting",
        seconds=16,
        truth=Truth("input-starved", "pin-memory"),
        in_steps=(0.05, 0.6),
        traced_steps=8,
    ),
    Workload(
        "compile-cold",
        "training of a Transformer under torch.compile, from its start, with an empty cache",
        "tokens/s",
        "compute-bound",
        seconds=8,
        truth=Truth("slow-start", "compile", where={"function": "update", "activity": "compile"}, least_part=0.6),
        other_states=("waiting", "held"),
        parameters={"compile_seconds": (12, inf), "cache_hits": (0, 0)},
        compile_seconds=60,
        program="compile",
        under_run=True,
    ),
    Workload(
        "compile-warm",
        "the same, with the cache that compile-cold left",
        "tokens/s",
        "compute-bound",
        seconds=8,
        ruled_out=("slow-start",),
        parameters={"compile_seconds": (0, 9), "cache_hits": (1, inf)},
        compile_seconds=15,
        program="compile",
        under_run=True,
    ),
    Workload(
        "recompiles",
        "a compiled function that gets a new shape at each step, with dynamic=False",
        "steps/s",
        "waiting",
        seconds=20,
        cpu_seconds=20,
        truth=Truth("host-bound", "compile", where={"function": "compile_for_each_shape"}, least_part=0.8),
        compile_seconds=20,
        in_steps=(0.1, 0.8),
    ),
)

_FEW_SMS = counters(sm=12, tensor=1, fp32=1, dram=2, memory_busy=3, watts=140)
_COPYING = {**counters(sm=4, tensor=0, fp32=0.2, dram=3, memory_busy=4, watts=130), "pcie_rx_mib_s": 45000}

# Closer to people's jobs, where no single limit is pure.
_OF_MODELS = (
    Workload(
        "resnet",
        "ResNet-50 in mixed precision, with batches of 256 that are already on the GPU",
        "images/s",
        "compute-bound",
        seconds=8,
        other_states=("memory-bound", "busy"),
        tolerated=("memory-bound",),
        traced_steps=2,
    ),
    Workload(
        "resnet-small-batches",
        "the same with batches of 4, whose kernels end before Python has launched the next",
        "images/s",
        "launch-bound",
        seconds=8,
        truth=Truth("launch-bound"),
        other_states=("waiting",),
        tolerated=("host-bound",),
        traced_steps=3,
        standin_busy={**_FEW_SMS, "utilization": 60},
    ),
    Workload(
        "resnet-no-workers",
        "the same with batches of 64, which a DataLoader with no workers makes and resizes",
        "images/s",
        "waiting",
        seconds=10,
        truth=Truth("input-starved", "no-workers"),
        in_steps=(0.02, 0.6),
        traced_steps=2,
    ),
    Workload(
        "gpt-bf16",
        "a model of GPT-2 medium's shape in mixed precision, with 8,192 tokens a step",
        "tokens/s",
        "compute-bound",
        seconds=8,
        other_states=("memory-bound", "busy"),
        tolerated=("memory-bound",),
        traced_steps=2,
    ),
    Workload(
        "gpt-fp32",
        "the same model in FP32, with 4,096 tokens a step",
        "tokens/s",
        "compute-bound",
        seconds=8,
        truth=Truth("no-tensor-cores"),
        traced_steps=2,
        standin_busy=counters(sm=99, tensor=0, fp32=70, dram=12, memory_busy=16, watts=630),
    ),
    Workload(
        "gpt-generate",
        "the same model, sampling one sequence a token at a time",
        "tokens/s",
        "launch-bound",
        seconds=8,
        truth=Truth("launch-bound"),
        other_states=("waiting",),
        tolerated=("host-bound",),
        traced_steps=5,
        standin_busy={**_FEW_SMS, "utilization": 60},
    ),
    Workload(
        "pageable-copies",
        "256 MiB copied from pageable memory, for each brief reduction",
        "bytes/s",
        "transfer-bound",
        seconds=8,
        truth=Truth("transfer-bound", "pcie"),
        traced_steps=3,
        standin_busy=_COPYING,
    ),
    Workload(
        "pinned-copies",
        "the same from pinned memory",
        "bytes/s",
        "transfer-bound",
        seconds=8,
        truth=Truth("transfer-bound", "pcie"),
        traced_steps=3,
        standin_busy=_COPYING,
    ),
    Workload(
        "graph-of-tiny-kernels",
        "kernels of 4096 elements, replayed a thousand at a time as a CUDA graph",
        "kernels/s",
        "launch-bound",
        seconds=10,
        truth=Truth("launch-bound"),
        traced_steps=1,
        standin_busy=counters(sm=4, tensor=0, fp32=0.1, dram=0, memory_busy=0, watts=125),
    ),
    Workload(
        "small-grid",
        "long kernels of one block each",
        "kernels/s",
        "launch-bound",
        seconds=10,
        other_states=("spinning", "busy"),
        tolerated=("launch-bound",),
        traced_steps=3,
        standin_busy=counters(sm=0.8, tensor=0, fp32=0, dram=0.1, memory_busy=0, watts=120),
    ),
)

WORKLOADS = {workload.name: workload for workload in _OF_THE_GPU}
MODEL_WORKLOADS = {workload.name: workload for workload in _OF_MODELS}
STACK_WORKLOADS = {workload.name: workload for workload in _OF_STACKS}
