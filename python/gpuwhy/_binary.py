"""Finds the gpuwhy binary, and starts it."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

LONGEST_MESSAGES = 1 << 16  # bytes


class GpuwhyError(RuntimeError):
    """gpuwhy could not give a verdict. The message says why."""


def _installed_binaries() -> Iterator[Path]:
    from importlib import metadata  # slow to import, and a job that only calls step() has no use for it

    site_packages = Path(__file__).parents[1]
    for distribution in metadata.distributions(name="gpuwhy", path=[str(site_packages)]):
        yield site_packages / "bin/gpuwhy"  # `pip install --target` moves it here, and does not record that
        yield from (site_packages / file for file in distribution.files or () if file.match("bin/gpuwhy"))


def find_binary() -> str:
    """The binary that was installed with this package. In a checkout, it is the one on PATH."""
    found = next((os.path.realpath(path) for path in _installed_binaries() if path.is_file()), None)
    found = found or shutil.which("gpuwhy")
    if not found:
        raise GpuwhyError("the gpuwhy binary is neither installed with this package nor on PATH")
    return found


def flags(options: Mapping[str, object]) -> list[str]:
    """{"price": 3, "gpu": [0, 1], "no_stacks": True} gives --price=3 --gpu=0,1 --no-stacks."""
    words = []
    for name, value in options.items():
        flag = "--for" if name == "duration" else "--" + name.replace("_", "-")
        if isinstance(value, (list, tuple, set, range)):
            value = ",".join(map(str, value))
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    return words


def start(arguments: list[str], stdin: int, stderr: IO[bytes], *files: int) -> subprocess.Popen[bytes]:
    """In a session of its own, so that a signal to the job's process group does not cost the verdict."""
    try:
        return subprocess.Popen(
            [find_binary(), "--python-api", *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
            pass_fds=files,
            env={**os.environ, "NO_COLOR": "1"},
            start_new_session=True,
        )
    except OSError as error:
        raise GpuwhyError(f"the gpuwhy binary could not be started: {error}") from error


def messages(stderr: IO[bytes]) -> list[str]:
    """The lines so far. The binary shares the file's position, so this leaves that alone."""
    text = os.pread(stderr.fileno(), LONGEST_MESSAGES, 0).decode(errors="replace")
    return [line.removeprefix("gpuwhy: ") for line in text.splitlines()]


def failure(process: subprocess.Popen[bytes], stderr: IO[bytes]) -> GpuwhyError:
    """What a binary that has ended without a verdict had to say."""
    if process.returncode < 0:
        return GpuwhyError(f"gpuwhy was ended by signal {-process.returncode}")
    message = "\n".join(messages(stderr)).strip()
    return GpuwhyError(message or f"gpuwhy ended with status {process.returncode}, and no verdict")
