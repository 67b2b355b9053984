"""Flight Recorder dumps: real ones with known culprits, made ones for PyTorch's quirks, and hostile pickles."""

import gzip
import json
import os
import pickle
import random
import shutil

import pytest
from support.records import EPOCH, MS
from support.stuck_jobs import outcome

KNOWN = {
    "hang-nccl-gpu-error-a": ("hung", "stalled_transfer", [12, 14]),
    "hang-nccl-gpu-error-a-as-json": ("hung", "stalled_transfer", [12, 14]),
    "hang-nccl-frozen-python-a": ("hung", "never_enqueued", [9, 14]),
    "hang-gloo-absent-rank": ("hung", "never_enqueued", [1]),
    "hang-gloo-absent-rank/json": ("hung", "never_enqueued", [1]),
    "hang-gloo-skipped-collective": ("mismatch", "mismatch", [2]),
    "hang-gloo-skipped-collective/json": ("mismatch", "mismatch", [2]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_real_hangs_give_exactly_their_culprits(rankscope, traces, name):
    assert outcome(rankscope.why(traces / name)) == KNOWN[name]


@pytest.mark.parametrize("name", ["hang-nccl-gpu-error-a", "hang-nccl-frozen-python-a"])
def test_no_innocent_rank_is_named_whichever_dump_is_missing(rankscope, traces, name):
    dumps = sorted((traces / name).iterdir())
    culprits = set(KNOWN[name][2])
    for lost in dumps:
        named = set(rankscope.why(*(dump for dump in dumps if dump != lost))["culprits"])
        assert culprits - {int(lost.name.split("_")[-1])} <= named <= culprits, lost


def test_a_real_culprit_without_a_dump_is_still_named(rankscope, traces, tmp_path):
    for rank in (0, 2, 3):
        shutil.copy(traces / "hang-gloo-absent-rank" / "pickle" / f"fr_rank_{rank}", tmp_path)
    assert rankscope.why(tmp_path)["culprits"] == [1]


@pytest.mark.parametrize("name", ["gloo-4rank-no-fault", "gloo-4rank-subgroups-p2p"])
def test_both_forms_of_a_finished_job_read_alike_and_show_no_hang(rankscope, traces, name):
    assert rankscope.records(traces / name / "pickle") == rankscope.records(traces / name / "json")
    answer = rankscope.why(traces / name / "pickle")
    assert (answer["verdict"], answer["findings"]) == ("inconclusive", [])
    assert "no operation has a start and an end" in answer["summary"]


def test_the_stack_is_shown_from_the_users_own_code(rankscope, traces):
    text = rankscope("why", traces / "hang-gloo-absent-rank" / "pickle", status=11).stdout
    assert "Stack     job-location/job.py:52 in <module>\n" in text


class Dumps:
    """NCCL dumps of a job whose groups are given by name; "0" is the world."""

    def __init__(self, size, timing=False, **groups):
        self.timing = timing
        self.groups = {"0": list(range(size))} | {name.lstrip("g"): ranks for name, ranks in groups.items()}
        self.entries = [[] for _ in range(size)]

    def own_groups(self, rank):
        return [name for name, ranks in self.groups.items() if rank in ranks]

    def call(self, ranks, name="all_reduce", group="0", state="scheduled", same_call=False, shape=(4, 8), **keys):
        for rank in ranks:
            earlier = [entry for entry in self.entries[rank] if entry["process_group"][0] == group]
            counter = "p2p_seq_id" if name.startswith(("send", "recv")) else "collective_seq_id"
            entry = {key: earlier[-1][key] if earlier else 0 for key in ("p2p_seq_id", "collective_seq_id")}
            entry[counter] += not same_call
            created = EPOCH + MS * len(self.entries[rank])
            entry |= {
                "record_id": len(self.entries[rank]),
                "pg_id": self.own_groups(rank).index(group),
                "process_group": (group, "undefined"),
                "profiling_name": f"nccl:{name}",
                "time_created_ns": created,
                "time_discovered_completed_ns": created + 1000 if state == "completed" else None,
                "input_sizes": [list(shape)],
                "input_dtypes": ["BFloat16"],
                "state": state,
                "retired": state == "completed",
            }
            self.entries[rank].append(entry | keys)
        return self

    def train(self, steps=3):
        for _ in range(steps):
            for group, ranks in self.groups.items():
                self.call(ranks, group=group, state="completed")
        return self

    def batch(self, rank, names, state):
        for place, name in enumerate(names):
            self.call([rank], name, same_call=place > 0)
        return self.call([rank], "coalesced", state=state, same_call=True)

    def dump(self, rank, only_unfinished=False):
        finished = [entry for entry in self.entries[rank] if entry["state"] == "completed"]
        last = {entry["pg_id"]: entry["collective_seq_id"] for entry in finished}
        names = self.own_groups(rank)
        counts = ["last_completed_collective", "last_started_collective"][: 1 + self.timing]
        return {
            "version": "2.10",
            "pg_config": {name: {"name": name, "ranks": str(self.groups[name])} for name in names},
            "pg_status": {str(own): dict.fromkeys(counts, last.get(own, -1)) for own in range(len(names))},
            "entries": [entry for entry in self.entries[rank] if not (only_unfinished and entry in finished)],
        }

    def write(self, folder, only_unfinished=False):
        for rank in range(len(self.entries)):
            (folder / f"nccl_trace_rank_{rank}").write_bytes(pickle.dumps(self.dump(rank, only_unfinished), 2))
        return folder


def exchange(dumps, state, ranks):
    for rank in ranks:
        dumps.batch(rank, [f"send {rank}->{(rank + 1) % 4}", f"recv {rank}<-{(rank - 1) % 4}"], state)
    return dumps


def capture(dumps):
    """A graph's sends and receives get entries, which nothing closes or ever updates."""
    for rank in range(4):
        dumps.call([rank], f"send {rank}->{(rank + 1) % 4}")
        dumps.call([rank], f"recv {rank}<-{(rank - 1) % 4}", same_call=True)
    return dumps


def gather_unevenly(dumps, state):
    for root in range(4):
        dumps.call(range(4), "_broadcast_oop", same_call=root > 0, shape=(root + 1,))
    return dumps.call(range(4), "ALLGATHER_coalesced", state=state, same_call=True, input_sizes=[], input_dtypes=[])


MADE = {
    "a graph was captured long before": (
        lambda: capture(Dumps(4).train()).train().call([0, 1, 3]),
        ("hung", "never_enqueued", [2]),
    ),
    "a GPU fails in an operation that its peer finishes": (
        lambda: Dumps(4, g1=[0, 1], g2=[2, 3]).train().call([2], group="2").call([3], group="2", state="completed"),
        ("hung", "stalled_transfer", [2]),
    ),
    "the peer of a failed GPU goes on to finish a broadcast alone": (
        lambda: Dumps(2)
        .train()
        .call([1])
        .call([0], state="completed")
        .call([0], "broadcast", state="completed")
        .call([0]),
        ("hung", "stalled_transfer", [1]),
    ),
    "a host stops while its work is unfinished": (
        lambda: Dumps(4).train().call(range(4)).call([0, 1, 3], "all_gather"),
        ("hung", "never_enqueued", [2]),
    ),
    "the first rank is only logging": (
        lambda: Dumps(4).train().call(range(4)).call([1, 2, 3], "all_gather"),
        ("hung", "stalled_transfer", []),
    ),
    "timing shows a GPU that never starts": (
        lambda: Dumps(4, timing=True).train().call([0, 1, 3], state="started").call([2]),
        ("hung", "never_started", [2]),
    ),
    "finished batches stay scheduled": (
        lambda: exchange(Dumps(4).train(), "completed", range(4)).call([0, 1, 3]),
        ("hung", "never_enqueued", [2]),
    ),
    "a rank skips a batch": (
        lambda: exchange(exchange(Dumps(4).train(), "completed", range(4)), "scheduled", [0, 1, 3]),
        ("hung", "never_enqueued", [2]),
    ),
    "an operation with a name from the future": (
        lambda: Dumps(4).train().call([0, 1, 3], "shuffle"),
        ("hung", "never_enqueued", [2]),
    ),
    "a wrong shape": (
        lambda: Dumps(4).train().call([0, 1, 2]).call([3], shape=(4, 9)),
        ("mismatch", "mismatch", [3]),
    ),
    "two groups in the wrong order": (
        lambda: Dumps(4, g1=[0, 1, 2, 3]).train().call([1], group="1").call(range(4)).call([0, 2, 3], group="1"),
        ("hung", "deadlock", [1]),
    ),
    "the last entry of one rank is not yet retired": (
        lambda: Dumps(2).call([0, 1], retired=True).call([0], retired=True).call([1]),
        ("inconclusive", None, []),
    ),
    "dumps taken at different moments of a running job": (
        lambda: Dumps(2).train().call([0]).call([1] * 20, state="completed").call([1]),
        ("inconclusive", None, []),
    ),
}


@pytest.mark.parametrize("only_unfinished", [False, True])
@pytest.mark.parametrize("name", MADE)
def test_made_dumps(rankscope, tmp_path, name, only_unfinished):
    build, expected = MADE[name]
    assert outcome(rankscope.why(build().write(tmp_path, only_unfinished))) == expected


def as_pytorch_2_16(dump, splits):
    """Its status counts `op_id`, which starts at 0 and includes each split of the group, and it shows no starts."""
    for entry in dump["entries"]:
        entry["op_id"] = entry["collective_seq_id"] - 1 + splits
    status = dump["pg_status"]["0"]
    status["last_completed_collective"] += splits - 1
    status["last_enqueued_collective"] = max([entry["op_id"] for entry in dump["entries"]] + [*status.values()])
    status["last_started_collective"] = -1
    return pickle.dumps(dump)


@pytest.mark.parametrize("splits", [0, 1, 2, 5])
@pytest.mark.parametrize("only_unfinished", [False, True])
@pytest.mark.parametrize(
    ("finished", "stuck", "kind"), [([], [0, 1, 3], "never_enqueued"), ([0, 1, 3], [2], "stalled_transfer")]
)
def test_dumps_of_pytorch_2_16(rankscope, tmp_path, splits, only_unfinished, finished, stuck, kind):
    dumps = Dumps(4).train().call(finished, state="completed", duration_ms=0.5).call(stuck)
    for rank in range(4):
        (tmp_path / f"fr_{rank}").write_bytes(as_pytorch_2_16(dumps.dump(rank, only_unfinished), splits))
    assert outcome(rankscope.why(tmp_path)) == ("hung", kind, [2])


def test_a_lone_caller_is_a_suspect_and_the_idle_rest_are_not_blamed(rankscope, tmp_path):
    answer = rankscope.why(Dumps(4).train().call([2]).write(tmp_path))
    assert (answer["verdict"], answer["culprits"], answer["suspects"]) == ("hung", [], [2])


def set_back(dumps, rank):
    for entry in dumps.entries[rank]:
        for key in ("time_created_ns", "time_discovered_completed_ns"):
            entry[key] = entry[key] and entry[key] - 10_000 * MS
    return dumps


@pytest.mark.parametrize("steps_before", [2, 6, 20])
def test_a_dump_from_an_earlier_launch_is_left_out(rankscope, tmp_path, steps_before):
    dumps = Dumps(4).train(5).call([0, 1, 3])
    dumps.entries[2] = set_back(Dumps(4).train(steps_before).call([2]), 2).entries[2]
    answer = rankscope.why(dumps.write(tmp_path))
    assert outcome(answer) == ("dead", "dead_rank", [2])
    assert any("rank_2: left out as from an earlier launch" in note for note in answer["coverage"]["notes"])


def test_earlier_dumps_are_left_out_though_they_are_the_most(rankscope, tmp_path):
    dumps = Dumps(4).train(3).call([0, 1, 3])
    for rank in (0, 1, 2):
        set_back(dumps, rank)
    dumps.entries[3] = Dumps(4).train(9).call([3]).entries[3]
    answer = rankscope.why(dumps.write(tmp_path))
    assert (answer["verdict"], answer["culprits"], answer["coverage"]["ranks_seen"]) == ("hung", [], 1)


def test_a_dump_whose_clock_is_behind_is_kept(rankscope, tmp_path):
    answer = rankscope.why(set_back(Dumps(4).train().call([0, 1, 3]), 1).write(tmp_path))
    assert (*outcome(answer), answer["coverage"]["ranks_seen"]) == ("hung", "never_enqueued", [2], 4)


def test_captured_transfers_are_not_operations(rankscope, tmp_path):
    folder = capture(Dumps(4).train()).train().write(tmp_path)
    assert {(op["op"], op["state"]) for op in rankscope.records(folder)} == {("all_reduce", "done")}


def test_an_uneven_all_gather_is_named_by_the_entry_that_closes_it(rankscope, tmp_path):
    ops = rankscope.records(gather_unevenly(Dumps(4), "completed").write(tmp_path))
    assert [(op["op"], op["seq"], op["state"]) for op in ops] == [("all_gather", 1, "done")] * 4


def test_the_pieces_of_a_split_group_may_share_a_name(rankscope, tmp_path):
    dumps = Dumps(4, g1=[0, 1], g2=[2, 3]).train().call([0, 1], group="1", state="completed").call([3], group="2")
    for rank in range(4):
        text = json.dumps(dumps.dump(rank)).replace('"2", "undefined"', '"1", "undefined"')
        (tmp_path / f"{rank}.json").write_text(text.replace('"2": {"name"', '"1": {"name"'))
    assert outcome(rankscope.why(tmp_path)) == ("hung", "never_enqueued", [2])


def sample():
    frames = [{"name": "step", "filename": "train.py", "line": 70_000}]
    return Dumps(2).call([0], state="completed", duration_ms=1.5, frames=frames, extra=2**80).call([0]).dump(0)


@pytest.mark.parametrize(
    "save",
    [lambda dump, protocol=protocol: pickle.dumps(dump, protocol) for protocol in (2, 3, 4, 5)]
    + [lambda dump: gzip.compress(pickle.dumps(dump)), lambda dump: json.dumps(dump, indent=2).encode("utf-16")],
)
def test_every_way_of_saving_reads_alike(rankscope, tmp_path, save):
    (tmp_path / "dump_0").write_bytes(save(sample()))
    done, stuck = rankscope.records(tmp_path)
    assert (done["op"], done["seq"], done["bytes"], done["dtype"]) == ("all_reduce", 1, 64, "bfloat16")
    assert (done["dur_ns"], done["stack"], done["enqueue_ns"]) == (1_500_000, "train.py:70000 in step", EPOCH)
    assert (stuck["state"], stuck["comm_size"], stuck["rank"]) == ("enqueued", 2, 0)


@pytest.mark.parametrize("save", [pickle.dumps, lambda dump: json.dumps(dump).encode()])
def test_a_wrong_checksum_is_noted(rankscope, tmp_path, save):
    packed = gzip.compress(save(sample()))
    (tmp_path / "dump_0").write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    assert "the gzip checksum is wrong" in rankscope("stats", tmp_path).stderr


@pytest.mark.parametrize(
    "name", ["rank_3.pkl", "rank3_local_rank1", "job77_rank3_attempt1", "rank-3/dump", "trace_31337"]
)
def test_the_rank_comes_from_the_name_or_else_from_the_groups(rankscope, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    groups = {"g1": [2, 3], "g2": [1, 3]} if name == "trace_31337" else {}
    path.write_bytes(pickle.dumps(Dumps(4, **groups).call([3]).dump(3)))
    assert [record["rank"] for record in rankscope.records(path)] == [3]


class Maker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_that_would_run_code_is_refused(rankscope, tmp_path, protocol):
    path = tmp_path / "dump_0"
    path.write_bytes(pickle.dumps(sample() | {"hook": Maker(tmp_path / "made")}, protocol))
    message = rankscope("why", path, status=1).stderr
    assert "dump_0" in message and "would import or call" in message
    assert not (tmp_path / "made").exists()


def cycle():
    entries = []
    entries.append(entries)
    return pickle.dumps({"entries": entries})


def bomb():
    entries = [0]
    for _ in range(20):
        entries = [entries] * 10
    return pickle.dumps({"entries": entries})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (cycle(), "contains itself"),
        (bomb(), "expand"),
        (b"\x80\x02]" + b"\x85" * 1000 + b".", "nested too deeply"),
        (b"\x80\x02}h\x07.", "offset 3"),
        (b"\x80\x04\x8d" + b"\xff" * 8, "cut off"),
        (pickle.dumps({"weights": [1, 2]}), "not a Flight Recorder dump"),
    ],
    ids=["cycle", "bomb", "deep", "unknown memo", "huge text", "other data"],
)
def test_a_bad_pickle_is_refused_with_its_cause(rankscope, tmp_path, content, cause):
    (tmp_path / "dump_0").write_bytes(content)
    assert cause in rankscope("why", tmp_path / "dump_0", status=1).stderr


@pytest.mark.parametrize("save", [pickle.dumps, lambda dump: json.dumps(dump).encode()])
def test_a_dump_that_is_cut_off_is_read_in_part_and_its_rank_not_blamed(rankscope, tmp_path, save):
    dumps = Dumps(4).train(6).call(range(4))
    for rank in range(4):
        content = save(dumps.dump(rank))
        (tmp_path / f"dump_{rank}").write_bytes(content[: len(content) * 3 // 4] if rank == 1 else content)
    answer = rankscope.why(tmp_path)
    assert outcome(answer) == ("hung", "stalled_transfer", [])
    assert any("dump_1: read up to offset" in note for note in answer["coverage"]["notes"])
    assert 0 < sum(record["rank"] == 1 for record in rankscope.records(tmp_path)) < 7


def test_damaged_dumps_never_crash_it(rankscope, tmp_path):
    dice = random.Random(1)
    dumps = exchange(Dumps(4, g1=[0, 1], g2=[2, 3]).train(1), "scheduled", range(4)).call([0, 1, 3])
    for attempt in range(60):
        for rank in range(4):
            dump = dumps.dump(rank)
            content = bytearray(pickle.dumps(dump, 2) if attempt % 2 else json.dumps(dump).encode())
            for _ in range(dice.randrange(4)):
                content[dice.randrange(len(content))] = dice.choice([dice.randrange(256), *b"0123456789"])
            (tmp_path / f"dump_{rank}").write_bytes(content)
        assert rankscope("why", tmp_path, status=None).returncode in (0, 1, 3, 10, 11, 12, 13)
