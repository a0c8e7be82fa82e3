"""A made-up training process, written out as PyTorch's profiler or Nsight Systems would trace it. Times are in µs."""

import csv
import io
import json
import sqlite3
from contextlib import closing, contextmanager

EPOCH_NS = 1_772_366_400_000_000_000
PID = 4100
A100 = {"name": "NVIDIA A100-SXM4-80GB", "computeMajor": 8, "computeMinor": 0, "numSms": 108}
GEMM = "ampere_bf16_s16816gemm_bf16_256x128_ldg8_f2f_stages_64x3_tn"
SGEMM = "ampere_sgemm_128x64_tn"
ADD = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >"
    "(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)"
)
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
INLINE_LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
WORKERS_LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"


class Job:
    """One thread, which launches onto streams that run in order."""

    def __init__(self, rank=None, world_size=None, device=0, gpu=A100):
        self.rank, self.world_size, self.device, self.gpu = rank, world_size, device, gpu
        self.now = 1000.0
        self.free_at = {}  # by stream
        self.host, self.work = [], []
        self.steps = 0

    @contextmanager
    def span(self, name, category="user_annotation", **args):
        event = {"ph": "X", "cat": category, "name": name, "pid": PID, "tid": PID, "ts": self.now, "args": args}
        self.host.append(event)
        yield
        event["dur"] = round(self.now - event["ts"], 3)

    def step(self):
        self.steps += 1
        return self.span(f"ProfilerStep#{self.steps}")

    def python(self, name):
        return self.span(name, "python_function")

    def spend(self, length, name=None, category="user_annotation"):
        if name is None:
            self.now += length
            return
        with self.span(name, category):
            self.now += length

    def _launch(self, call, category, name, length, stream, not_before=0, **args):
        correlation = len(self.work) + 1
        with self.span(call, "cuda_runtime", correlation=correlation):
            self.now += 4
            start = max(self.now + 3, self.free_at.get(stream, 0) + 1, not_before)
            self.free_at[stream] = start + length
            if "Pageable" in name:
                self.now = start + length
        args |= {"device": self.device, "stream": stream, "correlation": correlation}
        place = {"pid": self.device, "tid": stream, "ts": start, "dur": length}
        self.work.append({"ph": "X", "cat": category, "name": name, **place, "args": args})

    def kernel(self, length, name=GEMM, blocks=1024, threads=256, registers=64, shared=0, stream=7, not_before=0):
        shape = {"grid": [blocks, 1, 1], "block": [threads, 1, 1], "registers per thread": registers}
        with self.span("aten::mm", "cpu_op"):
            self.now += 8
            self._launch(
                "cudaLaunchKernel", "kernel", name, length, stream, not_before, **shape, **{"shared memory": shared}
            )

    def kernels(self, count, length, name=GEMM, **options):
        for _ in range(count):
            self.kernel(length, name, **options)

    def all_reduce(self, length, overlapped=False):
        """Returns when it begins on the GPU. Unless it is overlapped, it is on the stream that computes."""
        self.kernel(length, ALL_REDUCE, blocks=16, stream=20 if overlapped else 7)
        return self.work[-1]["ts"]

    def copy(self, length, size, memory="Pageable"):
        with self.span("aten::to", "cpu_op"):
            self._launch("cudaMemcpyAsync", "gpu_memcpy", f"Memcpy HtoD ({memory} -> Device)", length, 7, bytes=size)

    def item(self):
        with self.span("aten::item", "cpu_op"), self.span("cudaStreamSynchronize", "cuda_runtime"):
            self.now = max([self.now, *self.free_at.values()]) + 5

    def as_json(self, indent=1):
        """As Kineto orders it: the operators, and then the runtime's calls and the GPU's work in time order."""
        operators = [event for event in self.host if event["cat"] != "cuda_runtime"]
        rest = sorted(
            [event for event in self.host if event["cat"] == "cuda_runtime"] + self.work, key=lambda e: e["ts"]
        )
        head = {"schemaVersion": 1, "deviceProperties": [{"id": self.device, **self.gpu}]}
        if self.rank is not None:
            head["distributedInfo"] = {"backend": "nccl", "rank": self.rank, "world_size": self.world_size}
        whole = {**head, "traceEvents": operators + rest, "baseTimeNanoseconds": EPOCH_NS}
        return json.dumps(whole, indent=indent).encode()

    def as_sqlite(self, path):
        process = 1 << 48 | PID << 24
        strings = {}

        def string_id(text):
            return strings.setdefault(text, len(strings))

        def times(event):
            return {"start": round(event["ts"] * 1000), "end": round((event["ts"] + event["dur"]) * 1000)}

        gpu = {"id": 3, "name": self.gpu["name"], "smCount": self.gpu["numSms"]}
        tables = {
            "TARGET_INFO_SESSION_START_TIME": [{"utcEpochNs": EPOCH_NS}],
            "TARGET_INFO_GPU": [gpu | {key: self.gpu[key] for key in ("computeMajor", "computeMinor")}],
            "TARGET_INFO_CUDA_DEVICE": [{"gpuId": 3, "cudaId": self.device, "pid": PID}],
        }
        for event in self.work:
            args = event["args"]
            row = times(event) | {"deviceId": self.device, "globalPid": process, "correlationId": args["correlation"]}
            if event["cat"] == "kernel":
                row |= {"demangledName": string_id(event["name"]), "registersPerThread": args["registers per thread"]}
                row |= {f"{what}{axis}": args[what][i] for what in ("grid", "block") for i, axis in enumerate("XYZ")}
                row |= {"staticSharedMemory": 0, "dynamicSharedMemory": args["shared memory"]}
            else:
                row |= {"bytes": args["bytes"], "copyKind": 1, "srcKind": int("Pinned" in event["name"]), "dstKind": 2}
            tables.setdefault(f"CUPTI_ACTIVITY_KIND_{event['cat'].removeprefix('gpu_').upper()}", []).append(row)
        for event in self.host:
            row = times(event) | {"globalTid": process | PID}
            if event["cat"] == "cuda_runtime":
                row |= {
                    "nameId": string_id(event["name"] + "_v7000"),
                    "correlationId": event["args"].get("correlation"),
                }
                tables.setdefault("CUPTI_ACTIVITY_KIND_RUNTIME", []).append(row)
            else:
                tables.setdefault("NVTX_EVENTS", []).append(row | {"text": event["name"]})
        tables = {"StringIds": [{"id": number, "value": text} for text, number in strings.items()], **tables}
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA page_size = 512")
            for table, rows in tables.items():
                database.execute(f"CREATE TABLE {table} ({', '.join(f'[{column}]' for column in rows[0])})")
                marks = ", ".join("?" * len(rows[0]))
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", [list(row.values()) for row in rows])
        return path

    def as_csv(self):
        """`nsys stats --report cuda_gpu_trace --format csv`"""
        text = io.StringIO()
        text.write("Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),DymSMem (MB),")
        text.write("Bytes (MB),Throughput (MB/s),SrcMemKd,DstMemKd,Device,Ctx,Strm,Name\n")
        for event in self.work:
            args = event["args"]
            if event["cat"] == "kernel":
                shape = [*args["grid"], *args["block"], args["registers per thread"], "0.000"]
                middle, name = [*shape, f"{args['shared memory'] / 1e6:.3f}", "", "", "", ""], event["name"]
            else:
                source = "Pinned" if "Pinned" in event["name"] else "Pageable"
                middle = [*[""] * 9, f"{args['bytes'] / 1e6:.3f}", "", source, "Device"]
                name = "[CUDA memcpy Host-to-Device]"
            start = [round(event["ts"] * 1000), round(event["dur"] * 1000), args["correlation"]]
            row = [*start, *middle, f"{self.gpu['name']} ({self.device})", 1, args["stream"], name]
            csv.writer(text, lineterminator="\n").writerow(row)
        return text.getvalue().encode()


def training(before=None, after=None, steps=5, kernels=20, length=1000, name=GEMM, job=None):
    """Each step waits for its loss, as most do."""
    job = job or Job()
    for _ in range(steps):
        with job.step():
            if before:
                before(job)
            job.kernels(kernels, length, name)
            job.item()
            if after:
                after(job)
    return job


def ranks(compute, network=1000, steps=6, extra=None):
    """A job for each entry of `compute`, with an all-reduce at the end of each step that waits for them all."""
    jobs = [Job(rank, len(compute), device=rank) for rank in range(len(compute))]
    for step in range(steps):
        marks = [job.step() for job in jobs]
        for job, mark, length in zip(jobs, marks, compute):
            mark.__enter__()
            if extra:
                extra(job, step)
            job.kernels(10, length / 10)
        end = max(job.all_reduce(0) for job in jobs) + network
        for job, mark in zip(jobs, marks):
            job.work[-1]["dur"] = end - job.work[-1]["ts"]
            job.free_at[7] = end
            job.item()
            mark.__exit__(None, None, None)
    return jobs
