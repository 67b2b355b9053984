"""usage: churn.py STACK-READER COUNT SCRATCH-FILE

Reads its own stacks as fast as it can while threads and code come and go, and prints how many were false. Generated
code says by its names which file, line and caller each frame must have.
"""

import ctypes
import itertools
import json
import re
import sys
import threading
from collections import Counter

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


def lines_of(function):
    first = function.__code__.co_firstlineno
    return range(first, first + next(n for n in itertools.count() if not SOURCE[first + n - 1]))


def is_true_frame(file, line, name):
    if name in OWN_LINES or file == __file__:
        return file == __file__ and line in OWN_LINES.get(name, ())
    if generated := re.fullmatch(r"f_(\d+)_(\d)", name):
        number, depth = map(int, generated.groups())
        return file == f"fresh_{number}.py" and line - first_line(number, depth) in (0, 1)
    if file.startswith("fresh_"):
        return name == "<module>" and line < first_line(int(file[6:-3]), DEPTH)
    return file.endswith(("/threading.py", "/_weakrefset.py")) and f"def {name}(" in library_source(file)


def library_source(file, known={}):  # noqa: B006
    if file not in known:
        with open(file) as source:
            known[file] = source.read()
    return known[file]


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


SOURCE = library_source(__file__).split("\n")
BUSY = (churn_code, churn_threads, reuse_frames)
OWN_LINES = {f.__name__: lines_of(f) for f in (*BUSY, run_fresh_code, leaf, with_leaf, without_leaf, produce)}

if __name__ == "__main__":
    library, count, scratch = sys.argv[1:]
    sys.setswitchinterval(0.0005)
    threads = [threading.Thread(target=work) for work in BUSY]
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
