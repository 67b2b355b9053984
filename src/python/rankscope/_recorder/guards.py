"""Keeps the recorder's troubles, and its frames, out of the program's way."""

from __future__ import annotations

import functools
import signal
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

from . import core

Result = TypeVar("Result")


def code_of(handler: object) -> object:
    """A handler may be a function, a method, an object that can be called, or a partial of one of those."""
    function = handler.func if isinstance(handler, functools.partial) else handler
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def is_from_signal_handler(error: BaseException) -> bool:
    handlers = {code_of(signal.getsignal(number)) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def report(error: Exception) -> None:
    """Python runs a signal handler wherever it happens to be, so what one raises is the program's, and goes on."""
    if is_from_signal_handler(error):
        raise error
    core.warn(core.encoded(f"the PyTorch recorder leaves something out, because of {type(error).__name__}: {error}"))


def guarded(function: Callable[..., Result]) -> Callable[..., Result | None]:
    """Turns the function's exception into a warning and None."""

    @functools.wraps(function)
    def guard(*arguments: Any) -> Result | None:
        try:
            return function(*arguments)
        except Exception as error:
            report(error)
            return None

    return guard


def wrap(
    owner: Any, name: str, before: Callable[..., Result | None], after: Callable[[Result, BaseException | None], None]
) -> None:
    """Replaces a function or method by one that acts alike, between two of the recorder's.

    `before` gets the positional and the keyword arguments. Unless it gives None, `after` gets what it gave, and the
    exception if there was one.
    """
    original = getattr(owner, name)
    guarded_before, guarded_after = guarded(before), guarded(after)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        state = guarded_before(arguments, keywords)
        try:
            result = original(*arguments, **keywords)
        except BaseException as error:
            if state is not None:
                guarded_after(state, error)
            hide_this_frame(error)
            raise
        if state is not None:
            guarded_after(state, None)
        return result

    setattr(owner, name, wrapper)


def hide_this_frame(error: BaseException) -> None:
    """For an `except` block that ends in a bare `raise`. Before Python 3.11 the frame shows all the same."""
    if error.__traceback__ is not None:
        error.__traceback__ = error.__traceback__.tb_next
