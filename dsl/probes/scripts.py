"""Loads a plan's own train.py, so that a probe sees exactly what training will."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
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
    spec = spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # for the user's own modules
    try:
        spec.loader.exec_module(module)
    finally:
        sys.path.remove(str(path.parent))
    return module
