"""Starts real jobs on this machine's GPUs, one process a rank, and gathers what they print."""

import os
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.builds import RELEASE, environment

PROGRAM = RELEASE.folder / "gpu" / "job"
MOST_RANKS = 8
PATIENCE_S = 180
SET_HERE = ("NCCL_PROFILER_PLUGIN", "NCCL_ALLGATHERV_ENABLE")


@dataclass(frozen=True)
class Gpu:
    uuid: str
    pci: str
    name: str

    def max_clock_mhz(self):
        query = ["nvidia-smi", f"--id={self.uuid}", "--query-gpu=clocks.max.sm", "--format=csv,noheader,nounits"]
        return int(subprocess.run(query, capture_output=True, check=True).stdout)


def visible_gpus():
    query = ["nvidia-smi", "--query-gpu=uuid,pci.bus_id,name", "--format=csv,noheader"]
    lines = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    gpus = [Gpu(*line.split(", ", 2)) for line in lines]
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        return gpus
    names = [name.strip() for name in chosen.split(",") if name.strip()]
    return [gpu for name in names for i, gpu in enumerate(gpus) if name == str(i) or gpu.uuid.startswith(name)]


class Job:
    def __init__(self, folder):
        self.folder = folder
        self.trace = folder / "trace"
        self.ranks = []

    def start_rank(self, command, variables):
        with open(self.folder / f"{len(self.ranks)}.log", "w") as log:
            self.ranks.append(subprocess.Popen(command, env=variables, stdout=log, stderr=log, cwd=self.folder))

    def log(self, rank):
        return (self.folder / f"{rank}.log").read_text(errors="replace")

    def printed(self, rank):
        """The numbers that a rank printed under each key."""
        values = defaultdict(list)
        for words in map(str.split, self.log(rank).splitlines()):
            if len(words) == 2 and words[1].replace(".", "", 1).isdigit():
                values[words[0]].append(float(words[1]))
        return values

    def all_printed(self, key):
        return all(self.printed(rank)[key] for rank in range(len(self.ranks)))

    def wait_until(self, is_reached, seconds=PATIENCE_S):
        """Gives whether that came about in time. A rank that fails meanwhile fails the check."""
        deadline = time.monotonic() + seconds
        while True:
            reached = is_reached()
            for rank, process in enumerate(self.ranks):
                assert reached or not process.poll(), f"rank {rank} failed: {self.log(rank).strip()[-300:]}"
            if reached or time.monotonic() > deadline:
                return reached
            time.sleep(0.1)

    def has_ended(self):
        return all(process.poll() == 0 for process in self.ranks)

    def kill(self):
        for process in self.ranks:
            process.kill()
            process.wait()


class Machine:
    """With one GPU, two ranks share it. NCCL allows that if it takes them for two hosts."""

    def __init__(self, gpus, folder):
        self.gpus = gpus[:MOST_RANKS]
        self.size = max(len(self.gpus), 2)
        self.folder = folder

    def device_of(self, rank):
        return rank % len(self.gpus)

    def variables(self, job, rank, level):
        variables = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}
        variables |= {name: text for name, text in os.environ.items() if name[:5] == "NCCL_" and name not in SET_HERE}
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in self.gpus)
        if len(self.gpus) < self.size:
            variables |= {"NCCL_HOSTID": f"host{rank}", "NCCL_IB_DISABLE": 1}
        if level is not None:
            paths = filter(None, [str(RELEASE.plugin.parent), os.environ.get("LD_LIBRARY_PATH")])
            variables |= {"NCCL_PROFILER_PLUGIN": RELEASE.plugin.name, "LD_LIBRARY_PATH": ":".join(paths)}
            variables |= {"RANKSCOPE_DIR": job.trace, "RANKSCOPE_LEVEL": level}
        return variables

    @contextmanager
    def running(self, scenario, level="gpu", program=(PROGRAM,), **settings):
        """A job, which is killed on the way out. A level of None leaves the plugin unloaded."""
        job = Job(Path(tempfile.mkdtemp(prefix=f"{scenario}-", dir=self.folder)))
        try:
            for rank in range(self.size):
                command = [*program, scenario, rank, self.size, self.device_of(rank), job.folder / "id"]
                job.start_rank(list(map(str, command)), environment(**(self.variables(job, rank, level) | settings)))
            yield job
        finally:
            job.kill()

    def run(self, scenario, **options):
        with self.running(scenario, **options) as job:
            assert job.wait_until(job.has_ended), f"{scenario} has not ended after {PATIENCE_S} s"
        return job
