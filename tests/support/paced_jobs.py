"""Training jobs reduced to arithmetic, with only the starts and ends that any tool could report.

They share nothing with the simulator. `delay(rank, step)` gives the extra milliseconds that a rank needs in a step.
Each gives its records and the time that it took.
"""

import random

from support.records import EPOCH, MS

STEP_MS = 100


def never(_rank, _step):
    return 0


class Job:
    def __init__(self, ranks, jitter=0.02, seed=1, host_ranks=None):
        self.now = [0.0] * ranks
        self.records = []
        self.counts = {}
        self.random = random.Random(seed)
        self.jitter = jitter
        self.host_ranks = host_ranks

    def work(self, rank, ms):
        self.now[rank] += ms * self.random.lognormvariate(0, self.jitter)

    def next_seq(self, *key):
        self.counts[key] = self.counts.get(key, -1) + 1
        return self.counts[key]

    def record(self, rank, comm, members, op, seq, start, end, **keys):
        if self.host_ranks:
            keys["host"] = f"host-{rank // self.host_ranks}"
        place = {"comm": comm, "comm_rank": members.index(rank), "comm_size": len(members)}
        times = {"start_ns": EPOCH + int(start * MS), "end_ns": EPOCH + int(end * MS)}
        self.records.append({"type": "op", "rank": rank, "op": op, "seq": seq} | place | times | keys)

    def meet(self, comm, members, ms, starts=None, op="all_reduce", **keys):
        """Without `starts` the members wait for it. Gives its end."""
        begin = starts or {rank: self.now[rank] for rank in members}
        end = max(begin.values()) + ms * self.random.lognormvariate(0, self.jitter)
        seq = self.next_seq(comm, op)
        for rank in members:
            self.record(rank, comm, members, op, seq, begin[rank], end, **keys)
            self.now[rank] = self.now[rank] if starts else end
        return end

    def hand_over(self, comm, members, sender, receiver, ms=0.2):
        """A buffered send, which never waits for its receive."""
        seq = self.next_seq(comm, sender, receiver)
        sent = self.now[sender] + ms
        received = max(sent, self.now[receiver] + 0.02)
        self.record(sender, comm, members, "send", seq, self.now[sender], sent, peer=members.index(receiver))
        self.record(receiver, comm, members, "recv", seq, self.now[receiver], received, peer=members.index(sender))
        self.now[sender], self.now[receiver] = sent, received

    def result(self):
        return self.records, max(self.now)


def data_parallel(ranks=8, steps=50, delay=never, transfer=lambda step: 5, **options):
    job = Job(ranks, **options)
    for step in range(steps):
        for rank in range(ranks):
            job.work(rank, STEP_MS + delay(rank, step))
        job.meet("world", list(range(ranks)), transfer(step))
    return job.result()


def overlapped(ranks=8, steps=50, delay=never, late_launch=never, late_start=never, buckets=6, **options):
    """DDP: buckets are reduced behind the backward pass. `late_launch` holds back only the first one's start.

    `delay` slows all the work of a step, and `late_start` comes before it.
    """
    job = Job(ranks, **options)
    members = list(range(ranks))
    for step in range(steps):
        free = 0
        job.now = [now + late_start(rank, step) for rank, now in enumerate(job.now)]
        for bucket in range(buckets):
            for rank in members:
                job.work(rank, (STEP_MS + delay(rank, step)) * (0.4 if bucket == 0 else 0.6 / (buckets - 1)))
            starts = {rank: max(job.now[rank] + late_launch(rank, step) * (bucket == 0), free) for rank in members}
            free = job.meet("world", members, 2, starts)
        job.now = [free] * ranks
    return job.result()


def reduced_then_gathered(ranks=8, steps=50, delay=never, **options):
    """Each step begins with a call that follows the last of the one before at once, unless the rank is delayed."""
    job = Job(ranks, **options)
    members = list(range(ranks))
    for step in range(steps):
        for rank in members:
            job.work(rank, delay(rank, step))
        job.meet("world", members, 3, op="all_gather")
        for rank in members:
            job.work(rank, STEP_MS)
        job.meet("world", members, 3, op="reduce_scatter")
    return job.result()


def tensor_and_data(tensor=4, data=4, steps=50, delay=never, transfer=lambda group, step: 2, layers=4, **options):
    job = Job(tensor * data, **options)
    for step in range(steps):
        for group in range(data):
            members = list(range(group * tensor, (group + 1) * tensor))
            for _ in range(layers):
                for rank in members:
                    job.work(rank, (STEP_MS + delay(rank, step)) / layers)
                job.meet(f"tensor{group}", members, transfer(group, step))
        for place in range(tensor):
            job.meet(f"data{place}", list(range(place, tensor * data, tensor)), 5)
    return job.result()


