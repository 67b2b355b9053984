"""Scripts of profiler callbacks for tests/drivers/play.c.

The descriptors are declared here as C declares them, field by field, and ctypes lays them out. The plugin has
tables of offsets instead, so each checks the other.
"""

import ctypes
import subprocess
import time

from support.builds import environment

MS = 1_000_000
GPU_EPOCH = 1_700_000_000_000_000_000
ROUND = 200 * MS  # how often the plugin's collector wakes
KERNEL_STOP, PHASE_STOP = 22, 31

TYPE_NAMES = (
    "Group Coll P2p ProxyOp ProxyStep ProxyCtrl KernelCh NetPlugin GroupApi CollApi P2pApi KernelLaunch "
    "CeColl CeSync CeBatch KernelPhase"
)
BITS = {name: 1 << bit for bit, name in enumerate(TYPE_NAMES.split())}
C_TYPES = {"b": ctypes.c_uint8, "i": ctypes.c_int32, "p": ctypes.c_int32}

# The bits that make NCCL deliver an event: its own, and those of the events below it.
_BELOW_TASK = BITS["ProxyOp"] | BITS["ProxyStep"] | BITS["KernelCh"] | BITS["NetPlugin"]
_TASKS = BITS["Coll"] | BITS["P2p"] | _BELOW_TASK
_ALSO_WANTED_BY = {
    "Group": _TASKS,
    "GroupApi": _TASKS,
    "CollApi": _TASKS,
    "P2pApi": _TASKS,
    "Coll": _BELOW_TASK,
    "P2p": _BELOW_TASK,
    "ProxyOp": BITS["ProxyStep"] | BITS["NetPlugin"],
    "ProxyStep": BITS["NetPlugin"],
}


def _task_fields(kind, abi):
    name = "b" if abi == 1 else "s"
    identity = "s:name q:commHash " if abi < 4 else ""
    group = " h:parentGroup" if abi >= 5 else ""
    if kind == "P2p":
        channels = " b:nChannels" if abi >= 4 else ""
        return f"{identity}{name}:func q:buff {name}:datatype q:count i:peer{channels}{group} q:userTag"
    extra = {1: "i:op q:trafficBytes ", 2: "q:trafficBytes "}.get(abi, "")
    return (
        f"{identity}q:seqNumber {name}:func q:sendBuff q:recvBuff q:count i:root {name}:datatype {extra}"
        f"b:nChannels b:nWarps {name}:algo {name}:proto{group} s:kernelVariant b:isSymColl q:userTag"
    )


_OTHER_FIELDS = {
    "ProxyOp": "p:pid b:channelId i:peer i:nSteps i:chunkSize i:isSend",
    "ProxyStep": "i:step",
    "KernelCh": "b:channelId q:pTimer",
    "NetPlugin": "q:id q:data",
    "GroupApi": "b:graphCaptured i:groupDepth",
    "CollApi": "s:func q:count s:datatype i:root q:stream b:graphCaptured q:userTag",
    "P2pApi": "s:func q:count s:datatype q:stream b:graphCaptured q:userTag",
    "KernelLaunch": "q:stream",
    "CeColl": "q:seqNumber s:func q:sendBuff q:recvBuff q:count i:root s:datatype s:syncStrategy b:intraBatchSync "
    "i:batchSize i:numBatches i:ceSeqNum q:stream",
    "KernelPhase": "b:channelId b:phaseId s:phaseName q:pTimer",
    "KernelStep": "b:channelId b:isSend b:peer i:step i:size q:startTs q:readyTs",
}
_NEWEST_ONLY = ("kernelVariant", "isSymColl", "userTag")
_layouts = {}


def layout(kind, abi):
    """(offset, code, name) for each field of a descriptor."""
    if (kind, abi) not in _layouts:
        declared = _task_fields(kind, abi) if kind in ("Coll", "P2p") else _OTHER_FIELDS.get(kind, "")
        head = ("q:type" if abi >= 5 else "b:type") + " h:parent i:rank"
        fields = [field.split(":") for field in f"{head} {declared}".split()]
        members = [(name, C_TYPES.get(code, ctypes.c_uint64)) for code, name in fields]
        members.insert(3, ("union", ctypes.c_uint64 * 0))
        structure = type(kind, (ctypes.Structure,), {"_fields_": members})
        present = [(code, name) for code, name in fields if abi >= 7 or name not in _NEWEST_ONLY]
        _layouts[kind, abi] = [(getattr(structure, name).offset, code, name) for code, name in present]
    return _layouts[kind, abi]


def encode(code, value):
    if code == "s":
        return "n" if value in (None, 0) else "s" + value.encode().hex()
    if code == "p":
        return f"i{value}" if value else "p"
    return f"{code}{int(value, 0) if isinstance(value, str) else int(value)}"


