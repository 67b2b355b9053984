"""Optimizer steps and waits for the data loader."""

from __future__ import annotations

import functools
import os
import sys
from types import ModuleType
from typing import Any

from . import core
from .guards import guarded, hide_this_frame


class Steps:
    """A program may step several optimizers in one step. The first one seen marks it, or any that steps oftener."""

    def __init__(self) -> None:
        self.marker: int | None = None
        self.others: set[int] = set()

    def after_optimizer_step(self, optimizer: object, *_: object) -> None:
        if sys.modules["torch"].compiler.is_compiling():
            return
        stepped = id(optimizer)
        if self.marker in (None, stepped) or stepped in self.others:
            self.marker = stepped
            self.others.clear()
            core.step()
        else:
            self.others.add(stepped)


@guarded
def attach_to_optimizers(module: ModuleType) -> None:
    module.register_optimizer_step_post_hook(guarded(Steps().after_optimizer_step))


@guarded
def attach_to_loaders(module: ModuleType) -> None:
    original = module._BaseDataLoaderIter.__next__

    @functools.wraps(original)
    def next_batch(iterator: object) -> Any:
        handle = core.activity(b"data_loading", None, core.UNKNOWN, None)
        try:
            return original(iterator)
        except BaseException as error:
            hide_this_frame(error)
            raise
        finally:
            core.end(handle, core.ENDED)

    module._BaseDataLoaderIter.__next__ = next_batch


@guarded
def hide_from_compiler(dynamo: ModuleType) -> None:
    """torch.compile would otherwise try to compile hooks that run inside a compiled function, and warn."""
    dynamo.trace_rules.SKIP_DIRS.append(os.path.dirname(os.path.dirname(__file__)) + os.sep)
    dynamo.trace_rules._recompile_re()
