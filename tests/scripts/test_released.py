"""Runs that a release stored still resume and evaluate."""

import json
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from packaging.version import Version
from PIL import Image

import tpugen
from tests.scripts.project import BACKEND, assert_weights, needs_tensorflow, read_rows, tf
from tests.specs import RELEASES

FIRST, *LATER = RELEASES


def test_the_first_release_s_run_with_a_param(project, capsys):
    job = project((FIRST / "job.tpuspec").read_text())
    for name in ("stopped", "finished"):
        shutil.copytree(FIRST / name, name)
    job.train("--out", "stopped", "--rate", 0.02, "--device", "cpu", "--replicas", 1)
    assert "Resuming from step 43." in capsys.readouterr().out
    (model := job.script.build_model()).load_weights("finished/model.keras")
    assert_weights(job.weights("stopped"), model.get_weights(), 1e-4)  # CPUs round differently
    assert job.json("history", "stopped")["loss"] == pytest.approx(job.json("history", "finished")["loss"], rel=1e-4)
    report = job.infer("--run", "finished").json("report", "finished")
    assert report == pytest.approx(job.json("report", FIRST / "finished"), rel=1e-4)


def test_the_first_release_s_model_opens_whole():
    record = json.loads((FIRST / "finished/run.json").read_text())
    if Version(keras.__version__) < Version(record["versions"]["keras"]):
        pytest.skip("an older Keras can't read a newer one's layer configs")
    assert keras.models.load_model(FIRST / "finished/model.keras").count_params() == record["parameters"]["total"]


def stored_runs(releases):
    for folder in (folder for release in releases for folder in sorted(release.glob("runs/*"))):
        if ('backend = "jax"' in (folder / "job.tpuspec").read_text()) == (BACKEND == "jax"):
            yield pytest.param(folder, id=f"{folder.parts[-3]}-{folder.name}")


def draw_as_tensorflow(monkeypatch):
    """The first release's JAX runs were fed by TensorFlow. With its order and flips, they must end as they did."""
    import jax

    uniform = tf.function(tf.random.stateless_uniform, jit_compile=True)  # XLA draws other numbers

    def rows_of_epoch(recipe, epoch):
        if recipe.seed is None:
            return recipe.places()[0]
        order = tf.random.experimental.stateless_shuffle(tf.range(recipe.count), [recipe.seed, -1 - epoch])
        return order.numpy()[recipe.places()[0]]

    def draw(x, seed, count=1):
        def on_the_host(seed):
            return uniform((count, len(x)), np.asarray(seed, "int64"), -1, 1).numpy()

        return jax.pure_callback(on_the_host, jax.ShapeDtypeStruct((count, len(x)), "float32"), seed)

    monkeypatch.setattr(sys.modules["_runtime.backends.jax.loader"], "rows_of_epoch", rows_of_epoch)
    monkeypatch.setattr(sys.modules["_runtime.augment.geometry"], "draw", draw)


@needs_tensorflow
@pytest.mark.both_backends
@pytest.mark.parametrize("stored", list(stored_runs([FIRST])))
def test_each_kind_of_stopped_run_ends_as_it_would_have(project, capsys, monkeypatch, stored):
    shutil.copytree(stored, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("generated"))
    job = project((stored / "job.tpuspec").read_text())
    if BACKEND == "jax":
        job.script  # noqa: B018 (loads its runtime)
        draw_as_tensorflow(monkeypatch)
    job.train("--out", "stopped")
    said = capsys.readouterr().out
    assert "Resuming from step" in said and ("order and augmentation change from here" in said) == (BACKEND == "jax")
    (model := job.script.build_model()).load_weights("finished/model.keras")
    got, wanted = job.weights("stopped"), model.get_weights()
    if isinstance(model.layers[2], keras.layers.BatchNormalization):
        del got[1], wanted[1]  # the bias before it has no gradient but rounding, which Adam turns into steps
    assert_weights(got, wanted, 1e-4)  # CPUs round differently
    for name, values in job.json("history", "finished").items():
        assert job.json("history", "stopped")[name] == pytest.approx(values, rel=1e-4), name
    assert "is finished" in (job.train("--out", "finished") and capsys.readouterr().out)
    job.infer("--run", "finished", "--output", "new.csv")
    assert job.json("report", "finished") == pytest.approx(job.json("report", stored / "finished"), rel=1e-4)
    for new, old in zip(read_rows("new.csv"), read_rows("finished/predictions.csv"), strict=True):
        assert float(new.pop("probability")) == pytest.approx(float(old.pop("probability")), rel=1e-4)
        assert new == old


@pytest.mark.both_backends
@pytest.mark.parametrize("stored", list(stored_runs(LATER)))
def test_a_later_release_s_stopped_run_ends_as_it_would_have(project, capsys, stored):
    shutil.copytree(stored, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("generated"))
    job = project((stored / "job.tpuspec").read_text()).train("--out", "stopped")
    assert "Resuming from step 2" in capsys.readouterr().out
    for finished in (path.parent for path in Path("finished").rglob("history.json")):
        stopped = "stopped" / finished.relative_to("finished")
        (model := job.script.build_model()).load_weights(finished / "model.keras")
        assert_weights(job.weights(stopped), model.get_weights(), 1e-4)  # CPUs round differently
        for name, values in job.json("history", finished).items():
            assert job.json("history", stopped)[name] == pytest.approx(values, rel=1e-4), name
    [old] = (stored / "finished").glob("predictions*")
    job.infer("--run", "finished", "--input", *Path().glob("rows*"), "--output", new := Path(old.name))
    if old.is_dir():
        for mask in old.glob("*.png"):
            assert np.array_equal(Image.open(mask), Image.open(new / mask.name))
    else:
        pd.testing.assert_frame_equal(numbers_in(old), numbers_in(new), rtol=1e-4, atol=1e-5)


def numbers_in(path):
    """With each cell that holds an array spread over columns."""
    table = pd.read_csv(path)
    for name in [name for name in table if str(table[name][0]).startswith("[")]:
        table = table.join(pd.DataFrame([np.ravel(json.loads(cell)) for cell in table.pop(name)]).add_prefix(name))
    return table


@pytest.mark.parametrize("release", LATER, ids=lambda each: each.name)
def test_a_stored_sweep_knows_its_spec_with_any_kind_of_field(release):
    """A new setting fails this until it is in `_LATER_SETTINGS`."""
    study = pytest.importorskip("tpugen.experiments.study")
    stored = json.loads((release / "sweep_meanings.json").read_text())
    found = [study._meaning(tpugen.check("job.tpuspec", text=each["spec"]).plan) for each in stored]
    assert len(found) == 12 and found == [each["meaning"] for each in stored]


@pytest.mark.parametrize("release", LATER, ids=lambda each: each.name)
def test_a_stored_sweep_goes_on(cli, release):
    pytest.importorskip("optuna")
    shutil.copytree(release / "sweep", ".", dirs_exist_ok=True)
    before = json.loads(Path("runs/job-sweep/sweep.json").read_text())["trials"]
    cli("sweep", "job.tpuspec", "--trials", 3)  # which makes it a grid
    after = json.loads(Path("runs/job-sweep/sweep.json").read_text())["trials"]
    assert after[:2] == before and {trial["values"]["width"] for trial in after} == {"2", "3", "4"}
