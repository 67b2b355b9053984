"""Hand-made jobs that end badly, as NDJSON with only the keys that any tool would write."""

import signal
from collections import Counter

from support import records
from support.records import EPOCH, MS, SECOND

STALL = 120 * SECOND
FIRST_PID = 4000


class Job:
    """Calls are made in turn on one true clock. Every other host reads it `skew` later."""

    def __init__(self, size, skew=0, **comms):
        self.size = size
        self.skew = skew
        self.comms = {"world": list(range(size))} | comms
        self.now = 0
        self.records = []
        self.numbers = Counter()

    def clock(self, rank, ns):
        return EPOCH + ns + self.skew * (rank // 2 % 2)

    def add(self, rank, kind, /, **keys):
        self.records.append({"type": kind, "rank": rank, "host": f"gpu-{rank // 2:02}"} | keys)

    def call(self, ranks, op="all_reduce", comm="world", reach="end", took=MS, **keys):
        """`reach` is the last time that the call has: "enqueue", "start" or "end"."""
        members = self.comms[comm]
        times = {"enqueue": self.now, "start": self.now + 1000, "end": self.now + took}
        reached = list(times)[: list(times).index(reach) + 1]
        for rank in ranks:
            series = (rank, comm, op, keys.get("peer"))
            record = {"comm": comm, "comm_rank": members.index(rank), "comm_size": len(members), "op": op}
            record |= {"seq": self.numbers[series], "bytes": 4096}
            record |= {f"{name}_ns": self.clock(rank, ns) if name in reached else None for name, ns in times.items()}
            self.add(rank, "op", **record | keys)
            self.numbers[series] += 1
        self.now += 10 * MS
        return self

    def stick(self, ranks, op="all_reduce", comm="world", **keys):
        return self.call(ranks, op, comm, "start", **keys)

    def queue(self, ranks, op="all_reduce", comm="world", **keys):
        return self.call(ranks, op, comm, "enqueue", **keys)

    def train(self, steps=8):
        """Each step is an all-reduce on each communicator, the world's last."""
        for _ in range(steps):
            for comm, members in reversed(self.comms.items()):
                self.call(members, comm=comm)
        return self

    def gap(self, rank, start, end):
        self.add(rank, "gap", from_ns=self.clock(rank, start), to_ns=self.clock(rank, end), count=3)
        return self

    def end(self, after=STALL, early=None, kind="alive"):
        """`early` gives the ranks that were last seen sooner, and how long after the last call."""
        for rank in range(self.size):
            self.add(rank, kind, ns=self.clock(rank, self.now + (early or {}).get(rank, after)))
        return self

    def wait(self, ns):
        self.now += ns
        return self

    def abort(self, ranks, op="all_reduce", comm="world", **keys):
        return self.stick(ranks, op, comm, state="aborted", **keys)

    def exit(self, ranks, after=0):
        for rank in ranks:
            self.add(rank, "exit", ns=self.clock(rank, self.now + after))
        return self

    def fail(self, ranks, exception, message="", after=0, **keys):
        for rank in ranks:
            ns = self.clock(rank, self.now + after)
            self.add(rank, "failure", ns=ns, status=1, exception=exception, message=message, **keys)
        return self

    def reap(self, ranks, after=0, stopped=False, **keys):
        """The launcher sees workers end; `stopped` if it had told them to."""
        for rank in ranks:
            ns = self.clock(rank, self.now + after)
            stop = {"stopped_ns": ns - MS, "signal": signal.SIGTERM} if stopped else {}
            self.add(rank, "termination", role="worker", pid=FIRST_PID + rank, end_ns=ns, **stop | keys)
            self.add(rank, "alive", pid=FIRST_PID + rank, ns=self.clock(rank, 0))
        return self

    def command_ends(self, **keys):
        self.records.append({"type": "termination", "role": "command", "end_ns": EPOCH + self.now} | keys)
        return self

    def set_up(self, ranks, name="init_process_group", took=None, failed=False, **keys):
        for rank in ranks:
            start = self.clock(rank, self.now)
            times = {"start_ns": start, "end_ns": took and start + took, "world_size": self.size}
            self.add(rank, "activity", kind="failed_setup" if failed else "setup", name=name, **times | keys)
        self.now += 10 * MS
        return self

    def lose_file(self, *ranks):
        self.records = [record for record in self.records if record.get("rank") not in ranks]
        return self

    def write(self, folder):
        return records.write(folder / "job.ndjson", self.records)


def outcome(answer):
    """The verdict, the kind of the first finding and the culprits."""
    return answer["verdict"], answer["findings"][0]["kind"] if answer["findings"] else None, answer["culprits"]
