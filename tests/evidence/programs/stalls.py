"""usage: stalls.py PLUGIN SCENARIO

A rank that stalls until its input ends. Each thread first prints its id and its stack, as Python itself sees it.
"""

import asyncio
import ctypes
import fcntl
import itertools
import json
import multiprocessing
import os
import platform
import select
import struct
import sys
import threading

SYSTEM_CALLS = {
    "x86_64": {"writev": 20, "ptrace": 101, "process_vm_readv": 310},
    "aarch64": {"writev": 66, "ptrace": 117, "process_vm_readv": 270},
}
REFUSE, KILL, ALLOW = 0x00050001, 0x80000000, 0x7FFF0000


def become_rank(rank=0):
    plugin = ctypes.CDLL(sys.argv[1])
    plugin.rankscope_start()
    plugin.rankscope_rank(rank, 2)


def announce(result=None):
    lines = []
    frame = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_name != frame.f_code.co_filename:
            lines.append(f"{frame.f_code.co_filename}:{frame.f_lineno} in {frame.f_code.co_name}")
        frame = frame.f_back
    os.write(1, json.dumps([threading.get_native_id(), "\n".join(lines)]).encode() + b"\n")
    return result


def stall(secret="hunter2"):
    select.select([0], [], [], announce())


def nested(depth):
    return nested(depth - 1) if depth else stall()


def 读取_données():
    stall()


class Shard:
    def __init__(self):
        next(stall() for _ in "x")


async def fetch():
    stall()


def far_down():
    source = "def far():\n" + "    x = [1, 2]\n" * 300 + "\n" * 700 + "    stall()\nfar()"
    exec(compile(source, "/data/🚀/far.py", "exec"), {"stall": stall})


def under_the_recorder():
    become_rank()
    names = {"stall": stall}
    exec(compile("def wrapper():\n    stall()", "/lib/rankscope/_recorder/setup.py", "exec"), names)
    exec(compile("wrapper()", "/lib/rankscope/_startup.py", "exec"), names)


def threads():
    become_rank()
    for work in (lambda: nested(20), 读取_données, Shard, lambda: asyncio.run(fetch()), far_down):
        threading.Thread(target=work).start()
    stall()


def one_thread():
    become_rank()
    stall()


def steps_without_operations():
    become_rank()
    for _ in range(100):
        ctypes.CDLL(sys.argv[1]).rankscope_step()
        select.select([], [], [], 0.02)
    stall()


def hold_gil():
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), announce(1))


def gil_held():
    become_rank()
    threading.Thread(target=hold_gil).start()


def uninterruptible():
    """The parent of a vfork waits in that state until its child has opened the pipe."""
    become_rank()
    os.mkfifo("pipe")
    os.posix_spawn("/bin/true", ["true"], {}, file_actions=announce([(os.POSIX_SPAWN_OPEN, 3, "pipe", os.O_RDONLY, 0)]))


def workers():
    become_rank()
    children = [multiprocessing.get_context(way).Process(target=stall) for way in ("fork", "spawn", "forkserver")]
    for child in children:
        child.start()
    stall()


def _try_get_data():
    stall()


def awaits_a_loader():
    become_rank()
    for _ in range(2):
        multiprocessing.get_context("fork").Process(target=stall).start()
    _try_get_data()


def forks():
    """Children come and go while the parent is sampled, and the last becomes a rank itself."""
    become_rank()
    for _ in range(100):
        if os.fork() == 0:
            ctypes.CDLL(None).exit(0)
        assert os.wait()[1] == 0
        select.select([], [], [], 0.005)
    if os.fork() == 0:
        become_rank(1)
    stall()


def reuses_descriptors():
    """After a line of input, it closes all that it did not open, and puts a file of its own at each number."""
    become_rank()
    os.read(0, 1)
    numbers = [int(number) for number in os.listdir("/proc/self/fd") if int(number) > 2]
    os.closerange(3, max(numbers) + 1)
    own = os.open("own", os.O_RDWR)
    copies = [fcntl.fcntl(own, fcntl.F_DUPFD, number) for number in numbers]
    stall()
    assert {os.lseek(copy, 0, os.SEEK_CUR) for copy in copies} == {0}


def forbid(action, *calls):
    """Installs a seccomp filter: load the call's number, answer for each of these, and allow the rest."""
    steps = [(0x20, 0, 0, 0)]
    for call in calls:
        steps += [(0x15, 0, 1, SYSTEM_CALLS[platform.machine()][call]), (0x06, 0, 0, action)]
    steps.append((0x06, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
    assert prctl(set_seccomp, ctypes.c_long(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0


def no_debugging():
    forbid(KILL, "ptrace", "process_vm_readv")
    set_dumpable = 4
    assert ctypes.CDLL(None).prctl(set_dumpable, ctypes.c_long(0)) == 0
    one_thread()


def no_writev():
    forbid(REFUSE, "writev")
    one_thread()


def ever_new_stacks():
    become_rank()
    for number in itertools.count():
        names = {"select": select}
        exec(compile("ready = select.select([0], [], [], 0.02)[0]", f"{number:0250}.py", "exec"), names)
        if names["ready"]:
            break


if __name__ == "__main__":
    globals()[sys.argv[2]]()
