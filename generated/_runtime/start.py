"""Makes `import _runtime` mean this folder. A script runs it before its other imports.

A plain import would fail in a script that is loaded by its path, and two generated
folders in one process would share whichever runtime came first.
"""

import gc
import importlib.util
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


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


def import_keras(folder: Path) -> None:
    """Its many objects all stay, so searching them for garbage would waste two seconds of a run."""
    collects = gc.isenabled()
    gc.disable()
    try:
        importlib.import_module("_runtime.io.quiet").import_quietly("keras")
    finally:
        if collects:
            gc.enable()
    # Where another program imports the script, that one's objects must stay collectable.
    program = getattr(sys.modules["__main__"], "__file__", None)
    if program and folder.parent in Path(program).resolve().parents[:2]:
        gc.freeze()


bind_runtime(FOLDER)
import_keras(FOLDER)
