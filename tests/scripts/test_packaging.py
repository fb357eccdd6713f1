"""The main job from a wheel and from a Git URL, and its output with tpugen gone."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.specs import ROOT


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.full)])
def test_an_installed_copy_trains_digits(tmp_path, monkeypatch, origin):
    """With -S Python skips the editable install, so it sees only the new copy and the libraries."""
    monkeypatch.chdir(tmp_path)
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    if origin == "wheel":
        for each in ("dsl", "templates"):
            shutil.copytree(ROOT / each, f"source/{each}")
        for each in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / each, "source")
        run(*pip, "wheel", *offline, "./source")
    run(*pip, "install", *offline, "--target", "installed", next(Path().glob("*.whl"), f"git+{ROOT.as_uri()}"))
    shutil.copy(ROOT / "specs/digits.tpuspec", ".")
    libraries = sysconfig.get_path("purelib")
    said = run(
        sys.executable,
        "-S",
        "-m",
        "tpugen",
        "run",
        "digits.tpuspec",
        env=os.environ | {"PYTHONPATH": f"installed{os.pathsep}{libraries}"},
    )
    assert float(said.rpartition("accuracy: ")[2]) > 0.95
    without = os.environ | {"PYTHONPATH": libraries}
    with pytest.raises(subprocess.CalledProcessError):
        run(sys.executable, "-S", "-c", "import tpugen", env=without)
    assert "smoke run passed" in run(sys.executable, "-S", "generated/digits/train.py", "--smoke", env=without)


def test_a_missing_extra_is_one_line(cli, monkeypatch):
    monkeypatch.setattr("tpugen.cli.messages.find_spec", lambda _: None)
    said = cli("run", ROOT / "specs/digits.tpuspec", status=2)
    assert said.count("\n") == 1 and "pip install 'tpugen[train]'" in said
