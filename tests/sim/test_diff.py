import json

import pytest
from support.records import write
from support.simulator import simulate

JOB = dict(tensor=2, data=4, layers=3, steps=24, format="rsc")
LATER = dict(start_ns=1767000000000000000)


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    path = tmp_path_factory.mktemp("before")
    simulate(path, **JOB)
    return path


@pytest.fixture
def diff(rankscope, before, tmp_path):
    def compare(**options):
        truth = simulate(tmp_path, **JOB | LATER | options)
        return truth, json.loads(rankscope("diff", "--json", before, tmp_path).stdout)

    return compare


@pytest.mark.parametrize("steps", [8, 60])
def test_other_ids_and_another_length_are_no_change(diff, steps):
    _, result = diff(seed=2, steps=steps)
    assert result["slowdown"] == pytest.approx(1, abs=0.02)
    assert all(row["before"] and row["after"] for row in result["by_comm"])


def test_a_late_rank_heads_the_ranks_and_the_rest_wait(diff):
    truth, result = diff(fault="late_device", culprit=5, cost=25, steps=40)
    assert result["slowdown"] == pytest.approx(truth["slowdown"], rel=0.05)
    culprit, *others = result["by_rank"]
    change_ns = result["total"]["delta"]["time_ns"]
    assert culprit["rank"] == 5 and culprit["delta"]["outside_ns"] == pytest.approx(change_ns, rel=0.1)
    assert all(row["delta"]["wait_ns"] > 0.8 * change_ns for row in others)


def test_the_parts_add_up_to_the_change(diff):
    truth, result = diff(fault="slow_comm", cost=20)
    total = result["total"]["delta"]
    for rows in (result["by_op"], result["by_comm"]):
        parts = sum(row["delta"]["time_ns"] for row in rows) + total["outside_ns"]
        assert parts == pytest.approx(total["time_ns"], abs=100)
    slowest = max(result["by_comm"], key=lambda row: row["delta"]["transfer_ns"])
    assert f"ranks {truth['affected'][0]}" in slowest["comm"]


def test_a_changed_algorithm_and_more_bytes_are_remarked_on(rankscope, before, tmp_path):
    simulate(tmp_path / "tree", **JOB, fault="changed_algo")
    simulate(tmp_path / "larger", **JOB, traffic=40)
    assert "ring to tree" in rankscope("diff", before, tmp_path / "tree").stdout
    assert "x the bytes" in rankscope("diff", before, tmp_path / "larger").stdout


def test_more_work_in_each_step_is_a_slowdown(diff):
    _, result = diff(layers=6, steps=12)
    assert result["slowdown"] == pytest.approx(2, rel=0.1)


def test_fail_over(rankscope, before, tmp_path):
    simulate(tmp_path, **JOB, fault="late_device", cost=15)
    assert "over the limit of 10%" in rankscope("diff", "--fail-over", "10", before, tmp_path, status=10).stderr
    rankscope("diff", "--fail-over", "30%", before, tmp_path)
    rankscope("diff", "--fail-over", "0", tmp_path, before)
    assert rankscope("diff", "--fail-over", "0", before, before).stdout.startswith("No change")
    rankscope("diff", "--fail-over", "lots", before, before, status=2)


def test_a_run_that_hung_does_not_pass_the_gate(rankscope, before, tmp_path):
    simulate(tmp_path, **JOB, fault="never_enqueued")
    assert "hung" in rankscope("diff", "--fail-over", "50", before, tmp_path, status=10).stderr


def test_a_run_without_times_is_refused(rankscope, before, tmp_path):
    (tmp_path / "bare").write_text('{"type":"op","rank":0,"comm":"a","op":"all_reduce","seq":0,"enqueue_ns":1}\n')
    assert "nothing to compare" in rankscope("diff", before, tmp_path / "bare", status=1).stderr


@pytest.mark.parametrize("share", [0.1, 0.3])
@pytest.mark.parametrize("ranks", [range(8), [2]], ids=["all", "one"])
def test_a_gap_in_the_records_is_no_change(rankscope, before, tmp_path, ranks, share):
    records = rankscope.records(before)
    first, last = (pick(record["start_ns"] for record in records) for pick in (min, max))
    start, end = (first + int(part * (last - first)) for part in (0.4, 0.4 + share))
    kept = [record for record in records if record["rank"] not in ranks or not start < record["start_ns"] < end]
    gaps = [{"type": "gap", "rank": rank, "from_ns": start, "to_ns": end, "cause": "off"} for rank in ranks]
    gapped = write(tmp_path / "gapped", kept + gaps)
    for runs in (before, gapped), (gapped, before):
        result = json.loads(rankscope("diff", "--json", *runs).stdout)
        assert result["slowdown"] == pytest.approx(1, abs=0.03)
        assert all(abs(row["delta"]["outside_ns"]) < 0.05 * row["before"]["time_ns"] for row in result["by_rank"])
        assert "gaps" in result["notes"][0]
