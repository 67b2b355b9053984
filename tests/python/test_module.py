"""The Python module, beside the command, and into the real consumers of Arrow."""

import csv
import dataclasses
import gc
import html
import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow
import pytest
from hang.test_flight_recorder import Dumps
from support.builds import DATA, RELEASE, environment

CASE = DATA / "cases" / "pytorch" / "five-steps-ddp"
MANY = 40_000


@pytest.fixture(scope="module")
def module():
    """On the optimised library, since Python cannot load a sanitized one."""
    sys.path.insert(0, str(RELEASE.plugin.parent / "python"))
    import rankscope

    sys.path.pop(0)
    return rankscope


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    """Several batches, and with `window_ops` several windows."""
    folder = tmp_path_factory.mktemp("long")
    ops = (
        {
            "type": "op",
            "rank": i % 2,
            "comm": "w",
            "op": "barrier",
            "seq": i // 2,
            "start_ns": i // 2 * 1000,
            "state": "done",
            "dur_ns": i % 7,
        }
        for i in range(MANY)
    )
    (folder / "job").write_text("".join(json.dumps(op) + "\n" for op in ops))
    RELEASE("export", "--format", "rsc", "-o", folder / "trace", folder / "job")
    return folder / "trace"


def is_part_of(typed, members):
    """Every field is a key of the JSON, with its value."""
    if dataclasses.is_dataclass(typed):
        names = [field.name for field in dataclasses.fields(typed) if field.repr]
        return all(is_part_of(getattr(typed, name), members.get(name)) for name in names)
    if isinstance(typed, list):
        return len(typed) == len(members) and all(map(is_part_of, typed, members))
    return typed == members


def test_the_verdict_is_the_commands(module):
    verdict = module.why(CASE)
    assert verdict.json == RELEASE.why(CASE) and is_part_of(verdict, verdict.json)
    assert f"{verdict}\n" == RELEASE("why", CASE, status=10).stdout
    assert (verdict.findings[0].ranks, verdict.steps.count) == (verdict.culprits, 5)


def test_a_long_range_of_ranks_is_one_range(module):
    assert module.why(CASE, ranks=range(1, 1000)).json == RELEASE.why("--ranks", "1-999", CASE)
    with pytest.raises(module.Error, match="at most 128"):
        module.why(CASE, ranks=range(0, 1000, 2))


def test_statistics_are_the_commands(module):
    stats = module.stats([str(CASE)], by=["comm", "op"], ranks=[0, 1])
    assert stats.json == RELEASE.stats("--by", "comm,op", "--ranks", "0,1", CASE) and is_part_of(stats, stats.json)
    assert [rank.rank for rank in stats.ranks] == [0, 1]


def test_a_verdict_shows_its_report_in_a_notebook(module, monkeypatch):
    monkeypatch.chdir(CASE)
    verdict = module.why(".")
    monkeypatch.chdir("/")
    page = html.unescape(verdict._repr_html_().split('srcdoc="')[1].split('"')[0])
    assert page == RELEASE("report", "-o", "-", CASE).stdout


def test_operations_have_the_columns_and_values_of_the_csv(module):
    table = pyarrow.table(module.operations(CASE))
    table.validate(full=True)
    rows = list(csv.DictReader(io.StringIO(RELEASE("export", "--format", "csv", CASE).stdout)))
    assert table.column_names == list(rows[0]) and len(table) == len(rows) > 0
    for ours, theirs in zip(table.to_pylist(), rows):
        for key, value in ours.items():
            if isinstance(value, float):
                assert value == pytest.approx(float(theirs[key]), abs=1e-6)
            else:
                assert ("" if value is None else str(value)) == theirs[key]


