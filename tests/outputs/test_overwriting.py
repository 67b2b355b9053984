"""No command writes over what it has read, or over what is no file."""

import os

import pytest
from support import records


@pytest.mark.parametrize("command", ["export", "report", "bundle"])
def test_a_trace_in_a_given_folder_is_not_taken_as_the_output(rankscope, tmp_path, command):
    path = records.write(tmp_path / "job.ndjson", records.job())
    before = path.read_bytes()
    assert "also an input" in rankscope(command, "-o", path, tmp_path, status=1).stderr
    assert path.read_bytes() == before


def test_a_pipe_or_device_is_not_replaced_by_a_file(rankscope, tmp_path):
    path = records.write(tmp_path / "job.ndjson", records.job())
    os.mkfifo(tmp_path / "pipe")
    assert (
        "not a regular file" in rankscope("metrics", "--keep", "10000d", "-o", tmp_path / "pipe", path, status=1).stderr
    )
    assert (tmp_path / "pipe").is_fifo()
