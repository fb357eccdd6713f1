"""Every combination is refused with a reason, or gives scripts that lint clean."""

import subprocess
import sys
from pathlib import Path

import black

import tpugen
from tests.matrix import OWN_SOURCE, cases, text_of
from tests.specs import ROOT
from tpugen.probes.scripts import write_files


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
        form = ("copy", "shared", "inline")[index % 3]
        files = tpugen.build(text=text_of(case), runtime=form)
        write_files(Path(f"generated/{index}"), {name: text for name, text in files.items() if "/" not in name})
        for name in ("train.py", "infer.py") if index % 20 == 0 else ():
            assert black.format_str(files[name], mode=black.Mode()) == files[name]
    # Alone, ruff can't tell that a user's module is theirs.
    options = [
        "--config",
        ROOT / "pyproject.toml",
        "--config",
        "lint.isort.known-first-party=['own', '_runtime']",
        "--exclude",
        "own.py",
        "--no-cache",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *options, "generated"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[:3000]