def pipeline(stages=4, data=3, steps=30, delay=never, microbatches=6, send_ms=lambda rank: 0.2, **options):
    """GPipe. A rank's number is its stage times `data` plus its replica."""
    job = Job(stages * data, **options)
    for step in range(steps):
        for replica in range(data):
            members = list(range(replica, stages * data, data))
            for order in members, members[::-1]:
                for _ in range(microbatches):
                    for place, rank in enumerate(order):
                        job.work(rank, (STEP_MS + delay(rank, step)) / microbatches / 2)
                        if place + 1 < stages:
                            job.hand_over(f"pipe{replica}", members, rank, order[place + 1], send_ms(rank))
        for stage in range(stages if data > 1 else 0):
            job.meet(f"data{stage}", list(range(stage * data, (stage + 1) * data)), 5)
    return job.result()


def sharded(ranks=8, steps=20, slower=lambda rank: 1, transfer=7, layers=3, **options):
    """FSDP, on one stream: the next layer's weights are gathered, and the last one's gradients reduced, behind work."""
    job = Job(ranks, **options)
    members = list(range(ranks))
    free = 0

    def launch(op):
        nonlocal free
        free = job.meet("world", members, transfer, {rank: max(job.now[rank], free) for rank in members}, op=op)
        return free

    for _ in range(steps):
        for is_backward in False, True:
            gathered = launch("all_gather")
            for layer in range(layers):
                needed, gathered = gathered, launch("all_gather") if layer + 1 < layers else 0
                for rank in members:
                    job.now[rank] = max(job.now[rank], needed)
                    job.work(rank, (20 if is_backward else 10) * slower(rank))
                if is_backward:
                    launch("reduce_scatter")
        job.now = [free + 5] * ranks
        job.meet("loss", members, 0.1)
    return job.result()


def rings(count=2, size=4, steps=20, slower=lambda rank: 1, **options):
    """Context parallelism: each rank passes a block on while it works on it, and gradients go out after each layer."""
    job = Job(count * size, **options)
    everyone = list(range(count * size))
    for _ in range(steps):
        for _ in range(3):
            for ring in range(count):
                members = everyone[ring * size : (ring + 1) * size]
                for _ in range(size - 1):
                    starts, seq = [job.now[rank] for rank in members], job.next_seq(ring)
                    for place, rank in enumerate(members):
                        after, before = (place + 1) % size, (place - 1) % size
                        end = max(starts[before], starts[place], starts[after]) + 5
                        peers = [{"dir": "send", "peer": after}, {"dir": "recv", "peer": before}]
                        job.record(rank, f"ring{ring}", members, "sendrecv", seq, starts[place], end, peers=peers)
                        job.work(rank, 10 * slower(rank))
                        job.now[rank] = max(job.now[rank], end)
                for rank in members:
                    job.work(rank, 25 * slower(rank))
            reduced = job.meet("world", everyone, 0.3, dict(enumerate(job.now)))
        job.now = [reduced + 5] * len(everyone)
    return job.result()


def rollouts(steps=20, delay=never, slower=lambda rank: 1, **options):
    """Reinforcement learning. Ranks 0-3 train, and rank 0 alone sends the weights to four engines of two ranks."""
    job = Job(12, **options)
    trainers, engines = list(range(4)), list(range(4, 12))
    for step in range(steps):
        job.meet("train", trainers, 2, op="all_gather")
        job.meet("weights", [0, *engines], 10, op="broadcast", root=0)
        for first in engines[::2]:
            for _ in range(5):
                for rank in first, first + 1:
                    job.work(rank, 10 * slower(rank))
                job.meet(f"engine{first}", [first, first + 1], 0.1)
        job.now[:4] = [max(job.now) + delay(rank, step) for rank in trainers]
        for _ in range(4):
            for rank in trainers:
                job.work(rank, 25 * slower(rank))
            job.meet("train", trainers, 2, op="reduce_scatter")
    return job.result()


def serving(replicas=3, batches=100, slower=lambda rank: 1, load=lambda replica: 1, sizes_vary=True, delay=never):
    """Pairs of ranks, of which the first waits for requests now and then. It gives only its records."""
    job = Job(2 * replicas)
    for replica in range(replicas):
        members = [2 * replica, 2 * replica + 1]
        for batch in range(batches):
            tokens = load(replica) * (job.random.randint(8, 24) if sizes_vary else 16)
            job.work(members[0], 3000 if batch % 9 == 8 else 0.2)
            job.work(members[1], delay(members[1], batch))
            job.meet(f"tensor{replica}", members, 0.1, op="broadcast", root=0, bytes=4096)
            for _ in range(3):
                for rank in members:
                    job.work(rank, (5 + tokens / 4) * slower(rank))
                job.meet(f"tensor{replica}", members, 0.1, bytes=tokens * 8192)
    return job.records
