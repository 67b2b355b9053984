"""rankscope export, as CSV and in general."""

import csv
import io

import pytest
from support.records import job, op, write


def rows_of(rankscope, path):
    return list(csv.DictReader(io.StringIO(rankscope("export", "--format", "csv", path).stdout)))


def test_csv_has_the_flat_keys_of_the_records(rankscope, tmp_path):
    path = write(tmp_path / "a", [*job(), op(0, 3, end_ns=None, bytes=None)])
    filled = [{key: value for key, value in row.items() if value != ""} for row in rows_of(rankscope, path)]
    records = rankscope.records(path)
    assert filled == [{key: str(value) for key, value in record.items() if key != "type"} for record in records]


@pytest.mark.parametrize(
    ("host", "cell"),
    [
        ('a,"b";é', 'a,"b";é'),
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2,3", "'-2,3"),
        ("\t=a\r\nb", "?=a??b"),
    ],
)
def test_text_stays_text_in_a_spreadsheet(rankscope, tmp_path, host, cell):
    [row] = rows_of(rankscope, write(tmp_path / "a", [op(0, 0, host=host)]))
    assert row["host"] == cell


def test_nothing_is_overwritten_by_mistake(rankscope, tmp_path):
    path = write(tmp_path / "a", job())
    before = path.read_text()
    assert "also an input" in rankscope("export", "--format", "csv", "-o", path, path, status=2).stderr
    assert "also an input" in rankscope("export", "--format", "csv", "-o", path, tmp_path, status=1).stderr
    rankscope("export", "-o", path, tmp_path / "mistyped", status=1)
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--format", "rsc"], 2, "-o must name"),
        (["--compute", "--format", "csv"], 2, "cannot take --compute"),
        (["-o", "/dev/full"], 1, "No space"),
        (["--format", "perfetto", "-o", "/dev/null/x"], 1, "cannot write"),
    ],
)
def test_failures_are_explained(rankscope, tmp_path, arguments, status, message):
    assert message in rankscope("export", *arguments, write(tmp_path / "a", job()), status=status).stderr
