"""Layers for which Keras or XLA picks another kernel on a GPU."""

import numpy as np
import pandas as pd
import pytest

from tests.gpu.job import GpuJob, needs_gpu
from tests.specs import spec

pytestmark = needs_gpu
LAYERS = {
    "lstm": "LSTM(16, return_sequences=true); LSTM(16)",
    "lstm_backwards": "LSTM(16, return_sequences=true, go_backwards=true)",
    "lstm_last_backwards": "LSTM(16, go_backwards=true)",
    "lstm_both_ways": "Bidirectional(LSTM(16, return_sequences=true)); Bidirectional(LSTM(16))",
    "lstm_both_ways_dropout": "Bidirectional(LSTM(16, return_sequences=true, dropout=0.2))",
    "lstm_recurrent_dropout": "LSTM(16, return_sequences=true, recurrent_dropout=0.2)",
    "gru": "GRU(16, return_sequences=true, go_backwards=true); Bidirectional(GRU(16, return_sequences=true))",
    "attention": "Dense(32); MultiHeadAttention(2, 16)(x, x, use_causal_mask=true)",
    "flash_attention": "Dense(32); MultiHeadAttention(2, 16, flash_attention=true)(x, x, use_causal_mask=true)",
    "grouped_flash_attention": "Dense(32); GroupQueryAttention(16, 4, 2, flash_attention=true)(x, x)",
    "masked_flash_attention": "Masking(); Dense(32); MultiHeadAttention(2, 16, flash_attention=true)(x, x); "
    "GlobalAveragePooling1D()",
    "channels_first": 'Reshape((4, 8, 8)); Conv2D(2, 3, data_format="channels_first"); '
    'DepthwiseConv2D(2, data_format="channels_first"); SeparableConv2D(2, 2, data_format="channels_first")',
}
IN_16_BITS = ("lstm", "attention", "flash_attention", "grouped_flash_attention", "masked_flash_attention")
CASES = [(name, "float32") for name in LAYERS] + [(name, "mixed_bfloat16") for name in IN_16_BITS]
CASES += [("lstm", "mixed_float16"), ("attention", "mixed_float16")]


def job_of(name, precision="float32", runtime="copy"):
    dice = np.random.RandomState(0)
    x = dice.randn(64, 16, 16) * (np.arange(16) < dice.randint(4, 17, (64, 1)))[..., None]
    np.savez("data.npz", x_train=x.astype("float32"), y_train=np.arange(64) % 3)
    np.save("new.npy", x.astype("float32"))
    text = spec(
        dataset='source = npz("data.npz"); shape = (16, 16); classes = 3; batch = 16',
        model=f"{LAYERS[name]}; Flatten(); Dense(classes)",
        train="length = 8 epochs; optimizer = SGD(0.2)",
        strategy=f'backend = "jax"; precision = "{precision}"',
    )
    return GpuJob(text, runtime)


@pytest.mark.parametrize(("name", "precision"), CASES)
def test_the_gpu_takes_the_cpu_s_steps(name, precision):
    assert "The self-test passed." in job_of(name, precision).self_test()


@pytest.mark.parametrize("runtime", ["copy", "none"])
@pytest.mark.parametrize("name", ["lstm_backwards", "lstm_both_ways", "lstm_both_ways_dropout"])
def test_a_model_from_the_gpu_predicts_the_same_on_a_cpu(name, runtime):
    job = job_of(name, runtime=runtime)
    job.execute("train")
    for device in ("gpu", "cpu"):
        job.execute("infer", "--input", "new.npy", "--output", f"{device}.csv", on_gpu=device == "gpu")
    pd.testing.assert_frame_equal(pd.read_csv("gpu.csv"), pd.read_csv("cpu.csv"), atol=0.005)


@pytest.mark.parametrize("runtime", ["copy", "none"])
def test_an_lstm_trains_on_the_cpu_of_a_machine_with_a_gpu(runtime):
    said = job_of("lstm", runtime=runtime).execute("train", "--device", "cpu")
    assert "Device: cpu" in said or "on CPU" in said


def test_a_plain_lstm_trains_in_mixed_precision():
    (job := job_of("lstm", "mixed_bfloat16", "none")).execute("train")
    first, *_, last = job.json("history")["loss"]
    assert last < first
