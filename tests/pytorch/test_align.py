"""Sequence numbers, groups and peers that are inferred. Each operation carries its true identity in `user_tag`."""

import collections
import json
import random

import pytest
from support.kineto import Trace, save_all

US = 1000
SECOND = 10**9
EPOCH = 1_790_000_000 * SECOND


def run_job(pattern, steps, seed=0, jitter=2000 * US):
    """Records without numbers. A pattern lists (kind, groups), and the ranks of a group wait for each other."""
    draw = random.Random(seed)
    now = collections.defaultdict(lambda: EPOCH)
    records = []
    for kind, groups in pattern * steps:
        for group in groups:
            starts = {rank: now[rank] + 1000 * US + draw.randint(0, jitter) for rank in group}
            tag = len(records) + 1
            for place, rank in enumerate(group):
                waits = kind != "broadcast" or place > 0
                now[rank] = (
                    (max(starts.values()) if waits else starts[rank]) + 300 * US + draw.randint(0, jitter // 400)
                )
                record = {"type": "op", "rank": rank, "op": kind, "start_ns": starts[rank], "end_ns": now[rank]}
                record |= {"comm": str(group[:2]) + str(len(group)), "comm_rank": place, "comm_size": len(group)}
                record |= {"op": ("send", "recv")[place], "peer": 1 - place} if kind == "send" else {}
                records.append(record | {"user_tag": tag, "stream": record["comm"]})
    return records


def shift_clock(records, rank, ns, drift=0.0):
    for record in records:
        for key in ("start_ns", "end_ns") * (record["rank"] == rank):
            record[key] += ns + int((record[key] - EPOCH) * drift)


def without(records, *keys):
    return [{key: value for key, value in record.items() if key not in keys} for record in records]


def keep_window(records, rank, first, last):
    own = [id(record) for record in records if record["rank"] == rank]
    dropped = set(own) - set(own[first:last])
    return [record for record in records if id(record) not in dropped]


@pytest.fixture
def align(rankscope, tmp_path):
    def align(records):
        """The aligned records, after checking that no two operations were taken for one."""
        (tmp_path / "job.ndjson").write_text("\n".join(map(json.dumps, records)))
        aligned = rankscope.records(tmp_path / "job.ndjson")
        tags = collections.defaultdict(set)
        for record in numbered(aligned):
            ends = (record["comm_rank"], record.get("peer"))[:: 1 if record["op"] == "send" else -1]
            tags[record["comm"], record["seq"], ends if "peer" in record else record["op"]].add(record["user_tag"])
        assert all(len(found) == 1 for found in tags.values())
        assert len({record["user_tag"] for record in numbered(aligned)}) == len(tags), "one operation was split"
        return aligned

    return align


def numbered(records):
    return [record for record in records if record.get("seq") is not None]


WORLD = [[0, 1, 2, 3]]
PAIRS = [[0, 1], [2, 3]]
LOOP = [("broadcast", WORLD), ("all_reduce", WORLD), ("all_reduce", WORLD), ("all_gather", WORLD)]


@pytest.mark.parametrize("skew", [0, 700 * US, 3 * SECOND, -40 * SECOND])
def test_windows_holes_and_clocks(align, skew):
    draw = random.Random(skew)
    records = [record for record in run_job(LOOP, 60) if draw.random() > 0.05]
    records = keep_window(keep_window(records, 1, 33, None), 2, 7, -50)
    shift_clock(records, 1, skew)
    shift_clock(records, 3, -skew, drift=1e-4)
    aligned = numbered(align(records))
    assert len(aligned) > 0.96 * len(records)
    assert all(record["seq_inferred"] for record in aligned)


def test_a_loop_without_jitter_is_settled_by_the_clocks_or_not_at_all(align):
    records = keep_window(run_job([("all_reduce", [[0, 1]])], 60, jitter=0), 1, 10, -5)
    assert len(numbered(align(records))) == 2 * 45
    shift_clock(records, 1, 3 * SECOND)
    assert not numbered(align(records))


def test_stated_numbers_spread_to_the_others(align):
    records = run_job([("all_reduce", WORLD)], 20)
    stated = [r | {"seq": 500 + r["user_tag"] // 4} if r["user_tag"] > 20 + 4 * r["rank"] else r for r in records]
    assert all(record["seq"] == 500 + record["user_tag"] // 4 for record in align(stated))


def test_groups_are_found_when_no_file_names_them(align):
    records = run_job([("all_reduce", PAIRS), ("all_reduce", PAIRS), ("all_gather", WORLD), ("broadcast", WORLD)], 30)
    shift_clock(records, 2, 2 * SECOND)
    aligned = align(without(records, "comm", "comm_rank", "comm_size"))
    assert len(numbered(aligned)) == len(records)
    assert {(r["op"], r["comm_size"]) for r in aligned} == {("all_reduce", 2), ("all_gather", 4), ("broadcast", 4)}


def test_a_send_finds_its_receiver(align):
    records = run_job([("send", PAIRS), ("all_reduce", WORLD)], 40)
    aligned = align(without(records, "comm", "comm_rank", "comm_size", "peer"))
    assert len(numbered(aligned)) == len(records)
    assert {(r["rank"], r["peer"]) for r in aligned if "peer" in r} == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_a_thousand_ranks_with_a_clock_on_each_host(align):
    ranks = list(range(1024))
    records = run_job([("all_reduce", [ranks[n : n + 8] for n in ranks[::8]]), ("all_gather", [ranks])], 12)
    for record in records:
        shift_clock([record], record["rank"], record["rank"] // 8 * 37 % 100 * SECOND // 20)
    assert len(numbered(align(records))) == len(records)


@pytest.mark.parametrize("name", ["nvidia-8rank-nanogpt", "amd-4rank-split", "gloo-4rank-slow-rank/traces"])
def test_real_ranks_align_whatever_their_clocks(rankscope, align, traces, name):
    records = rankscope.records(traces / name)
    records = without([record | {"user_tag": record["seq"]} for record in records], "seq", "seq_inferred", "seq_shared")
    shift_clock(records, 1, 3 * SECOND)
    assert len(numbered(align(records))) == len(records)


def test_gloo_groups_are_told_from_the_list(rankscope, traces):
    records = rankscope.records(traces / "gloo-4rank-subgroups-p2p/traces")
    assert len(numbered(records)) == len(records) == 120
    for record in records:
        assert record["comm"] == (str(1 + record["rank"] // 2) if record["op"] == "all_reduce" else "0")


def issue_batches(batches, folder, seed=0):
    """PyTorch 2.16's batches, which name no peer. Each is a list of (sender, receiver) that run together."""
    draw = random.Random(seed)
    traces = [Trace(rank, world=4, groups={"0": WORLD[0]}) for rank in range(4)]
    now, truth = [0] * 4, collections.defaultdict(list)
    for sends in batches:
        starts = {rank: now[rank] + 1000 + draw.randint(0, 900) for send in sends for rank in send}
        for rank, start in starts.items():
            own = sorted((rank != send[0], send) for send in sends if rank in send)
            now[rank] = max(starts[end] for _, send in own for end in send) + 300 + draw.randint(0, 5)
            sizes = [256 * any(receives == side for receives, _ in own) for side in (False, True)]
            described = {"Seq": 9, "Rank": rank, "In_msg_nelems": sizes[0], "Out_msg_nelems": sizes[1]}
            traces[rank].collective("batch_op_issue", start, now[rank] - start, **described)
            truth[rank] += [send[not receives] for receives, send in own]
    return save_all(traces, folder), truth


RING = [[(0, 1), (1, 2), (2, 3), (3, 0)]]
PIPELINE = [[(0, 1)], [(1, 2)], [(2, 3)], [(0, 1)], [(3, 2)], [(1, 2), (2, 1)], [(2, 3)], [(1, 0)]]
PIPELINE += [[(3, 2)], [(2, 1)], [(1, 0)]]


@pytest.mark.parametrize("step", [RING, PIPELINE])
def test_batches_without_peers_find_them(rankscope, tmp_path, step):
    folder, truth = issue_batches(step * 3, tmp_path)
    found = collections.defaultdict(list)
    for record in rankscope.records(folder):
        for end in record.get("peers", [record]):
            assert end.get("index", end.get("seq")) is not None
            found[record["rank"]].append(end["peer"])
    assert found == truth


def test_a_kernel_from_before_the_profile_follows_its_stream(align):
    records = without(run_job([("all_to_all", WORLD)], 12), "comm", "comm_rank", "comm_size")
    records = [
        r | {"op": "sendrecv"} if r["user_tag"] == 1 else r for r in records if (r["user_tag"], r["rank"]) != (1, 2)
    ]
    assert {record["comm"] for record in align(records)} == {"world"}
