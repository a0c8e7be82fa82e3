"""The PyTorch side. A workload is a generator that yields the units of work done after each step, for ever."""

from collections.abc import Callable, Iterator

from workloads import (
    checkpoints,
    compiling,
    copies,
    decode,
    kernels,
    language,
    loader,
    memory,
    pinning,
    training,
    vision,
    waits,
)
from workloads.device import Device

PROGRAMS: dict[str, Callable[[Device], Iterator[float]]] = {
    "slow-loader": loader.slow,
    "fixed-loader": loader.fixed,
    "bf16-training": training.train,
    "fp32-matmul": kernels.fp32_matmul,
    "streaming": kernels.streaming,
    "tiny-kernels": kernels.tiny,
    "spinning": kernels.spinning,
    "spin-after-work": training.train_then_spin,
    "leak": memory.leak,
    "idle-holding": memory.hold,
    "checkpoints": checkpoints.train_and_save,
    "decode": decode.decode,
    "item-each-step": waits.item_each_step,
    "item-long-steps": waits.item_after_long_steps,
    "alternating": waits.alternate,
    "pin-memory": pinning.train,
    "compile": compiling.compile_once,
    "recompiles": compiling.compile_for_each_shape,
    "resnet": vision.large_batches,
    "resnet-small-batches": vision.small_batches,
    "resnet-no-workers": vision.without_workers,
    "gpt-bf16": language.train_in_bf16,
    "gpt-fp32": language.train_in_fp32,
    "gpt-generate": language.generate,
    "pageable-copies": copies.pageable,
    "pinned-copies": copies.pinned,
    "graph-of-tiny-kernels": kernels.graph_of_tiny,
    "small-grid": kernels.small_grid,
}
