"""What a log proves, and what it does not. tests/data/cases/logs has whole logs."""

import pytest
from support.logs import (
    aborted,
    called,
    destroyed,
    dump_signal,
    each,
    fingerprint,
    joined,
    lost_peer,
    nccl,
    old_timeout,
    prefixed,
    py_spy,
    ras,
    ras_behind,
    ras_rank,
    retries,
    steps,
    timeout,
    torchrun,
    traceback,
    work,
    xid,
)

JOINED = each(range(8), joined)
ALL_WAIT = JOINED + each(range(8), timeout)
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB. GPU 1 has a total capacity of 79 GiB"
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
LOADING = "read (data.py:5)"
TIME_LIMIT = "slurmstepd: error: *** STEP 7.0 ON node0 CANCELLED AT 2026-03-04T10:00:00 DUE TO TIME LIMIT ***\n"
DEAD = (
    "  1 job process is considered dead (unreachable via the RAS network)\n"
    "  Process 4005 on node 10.0.0.1 managing GPU 1\n"
)
INCOMPLETE = "  Missing communicator data from 1 rank\n" + ras_rank(5)
AWAITS_ID = (
    "RuntimeError: [3] is setting up NCCL communicator and retreiving ncclUniqueId from [0] via c10d key-value store "
    "by key '{}', but store->get('0') got error: {}"
)
DEEPSPEED = (
    "[INFO] [launch.py:315:sigkill_handler] Killing subprocess 4000\n"
    "[ERROR] [launch.py:321:sigkill_handler] ['python', 'train.py', '--local_rank=7'] exits with return code = {}\n"
)
SPAWN = traceback(None, "torch.multiprocessing.spawn.ProcessRaisedException: ")
SPAWN += "\n-- Process 2 terminated with the following error:\n"
CAUGHT = prefixed("[1,2]<stderr>:", traceback(None))
RECORDED = "  error_file: /tmp/error.json\n  traceback : " + traceback(None, "  ValueError: a bad sample")


def but(*absent, size=8):
    return [rank for rank in range(size) if rank not in absent]


def hang_without(rank, size=8, **keys):
    return each(but(rank, size=size), timeout, clock=keys.get("clock", "10:20:00")) + torchrun(
        aborted(but(rank, size=size)), [rank], **keys
    )


def case(files, verdict, culprits=(), suspects=(), cause=None, drains=()):
    return files if isinstance(files, dict) else {"job.log": files}, verdict, culprits, suspects, cause, drains


