"""Imports the backend without its start-up chatter, unless a log level is set."""

import importlib
import os
import sys
import threading
from types import ModuleType

QUIET_LEVEL = "3"
# Or a second thread would take nowhere for the place to which errors go back.
MUTING = threading.RLock()


def import_quietly(module: str) -> ModuleType:
    level = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", QUIET_LEVEL)
    if level != QUIET_LEVEL or module in sys.modules:
        return importlib.import_module(module)
    # Some lines are written before TensorFlow has read that setting.
    with MUTING, open(os.devnull, "wb") as nowhere:
        errors = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            return importlib.import_module(module)
        finally:
            os.dup2(errors, 2)
            os.close(errors)
