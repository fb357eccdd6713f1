"""Libraries that only some kinds of file need."""

import importlib
import sys
from typing import Any


def library_for(path: str, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        sys.exit(f"Reading {path} needs a library: pip install {package}")
