"""Small Nsight Systems exports and rocprofv3 results, with the tables and keys that the real ones have."""

import contextlib
import json
import sqlite3

from support.records import EPOCH, MS

WORK = "start, end, deviceId, streamId, correlationId, globalPid"
TABLES = {
    "StringIds": "id INTEGER PRIMARY KEY, value",
    "TARGET_INFO_SESSION_START_TIME": "utcEpochNs",
    "TARGET_INFO_SYSTEM_ENV": "name, value",
    "META_DATA_CAPTURE": "name, value",
    "TARGET_INFO_GPU": "id, name, busLocation, uuid",
    "TARGET_INFO_CUDA_DEVICE": "gpuId, cudaId, pid",
    "CUPTI_ACTIVITY_KIND_KERNEL": f"{WORK}, demangledName",
    "CUPTI_ACTIVITY_KIND_MEMCPY": WORK,
    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": WORK,
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start, end, globalTid, correlationId, nameId",
    "NVTX_EVENTS": "start, end, text, globalTid, textId, domainId",
}
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
SEND_RECV = "ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<4096ul>)"
GENERIC = "ncclDevKernel_Generic_1(ncclDevKernelArgsStorage<4096ul>)"


def global_id(pid, thread=0):
    return 1 << 48 | pid << 24 | thread


class Export:
    """Times are in milliseconds. As in a real one, a table with no rows is left out."""

    def __init__(self, host="gpu-1"):
        self.rows = {name: [] for name in TABLES}
        self.add("TARGET_INFO_SESSION_START_TIME", EPOCH)
        self.add("TARGET_INFO_SYSTEM_ENV", "Hostname", host)
        self.string("GpuMetrics")
        self.correlation = 0

    def add(self, table, *row):
        self.rows[table].append(row)

    def string(self, text):
        self.add("StringIds", len(self.rows["StringIds"]), text)
        return len(self.rows["StringIds"]) - 1

    def work(self, table, pid, start, end, *more, device=0, stream=7):
        self.correlation += 1
        self.add(
            f"CUPTI_ACTIVITY_KIND_{table}",
            start * MS,
            end * MS,
            device,
            stream,
            self.correlation,
            global_id(pid),
            *more,
        )

    def kernel(self, pid, name, start, end, launched=None, call="cuLaunchKernelEx", **place):
        self.work("KERNEL", pid, start, end, self.string(name), **place)
        if launched is not None:
            times = launched * MS, launched * MS + 1
            self.add("CUPTI_ACTIVITY_KIND_RUNTIME", *times, global_id(pid, pid), self.correlation, self.string(call))

    def range(self, pid, text, start, end, domain=0):
        name = (None, self.string(text)) if domain else (text, None)
        self.add("NVTX_EVENTS", start * MS, end * MS, name[0], global_id(pid, pid), name[1], domain)

    def write(self, path, script=""):
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF")
            for table, rows in self.rows.items():
                if rows:
                    database.execute(f"CREATE TABLE {table} ({TABLES[table]})")
                    database.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
            database.executescript(script)
        return path


class Results:
    """One process on a host with two CPUs and four GPUs. Times are in milliseconds since `booted` ago."""

    CALLS = ["ncclAllReduce", "ncclAllGather", "ncclSend", "ncclRecv", "ncclGroupEnd"]

    def __init__(self, pid=900, host="amd-1", uptime=10**6):
        self.pid, self.host, self.uptime = pid, host, uptime
        self.symbols, self.texts = [], []
        self.records = {"kernel_dispatch": [], "rccl_api": [], "marker_api": [], "memory_copy": []}

    def add(self, listed, start, end, correlation=None, **keys):
        correlation = correlation or 1 + sum(map(len, self.records.values()))
        times = {"start_timestamp": (self.uptime + start) * MS, "end_timestamp": (self.uptime + end) * MS}
        self.records[listed].append({"thread_id": 1, "correlation_id": {"internal": correlation}} | times | keys)
        return correlation

    def kernel(self, name, start, end, gpu=0, correlation=None):
        names = {"kernel_name": "_Z6kernel.kd", "demangled_kernel_name": f"{name} [clone .kd]"}
        if all(symbol != {"kernel_id": symbol["kernel_id"]} | names for symbol in self.symbols):
            self.symbols.append({"kernel_id": len(self.symbols)} | names)
        kernel = next(symbol["kernel_id"] for symbol in self.symbols if names.items() <= symbol.items())
        info = {"agent_id": {"handle": 102 + gpu}, "queue_id": {"handle": 3}, "kernel_id": kernel}
        self.add("kernel_dispatch", start, end, correlation, dispatch_info=info)

    def call(self, name, start, end):
        return self.add("rccl_api", start, end, kind=1, operation=self.CALLS.index(name))

    def mark(self, text, start, end):
        self.texts.append({"key": self.add("marker_api", start, end), "value": text})

    def text(self, **options):
        agents = [
            {"id": {"handle": 100 + node}, "type": 1 + (node >= 2), "node_id": node, "location_id": node << 8}
            for node in range(6)
        ]
        process = {
            "metadata": {"node": {"hostname": self.host}, "pid": self.pid},
            "agents": agents,
            "strings": {"buffer_records": [{"operations": []}, {"operations": self.CALLS}], "marker_api": self.texts},
            "kernel_symbols": self.symbols,
            "buffer_records": self.records,
        }
        return json.dumps({"rocprofiler-sdk-tool": [process]}, **options)


def steps(ranks, count, late=None):
    """Each rank's compute and all-reduce in each step, as (rank, begins, arrives, ends). One may take 15 ms for 10."""
    length = 17 if late is not None else 12
    for step in range(count):
        for rank in range(ranks):
            begins = step * length
            yield rank, begins, begins + (15 if rank == late else 10), begins + length


def nsight_job(ranks=2, count=3, late=None):
    export = Export()
    for rank, begins, arrives, ends in steps(ranks, count, late):
        export.range(100 + rank, "forward", begins, arrives)
        export.kernel(100 + rank, "gemm", begins, arrives, device=rank)
        export.kernel(100 + rank, ALL_REDUCE, arrives, ends, launched=arrives, device=rank)
    return export


def rocprof_job(ranks=2, count=3, late=None, hosts=1):
    """Each host has been up an hour longer than the one before."""
    each = ranks // hosts
    files = [Results(900 + rank, f"amd-{rank // each}", 10**6 + rank // each * 3_600_000) for rank in range(ranks)]
    for rank, begins, arrives, ends in steps(ranks, count, late):
        files[rank].mark("forward", begins, arrives)
        files[rank].kernel("gemm", begins, arrives, rank % each)
        files[rank].kernel(GENERIC, arrives, ends, rank % each, files[rank].call("ncclAllReduce", arrives, arrives + 1))
    return files
