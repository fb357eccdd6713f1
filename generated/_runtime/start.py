"""Makes `import _runtime` mean this folder. A script runs it before its other imports.

A plain import would fail in a script that is loaded by its path, and two generated
folders in one process would share whichever runtime came first.
"""

import importlib.util
import sys
from pathlib import Path


def bind_runtime(folder: Path) -> None:
    if getattr(sys.modules.get("_runtime"), "__path__", None) == [str(folder)]:
        importlib.invalidate_caches()  # a new build may have added modules
        return
    # Earlier scripts keep their modules, as none of those imports another late.
    for name in list(sys.modules):
        if name.partition(".")[0] == "_runtime":
            del sys.modules[name]
    spec = importlib.util.spec_from_file_location("_runtime", folder / "__init__.py")
    assert spec
    sys.modules["_runtime"] = importlib.util.module_from_spec(spec)


bind_runtime(Path(__file__).resolve().parent)
importlib.import_module("_runtime.io.quiet").import_quietly("keras")
