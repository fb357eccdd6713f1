"""`train.py --self-test` passes where a machine trains rightly, and names the part where it does not."""

import re
from pathlib import Path

import keras
import pytest

from tests.scripts.faulty_kernels import on_a_tpu_s_attention_kernel
from tests.scripts.made_up import on_a_small_batch, write_data_for
from tests.scripts.project import ARRAYS, BACKEND, jax_only, save_arrays, tf
from tests.scripts.test_jax_processes import finished, team_job
from tests.scripts.tiny_language import chat_spec, made_up_chats, write_model, write_rows
from tests.specs import ROOT, spec

both, full = pytest.mark.both_backends, pytest.mark.full
PARTS = ("layers", "losses", "gradients", "new weights", "checkpoint in --out")
SMALL = 'Flatten(); Dense(16, activation="tanh"); BatchNormalization(); Dropout(0.2); Dense(classes)'
CONVOLVING = "Conv2D(4, 3); BatchNormalization(); ReLU(); Flatten(); Dense(classes)"


def results_in(said):
    return dict(re.findall(r"^\| (\S.*?) +\| (ok|FAILED) ", said, re.MULTILINE))


def failed_parts(job, capsys, *flags):
    with pytest.raises(SystemExit, match="The self-test failed") as stop:
        job.train("--self-test", *flags)
    said = capsys.readouterr().out
    parts = [part for part, result in results_in(said).items() if result == "FAILED"]
    assert ", ".join(parts) in str(stop.value)
    return parts, said


@both
@pytest.mark.parametrize(
    ("model", "train", "strategy"),
    [
        (SMALL, 'loop = "custom"', ""),
        pytest.param(CONVOLVING, "schedule = cosine(warmup=5 steps)", 'precision = "mixed_bfloat16"', marks=full),
        pytest.param(CONVOLVING, "optimizer = SGD(0.1)", "", marks=full),
        pytest.param("Reshape((8, 24)); LSTM(4, dropout=0.1); Dense(classes)", "", "", marks=full),
    ],
)
def test_it_passes_on_logical_devices_and_keeps_nothing(project, capsys, model, train, strategy):
    save_arrays()
    sections = {"augment": "random_flip()", "strategy": strategy, "save": 'best = lowest("val_loss")'}
    job = project(spec(dataset=ARRAYS, model=model, train=f"length = 9 epochs; {train}", **sections))
    job.train("--self-test", "--device", "cpu", "--replicas", 2)
    said = capsys.readouterr().out
    assert results_in(said) == dict.fromkeys(PARTS, "ok") and "ms for a step of 16 rows" in said
    assert said.endswith("The self-test passed.\n") and not Path("runs").exists()


@both
@full
def test_a_language_model_passes_and_an_earlier_run_is_left_as_it_was(project, capsys):
    write_model(), write_rows("chats.jsonl", made_up_chats(40))
    job = project(chat_spec(save="checkpoints = every(1 step)")).train()
    before = {path: path.is_file() and path.read_bytes() for path in Path("runs").rglob("*")}
    job.train("--self-test", "--fresh", "--device", "cpu", "--replicas", 2)
    assert results_in(capsys.readouterr().out) == dict.fromkeys(PARTS[1:], "ok")
    assert {path: path.is_file() and path.read_bytes() for path in Path("runs").rglob("*")} == before


@jax_only
@full
@pytest.mark.parametrize("sharding", ["none", "weights"])
def test_it_passes_on_two_processes_and_both_fail_where_out_is_not_shared(project, sharding):
    job = team_job(project, sharding=sharding)
    for said in finished(job, "--self-test"):
        assert results_in(said) == dict.fromkeys(PARTS, "ok")
    for said in finished(job, "--self-test", second=("--out", "elsewhere"), status=1):
        assert "The self-test failed: checkpoint in --out." in said
    assert not Path("runs").exists()


@jax_only
def test_keras_s_faulty_attention_kernel_is_named(project, capsys):
    """As if a later Keras had a way past the scripts' guard."""
    Path("own.py").write_text(
        "import keras\n\n\nclass Attend(keras.Layer):\n    def call(self, x):\n"
        "        return keras.ops.dot_product_attention(x, x, x)\n"
    )
    save_arrays(shape=(16, 16))
    dataset = 'source = npz("data.npz"); shape = (16, 16); classes = 3; standardize = true; batch = 16'
    model = (
        'Reshape((128, 1, 2)); Dense(8); python("own.py:Attend", output_shape=(128, 1, 8)); Flatten(); Dense(classes)'
    )
    job = project(spec(dataset=dataset, model=model))
    _ = job.script  # which sets its guard as it is loaded
    with on_a_tpu_s_attention_kernel():
        parts, said = failed_parts(job, capsys)
    assert parts[0] == "layers" and "the values of attend (Attend) differ" in said


