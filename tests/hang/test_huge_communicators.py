"""Few ranks, stuck in communicators that claim many: each is answered within 1 GiB of address space and seconds."""

import json

import pytest
from hostile.test_limits import MOST_RANKS, confine
from support import builds
from support.records import EPOCH, SECOND, op, write


def stuck(rank, seq=0, size=MOST_RANKS, **keys):
    return op(rank, seq, size, end_ns=None, **keys)


def alive(ranks, seconds=1000):
    return [{"type": "alive", "rank": rank, "ns": EPOCH + seconds * SECOND} for rank in ranks]


def each_in_its_own():
    return [stuck(rank, comm=f"c{rank}") for rank in range(2000)] + alive(range(2000))


def at_many_places_of_the_largest():
    return [stuck(rank, rank, comm=f"c{rank % 2}") for rank in range(64)] + alive(range(64))


def at_many_places_of_many():
    return [stuck(rank, rank, 2**16, comm=f"c{rank // 16}") for rank in range(512)] + alive(range(512))


def in_many_kinds_whose_ends_are_not_reported():
    ranks = range(190)
    calls = [stuck(rank, 99, comm=comm, op=f"k{rank}", state="done") for rank in ranks for comm in "ab"]
    return calls + alive(ranks) + [{"type": "gap", "rank": rank, "from_ns": EPOCH, "to_ns": EPOCH} for rank in ranks]


def in_receives_from_unstated_seats():
    ranks = range(MOST_RANKS - 20_000, MOST_RANKS)
    return [stuck(rank, comm_rank=None, op="recv", peer=5) for rank in ranks] + alive(ranks)


@pytest.mark.parametrize(
    "build",
    [
        each_in_its_own,
        at_many_places_of_the_largest,
        at_many_places_of_many,
        in_many_kinds_whose_ends_are_not_reported,
        in_receives_from_unstated_seats,
    ],
)
def test_the_answer_is_that_records_are_missing(tmp_path, build):
    path = write(tmp_path / "job", build())
    answer = json.loads(builds.RELEASE("why", "--json", path, status=None, preexec_fn=confine).stdout)
    assert answer["culprits"] == []
    assert "no record" in answer["summary"]
