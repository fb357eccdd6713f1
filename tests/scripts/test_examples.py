"""The example specs on real data."""

import gzip
import os
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.scripts.project import assert_weights, first_batches, read_rows, save_arrays
from tests.specs import ROOT

FASHION = Path("/usr/share/datasets/fashion-mnist")


def example(name, changes=""):
    return f'extends "{ROOT}/specs/{name}.tpuspec"\n{changes}\n'


@pytest.fixture
def small(tmp_path, monkeypatch):
    """Stands tiny synthetic data in for the built-in datasets."""
    monkeypatch.setenv("TPUGEN_DATA", str(tmp_path))
    save_arrays(tmp_path / "mnist.npz", 256, (28, 28), 10)
    return save_arrays(tmp_path / "cifar10.npz", 256, (32, 32, 3), 10)


@pytest.mark.parametrize(
    ("name", "changes", "least"),
    [
        ("mnist_mlp", "", 0.973),
        pytest.param("mnist_checkpoints", "", 0.955, marks=pytest.mark.full),
        pytest.param("mnist_convnet", "train { length = 2 epochs }", 0.95, marks=pytest.mark.full),
        pytest.param("recurrent", "train { length = 1 epoch }", 0.9, marks=pytest.mark.full),
    ],
)
def test_mnist_is_learned(project, real_data, name, changes, least):
    real_data("mnist")
    job = project(example(name, changes)).train().infer()
    report, history = job.json("report"), job.json("history")
    print(f"RESULT {name}: {report}")
    assert report["accuracy"] > least
    if "val_loss" in history:
        assert report == pytest.approx({"loss": history["val_loss"][-1], "accuracy": history["val_accuracy"][-1]})


@pytest.mark.full
def test_cifar_learns_in_two_epochs(project, real_data):
    real_data("cifar10")
    history = project(example("cifar", "train { length = 2 epochs }")).train().json("history")
    print(f"RESULT cifar: {history}")
    assert history["loss"][1] < history["loss"][0]
    assert history["accuracy"][1] > 0.3


@pytest.mark.full
def test_efficientnet_runs_an_epoch(project, real_data):
    real_data("cifar10")
    job = project(example("cifar_efficientnet", "let pretrained = none\ntrain { length = 1 epoch }")).train().infer()
    print(f"RESULT cifar_efficientnet: {job.json('history')} {job.json('report')}")
    assert list(job.json("report")) == ["accuracy", "macro_precision", "macro_recall"]
    assert all((job.run / each).exists() for each in ("preview.png", "curves.png", "best.weights.h5"))


@pytest.mark.parametrize("name", ["resnet", "recurrent", "autoencoder"])
@pytest.mark.ci_takes(1)
def test_a_smoke_run_leaves_nothing(project, small, name, capsys):
    project(example(name, "dataset { batch = 8 }")).train("--smoke")
    assert "smoke run passed" in capsys.readouterr().out
    assert not Path("runs").exists()


@pytest.mark.parametrize(("trained_on", "evaluated_on"), [(2, 1), (1, 2)])
def test_an_h5_model_moves_between_replica_counts(project, small, trained_on, evaluated_on):
    job = project(example("mnist_mlp", "train { length = 2 epochs }"))
    history = job.train("--replicas", trained_on).json("history")
    report = job.infer("--replicas", evaluated_on, "--weights", job.run / "model.h5").json("report")
    assert report == pytest.approx({"loss": history["val_loss"][-1], "accuracy": history["val_accuracy"][-1]})


def test_a_model_saved_by_tensorflow_2_0_still_scores_the_same(project, tmp_path, monkeypatch):
    if not FASHION.exists():
        pytest.skip("install Debian's dataset-fashion-mnist")
    x, y = (
        np.frombuffer(gzip.decompress((FASHION / f"t10k-{each}-ubyte.gz").read_bytes()), "uint8")
        for each in ("images-idx3", "labels-idx1")
    )
    np.savez("fashion_mnist.npz", x_test=x[16:].reshape(-1, 28, 28), y_test=y[8:])
    monkeypatch.setenv("TPUGEN_DATA", str(tmp_path))
    job = project(example("mnist_mlp", 'dataset { validation = builtin("fashion_mnist", split="test") }'))
    job.infer("--weights", ROOT / "tests/golden/mlp_saved_by_tf_2_0.h5")
    assert job.json("report")["accuracy"] == pytest.approx(0.8353, abs=1e-6)


