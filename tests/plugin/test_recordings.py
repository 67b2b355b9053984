"""The callbacks of eight real NCCL releases, replayed through the built plugin on their recorded threads."""

from collections import Counter

import pytest
from support.builds import RELEASE, TSAN
from support.recordings import RECORDINGS, replay_all
from support.script import MS

STEP_LEVEL = {"RANKSCOPE_LEVEL": "step"}
WHOLE_JOBS = ("moe", "inference", "pipeline", "absent")
HANGS = {
    "hang": ("hung", "never_enqueued"),
    "hang_lean": ("hung", "never_enqueued"),
    "hang_one_host": ("hung", "never_enqueued"),
    "hang_p2p": ("hung", "never_enqueued"),
    "mismatch_count": ("mismatch", "mismatch"),
    "mismatch_kind": ("mismatch", "mismatch"),
    "crash": ("dead", "dead_rank"),
}


@pytest.fixture(scope="module")
def scenarios():
    found = [path for path in sorted(RECORDINGS.glob("*/*/")) if not path.name.startswith(WHOLE_JOBS)]
    assert len(found) == 81
    return found


@pytest.fixture(scope="module")
def replays(plugin_build, scenarios, tmp_path_factory):
    return replay_all(plugin_build, scenarios, tmp_path_factory.mktemp("replays"))


@pytest.fixture(scope="module")
def deep_replays(scenarios, tmp_path_factory):
    """Every recorded event, asked for or not, at the deepest level, under TSan."""
    folder = tmp_path_factory.mktemp("deep")
    return replay_all(TSAN, scenarios, folder, env=STEP_LEVEL, obeys_mask=False, silence=5 * MS)


def named(replays, prefix, since="2.23"):
    chosen = {name: r for name, r in replays.items() if name.split("/")[1].startswith(prefix) and name >= since}
    assert chosen
    return chosen.items()


def ops_of(replay, rank):
    ops = [op for op in RELEASE.records(replay.trace) if op["rank"] == rank]
    return sorted(ops, key=lambda op: op["enqueue_ns"])


def test_only_the_broadcast_trap_draws_a_warning(replays):
    for name, replay in replays.items():
        for log in replay.logs:
            assert log.count("NCCL_ALLGATHERV_ENABLE=0") == log.count("\n") == ("group_broadcasts" in name), name


def test_collectives_are_the_same_nineteen_on_every_release(replays):
    def summary(replay, rank):
        return [(op["op"], op["seq"], op["bytes"], op["comm_size"], op["state"]) for op in ops_of(replay, rank)]

    expected = summary(replays["2.28.9/collectives"], 0)
    assert len(expected) == 19
    for name, replay in named(replays, "collectives"):
        assert [summary(replay, rank) for rank in range(4)] == [expected] * 4, name
        assert RELEASE.stats(replay.trace)["matched"] == 19, name


def test_each_release_says_where_its_times_come_from(replays):
    expected = {"2.23.4": "proxy", "2.25.1": "proxy", "2.26.6": "kernel_host", "2.27.7": "gpu", "2.28.9": "gpu"}
    for release, timing in expected.items():
        assert {op["timing"] for op in ops_of(replays[f"{release}/collectives"], 0)} == {timing}
    timings = {(op["op"] == "broadcast", op["timing"]) for op in ops_of(replays["2.30.7/collectives"], 0)}
    assert timings == {(True, "none"), (False, "gpu")}


def test_stragglers_name_rank_2(replays):
    for name, replay in named(replays, "straggler", since="2.26"):
        verdict = RELEASE.why(replay.trace)
        assert (verdict["verdict"], verdict["culprits"]) == ("slow", [2]), name


def test_healthy_recordings_name_nobody_and_leave_nothing_unfinished(replays):
    for name, replay in replays.items():
        scenario = name.split("/")[1]
        if scenario not in HANGS and not scenario.startswith(("straggler", "self_send")):
            verdict = RELEASE.why("--hang-after", "500ms", replay.trace)
            # The recordings were made on shared cores, whose noise these two kinds describe.
            assert {finding["kind"] for finding in verdict["findings"]} <= {"rotating", "slow_transfer"}, name
            assert not verdict["culprits"], name
            assert all(op["state"] == "done" for op in RELEASE.records(replay.trace)), name


def test_stale_stamps_after_a_self_send_are_left_out(replays):
    ops = ops_of(replays["2.30.7/self_send_lean"], 0)
    exchanges = [op for op in ops if op["op"] == "all_to_all"]
    assert [(op["seq"], op["bytes"]) for op in exchanges] == [(0, 4096), (1, 4096)]
    assert sorted((peer["dir"], peer["peer"], peer["bytes"]) for peer in exchanges[0]["peers"]) == [
        (direction, peer, 1024) for direction in ("recv", "send") for peer in (1, 2, 3)
    ]
    assert [round(op["dur_ns"] / MS) for op in ops[-5:]] == [42, 81, 121, 161, 201]
    assert [op.get("suspect", False) for op in ops] == [False] * 6 + [True] * 7


def true_durations(file, timeline):
    begins, ends = ([timeline[e["ns"]] for e in file if e["call"] == call] for call in ("kernelBegin", "kernelEnd"))
    return [end - begin for begin, end in zip(begins, ends)]


