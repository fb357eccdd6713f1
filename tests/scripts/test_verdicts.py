"""What `tpugen diff` says of weights and resuming is what the real scripts do."""

import shutil

import pytest

from tests.edits import BASE, EDITS
from tpugen.templates.runtime.model.weights import load_weights


@pytest.mark.parametrize(
    "names", [list(EDITS)[::5], pytest.param(list(EDITS), marks=pytest.mark.full)], ids=["some", "all"]
)
def test_verdicts(project, capsys, names):
    project(BASE).stop_at(25).script.build_model().save_weights("old.weights.h5")
    shutil.move("runs/job", "stopped")
    for index, name in enumerate(names):
        job = project(EDITS[name].text)
        shutil.copytree("stopped", out := f"copy{index}")
        try:
            load_weights(job.script.build_model(), "old.weights.h5")
            loads = True
        except ValueError:
            loads = False
        try:
            job.train("--out", out)
            resumes = "Resuming from step 20." in capsys.readouterr().out
        except SystemExit as refusal:
            assert "has changed" in str(refusal)
            resumes = False
        assert (loads, resumes) == (EDITS[name].weights_load, EDITS[name].resumes), name
