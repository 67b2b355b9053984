"""Several runs, or several recordings of one, in one folder."""

import gzip
import shutil

import pytest
from support.records import EPOCH, SECOND, job, op, ops_by_rank, write
from support.simulator import simulate

OLD, NEW = 111, 222


def write_by_rank(folder, name, records):
    for rank in {record["rank"] for record in records}:
        write(folder / f"{name}-{rank}", [record for record in records if record["rank"] == rank])


def sizes_by_rank(rankscope, *arguments):
    return {(record["rank"], record["bytes"]) for record in rankscope.records(*arguments)}


def all_have(size, ranks=(0, 1)):
    return {(rank, size) for rank in ranks}


@pytest.mark.parametrize("one_file", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"at": EPOCH + SECOND}),
        ({"job": "a"}, {"job": "b", "at": EPOCH + 1}),
        ({"attempt": 0}, {"attempt": 1, "at": EPOCH + 1}),
        ({"pid": 1, "comm": "0xaaaaaaaa"}, {"pid": 2, "comm": "0xbbbbbbbb", "at": EPOCH + SECOND}),
    ],
    ids=["later", "job", "attempt", "communicator"],
)
def test_runs_are_told_apart(rankscope, tmp_path, old, new, one_file):
    runs = {"z": job(bytes=OLD, **old), "a": job(bytes=NEW, **new)}
    if one_file:
        write(tmp_path / "both", runs["z"] + runs["a"])
    for name, records in {} if one_file else runs.items():
        write_by_rank(tmp_path, name, records)
    assert sizes_by_rank(rankscope, tmp_path) == all_have(NEW)
    assert sizes_by_rank(rankscope, "--run", 1, tmp_path) == all_have(OLD)
    assert "holds 2 runs; this is run 2" in rankscope("stats", tmp_path).stderr


def test_runs_closer_together_than_the_clocks(rankscope, tmp_path):
    for size, at in (OLD, EPOCH), (NEW, EPOCH + 3 * SECOND):
        for rank in range(2):
            write(tmp_path / f"{size}-{rank}", [op(rank, 0, at=at + rank * 5 * SECOND, bytes=size, host=f"h{rank}")])
    assert sizes_by_rank(rankscope, tmp_path) == all_have(NEW)


@pytest.mark.parametrize(("old_ranks", "new_ranks"), [((0, 1, 2), (0, 2)), ((1, 2), (0, 1, 2)), ((0, 1), (1, 2))])
def test_a_missing_rank_is_not_borrowed(rankscope, tmp_path, old_ranks, new_ranks):
    write_by_rank(tmp_path, "old", [op(rank, 0, 3, bytes=OLD) for rank in old_ranks])
    write_by_rank(tmp_path, "new", [op(rank, 0, 3, EPOCH + 30 * SECOND, bytes=NEW) for rank in new_ranks])
    assert sizes_by_rank(rankscope, tmp_path) == all_have(NEW, new_ranks)


def test_a_stale_file_does_not_fill_a_hole(rankscope, tmp_path):
    write_by_rank(tmp_path, "dump", [op(0, 0, at=EPOCH + 3600 * SECOND, bytes=NEW), op(1, 0, bytes=OLD)])
    assert sizes_by_rank(rankscope, tmp_path) == {(0, NEW)}


def test_a_communicator_hash_outweighs_clocks_and_attempts(rankscope, tmp_path):
    records = [op(rank, 0, at=EPOCH + rank * 3600 * SECOND, comm="0x9f3c5a7e11", attempt=rank) for rank in range(2)]
    write_by_rank(tmp_path, "node", records)
    assert rankscope.stats(tmp_path)["matched"] == 1


def test_two_files_are_of_one_run_for_all_ranks_or_for_none(rankscope, tmp_path):
    write(tmp_path / "old", [op(0, 0, comm="x", bytes=OLD), op(1, 0, bytes=OLD)])
    write(tmp_path / "new", [op(0, 0, at=EPOCH + 1, comm="y", bytes=NEW), op(1, 0, at=EPOCH + 1, bytes=NEW)])
    assert sizes_by_rank(rankscope, tmp_path) == all_have(NEW)


def test_a_split_file_is_one_run(rankscope, tmp_path):
    records = job(count=9)
    for first in range(0, len(records), 5):
        write(tmp_path / f"part{99 - first}", records[first : first + 5])
    stats = rankscope.stats(tmp_path)
    assert ops_by_rank(stats) == {0: 9, 1: 9} and stats["matched"] == 9 and stats["notes"] == []


