"""`explain --on`, `launch`, and cost in `diff`."""

import json
import re
from pathlib import Path

import pytest

import tpugen
from tests.specs import DIGITS, codes, plan, spec
from tpugen.plan.fingerprint import fingerprint

JAX, KEPT = 'backend = "jax"', "checkpoints = every(10 minutes)"


def wide(layers, strategy=JAX, dataset=DIGITS, on="v5e-8"):
    """With Adam, each layer after the first takes 4 GiB."""
    model = f"Flatten(); {'Dense(2 ** 14); ' * layers}Dense(classes)"
    return spec(model=model, dataset=dataset, strategy=strategy, launch=on and f'on = "{on}"')


def test_a_small_model_s_figures_by_hand():
    dataset = 'source = builtin("mnist"); rescale = 1 / 255; batch = 8192 per replica'
    found = tpugen.explain(text=spec(dataset=dataset, model="Flatten(); Dense(512); Dense(classes)"), on="v5p-8")
    cost, weights = found["cost"], 4 * (785 * 512 + 513 * 10)
    assert (cost["chips"], cost["batch"], found["steps"], cost["fits"]) == (4, 32768, 2, True)
    assert (cost["weights_bytes"], cost["optimizer_bytes"], cost["memory_bytes"]) == (weights, 2 * weights, 95 * 2**30)
    # The first layer hands no gradient on.
    assert cost["least_step_seconds"] == pytest.approx(8192 * 2 * (2 * 784 * 512 + 3 * 512 * 10) / 459e12)
    assert cost["least_run_seconds"] == 2 * cost["least_step_seconds"]


def test_a_small_batch_is_bound_by_memory_and_a_t4_has_no_bfloat16():
    assert tpugen.explain(text=wide(2), on="v5e-1")["cost"]["least_step_seconds"] == pytest.approx(2**32 / 819e9, 0.01)
    large = DIGITS.replace("64", "1024")
    wider, narrow, half = (
        tpugen.explain(text=wide(2, f'precision = "{precision}"', large, None), on="T4")["cost"]["least_step_seconds"]
        for precision in ("float32", "mixed_bfloat16", "mixed_float16")
    )
    assert wider == narrow == pytest.approx(half * 65 / 8.1)


@pytest.mark.parametrize(
    ("name", "known", "chips"),
    [
        ("v4-8", "v4-8", 4),
        ("v5litepod-16", "v5e-16", 16),
        ("tpu-v6e-1", "v6e-1", 1),
        ("a100:8", "A100:8", 8),
        ("L4:1", "L4", 1),
    ],
)
def test_names_of_machines(name, known, chips):
    cost = tpugen.explain(text=spec(), on=name)["cost"]
    assert (cost["on"], cost["chips"]) == (known, chips)


@pytest.mark.parametrize("name", ["v3-8", "v5e-12", "v4-4", "A100:0", "A100:3", "V100", "v5e", "", "v5e-٨"])
def test_an_unknown_machine_is_refused(cli, name):
    Path("a.tpuspec").write_text(spec())
    assert "--on" in cli("explain", "a.tpuspec", "--on", name, status=2)
    assert codes(spec(launch=f'on = "{name}"')) == ["E103"]


def test_what_is_not_known_is_not_guessed(cli):
    Path("a.tpuspec").write_text(spec(model='pretrained("mine.keras", output_shape=(4,)); Dense(classes)'))
    cost = json.loads(cli("explain", "a.tpuspec", "--on", "H100", "--output-format", "json"))["cost"]
    assert (cost["weights_bytes"], cost["peak_bytes"], cost["fits"]) == (None, None, None)
    assert "memory and time: unknown" in cli("explain", "a.tpuspec", "--on", "H100")


@pytest.mark.parametrize(
    ("layers", "dataset"),
    [(6, DIGITS), (2, 'source = npz("gs://b/a.npz"); shape = (8,); classes = 2; batch = 2 ** 20')],
)
def test_each_setting_that_the_warning_names_makes_it_fit(layers, dataset):
    [warning] = tpugen.check(text=wide(layers, dataset=dataset)).diagnostics
    assert warning.code == "W303" and "does not fit a v5e-8" in warning.message
    for way in warning.hint.split(", or "):
        settings = re.findall("`(.*?)`", way)
        batch = next((own for own in settings if own.startswith("batch")), "batch = 2 ** 20")
        strategy = "; ".join([JAX, *(own for own in settings if own != batch)])
        assert settings and codes(wide(layers, strategy, dataset.replace("batch = 2 ** 20", batch))) == []


def test_a_diff_says_that_a_spec_no_longer_fits(cli):
    Path("old.tpuspec").write_text(wide(2)), Path("new.tpuspec").write_text(wide(6))
    for form in ("text", "markdown"):
        said = cli("diff", "old.tpuspec", "new.tpuspec", "--output-format", form)
        assert "no longer fits a v5e-8" in said and "least time of a step" in said
        assert re.search(r"memory of a chip:\S* 4\.\d+ GiB -> 2\d", said)
    assert "now fits a v5e-8" in cli("diff", "new.tpuspec", "old.tpuspec")
    assert "fits" not in cli("diff", "old.tpuspec", "new.tpuspec", "--on", "H100")
    assert "cost" not in tpugen.diff(plan(wide(2, on=None)), plan(wide(6, on=None)))