@pytest.mark.parametrize("every", [2, pytest.param(50, marks=pytest.mark.full)])
@pytest.mark.full
def test_the_checkpoint_example_carries_on_and_keeps_five(project, small, capsys, every):
    shorter = "train { length = 40 steps }\nsave { checkpoints = every(2 steps, keep=5) }\nlog { every = 10 steps }"
    job = project(example("mnist_checkpoints", shorter if every == 2 else "")).stop_at(7 * every + 1).train()
    assert f"Resuming from step {7 * every}." in capsys.readouterr().out
    assert job.checkpoints() == [every * each for each in range(16, 21)]
    events = EventAccumulator(str(job.run / "tensorboard"), {"tensors": 0}).Reload()
    assert [each.step for each in events.Tensors("loss")] == list(range(1, 20 * every + 1))
    assert len(events.Tensors("training images")[0].tensor_proto.string_val) == 2 + 10
    np.save("new.npy", np.zeros((3, 28, 28), "uint8"))
    assert all(
        0.1 <= float(row["probability"]) <= 1
        for row in read_rows(job.infer("--input", "new.npy").run / "predictions.csv")
    )


def test_cifar_batches_are_shuffled_flipped_padded_and_cropped(project, small):
    batches = project(example("cifar")).batches()
    padded = np.pad(small["x_train"], [(0, 0), (2, 2), (2, 2), (0, 0)], "reflect")
    views = {
        image[:, ::flip][top : top + 32, left : left + 32].tobytes(): (row, flip, top, left)
        for row, image in enumerate(padded)
        for flip in (1, -1)
        for top in range(5)
        for left in range(5)
    }
    seen = []
    for x, y in first_batches(batches, 4):
        seen += [views[each.tobytes()] for each in (x * 255).round().astype("uint8")]
        assert y.tolist() == [small["y_train"][each[0]] for each in seen[-128:]]
    first, second = ([each[0] for each in epoch] for epoch in (seen[:256], seen[256:]))
    assert sorted(first) == sorted(second) == list(range(256))
    assert first != second and first != sorted(first)
    assert len({each[1:] for each in seen}) == 50
    assert len(set(seen[:256]) & set(seen[256:])) < 20


def test_pretrained_weights_are_loaded_and_inference_never_fetches_them(project, small):
    """A stand-in file takes the place of ImageNet's weights."""
    stand_in = keras.applications.EfficientNetB0(include_top=False, weights=None)
    stand_in.save_weights("imagenet.weights.h5")
    job = project(example("cifar_efficientnet"))
    with mock.patch("keras.src.utils.file_utils.get_file", return_value=os.path.abspath("imagenet.weights.h5")):
        model = job.script.build_model()
    assert_weights(model.layers[1].get_weights(), stand_in.get_weights())
    model.save_weights("best.weights.h5")
    rebuilt = job.infer_script.build_model()
    rebuilt.load_weights("best.weights.h5")
    assert_weights(rebuilt.get_weights(), model.get_weights())
    # Untrained, the features vanish with depth, so compare them near the input.
    stems = [
        keras.Model(
            each.layers[1].inputs[0], each.layers[1].get_layer("block1a_activation")._inbound_nodes[-1].outputs[0]
        )
        for each in (model, rebuilt)
    ]
    np.testing.assert_allclose(*(each(np.float32(small["x_test"])) for each in stems), rtol=1e-5)


def test_a_failed_download_is_one_line_that_names_the_way_out(project, monkeypatch, tmp_path):
    monkeypatch.delenv("TPUGEN_DATA", raising=False)
    monkeypatch.setattr(keras.datasets.mnist, "load_data", mock.Mock(side_effect=Exception("URL fetch failure")))
    with pytest.raises(SystemExit, match=r"^Could not download mnist: set TPUGEN_DATA.*\.$"):
        project(example("mnist_mlp")).train()
