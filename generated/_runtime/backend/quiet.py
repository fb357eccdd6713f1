"""Imports TensorFlow without its start-up chatter, unless a log level is set."""

import importlib
import os


def import_quietly() -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Some lines are written before TensorFlow has read that setting.
    errors = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        importlib.import_module("tensorflow")
    finally:
        os.dup2(errors, 2)
        os.close(errors)


if "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
    import_quietly()
