"""Makes the package `_feedshim` from its embedded sources. bridge.c runs it, and supplies these
variables."""

import sys

sources: "dict[str, str]"
exports: "dict[str, object]"
added_workers: "int | None"  # FEEDSHIM_LOADER_WORKERS; None in a process that has not used CUDA

try:
    package = sys.modules.get("_feedshim")
    if package is None:
        package = type(sys)("_feedshim")
        code = compile(sources["__init__.py"], "<feedshim>/__init__.py", "exec")  # noqa: F821
        exec(code, vars(package))
        package.start(sources, exports)  # noqa: F821
        package = sys.modules.setdefault("_feedshim", package)  # another thread may be here too
    if added_workers is not None:  # noqa: F821
        package.hook_data_loader(added_workers)  # noqa: F821
except Exception as error:  # the program runs as stock, unless its own signal handler raised this
    signals = sys.modules.get("_feedshim.signals")
    if signals and signals.is_from_signal_handler(error):
        raise
