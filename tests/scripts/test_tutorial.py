"""The first guide's commands, typed into a shell."""

import os
import re
import subprocess
import sys

from tests.docs import blocks, saved_specs
from tests.scripts.project import read_rows
from tests.specs import ROOT


def without_fractions(text):
    """CPUs round differently."""
    return re.sub(r"\d+\.\d+", "N", text)


def test_the_tutorial(tmp_path):
    page = ROOT / "docs/guides/first-model.md"
    shown = saved_specs(page)
    (tmp_path / "wider.tpuspec").write_text(shown["wider.tpuspec"])
    variables = os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    done = subprocess.run(
        ["sh", "-e", "-c", "".join(blocks("sh", [page]))],
        cwd=tmp_path,
        env=variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "old weights load: no" in done.stdout and "smoke run passed" in done.stdout
    pairs = zip(read_rows(tmp_path / "wine.csv"), read_rows(tmp_path / "mine.csv"), strict=True)
    assert sum(row["target"] == guess["prediction"] for row, guess in pairs) > 170
    assert re.sub(r"(?m)^ *#.*\n", "", (tmp_path / "wine.tpuspec").read_text()).lstrip() == shown["wine.tpuspec"]
    printed = without_fractions(done.stdout).splitlines()
    for line in without_fractions("".join(blocks("text", [page]))).splitlines():
        assert line == "..." or line in printed
