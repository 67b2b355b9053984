"""No command writes over what it has read."""

import pytest
from support import records


@pytest.mark.parametrize("command", ["export", "report", "bundle"])
def test_a_trace_in_a_given_folder_is_not_taken_as_the_output(rankscope, tmp_path, command):
    path = records.write(tmp_path / "job.ndjson", records.job())
    before = path.read_bytes()
    assert "also an input" in rankscope(command, "-o", path, tmp_path, status=1).stderr
    assert path.read_bytes() == before
