"""Every combination is refused with a reason, or gives scripts that lint clean."""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import black
import pytest

import tpugen
from tests import matrix, matrix_of_fields, matrix_of_plain, matrix_of_wholes
from tests.pairwise import pairs_of, stored_cases
from tests.specs import ROOT
from tpugen.scripts import write_files

REASONS = {matrix: {"E302", "E303", "E309"}, matrix_of_fields: {"E206", "E302", "E303", "E304", "E309", "E310"}}
REASONS |= {matrix_of_plain: {"E303", "E313"}, matrix_of_wholes: {"E303", "E309"}}
each_matrix = pytest.mark.parametrize("specs", REASONS, ids=lambda specs: specs.__name__)


@each_matrix
def test_every_pair_is_in_an_accepted_spec_or_is_refused(specs):
    accepted, refused = stored_cases(specs), stored_cases(specs, "refused")
    print(f"RESULT {specs.__name__}: {len(accepted)} accepted, {len(refused)} refused")
    left = set(pairs_of(specs.AXES)).difference(*(combinations(case.items(), 2) for case in accepted))
    assert len(left) <= len(refused) and not left.difference(*(combinations(case.items(), 2) for case in refused))
    for case in refused:
        errors = {each.code for each in specs.checked(case).diagnostics if each.severity == "error"}
        assert errors and errors <= REASONS[specs]


@pytest.mark.slow
@each_matrix
@pytest.mark.ci_takes(1, rotating=True)
def test_every_accepted_spec_lints(specs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(matrix.OWN_SOURCE)
    for index, case in enumerate(stored_cases(specs)):
        files = tpugen.build(text=specs.text_of(case), runtime=case.get("runtime"))
        write_files(Path(f"generated/{index}"), {name: text for name, text in files.items() if "/" not in name})
        for name in ("train.py", "infer.py") if index % 20 == 0 else ():
            assert black.format_str(files[name], mode=black.Mode()) == files[name]
    # Alone, ruff can't tell that a user's module is theirs.
    options = [
        "--config",
        ROOT / "pyproject.toml",
        "--config",
        "lint.isort.known-first-party=['own', '_runtime']",
        *["--ignore", "ANN"] * (specs is matrix_of_plain),  # which, like the source examples, have no annotations
        "--exclude",
        "own.py",
        "--no-cache",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *options, "generated"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[:3000]
