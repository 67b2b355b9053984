"""A call unlike any before may be a wrong one, whose rank is about to be killed."""

import json
import subprocess
import sys

from support.builds import RELEASE, environment
from support.servers import wait_for

PROGRAM = """
from rankscope._recorder import core
core.start()
core.rank(0, 2)
group = core.group(b"0", b"default_pg", 0, 2)
core.flush()
core.op(core.pack_op(group, core.kind(b"all_reduce"), core.dtype(b"float32"), 0, -1, 64, -1))
input()
"""


def test_it_is_written_without_waiting_for_the_timer(tmp_path):
    settings = json.loads(RELEASE("env", "--format", "json").stdout)
    settings |= {"RANKSCOPE_DIR": tmp_path, "LD_PRELOAD": RELEASE.driver("stopped_clock.so")}
    with subprocess.Popen([sys.executable, "-c", PROGRAM], env=environment(**settings), stdin=subprocess.PIPE) as rank:
        try:
            wait_for(lambda: '"bytes":64' in RELEASE("export", tmp_path, status=None).stdout, "the call in the trace")
        finally:
            rank.kill()