def test_each_consumer_gets_every_operation(module, long_job):
    ops = module.operations(long_job, window_ops=10_000)
    expected = [(rank["rank"], rank["ops"], rank["time_ns"]) for rank in RELEASE.stats(long_job)["ranks"]]
    assert duckdb.sql("SELECT rank, count(op), sum(dur_ns) FROM ops GROUP BY 1 ORDER BY 1").fetchall() == expected
    summed = polars.DataFrame(ops).group_by("rank").agg(polars.col("op").count(), polars.col("dur_ns").sum())
    assert sorted(summed.rows()) == expected
    frame = pyarrow.table(ops).to_pandas(types_mapper=pandas.ArrowDtype)
    assert list(frame.groupby("rank")["dur_ns"].agg(["count", "sum"]).itertuples(name=None)) == expected


@pytest.mark.parametrize("kind", ["step", "activity", "failure", "termination", "gap"])
def test_other_records_have_the_keys_of_their_ndjson(module, tmp_path, kind):
    lines = [
        b'{"type":"step","rank":0,"host":"a","end_ns":7,"number":0}',
        b'{"type":"activity","rank":0,"start_ns":1,"end_ns":2,"kind":"phase","name":"\xc3\xa9val"}',
        b'{"type":"failure","rank":0,"ns":8,"exception":"E"}',
        b'{"type":"termination","end_ns":9,"role":"command","signal":9}',
    ]
    (tmp_path / "job").write_bytes(b"\n".join(lines))
    rows = pyarrow.table(module.records(tmp_path, kind)).to_pylist()
    known = [{"type": kind} | {key: value for key, value in row.items() if value is not None} for row in rows]
    assert known == RELEASE.records(tmp_path, kind=kind) and len(rows) == (kind != "gap")


def test_a_stream_may_be_dropped_unread_or_half_read(module, long_job):
    ops = module.operations(long_job)
    with pytest.raises(ZeroDivisionError):
        [ops.__arrow_c_stream__(), 1 / 0]
    reader = pyarrow.RecordBatchReader.from_stream(ops)
    batch = reader.read_next_batch()
    del reader
    gc.collect()
    assert 0 < len(batch) < MANY and batch["op"][0].as_py() == "barrier"


@pytest.mark.parametrize("function", ["why", "stats", "operations"])
def test_bad_input_raises_the_commands_message(module, tmp_path, function):
    (tmp_path / "junk").write_bytes(b"\x00\x01junk")
    for paths, options, message in [
        (tmp_path / "absent", {}, "absent: No such file"),
        (tmp_path / "junk", {}, "junk"),
        ([], {}, "no path"),
        ("a\0b", {}, "null character"),
        (CASE, {"ranks": "x"}, "--ranks: expected"),
        (CASE, {"colour": 1}, "no option --colour"),
    ]:
        with pytest.raises(module.Error, match=message):
            getattr(module, function)(paths, **options)


def test_input_that_goes_bad_later_fails_the_consumer(module, tmp_path):
    (tmp_path / "job").write_text('{"type":"op","rank":0,"op":"barrier","start_ns":1}')
    ops = module.operations(tmp_path / "job")
    (tmp_path / "job").unlink()
    with pytest.raises(OSError, match="job: No such file"):
        pyarrow.table(ops)


def test_threads_do_not_disturb_each_other(module):
    with ThreadPoolExecutor(4) as pool:
        assert {verdict.text for verdict in pool.map(module.why, [CASE] * 8)} == {module.why(CASE).text}


@pytest.mark.skipif(not Path("/usr/share/i18n/locales/de_DE").exists(), reason="needs the sources of locales")
def test_a_locale_with_a_decimal_comma_changes_no_number(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma"], check=True)
    dump = Dumps(1, timing=True).call([0], state="completed", duration_ms=1.5).dump(0)
    (tmp_path / "rank_0.json").write_text(json.dumps(dump))
    program = """
import locale, sys, pyarrow, rankscope
locale.setlocale(locale.LC_NUMERIC, "comma")
print(*pyarrow.table(rankscope.operations(sys.argv[1]))["dur_ns"])
"""
    variables = environment(LOCPATH=tmp_path, PYTHONPATH=RELEASE.plugin.parent / "python")
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "rank_0.json"], env=variables)
    assert int(printed) == 1_500_000
