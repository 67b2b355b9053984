"""Every kind of record survives each format, and is cut by a selection."""

import json

import pytest

T = 1_766_630_000_000_000_000
SECOND = 1_000_000_000
OPS = [
    {"type": "op", "rank": 0, "comm": "w", "op": "barrier", "seq": i, "start_ns": T + i * SECOND, "dur_ns": 5}
    for i in range(10)
]
EARLY = [
    {"type": "gap", "rank": 0, "from_ns": T, "to_ns": T + 9, "count": 3, "cause": "overload"},
    {"type": "step", "rank": 0, "end_ns": T + 7, "number": 0},
    {"type": "step", "rank": 0, "start_ns": T + 7, "end_ns": T + 90, "number": 1},
    *(
        {"type": "compute", "rank": 0, "start_ns": T + i, "end_ns": T + i + 1, "kind": "copy", "name": f"k{i % 3}"}
        for i in range(600)
    ),
]
LATE = [
    {"type": "activity", "rank": 0, "start_ns": T, "kind": "setup", "name": "new_group", "number": 1, "members": "0-3"},
    {"type": "failure", "rank": 0, "ns": T + 9 * SECOND, "exception": "E", "message": 'é "x"\n', "stack": "a\nb"},
    {"type": "termination", "start_ns": T, "end_ns": T + 9 * SECOND, "role": "command", "pid": 7, "signal": 9},
]


def save(path, records):
    path.write_text("".join(json.dumps(record, sort_keys=True) + "\n" for record in records))
    return path


def in_order(records):
    return sorted(json.dumps(record, sort_keys=True) for record in records)


def kinds_in(rankscope, *arguments):
    return in_order(r for r in rankscope.records(*arguments, kind=None) if r["type"] not in ("op", "rank", "comm"))


@pytest.mark.parametrize("command", [("export", "--format", "ndjson"), ("export", "--format", "rsc"), ("bundle",)])
def test_every_kind_comes_back(rankscope, tmp_path, command):
    rankscope(*command, "-o", tmp_path / "copy", save(tmp_path / "job", OPS + EARLY + LATE))
    assert kinds_in(rankscope, tmp_path / "copy") == in_order(EARLY + LATE)


def test_a_selection_cuts_every_kind_and_keeps_what_has_not_ended(rankscope, tmp_path):
    job = save(tmp_path / "job", OPS + EARLY + LATE)
    assert kinds_in(rankscope, "--since", "5s", job) == in_order(LATE)
    assert kinds_in(rankscope, "--until", "5s", job) == in_order(EARLY + LATE[:1])


def test_an_activity_that_ended_replaces_its_open_record(rankscope, tmp_path):
    opened = LATE[0]
    ended = opened | {"end_ns": T + 5}
    assert kinds_in(rankscope, save(tmp_path / "ended", [*OPS, opened, ended, opened])) == in_order([ended])
    assert kinds_in(rankscope, save(tmp_path / "open", [*OPS, opened, opened])) == in_order([opened])


def test_another_tools_keys_on_an_operation_are_still_ignored(rankscope, tmp_path):
    job = save(tmp_path / "job", [op | {"status": "ok", "name": {"a": 1}, "number": [1]} for op in OPS])
    assert len(rankscope.records(job)) == len(OPS)
