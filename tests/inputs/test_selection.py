"""--since, --until and --ranks."""

import pytest
from support.records import EPOCH, MS, job, op, ops_by_rank, write
from support.simulator import simulate


@pytest.fixture(scope="module", params=["ndjson", "rsc"])
def ten_steps(rankscope, tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("ten")
    rankscope("export", "--format", request.param, "-o", folder / "job", write(folder / "records", job(4, 10)))
    return folder / "job"


@pytest.mark.parametrize(
    ("arguments", "first", "last"),
    [
        (["--since", "+30ms"], 3, 9),
        (["--since", "-15ms"], 8, 9),
        (["--until", "0.025"], 0, 2),
        (["--since", EPOCH + 20 * MS, "--until", "1766630000.04"], 2, 4),
        (["--since", "2025-12-25T02:33:20.05Z", "--until", "2025-12-25 03:33:20.07+01:00"], 5, 7),
    ],
)
def test_times(rankscope, ten_steps, arguments, first, last):
    assert {record["seq"] for record in rankscope.records(*arguments, ten_steps)} == set(range(first, last + 1))


def test_ranks(rankscope, ten_steps):
    assert ops_by_rank(rankscope.stats("--ranks", "0,2-9", ten_steps)) == {0: 10, 2: 10, 3: 10}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--ranks", "3-1"], 2, "--ranks: expected"),
        (["--since", "noon"], 2, "--since: expected"),
        (["--until", "2025-02-30"], 2, "--until: expected"),
        (["--source", "xml"], 2, "--source: expected"),
        (["--device-offset", "-1"], 2, "--device-offset: expected"),
        (["--ranks", "7"], 1, "none of the 2 ranks"),
        (["--since", "+1h"], 1, "begins at 2025-12-25 02:33:20 UTC"),
    ],
)
def test_a_selection_that_makes_no_sense(rankscope, tmp_path, arguments, status, message):
    assert message in rankscope("stats", *arguments, write(tmp_path / "a", job()), status=status).stderr


def test_what_is_stuck_belongs_to_later_times(rankscope, tmp_path):
    path = write(tmp_path / "a", [op(0, 0), op(0, 1, end_ns=None), op(1, 9)])
    assert [record["seq"] for record in rankscope.records("--since", "+50ms", path)] == [1, 9]


def test_ranks_that_are_left_out_are_not_dead(rankscope, tmp_path):
    simulate(tmp_path / "job", format="rsc", data=4, steps=20)
    rankscope("export", "--ranks", "0-3", "-o", tmp_path / "some", tmp_path / "job")
    for verdict, *arguments in [
        ("inconclusive", "--ranks", "0-3", tmp_path / "job"),
        ("inconclusive", tmp_path / "some"),
        ("healthy", "--until", "+1s", tmp_path / "job"),
    ]:
        answer = rankscope.why(*arguments)
        assert (answer["verdict"], answer["culprits"]) == (verdict, [])
