"""Whatever is installed for tpugen, a script or a notebook lies within the one table of versions."""

import ast
import importlib.metadata
import json
import re
import subprocess
import sys
import tomllib
import types

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import tpugen
from tests.specs import EXAMPLES, GALLERY, ROOT, codes, plan, spec
from tpugen.catalog.signatures import OLDEST_KERAS
from tpugen.emit.requirements import requirements
from tpugen.emit.runtime import Import
from tpugen.emit.versions import KERAS_FOR_HUB, RANGES, ranged

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {"": PROJECT["dependencies"], **PROJECT["optional-dependencies"]}
TABLE = {canonicalize_name(name): SpecifierSet(versions) for name, versions in RANGES.items()}
# Each of these must be the same release as another package, which has the range.
FOLLOWS = {"jaxlib": "jax", "tensorflow-cpu": "tensorflow", "tensorflow-tpu": "tensorflow", "lsprotocol": "pygls"}
PHOTOS = 'source = builtin("cifar10"); batch = 64'
RESNET = "hf://timm/resnet18.a1_in1k"
# Like Colab's images, with a TPU and without.
COLAB_TPU = {
    "fsspec": "2025.3.0",
    "h5py": "3.14.0",
    "huggingface_hub": "1.33.0",
    "jax": "0.7.2",
    "keras": "3.13.2",
    "libtpu": "0.0.23",
    "numpy": "2.1.3",
    "orbax-checkpoint": "0.12.8",
    "pillow": "11.3.0",
    "safetensors": "0.8.0",
    "scikit-learn": "1.6.1",
    "scipy": "1.16.3",
}
COLAB = {name: version for name, version in COLAB_TPU.items() if name != "libtpu"}
COLAB |= {"jax": "0.11.1", "keras-hub": "0.26.0", "tensorflow": "2.21.0"}


def range_of(requirement):
    name = canonicalize_name(requirement.name)
    return TABLE.get(FOLLOWS.get(name, name))


def is_capped(requirement):
    return any(each.operator in ("<", "==") for each in requirement.specifier)


def is_within_its_range(requirement):
    whole = range_of(requirement)
    return is_capped(requirement) and all(
        each in set(whole) or (each.operator in ("==", ">=") and each.version.removesuffix(".*") in whole)
        for each in requirement.specifier
    )


