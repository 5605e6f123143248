"""Makes the package `_feedshim` from its embedded sources. It is run, never imported: by bridge.c
in the training process, and by the unpickler in a spawned worker. Both supply the two variables."""

import sys

sources: "dict[str, str]"
bridge_address: int

try:
    if "_feedshim" not in sys.modules:
        package = sys.modules["_feedshim"] = type(sys)("_feedshim")
        code = compile(sources["__init__.py"], "<feedshim>/__init__.py", "exec")  # noqa: F821
        exec(code, vars(package))
        package.start(sources, bridge_address)  # noqa: F821
except Exception:  # the program runs as stock; Ctrl-C and sys.exit() in a handler still get out
    pass
