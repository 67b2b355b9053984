"""The library that the command is made of, as src/api/api.h declares it."""

from __future__ import annotations

import ctypes
import itertools
import os
from collections.abc import Iterable, Mapping
from ctypes import POINTER, c_bool, c_char_p, c_int, c_void_p
from typing import Any, Union

from ._installation import find_library

Path = Union[str, "os.PathLike[str]"]
Paths = Union[Path, Iterable[Path]]

CAPSULE_NAME = b"arrow_array_stream"


class Error(Exception):
    """The input or an option is bad. The message is the one that the command would print."""

    __module__ = "rankscope"


def c_list(texts: Iterable[Path]) -> Any:
    encoded = [os.fsencode(text) for text in texts]
    if any(b"\0" in text for text in encoded):
        raise Error("a path or an option has a null character")
    return (c_char_p * (len(encoded) + 1))(*encoded)


def typed(value: object) -> str:
    """As it would be typed on the command line."""
    return ",".join(map(str, value)) if isinstance(value, (list, tuple, range, set)) else str(value)


def anchored(path: Path) -> str:
    """A result reads its input again when it is shown or streamed, and the directory may have changed by then."""
    text = os.fsdecode(path)
    return text if "://" in text else os.path.abspath(text)


class Query(ctypes.Structure):
    _fields_ = (("paths", POINTER(c_char_p)), ("options", POINTER(c_char_p)))

    def __init__(self, paths: Paths, options: Mapping[str, object]) -> None:
        listed = [paths] if isinstance(paths, (str, bytes, os.PathLike)) else paths
        pairs = [(name.replace("_", "-"), typed(value)) for name, value in options.items() if value is not None]
        super().__init__(c_list(map(anchored, listed)), c_list(itertools.chain.from_iterable(pairs)))


def declare(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    function = library[name]
    function.restype = result
    function.argtypes = arguments
    return function


_native = ctypes.CDLL(find_library("librankscope.so"))
_ask = declare(_native, "rankscope_ask", c_bool, c_char_p, POINTER(Query), POINTER(c_char_p))
_free = declare(_native, "rankscope_free", None, c_void_p)
_record_type = declare(_native, "rankscope_record_type", c_char_p, c_int)
_stream = declare(_native, "rankscope_stream", c_void_p, POINTER(Query), c_int)
_new_capsule = declare(ctypes.pythonapi, "PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_native.rankscope_open_capsules_with(ctypes.pythonapi.PyCapsule_GetPointer)

RECORD_TYPES = [name.decode() for name in itertools.takewhile(bool, map(_record_type, itertools.count()))]


def ask(question: str, query: Query) -> str:
    answer = c_char_p()
    succeeded = _ask(question.encode(), query, answer)
    if answer.value is None:
        raise MemoryError
    text = answer.value.decode(errors="replace")
    _free(answer)
    if not succeeded:
        raise Error(text)
    return text


def stream_capsule(query: Query, record_type: str) -> object:
    stream = _stream(query, RECORD_TYPES.index(record_type))
    if stream is None:
        raise MemoryError
    return _new_capsule(stream, CAPSULE_NAME, _native.rankscope_drop_capsule)
