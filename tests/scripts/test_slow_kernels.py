"""No script leads TensorFlow to oneDNN's reference convolution, which is far slower. oneDNN's own log is the judge."""

import os
import re
import subprocess
import sys

import pytest

import tpugen
from tests.specs import DIGITS, spec

IMAGE, HEAD = "Reshape((8, 8, 1))", "Flatten(); Dense(classes)"
SEQUENCE = "Reshape((64, 1))"
QUICK = f"""{IMAGE}; Conv2D(4, (8, 13), padding="same"); SeparableConv2D(4, 3, strides=2); DepthwiseConv2D(3)
Conv2DTranspose(4, 4, strides=2); Reshape((-1, 4)); Conv1D(4, 13); {HEAD}"""
SLOW = {
    "wide": f"{SEQUENCE}; Conv1D(4, 14); {HEAD}",
    "higher than its map": f'{IMAGE}; Conv2D(4, 3, strides=4); Conv2D(4, 3, padding="same"); {HEAD}',
    "three sides": f"Reshape((4, 4, 4, 1)); Conv3D(4, 3); {HEAD}",
}
PREDICTING = """
import runpy, sys, numpy
print(len(runpy.run_path(sys.argv[1])["load"](sys.argv[2]).predict(numpy.zeros((1, 8, 8)))), "predicted")
"""


def logging(**more):
    return {name: value for name, value in os.environ.items() if "ONEDNN" not in name} | {"ONEDNN_VERBOSE": "1"} | more


def kernels_in(log):
    return set(re.findall(r",convolution,(\w+)", log))


def setting_of(model, dataset=DIGITS, runtime="copy"):
    script = tpugen.build(text=spec(dataset=dataset, model=model), runtime=runtime)["train.py"]
    return re.findall(r'ONEDNN_OPTS", "(\d)"', script)


def test_it_is_turned_on_only_where_every_convolution_is_quick():
    assert setting_of(QUICK) == ["1"]
    assert [setting_of(model) for model in SLOW.values()] == [[]] * len(SLOW)
    photo = f"{IMAGE}; Conv2D(3, 1); Resizing(SIDE, SIDE); BACKBONE(include_top=false, weights=none); {HEAD}"
    for name, sides in {"ResNet50": ("64", "96"), "EfficientNetB0": ("96", "224")}.items():
        assert [setting_of(photo.replace("BACKBONE", name).replace("SIDE", side)) for side in sides] == [[], ["1"]]
    for runtime in ("copy", "none"):
        assert setting_of(QUICK, re.sub(r"batch = \d+", "batch = 1", DIGITS), runtime) == ["0"]


def test_training_and_a_lone_prediction_take_quick_kernels(project):
    job = project(spec(model=QUICK, train="length = 2 steps"))
    trained = job.execute(env=logging())
    command = [sys.executable, "-c", PREDICTING, job.folder / "infer.py", job.run]
    predicted = subprocess.check_output(command, env=logging(), text=True)
    assert "1 predicted" in predicted
    for log in (trained, predicted):
        assert kernels_in(log) and "ref" not in kernels_in(log)


@pytest.mark.full
def test_a_batch_of_one_takes_none_of_them_or_is_told(project):
    job = project(spec(dataset=re.sub(r"batch = \d+", "batch = 1", DIGITS), model=QUICK))
    log = job.execute("--smoke", env=logging())
    assert not kernels_in(log) and "very slow" not in log
    assert "set TF_ENABLE_ONEDNN_OPTS=0" in job.execute("--smoke", env=logging(TF_ENABLE_ONEDNN_OPTS="1"))
