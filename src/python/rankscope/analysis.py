"""Verdicts, statistics and records, for a script or a notebook.

Each function takes a path or a list of them, as the commands do. Keywords are the commands' options, such as
`since="-5m"`, `ranks=[0, 1]` or `hang_after="10s"`.
"""

from __future__ import annotations

import json
from typing import Any

from . import _library
from ._library import Error, Paths, Query
from .results import Stats, Verdict, from_json

__all__ = ["Error", "Records", "Stats", "Verdict", "operations", "records", "stats", "why"]


def members_of(answer: str) -> dict[str, Any]:
    line, text = answer.split("\n", 1)
    members = json.loads(line)
    return {**members, "json": members, "text": text.rstrip("\n")}


def why(paths: Paths, **options: object) -> Verdict:
    """Which rank made the job slow, hang or die, or that none did."""
    query = Query(paths, options)
    verdict: Verdict = from_json(Verdict, {**members_of(_library.ask("why", query)), "_query": query})
    return verdict


def stats(paths: Paths, **options: object) -> Stats:
    """Durations, bandwidth, waiting and the GPUs' time."""
    summed: Stats = from_json(Stats, members_of(_library.ask("stats", Query(paths, options))))
    return summed


class Records:
    """An Arrow stream, which pandas, Polars, DuckDB and PyArrow take as it is. Each use reads the input again."""

    def __init__(self, query: Query, record_type: str) -> None:
        self._query = query
        self._record_type = record_type

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _library.stream_capsule(self._query, self._record_type)

    def __repr__(self) -> str:
        return (
            f"<rankscope.Records of type {self._record_type!r}: give it to polars.DataFrame, DuckDB or pyarrow.table>"
        )


def records(paths: Paths, record_type: str = "op", **options: object) -> Records:
    """The records of one type, such as "step" or "activity", with the keys of their NDJSON as columns."""
    if record_type not in _library.RECORD_TYPES:
        raise Error(f"expected one of {', '.join(_library.RECORD_TYPES)}, not {record_type!r}")
    query = Query(paths, options)
    _library.ask("check", query)
    return Records(query, record_type)


def operations(paths: Paths, **options: object) -> Records:
    """Each rank's part in each operation, with the columns of `export --format csv`."""
    return records(paths, "op", **options)
