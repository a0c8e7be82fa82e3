"""gpuwhy.explain()"""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Iterable
from typing import Union

from . import _binary
from ._explanation import Explanation

Source = Union[str, "os.PathLike[str]"]


def explain(source: Source | Iterable[Source] | None = None, *more_sources: Source, **options: object) -> Explanation:
    """Explains a recording, a log, a W&B run, a URL or a demo. With no source, it watches this machine for 10 s.

    Several sources, or a list of them, are merged. The options are those of `gpuwhy explain`, as in price=3,
    gpu=[0, 1] or no_stacks=True. --for is `duration`. It raises GpuwhyError if the source cannot be read.
    """
    sources = [source] if isinstance(source, (str, bytes, os.PathLike)) else list(source or ())
    if source is not None and not sources:
        raise _binary.GpuwhyError("the list of sources is empty")
    paths = [os.path.expanduser(os.fsdecode(path)) for path in (*sources, *more_sources)]
    if "" in paths:
        raise _binary.GpuwhyError("the source's name is empty")
    # The binary would take a name that begins with a dash for an option.
    paths = [f"./{path}" if path.startswith("-") else path for path in paths]
    with tempfile.TemporaryFile() as stderr:
        with _binary.start([*paths, *_binary.flags(options)], subprocess.DEVNULL, stderr) as process:
            try:
                output = process.communicate()[0]
            finally:
                process.kill()  # after Ctrl-C, which does not reach it
        if process.returncode != 0 or not output:
            raise _binary.failure(process, stderr)
    return Explanation(output)