def test_no_operation_gets_another_ones_time(replays):
    """In these scenarios each operation is one kernel, whose true span the recording has."""
    checked = 0
    for prefix in ("graph_lean", "self_send", "run_ahead", "p2p"):
        for name, replay in named(replays, prefix, since="2.27"):
            for rank, file in enumerate(replay.files):
                ops = ops_of(replay, rank)
                if prefix == "graph_lean" and name >= "2.28":
                    # One direct call is made before a replay is reported, and runs after it.
                    direct = next(op for op in ops[2:] if not op.get("graph"))
                    ops.remove(direct)
                    ops.insert(14, direct)
                truth = true_durations(file, replay.timeline)
                assert len(ops) == len(truth), name
                for op, duration in zip(ops, truth):
                    assert op["timing"] != "gpu" or op["dur_ns"] <= duration, (name, op)
                    checked += op["timing"] == "gpu"
    assert checked > 800


def test_groups_fold_by_their_shape(replays):
    root, other = (Counter(op["op"] for op in ops_of(replays["2.30.7/p2p"], rank)) for rank in (0, 2))
    assert root == {"all_to_all": 4, "gather": 1, "scatter": 1, "sendrecv": 3, "send": 3, "all_reduce": 1}
    assert other == {"all_to_all": 4, "send": 1, "recv": 1, "sendrecv": 3, "all_reduce": 1}
    oldest = Counter(op["op"] for op in ops_of(replays["2.23.4/p2p"], 0))
    assert oldest == {"all_to_all": 2, "sendrecv": 3, "send": 3, "all_reduce": 1}


def test_every_graph_replay_is_a_record(replays):
    ops = ops_of(replays["2.30.7/graph"], 0)
    assert Counter(op["op"] for op in ops if op.get("graph")) == {"all_reduce": 6, "all_gather": 6, "sendrecv": 6}
    assert RELEASE.why(replays["2.30.7/graph_one_host_no_kernelch"].trace)["verdict"] == "inconclusive"


def test_ranks_come_from_the_communicators_without_a_launcher(replays):
    for name, counts in {"two_ranks_per_process": [6] * 4, "split": [17, 18, 18, 18], "lifecycle": [4] * 4}.items():
        ranks = RELEASE.stats(replays[f"2.30.7/{name}"].trace)["ranks"]
        assert [(rank["rank"], rank["ops"]) for rank in ranks] == list(enumerate(counts))


def assert_hangs_name_rank_2(replays):
    hangs = {name: replay for name, replay in replays.items() if name.split("/")[1] in HANGS and name >= "2.26"}
    assert len(hangs) == 10
    for name, replay in hangs.items():
        verdict = RELEASE.why("--hang-after", "500ms", replay.trace)
        assert (verdict["verdict"], verdict["findings"][0]["kind"]) == HANGS[name.split("/")[1]], name
        assert verdict["culprits"] == [2], name


def test_hangs_as_recorded(replays):
    assert_hangs_name_rank_2(replays)


def test_hangs_when_killed_in_place_of_the_abort(plugin_build, scenarios, tmp_path):
    hangs = [scenario for scenario in scenarios if scenario.name in HANGS]
    assert_hangs_name_rank_2(replay_all(plugin_build, hangs, tmp_path, kills=True))


def test_a_kernel_ended_by_an_abort_is_not_finished(replays):
    for name, replay in named(replays, "hang", since="2.26"):
        stuck = [op for op in RELEASE.records(replay.trace) if op["op"] == "all_reduce" and op["seq"] >= 5]
        assert all(op["state"] != "done" and "end_ns" not in op for op in stuck), name
        assert len(stuck) == (0 if "p2p" in name else 6), name


def recorded_children(file):
    """How many children of each kind the recording has under each launch that holds a single collective or group."""
    starts = {event["id"]: event for event in file if event["call"] == "start"}
    lists = {"KernelCh": "channel_spans", "ProxyOp": "proxy_ops", "ProxyStep": "steps"}
    children = {}
    for event in starts.values():
        if event["type"] in lists:
            task = starts[event["parent"]]
            task = starts[task["parent"]] if task["type"] == "ProxyOp" else task
            launch = task.get("parentGroup", task["parent"])
            children.setdefault(task["id"] if task["type"] == "Coll" else launch, Counter())[lists[event["type"]]] += 1
    return sorted(sorted(counts.items()) for counts in children.values())


def test_children_equal_those_in_the_recordings(deep_replays):
    checked = 0
    for name, replay in deep_replays.items():
        if name.endswith(("_lean", "_no_kernelch", "crash")):
            continue
        recorded = sorted(counts for file in replay.files for counts in recorded_children(file))
        lists = ("channel_spans", "proxy_ops", "steps")
        counted = [[(key, len(op[key])) for key in lists if key in op] for op in RELEASE.records(replay.trace)]
        assert sorted(filter(None, counted)) == recorded, name
        checked += len(recorded)
    assert checked > 1500


def test_steps_account_for_their_time(deep_replays):
    op = max(ops_of(deep_replays["2.30.7/collectives"], 0), key=lambda op: len(op.get("steps", [])))
    for step in op["steps"]:
        waited = sum(step.get(key, 0) for key in ("gpu_wait_ns", "peer_wait_ns", "wire_ns"))
        assert 0 < waited <= step["end_ns"] - step["start_ns"]
    assert sum(step["bytes"] for step in op["steps"]) == sum(proxy["bytes"] for proxy in op["proxy_ops"]) > op["bytes"]
