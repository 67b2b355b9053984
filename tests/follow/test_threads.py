"""The command's own threads, under TSan."""

import pytest
from support.builds import TSAN
from support.simulator import simulate


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    simulate(folder, format="rsc", tensor=4, pipeline=2, data=16, steps=12, fault="late_device", culprit=9)
    return folder


def test_why_has_no_data_race(job):
    assert TSAN.why("--window-ops", 20_000, job)["culprits"] == [9]


def test_a_follower_has_no_data_race(job):
    assert '"culprits":[9]' in TSAN("watch", "--until-end", job, status=10).stdout


def test_reading_several_profiles_has_no_data_race(traces):
    assert TSAN.stats(traces / "amd-4rank-split")["matched"] > 0
