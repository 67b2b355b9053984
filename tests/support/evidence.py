"""Hand-made jobs with samples, activities and counters, as NDJSON. Each host has two ranks."""

from dataclasses import dataclass, replace

from support import records
from support.records import EPOCH, MS, SECOND
from support.stuck_jobs import STALL

TORCH = "/venv/lib/python3.12/site-packages/torch"
STDLIB = "/usr/lib/python3.12"
SAMPLE_EVERY = 47 * MS


@dataclass(frozen=True)
class Doing:
    frames: tuple
    state: str = "sleeping"
    wchan: str = None
    gil: str = "free"
    activity: str = None
    name: str = None

    def sample(self, ns, **keys):
        stack = "\n".join([*self.frames, "/job/train.py:90 in main"])
        fields = {"role": "main", "thread_state": self.state, "wchan": self.wchan, "gil": self.gil, "stack": stack}
        return {"ns": ns, **fields, **keys}

    def measured(self, activity, name=None):
        return replace(self, activity=activity, name=name)


def python(*frames):
    return Doing(frames, "running", gil="held")


def asleep(wchan, *frames, state="sleeping"):
    return Doing(frames, state, wchan)


FORWARD = python("/job/model.py:12 in forward")
ON_GPU = Doing(("/job/train.py:40 in report_loss",), "running")
FETCH = f"{TORCH}/utils/data/_utils/fetch.py:52 in fetch", f"{TORCH}/utils/data/dataloader.py:733 in __next__"
LOADING = python("/job/shards.py:106 in decode", *FETCH)
BARRIER = asleep(
    "futex_wait_queue", f"{TORCH}/distributed/distributed_c10d.py:4800 in barrier", "/job/sync.py:7 in meet"
)
LOCKED = asleep("futex_wait_queue", "/job/cache.py:31 in refresh")


def host_of(rank):
    return f"gpu-{rank // 2:02}"


class SlowJob:
    """Every step is some work on each rank and then an all-reduce, in which the early ones spin."""

    def __init__(self, extra, size=4, steps=30, on_device=False, skew=0, usual=((FORWARD, 100 * MS),)):
        """`extra(rank, step)` gives what a rank does besides, and for how long. `on_device` makes that GPU time."""
        self.size, self.skew, self.records, self.now = size, skew, [], 0
        for step in range(steps):
            work = [[*usual, *extra(rank, step)] for rank in range(size)]
            end = self.now + max(sum(ns for _, ns in parts) for parts in work) + MS
            for rank, parts in enumerate(work):
                self.run_step(rank, step, parts, end, sum(ns for _, ns in (usual if on_device else parts)))
            self.now = end
        for rank in range(size):
            self.add(rank, "exit", ns=self.now)

    def add(self, rank, kind, /, **keys):
        shift = EPOCH + self.skew * (rank // 2)
        keys = {key: value + shift if key == "ns" or key.endswith("_ns") else value for key, value in keys.items()}
        self.records.append({"type": kind, "rank": rank, "host": host_of(rank)} | keys)

    def spend(self, rank, doing, start, end):
        for tick in range(-(-start // SAMPLE_EVERY), -(-end // SAMPLE_EVERY)):
            self.add(rank, "sample", **doing.sample(tick * SAMPLE_EVERY))
        if doing.activity:
            self.add(rank, "activity", kind=doing.activity, name=doing.name, start_ns=start, end_ns=end)

    def run_step(self, rank, step, parts, end, until_enqueue):
        now = self.now
        for doing, ns in parts:
            self.spend(rank, doing, now, now + ns)
            now += ns
        self.spend(rank, ON_GPU, now, end)
        times = {"enqueue_ns": self.now + until_enqueue, "start_ns": now, "end_ns": end}
        member = {"comm": "world", "comm_rank": rank, "comm_size": self.size}
        self.add(rank, "op", op="all_reduce", seq=step, bytes=1 << 20, timing="gpu", **member, **times)

    def level(self, metric, usual, **odd):
        """`odd` gives other values by rank, as r2=900."""
        for rank in range(self.size):
            for ns in range(0, self.now, SECOND):
                self.add(rank, "counter", metric=metric, start_ns=ns, end_ns=ns, value=odd.get(f"r{rank}", usual))
        return self

    def share(self, metric, usual, **odd):
        """An amount of time, as a share of each second."""
        for rank in range(self.size):
            for ns in range(0, self.now, SECOND):
                value = round(odd.get(f"r{rank}", usual) * SECOND)
                self.add(rank, "counter", metric=metric, start_ns=ns, end_ns=ns + SECOND, value=value)
        return self

    def write(self, folder):
        return records.write(folder / "job.ndjson", self.records)


def late(doing, ns=60 * MS, rank=2, every=1, **options):
    return SlowJob(lambda who, step: [(doing, ns)] if who == rank and step % every == every - 1 else [], **options)


def stay(job, ranks, doing, **keys):
    """Samples the end of the stall of a stuck_jobs.Job."""
    for rank in ranks:
        for ago in range(20, 0, -1):
            job.add(rank, "sample", **doing.sample(job.clock(rank, job.now + STALL - ago * 200 * MS), **keys))
    return job


def count(job, ranks, metric, value, after=0, part=None):
    for rank in ranks:
        ns = job.clock(rank, job.now + after)
        job.add(rank, "counter", metric=metric, part=part, start_ns=ns, end_ns=ns, value=value)
    return job
