"""A new user's commands."""

import contextlib
import io
from pathlib import Path

from tpugen.cli import main as command_line
from tpugen.scripts import load


def run_from_init(*flags: str) -> None:
    """Drafts first.tpuspec, trains it, and writes its predictions of the test rows to guesses.csv."""
    with contextlib.redirect_stdout(io.StringIO()):
        command_line(["init", "first", *flags], standalone_mode=False)
        command_line(["build", "first.tpuspec"], standalone_mode=False)
        load(Path("generated/first/train.py").absolute()).main([])
        load(Path("generated/first/infer.py").absolute()).main(["--output", "guesses.csv"])
