"""gpuwhy.phase()"""

from __future__ import annotations

import functools
import inspect
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _progress

_Function = TypeVar("_Function", bound=Callable[..., Any])
_open_phases: list[phase] = []  # the innermost last


def _mark() -> None:
    if _progress.is_watched():
        name = " ".join(str(_open_phases[-1].name).split()) if _open_phases else ""
        _progress.append(f"phase {os.getpid()} {time.time():.6f} {name}\n")


def mark_again() -> None:
    """For a watcher that starts within a phase."""
    if _open_phases:
        _mark()


class phase:
    """Names a part of the job, as a `with` block or a decorator. It does nothing when nobody watches.

    The verdict gives each phase's time and GPU utilization. Idle time in "validation" or "eval" is put down to that.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        if not _progress.is_being_compiled():
            _open_phases.append(self)
            _mark()

    def __exit__(self, kind: object, exception: object, frames: object) -> None:
        # Threads and generators may leave their phases in any order.
        if not _progress.is_being_compiled() and self in _open_phases:
            _open_phases.remove(self)
            _mark()

    def __call__(self, function: _Function) -> _Function:
        def call(*arguments: Any, **options: Any) -> Any:
            with phase(self.name):
                return function(*arguments, **options)

        # The call of one of these returns at once, and its work comes later.
        async def wait(*arguments: Any, **options: Any) -> Any:
            with phase(self.name):
                return await function(*arguments, **options)

        def generate(*arguments: Any, **options: Any) -> Any:
            with phase(self.name):
                return (yield from function(*arguments, **options))

        wrapper = wait if inspect.iscoroutinefunction(function) else call
        return cast(
            _Function, functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else wrapper)
        )