def lines_of(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def needed_for(text):
    return lines_of(tpugen.build(text=text)["requirements.txt"])


def with_pretrained(source=RESNET, head="Dense(classes)", **sections):
    shape = "" if source == RESNET else ", output_shape=(512,)"
    model = f'pretrained("{source}", pooling="mean"{shape}); {head}'
    return spec(dataset=PHOTOS, model=model, train='length = 1 epoch; batch_norm = "frozen"', **sections)


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_extras_agree_with_the_table(extra):
    narrowed = {"hub": {"keras"}, "tpu": {"jax", "tensorflow"}}.get(extra, ())
    for each in map(Requirement, EXTRAS[extra]):
        if each.name in narrowed:
            assert is_within_its_range(each), each
        elif each.name == "libtpu":
            assert is_capped(each)
        elif each.name != "tpugen" and (extra != "dev" or range_of(each)):
            assert each.specifier == range_of(each), each


def test_what_else_names_a_version_agrees_with_the_table():
    assert ">={}.{}".format(*OLDEST_KERAS) in RANGES["keras"].split(",")
    together = {ranged("keras-hub"), "keras=={}.{}.*".format(*KERAS_FOR_HUB)}
    assert together < set(EXTRAS["hub"])
    advice = (ROOT / "templates/runtime/model/backbones.py").read_text()
    assert all(f'"{each}"' in advice for each in together)


def test_the_manual_states_each_range():
    page = (ROOT / "docs/project/testing.md").read_text()
    assert [name for name in RANGES if f"`{ranged(name)}`" not in page] == []


@pytest.mark.parametrize("file", ["constraints.txt", "constraints-oldest.txt"])
def test_the_constraints_lie_within_the_ranges(file):
    pins = map(Requirement, lines_of((ROOT / file).read_text()))
    known = [each for each in pins if range_of(each)]
    assert {"jax", "keras", "tensorflow"} <= {each.name for each in known}
    assert [each for each in known if not is_within_its_range(each)] == []


@pytest.mark.slow
def test_every_library_that_tpugen_or_its_runtime_imports_has_a_range():
    modules = set()
    for path in (*ROOT.glob("dsl/**/*.py"), *ROOT.glob("templates/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    needed = requirements(plan(spec()), map(Import, modules))
    assert "optuna" in needed and [each for each in needed.values() if not range_of(Requirement(each))] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", [*EXAMPLES, *GALLERY], ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_each_requirement_of_an_example_has_an_upper_bound(path):
    own = {name for module in tpugen.check(path).plan.user_modules for name in module.imports}
    lines = lines_of(tpugen.build(path, runtime="shared")["requirements.txt"])
    assert ranged("numpy") in lines
    for each in map(Requirement, lines):
        assert is_within_its_range(each) if range_of(each) else each.name in own, each


@pytest.mark.parametrize("device", ["auto", "gpu", "tpu"])
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_each_build_for_a_device_has_an_upper_bound(backend, device):
    save = 'checkpoints = every(1 epoch); export = ["saved_model"]'
    text = spec('# "gs://a" and "s3://b"', strategy=f'backend = "{backend}"; device = "{device}"', save=save)
    assert [each for each in needed_for(text) if not is_within_its_range(Requirement(each))] == []


@pytest.mark.parametrize(("backend", "more"), [("tensorflow", []), ("jax", ["scipy"])])
def test_what_keras_imports_is_named_even_if_a_script_does_not_import_it(backend, more):
    needed = requirements(plan(spec(strategy=f'backend = "{backend}"')), [Import("keras")])
    assert needed == {name: ranged(name) for name in ("h5py", "keras", "numpy", backend, *more)}


def test_a_library_of_your_own_code_alone_has_no_range(tmp_path):
    (tmp_path / "own.py").write_text("import scipy\nimport tqdm\ndef same(x):\n    return x\n")
    files = tpugen.build(tmp_path / "a.tpuspec", text=spec(augment='python("own.py:same")'))
    assert {"tqdm", ranged("scipy")} < set(files["requirements.txt"].split())


@pytest.mark.parametrize(("save", "oldest"), [(None, "2.20"), ('export = ["saved_model"]', "2.22")])
def test_kerashub_gets_one_tensorflow_with_a_range(save, oldest):
    needed = needed_for(with_pretrained(strategy='backend = "jax"; device = "tpu"', save=save))
    assert [each for each in needed if each.startswith("tensorflow")] == [f"tensorflow>={oldest},<2.23"]


def errors_in(text):
    return [each for each in tpugen.check(text=text).diagnostics if each.code.startswith("E")]


@pytest.mark.parametrize("source", [RESNET, "resnet_18_imagenet"])
def test_a_hub_s_model_on_a_tpu_needs_jax(source):
    (found,) = errors_in(with_pretrained(source, strategy='device = "tpu"'))
    assert found.code == "E309" and "needs JAX" in found.message and 'backend = "jax"' in found.hint
    for strategy in ('device = "tpu"; backend = "jax"', 'device = "gpu"', None):
        assert errors_in(with_pretrained(source, strategy=strategy)) == []


@pytest.mark.parametrize("source", ["runs/cifar", "runs/cifar/model.keras"])
def test_a_run_s_model_on_a_tpu_needs_no_kerashub(source):
    needed = needed_for(with_pretrained(source, strategy='device = "tpu"'))
    assert "tensorflow-tpu==2.19.1" in needed and ranged("keras-hub") not in needed


def test_a_hub_s_model_can_t_have_what_a_later_keras_adds():
    (found,) = errors_in(with_pretrained(head="TernaryDense(classes)"))
    assert found.code == "E303" and "needs Keras {}.{},".format(*KERAS_FOR_HUB) in found.message
    assert "E303" not in codes(with_pretrained("runs/cifar", head="TernaryDense(classes)"))
    assert "keras>=3.16,<3.17" in needed_for(with_pretrained("runs/cifar", head="TernaryDense(classes)"))


@pytest.fixture
def asked_of_pip(monkeypatch, tmp_path):
    """Runs a notebook's first cell among made-up packages, and gives the specifiers that pip got, by name and extra."""

    def run(text, installed, after=None):
        installed, asked = dict(installed), {}

        def version(name):
            if name not in installed:
                raise importlib.metadata.PackageNotFoundError(name)
            return installed[name]

        def pip(command, check):
            assert check and command[:5] == [sys.executable, "-m", "pip", "install", "--quiet"]
            asked.update({re.split("[<>=]", line)[0]: Requirement(line).specifier for line in command[5:]})
            installed.update(after or {})

        notebook = json.loads(tpugen.build(tmp_path / "a.tpuspec", text=text, notebook=True)["train.ipynb"])
        with monkeypatch.context() as patch:
            patch.setattr(importlib.metadata, "version", version)
            patch.setattr(subprocess, "run", pip)
            exec("".join(notebook["cells"][0]["source"]), {})
        return asked

    return run


ON_JAX = {"strategy": 'backend = "jax"; device = "tpu"', "save": "checkpoints = every(1 epoch)"}
EXPORTING = ON_JAX | {"save": 'export = ["saved_model"]'}


@pytest.mark.parametrize(
    ("sections", "installed"),
    [
        (ON_JAX, COLAB_TPU),
        (ON_JAX, COLAB_TPU | {"jax": "0.11.2.dev20260801+a1b2c3"}),
        (EXPORTING, COLAB_TPU | {"tensorflow-cpu": "2.22.0"}),
        (EXPORTING, COLAB | {"tensorflow": "2.22.0"}),
        (ON_JAX, COLAB),
        ({}, COLAB),
        ({}, COLAB_TPU | {"tensorflow-tpu": "2.19.1"}),
        ({"strategy": 'device = "gpu"'}, COLAB),
        ({"strategy": 'device = "tpu"'}, COLAB),
    ],
)
def test_a_notebook_installs_nothing_where_all_is_in_range(asked_of_pip, sections, installed):
    assert asked_of_pip(spec(**sections), installed) == {}


@pytest.mark.parametrize("name", ["h5py", "keras", "numpy", "orbax-checkpoint", "scikit-learn"])
@pytest.mark.parametrize("version", ["9999", None])
def test_a_notebook_replaces_what_is_out_of_range_and_keeps_the_platform_s_jax(asked_of_pip, name, version):
    installed = {each: found for each, found in (COLAB_TPU | {name: version}).items() if found}
    asked = asked_of_pip(spec(**ON_JAX), installed)
    assert asked[name] == TABLE[name] and asked["numpy"] == TABLE["numpy"]
    assert asked["jax"] == "==0.7.2" and "jax[tpu]" not in asked


def test_a_notebook_replaces_colab_s_kerashub(asked_of_pip):
    assert asked_of_pip(with_pretrained(), COLAB | {"keras": "3.15.1"})["keras-hub"] == TABLE["keras-hub"]
    assert asked_of_pip(with_pretrained(), COLAB | {"keras": "3.16.0", "keras-hub": "0.32.0"})["keras"] == "==3.15.*"
    assert asked_of_pip(with_pretrained(), COLAB | {"keras": "3.15.1", "keras-hub": "0.32.0"}) == {}


@pytest.mark.parametrize(
    ("plugin", "build"), [("libtpu", "jax[tpu]"), ("jax-cuda13-plugin", "jax[cuda13]"), ("nothing", "jax")]
)
def test_a_jax_out_of_range_is_replaced_together_with_its_plugin(asked_of_pip, plugin, build):
    assert asked_of_pip(spec(strategy='backend = "jax"'), COLAB | {"jax": "0.4.33", plugin: "1"})[build] == TABLE["jax"]


@pytest.mark.parametrize(
    ("there", "build"),
    [("nothing", "tensorflow-cpu"), ("tensorflow-cpu", "tensorflow-cpu"), ("tensorflow", "tensorflow")],
)
def test_a_notebook_that_exports_upgrades_the_tensorflow_that_is_there(asked_of_pip, there, build):
    asked = asked_of_pip(spec(**EXPORTING), COLAB_TPU | {there: "2.21.0"})
    assert [name for name in asked if name.startswith("tensorflow")] == [build]
    assert "2.21.0" not in asked[build] and "2.22.0" in asked[build]


def test_a_notebook_looks_for_your_own_imports_by_their_module(asked_of_pip, tmp_path):
    text = spec(augment='python("own.py:same")')
    (tmp_path / "own.py").write_text("import _pytest\ndef same(x):\n    return x\n")
    assert asked_of_pip(text, COLAB) == {}
    (tmp_path / "own.py").write_text("import not_installed\ndef same(x):\n    return x\n")
    assert "not_installed" in asked_of_pip(text, COLAB)


def test_a_notebook_asks_for_a_restart_if_it_replaced_what_is_loaded(asked_of_pip, monkeypatch):
    monkeypatch.setitem(sys.modules, "numpy", types.ModuleType("numpy"))
    with pytest.raises(RuntimeError, match=r"^Restart the kernel .* numpy\.$"):
        asked_of_pip(spec(), COLAB | {"numpy": "2.6.0"}, after={"numpy": "2.5.5"})
