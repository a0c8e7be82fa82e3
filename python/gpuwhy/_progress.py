"""gpuwhy.step() and gpuwhy.phase(), which append lines to the progress files of whoever watches."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Iterator
from typing import SupportsFloat

RUN_VARIABLE = "GPUWHY_PROGRESS"  # `gpuwhy run` sets it
WATCH_VARIABLE = "GPUWHY_WATCH_PROGRESS"  # a line for each open watch(); child processes inherit it

log = logging.getLogger("gpuwhy")
_has_warned = False
_open_phases: list[list[str]] = []  # the innermost last; each name is boxed, so that two of one name differ


def _is_watched() -> bool:
    return bool(os.environ.get(RUN_VARIABLE) or os.environ.get(WATCH_VARIABLE))


def _append(line: str) -> None:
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
    if not _is_watched():
        return
    amounts = {"tokens": tokens, "samples": samples, "steps": steps}
    try:
        line = " ".join(f"{name}={float(amount):.15g}" for name, amount in amounts.items() if amount is not None)
    except Exception as error:
        if not _has_warned:
            log.warning("gpuwhy.step() takes numbers, so this step is not counted: %s", error)
        _has_warned = True
        return
    _append(line + "\n")


def mark_phase() -> None:
    """Tells the watchers which phase this process is in."""
    if _is_watched():
        name = "".join(name for (name,) in _open_phases[-1:])
        _append(f"phase {os.getpid()} {time.time():.6f} {name}\n")


def is_in_a_phase() -> bool:
    return bool(_open_phases)


@contextlib.contextmanager
def phase(name: str) -> Iterator[None]:
    """Names a part of the job, as a `with` block or a decorator. It does nothing when nobody watches.

    The verdict gives each phase's time and GPU utilization. Idle time in "validation" or "eval" is put down to that.
    """
    entry = [" ".join(str(name).split())]
    _open_phases.append(entry)
    mark_phase()
    try:
        yield
    finally:
        # Threads and generators may leave their phases in any order.
        _open_phases[:] = [other for other in _open_phases if other is not entry]
        mark_phase()
