"""The share of time that `serve` spends inside driver calls on 8 GPUs, at what the calls are known to cost."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from rig import rig_of, show

# Medians on an RTX 4090 (flightlessmango/MangoHud#2104), and for power on a K40m (wookayin/gpustat#76). Only the list
# of graphics processes was timed there; the two other lists are taken to cost the same.
MILLISECONDS = {
    "nvmlDeviceGetUtilizationRates": 0.0025,
    "nvmlDeviceGetMemoryInfo_v2": 0.0116,
    "nvmlDeviceGetFanSpeed": 0.137,
    "nvmlDeviceGetPowerUsage": 0.365,
    "nvmlDeviceGetGraphicsRunningProcesses_v3": 4.5,
    "nvmlDeviceGetComputeRunningProcesses_v3": 4.5,
    "nvmlDeviceGetMPSComputeRunningProcesses_v3": 4.5,
}
BLOCKING = {"nvmlDeviceGetPcieThroughput": 20}  # the stand-in blocks by itself
SETTLING_SECONDS = 15
SECONDS = 60  # the period of the rarest calls

CHURN = [{"from_s": second, "readings": {"memory_used_mib": 24000 + 200 * (second % 7)}} for second in range(200)]
CASES: dict[str, dict[str, object]] = {
    "H100s": {"model": "h100"},
    "H100s whose memory use changes every second": {"model": "h100", "phases": CHURN},
    "A100s, whose PCIe traffic takes a blocking call": {"model": "a100", "pcie_counters_wrap": True},
    "such A100s whose memory use changes": {"model": "a100", "pcie_counters_wrap": True, "phases": CHURN},
}


def driver_time(build: Path, _seconds: float) -> None:
    delays = [{"function": name, "delay_ms": cost} for name, cost in MILLISECONDS.items()]
    with contextlib.ExitStack() as stack:
        rigs = {case: stack.enter_context(rig_of(build)) for case in CASES}
        for case, rig in rigs.items():
            rig.install(each_gpu=CASES[case], scenario={"faults": delays, "call_log": "calls.log"})
            rig.start([rig.gpuwhy, "serve", "--listen", "127.0.0.1:0"])
        start = time.time() + SETTLING_SECONDS
        time.sleep(SETTLING_SECONDS + SECONDS)
        for case, rig in rigs.items():
            lines = (line.split() for line in (rig.folder / "calls.log").read_text().splitlines())
            calls = [words[1] for words in lines if len(words) == 3 and start <= float(words[0]) < start + SECONDS]
            costs = [(MILLISECONDS | BLOCKING).get(call) for call in calls]
            label = f"In the driver, on 8 {case} ({costs.count(None) / SECONDS:.0f} calls a second have no known cost)"
            show(label, sum(cost or 0 for cost in costs) / SECONDS / 10, "%", 1)
