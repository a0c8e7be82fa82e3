"""gpuwhy.step(), and the progress files of whoever watches."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
from typing import Any, SupportsFloat

RUN_VARIABLE = "GPUWHY_PROGRESS"  # `gpuwhy run` sets it
WATCH_VARIABLE = "GPUWHY_WATCH_PROGRESS"  # a line for each open watch(); child processes inherit it

log = logging.getLogger("gpuwhy")
_has_warned = False


def is_being_compiled() -> bool:
    """Whether torch.compile traces this call. It cannot trace a write: that would split its graph, or fail."""
    torch: Any = sys.modules.get("torch")
    return hasattr(torch, "compiler") and hasattr(torch.compiler, "is_compiling") and torch.compiler.is_compiling()


def is_watched() -> bool:
    return bool(os.environ.get(RUN_VARIABLE) or os.environ.get(WATCH_VARIABLE))


def append(line: str) -> None:
    # On another node of a Slurm job, the first rank makes run's file. A watch's file is gone once the watch is over.
    files = [(os.environ.get(RUN_VARIABLE, ""), os.O_CREAT)]
    files += [(path, 0) for path in os.environ.get(WATCH_VARIABLE, "").splitlines()]
    for path, create in files:
        with contextlib.suppress(OSError):
            file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | create, 0o600)
            try:
                os.write(file, line.encode(errors="replace"))  # one write, so that ranks' lines do not mix
            finally:
                os.close(file)


def step(
    *, tokens: SupportsFloat | None = None, samples: SupportsFloat | None = None, steps: SupportsFloat = 1
) -> None:
    """Reports what this rank has done since its last call. It does nothing when nobody watches, and never raises.

    Pass Python numbers, such as batch.numel(). To read a tensor that is on the GPU would make the loop wait for it.
    """
    global _has_warned
    if is_being_compiled() or not is_watched():
        return
    amounts = {"tokens": tokens, "samples": samples, "steps": steps}
    try:
        line = " ".join(f"{name}={float(amount):.15g}" for name, amount in amounts.items() if amount is not None)
    except Exception as error:
        if not _has_warned:
            log.warning("gpuwhy.step() takes numbers, so this step is not counted: %s", error)
        _has_warned = True
        return
    append(line + "\n")
