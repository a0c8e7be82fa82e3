"""gpuwhy.watch()"""

from __future__ import annotations

import contextlib
import json
import os
import selectors
import subprocess
import tempfile
import traceback
from collections.abc import Mapping

from . import _binary, _phase, _progress, _stack_access
from ._explanation import Explanation

LONGEST_START = 5  # seconds; after that the job goes on, and the watcher catches up when the driver answers
LONGEST_STOP = 20  # seconds; the binary gives up on a hung driver well before that
LONGEST_MESSAGE = 10_000  # characters, of an exception


def _set_progress_files(paths: list[str]) -> None:
    if paths:
        os.environ[_progress.WATCH_VARIABLE] = "\n".join(paths)
    else:
        os.environ.pop(_progress.WATCH_VARIABLE, None)


def _progress_files() -> list[str]:
    return os.environ.get(_progress.WATCH_VARIABLE, "").splitlines()


def _report_of(error: Exception) -> bytes:
    """As src/collect/job/reported_exception.h reads it."""
    described = traceback.TracebackException.from_exception(error)
    frames = [
        {"function": frame.name, "file": frame.filename, "line": frame.lineno, "source": frame.line}
        for frame in described.stack
    ]
    report = {"type": type(error).__name__, "message": str(described)[:LONGEST_MESSAGE], "frames": frames}
    return json.dumps(report, ensure_ascii=False).encode(errors="replace")


class _Watcher:
    """The binary while it watches this process, and the files that it needs."""

    def __init__(self, flags: list[str]) -> None:
        self.parent = os.getpid()
        with contextlib.ExitStack() as cleanup:
            self._stderr = cleanup.enter_context(tempfile.TemporaryFile())
            self._exception = cleanup.enter_context(tempfile.TemporaryFile())
            self._messages_logged = 0
            file, progress = tempfile.mkstemp(prefix="gpuwhy-progress-")
            os.close(file)
            cleanup.callback(self._remove_progress_file, progress)
            with _stack_access.open_connection() as connection:
                exception = self._exception.fileno()
                own = [f"--parent={self.parent}", f"--progress={progress}", f"--parents-exception=/dev/fd/{exception}"]
                self._process = _binary.start([*own, *flags], connection.fileno(), self._stderr, exception)
            cleanup.callback(self._end_process)
            _set_progress_files([*_progress_files(), progress])
            self._wait_for_first_reading()
            self._log_messages()
            self._cleanup = cleanup.pop_all()

    @staticmethod
    def _remove_progress_file(path: str) -> None:
        _set_progress_files([other for other in _progress_files() if other != path])
        with contextlib.suppress(OSError):
            os.unlink(path)

    def _wait_for_first_reading(self) -> None:
        assert self._process.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            # It prints one line once it watches, and none if it cannot.
            if selector.select(LONGEST_START) and not self._process.stdout.readline():
                self._process.wait(LONGEST_STOP)
                raise _binary.failure(self._process, self._stderr)

    def _log_messages(self) -> None:
        for message in _binary.messages(self._stderr)[self._messages_logged :]:
            _progress.log.warning("gpuwhy: %s", message)
            self._messages_logged += 1

    def _end_process(self) -> None:
        assert self._process.stdout
        self._process.stdout.close()
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)

    def finish(self, error: BaseException | None) -> bytes:
        with self._cleanup:
            # Ctrl-C and sys.exit() are no failures.
            if isinstance(error, Exception):
                os.write(self._exception.fileno(), _report_of(error))
            self._process.terminate()
            try:
                output = self._process.communicate(timeout=LONGEST_STOP)[0].removeprefix(b"watching\n")
            except subprocess.TimeoutExpired:
                raise _binary.GpuwhyError(f"gpuwhy did not answer within {LONGEST_STOP} s") from None
            if self._process.returncode != 0 or not output:
                raise _binary.failure(self._process, self._stderr)
            self._log_messages()
            return output


class Watch(Explanation):
    """A watch of this process. Once it has stopped, it is the explanation. None of its methods raises for gpuwhy's
    own failures: they are logged, and kept in `error`."""

    def __init__(self, options: Mapping[str, object]) -> None:
        self._options = options
        self._watcher: _Watcher | None = None
        self._leave_without_verdict("the watch has not been started")

    def start(self) -> Watch:
        """For callbacks and notebooks, where a `with` block does not fit. To start again begins afresh."""
        if self._watcher is None:
            try:
                self._watcher = _Watcher(_binary.flags(self._options))
            except Exception as error:
                return self._give_up(error)
            self._leave_without_verdict("the watch has not ended yet")
            _phase.mark_again()
        return self

    def stop(self, exception: BaseException | None = None) -> Watch:
        """Ends the watch, and waits for the verdict. `exception` is the one that ended the watched code, if any."""
        # A forked child has a copy of this object, but the watcher is not its own.
        if self._watcher is not None and self._watcher.parent == os.getpid():
            watcher, self._watcher = self._watcher, None
            try:
                self._load(watcher.finish(exception))
            except Exception as error:
                return self._give_up(error)
        return self

    def _give_up(self, error: Exception) -> Watch:
        self._leave_without_verdict(str(error) or repr(error))
        # Not warnings.warn(), which raises under -W error.
        _progress.log.warning("gpuwhy has no verdict, and the job is not affected: %s", self.error)
        return self

    def __enter__(self) -> Watch:
        return self.start()

    def __exit__(self, kind: object, exception: BaseException | None, frames: object) -> None:
        self.stop(exception)

    def __getstate__(self) -> dict[str, object]:
        """Frameworks pickle and copy their callbacks. The copy does not watch."""
        return {**vars(self), "_watcher": None}


def watch(*, record: str | os.PathLike[str] | None = None, **options: object) -> Watch:
    """Watches this process, and those that it starts meanwhile, for the length of a `with` block.

    `record` names a file to keep the recording in, for `gpuwhy compare`; force=True replaces one that exists,
    and %r in the name stands for the rank.
    The other options are those of explain(). If gpuwhy fails, that is logged, and the block runs all the same.
    """
    return Watch({"output": record, **options})
