"""The DataLoader layer's way into the interpreter, where this package is called `_feedshim`.

This module runs on the main thread soon after cuInit, perhaps in the middle of an import.
So it does little: it serves the other modules from memory, and replaces DataLoader._get_iterator as
soon as the program has imported it. Everything else is loaded with the first iterator.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

TORCH_MODULE = "torch.utils.data.dataloader"

sources: dict[str, str] = {}  # by path, as in "handover/blocks.py"
bridge_address = 0  # of bridge.c's `struct bridge`; 0 in a spawned worker, which needs none
_awaits_torch = False


def _path_of(module_name: str) -> str | None:
    package, _, rest = module_name.partition(".")
    stem = rest.replace(".", "/")
    paths = (f"{stem}.py", f"{stem}/__init__.py") if package == __name__ else ()
    return next((path for path in paths if path in sources), None)


def _hide_from_compiler(code: CodeType) -> None:
    """torch.compile skips PyTorch's DataLoader, and so it should skip what stands in for that."""
    try:
        frames = sys.modules["torch._C"]._dynamo.eval_frame
        if hasattr(frames, "skip_code"):
            frames.skip_code(code)
        else:
            actions = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
            frames.set_code_exec_strategy(code, frames._FrameExecStrategy(*actions))
    except Exception:  # then compiling a loop over a loader costs time and gives warnings
        return
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _hide_from_compiler(constant)


class Importer:
    """Imports the embedded modules. It also sees every other import, so it notices PyTorch's."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if _awaits_torch:
            _hook_data_loader()
        file = _path_of(name)
        if file is None:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, origin=file, is_package=file.endswith("__init__.py"))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = str(_path_of(module.__name__))
        code = compile(sources[file], f"<feedshim>/{file}", "exec")
        _hide_from_compiler(code)
        exec(code, vars(module))

    def invalidate_caches(self) -> None:
        pass


def _hook_data_loader() -> None:
    global _awaits_torch
    loader_class = getattr(sys.modules.get(TORCH_MODULE), "DataLoader", None)
    stock = getattr(loader_class, "_get_iterator", None)
    _awaits_torch = loader_class is None
    if loader_class is None:
        return
    if stock is None:
        from .bridge import bridge

        reason = b"this PyTorch has no DataLoader._get_iterator"
        bridge.set_text(bridge.open_record(), b"left_alone", reason)
        return

    def _get_iterator(self: Any) -> Any:
        try:
            from .hooks import choose_iterator
        except Exception:  # the program has replaced sys.meta_path, or is shutting down
            return stock(self)
        return choose_iterator(self, stock)(self)

    loader_class._get_iterator = _get_iterator


def start(embedded: dict[str, str], address: int) -> None:
    global bridge_address, __path__, __spec__
    sources.update(embedded)
    bridge_address = address
    # Without a spec, each relative import here warns, and fails under `-W error`.
    __path__, __spec__ = [], ModuleSpec(__name__, None, is_package=True)
    sys.meta_path.insert(0, Importer())
    if address:
        _hook_data_loader()
