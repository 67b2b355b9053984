"""The lines that PyTorch, NCCL and launchers print, for tests to assemble logs from."""

PID = 4000


def prefixed(prefix, text):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def each(ranks, write, **keys):
    return "".join(write(rank, **keys) for rank in ranks)


def steps(first, count=5):
    return "".join(f"step {step} loss 2.5\n" for step in range(first, first + count))


def work(place, seq=70, op="ALLREDUCE", count=8, out=None):
    return (
        f"[Rank {place}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={seq}, OpType={op}, "
        f"NumelIn={count}, NumelOut={out or count}, Timeout(ms)=600000) "
        "ran for 600010 milliseconds before timing out.\n"
    )


def old_timeout(place, **keys):
    """Before PyTorch 2.2 there is no global rank, no time and no group."""
    return "[E ProcessGroupNCCL.cpp:475] " + work(place, **keys)


def timeout(rank, place=None, group="0(default_pg)", seq=70, clock="10:20:00", **keys):
    place = rank if place is None else place
    head = f"[rank{rank}]:[E304 {clock}.123456789 ProcessGroupNCCL.cpp:629] "
    return (
        f"{head}{work(place, seq, **keys)}{head}[PG ID 0 PG GUID {group} Rank {place}]  failure detected by "
        f"watchdog at work sequence id: {seq} PG status: last enqueued work: {seq}, last completed work: {seq - 1}\n"
    )


def dump_signal(rank, enqueued=69, completed=69):
    return (
        f"[rank{rank}]:[E304 10:20:01.1 ProcessGroupNCCL.cpp:1870] [PG ID 0 PG GUID 0(default_pg) Rank {rank}] "
        f"Received a dump signal due to a collective timeout from  rank 0 and we will try our best to dump the debug "
        f"info. Last enqueued NCCL work: {enqueued}, last completed NCCL work: {completed}.\n"
    )


def traceback(rank, error="ValueError: a bad sample"):
    text = f'Traceback (most recent call last):\n  File "/app/train.py", line 12, in load\n    read()\n{error}\n'
    return text if rank is None else prefixed(f"[rank{rank}]: ", text)


def lost_peer(rank):
    return traceback(rank, "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.1]:77")


def fingerprint(rank, op="ALLREDUCE"):
    return traceback(
        rank,
        f"RuntimeError: Detected mismatch between collectives on ranks. Rank {rank} is running collective: "
        f"CollectiveFingerPrint(SequenceNumber=4, OpType={op}, TensorShape=[8], TensorDtypes=Float), but Rank 0 is "
        f"running collective: CollectiveFingerPrint(SequenceNumber=0OpType=REDUCE).",
    )


def torchrun(failed, stopped=(), base=0, host="node0", clock="10:20:02", summary=True, pid=PID):
    """`failed` maps ranks to exit codes. The summary lists only those, as before 2026."""
    head = f"0304 {clock}.000000 {pid + base - 9} torch/distributed/elastic/multiprocessing/api.py:897] "
    text = "".join(f"W{head}Sending process {pid + rank} closing signal SIGTERM\n" for rank in stopped)
    first = next(iter(failed))
    text += f"E{head}failed (exitcode: {failed[first]}) local_rank: {first - base} (pid: {pid + first}) of binary: py\n"
    if summary:
        text += traceback(None, "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ")
        for rank, code in failed.items():
            text += f"  host      : {host}.cluster\n  rank      : {rank} (local_rank: {rank - base})\n"
            text += f"  exitcode  : {code} (pid: {pid + rank})\n"
    return text


def aborted(ranks):
    return dict.fromkeys(ranks, -6)


def nccl(rank, message, per_host=4):
    return f"node{rank // per_host}:{PID + rank}:{PID + 500} [{rank % per_host}] {message}\n"


def joined(rank, size=8):
    place = f"rank {rank} nranks {size} cudaDev {rank % 4} nvmlDev {rank % 4} busId {rank % 4 + 1}a000"
    return nccl(rank, f"NCCL INFO Bootstrap: Using eth0:10.0.0.{rank // 4}<0>") + nccl(
        rank, f"NCCL INFO ncclCommInitRank comm 0x55aa{rank:02x} {place} commId 0x1234567890abcdef - Init COMPLETE"
    )


def destroyed(rank):
    return nccl(rank, f"NCCL INFO comm 0x55aa{rank:02x} rank {rank} nranks 8 - Destroy COMPLETE")


def called(rank, op="AllReduce", count=64):
    return nccl(
        rank,
        f"NCCL INFO {op}: opCount 0 sendbuff 0x7f00 recvbuff 0x7f00 count {count} datatype 7 op 0 root 0 "
        f"comm 0x55aa{rank:02x} [nranks=8] stream 0x1",
    )


def retries(rank, peer):
    return nccl(
        rank,
        f"transport/net_ib.cc:1 NCCL WARN NET/IB: Got completion from peer 10.0.0.{peer}<4> with "
        f"status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0) reqSize=0 vendor_err=129 req_type=Send hca mlx5_0",
    )


def xid(code, bus, clock="10:10:00"):
    return f"[Wed Mar  4 {clock} 2026] NVRM: Xid (PCI:0000:{bus}:00): {code}, pid='<unknown>', name=<unknown>\n"


def ras(*sections):
    return (
        "(total)   per node  per process    (total)  (total)\n      2          4            1          8        8\n\n"
        "    #  in group  per comm  per node  per comm  in group\n    0         1         2         4         8   8\n\n"
        + "\n".join(sections)
    )


def ras_rank(rank, place=None, between=""):
    where = f"GPU {rank % 4} managed by process {PID + rank} on node 10.0.0.{rank // 4}"
    return f"  Rank {rank if place is None else place} {between}-- {where}\n"


def ras_behind(rank, count=9, others=7, place=None):
    return (
        f"  Communicator ranks have different AllReduce operation counts\n"
        f"  {others} ranks have launched up to operation 10\n"
        + ras_rank(rank, place, f"has launched up to operation {count} ")
    )


def py_spy(rank, frame="all_reduce (torch/distributed/distributed_c10d.py:2501)"):
    return (
        f"Process {PID + rank}: python train.py --key hunter2\nPython v3.11.2 (/usr/bin/python3.11)\n\n"
        f'Thread {PID + rank} (idle): "MainThread"\n    {frame}\n    main (train.py:9)\n'
    )
