"""First inputs for each fuzz target, from the project's own generators and from ../shared if it is there.

usage: python -m support.fuzz_seeds BUILD TARGET FOLDER
"""

import collections
import gzip
import json
import pickle
import random
import re
import sys
import tempfile
from pathlib import Path

from hang.test_flight_recorder import MADE
from inputs.test_as_sent import ARCHIVES, COMPRESSIONS, PREFIXES, pytorch_trace
from inputs.test_other_plugins import NOW_US, collective, comma, inspector, marker
from logs.test_verdicts import LOGS

from support import builds
from support.gpu_profiles import SEND_RECV, nsight_job, rocprof_job
from support.kineto import Trace
from support.records import as_lines, job
from support.simulator import simulate
from support.stuck_jobs import Job

FILE_BREAK = b"\n--next file--\n"
TINY = {"tensor": 1, "data": 3, "layers": 1, "steps": 3}
HANGS = ["never_enqueued", "stalled_transfer", "deadlock", "wrong_size", "dead_rank"]
SMALL_JOBS = [TINY | {"fault": fault} for fault in HANGS] + [
    TINY | {"data": 1, "pipeline": 2, "p2p": "lone", "fault": "never_started"},
    TINY | {"data": 2, "steps": 2, "links": True, "host_prefix": "h"},
    TINY | {"steps": 12, "world_reduce": False, "fault": "late_enqueue", "gaps": True},
]
LONG_JOBS = [
    TINY | {"steps": 30, "tensor": 2, "data": 2, "fault": "late_enqueue", "cost": 30},
    TINY | {"steps": 20, "pipeline": 2, "data": 2, "microbatches": 2, "fault": "late_enqueue", "cost": 30},
    TINY | {"steps": 10, "tensor": 8, "data": 2, "links": True, "fault": "slow_link", "cost": 30},
]


def folder_of(contents):
    return FILE_BREAK.join(content if isinstance(content, bytes) else content.encode() for content in contents)


def files_in(folder):
    return [path.read_bytes() for path in sorted(folder.iterdir())]


def simulated(build, specs, format, take):
    for spec in specs:
        with tempfile.TemporaryDirectory() as scratch:
            simulate(Path(scratch) / "job", build=build, format=format, **spec)
            yield take(Path(scratch) / "job")


def rsc(build):
    yield from simulated(build, SMALL_JOBS + LONG_JOBS, "rsc", lambda folder: folder_of(files_in(folder)))
    yield from simulated(build, SMALL_JOBS[:1], "rsc", lambda folder: b"".join(files_in(folder)))


def bundle(build):
    def pack(folder):
        return build("bundle", "-o", "-", folder, text=False).stdout

    packed = list(simulated(build, SMALL_JOBS[2:7], "rsc", pack))
    return [packed[0], *map(gzip.decompress, packed)]


def ndjson(build):
    yield from simulated(build, SMALL_JOBS, "ndjson", Path.read_bytes)
    yield as_lines(job(seq_shared=True, comm=None, comm_size=None)).encode()
    yield as_lines([record | {"seq": None} for record in job(3, 6)]).encode()
    yield folder_of([as_lines(job()[:3]), as_lines(job()[3:])])
    yield "".join(form.format(**r) + as_lines([r]) for form, r in zip(PREFIXES.values(), job())).encode()
    stuck = Job(4, pair=[0, 1]).train(1).stick([0], "send", peer=1).queue([1], comm="pair").gap(2, 0, 10).end()
    yield as_lines(stuck.records).encode()


def kineto(_):
    def trace(rank, numbered, **members):
        made = Trace(rank, groups={"0": [0, 1]}, **members)
        for seq, name in enumerate(["allreduce", "broadcast", "_allgather_base", "send"]):
            made.collective(name, 1000 * seq + 50 + rank, 100 - rank, **{"Seq": seq} if numbered else {})
        made.kernel("gemm", 5000, 10)
        made.add("user_annotation", "gloo:all_reduce", 6000, 30, {"Input Dims": [[4, 8]], "Input type": ["float"]})
        made.add("user_annotation", "ProfilerStep#1", 0, 7000)
        return json.dumps(made.document()).replace('{"ph"', '\n{"ph"')

    amd = {"deviceProperties": [{"id": 0, "name": "AMD Instinct MI300X"}], "device": 2}
    yield trace(0, True).encode()
    yield gzip.compress(trace(1, False, **amd).encode(), mtime=0)
    yield folder_of(trace(rank, False) for rank in range(2))
    yield folder_of(trace(rank, True, distributedInfo=None) for rank in range(2))
    yield (trace(0, True) + trace(1, True)).encode()


