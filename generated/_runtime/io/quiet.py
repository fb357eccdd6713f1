"""Imports the backend without its start-up chatter, unless a log level is set."""

import importlib
import os
from types import ModuleType

QUIET_LEVEL = "3"


def import_quietly(module: str) -> ModuleType:
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", QUIET_LEVEL) != QUIET_LEVEL:
        return importlib.import_module(module)
    # Some lines are written before TensorFlow has read that setting.
    errors = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        return importlib.import_module(module)
    finally:
        os.dup2(errors, 2)
        os.close(errors)
