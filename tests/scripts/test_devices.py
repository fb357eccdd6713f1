"""Choosing a device. No test here has a TPU, and none may ask the network for one."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from tests.scripts.project import BACKEND, tf
from tests.scripts.tpu import pretend_tpu, replica_counts
from tests.specs import DIGITS, spec
from tpugen.templates.runtime.backends.hardware import has_tpu_chips


@pytest.mark.parametrize("loop", ["fit", "custom"])
def test_both_loops_trace_under_the_real_tpu_strategy(project, loop):
    dataset = DIGITS + '; last_batch = "keep"' * (loop == "custom")
    model = "Reshape((8, 8, 1)); Conv2D(4, 3); BatchNormalization(); Dropout(0.1); Flatten(); Dense(classes)"
    script = project(
        spec(dataset=dataset, model=model, train=f'loop = "{loop}"; length = 1 epoch; metrics = ["accuracy"]')
    ).script
    graphs, function = [], tf.function

    def trace_only(python_function=None, **options):
        def trace(*arguments):
            graphs.append(function(python_function, **options).get_concrete_function(*arguments).graph.as_graph_def())

        name = getattr(python_function, "__name__", None)
        return trace if name in ("run_steps", "average") else function(python_function, **options)

    fields, was_soft = script.make_fields(), tf.config.get_soft_device_placement()
    backend = script.TensorFlow(tf.distribute.TPUStrategy(pretend_tpu()), "tpu")
    run = script.Run(script.training_flags([], "out"), backend, fields, script.SPEC)
    tf.config.set_soft_device_placement(True)
    try:
        with mock.patch("tensorflow.function", trace_only), run:
            script.train(run, *script.load_data(fields))
    finally:
        tf.config.set_soft_device_placement(was_soft)
    assert len(graphs) == 3  # training, averaging statistics, and validation
    assert all(replica_counts(graph) == [8] for graph in graphs)


@pytest.mark.both_backends
def test_with_no_tpu_the_script_stops_in_one_line(project):
    with pytest.raises(SystemExit, match=r"^No TPU found: [^\n]*$"):
        project(spec(strategy='device = "tpu"')).train()
    assert not Path("runs").exists()


def plug_in(monkeypatch, device):
    """A PCI bus with one of Google's devices."""
    Path("bus/00").mkdir(parents=True)
    Path("bus/00/vendor").write_text("0x1ae0\n")
    Path("bus/00/device").write_text(f"{device}\n")
    glob = Path.glob
    monkeypatch.setattr(Path, "glob", lambda folder, name: glob(Path("bus") if "pci" in folder.parts else folder, name))


@pytest.mark.parametrize(
    ("flags", "variables", "name"),
    [
        (["--tpu", "my-pod"], {}, "my-pod"),
        (["--tpu", "grpc://127.0.0.1:8470"], {}, "grpc://127.0.0.1:8470"),
        ([], {"COLAB_TPU_ADDR": "127.0.0.1:8470"}, "grpc://127.0.0.1:8470"),
        ([], {"TPU_NAME": "local"}, "local"),
    ],
)
def test_a_tpu_that_fails_to_start_is_never_replaced_by_the_cpu(project, monkeypatch, flags, variables, name):
    job, resolver = project(spec()), mock.Mock(side_effect=ValueError("no\nanswer"))
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", resolver)
    monkeypatch.setenv("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", "set")
    plug_in(monkeypatch, "0x0063" if name == "local" else "0x0042")
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(SystemExit, match="did not start: no answer"):
        job.train(*flags)
    resolver.assert_called_once_with(name)


@pytest.mark.parametrize(("device", "is_tpu"), [("0x0063", True), ("0x0042", False)])
def test_chips_are_told_from_googles_other_devices(project, monkeypatch, device, is_tpu):
    plug_in(monkeypatch, device)
    assert has_tpu_chips() == is_tpu


@pytest.mark.both_backends
def test_looking_for_a_tpu_opens_no_connection(project):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    command = [
        "strace",
        "-f",
        "-e",
        "trace=connect",
        "-o",
        "calls",
        sys.executable,
        project(spec()).folder / "train.py",
        "--smoke",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Device: cpu" in done.stdout
    assert "AF_INET" not in Path("calls").read_text()


@pytest.mark.full
def test_a_dilated_transposed_convolution_trains_on_any_cpu(project):
    """Only oneDNN has its kernel, and the script must turn that on by itself."""
    model = "Reshape((8, 8, 1)); Conv2DTranspose(2, 2, dilation_rate=2); Flatten(); Dense(classes)"
    variables = {name: value for name, value in os.environ.items() if name != "TF_ENABLE_ONEDNN_OPTS"}
    assert "smoke run passed" in project(spec(model=model)).execute("--smoke", env=variables)


@pytest.mark.full
def test_only_a_script_that_is_the_program_keeps_objects_from_the_collector(project):
    Path("own.py").write_text(
        "import gc\nprint('collects', gc.isenabled(), 'frozen', gc.get_freeze_count() > 0)\ndef same(x):\n    return x\n"
    )
    job = project(spec(augment='python("own.py:same")'))
    assert "collects True frozen True" in job.execute("--smoke")
    importing = f"import runpy; runpy.run_path({str(job.folder / 'train.py')!r})"
    assert "collects True frozen False" in subprocess.check_output([sys.executable, "-c", importing], text=True)


@pytest.mark.both_backends
@pytest.mark.full
def test_tensorflow_s_chatter_is_off_unless_a_level_is_set(project):
    job = project(spec())
    variables = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    del variables["CUDA_VISIBLE_DEVICES"]
    done = subprocess.run(
        [sys.executable, job.folder / "train.py"], env=variables, capture_output=True, text=True, check=True
    )
    chatter = done.stderr.splitlines()
    if tf and tf.__version__.startswith("2.19."):
        # No setting silences what that version's XLA logs on its first use.
        chatter = [line for line in chatter if not re.search(r"absl::Init|service\.cc|device_compiler\.h", line)]
    assert chatter == [] and done.stdout.startswith("Device: ")
    chatters = "oneDNN" in job.execute("--help", env=variables | {"TF_CPP_MIN_LOG_LEVEL": "0"})
    assert chatters == (BACKEND == "tensorflow")
