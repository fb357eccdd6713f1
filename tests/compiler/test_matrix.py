"""Every combination is refused with a reason, or gives scripts that lint clean."""

import subprocess
import sys
from pathlib import Path

import black

import tpugen
from tests.matrix import OWN_SOURCE, cases, text_of
from tests.specs import ROOT


def test_every_combination_is_refused_or_lints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN_SOURCE)
    accepted, refused = cases()
    print(f"RESULT matrix: {len(accepted)} accepted, {len(refused)} refused")
    for case in refused:
        assert {each.code for each in tpugen.check(text=text_of(case)).diagnostics if each.severity == "error"} <= {
            "E302",
            "E303",
            "E309",
        }
    for index, case in enumerate(accepted):
        Path(folder := f"generated/{index}").mkdir(parents=True)
        for name, text in tpugen.build(text=text_of(case)).items():
            Path(folder, name).write_text(text)
            assert (
                index % 20
                or not name.endswith(("train.py", "infer.py"))
                or black.format_str(text, mode=black.Mode()) == text
            )
    # Alone, ruff can't tell that a user's module is theirs.
    options = [
        "--config",
        ROOT / "pyproject.toml",
        "--config",
        "lint.isort.known-first-party=['own']",
        "--exclude",
        "own.py",
        "--no-cache",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *options, "generated"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[:3000]
