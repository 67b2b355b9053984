"""Options are checked as they are parsed, before a command does anything."""

import pytest


@pytest.mark.parametrize(
    "command, complaint",
    [
        ("why --hang-after 0", "--hang-after: it must be more than zero"),
        ("watch --hang-after 0s", "--hang-after: it must be more than zero"),
        ("metrics --interval 0", "--interval: it must be more than zero"),
        ("ship --interval 0", "--interval: it must be more than zero"),
        ("fleet --limit 0", "--limit: it must be more than zero"),
        ("stats --top -1", "--top: it must not be negative"),
        ("links --top -1", "--top: it must not be negative"),
        ("diff --top -1 before", "--top: it must not be negative"),
        ("export --window-ops -1", "--window-ops: it must not be negative"),
    ],
)
def test_a_number_out_of_bounds_is_a_usage_error(rankscope, tmp_path, command, complaint):
    assert complaint in rankscope(*command.split(), tmp_path, status=2).stderr


def test_run_refuses_a_bad_option_before_the_job_starts(rankscope, tmp_path):
    rankscope("run", "--hang-after", "0", "--", "touch", "started", cwd=tmp_path, status=2)
    assert not (tmp_path / "started").exists()
