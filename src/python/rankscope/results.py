"""The results of why() and stats(). Their fields are keys of the commands' JSON, all of which is in `json`."""

import dataclasses
import functools
import html
import typing
from dataclasses import dataclass, field
from typing import Any, Optional

from . import _library

REPORT_HEIGHT_PX = 800

hints_of = functools.cache(typing.get_type_hints)


@dataclass(frozen=True)
class Frame:
    file: str
    line: Optional[int]
    function: Optional[str]


@dataclass(frozen=True)
class Cause:
    kind: str
    summary: Optional[str]
    frames: list[Frame]


@dataclass(frozen=True)
class Finding:
    kind: str
    summary: str
    ranks: list[int]
    ranks_are_culprits: bool
    hosts: list[str]
    lost_ns: Optional[int]
    onset_ns: Optional[int]
    cause: Optional[Cause]
    action: str
    advice: Optional[str]
    reasons: list[str]
    evidence: dict[str, Any]


@dataclass(frozen=True)
class Coverage:
    ranks_seen: int
    ranks_expected: int
    ops: int
    dropped: int
    notes: list[str]


@dataclass(frozen=True)
class Steps:
    count: int
    median_ns: int
    source: str


@dataclass(frozen=True)
class Budget:
    total_ns: int
    work_ns: int
    transfer_ns: int
    waiting_ns: int
    unknown_ns: int


@dataclass(frozen=True)
class Verdict:
    """Prints as the command does, and shows its report in a notebook."""

    verdict: str
    summary: str
    culprits: list[int]
    suspects: list[int]
    action: str
    slowdown: Optional[float]
    steps: Optional[Steps]
    budget: Optional[Budget]
    coverage: Coverage
    findings: list[Finding]
    text: str = field(repr=False)
    json: dict[str, Any] = field(repr=False)
    _query: _library.Query = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def report(self) -> str:
        """The page that `rankscope report` writes. This reads the input again."""
        return _library.ask("report", self._query)

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's scripts and styles away from the notebook's.
        style = f"width:100%;height:{REPORT_HEIGHT_PX}px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.report())}"></iframe>'


@dataclass(frozen=True)
class GpuTime:
    compute_ns: int
    exposed_comm_ns: int
    idle_ns: int
    hidden_comm_ns: int
    other_comm_ns: int


@dataclass(frozen=True)
class RankStats:
    rank: Optional[int]
    host: Optional[str]
    device: Optional[int]
    ops: int
    time_ns: int
    wait_ns: Optional[int]
    unfinished: int
    dropped: int
    gpu: Optional[GpuTime]


@dataclass(frozen=True)
class StatsRow:
    """Of the first five fields, those that `by` does not name are None."""

    op: Optional[str]
    comm: Optional[str]
    comm_name: Optional[str]
    bytes: Optional[int]
    rank: Optional[int]
    ops: int
    time_ns: int
    wait_ns: Optional[int]
    unfinished: int
    p50_ns: Optional[int]
    p99_ns: Optional[int]
    max_ns: Optional[int]
    algbw_gbs: Optional[float]
    busbw_gbs: Optional[float]


@dataclass(frozen=True)
class Stats:
    """Prints as the command does."""

    matched: int
    ranks: list[RankStats]
    rows: list[StatsRow]
    text: str = field(repr=False)
    json: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.text)}</pre>"


def converted(annotation: Any, value: Any) -> Any:
    if value is None:
        return None
    if typing.get_origin(annotation) is typing.Union:
        return converted(typing.get_args(annotation)[0], value)
    if typing.get_origin(annotation) is list:
        return [converted(typing.get_args(annotation)[0], item) for item in value]
    return from_json(annotation, value) if dataclasses.is_dataclass(annotation) else value


def from_json(result_type: Any, members: dict[str, Any]) -> Any:
    return result_type(**{name: converted(hint, members.get(name)) for name, hint in hints_of(result_type).items()})
