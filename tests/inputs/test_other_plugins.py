"""NCCL Inspector's logs and CoMMA's latency files."""

from support.records import ops_by_rank, write

US = 1000
NOW_US = 1_766_630_000_000_000


def inspector(rank, perf, comm="0xaaaaaaaa", size=4, pid=1):
    metadata = {"hostname": "h", "pid": pid, "dump_timestamp_us": NOW_US}
    return {"header": {"id": comm, "rank": rank, "n_ranks": size}, "metadata": metadata, **perf}


def collective(name="AllReduce", seq=0, us=100, **keys):
    return {"coll_perf": {"coll": name, "coll_sn": seq, "coll_msg_size_bytes": 1000, "coll_exec_time_us": us, **keys}}


def comma(name, rank=0, ts=NOW_US, **keys):
    category = "P2P" if name in ("send", "recv") else "COLL"
    common = {"ph": "X", "cat": category, "comm_hash": "0x58aecebabb9e37af", "args": {"size": 1000}, "dur": 100}
    return common | {"name": name, "rank": rank, "ts": ts, **keys}


def test_inspector_without_times_gives_durations_in_the_order_of_the_log(rankscope, tmp_path):
    path = write(tmp_path / "a", [inspector(1, collective("AllGather", seq, us)) for seq, us in enumerate([5, 900])])
    records = rankscope.records(path)
    assert [(r["seq"], r["dur_ns"], r["bytes"]) for r in records] == [(0, 5 * US, 4000), (1, 900 * US, 4000)]
    assert not any("start_ns" in record for record in records)


def test_inspector_with_times_and_with_stale_ones(rankscope, tmp_path):
    kernels = [{"channel_id": i, "kernel_start_ts": NOW_US + 10, "kernel_stop_ts": NOW_US + 150 + i} for i in range(2)]
    times = {"event_trace_ts": {"coll_start_ts": NOW_US, "kernel_events": kernels}, "coll_timing_source": "kernel_gpu"}
    path = write(
        tmp_path / "a", [inspector(0, collective(seq=seq, us=us, **times)) for seq, us in [(0, 100), (1, 9999)]]
    )
    stale, sound = rankscope.records(path)
    assert (sound["enqueue_ns"], sound["start_ns"]) == (NOW_US * US, (NOW_US + 51) * US) and "suspect" not in sound
    assert [span["channel"] for span in sound["channel_spans"]] == [0, 1] and sound["timing"] == "gpu"
    assert stale["suspect"]


def test_inspector_gives_uint8_a_size_of_minus_one(rankscope, tmp_path):
    path = write(tmp_path / "a", [inspector(0, collective(coll_msg_size_bytes=2**64 - 4096))])
    assert [record["bytes"] for record in rankscope.records(path)] == [4096]


def test_inspector_lists_channels_from_0_whichever_ran(rankscope, tmp_path):
    idle = {"channel_id": 0, "kernel_start_ts": 0, "kernel_stop_ts": 0}
    busy = {"channel_id": 1, "kernel_start_ts": NOW_US, "kernel_stop_ts": NOW_US + 100}
    path = write(tmp_path / "a", [inspector(0, collective(event_trace_ts={"kernel_events": [idle, busy]}))])
    (record,) = rankscope.records(path)
    assert [span["channel"] for span in record["channel_spans"]] == [1] and record["channels"] == 2


def test_inspector_ranks_come_from_the_largest_communicator(rankscope, tmp_path):
    lines = [inspector(0, collective(), "0xbbbbbbbb", 2), inspector(2, collective())]
    lines += [inspector(rank, collective(), pid=2) for rank in (0, 1)]
    assert ops_by_rank(rankscope.stats(write(tmp_path / "a", lines))) == {0: 1, 1: 1, 2: 2}


def test_comma_counts_the_members_that_it_sees(rankscope, tmp_path):
    for rank in range(2):
        event = comma("all_gather", rank, seq_num=4, child_start_ts=NOW_US + 30, algo="ring", n_max_channel=8)
        write(tmp_path / str(rank), [{"cat": "GROUP", "name": "group", "ts": 1}, event])
    first, _ = rankscope.records(tmp_path)
    expected = {"comm_size": 2, "bytes": 2000, "dur_ns": 70 * US, "timing": "proxy", "algo": "ring", "channels": 8}
    assert expected.items() <= first.items() and rankscope.stats(tmp_path)["matched"] == 1


