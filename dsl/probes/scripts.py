"""Loads a plan's own train.py, so that a probe sees exactly what training will."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import api
from ..plan.plan import Plan


@contextlib.contextmanager
def built(plan: Plan) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in api.render(plan, plan.name).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        yield Path(folder)


def load(path: Path) -> Any:
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # for the user's own modules
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module
