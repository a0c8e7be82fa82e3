"""Says why a GPU job is slow, and what to try.

with gpuwhy.watch() as w:
    for batch in loader:
        train(batch)
        gpuwhy.step(samples=len(batch))
print(w)

gpuwhy.explain("gpu.log").verdict
"""

from ._binary import GpuwhyError, find_binary
from ._explain import explain
from ._explanation import Explanation, Finding, Gpu, SourceLine, Verdict
from ._phase import phase
from ._progress import step
from ._watch import Watch, watch

__all__ = [
    "Explanation",
    "Finding",
    "Gpu",
    "GpuwhyError",
    "SourceLine",
    "Verdict",
    "Watch",
    "explain",
    "find_binary",
    "phase",
    "step",
    "watch",
]
