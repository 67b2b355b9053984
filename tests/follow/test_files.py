"""The commands that follow a job find in a folder what the others do, or say what they leave out."""

import json
import re
import time

import pytest
from support.records import as_lines, job

LAYOUTS = {
    "array": json.dumps,
    "indented-array": lambda records: json.dumps(records, indent=2),
    "indented": lambda records: "\n".join(json.dumps(record, indent=2) for record in records),
    "run-together": lambda records: "".join(map(json.dumps, records)) + " ",
    "marked": lambda records: "\ufeff" + as_lines(records),
    "carriage-returns": lambda records: as_lines(records).replace("\n", "\r"),
}


def recent_job(count=3, **keys):
    return job(count=count, at=time.time_ns() - 60 * 10**9, **keys)


def follow(rankscope, path):
    """How many operations were found, and what was said."""
    result = rankscope("metrics", path)
    return sum(map(int, re.findall(r"^rankscope_operations_total\S* (\d+)$", result.stdout, re.M))), result.stderr


@pytest.mark.parametrize("layout", LAYOUTS)
def test_records_are_found_however_they_are_laid_out(rankscope, tmp_path, layout):
    """They take several reads, which end anywhere."""
    records = recent_job(2000, comment='}"{\\', peers=[{"peer": 0}])
    (tmp_path / "a").write_text(LAYOUTS[layout](records))
    assert follow(rankscope, tmp_path) == (4000, "")


@pytest.mark.parametrize("indent", ["", "  "])
@pytest.mark.parametrize("bad", ['{"type":"op","comm":"wor', '{"type":"op","peers":[{', "}}", "nonsense"])
def test_a_bad_line_costs_only_itself(rankscope, tmp_path, indent, bad):
    first, *rest = map(json.dumps, recent_job())
    (tmp_path / "a").write_text("".join(f"{indent}{line}\n" for line in [first, bad, *rest]))
    count, said = follow(rankscope, tmp_path)
    assert count == 6 and "skipped lines" in said
