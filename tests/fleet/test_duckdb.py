"""The manual's DuckDB statements, run as they are printed."""

import re

import duckdb
import pytest
from support import builds
from support.simulator import simulate


def test_the_manuals_statements(rankscope, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = simulate(tmp_path / "job", format="rsc", fault="late_device", data=4, steps=20)
    rankscope("export", "--format", "ndjson", "-o", "job.ndjson", "job")
    manual = (builds.ROOT / "docs/data/python.md").read_text()
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    statements = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    copied, bandwidths, waits = (database.execute(statement).fetchall() for statement in statements)

    ops = rankscope.records("job")
    assert copied == [(len(ops),)]
    assert sum(collectives for _, _, collectives, _ in bandwidths) == rankscope.stats("job")["matched"]
    _, size, _, busbw = bandwidths[0]
    assert busbw == pytest.approx(max(op["busbw_gbs"] for op in ops if op["bytes"] == size), rel=0.2)
    assert [waits[0][0]] == truth["culprits"]
