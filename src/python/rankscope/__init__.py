"""rankscope says which rank made a job slow, hang or die.

verdict = rankscope.why("trace")
table = polars.DataFrame(rankscope.operations("trace"))
"""

from __future__ import annotations

import sys

# Every Python of a traced job imports this module, so it imports the rest only when that is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from .analysis import Error, Records, Stats, Verdict, operations, records, stats, why

__all__ = ["Error", "Records", "Stats", "Verdict", "operations", "phase", "records", "stats", "why"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import analysis

    return getattr(analysis, name)


def __dir__() -> list[str]:
    return __all__


def phase(name: str) -> AbstractContextManager[None]:
    """Names a stretch of the program, as in `with rankscope.phase("eval"):`. It does nothing when tracing is off."""
    import contextlib

    if "rankscope._recorder.core" not in sys.modules:
        return contextlib.nullcontext()
    from ._recorder import core

    return core.Activity(b"phase", str(name))
