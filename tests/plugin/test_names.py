"""The plugin knows NCCL's constant strings by their address, and must know no other that way."""

import subprocess

from support.builds import RELEASE, environment


def test_a_name_that_changes_at_one_address_is_read_again(plugin_build, tmp_path):
    subprocess.run(
        [plugin_build.driver("renaming"), plugin_build.plugin], env=environment(RANKSCOPE_DIR=tmp_path), check=True
    )
    ops = sorted(RELEASE.records(tmp_path), key=lambda op: op["enqueue_ns"])
    assert [op["op"] for op in ops] == ["all_reduce", "all_reduce", "all_gather", "all_gather"] * 2
