"""usage: churn.py STACK-READER COUNT SCRATCH-FILE

Reads its own stacks as fast as it can while threads and code come and go, and prints how many were false. Generated
code says by its names which file, line and caller each frame must have.
"""

import ctypes
import dis
import functools
import inspect
import itertools
import json
import re
import sys
import threading
from collections import Counter
from pathlib import Path

DEPTH = 4
FRAME = re.compile(r"(.*):(\d+) in (.*)")
numbers = itertools.count()
stopping = threading.Event()


def first_line(number, depth):
    return 1 + number % 50 + 2 * depth


def run_fresh_code():
    number = next(numbers)
    source = "\n" * (number % 50)
    for depth in range(DEPTH):
        body = f"f_{number}_{depth + 1}()" if depth + 1 < DEPTH else f"sum(range({number % 7 * 1000}))"
        source += f"def f_{number}_{depth}():\n    return {body}\n"
    names = {}
    exec(compile(source, f"fresh_{number}.py", "exec"), names)
    names[f"f_{number}_0"]()
    names.clear()


def churn_code():
    while not stopping.is_set():
        run_fresh_code()


def churn_threads():
    while not stopping.is_set():
        thread = threading.Thread(target=run_fresh_code)
        thread.start()
        thread.join()


def leaf():
    return 1


def with_leaf():
    return leaf()


def without_leaf():
    return abs(1)


def produce():
    while not stopping.is_set():
        yield with_leaf()


def reuse_frames():
    """Each call takes the memory of the one before, so a slow reader would see `leaf` under the wrong one."""
    for _ in produce():
        with_leaf()
        without_leaf()


CALLERS = {"leaf": {"with_leaf"}, "with_leaf": {"reuse_frames", "produce"}, "without_leaf": {"reuse_frames"}}


def places_in(code):
    places = {(code.co_name, line) for _, line in [(0, code.co_firstlineno), *dis.findlinestarts(code)]}
    return places.union(*(places_in(inner) for inner in code.co_consts if inspect.iscode(inner)))


@functools.cache
def places_of(file):
    return places_in(compile(Path(file).read_text(), file, "exec"))


def is_true_frame(file, line, name):
    if generated := re.fullmatch(r"f_(\d+)_(\d)", name):
        number, depth = map(int, generated.groups())
        return file == f"fresh_{number}.py" and line - first_line(number, depth) in (0, 1)
    if generated := re.fullmatch(r"fresh_(\d+)\.py", file):
        return name == "<module>" and line < first_line(int(generated[1]), DEPTH)
    return file.endswith(".py") and Path(file).is_file() and (name, line) in places_of(file)


def is_true_call(callee, caller):
    if generated := re.fullmatch(r"f_(\d+)_(\d)", callee):
        number, depth = map(int, generated.groups())
        return caller == (f"f_{number}_{depth - 1}" if depth else "run_fresh_code")
    return caller in CALLERS.get(callee, [caller])


def judge(stack):
    frames = [(file, int(line), name) for file, line, name in FRAME.findall(stack)]
    names = [name for _, _, name in frames]
    if len(frames) != stack.count("\n") + 1 or not all(is_true_frame(*frame) for frame in frames):
        return "false_frame"
    return "true" if names[-1] == "_bootstrap" and all(map(is_true_call, names, names[1:])) else "false_call"


if __name__ == "__main__":
    library, count, scratch = sys.argv[1:]
    sys.setswitchinterval(0.0005)
    threads = [threading.Thread(target=work) for work in (churn_code, churn_threads, reuse_frames)]
    for thread in threads:
        thread.start()
    has_read = ctypes.CDLL(library).read_stacks(ctypes.c_long(int(count)), scratch.encode()) & 1
    stopping.set()
    assert has_read
    with open(scratch, errors="replace") as file:
        stacks = Counter(file.read().split("\n\n")[:-1])
    counts = Counter(true=0, false_frame=0, false_call=0)
    for stack, times in stacks.items():
        counts[judge(stack)] += times
        counts["in_fresh_code"] += times * ("fresh_" in stack.partition(":")[0][:6])
    print(json.dumps({**counts, "examples": [stack for stack in stacks if judge(stack) != "true"][:3]}))