@pytest.mark.parametrize(
    ("launch", "more", "wanted"),
    [
        ('on = "v5e-8"; spot = true; out = "gs://b/r"', {"save": KEPT}, []),
        ('on = "v5e-8"; spot = true; out = "gs://b/r"', {}, ["E303"]),
        ('on = "v5e-8"; spot = true', {"save": KEPT}, ["E303"]),
        ('on = "v5e-8"; spot = true; out = "runs/r"', {"save": KEPT}, ["E103"]),
        ('on = "v5e-8"; out = "gs://b/r\\nrm x"', {}, ["E103"]),
        ('on = "v5e-8"; out = "s3://b/r"', {}, ["E303"]),
        ('out = "gs://b/r"', {}, ["E302"]),
        ('on = "v5e-16"', {}, ["E309"]),
        ('on = "v5e-16"', {"strategy": JAX, "save": KEPT}, ["E303"]),
        ('on = "v5e-128"', {"strategy": JAX}, ["E307"]),
        ('on = "v5e-4"', {"strategy": "replicas = 8"}, ["E303"]),
        ('on = "T4"', {"strategy": 'device = "tpu"'}, ["E303"]),
        ('on = "v5e-8"', {"strategy": 'precision = "mixed_float16"'}, ["E303"]),
        ('on = "T4"', {"dataset": 'source = npz("a.npz"); shape = (8,); classes = 2; batch = 8'}, ["W301"]),
        ('on = "T4"', {"model": 'Flatten(); pretrained("part.keras"); Dense(classes)'}, ["N200", "W301"]),
        ('on = "T4"; out = "gs://b/r"', {"train": 'length = 1 epoch; callbacks = [CSVLogger("log.csv")]'}, ["W301"]),
        ('on = "T4"; out = "gs://b/r"', {"top": 'runtime = "none"'}, ["E313"]),
    ],
)
def test_what_a_launch_asks_of_a_spec(launch, more, wanted):
    assert codes(spec(launch=launch, **more)) == wanted


def test_a_launch_adds_one_file_and_a_run_goes_on(cli):
    assert fingerprint(plan(spec(launch='on = "L4"'))) == fingerprint(plan(spec()))
    Path("a.tpuspec").write_text(spec(launch='on = "L4"'))
    cli("build", "a.tpuspec"), cli("build", "a.tpuspec", "--check")
    job = Path("generated/a/sky.yaml")
    job.write_text((built := job.read_text()) + "num_nodes: 2\n")
    assert "hand-edited" in cli("build", "a.tpuspec", status=1)
    job.write_text(built), Path("a.tpuspec").write_text(spec())
    assert "Removed generated/a/sky.yaml" in cli("build", "a.tpuspec")


def test_a_run_does_not_resume_with_another_whole_batch_or_in_another_bucket(tmp_path):
    def blockers(batch, launch):
        dataset = f'source = builtin("digits"); batch = {batch}'
        for name, own in (("old", 'on = "v5e-4"; out = "gs://b/r"'), ("new", launch)):
            (tmp_path / f"{name}.tpuspec").write_text(spec(dataset=dataset, launch=own))
        return tpugen.diff(tmp_path / "old.tpuspec", tmp_path / "new.tpuspec")["resume_blocked_by"]

    assert blockers("16", 'on = "v5e-8"; out = "gs://b/r"') == []
    assert blockers("16 per replica", 'on = "v5e-8"; out = "gs://b/r"') == ["global batch"]
    assert blockers("16", 'on = "v5e-4"; out = "gs://c/r"') == ["launch.out"]


def test_a_large_validation_batch_must_fit_too():
    dataset = 'source = npz("a.npz"); validation = split(0.1); shape = (256, 256, 3); classes = 2; batch = 16'
    model = 'Conv2D(128, 3, padding="same"); GlobalAveragePooling2D(); Dense(2)'
    assert tpugen.explain(text=spec(dataset=dataset, model=model), on="T4")["cost"]["fits"]
    cost = tpugen.explain(text=spec(dataset=f"{dataset}; validation_batch = 1024", model=model), on="T4")["cost"]
    assert cost["peak_bytes"] > 1024 * 256 * 256 * 128 * 4
    assert cost["advice"] == ["It would fit with no `validation_batch`."]


def test_a_plain_spec_is_not_told_to_divide_its_weights():
    text = spec('runtime = "none"', model="Flatten(); Dense(40000); Dense(40000); Dense(classes)")
    [advice] = tpugen.explain(text=text, on="v5e-8")["cost"]["advice"]
    assert "sharding" not in advice and "an optimizer that keeps less" in advice


@pytest.mark.parametrize(("batch", "share"), [(64, "8"), (60, "up to 8")])
def test_a_chip_s_share_of_the_batch(cli, batch, share):
    Path("a.tpuspec").write_text(spec(dataset=DIGITS.replace("64", str(batch))))
    assert f"a batch of {batch} is {share} for each of 8" in cli("explain", "a.tpuspec", "--on", "v5e-8")
