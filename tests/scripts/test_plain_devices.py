"""How a plain script chooses its devices. No test here has a TPU, and none may ask the network for one."""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.scripts.plain import each_loop
from tests.scripts.project import BACKEND, tf
from tests.scripts.tpu import pretend_tpu, replica_counts
from tests.specs import DIGITS, spec


@contextlib.contextmanager
def traced_for_a_tpu(graphs):
    """The script makes the real TPUStrategy. What it would run there is traced instead."""
    tpu, was_soft = pretend_tpu(), tf.config.get_soft_device_placement()
    extended = type(tf.distribute.TPUStrategy(tpu).extended)
    run, function = extended.tpu_run, tf.function

    def trace_step(self, step, arguments, keywords, options=None):
        if not tf.executing_eagerly():
            return run(self, step, arguments, keywords, options)
        traced = self._tpu_function_creator(step, options).get_concrete_function(arguments, keywords)
        graphs.append(traced.graph.as_graph_def())

    def trace_keras_steps(steps=None, **options):
        compiled = function(steps, **options)
        if getattr(steps, "__name__", None) not in ("one_step_on_data", "multi_step_on_iterator"):
            return compiled

        def trace(batches):
            if not tf.executing_eagerly():
                return compiled(batches)
            graphs.append(compiled.get_concrete_function(batches).graph.as_graph_def())
            logs = {"loss": tf.constant(1.0)}
            return logs if steps.__name__ == "one_step_on_data" else tf.experimental.Optional.from_value(logs)

        return trace

    tf.config.set_soft_device_placement(True)
    try:
        with (
            mock.patch.object(tf.distribute.cluster_resolver, "TPUClusterResolver", return_value=tpu),
            mock.patch.object(tf.config, "experimental_connect_to_cluster"),
            mock.patch.object(tf.tpu.experimental, "initialize_tpu_system"),
            mock.patch.object(extended, "tpu_run", trace_step),
            mock.patch("tensorflow.function", trace_keras_steps),
        ):
            yield
    finally:
        tf.config.set_soft_device_placement(was_soft)


@pytest.mark.parametrize("loop", ["fit", "custom"])
def test_both_loops_trace_under_the_real_tpu_strategy(project, loop, capsys):
    model = "Reshape((8, 8, 1)); Conv2D(4, 3); BatchNormalization(); Dropout(0.1); Flatten(); Dense(classes)"
    train = f'loop = "{loop}"; length = 1 epoch; metrics = ["accuracy"]; optimizer = SGD(global_clipnorm=1.0)'
    job = project(spec(dataset=f'{DIGITS}; last_batch = "keep"', model=model, train=train), runtime="none")
    with traced_for_a_tpu(graphs := []):
        job.train("--tpu", "local", "--smoke")
    assert "Replicas: 8" in capsys.readouterr().out
    assert all(replica_counts(graph) == [8] for graph in graphs)
    # Only a training step has a convolution's gradient.
    assert {b"Conv2DBackpropFilter" in graph.SerializeToString() for graph in graphs} == {True, False}


@pytest.mark.both_backends
def test_with_no_tpu_the_script_stops_in_one_line(project):
    with pytest.raises(SystemExit, match=r"^No TPU found: [^\n]*$"):
        project(spec(strategy='device = "tpu"'), runtime="none").train()
    assert not Path("runs").exists()


def test_a_tpu_that_fails_to_start_is_never_replaced_by_the_cpu(project, monkeypatch):
    resolver = mock.Mock(side_effect=ValueError("no answer"))
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", resolver)
    with pytest.raises(ValueError, match="no answer"):
        project(spec(), runtime="none").train("--tpu", "my-pod")
    resolver.assert_called_once_with("my-pod")


@pytest.mark.both_backends
def test_a_batch_must_divide_among_the_replicas(project):
    with pytest.raises(SystemExit, match="does not divide among 4 replicas"):
        project(spec(dataset=DIGITS.replace("64", "30")), runtime="none").train("--replicas", 4)


@pytest.mark.both_backends
def test_a_run_opens_no_connection_and_needs_nothing_of_ours(project):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    job = project(spec(), runtime="none")
    barred = ["tpugen", *["tensorflow"] * (BACKEND == "jax")]
    program = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({barred}))\n"
        f"for name in ('train', 'infer'): runpy.run_path(f'{job.folder}/{{name}}.py', run_name='__main__')"
    )
    command = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect", "-o", "calls", sys.executable, "-c", program]
    assert "loss: " in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "AF_INET" not in Path("calls").read_text() and job.json("report")["accuracy"] > 0.1


@each_loop
def test_each_replica_draws_its_own_dropout_mask(project, loop):
    """With one example on each replica, a weight moves in proportion to how many of the four kept its input."""
    np.savez("data.npz", x_train=np.ones((4, 400), "float32"), y_train=np.ones(4))
    text = spec(
        'task = "regression"',
        dataset='source = npz("data.npz"); shape = (400,); batch = 4',
        model='Dropout(0.5); Dense(1, kernel_initializer="zeros", use_bias=false)',
        train=f'loop = "{loop}"; length = 1 step; optimizer = SGD(1.0); loss = "mse"',
    )
    [kernel] = project(text, runtime="none").train("--replicas", 4).weights()
    assert set(kernel.round(4).ravel()) == {0, 1, 2, 3, 4}