class Script:
    """Builds one process's callbacks. `now` is in nanoseconds, and `thread` says who makes the next call."""

    def __init__(self, abi=6, obeys_mask=True):
        self.abi = abi
        self.obeys_mask = obeys_mask
        self.lines = []
        self.now = 0
        self.thread = 0
        self.last_id = 0
        self.context = None
        self.rank = 0

    def line(self, *words):
        self.lines.append(" ".join(map(str, (self.now, self.thread, *words))))

    def advance(self, to):
        """The collector has its rounds on the way, even if the machine is too busy to wake it on time."""
        for due in range((self.now // ROUND + 1) * ROUND, to + 1, ROUND):
            self.now = due
            self.line("flush")
        self.now = to

    def sleep(self, ms):
        self.advance(self.now + int(ms * MS))
        self.line("wake")

    def new_id(self):
        self.last_id += 1
        return self.last_id

    def init(self, comm=0xC0, name="world", ranks=4, rank=0, nodes=1, context=None):
        self.context = context or self.new_id()
        self.rank = rank
        self.line("init", self.abi, self.context, comm, encode("s", name), nodes, ranks, rank)
        return self.context

    def finalize(self, context=None):
        self.line("finalize", context or self.context)

    def start(self, kind, parent=0, handle=None, context=None, bit=None, **fields):
        handle = handle or self.new_id()
        bit = bit or BITS[kind]
        values = {"rank": self.rank, **fields, "type": bit, "parent": parent}
        described = [f"{at}:{encode(code, values.get(name, 0))}" for at, code, name in layout(kind, self.abi)]
        wanted = bit | _ALSO_WANTED_BY.get(kind, 0) if self.obeys_mask else 0
        self.line("start", context or self.context, handle, wanted, *described)
        return handle

    def state(self, handle, state, argument=None):
        self.line("state", handle, state, "n" if argument is None else f"q{argument}")

    def stop(self, *handles):
        for handle in handles:
            self.line("stop", handle)

    def group(self, *tasks, captured=False, stream=None):
        """Calls and launches tasks, each a dict of descriptor fields, as one group. Gives their handles.

        With a stream, the kernel's launch is reported too.
        """
        tasks = [{"func": "AllReduce", "count": 1024, "datatype": "ncclFloat32", "nChannels": 2} | t for t in tasks]
        kinds = ["P2p" if task["func"] in ("Send", "Recv") else "Coll" for task in tasks]
        api = self.start("GroupApi", graphCaptured=captured) if self.abi >= 5 else 0
        calls = [self.start(f"{k}Api", api, graphCaptured=captured, **t) if api else 0 for k, t in zip(kinds, tasks)]
        self.stop(*filter(None, calls))
        if api and stream is not None:
            self.stop(self.start("KernelLaunch", api, stream=stream))
        if captured:
            self.stop(api)
            return lambda seq: self.launch(kinds, [task | {"seqNumber": seq} for task in tasks], calls)
        handles = self.launch(kinds, tasks, calls)
        self.stop(*filter(None, [api]))
        return handles

    def launch(self, kinds, tasks, calls):
        launch = self.start("Group")
        known = {"parentGroup": launch, "algo": "RING", "proto": "SIMPLE"}
        handles = [self.start(k, call or launch, **(known | t)) for k, t, call in zip(kinds, tasks, calls)]
        self.stop(*handles, launch)
        return handles

    def coll(self, seq, **fields):
        return self.group({"seqNumber": seq, **fields})[0]

    def stamp(self):
        return GPU_EPOCH + self.now

    def begin_channel(self, task, channel=0, stamp=None):
        return self.start("KernelCh", task, channelId=channel, pTimer=self.stamp() if stamp is None else stamp)

    def end_channel(self, handle, stamp=None):
        self.state(handle, KERNEL_STOP, self.stamp() if stamp is None else stamp)
        self.stop(handle)

    def kernel(self, task, ms=1, channels=(0, 1)):
        running = [self.begin_channel(task, channel) for channel in channels]
        self.sleep(ms)
        for handle in running:
            self.end_channel(handle)
        self.sleep(0.01)

    def spawn(self, build, folder, name="script", epoch=None, env=None, wrapper=(), **options):
        """Starts playing, with the traces going to folder/trace."""
        path = folder / name
        path.write_text("\n".join(self.lines) + "\n")
        return subprocess.Popen(
            [*wrapper, build.driver("play"), build.plugin, path, str(epoch or time.monotonic_ns())],
            env=environment(**({"RANKSCOPE_DIR": folder / "trace"} | (env or {}))),
            text=True,
            **({"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options),
        )

    def play(self, build, folder, status=0, **options):
        """Plays to the end, and gives what the process printed to standard output and to standard error."""
        process = self.spawn(build, folder, **options)
        output, errors = process.communicate(timeout=120)
        assert process.returncode == status, errors
        return output, errors
