"""A built spec in the current folder, and ways to run its scripts."""

import csv
import json
import linecache
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from itertools import islice
from pathlib import Path

import keras
import numpy as np
import pytest

import tpugen
from tests.scripts.datasets import tf
from tpugen.scripts import load, rehearse, write_files
from tpugen.templates.runtime.export.formats import export_obstacle
from tpugen.templates.runtime.flags import DeviceFlags

BACKEND = keras.backend.backend()
needs_tensorflow = pytest.mark.skipif(tf is None, reason="TensorFlow is not installed")
needs_exports = pytest.mark.skipif(bool(export_obstacle()), reason=export_obstacle() or "")


def jax_only(test):
    """It runs in the second pass alone."""
    return pytest.mark.both_backends(pytest.mark.skipif(BACKEND != "jax", reason="this is JAX's")(test))


def on_backend(text, backend):
    if backend == "tensorflow" or "backend =" in text:
        return text
    setting = 'strategy {\nbackend = "jax"\n'
    return text.replace("strategy {\n", setting) if "strategy {\n" in text else f"{text}\n{setting}}}\n"


def add_callback(script, callback):
    """Every phase of the script gets it, ahead of its own."""

    class Run(script.Run):
        def loop(self, model, batches, *, callbacks=(), **options):
            return super().loop(model, batches, callbacks=[callback, *callbacks], **options)

    script.Run = Run


class Project:
    def __init__(self, text, name="job", backend=BACKEND, runtime="copy"):
        Path(f"{name}.tpuspec").write_text(on_backend(text, backend), encoding="utf-8")
        self.folder, self.run = Path("generated", name).absolute(), Path("runs", name)
        files = tpugen.build(f"{name}.tpuspec", runtime=runtime)
        write_files(self.folder, files)
        linecache.clearcache()  # or AutoGraph would read an earlier script of this name
        for file in files:
            sys.modules.pop(file.removesuffix(".py"), None)

    @cached_property
    def script(self):
        return load(self.folder / "train.py")

    @cached_property
    def infer_script(self):
        return load(self.folder / "infer.py")

    def train(self, *flags):
        if tf:  # or a plain script's collectives would clash with those of an earlier test in this process
            tf.distribute.MirroredStrategy._collective_key_base += 1000
        self.script.main(list(map(str, flags)))
        return self

    def infer(self, *flags):
        self.infer_script.main(list(map(str, flags)))
        return self

    def train_with(self, *flags, **hooks):
        """With one more listener, whose methods these are. Each takes the run first."""
        script = load(self.folder / "train.py")
        methods = {name: staticmethod(hook) for name, hook in hooks.items()}
        listener = getattr(script, "Listener", None) or sys.modules["_runtime.training.state"].Listener
        add_callback(script, type("Hooks", (listener,), methods)())
        script.main(list(map(str, flags)))
        return self

    def stop_at(self, step, *flags):
        """Train until this step, then die with no chance to save it."""

        def die(run, logs):
            if run.step >= step:
                raise InterruptedError

        try:
            self.train_with(*flags, on_steps=die)
        except InterruptedError:
            return self
        raise AssertionError(f"the run ended before step {step}")

    def data(self):
        """The training examples, and those of validation if there are any."""
        self.fields = self.script.make_fields()
        splits = self.script.load_data(self.fields)
        return splits if isinstance(splits, tuple) else (splits,)

    def loops(self, examples=None):
        """Each phase's loop, ready for its first step. With a count, the data is that many blanks."""
        script, found = self.script, []
        if examples is None:
            splits = self.data()
        else:
            self.fields = script.make_fields()
            splits = [script.Examples("blanks", {"input": range(examples)})] * (
                len(signature(script.train).parameters) - 1
            )

        def keep(loop, step):
            loop.optimizer = loop.model.optimizer  # which the model gives up when its phase ends
            found.append(loop)

        backend = (script.Jax if BACKEND == "jax" else script.TensorFlow).connect(DeviceFlags(device="cpu"))
        rehearse(script, backend, self.fields, splits, keep)
        return found

    def batches(self):
        return self.loops()[0].run.batches

    def spawn(self, *flags, script="train.py", **options):
        command = [sys.executable, "-u", self.folder / script, *map(str, flags)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)

    def execute(self, *flags, **options):
        process = self.spawn(*flags, **options)
        output = process.communicate(timeout=900)[0]
        assert process.returncode == 0, output
        return output

    def json(self, name, run=None):
        return json.loads(Path(run or self.run, f"{name}.json").read_text())

    def model(self, run=None, name="model.keras"):
        return keras.models.load_model(Path(run or self.run, name), compile=False)

    def weights(self, run=None):
        return self.model(run).get_weights()

    def checkpoints(self):
        whole = [each.stem for each in self.run.glob("checkpoints/*.index")]
        whole += [each.parent.name for each in self.run.glob("checkpoints/*/state.json")]
        return sorted(int(name.removeprefix("ckpt-")) for name in whole)


def first_batches(batches, count=1, first_step=0):
    """As tuples of NumPy arrays."""
    module = import_module(f"tpugen.templates.runtime.backends.{BACKEND}.backend")
    backend = module.Jax if BACKEND == "jax" else module.TensorFlow
    return list(islice(backend.whole_batches(batches.recipe(), first_step), count))


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assert_weights(got, wanted, tolerance=0.0):
    """Bit for bit, unless there is a tolerance."""
    for a, b in zip(got, wanted, strict=True):
        assert np.abs(a - b).max() <= tolerance


def save_arrays(name="data.npz", count=100, shape=(8, 8, 3), classes=3, **more):
    """Noisy images whose brightness tells their class."""
    random = np.random.RandomState(0)
    y = random.randint(0, classes, count + 37)
    x = (random.randint(0, 128, (len(y), *shape)).T + y * (120 // classes)).T.astype("uint8")
    arrays = {"x_train": x[:count], "y_train": y[:count], "x_test": x[count:], "y_test": y[count:]} | more
    np.savez(name, **arrays)
    return arrays


ARRAYS = (
    'source = npz("data.npz"); validation = npz("data.npz", x="x_test", y="y_test"); '
    "shape = (8, 8, 3); classes = 3; rescale = 1 / 255; batch = 16"
)


def peak_megabytes(job, *flags):
    """Through a small process, as a child's peak starts at its parent's."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    said = subprocess.check_output(
        [sys.executable, "-c", measure, sys.executable, job.folder / "train.py", *flags], text=True
    )
    return int(said.split()[-1]) / 1024


HUB_MARKS = [
    pytest.mark.hub,
    pytest.mark.skipif(
        not find_spec("keras_hub"), reason="KerasHub needs an environment of its own: run `make test-hub`"
    ),
]


def needs_hub(test):
    for mark in HUB_MARKS:
        test = mark(test)
    return test


# These are long, and shorter tests hold the same claims. So CI takes turns among them.
in_turn = pytest.mark.ci_takes(2, rotating=True, among="long")