def flight(_):
    for place, (make, _) in enumerate(MADE.values()):
        dumps = make()
        encode = json.dumps if place % 3 == 0 else lambda dump, protocol=2 + place % 4: pickle.dumps(dump, protocol)
        yield folder_of(encode(dumps.dump(rank, place % 2)) for rank in range(len(dumps.entries)))


def inspector_logs(_):
    kernels = [{"channel_id": i, "kernel_start_ts": NOW_US + 10, "kernel_stop_ts": NOW_US + 150} for i in range(2)]
    times = {"event_trace_ts": {"coll_start_ts": NOW_US, "kernel_events": kernels}, "coll_timing_source": "kernel_gpu"}
    for keys in ({}, times):
        calls = [collective("AllGather", seq, **keys) for seq in range(3)]
        yield folder_of(as_lines(inspector(rank, call, size=2, pid=rank) for call in calls) for rank in range(2))
    yield as_lines([marker(0), *calls, marker(1, dropped=5), *calls]).encode()


def comma_files(_):
    step = {"step": 1, "size": 64, "start_time": NOW_US, "fifo_ready_time": NOW_US + 7, "end_time": NOW_US + 10}
    proxy = {"steps": [step], "peer": 1, "is_send": True, "channel_id": 2, "n_steps": 1, "ts": NOW_US, "dur": 10}
    kernel_steps = [step | {"channel": 1, "peer": 1}, {"channel": 1, "start_gpu_clk": 900, "stop_gpu_clk": 1000}]
    yield as_lines([comma("all_reduce", proxyops=[proxy], kernel_steps=kernel_steps, reclaimed=False)]).encode()
    yield as_lines(comma(name, peer=peer, parent=7) for peer in range(3) for name in ("send", "recv")).encode()
    keys = {"child_start_ts": NOW_US + 30, "algo": "ring", "n_max_channel": 8}
    yield folder_of(as_lines(comma("all_gather", rank, seq_num=seq, **keys) for seq in range(3)) for rank in range(2))


def nsight(_):
    varied = nsight_job(1, 1)
    varied.add("TARGET_INFO_GPU", 0, "H100", "0000:1a:00.0", "01234567-89ab")
    varied.add("TARGET_INFO_CUDA_DEVICE", 0, 0, 100)
    varied.add("TARGET_INFO_SYSTEM_ENV", "DeviceEnvironment", "RANK=1;WORLD_SIZE=2;SLURM_JOB_ID=7")
    varied.range(100, "nccl:send 0->1, op_id = 3", 20, 22)
    varied.kernel(100, SEND_RECV, 22, 23, launched=21)
    varied.work("MEMCPY", 100, 30, 31)
    for export in nsight_job(), nsight_job(3, 12, late=1), varied:
        with tempfile.TemporaryDirectory() as scratch:
            yield export.write(Path(scratch) / "export").read_bytes()


def rocprof(_):
    yield rocprof_job(1)[0].text(indent=1).encode()
    yield folder_of(results.text() for results in rocprof_job(2, 8, late=1, hosts=2))


def archives(_):
    files = {"logs/a": as_lines(job()).encode(), "rank0.json": pytorch_trace(0)}
    yield from (pack(files) for pack in ARCHIVES.values())
    yield from (pack(files["logs/a"]) for name, pack in COMPRESSIONS.items() if "long" not in name)


def json_texts(_):
    value = {"": [1.5e-7, -0.0, float("nan")], "i": -12, "ui": 2**63, "sca": 1.0005, "skip": [{"a": ["}", {}]}] * 9}
    text = json.dumps(value | {"text": 'é😀\n"', "truth": [True, False, None], "other": "é😀\n"})
    pretty = json.dumps([value, value], indent=2)
    return [text.encode(), pretty.encode(), text.encode("utf-16"), gzip.compress(f"{text}\n{text}".encode(), mtime=0)]


