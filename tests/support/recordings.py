"""Replays the callbacks that were recorded from real NCCL releases, one process for each file."""

import json
import lzma
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from support.builds import DATA
from support.emulated import IS_EMULATING
from support.script import MS, Script

RECORDINGS = DATA / "nccl-callbacks"
# Silences longer than this are set-up, unless a fault is being acted out.
LONGEST_SILENCE = 250 * MS
STATE_ARGUMENTS = ("pTimer", "transSize", "appendedProxyOps")
NOT_FIELDS = ("ns", "tid", "call", "ctx", "id", "type", "typeBit", "parent")


def read(path):
    with lzma.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def is_mark(event, text):
    return event["call"] == "mark" and event["text"].startswith(text)


def make_timeline(files, longest_silence):
    """Maps each recorded time to a replayed one, shortening what is silent in every file."""
    events = [event for file in files for event in file]
    fault = min((event["ns"] for event in events if is_mark(event, "phase: fault")), default=float("inf"))
    stamps = [event["pTimer"] - event["gpu_offset"] for event in events if event.get("pTimer")]
    times = sorted({event["ns"] for event in events} | set(stamps))
    replayed = {times[0]: 0}
    for before, after in zip(times, times[1:]):
        replayed[after] = replayed[before] + (
            after - before if before >= fault else min(after - before, longest_silence)
        )
    return replayed


def note_gpu_offsets(file):
    """Each device's stamps are its clock plus a fixed offset. The device is the rank in the first communicator."""
    first = [event for event in file if event["call"] == "init"]
    world = [event for event in first if event.get("commId") == first[0].get("commId")]
    devices = {event["ctx"]: event.get("rank") for event in world}
    device_of = {}
    for event in file:
        if event["call"] == "start":
            device_of[event["id"]] = devices.get(event["ctx"], world[0].get("rank"))
        if event.get("pTimer"):
            event["gpu_offset"] = 1_700_000_000_000_000_000 + 250 * MS * device_of[event["id"]]


def add_event(script, event, timeline):
    call = event["call"]
    if event.get("pTimer"):
        event = event | {"pTimer": timeline[event["pTimer"] - event["gpu_offset"]] + event["gpu_offset"]}
    if call == "init":
        identity = (event.get("commId", 0), event.get("commName"), event.get("nranks", 0), event.get("rank", 0))
        script.init(*identity, event.get("nNodes", 0), context=event["ctx"])
    elif call == "start":
        fields = {name: value for name, value in event.items() if name not in NOT_FIELDS}
        fields |= {"pid": 0, "nChannels": event.get("nChannels", event.get("nMaxChannels", 0))}
        script.start(event["type"], event["parent"], event["id"], event["ctx"], **fields)
    elif call == "state":
        argument = next((event[name] for name in STATE_ARGUMENTS if name in event), 0)
        script.state(event["id"], event["stateId"], None if event.get("argsNull") else argument)
    elif call == "stop":
        script.stop(event["id"])
    elif call == "finalize":
        script.finalize(event["ctx"])
    elif call == "unload":
        script.line("unload")


def make_script(file, timeline, obeys_mask, kills):
    script = Script(next(event["abi"] for event in file if event["call"] == "init"), obeys_mask)
    for event in file:
        script.advance(timeline[event["ns"]])
        script.thread = event["tid"]
        if kills and is_mark(event, "CommAbort"):
            script.line("kill")
            break
        if is_mark(event, "exiting without cleanup"):
            script.line("exit")
        add_event(script, event, timeline)
    script.thread = 0
    script.line("end")
    return script


class Replay:
    """Starts at once, so that several can run side by side; they mostly sleep."""

    def __init__(self, build, scenario, folder, env=None, obeys_mask=True, kills=False, silence=LONGEST_SILENCE):
        self.files = [read(path) for path in sorted(scenario.glob("*.jsonl.xz"))]
        for file in self.files:
            note_gpu_offsets(file)
        self.timeline = make_timeline(self.files, silence)
        scripts = [make_script(file, self.timeline, obeys_mask, kills) for file in self.files]
        folder.mkdir(parents=True, exist_ok=True)
        self.trace = folder / "trace"
        self.statuses = (0, -signal.SIGKILL) if kills else (0,)
        epoch = time.monotonic_ns()
        self.processes = [script.spawn(build, folder, f"script{i}", epoch, env) for i, script in enumerate(scripts)]

    def finish(self):
        """Gives the trace folder. `logs` then has each process's standard error."""
        self.logs = [process.communicate(timeout=120)[1] for process in self.processes]
        for process, log in zip(self.processes, self.logs):
            assert process.returncode in self.statuses, log
        return self.trace


def replay_all(build, scenarios, folder, at_once=4, **options):
    """Gives each finished replay by "release/scenario"."""

    def replay(scenario):
        name = f"{scenario.parent.name}/{scenario.name}"
        replaying = Replay(build, scenario, folder / name, **options)
        replaying.finish()
        return name, replaying

    with ThreadPoolExecutor(1 if IS_EMULATING else at_once) as pool:
        return dict(pool.map(replay, scenarios))
