"""Models move between TensorFlow and JAX, and notebooks run on both."""

import keras
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import tpugen
from tests.scripts.project import BACKEND, assert_weights, in_turn, jax_only, on_backend, read_rows
from tests.specs import spec

MODEL = "Reshape((8, 8, 1)); Conv2D(4, 3); BatchNormalization(); Reshape((6, 24)); position_embedding(); GRU(8); Dense(classes)"


@pytest.mark.parametrize(("trained", "other"), [("tensorflow", "jax"), ("jax", "tensorflow")])
@in_turn
def test_a_model_predicts_the_same_on_the_other_backend(project, trained, other):
    def run(backend, *flags, script):
        job = project(spec(model=MODEL), backend=backend)
        if backend == "jax":
            return job.execute(*flags, script=script)
        return (job.train if script == "train.py" else job.infer)(*flags)

    run(trained, script="train.py")
    tables = []
    for backend in (trained, other):
        run(backend, "--output", "out.csv", script="infer.py")
        tables.append([[float(each) for each in row.values()] for row in read_rows("out.csv")])
    np.testing.assert_allclose(*tables, atol=1e-5)


@pytest.mark.both_backends
@pytest.mark.full_on_jax
@in_turn
def test_a_notebook_runs_from_top_to_bottom(tmp_path):
    (tmp_path / "own.py").write_text("def same(x):\n    return x\n")
    text = on_backend(
        spec(
            "param rate = 0.01",
            train="length = 2 epochs; optimizer = Adam(rate)",
            augment='python("own.py:same")',
            save="checkpoints = every(1 epoch)",
        ),
        BACKEND,
    )
    notebook = nbformat.reads(tpugen.build(tmp_path / "job.tpuspec", text=text, notebook=True)["train.ipynb"], 4)
    nbformat.validate(notebook)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": elsewhere}}).execute()
    assert notebook.cells[0].outputs == []  # nothing was missing, so nothing was installed
    assert (elsewhere / "runs/job/model.keras").exists()


@jax_only
@pytest.mark.parametrize(
    ("kind", "shape", "size", "options"),
    [
        ("Conv2D", (6, 20, 21, 3), (3, 2), {"padding": "same", "strides": (2, 1)}),
        ("Conv2DTranspose", (6, 20, 21, 3), (3, 4), {"padding": "same", "strides": (2, 1)}),
        *(
            pytest.param(*case, marks=pytest.mark.full)
            for case in [
                ("Conv2D", (7, 9, 8, 2), 3, {"strides": 3}),
                ("Conv2D", (2, 40, 40, 1), (2, 3), {"padding": "same", "dilation_rate": (3, 2)}),
                *(
                    (
                        "Conv2DTranspose",
                        (3, 5, 4, 2),
                        size,
                        {"padding": padding, "strides": strides, "use_bias": size != (1, 2)},
                    )
                    for size in [(1, 2), (3, 4), (5, 6)]
                    for strides in [(1, 2), (2, 3), (3, 1), 4]
                    for padding in ("same", "valid")
                ),
            ]
        ),
    ],
)
def test_a_cpu_s_kernel_gradient_is_xla_s(kind, shape, size, options):
    import jax

    from tpugen.templates.runtime.backends.jax.convolutions import quick_kernel_gradients

    model = keras.Sequential(
        [keras.Input(shape[1:]), getattr(keras.layers, kind)(4, size, activation="tanh", **options)]
    )
    given = [own.value for own in model.weights], np.float32(np.random.RandomState(0).randn(*shape))

    def slopes():
        def loss(weights, x):
            return (model.stateless_call(weights, [], x)[0] ** 3).mean()

        traced = jax.jit(jax.grad(loss, (0, 1))).trace(*given)
        return "scan" in str(traced.jaxpr), jax.tree.leaves(traced.lower().compile()(*given))

    with quick_kernel_gradients(model):
        is_ours, ours = slopes()
    is_still_ours, theirs = slopes()
    assert is_ours and not is_still_ours
    assert_weights(ours, theirs, 1e-6)
