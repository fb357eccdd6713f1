"""`tpugen verify`, with the real TPU compiler."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest

from tests.scripts.project import BACKEND, jax_only, needs_hub
from tests.specs import ROOT, plan, spec
from tpugen.scripts import built
from tpugen.verify.tpu_types import Tpu
from tpugen.verify.verify import job_of, largest_batch

needs_libtpu = pytest.mark.skipif(not find_spec("libtpu"), reason="run `make libtpu`, on Linux x86-64")
full = pytest.mark.full


def downloads(example):
    return "pretrained(" in example.read_text() or "hf://" in example.read_text()


@needs_libtpu
@pytest.mark.parametrize(
    ("name", "tpu"),
    [
        *(
            pytest.param(each.stem, "v5e-8", marks=[] if each.stem == "digits" else [full])
            for each in sorted(ROOT.glob("specs/*.tpuspec"))
            if each.stem != "mnist_checkpoints" and not downloads(each)
        ),
        *(pytest.param("mnist_mlp_tpu", each, marks=full) for each in ("v4-8", "v5p-8", "v6e-8")),
    ],
)
def test_the_examples_fit_and_no_connection_is_made(tmp_path, name, tpu):
    watch = (
        ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect", "-o", tmp_path / "calls"]
        if shutil.which("strace")
        else []
    )
    command = [*watch, sys.executable, "-m", "tpugen", "verify", ROOT / f"specs/{name}.tpuspec", "--tpu", tpu]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print("RESULT", *done.stdout.splitlines()[:2])
    assert done.returncode == 0 and "It fits" in done.stdout and "Not covered" in done.stdout, done.stdout + done.stderr
    assert not watch or "AF_INET" not in (tmp_path / "calls").read_text()


@needs_libtpu
@pytest.mark.parametrize("backend", ["jax", pytest.param("tensorflow", marks=full)])
def test_an_oversized_batch_fails(cli, backend):
    dataset = 'source = npz("absent.npz"); shape = (4096,); classes = 2; batch = 2 ** 21 per replica'
    Path("a.tpuspec").write_text(spec(dataset=dataset, strategy=f'backend = "{backend}"'))
    assert "does not fit in the 16 GiB" in cli("verify", "a.tpuspec", "--tpu", "v5e-8", status=1)


@needs_libtpu
@full
def test_the_checkpoint_example_s_batch_needs_fewer_replicas(cli):
    example = ROOT / "specs/mnist_checkpoints.tpuspec"
    assert "50 does not divide among 8 chips" in cli("verify", example, "--tpu", "v5e-8", status=1)
    Path("two.tpuspec").write_text(f'extends "{example}"\nstrategy {{ replicas = 2 }}\n')
    said = cli("verify", "two.tpuspec", "--tpu", "v5e-8")
    assert "It fits" in said


@needs_libtpu
@full
def test_max_batch(cli):
    dataset = 'source = npz("absent.npz"); shape = (2 ** 16,); classes = 2; batch = 1024 per replica'
    Path("a.tpuspec").write_text(spec(dataset=dataset))
    said = cli("verify", "a.tpuspec", "--tpu", "v5e-1", "--max-batch")
    # The inputs alone, at 256 KiB each, fill the chip at 65,536.
    assert 30_000 < int(re.search(r"fits is ([\d,]+),", said)[1].replace(",", "")) < 65_536


@needs_libtpu
def test_an_operation_with_no_kernel_fails_at_its_line(cli):
    Path("a.tpuspec").write_text(spec(model="Reshape((8, 8, 1)); RandomRotation(0.1); Flatten(); Dense(classes)"))
    said = cli("verify", "a.tpuspec", "--tpu", "v5e-8", status=1)
    assert "`ImageProjectiveTransformV3` has no TPU kernel" in said and "a.tpuspec:9:1" in said


@needs_libtpu
@full
def test_a_model_that_outgrows_a_chip_fits_with_its_weights_divided(cli):
    model = "Flatten(); " + "Dense(2 ** 14); " * 8 + "Dense(classes)"  # 21 GiB with Adam's state
    Path("a.tpuspec").write_text(spec(model=model, strategy='backend = "jax"'))
    assert 'set sharding = "weights"' in cli("verify", "a.tpuspec", "--tpu", "v5e-8", status=1)
    Path("a.tpuspec").write_text(spec(model=model, strategy='backend = "jax"; sharding = "weights"'))
    assert "It fits" in cli("verify", "a.tpuspec", "--tpu", "v5e-8")


def measured_on_cpus(planned, size=8):
    """The same path, with four CPUs and their compiler in place of a slice."""
    import jax
    from jax._src.lib import xla_client

    from tpugen.verify.tpu_compiler import Steps

    cpus = jax.devices("cpu")
    with built(planned) as folder:
        job = job_of(planned, Tpu.named("v5e-4"), 4, folder)
        if BACKEND == "jax":
            return Steps(job, cpus).measure(size)
        # The CPU's client compiles only what it also loads.
        chip = mock.Mock(**{"client.compile": cpus[0].client.compile_and_load})
        with mock.patch.object(xla_client, "DeviceList", return_value=xla_client.DeviceList(tuple(cpus[:1]))):
            return Steps(job, [chip]).measure(size)


@jax_only
def test_sharding_divides_what_a_chip_must_hold(project):
    model = "Flatten(); " + "Dense(2 ** 13); " * 9 + "Dense(classes)"
    state = 8 * 2**26 * 4 * 3  # the weights and Adam's two moments, in bytes: 6 GiB that are never allocated
    copied, divided = (
        measured_on_cpus(plan(spec(model=model, strategy=f'backend = "jax"; sharding = "{sharding}"')))["bytes"]
        for sharding in ("none", "weights")
    )
    assert copied > state and state / 4 < divided < state / 2


@pytest.mark.both_backends
@pytest.mark.parametrize(
    "example",
    [
        pytest.param(
            each, id=each.stem, marks=[] if each.stem in ("listings", "autoencoder", "house_prices") else [full]
        )
        for each in sorted(ROOT.glob("specs/*.tpuspec"))
        if not downloads(each)
    ],
)
def test_the_whole_step_compiles_from_shapes_alone(project, example):
    # Plain scripts have no custom loop on JAX.
    runtime = 'runtime = "copy"' * (
        BACKEND == "jax" and example.stem in ("mnist_checkpoints", "mnist_mlp", "mnist_mlp_tpu")
    )
    answer = measured_on_cpus(plan(f'extends "{example}"\n{runtime}\nstrategy {{ backend = "{BACKEND}" }}\n'))
    assert answer["bytes"] > 0 and answer["flops"] > 0


@full
@needs_hub
@pytest.mark.parametrize("name", ["cifar_resnet18", "questions_minilm"])
def test_a_pretrained_model_s_step_compiles(project, hub, name):
    test_the_whole_step_compiles_from_shapes_alone(project, ROOT / f"specs/{name}.tpuspec")


@full
@pytest.mark.both_backends
@pytest.mark.parametrize("name", ["sql", "restaurants", "preferences", "small_gpt"])
def test_a_language_model_s_step_compiles(project, hub, name):
    test_the_whole_step_compiles_from_shapes_alone(project, ROOT / f"specs/{name}.tpuspec")


def test_a_slice_is_the_smallest_that_has_the_chips():
    flat, solid = Tpu.named("v5e-256"), Tpu.named("v4-64")
    assert [flat.slice_for(chips) for chips in (1, 8, 12)] == [("v5e:2x2", 1), ("v5e:2x4", 8), ("v5e:4x4", 12)]
    assert solid.slice_for(solid.chips) == ("v4:2x4x4", 32) and flat.slice_for(512) == ("v5e:16x16", 256)


@pytest.mark.parametrize("start", [1, 500, 10**6])
def test_the_search_finds_the_largest_batch(start):
    tpu = Tpu.named("v5e-8")

    def measure(size):
        return {"bytes": 2**30 + size * 2**20}

    assert 0.95 * 15_360 <= largest_batch(measure, tpu, start, measure(start)) <= 15_360


def test_tpu_types(cli):
    assert [Tpu.named(each).chips for each in ("v4-8", "v5litepod-8", "v5p-16", "v6e-1")] == [4, 8, 8, 1]
    assert "not a TPU type" in cli("verify", "a.tpuspec", "--tpu", "v3-8", status=2)
