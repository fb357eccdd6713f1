"""What Keras does only on a GPU or a TPU, and what differs between its versions."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pandas as pd
import pytest

from tests.scripts.faulty_kernels import on_a_tpu_s_attention_kernel, reference_lstm
from tests.scripts.project import BACKEND, assert_weights, jax_only, read_rows, save_arrays, tf
from tests.specs import ROOT, spec
from tpugen.templates.runtime.keras_fixes.branches import keras_as_on

both = pytest.mark.both_backends
ASKS = re.compile(
    r"\.platform\b|default_backend|list_(logical|physical)_devices|\b_is_gpu_available\(|\b_cpu_only\(|\b_uses_cpu\(|_is_tpu_"
)
# Every function of Keras's that asks which device there is, and what covers it here.
BRANCHES = {
    "attention": "_can_use_flash_attention dot_product_attention",
    "recurrent layers": "_is_gpu_available cudnn_ok",
    "channels first": "_cpu_only conv depthwise_conv separable_conv",
    "a tie between 0 and -0": "_uses_cpu argmax argmin",
    "int8, which no spec has": "einsum matmul",
    "Keras's own loops and exports, which scripts do not use": "_resolve_auto_jit_compile model_supports_jit "
    "reduce_per_replica _reduce _is_tpu_multi_host _is_tpu_strategy _is_tpu_strategy_class _prefetch_numpy_iterator "
    "_get_iterator _check_device_compatible _default_platform",
    "listing devices": "list_devices _to_backend_device",
}


def test_every_branch_on_the_device_is_known():
    found, root = set(), Path(keras.__file__).parent / "src"
    for path in root.rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        if ASKS.search(text) and not {"torch", "openvino", "numpy", "testing"} & set(path.relative_to(root).parts):
            functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
            found |= {node.name for node in functions if ASKS.search(ast.unparse(node))}
    assert found - set(" ".join(BRANCHES.values()).split()) == set()


MODELS = {
    "attention": "Reshape((128, 2)); Dense(8); MultiHeadAttention(2, 4)(x, x)",
    "flash attention": "Reshape((128, 2)); Dense(8); GroupQueryAttention(4, 2, 1, flash_attention=true)(x, x)",
    "recurrent layers": "Bidirectional(LSTM(4, return_sequences=true)); GRU(4)",
    "channels first": 'Reshape((4, 8, 8)); Conv2D(2, 3, data_format="channels_first"); '
    'DepthwiseConv2D(2, data_format="channels_first"); SeparableConv2D(2, 2, data_format="channels_first")',
}


@both
@pytest.mark.parametrize(
    ("name", "platform"),
    [("attention", "tpu"), ("flash attention", "tpu"), ("recurrent layers", "gpu"), ("channels first", "gpu")],
)
@pytest.mark.ci_takes(2)
@pytest.mark.full_on_jax
def test_an_accelerator_s_branch_gives_the_cpu_s_result(project, name, platform):
    if ("attention" in name) != (BACKEND == "jax"):
        pytest.skip("Keras has this branch on the other backend")
    save_arrays(count=32, shape=(16, 16))
    dataset = 'source = npz("data.npz"); shape = (16, 16); classes = 3; standardize = true; batch = 16'
    train, strategy = 'length = 1 epoch; optimizer = SGD(0.1); metrics = ["accuracy"]', "jit = true"
    job = project(
        spec(dataset=dataset, model=f"{MODELS[name]}; Flatten(); Dense(classes)", train=train, strategy=strategy)
    )
    job.train("--out", "cpu")
    with keras_as_on(platform):
        job.train()
    assert_weights(job.weights(), job.weights("cpu"), 1e-5)


@both
def test_the_simulation_does_reach_keras_s_branches():
    x = np.float32(np.random.RandomState(0).randn(1, 128, 2, 8))
    if BACKEND == "jax":
        with on_a_tpu_s_attention_kernel():
            assert not np.allclose(
                *(keras.ops.dot_product_attention(x, x, x, flash_attention=own) for own in (None, False))
            )
    else:
        (layer := keras.layers.LSTM(4)).build((1, 128, 8))
        with keras_as_on("gpu"):
            assert "CudnnRNN" in str(tf.function(layer).get_concrete_function(x[:, :, 0]).graph.as_graph_def())


def test_exports_from_a_gpu_run_on_a_cpu_and_are_compared_without_tensor_float(project):
    job = project(spec(model="LSTM(4); Dense(classes)", train="length = 1 step")).train()
    job = project(
        spec(model="LSTM(4); Dense(classes)", train="length = 1 step", save='export = ["saved_model", "tflite"]')
    )
    connect, rounding = job.script.TensorFlow.connect, []

    def on_a_gpu(*arguments, **options):
        backend = connect(*arguments, **options)
        backend.device = "gpu"
        return backend

    def note_rounding(*_, **__):
        rounding.append(tf.config.experimental.tensor_float_32_execution_enabled())
        return True

    with (
        keras_as_on("gpu"),
        mock.patch.object(job.script.TensorFlow, "connect", on_a_gpu),
        mock.patch("numpy.allclose", note_rounding),
    ):
        job.train()
    assert (
        b"CudnnRNN" not in (job.run / "saved_model/saved_model.pb").read_bytes() and (job.run / "model.tflite").exists()
    )
    assert rounding == [False, False] and tf.config.experimental.tensor_float_32_execution_enabled()


@both
def test_a_gpu_that_cannot_be_used_is_mentioned(project, capsys, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with mock.patch("shutil.which", return_value="nvidia-smi"):
        project(spec()).train("--smoke")
    assert f"pip install '{'jax[cuda12]' if BACKEND == 'jax' else 'tensorflow[and-cuda]'}'" in capsys.readouterr().out


@both
def test_on_a_tpu_host(project, monkeypatch):
    job = project(spec())
    job.script  # noqa: B018 (loads its runtime)
    if BACKEND == "jax":
        monkeypatch.delenv("JAX_PLATFORMS")
        module = sys.modules["_runtime.backends.jax.devices"]
        with mock.patch.object(module, "has_tpu_chips", return_value=True), mock.patch("jax.config.update") as update:
            job.train("--smoke", "--device", "cpu")
        update.assert_any_call("jax_platforms", "cpu")
    else:
        monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", mock.Mock(side_effect=ValueError))
        with pytest.raises(SystemExit, match="pip install cloud-tpu-client"):
            job.train("--tpu", "my-pod")
        monkeypatch.setitem(sys.modules, "ipykernel", mock.Mock())
        monkeypatch.setattr(sys.modules["_runtime.backends.hardware"], "has_tpu_chips", lambda: True)
        with pytest.raises(SystemExit, match='only JAX reaches the TPU: set backend = "jax"'):
            job.train()


def test_an_overflow_on_any_replica_skips_the_step(project):
    y = np.zeros(32, "float32")
    y[-1] = 5000  # in the second replica's share
    np.savez("data.npz", x_train=np.ones((32, 4), "float32"), y_train=y)
    dataset, strategy = (
        'source = npz("data.npz"); shape = (4,); shuffle = false; batch = 32',
        'precision = "mixed_float16"',
    )
    job = project(
        spec(
            'task = "regression"',
            dataset=dataset,
            model='Dense(4, kernel_initializer="zeros"); Dense(1)',
            train="length = 20 steps; optimizer = SGD(1e-4)",
            strategy=strategy,
        )
    )
    assert_weights(job.train("--replicas", 2).weights(), job.train("--out", "one").weights("one"), 1e-3)
    assert np.abs(job.weights()[0]).max() > 0


@both
@pytest.mark.parametrize("replicas", [1, 2])
def test_an_activity_regularizer_is_a_mean_over_examples(project, replicas):
    np.savez("data.npz", x_train=np.ones((16, 3), "float32"), y_train=np.full(16, 3))
    model = 'Dense(1, kernel_initializer="ones", activity_regularizer=L1(0.5))'
    job = project(
        spec(
            'task = "regression"',
            dataset='source = npz("data.npz"); shape = (3,); batch = 16',
            model=model,
            train="length = 1 step",
        )
    )
    assert job.train("--replicas", replicas).json("history")["loss"] == pytest.approx([1.5])
    assert job.model().layers[-1].activity_regularizer.l1 == 0.5


@both
@pytest.mark.parametrize("loop", ["fit", "custom"])
@pytest.mark.ci_takes(1)
@pytest.mark.full_on_jax
def test_a_mask_passes_every_recurrent_layer_and_reaches_every_loss(project, loop):
    x = np.float32(np.random.RandomState(0).rand(8, 3, 2) + 0.1)
    model, found = (
        "Masking(); GRU(4, return_sequences=true); Bidirectional(LSTM(3, return_sequences=true)); Dense(2)",
        [],
    )
    for steps in (3, 7):
        np.savez("data.npz", x_train=np.pad(x, [(0, 0), (0, steps - 3), (0, 0)]))
        dataset = f'source = npz("data.npz"); validation = split(0.5); shape = ({steps}, 2); batch = 4'
        train = f'loop = "{loop}"; length = 2 steps; loss = "mse"; optimizer = SGD(0.1)'
        job = (
            project(spec('task = "autoencoder"', dataset=dataset, model=model, train=train), f"of{steps}")
            .train()
            .infer("--output", "out.csv")
        )
        history = job.json("history")
        found.append(
            [
                *history["loss"],
                *history["val_loss"],
                job.json("report")["loss"],
                *(float(row["error"]) for row in read_rows("out.csv")),
            ]
        )
    assert found[0] == pytest.approx(found[1], rel=1e-4)


@both
@pytest.mark.parametrize("replicas", [1, 2])
def test_muon_keeps_its_own_weight_decay_when_gradients_accumulate(project, replicas):
    np.savez("data.npz", x_train=np.zeros((8, 2), "float32"), y_train=np.ones(8))
    train = (
        "length = 4 steps; optimizer = Muon(0.1, weight_decay=0.5, adam_weight_decay=0, gradient_accumulation_steps=2)"
    )
    job = project(
        spec(
            'task = "regression"',
            dataset='source = npz("data.npz"); shape = (2,); batch = 4',
            model='Dense(1, bias_initializer="ones", kernel_initializer="ones")',
            train=train,
        )
    )
    kernel, bias = job.train("--replicas", replicas).weights()
    assert bias.tolist() == [1] and kernel.ravel() == pytest.approx([0.95**2] * 2)


@jax_only
@pytest.mark.parametrize("runtime", ["copy", "none"])
@pytest.mark.parametrize(
    "layer",
    ["LSTM(4, return_sequences=true, go_backwards=true)", "Bidirectional(LSTM(4, return_sequences=true, dropout=0.1))"],
)
@pytest.mark.ci_takes(2)
def test_a_backward_lstm_keeps_its_order_on_a_gpu(project, monkeypatch, layer, runtime):
    """Keras's branch for cuDNN turns its steps around once more than the CPU's does."""
    from jax.experimental import rnn

    monkeypatch.setitem(sys.modules, rnn.__name__, rnn)  # to be put back
    monkeypatch.setattr(rnn, "lstm", reference_lstm)
    np.save("new.npy", save_arrays(count=16, shape=(3, 2))["x_train"])
    dataset = 'source = npz("data.npz"); shape = (3, 2); classes = 3; standardize = true; batch = 16'
    model, train = f"{layer}; Flatten(); Dense(classes)", "length = 1 epoch; optimizer = SGD(0.5)"
    job = project(spec(dataset=dataset, model=model, train=train, strategy="replicas = 1"), runtime=runtime)
    job.train("--out", "cpu").infer("--run", "cpu", "--input", "new.npy", "--output", "cpu.csv")
    if runtime == "copy":
        monkeypatch.setattr(job.script.Jax, "device", property(lambda _: "gpu", lambda *_: None), raising=False)
    with keras_as_on("gpu"):
        sys.modules[rnn.__name__] = rnn  # each script is a process of its own
        job.train()
        sys.modules[rnn.__name__] = rnn
        job.infer("--input", "new.npy", "--output", "gpu.csv")
    assert_weights(job.weights(), job.weights("cpu"), 1e-5)
    pd.testing.assert_frame_equal(pd.read_csv("gpu.csv"), pd.read_csv("cpu.csv"), atol=1e-5)


@jax_only
@pytest.mark.parametrize(
    ("layer", "runtime"),
    [
        ("Flatten(); Reshape((8, 2, 4)); x = ops.dot_product_attention(x, x, x)", "copy"),
        ("MultiHeadAttention(2, 4)(x, x)", "none"),
    ],
)
@pytest.mark.ci_takes(1, rotating=True)
def test_no_script_reaches_the_faulty_attention_kernel(project, layer, runtime):
    np.save("new.npy", save_arrays(count=16, shape=(8, 8))["x_train"])
    dataset = 'source = npz("data.npz"); shape = (8, 8); classes = 3; standardize = true; batch = 16'
    model, train = f"{layer}; Flatten(); Dense(classes)", "length = 1 epoch; optimizer = SGD(0.5)"
    job = project(spec(dataset=dataset, model=model, train=train, strategy="replicas = 1"), runtime=runtime)
    job.train("--out", "cpu").infer("--run", "cpu", "--input", "new.npy", "--output", "cpu.csv")
    for script, flags in (("train.py", []), ("infer.py", ["--input", "new.npy", "--output", "tpu.csv"])):
        # Each is a process of its own, which has only its own guards.
        subprocess.run(
            [sys.executable, "-m", "tests.scripts.faulty_kernels", job.folder / script, *flags],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            check=True,
        )
    assert_weights(job.weights(), job.weights("cpu"), 1e-5)
    pd.testing.assert_frame_equal(pd.read_csv("tpu.csv"), pd.read_csv("cpu.csv"), atol=1e-5)
