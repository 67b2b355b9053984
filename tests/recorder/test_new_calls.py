"""A call unlike any before may be a wrong one, whose rank is about to be killed."""

import json
import subprocess
import sys

from support.builds import RELEASE, environment
from support.servers import wait_for

START = """
import os, select
from rankscope._recorder import core
core.start()
core.rank(0, 2)
group = core.group(b"0", b"default_pg", 0, 2)
def call(seq, size):
    return core.op(core.pack_op(group, core.kind(b"all_reduce"), core.dtype(b"float32"), seq, -1, size, -1))
"""
ONE_CALL = """
core.flush()
call(0, 64)
input()
"""
CALLS = 2000
EVER_NEW_CALLS = f"""
for number in range(100):
    core.group(b"%d" % (number + 1), b"a name that each chunk repeats " * 8, 0, 2)
for seq in range({CALLS}):
    core.end(call(seq, seq), core.ENDED)
    select.select([], [], [], 0.0002)
os.unlink(os.environ["BAD_DISK_WHILE"])
core.flush()
"""


def recording_to(folder, **more):
    return environment(**json.loads(RELEASE("env", "--format", "json").stdout) | {"RANKSCOPE_DIR": folder} | more)


def test_it_is_written_without_waiting_for_the_timer(tmp_path):
    variables = recording_to(tmp_path, LD_PRELOAD=RELEASE.driver("stopped_clock.so"))
    with subprocess.Popen([sys.executable, "-c", START + ONE_CALL], env=variables, stdin=subprocess.PIPE) as rank:
        try:
            wait_for(lambda: '"bytes":64' in RELEASE("export", tmp_path, status=None).stdout, "the call in the trace")
        finally:
            rank.kill()


def test_many_do_not_fill_the_queue_behind_a_stuck_disk(tmp_path):
    """The clock stands still, so that however long this takes there are no timed writes."""
    (tmp_path / "is-bad").touch()
    shims = f"{RELEASE.driver('bad_disk.so')} {RELEASE.driver('stopped_clock.so')}"
    variables = recording_to(tmp_path / "trace", LD_PRELOAD=shims, BAD_DISK="stuck", BAD_DISK_WHILE=tmp_path / "is-bad")
    subprocess.run([sys.executable, "-c", START + EVER_NEW_CALLS], env=variables, check=True, timeout=60)
    assert [op["seq"] for op in RELEASE.records(tmp_path / "trace")] == list(range(CALLS))
