"""`why --explain`."""

import json
import re

from support.builds import DATA
from support.evidence import LOADING, late


def test_it_accounts_for_all_the_time_and_says_why_a_rank_is_named(rankscope, tmp_path):
    path = late(LOADING).write(tmp_path / "job")
    verdict, explained = (rankscope("why", *option, path, status=10).stdout for option in ([], ["--explain"]))
    assert explained.startswith(verdict)
    shares = dict(re.findall(r"^  (\w+) .* (\d+\.\d)%  ", explained, re.MULTILINE))
    assert list(shares) == ["work", "transfer", "waiting", "unknown"]
    assert abs(sum(map(float, shares.values())) - 100) <= 0.2
    assert re.findall(r"^ +(\d+) .*  named: ", explained, re.MULTILINE) == ["2"]


def test_beside_json_it_goes_to_standard_error(rankscope, tmp_path):
    result = rankscope("why", "--json", "--explain", late(LOADING).write(tmp_path / "job"), status=10)
    assert json.loads(result.stdout)["culprits"] == [2] and "The time of all ranks" in result.stderr


def test_a_stopped_job_is_not_explained_as_if_nobody_waited(rankscope):
    crash = rankscope("why", "--explain", DATA / "format-1-recorder", status=13).stdout
    assert "speed before it stopped" in crash
    log = rankscope("why", "--explain", DATA / "cases/logs/silent-rank", status=11).stdout
    assert "no account of the time" in log and "No rank kept" not in log
