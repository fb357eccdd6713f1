"""Models of keras.io and tensorflow.org in the short form have their published parameter counts. The gallery has more."""

import pytest

import tpugen
from tests.specs import codes, spec

RELU = 'activation="relu"'
BINARY = 'task = "binary"'
# name: (top level, shape, classes, model, parameters)
TUTORIALS = {
    "keras.io: the functional API's toy ResNet": (
        "",
        (32, 32, 3),
        10,
        f"Conv2D(32, 3, {RELU}); Conv2D(64, 3, {RELU}); MaxPooling2D(3); "
        f'repeat 2 {{; skip = x; repeat 2 {{; Conv2D(64, 3, padding="same", {RELU}); }}; Add()([x, skip]); }}; '
        f"Conv2D(64, 3, {RELU}); GlobalAveragePooling2D(); Dense(256, {RELU}); Dropout(0.5); Dense(classes)",
        223_242,
    ),
    "tensorflow.org: convolutional neural network": (
        "",
        (32, 32, 3),
        10,
        f"for n in [32, 64] {{; Conv2D(n, 3, {RELU}); MaxPooling2D(); }}; Conv2D(64, 3, {RELU}); Flatten(); Dense(64, {RELU}); Dense(classes)",
        122_570,
    ),
    "tensorflow.org: image classification": (
        "",
        (180, 180, 3),
        5,
        f'Rescaling(1 / 255); for n in [16, 32, 64] {{; Conv2D(n, 3, padding="same", {RELU}); MaxPooling2D(); }}; Flatten(); Dense(128, {RELU}); Dense(classes)',
        3_989_285,
    ),
    "tensorflow.org: transfer learning": (
        BINARY,
        (160, 160, 3),
        None,
        'preprocess_input("MobileNetV2"); MobileNetV2(include_top=false)(x, training=false); GlobalAveragePooling2D(); Dropout(0.2); Dense(1)',
        2_259_265,
    ),
}


@pytest.mark.parametrize("name", TUTORIALS)
def test_parameter_count(name):
    top, shape, classes, model, count = TUTORIALS[name]
    train = "length = 1 epoch" + '; batch_norm = "frozen"' * ("Mobile" in model)
    text = spec(
        top,
        dataset=f'source = npz("data.npz"); shape = {shape}; classes = {classes}; batch = 32',
        model=model,
        train=train,
    )
    assert codes(text) == []
    assert tpugen.explain(text=text)["parameters"]["total"] == count