LOGS = {
    "the last rank is known only by its pid": case(hang_without(7), "hung", [7]),
    "of two ranks, one waits": case(hang_without(0, size=2), "hung", [0]),
    "an early SIGTERM silences most": case(timeout(0) + torchrun({0: -6}, but(0)), "hung"),
    "an early SIGTERM silences two": case(
        each(but(2, 5), timeout) + torchrun(aborted(but(2, 5)), [2, 5]), "hung", [], [2, 5]
    ),
    "two stay silent for a minute": case(
        each(but(2, 5), timeout) + torchrun(aborted(but(2, 5)), [2, 5], clock="10:21:00"), "hung", [2, 5]
    ),
    "a filter shows one rank": case(
        prefixed("[default0]:", timeout(0)) + torchrun(aborted(but(3, 4)), [3, 4]), "hung", [], [3, 4]
    ),
    "an excerpt with one rank missing": case(each(but(0), timeout), "hung", [0]),
    "an excerpt of two ranks": case(timeout(1), "hung", [], [0]),
    "one rank's file is missing": case({f"{rank}.log": timeout(rank) for rank in but(3)}, "hung", [], [3]),
    "an all-gather gives the size": case(each(but(7), timeout, op="_ALLGATHER_BASE", count=2, out=16), "hung", [7]),
    "one host of two": case(each(range(4), joined) + each(range(4), timeout), "hung", [], [4, 5, 6, 7]),
    "every rank waits": case(ALL_WAIT, "hung"),
    "hosts' logs end to end": case(
        each(range(4), joined)
        + each(range(4), timeout)
        + torchrun(aborted(range(4)))
        + each(range(4, 8), joined)
        + each([4, 5, 7], timeout)
        + torchrun(aborted([4, 5, 7]), [6], base=4, host="node1"),
        "hung",
        [6],
    ),
    "pods with the same pids": case(
        prefixed("[pod/a/main] ", each(range(4), timeout) + torchrun(aborted(range(4))))
        + prefixed("[pod/b/main] ", each([4, 5, 7], timeout) + torchrun(aborted([4, 5, 7]), [6], 4, "b", pid=3996)),
        "hung",
        [6],
    ),
    "old PyTorch": case(each(but(2), old_timeout) + torchrun(aborted(but(2)), [2]), "hung", [2]),
    "old PyTorch gives places in a small group": case(
        JOINED + each([0, 1, 3], old_timeout) + old_timeout(2, count=9), "hung"
    ),
    "srun's labels are ranks": case(
        "".join(prefixed(f"{rank}: ", old_timeout(rank % 4, count=8 + (rank == 6))) for rank in range(4, 8)),
        "hung",
        [],
        [0, 1, 2, 3],
    ),
    "most ranks are idle": case(timeout(0) + each(but(0), dump_signal), "hung"),
    "the dump signal counts another group": case(
        timeout(0, group="3(tp)") + timeout(2, 0, group="4(tp)") + each(range(4), dump_signal), "hung", [], [1, 3]
    ),
    "a desync report": case(
        timeout(0) + "  [2] finished collective #69, but didn't join collective #70\n", "hung", [2]
    ),
    "another operation": case(each(but(1), timeout) + timeout(1, op="BROADCAST"), "mismatch", [1]),
    "two disagree": case(timeout(0) + timeout(1, count=9), "mismatch"),
    "an all-to-all's sizes may differ": case(
        "".join(timeout(rank, op="ALLTOALL_BASE", count=8 + (rank == 1)) for rank in range(4)), "hung"
    ),
    "fingerprints": case(each([0, 1, 3], fingerprint) + fingerprint(2, "BROADCAST"), "mismatch", [2]),
    "calls differ before the last": case(
        JOINED + each(but(3), called) + called(3, count=32) + each(range(8), called) * 5, "mismatch", [3]
    ),
    "calls of a running job": case(JOINED + each(range(8), called) * 3 + each(but(3), called), "inconclusive"),
    "memory on one rank": case(traceback(1, OOM) + torchrun({1: 1}, but(1)), "dead", [1], cause="out_of_memory"),
    "an exception, then timeouts": case(traceback(5) + each(but(5), timeout), "dead", [5], cause="exception"),
    "an exception after a timeout": case(each(but(5), timeout) + traceback(2), "hung", [5]),
    "an exception that the job outlived": case(traceback(2) + steps(1) + hang_without(4), "hung", [4]),
    "steps that were held back": case(traceback(2) + steps(1) + torchrun({2: 1}, but(2)), "dead", [2]),
    "an error while handling a lost peer": case(
        lost_peer(0)
        + "[rank0]: During handling of the above exception, another exception occurred:\n"
        + traceback(0)
        + torchrun({1: -9, 0: 1}, [2]),
        "dead",
        [1],
    ),
    "a filter hides the same exception": case(traceback(0) + torchrun(dict.fromkeys(range(4), 1)), "dead"),
    "one traceback with no rank": case(traceback(None) + torchrun({2: 1}, but(2)), "dead", [2]),
    "a traceback with no rank, and victims": case(
        traceback(None) + lost_peer(None) + torchrun({0: 1, 2: 1}, [1, 3]), "dead", [], [0, 2]
    ),
    "only the launcher's summary": case(torchrun({2: 1}, but(2)), "dead", [], [2]),
    "an ECC error": case(JOINED + traceback(5, ECC), "dead", [5], cause="gpu_error", drains=["node1"]),
    "a crash": case(torchrun({6: -11}, [4, 5, 7], base=4), "dead", [6], cause="signal"),
    "a kill after SIGTERM": case(each(but(3), timeout) + torchrun({**aborted(but(3)), 3: -9}, [3]), "hung", [3]),
    "mpirun": case(
        "mpirun noticed that process rank 3 with PID 0 on node node0 exited on signal 11 (Segmentation fault).\n",
        "dead",
        [3],
    ),
    "srun without a launcher": case(
        JOINED + "srun: error: node1: task 6: Segmentation fault\nsrun: error: node0: tasks 0-3: Terminated\n",
        "dead",
        [6],
    ),
    "a node failure": case(
        JOINED + "srun: error: Node failure on node1\n", "dead", [4, 5, 6, 7], cause="host_down", drains=["node1"]
    ),
    "a failed node whose ranks are unknown": case("srun: error: Node failure on node9\n", "dead", drains=["node9"]),
    "a time limit": case(JOINED + TIME_LIMIT + lost_peer(1) + traceback(2) + torchrun({3: -9}), "inconclusive"),
    "retries to one host": case(
        each(range(12), joined, size=12) + retries(0, 1) + retries(8, 1) + retries(5, 0), "hung", [5], drains=["node1"]
    ),
    "retries between two hosts": case(JOINED + retries(0, 1) + retries(4, 0), "hung"),
    "a port that came back": case(
        JOINED + nccl(0, "NCCL WARN NET/IB : mlx5_0:1 Got async error event: port error") + steps(1) + hang_without(6),
        "hung",
        [6],
    ),
    "an Xid": case({"job.log": ALL_WAIT, "node1.dmesg": xid(48, "2a")}, "dead", [5], drains=["node1"]),
    "an old Xid": case({"job.log": ALL_WAIT, "node1.dmesg": xid(79, "2a", "03:00:00")}, "hung"),
    "an Xid on another host": case({"job.log": ALL_WAIT, "node11.dmesg": xid(79, "2a")}, "hung"),
    "a program's Xid": case({"job.log": ALL_WAIT, "node1.dmesg": xid(13, "2a")}, "hung"),
    "an OOM kill in dmesg": case(
        {
            "job.log": JOINED + each(but(5), timeout),
            "kern.log": "Mar  4 10:10:00 node1 kernel: Out of memory: Killed process 4005 (python)\n",
        },
        "dead",
        [5],
        cause="out_of_memory",
    ),
    "one RAS report": case(ras(ras_behind(5)), "inconclusive", [], [5]),
    "RAS counts that move": case(ras(ras_behind(5, 8)) + ras(ras_behind(5)), "inconclusive", [], [5]),
    "RAS lists the one ahead": case(ras(ras_behind(5, 11)) * 2, "hung"),
    "RAS on a small communicator": case(ras(ras_behind(5, others=3, place=1)) * 2, "hung"),
    "the same, with NCCL's lines": case(
        {"job.log": JOINED, "ras.txt": ras(ras_behind(5, others=3, place=1)) * 2}, "hung", [5]
    ),
    "RAS finds a process dead": case(ras(DEAD, INCOMPLETE), "dead", [5]),
    "stacks": case({"job.log": JOINED, "stacks.txt": each(but(6), py_spy) + py_spy(6, LOADING)}, "hung", [6]),
    "stacks by file name": case(
        {"rank0.txt": py_spy(0), "rank1.txt": py_spy(1, LOADING), "rank2.txt": py_spy(2)}, "hung", [1]
    ),
    "a restart that fails again": case(
        traceback(1) + torchrun({1: 1}, but(1), summary=False) + steps(0) + hang_without(4, clock="10:40:00", pid=5000),
        "hung",
        [4],
    ),
    "a restart that recovers": case(traceback(1) + torchrun({1: 1}, but(1), summary=False) + steps(0), "inconclusive"),
    "a restart that is announced": case(
        traceback(1)
        + torchrun({1: 1}, but(1), summary=False)
        + "[default] Worker group FAILED. 2/3 attempts left; will restart worker group\n"
        + traceback(3)
        + torchrun({3: 1}, but(3), pid=5000),
        "dead",
        [3],
    ),
    "two jobs in one folder": case(
        {"slurm-2001.out": hang_without(1, clock="11:00:00"), "slurm-2000.out": hang_without(2)}, "hung", [1]
    ),
    "one host's log with one rank silent": case(
        each([8, 9, 11], timeout) + torchrun(aborted([8, 9, 11]), [10], base=8), "hung", [10]
    ),
    "a hole in an excerpt of one host's log": case(each([8, 9, 11], timeout), "hung"),
    "old PyTorch raises its timeout again": case(
        each([1, 2, 3], old_timeout) + traceback(None, "RuntimeError: NCCL communicator was aborted. " + work(2)),
        "hung",
        [0],
    ),
    "an idle rank later loses its peers": case(each(but(4), timeout) + dump_signal(4) + lost_peer(4), "hung", [4]),
    "a role named rank": case(
        "".join(prefixed(f"[rank{rank % 4}]:", joined(rank) + timeout(rank) * (rank != 6)) for rank in range(8)),
        "hung",
        [6],
    ),
    "another role": case(
        prefixed("[trainer2]:", traceback(None)) + lost_peer(5) + torchrun({5: 1, 6: 1}, [4], base=4), "dead", [6]
    ),
    "Open MPI 5's tags": case(
        "".join(prefixed(f"[prterun-node0-77@1,{rank}]<stderr>: ", old_timeout(0)) for rank in but(5)), "hung", [5]
    ),
    "the maker of a communicator is late": case(
        traceback(None, AWAITS_ID.format(0, "Socket Timeout")) + torchrun({3: 1}, [0, 1, 2]), "hung", [0]
    ),
    "the maker of a pair's communicator is not rank 0": case(
        traceback(3, AWAITS_ID.format("2:3", "Socket Timeout")) + torchrun({3: 1}, but(3)), "hung"
    ),
    "a monitored barrier names one rank": case(
        traceback(0, "RuntimeError: [Rank 0]: Rank 2 failed to pass monitoredBarrier in 2000 ms"), "hung", [2]
    ),
    "a size that was garbled": case(
        traceback(1, "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate more than 1EB memory.")
        + torchrun({1: 1}, but(1)),
        "mismatch",
    ),
    "a peer's GPU": case(
        traceback(1, "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error")
        + traceback(5, "RuntimeError: CUDA error: unspecified launch failure")
        + torchrun({1: 1, 5: 1}, but(1, 5)),
        "dead",
        [5],
    ),
    "only an exception's last line": case(f"[rank3]: KeyError: 'x'\n{lost_peer(1)}", "dead", [3], cause="exception"),
    "a loader's traceback inside another": case(
        traceback(None) + "Original " + traceback(None) + torchrun({2: 1}, but(2)), "dead", [2]
    ),
    "the summary repeats a traceback": case(traceback(1) + torchrun({1: 1}, [0]) + RECORDED, "dead", [1]),
    "only the summary has the traceback": case(torchrun({1: 1}, [0]) + RECORDED, "dead", [1], cause="exception"),
    "only the summary of an abort": case(torchrun({2: -6}, but(2)), "dead", [], [2]),
    "the pod that failed first comes last": case(
        each(range(4), timeout)
        + torchrun(aborted(range(4)))
        + traceback(6)
        + torchrun({6: 1}, [4, 5, 7], 4, "node1", "10:10:00"),
        "dead",
        [6],
    ),
    "spawn": case(SPAWN + traceback(None), "dead", [2], cause="exception"),
    "spawn reports a victim": case(SPAWN + lost_peer(None), "inconclusive"),
    "DeepSpeed shows the last worker's command": case(DEEPSPEED.format(-9), "dead"),
    "DeepSpeed and an exception": case(traceback(0) + DEEPSPEED.format(1), "dead", [0]),
    "Lightning": case("[rank: 3] Child process with PID 77 terminated with code -9. Forcefully\n", "dead", [3]),
    "Lightning gives the size": case(
        "Initializing distributed: GLOBAL_RANK: 0, MEMBER: 1/8\n" + each(but(7), timeout), "hung", [7]
    ),
    "one rank prints no error": case(each(but(2), lost_peer), "dead", [2]),
    "a host prints no error": case(JOINED + each(range(4), lost_peer), "dead", [4, 5, 6, 7]),
    "a host's errors are in another file": case(
        {"a.log": each(range(4), joined) + each(range(4), lost_peer), "b.log": each(range(4, 8), joined)},
        "inconclusive",
        [],
        [4, 5, 6, 7],
    ),
    "stacks that wait for the GPU": case(
        "".join(
            f"== rank {rank} ==\n" + py_spy(rank, LOADING if rank == 1 else "log (train.py:7)") for rank in range(4)
        ),
        "hung",
        [1],
    ),
    "stacks through pdsh": case(
        {"job.log": JOINED, "stacks.txt": prefixed("node1: ", py_spy(4) + py_spy(5) + py_spy(6, LOADING))}, "hung", [6]
    ),
    "a line that is cut makes no mismatch": case(
        each([0, 1, 3], timeout, op="ALLGATHER", count=128, out=512)
        + timeout(2, op="ALLGATHER", count=128, out=512).replace("Out=51", "Out=51\n"),
        "hung",
    ),
    "old PyTorch gives places in several groups": case(old_timeout(1) + old_timeout(2, seq=9) + old_timeout(3), "hung"),
    "a GPU error with no rank and no launcher": case("[default3]:  what():  CUDA error: unknown error\n", "dead"),
    "a logger names its file in each step": case(
        traceback(2) + prefixed("[train.py:40] ", steps(1)) + hang_without(4), "hung", [4]
    ),
    "older PyTorch ends with an abort": case(
        JOINED + each(but(2), nccl, message="NCCL INFO comm 0x1 - Abort COMPLETE") + timeout(2),
        "mismatch",
        [2],
    ),
    "the program states its size": case("run with world_size=8\n" + each(but(7), timeout), "hung", [7]),
    "a script states another size": case({"job.log": each(range(8), timeout), "a.py": "f(0, world_size=9)\n"}, "hung"),
    "old PyTorch's groups differ only in their waits": case(
        each([0, 1, 3], old_timeout)
        + old_timeout(2, count=9)
        + (each([0, 1, 3], old_timeout) + old_timeout(2, count=9)).replace("600010", "600020"),
        "hung",
    ),
    "unnamed groups along a mesh": case(
        "".join(prefixed(f"[rank{rank}]:", old_timeout(rank // 2, count=8 + (rank == 5))) for rank in range(8)),
        "mismatch",
        [5],
    ),
    "unnamed groups that each agree": case(
        "".join(prefixed(f"[rank{rank}]:", old_timeout(rank // 2, count=8 + rank % 2)) for rank in range(8)), "hung"
    ),
    "old NCCL gives no id": case(
        JOINED.replace(" commId 0x1234567890abcdef", "") + each(but(3), called) + called(3, "AllGather"),
        "mismatch",
        [3],
    ),
    "old PyTorch calls once too often": case(JOINED + each(but(2), destroyed) + old_timeout(2), "mismatch", [2]),
    "a traceback with no rank, then timeouts": case(
        traceback(None) + torchrun({6: 1}, [4, 5, 7], 4, "node1") + each(range(4), old_timeout), "dead", [6]
    ),
    "a caught exception, then a silent rank": case(CAUGHT + hang_without(4), "hung", [4]),
    "a caught exception, then all wait": case(CAUGHT + ALL_WAIT, "hung", [], [2]),
    "an uncaught exception, then all wait": case(traceback(2) + ALL_WAIT, "dead", [2]),
    "a caught exception, with the steps in another file": case(
        {"slurm-2000.out": JOINED + steps(1) + each(range(8), destroyed), "slurm-2000.err": CAUGHT}, "inconclusive"
    ),
    "a role named rank, and old PyTorch": case(
        "".join(prefixed(f"[rank{rank % 4}]:", old_timeout(rank)) for rank in but(1)), "hung", [1]
    ),
    "SageMaker's tags": case(prefixed("[1,mpirank:5,algo-2]<stderr>:", traceback(None)), "dead", [5]),
    "MPICH": case("=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n", "inconclusive"),
    "pods with the same pids and no prefix": case(
        each([0, 1, 3], timeout)
        + torchrun(aborted([0, 1, 3]), [2])
        + each(range(4, 8), timeout)
        + torchrun(aborted(range(4, 8)), base=4, host="b", pid=3996),
        "hung",
        [2],
    ),
    "a local rank of either host": case(
        JOINED + prefixed("[default1]:", traceback(None) + lost_peer(1)) + torchrun({1: 1}, [0, 2, 3]), "dead"
    ),
    "a role named rank before a traceback": case(
        prefixed("[rank2]:", traceback(None)) + torchrun({6: 1}, [4, 5, 7], 4, "node1"), "dead", [6]
    ),
    "a kill that came first, after undated timeouts": case(
        each(range(4), old_timeout)
        + torchrun(aborted(range(4)))
        + torchrun({6: -9}, [4, 5, 7], 4, "node1", "10:10:00"),
        "dead",
        [6],
    ),
    "a filter hides every timeout": case(torchrun(aborted(but(0)), [0]), "dead", [], [0]),
    "two sizes agree by chance": case("".join(timeout(rank, count=max(rank, 1)) for rank in range(6)), "mismatch"),
    "every size is different": case("".join(timeout(rank, count=rank + 1) for rank in range(32)), "mismatch"),
    "a wrong command line": case(torchrun({0: 2}, [1]), "dead", [], [0]),
    "an abort after another host's exit": case(
        torchrun({6: 1}, [4, 5, 7], 4, "node1", "10:10:00") + torchrun({2: -6}, [0, 1, 3]) + lost_peer(0), "dead", [6]
    ),
    "output and error apart": case({"slurm-2000.out": JOINED, "slurm-2000.err": each(but(7), timeout)}, "hung", [7]),
}


@pytest.mark.parametrize("name", LOGS)
def test_verdict(rankscope, tmp_path, name):
    files, verdict, culprits, suspects, cause, drains = LOGS[name]
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    answer = rankscope.why(tmp_path)
    said = answer["summary"]
    assert (answer["verdict"], answer["culprits"], answer["suspects"]) == (verdict, [*culprits], [*suspects]), said
    assert cause is None or answer["findings"][0]["cause"]["kind"] == cause
    assert [host for found in answer["findings"] if found["action"] == "drain" for host in found["hosts"]] == [*drains]
    assert all(finding["quotes"] for finding in answer["findings"])