def control(_):
    return [b"id=17\nturn_on=24\nturn_off=0\nfor_ns=5000\nranks=0-3,8\n", b"id=17\r\ndetails=3\r\nrefused=4\r\nranks=5"]


def settings(_):
    ours = "DIR=a LEVEL=step HANG_AFTER=1.5m MAX_BYTES=2GiB PROVIDERS=usdt,nvtx KERNEL_STEP_BIT=16 JOB=a/b LEVLE=1"
    others = "RANK=3 WORLD_SIZE=8 SLURM_JOB_ID=../1 SLURM_PROCID=1 TORCHELASTIC_RESTART_COUNT=2"
    typed = "0,4-7 +30s -5m 3% 1766630000.5 1766630000000 2025-12-25T03:14:07.25+01:00 2025-12-25T03:14Z"
    return [
        text.replace(" ", "\n").encode() for text in ("RANKSCOPE_" + ours.replace(" ", " RANKSCOPE_"), others, typed)
    ]


def secrets(_):
    return [
        b"401 for https://ann:made-up@hub.invalid/m?sig=1&access_token=abc",
        b"{'Authorization': 'Bearer a.b.c', \\\"api_key\\\": \\\"x y\\\", 'cookie': b'k=v'}",
        b"['train.py', '--hf-token', 'x', '--password', 'y'] --secret z PWD=/job passwd: Basic eA==",
        b"hf_" + b"a1" * 16 + b" eyJ" + b"b" * 16 + b".c/d+e= \xc3\xa9 layer_norm_key",
    ]


def logs(_):
    """Each case, with only the first two lines of each shape, so that it is small enough to change usefully."""
    for case in sorted((builds.DATA / "cases" / "logs").iterdir()):
        texts = [gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in files_in(case)]
        yield folder_of(map(first_of_each_shape, texts[:4]))
    for files, *_ in LOGS.values():
        yield folder_of(text.encode() for text in files.values())


def first_of_each_shape(text):
    seen = collections.Counter()
    lines = []
    for line in text.splitlines(keepends=True):
        shape = re.sub(rb"[0-9a-f]+", b"", line)
        seen[shape] += 1
        lines += [line[:400]] if seen[shape] <= 2 else []
    return b"".join(lines)


def callbacks(_):
    """Any bytes are a sequence of calls."""
    return [random.Random(size).randbytes(size) for size in range(100, 1500, 50)]


# For each target its generator, and the folders of real files that suit it.
TARGETS = {
    "json": (json_texts, ["sample-*", "odd-unescaped-quotes"]),
    "kineto": (kineto, ["odd-*", "amd-4rank-merged", "amd-mi250-*", "gloo-4rank-subgroups-p2p/traces"]),
    "pickle": (flight, ["hang-gloo-*/*", "gloo-4rank-subgroups-p2p/pickle", "hang-nccl-frozen-python-a"]),
    "rsc": (rsc, []),
    "ndjson": (ndjson, []),
    "inspector": (inspector_logs, ["*inspector*"]),
    "comma": (comma_files, ["sample-comma"]),
    "log": (logs, []),
    "nsight": (nsight, []),
    "rocprof": (rocprof, []),
    "archive": (archives, []),
    "bundle": (bundle, []),
    "control": (control, []),
    "settings": (settings, []),
    "secrets": (secrets, []),
    "callbacks": (callbacks, []),
}


def real_files(patterns):
    for pattern in patterns:
        for folder in sorted((builds.SHARED / "data" / "traces").glob(pattern)):
            contents = [gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in files_in(folder)]
            yield contents[0]
            yield folder_of(contents[:4])


def write_seeds(build, target, folder, with_real_files=False):
    generate, patterns = TARGETS[target]
    seeds = [*generate(build), *real_files(patterns if with_real_files else [])]
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"seed-{number}" for number in range(len(seeds))]
    for path, seed in zip(paths, seeds):
        path.write_bytes(seed)
    return paths


if __name__ == "__main__":
    write_seeds(builds.Build(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), with_real_files=True)
