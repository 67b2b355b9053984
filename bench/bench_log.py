"""Reading a 2 GB log of 4,096 ranks, beside ripgrep counting the lines that have the same messages.

ripgrep looks for the longest literal of each message in src/read/log/messages.c; `rankscope why` gives its verdict.
Both logs are generated, end in a hang, and are read from the page cache. In the first, ranks print their steps among
NCCL's INFO lines. In the second nearly every line is one of NCCL's COLL lines, which must all be parsed.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import harness
from harness import RANKSCOPE, measure, measure_in_turn

FOLDER = harness.SCRATCH / "log"
RANKS = 4096
PER_HOST = 8
CULPRIT = 2617
LOG_BYTES = 2 * 10**9
RUNS = 3
FAILED = 1
HUNG = 11


def label(rank: int) -> str:
    return f"{rank // PER_HOST:3}: "


def nccl(rank: int, message: str) -> str:
    process = f"gpu-{rank // PER_HOST:03}:{40000 + rank}:{50000 + rank} [{rank % PER_HOST}]"
    return f"{label(rank)}{process} NCCL INFO {message}\n"


def joins(rank: int) -> str:
    place = (
        f"rank {rank} nranks {RANKS} cudaDev {rank % PER_HOST} nvmlDev {rank % PER_HOST} busId {rank % PER_HOST}a000"
    )
    return nccl(rank, f"ncclCommInitRank comm 0x55aa{rank:08x} {place} commId 0x1234567890abcdef - Init COMPLETE")


def steps(rank: int) -> str:
    step = f"2026-03-04 10:00:00,123 - train - INFO - step 1200 | loss 2.{rank:04} | grad norm 0.73 | 4,102 tokens/s"
    channel = f"Channel 03/0 : {rank}[{rank % PER_HOST}] -> {rank ^ 8}[{rank % PER_HOST}] [send] via NET/IB/3/GDRDMA"
    return f"{label(rank)}[default{rank % PER_HOST}]:{step}\n{nccl(rank, channel)}"


def calls(rank: int) -> str:
    buffers = "sendbuff 0x7f33f878be00 recvbuff 0x7f33f878be00 count 6553600 datatype 9 op 0 root 0"
    return nccl(rank, f"AllReduce: opCount 4b0 {buffers} comm 0x55aa{rank:08x} [nranks={RANKS}] stream 0x9cd23f10")


def times_out(rank: int) -> str:
    head = f"{label(rank)}[rank{rank}]:[E304 10:20:00.123456789 ProcessGroupNCCL.cpp:629]"
    return (
        f"{head} [Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=70, OpType=ALLREDUCE, "
        "NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for 600010 milliseconds before timing out.\n"
        f"{head} [PG ID 0 PG GUID 0(default_pg) Rank {rank}]  failure detected by watchdog at work sequence id: 70 "
        "PG status: last enqueued work: 70, last completed work: 69\n"
    )


def write_log(path: Path, line_of: Callable[[int], str]) -> None:
    body = "".join(map(line_of, range(RANKS))).encode()
    with path.open("wb") as out:
        out.write("".join(map(joins, range(RANKS))).encode())
        while out.tell() < LOG_BYTES:
            out.write(body)
        out.write("".join(times_out(rank) for rank in range(RANKS) if rank != CULPRIT).encode())


def write_literals(path: Path) -> None:
    table = (harness.ROOT / "src" / "read" / "log" / "messages.c").read_text()
    patterns = re.findall(
        r'\{RS_LOG_\w+,\s+(?:[A-Z_]+ )?"((?:[^"\\]|\\.)*)"(?!, RS_HANDLE_(?:ONCE|IN_EXCEPTION))', table
    )
    parts = (re.split(r"\{.*?\}|\*", pattern.replace('\\"', '"').split("|")[0]) for pattern in patterns)
    path.write_text("".join(max(literals, key=len) + "\n" for literals in parts))


def compare(name: str, log: Path, literals: Path) -> list[object]:
    why = [RANKSCOPE, "why", "--json", log]
    answer = json.loads(subprocess.run(list(map(str, why)), capture_output=True, check=False).stdout)
    if (answer["verdict"], answer["culprits"]) != ("hung", [CULPRIT]):
        raise RuntimeError(f"the verdict is wrong: {answer['summary']}")
    ours, theirs = measure_in_turn([why, ["rg", "--count", "-F", "-f", literals, log]], RUNS, ok=(0, HUNG))
    speeds = (f"{log.stat().st_size / 1e6 / cost.cpu_s:,.0f}" for cost in (ours, theirs))
    return [name, *speeds, f"{theirs.cpu_s / ours.cpu_s:.2f}", f"{ours.peak_mib:.0f}"]


def run(options: harness.Options) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    log, literals = FOLDER / "job.log", FOLDER / "literals"
    try:
        write_literals(literals)
        rows = []
        for name, line_of in [("steps and INFO lines", steps), ("COLL lines", calls)]:
            write_log(log, line_of)
            rows.append(compare(name, log, literals))
        header = ["log", "rankscope, MB per CPU second", "rg", "speed over rg's", "peak MiB"]
        harness.print_table("Reading a 2 GB log of 4,096 ranks", header, rows)
        endless = measure(["sh", "-c", 'yes | tr -d "\\n" | "$0" why - 2>&1', RANKSCOPE], 1, ok=(FAILED,))
        row = [f"{endless.wall_s:.2f}", f"{endless.peak_mib:.0f}"]
        harness.print_table("Refusing an endless line", ["wall s", "peak MiB"], [row])
    finally:
        shutil.rmtree(FOLDER)
