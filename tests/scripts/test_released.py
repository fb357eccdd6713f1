"""Runs that a release stored still resume and evaluate."""

import json
import shutil

import keras
import pytest
from packaging.version import Version

from tests.scripts.project import assert_weights
from tests.specs import RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_stored_runs(project, capsys, release):
    job = project((release / "job.tpuspec").read_text())
    for name in ("stopped", "finished"):
        shutil.copytree(release / name, name)
    job.train("--out", "stopped", "--rate", 0.02, "--device", "cpu", "--replicas", 1)
    assert "Resuming from step 43." in capsys.readouterr().out
    (model := job.script.build_model()).load_weights("finished/model.keras")
    assert_weights(job.weights("stopped"), model.get_weights(), 1e-4)  # CPUs round differently
    assert job.json("history", "stopped")["loss"] == pytest.approx(job.json("history", "finished")["loss"], rel=1e-4)
    report = job.infer("--run", "finished").json("report", "finished")
    assert report == pytest.approx(job.json("report", release / "finished"), rel=1e-4)


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_stored_models_open_whole(release):
    record = json.loads((release / "finished/run.json").read_text())
    if Version(keras.__version__) < Version(record["versions"]["keras"]):
        pytest.skip("an older Keras can't read a newer one's layer configs")
    assert keras.models.load_model(release / "finished/model.keras").count_params() == record["parameters"]["total"]