@both
@pytest.mark.full_on_jax
def test_a_gradient_that_is_not_summed_over_the_replicas_is_named(project, capsys, monkeypatch):
    job = project(spec())
    if BACKEND == "jax":  # only the first replica's rows have a slope

        def first_share(self, losses, batch):
            counts = keras.ops.arange(len(losses)) < len(losses) // self.backend.replicas
            return keras.ops.mean(keras.ops.where(counts, losses, keras.ops.stop_gradient(losses)))

        monkeypatch.setattr(job.script.Run.loop_type, "share_of_mean", first_share)
    else:
        assert tf
        monkeypatch.setattr(keras.optimizers.Optimizer.__mro__[1], "_all_reduce_sum_gradients", lambda _, pairs: pairs)
    parts, _ = failed_parts(job, capsys, "--device", "cpu", "--replicas", 2)
    assert "gradients" in parts and "layers" not in parts


@both
@full
def test_an_update_is_compared_though_it_comes_after_several_steps(project, capsys):
    job = project(spec(train="length = 1 epoch; optimizer = SGD(0.1, gradient_accumulation_steps=4)"))
    job.train("--self-test", "--device", "cpu", "--replicas", 2)
    assert results_in(capsys.readouterr().out) == dict.fromkeys(PARTS, "ok")


@full
def test_a_loss_that_is_not_finite_is_named(project, capsys):
    parts, said = failed_parts(project(spec(model="Flatten(); Dense(16); x = ops.log(x); Dense(classes)")), capsys)
    assert parts[0] == "losses" and "not finite even on the CPU" in said and "gradients" not in said


def test_an_out_that_cannot_be_written_is_named(project, capsys):
    Path("taken").write_text("mine")
    parts, said = failed_parts(project(spec()), capsys, "--out", "taken/run")
    assert parts == ["checkpoint in --out"] and "taken/run" in said and Path("taken").read_text() == "mine"


@full
def test_the_speed_is_a_share_of_a_known_chip_s_peak(project, capsys, monkeypatch):
    job = project(spec(model="Flatten(); Dense(2048); Dense(2048); Dense(classes)"))
    monkeypatch.setattr(job.script.TensorFlow, "chip_mark", lambda _: "Tesla T4")
    job.train("--self-test")
    found = re.search(r"([\d.]+) ms for a step of 64 rows.* ([\d.]+)% of the T4's peak", capsys.readouterr().out)
    flops = 64 * 2 * (2 * 64 * 2048 + 3 * 2048 * 2048 + 3 * 2048 * 10)
    assert float(found[2]) == pytest.approx(100 * flops / (float(found[1]) / 1e3) / 8.1e12, abs=0.06)


@jax_only
@full
@pytest.mark.parametrize("example", ["resnet", "vit", "gan", "titanic", "translation"])
def test_a_tpu_s_rounding_is_no_fault(project, capsys, monkeypatch, example):
    """A simulation: every product takes its factors, and its slope, in bfloat16."""
    import jax

    monkeypatch.setenv("TPUGEN_DATA", ".")
    write_data_for(on_a_small_batch(path := ROOT / f"specs/{example}.tpuspec", "jax"))
    job = project(f'extends "{path}"\ndataset {{ batch = 8 }}\n')

    def rounded(x):
        is_wide = getattr(x, "dtype", None) == "float32"
        return jax.lax.reduce_precision(x, 8, 7) if is_wide else x

    with_rounded_slope = jax.custom_vjp(lambda x: x)
    with_rounded_slope.defvjp(lambda x: (x, None), lambda _, slope: (rounded(slope),))

    def rounding(product):
        def multiply(*given, **options):
            if jax.config.jax_default_device:  # which only the CPU's turn sets
                return product(*given, **options)
            return with_rounded_slope(product(*map(rounded, given), **options))

        return multiply

    for module, name in ((jax.numpy, "matmul"), (jax.numpy, "einsum"), (jax.lax, "conv_general_dilated")):
        monkeypatch.setattr(module, name, rounding(getattr(module, name)))
    monkeypatch.setattr(job.script.Jax, "connect", lambda _: job.script.Jax(jax.devices()[:2], "tpu"))
    job.train("--self-test")
    print(said := capsys.readouterr().out)
    assert float(re.search(r"gradients.* by (\S+?)[;,]", said)[1]) > 1e-4 and "The self-test passed" in said
