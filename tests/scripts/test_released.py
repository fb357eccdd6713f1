"""Runs that a release stored still resume and evaluate."""

import shutil

import pytest

from tests.scripts.project import assert_weights
from tests.specs import ROOT


@pytest.mark.parametrize("release", sorted((ROOT / "tests/released").iterdir()), ids=lambda each: each.name)
def test_stored_runs(project, capsys, release):
    job = project((release / "job.tpuspec").read_text())
    for name in ("stopped", "finished"):
        shutil.copytree(release / name, name)
    job.train("--out", "stopped", "--rate", 0.02, "--device", "cpu", "--replicas", 1)
    assert "Resuming from step 43." in capsys.readouterr().out
    assert_weights(job.weights("stopped"), job.weights("finished"), 1e-4)  # CPUs round differently
    assert job.json("history", "stopped")["loss"] == pytest.approx(job.json("history", "finished")["loss"], rel=1e-4)
    report = job.infer("--run", "finished").json("report", "finished")
    assert report == pytest.approx(job.json("report", release / "finished"), rel=1e-4)
