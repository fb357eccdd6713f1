"""Models of keras.io and tensorflow.org, restated as specs, have their published parameter counts."""

import pytest

import tpugen
from tests.specs import codes, spec

RELU = 'activation="relu"'
BINARY, SIGMOID = 'task = "binary"', 'Dense(1, activation="sigmoid")'
# name: (top level, shape, classes, model, parameters)
TUTORIALS = {
    "keras.io: simple MNIST convnet": (
        "",
        (28, 28, 1),
        10,
        f'for n in [32, 64] {{; Conv2D(n, 3, {RELU}); MaxPooling2D(); }}; Flatten(); Dropout(0.5); Dense(classes, activation="softmax")',
        34_826,
    ),
    "keras.io: bidirectional LSTM on IMDB": (
        BINARY,
        (200,),
        None,
        f"Embedding(20_000, 128); Bidirectional(LSTM(64, return_sequences=true)); Bidirectional(LSTM(64)); {SIGMOID}",
        2_757_761,
    ),
    "keras.io: timeseries classification with a transformer": (
        "",
        (500, 1),
        2,
        "repeat 4 {; skip = x; MultiHeadAttention(4, 256, dropout=0.25)(x, x); Dropout(0.25); LayerNormalization(); skip = Add()([x, skip]); "
        f"Conv1D(4, 1, {RELU})(skip); Dropout(0.25); Conv1D(1, 1); LayerNormalization(); Add()([x, skip]); }}; "
        f'GlobalAveragePooling1D(data_format="channels_first"); Dense(128, {RELU}); Dropout(0.4); Dense(classes, activation="softmax")',
        93_130,
    ),
    "keras.io: convolutional autoencoder for denoising": (
        'task = "autoencoder"',
        (28, 28, 1),
        None,
        f'repeat 2 {{; Conv2D(32, 3, padding="same", {RELU}); MaxPooling2D(padding="same"); }}; '
        f'repeat 2 {{; Conv2DTranspose(32, 3, strides=2, padding="same", {RELU}); }}; Conv2D(1, 3, padding="same", activation="sigmoid")',
        28_353,
    ),
    "keras.io: 3D image classification from CT scans": (
        BINARY,
        (128, 128, 64, 1),
        None,
        f"for n in [64, 64, 128, 256] {{; Conv3D(n, 3, {RELU}); MaxPool3D(2); BatchNormalization(); }}; "
        f"GlobalAveragePooling3D(); Dense(512, {RELU}); Dropout(0.3); {SIGMOID}",
        1_352_897,
    ),
    "keras.io: weather forecasting": ('task = "regression"', (120, 7), None, "LSTM(32); Dense(1)", 5_153),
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
    train = (
        "length = 1 epoch" + '; loss = "bce"' * ("autoencoder" in top) + '; batch_norm = "frozen"' * ("Mobile" in model)
    )
    text = spec(
        top,
        dataset=f'source = npz("data.npz"); shape = {shape}; classes = {classes}; batch = 32',
        model=model,
        train=train,
    )
    assert codes(text) == []
    assert tpugen.explain(text=text)["parameters"]["total"] == count
