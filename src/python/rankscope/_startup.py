"""Waits for the program to import PyTorch, and has the recorder attach to each module as soon as it has loaded."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# A module of PyTorch's, and the recorder's module and function that take it.
ATTACHMENTS = {
    "torch.distributed.distributed_c10d": ("setup", "attach"),
    "torch.distributed.elastic.multiprocessing.api": ("launcher", "attach"),
    "torch.multiprocessing.spawn": ("launcher", "attach_to_spawn"),
    "torch.optim.optimizer": ("training", "attach_to_optimizers"),
    "torch.utils.data.dataloader": ("training", "attach_to_loaders"),
    "torch._dynamo": ("training", "hide_from_compiler"),
}


def attach(module: ModuleType) -> None:
    recorder_module, function = ATTACHMENTS[module.__name__]
    try:
        recorder = __import__(f"rankscope._recorder.{recorder_module}", fromlist=[function])
    except (ImportError, OSError, AttributeError) as error:
        ATTACHMENTS.clear()
        print(f"rankscope: warning: cannot load the PyTorch recorder, so it is off: {error}", file=sys.stderr)
    else:
        getattr(recorder, function)(module)


class Finder:
    """Finds nothing itself. It lets the other finders do so, and follows the loader that they choose."""

    # Another finder of this kind may ask them all again, and the recorder must attach only once.
    is_asking = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ATTACHMENTS or self.is_asking or self not in sys.meta_path:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        self.is_asking = True
        try:
            spec = next((spec for spec in specs if spec is not None), None)
        finally:
            self.is_asking = False
        if spec is not None and spec.loader is not None:
            spec.loader = Loader(spec)  # type: ignore[assignment]
        return spec


class Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self.spec = spec
        self.loader = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert self.loader is not None
        module.__loader__ = self.spec.loader = self.loader
        self.loader.exec_module(module)
        if module.__name__ in ATTACHMENTS:
            attach(module)


if os.environ.get("RANKSCOPE_TORCH", "").lower() == "on" and os.environ.get("RANKSCOPE_LEVEL", "").lower() != "off":
    sys.meta_path.insert(0, Finder())
