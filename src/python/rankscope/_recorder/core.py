"""The plugin's functions, as src/plugin/torch_api.h declares them."""

from __future__ import annotations

import ctypes
import struct
from ctypes import c_char_p, c_int, c_int32, c_int64, c_uint64, c_wchar_p, py_object
from typing import Any

from .._installation import find_library

PLUGIN = "libnccl-profiler-rankscope.so"
UNKNOWN = -1
NO_HANDLE = 0
# enum rs_fact_end
ENDED, FAILED, ENDED_UNSEEN = 1, 2, 3


# Calls through PyDLL keep the GIL, which is cheaper than letting it go. Those that may wait let it go.
_quick = ctypes.PyDLL(find_library(PLUGIN))
_waiting = ctypes.CDLL(_quick._name)


def _declare(name: str, result: Any, *arguments: Any, library: ctypes.CDLL = _quick) -> Any:
    function = library[f"rankscope_{name}"]
    function.restype = result
    function.argtypes = arguments
    return function


start = _declare("start", None, library=_waiting)
flush = _declare("flush", None, library=_waiting)
warn = _declare("warn", None, c_char_p)
end = _declare("end", None, c_uint64, c_int)
rank = _declare("rank", c_uint64, c_int32, c_int32)
group = _declare("group", c_uint64, c_char_p, c_char_p, c_int32, c_int32)
kind = _declare("kind", c_int, c_char_p)
dtype = _declare("dtype", c_int, c_char_p)
op = _declare("op", c_uint64, c_char_p)
pack_op = struct.Struct("Q6q").pack
step = _declare("step", None)
activity = _declare("activity", c_uint64, c_char_p, c_char_p, c_int64, c_char_p)
collecting = _declare("collecting", None, c_wchar_p, py_object)
failure = _declare("failure", None, c_char_p, c_char_p, c_char_p)
termination = _declare("termination", None, c_int32, c_int32, c_int32, c_int32, c_int64, c_int64)


def encoded(text: str | None) -> bytes | None:
    return None if text is None else text.encode(errors="backslashreplace")


class Activity:
    """Records its `with` block."""

    def __init__(self, kind: bytes, name: str | None = None, number: int = UNKNOWN, members: str | None = None) -> None:
        self.facts = (kind, encoded(name), number, encoded(members))

    def __enter__(self) -> None:
        self.handle = activity(*self.facts)

    def __exit__(self, exception_type: object, *_: object) -> None:
        end(self.handle, FAILED if exception_type is not None and self.facts[0] == b"setup" else ENDED)