def test_listing_and_choosing_by_job(rankscope, tmp_path):
    for name, start in ("first", EPOCH), ("second", EPOCH + SECOND):
        simulate(tmp_path / name, format="rsc", data=2, steps=2, job=name, start_ns=start)
    lines = rankscope("stats", "--run", "list", tmp_path).stdout.splitlines()
    assert [line.split(",")[:2] for line in lines] == [["1  job first", " 4 ranks"], ["2  job second", " 4 ranks"]]
    assert {record["job"] for record in rankscope.records("--run", "first", tmp_path)} == {"first"}
    assert "no run '3'" in rankscope("stats", "--run", 3, tmp_path, status=1).stderr


def test_inferred_numbers_that_collide_are_made_unique(rankscope, tmp_path):
    for host in "ba":
        for rank in range(2):
            who = {"type": "rank", "rank": rank, "host": host, "pid": rank, "rank_source": "communicator"}
            write(tmp_path / f"{host}{rank}", [who, op(rank, 0, comm=f"0x{host * 8}")])
    stats = rankscope.stats(tmp_path)
    assert [(rank["rank"], rank["host"]) for rank in stats["ranks"]] == [(0, "a"), (1, "a"), (2, "b"), (3, "b")]
    assert stats["matched"] == 2 and "2 ranks had the same number" in stats["notes"][0]


def test_an_export_beside_its_source_is_not_counted_twice(rankscope, tmp_path):
    truth = simulate(tmp_path, format="rsc", data=2, steps=2)
    rankscope("export", "-o", tmp_path / "all.ndjson", tmp_path)
    rankscope("export", "--format", "chrome", "-o", tmp_path / "all.json", tmp_path)
    (tmp_path / "rank1.rsc").unlink()
    stats = rankscope.stats(tmp_path)
    assert sum(ops_by_rank(stats).values()) == truth["ops"] and len(stats["ranks"]) == 4
    assert not any("runs" in note for note in stats["notes"])


def test_the_richer_source_is_taken_unless_another_is_chosen(rankscope, traces):
    folder = traces / "gloo-4rank-slow-rank"
    stats = rankscope.stats(folder)
    assert set(ops_by_rank(stats).values()) == {10} and "using its PyTorch traces" in stats["notes"][0]
    assert set(ops_by_rank(rankscope.stats("--source", "flight-json", folder)).values()) == {19}
    assert "has no CoMMA" in rankscope("stats", "--source", "comma", folder, status=1).stderr


def test_dumps_of_both_forms_complete_each_other(rankscope, traces, tmp_path):
    for form, ranks in ("json", "[012]"), ("pickle", "[23]"):
        for path in (traces / "hang-gloo-absent-rank" / form).glob(f"*_{ranks}*"):
            shutil.copy(path, tmp_path / f"{form}_{path.name}")
    assert ops_by_rank(rankscope.stats(tmp_path)) == {0: 7, 1: 6, 2: 7, 3: 7}


@pytest.mark.parametrize(
    "names", [("gloo-4rank-slow-rank", "gloo-4rank-no-fault"), ("inspector-straggler", "inspector-straggler-verbose")]
)
def test_real_runs_poured_into_one_folder(rankscope, traces, tmp_path, names):
    for name in names:
        for path in (path for path in (traces / name).rglob("*") if path.is_file()):
            shutil.copy(path, tmp_path / f"{name}-{path.name}")
    apart = [rankscope.stats(traces / name)["ranks"] for name in names]
    together = [rankscope.stats("--run", run, tmp_path)["ranks"] for run in (1, 2)]
    assert together in (apart, apart[::-1])


def test_too_many_runs_are_refused(rankscope, tmp_path):
    path = write(tmp_path / "a", [op(0, 0, pid=pid) for pid in range(4097)])
    assert "more than 4096 runs" in rankscope("stats", path, status=1).stderr


def test_a_trace_that_lost_its_base_time_stays_in_its_run(rankscope, traces, tmp_path):
    whole, cut = sorted((traces / "nvidia-2rank-llama-coalesced").iterdir())
    shutil.copy(whole, tmp_path)
    text = gzip.decompress(cut.read_bytes())
    (tmp_path / "cut").write_bytes(text[: text.rindex(b'"baseTimeNanoseconds"')])
    assert rankscope.stats(tmp_path)["matched"] == 19
