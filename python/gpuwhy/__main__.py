"""`python -m gpuwhy` is the gpuwhy command."""

import os
import signal
import sys

from ._binary import GpuwhyError, find_binary

# Python ignores these, and the command, like a job under `run`, would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)

try:
    binary = find_binary()
    os.execv(binary, [binary, *sys.argv[1:]])
except (GpuwhyError, OSError) as error:
    sys.exit(f"gpuwhy: {error}")
