"""gpuwhy.explain()"""

from __future__ import annotations

import os
import subprocess
import tempfile

from . import _binary
from ._explanation import Explanation


def explain(
    source: str | os.PathLike[str] | None = None, *more_sources: str | os.PathLike[str], **options: object
) -> Explanation:
    """Explains a recording, a log, a W&B run, a URL or a demo. With no source, it watches this machine for 10 s.

    The options are those of `gpuwhy explain`, as in price=3, gpu=[0, 1] or no_stacks=True. --for is `duration`.
    It raises GpuwhyError if the source cannot be read.
    """
    paths = [os.path.expanduser(path) for path in (source, *more_sources) if path is not None]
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
