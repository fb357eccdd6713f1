"""What the source examples computed, and how to put one of ours in the same place."""

import json
import math

import keras
import numpy as np
import pytest

from tests.specs import ROOT
from tpugen.templates.runtime.keras_fixes.private import all_layers

# spec: (golden file, dataset, steps in a full epoch, what the variant changes)
EXAMPLES = {
    "mnist_mlp": ("mlp_cpu", "mnist", 469, ""),
    "mnist_mlp_tpu": ("mlp_cpu", "mnist", 469, ""),
    "mnist_convnet": ("mnist_cnn", "mnist", 469, ""),
    "mnist_checkpoints": ("checkpoint_cnn", "mnist", 1200, 'validation = builtin("mnist", split="test")'),
    "cifar": ("cifar_cnn10", "cifar10", 390, "batch = 16"),
    "cifar_efficientnet": ("efficientnet", "cifar10", 1563, ""),
}


def golden(name):
    return json.loads((ROOT / f"tests/golden/{EXAMPLES[name][0]}.json").read_text())


def variant(name, extra=""):
    untrained = "let pretrained = none" if name == "cifar_efficientnet" else ""
    return f"""extends "{ROOT}/specs/{name}.tpuspec"
        {untrained}
        dataset {{
          shuffle = false
          {EXAMPLES[name][3]}
        }}
        augment {{ }}
        save {{ best = none }}
        {extra}"""


def synthesize(path, trajectory):
    shape, cut = trajectory["image_shape"], trajectory["n_train"]
    count, random = cut + trajectory["n_test"], np.random.RandomState(2019)
    patterns = random.randint(0, 256, (10, *shape))
    y = random.randint(0, 10, count).astype("uint8")
    x = ((patterns[y] + random.randint(0, 256, (count, *shape))) // 2).astype("uint8")
    assert x[:cut].sum() == trajectory["x_train_sum"]
    assert y[:8].tolist() == trajectory["y_train_first"]
    y = y.reshape(-1, 1) if len(shape) == 3 else y
    np.savez(path, x_train=x[:cut], y_train=y[:cut], x_test=x[cut:], y_test=y[cut:])


def fix_weights(model, trajectory):
    kernels = [each for each in model.trainable_weights if each.ndim > 1]
    assert [list(each.shape) for each in kernels] == trajectory["kernel_shapes"]
    for seed, kernel in enumerate(kernels):
        draws = np.random.RandomState(seed).standard_normal(kernel.shape)
        kernel.assign(np.float32(draws / math.sqrt(math.prod(kernel.shape[:-1]))))
    assert kernels[0].numpy().ravel()[:3] == pytest.approx(trajectory["first_kernel_head"])
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0
    return model


def shares_of_tolerance(trajectory, losses, test_loss):
    """Each step's error, and then that of the last held-out loss."""
    if "test_batch_loss" in trajectory:  # that example averages batches, not examples
        last = np.average(trajectory["test_batch_loss"][-1], weights=[128, 16])
    else:
        last = trajectory.get("final_test_loss") or trajectory["per_epoch"]["test_loss"][-1]
    errors = np.abs(np.divide([*losses, test_loss], [*trajectory["step_loss"], last]) - 1)
    return errors / [*trajectory["rtol"]["step_loss"], trajectory["rtol"]["test_loss"]]
