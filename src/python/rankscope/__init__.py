"""rankscope says which rank made a job slow, hang or die. A program needs this module only to name its phases."""

from __future__ import annotations

import sys

# Every Python of a traced job imports this module, so it imports nothing that takes time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager

__all__ = ["phase"]


def phase(name: str) -> AbstractContextManager[None]:
    """Names a stretch of the program, as in `with rankscope.phase("eval"):`. It does nothing when tracing is off."""
    import contextlib

    if "rankscope._recorder.core" not in sys.modules:
        return contextlib.nullcontext()
    from ._recorder import core

    return core.Activity(b"phase", str(name))
