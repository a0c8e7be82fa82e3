"""The steps, in order, with the time that each should take."""

from __future__ import annotations

from functools import partial

from runner import (
    call_times,
    health,
    nccl_ras,
    non_root,
    readings,
    recording,
    slowdown,
    smi_forms,
    stack_overhead,
    stuck_rank,
    trace_overhead,
)
from runner.catalogue import MODEL_WORKLOADS, STACK_WORKLOADS, WORKLOADS, Workload
from runner.job import START_UP_SECONDS
from runner.steps import Step

LIMIT_SECONDS = 570
RESERVE_SECONDS = 10  # of the limit, for ending a stuck step and writing the archive
TRACE_SECONDS = 4


def _recording_of(workload: Workload, on_cpu: bool) -> Step:
    seconds = START_UP_SECONDS + workload.compile_seconds + (workload.cpu_seconds if on_cpu else workload.seconds)
    seconds += TRACE_SECONDS if workload.traced_steps else 0
    return Step(workload.name, seconds, partial(recording.record, workload))


def _gpu_steps(on_cpu: bool) -> list[Step]:
    def slowdown_of(name: str) -> Step:
        seconds = START_UP_SECONDS + (slowdown.ON_CPU if on_cpu else slowdown.ON_CUDA).seconds
        return Step(f"slowdown-{name}", seconds, partial(slowdown.measure, WORKLOADS[name]))

    hangs = ("spinning", "spin-after-work")
    recordings = [_recording_of(workload, on_cpu) for workload in WORKLOADS.values()]
    return [
        Step("readings", START_UP_SECONDS + 12, readings.compare),  # first, while the GPU is still idle and cool
        *(step for step in recordings if step.name in hangs),  # long, so a slow start would skip them if they were last
        Step("health", 3, health.check),
        Step("non-root", 3, non_root.try_gpm),
        Step("call-times", START_UP_SECONDS + 5, call_times.measure),
        slowdown_of("tiny-kernels"),  # launches take the driver's lock, so this one would suffer most
        *(step for step in recordings if step.name not in hangs),
        slowdown_of("bf16-training"),
    ]


def _stack_steps(on_cpu: bool) -> list[Step]:
    design = slowdown.ON_CPU if on_cpu else slowdown.ON_CUDA
    seconds = design.seconds + 2 * design.pairs * START_UP_SECONDS
    return [
        *(_recording_of(workload, on_cpu) for workload in STACK_WORKLOADS.values()),
        Step("stack-overhead", seconds, partial(stack_overhead.measure, WORKLOADS["tiny-kernels"])),
    ]


def _model_steps(on_cpu: bool) -> list[Step]:
    return [_recording_of(workload, on_cpu) for workload in MODEL_WORKLOADS.values()]


def _trace_steps(_on_cpu: bool) -> list[Step]:
    seconds = START_UP_SECONDS + trace_overhead.SECONDS
    names = ("gpt-generate", "gpt-bf16")  # many launches, which tracing slows most; and few
    return [Step(f"traced-{name}", seconds, partial(trace_overhead.measure, MODEL_WORKLOADS[name])) for name in names]


def _nccl_steps(_on_cpu: bool) -> list[Step]:
    return [
        Step("nccl-ras", START_UP_SECONDS + nccl_ras.WATCH_SECONDS, nccl_ras.capture),
        Step("stuck-rank", START_UP_SECONDS + stuck_rank.WATCH_SECONDS, stuck_rank.capture),
    ]


def _smi_steps(_on_cpu: bool) -> list[Step]:
    return [Step("smi-forms", smi_forms.SECONDS, smi_forms.compare)]


# Each fits the limit.
PARTS = {
    "gpu": _gpu_steps,
    "stacks": _stack_steps,
    "models": _model_steps,
    "trace": _trace_steps,
    "nccl": _nccl_steps,
    "smi": _smi_steps,
}


def steps(on_cpu: bool, part: str | None = None) -> list[Step]:
    """Those of one part, or of all."""
    return [step for name, of_part in PARTS.items() if part in (name, None) for step in of_part(on_cpu)]