def test_comma_steps(rankscope, tmp_path):
    step = {"step": 1, "size": 64, "start_time": NOW_US, "fifo_ready_time": NOW_US + 7, "end_time": NOW_US + 10}
    proxy = {"steps": [step], "peer": 3, "is_send": True, "channel_id": 2, "n_steps": 1, "ts": NOW_US, "dur": 10}
    kernel_steps = [
        {"channel": 1, "is_send": False, "peer": 1, "start_time": 500, "fifo_ready_time": 600, "end_time": 900},
        {"channel": 1, "start_gpu_clk": 900, "stop_gpu_clk": 1000},
    ]
    [record] = rankscope.records(
        write(tmp_path / "a", [comma("all_reduce", proxyops=[proxy], kernel_steps=kernel_steps)])
    )
    expected = {"dir": "send", "peer": 3, "channel": 2, "peer_wait_ns": 7 * US, "wire_ns": 3 * US}
    assert expected.items() <= record["steps"][0].items() and record["proxy_ops"][0]["bytes"] == 64
    ago = [(record["end_ns"] - step["start_ns"], step["wire_ns"]) for step in record["kernel_steps"]]
    assert ago == [(500, 300), (100, 100)]


def test_comma_groups_fold(rankscope, tmp_path):
    exchange = [comma(name, peer=peer, parent=7) for peer in range(4) for name in ("send", "recv")]
    shift = [comma("send", ts=NOW_US + 200, peer=1, parent=8), comma("recv", ts=NOW_US + 250, peer=3, parent=8)]
    alone = [comma("send", ts=NOW_US + 900, peer=1, parent=9)]
    records = rankscope.records(write(tmp_path / "a", shift[:1] + exchange + alone + shift[1:]))
    assert [(r["op"], len(r.get("peers", [])), r["bytes"], r["dur_ns"] // US) for r in records] == [
        ("all_to_all", 6, 4000, 100),
        ("sendrecv", 2, 1000, 150),
        ("send", 0, 1000, 100),
    ]


def test_what_comma_gave_up_on_is_not_stuck(rankscope, tmp_path):
    [record] = rankscope.records(write(tmp_path / "a", [comma("all_reduce", reclaimed=True, timeout_dur=10**7)]))
    assert (record["state"], record["timing"]) == ("done", "none") and "dur_ns" not in record


def test_a_communicators_id_may_be_a_number(rankscope, tmp_path):
    for event in inspector(0, collective(), comm=-17), comma("all_reduce", comm_hash=-17):
        assert [record.get("comm") for record in rankscope.records(write(tmp_path / "a", [event]))] == ["-17"]


def marker(rank, dropped=0, us=NOW_US, comm="0xaaaaaaaa"):
    stats = {"coll_dropped_total": 10**6, "coll_dropped_since_last_dump": dropped, "p2p_dropped_since_last_dump": 0}
    record = inspector(rank, {"dump_stats": stats}, comm, pid=rank)
    record["metadata"]["dump_timestamp_us"] = us
    return record


def test_inspectors_drops_are_a_gap_since_the_last_dump(rankscope, tmp_path):
    lines = [marker(1), inspector(1, collective(), pid=1), marker(1, 70, NOW_US + 500)]
    [gap] = rankscope.records(write(tmp_path / "a", lines), kind="gap")
    assert (gap["rank"], gap["count"], gap["from_ns"], gap["to_ns"]) == (1, 70, NOW_US * US, (NOW_US + 500) * US)


def test_inspector_4_3_says_whose_operations_are_once_a_dump(rankscope, tmp_path):
    lines = [collective(seq=9), marker(1), collective(coll_algo="RING"), marker(2, comm="0xbbbbbbbb"), collective()]
    path = write(tmp_path / "a", lines)
    found = [(r["rank"], r["comm"], r["seq"], r.get("algo")) for r in rankscope.records(path)]
    assert found == [(1, "0xaaaaaaaa", 0, "ring"), (2, "0xbbbbbbbb", 0, None)]
    assert "no dump_stats before it" in rankscope("stats", path).stderr


def test_comma_steps_that_count_from_the_plugins_start_lie_in_their_operation(rankscope, tmp_path):
    def proxy(ts, dur):
        step = {"step": 1, "size": 64, "start_time": 9000 + ts, "end_time": 9000 + ts + dur}
        return {"steps": [step], "peer": 1, "is_send": True, "ts": NOW_US + ts, "dur": dur}

    [record] = rankscope.records(write(tmp_path / "a", [comma("all_reduce", proxyops=[proxy(10, 30), proxy(20, 70)])]))
    times = [(step["start_ns"] // US - NOW_US, step["end_ns"] // US - NOW_US) for step in record["steps"]]
    assert times == [(10, 40), (20, 90)]


def test_the_newer_forms_as_their_sources_write_them(rankscope, shared):
    cases = shared / "data" / "cases" / "formats"
    for name, dropped in ("inspector-v42-drops", 5000), ("inspector-v43", 0):
        stats = rankscope.stats(cases / name)
        assert [(r["rank"], r["ops"], r["dropped"]) for r in stats["ranks"]] == [(0, 20, dropped), (1, 20, dropped)]
        assert stats["matched"] == 20
    records = rankscope.records(cases / "comma-step-clock")
    assert len(records) == 20
    assert all(r["start_ns"] <= r["steps"][0]["start_ns"] < r["steps"][0]["end_ns"] <= r["end_ns"] for r in records)
