"""A long .rsc job gives the same results in windows as it does whole."""

import gzip
import json
import os
import resource
import subprocess

import pytest
from support import builds
from support.records import EPOCH, ops_by_rank
from support.simulator import simulate

SMALL = ["--window-ops", 1]
SHAPE = {"format": "rsc", "tensor": 2, "pipeline": 2, "data": 2, "microbatches": 4, "steps": 16, "host_prefix": "h"}


def in_any_order(records):
    return sorted(map(json.dumps, records))


@pytest.mark.parametrize(
    "options",
    [
        {"data": 4, "clock_spread": "5s"},
        {"data": 4, "clock_spread": "5s", "world_reduce": False, "renumber": True},
        {"gaps": True, "fault": "dead_rank", "onset": 14},
    ],
)
def test_no_operation_or_match_is_lost(rankscope, tmp_path, options):
    simulate(tmp_path, **SHAPE | options)
    assert rankscope.stats(*SMALL, tmp_path) == rankscope.stats(tmp_path)


def test_export_goes_window_by_window(rankscope, tmp_path):
    simulate(tmp_path, **SHAPE, fault="never_started", onset=14)
    whole, windowed = rankscope.records(tmp_path, kind=None), rankscope.records(*SMALL, tmp_path, kind=None)
    assert windowed != whole and in_any_order(windowed) == in_any_order(whole)


@pytest.mark.parametrize("fault", ["late_device", "never_started"])
def test_the_verdict_is_the_same(rankscope, tmp_path, fault):
    truth = simulate(tmp_path, **SHAPE | {"steps": 30, "data": 4}, fault=fault, clock_spread="5s")
    answer = rankscope.why(*SMALL, tmp_path)
    assert (answer["verdict"], answer["culprits"]) == (truth["verdict"], truth["culprits"])


def test_a_selection_and_compressed_files_among_the_rest(rankscope, tmp_path):
    simulate(tmp_path, **SHAPE)
    selection = ["--since", "+1s", "--until", "-1s", "--ranks", "1-6"]
    expected = rankscope.stats(*selection, tmp_path)
    (tmp_path / "rank3.rsc").write_bytes(gzip.compress((tmp_path / "rank3.rsc").read_bytes()))
    assert rankscope.stats(*SMALL, *selection, tmp_path) == expected and min(ops_by_rank(expected).values()) > 512


def test_more_files_than_descriptors(rankscope, tmp_path):
    truth = simulate(tmp_path, format="rsc", tensor=8, data=16, steps=2)
    result = rankscope("stats", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert result.stdout.startswith(f"{truth['ops']:,} operations on 128 ranks")


@pytest.mark.parametrize("selection", ["--since -1s", "--since +3s --until +4s", "--until +1s", "--since -121s"])
@pytest.mark.parametrize("fault", ["none", "never_started"])
def test_seeking_finds_what_reading_everything_does(rankscope, tmp_path, selection, fault):
    """A compressed file can only be read whole."""
    simulate(tmp_path / "plain", **SHAPE | {"steps": 60, "tensor": 2, "data": 1}, fault=fault, onset=58)
    (tmp_path / "packed").mkdir()
    for path in (tmp_path / "plain").iterdir():
        (tmp_path / "packed" / path.name).write_bytes(gzip.compress(path.read_bytes(), 1))
    sought, whole = (rankscope.records(*selection.split(), tmp_path / name, kind=None) for name in ("plain", "packed"))
    assert in_any_order(sought) == in_any_order(whole) and any(record["type"] == "op" for record in whole)


def test_the_number_of_cores_changes_nothing(rankscope, tmp_path):
    simulate(tmp_path, **SHAPE | {"data": 4, "steps": 24}, fault="late_device")
    one_core = {min(os.sched_getaffinity(0))}
    for command in ("stats", "why"):
        alone = rankscope(
            command, "--json", tmp_path, status=None, preexec_fn=lambda: os.sched_setaffinity(0, one_core)
        )
        assert rankscope(command, "--json", tmp_path, status=None).stdout == alone.stdout


def test_the_end_of_a_long_trace_is_found_without_reading_the_rest(rankscope, tmp_path):
    simulate(tmp_path, build=builds.RELEASE, format="rsc", tensor=1, data=2, layers=40, steps=3000)
    span = json.loads(rankscope("export", "--since", "-1s", tmp_path).stdout.splitlines()[-1])["ns"] - EPOCH
    script = '"$0" why --since "$1" "$2" >/dev/null; grep rchar /proc/$$/io'
    command = ["sh", "-c", script, builds.RELEASE.command, f"-{span // 100}ns", tmp_path]
    read = int(subprocess.check_output(command).split()[1])
    assert 0.005 < read / sum(path.stat().st_size for path in tmp_path.iterdir()) < 0.05
