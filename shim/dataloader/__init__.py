"""The DataLoader layer's way into the interpreter, where this package is called `_feedshim`.

This module runs on the main thread soon after cuInit, perhaps in the middle of an import. So it
does little: it serves the other modules from memory, and installs hooks.py as soon as the program
has imported PyTorch's DataLoader. docs/dev/dataloader.md is the guide to the rest.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

TORCH_MODULE = "torch.utils.data.dataloader"

# Python's warnings skip frames whose file has these two words in its name. So a warning names the
# same module and line as it does without the layer's frames.
_FOLDER = "<feedshim>/importlib_bootstrap"

sources: dict[str, str] = {}  # by path, as in "transport/leases.py"
exports: dict[str, Any] = {}  # of bridge.c
_pending: list[int] = []  # the argument for hooks.install, until PyTorch has been imported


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
        if _pending:
            _install_if_imported()
        file = _path_of(name)
        if file is None:
            return None
        loader: Any = self
        return ModuleSpec(name, loader, origin=file, is_package=file.endswith("__init__.py"))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        file = str(_path_of(module.__name__))
        code = compile(sources[file], f"{_FOLDER}/{file}", "exec")
        _hide_from_compiler(code)
        exec(code, vars(module))

    def invalidate_caches(self) -> None:
        pass


def _install_if_imported() -> None:
    if hasattr(sys.modules.get(TORCH_MODULE), "_MultiProcessingDataLoaderIter"):
        added_workers = _pending.pop()
        from .signals import suppress_own

        with suppress_own(Exception):  # this may be an import of the program's
            from .hooks import install

            install(added_workers)


def start(embedded: dict[str, str], functions: dict[str, Any]) -> None:
    global __path__, __spec__
    sources.update(embedded)
    exports.update(functions)
    # Without a spec, each relative import here warns, and fails under `-W error`.
    __path__, __spec__ = [], ModuleSpec(__name__, None, is_package=True)
    sys.meta_path.insert(0, Importer())


def hook_data_loader(added_workers: int) -> None:
    _pending.append(added_workers)
    _install_if_imported()
