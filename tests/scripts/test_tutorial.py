"""The first guide's commands, typed into a shell."""

import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.docs import blocks, save_specs, saved_specs
from tests.scripts.project import jax_only, read_rows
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


@jax_only
@pytest.mark.full
def test_the_guide_to_large_data(tmp_path):
    page = ROOT / "docs/guides/large-data.md"
    save_specs(page, tmp_path)
    for at in range(300):
        (path := tmp_path / "photos" / ("dark", "light")[at % 2] / f"{at}.jpg").parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(np.random.RandomState(at).randint(at % 2 * 150, 256, (70, 90, 3), "uint8")).save(path)
    (tmp_path / "pack.py").write_text(blocks("python3", [page])[0])
    variables = os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    commands = "python pack.py\ntpugen init --from shards\n" + "".join(blocks("sh", [page]))
    said = subprocess.check_output(["sh", "-e", "-c", commands], cwd=tmp_path, env=variables, text=True)
    assert re.search("Training (waits|does not wait) on its input", said)
    assert list(pd.read_parquet(tmp_path / "predictions.parquet").id) == [f"val{at:08}" for at in range(6)]


@pytest.mark.full
def test_the_guide_to_shipping(tmp_path):
    page = ROOT / "docs/guides/shipping.md"
    save_specs(page, tmp_path)
    variables = os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    said = subprocess.check_output(
        ["sh", "-e", "-c", "".join(blocks("sh", [page]))], cwd=tmp_path, env=variables, text=True
    )
    for line in without_fractions("".join(blocks("text", [page]))).splitlines():
        assert line == "..." or line in without_fractions(said).splitlines()
