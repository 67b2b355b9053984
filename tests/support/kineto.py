"""Builds small traces the way PyTorch's profiler writes them."""

import json

BASE_NS = 1_790_857_026_000_000_000
HOST_PID = 4242
KERNEL_NAMES = {
    "allreduce": "AllReduce_Sum_f32_RING_LL",
    "_allgather_base": "AllGather_RING_LL",
    "broadcast": "Broadcast_RING_LL",
}


class Trace:
    """Times are microseconds. Keyword arguments become top-level members."""

    def __init__(self, rank=0, world=2, device=None, groups=None, **members):
        self.device = rank if device is None else device
        self.events = []
        self.next_id = 1
        info = {"backend": "nccl", "rank": rank, "world_size": world}
        if groups:
            info["pg_config"] = [{"pg_name": name, "pg_size": len(r), "ranks": r} for name, r in groups.items()]
        self.members = {"schemaVersion": 1, "distributedInfo": info, "baseTimeNanoseconds": BASE_NS} | members

    def add(self, category, name, start, duration, arguments=None, pid=HOST_PID, tid=HOST_PID):
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": duration}
        self.events.append(event | {"args": arguments or {}})
        return self.events[-1]

    def take_id(self):
        self.next_id += 1
        return self.next_id

    def call(self, collective, start, **arguments):
        described = {"Collective name": collective, "dtype": "Float", "In msg nelems": 256, "Out msg nelems": 256}
        named = {key.replace("_", " "): value for key, value in arguments.items()}
        return self.add("cpu_op", "record_param_comms", start, 10, described | named | {"External id": self.take_id()})

    def kernel(self, name, start, duration, launched=None, external_id=None, launch="cudaLaunchKernelExC"):
        ids = {"External id": external_id or self.take_id(), "correlation": 1000 + self.take_id()}
        if launched is not None:
            self.add("cuda_runtime", launch, launched, 2, ids)
        arguments = ids | {"device": self.device, "stream": 20}
        return self.add("kernel", name, start, duration, arguments, pid=self.device, tid=20)

    def collective(self, collective, start, duration, launch="cudaLaunchKernelExC", **arguments):
        """The call, its launch and its kernel, which has none of the call's arguments."""
        call = self.call(collective, start - 20, **{"Process_Group_Name": "0"} | arguments)
        name = f"ncclDevKernel_{KERNEL_NAMES.get(collective, 'SendRecv')}(ncclDevComm*)"
        return self.kernel(name, start, duration, start - 15, call["args"]["External id"], launch)

    def document(self):
        return {key: value for key, value in self.members.items() if value is not None} | {"traceEvents": self.events}

    def text(self):
        return json.dumps(self.document(), indent=2)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text())
        return path


def save_all(traces, folder):
    for rank, trace in enumerate(traces):
        trace.save(folder / f"rank{rank}.json")
    return folder
