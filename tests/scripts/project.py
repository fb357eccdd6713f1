"""A built spec in the current folder, and ways to run its scripts."""

import csv
import json
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import keras
import numpy as np

import tpugen
from tpugen.probes.scripts import load

BACKEND = keras.backend.backend()


def on_backend(text, backend):
    if backend == "tensorflow" or "backend =" in text:
        return text
    setting = 'strategy {\nbackend = "jax"\n'
    return text.replace("strategy {\n", setting) if "strategy {\n" in text else f"{text}\n{setting}}}\n"


class Project:
    def __init__(self, text, name="job", backend=BACKEND):
        Path(f"{name}.tpuspec").write_text(on_backend(text, backend), encoding="utf-8")
        self.folder, self.run = Path("generated", name).absolute(), Path("runs", name)
        self.folder.mkdir(parents=True, exist_ok=True)
        for file, content in tpugen.build(f"{name}.tpuspec").items():
            (self.folder / file).write_text(content, encoding="utf-8")
            sys.modules.pop(file.removesuffix(".py"), None)

    @cached_property
    def script(self):
        return load(self.folder / "train.py")

    @cached_property
    def infer_script(self):
        return load(self.folder / "infer.py")

    def train(self, *flags):
        self.script.main(list(map(str, flags)))
        return self

    def infer(self, *flags):
        self.infer_script.main(list(map(str, flags)))
        return self

    def stop_at(self, step):
        """Train until this step, then die with no chance to tidy up."""
        script = load(self.folder / "train.py")
        check = script.require_finite

        def die(reached, *values):
            if reached >= step:
                raise InterruptedError
            check(reached, *values)

        script.require_finite = die
        try:
            script.main([])
        except InterruptedError:
            return self
        raise AssertionError(f"the run ended before step {step}")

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
        return sorted(int(each.stem.removeprefix("ckpt-")) for each in self.run.glob("checkpoints/*.index"))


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
