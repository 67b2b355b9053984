"""Times at both ends of what the readers accept overflow nothing."""

from support.records import op, write

LATEST = 2**62 - 10**9


def test_ranks_are_aligned_across_the_whole_range_of_time(rankscope, tmp_path):
    spans = [[(-LATEST, 10**18), (10**18, LATEST)], [(-LATEST, -LATEST + 9), (-LATEST + 9, LATEST)]]
    records = [
        op(rank, 0, start_ns=start + step, end_ns=end + step) | {"seq": None}
        for rank, own in enumerate(spans)
        for start, end in own
        for step in range(3)
    ]
    assert rankscope.why(write(tmp_path / "a", records))["coverage"]["ops"] == len(records)


def test_a_member_may_wait_from_the_first_time_to_the_last(rankscope, tmp_path):
    edge = 2**62 - 1
    records = [op(rank, seq, start_ns=-edge, end_ns=-edge) for rank in (0, 1) for seq in range(3)]
    records += [op(rank, 0, op="broadcast", start_ns=start, end_ns=edge) for rank, start in enumerate([edge, -edge])]
    assert rankscope.why(write(tmp_path / "a", records))["budget"]["total_ns"] == 2 * edge
