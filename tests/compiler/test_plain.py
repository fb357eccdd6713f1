"""`runtime = "none"`: what it writes, how it is chosen, and what it refuses."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path
from symtable import symtable

import black
import pytest

import tpugen
from tests.specs import DIGITS, HEAD, ROOT, spec
from tpugen.cli.run import route

SIX = ["cifar", "cifar_efficientnet", "mnist_checkpoints", "mnist_convnet", "mnist_mlp", "mnist_mlp_tpu"]
FILES = ["infer.py", "requirements.txt", "train.py"]
PLAIN = 'runtime = "none"'


def files_in(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != "__pycache__")


@pytest.mark.parametrize("name", SIX)
def test_each_source_example_is_three_short_files_of_public_names(name):
    folder = ROOT / "generated" / name
    assert files_in(folder) == FILES
    for file, most in {"train.py": 190 if name == "cifar_efficientnet" else 150, "infer.py": 90}.items():
        text = (folder / file).read_text()
        assert text.count("\n") <= most and max(map(len, text.splitlines()[2:])) <= 88
        nodes = list(ast.walk(ast.parse(text)))
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        libraries = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names
        assert libraries <= {"keras", "matplotlib", "numpy", "tensorflow"}
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        assert not [node.attr for node in attributes if re.match(r"_[a-z]|src$", node.attr)]
        assert {ast.unparse(node.value) for node in attributes if isinstance(node.ctx, ast.Store)} <= {"self"}


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("cifar", "TPUStrategy flip_left_right tf.pad Conv2D load_data .shuffle .batch SGD .compile Scheduler .fit"),
        ("cifar_efficientnet", "TPUStrategy EfficientNetB0 load_data ModelCheckpoint np.cos .compile .fit savefig"),
        ("mnist_convnet", "TPUClusterResolver initialize_tpu_system Sequential load_data .compile .fit"),
        ("mnist_mlp", "Dense load_data .shuffle GradientTape average_loss distribute_dataset strategy.run model.h5"),
        ("mnist_checkpoints", "keras.Model load_data GradientTape CheckpointManager summary.scalar manager.save"),
    ],
)
def test_a_reader_of_the_source_finds_its_parts_in_order(name, parts):
    assert re.search(".*".join(map(re.escape, parts.split())), (ROOT / f"generated/{name}/train.py").read_text(), re.S)


@pytest.mark.parametrize(
    ("setting", "stated", "flag", "is_plain"),
    [
        (None, None, None, False),
        ("none", None, None, True),
        ("none", "copy", None, False),
        ("copy", "none", None, True),
        ("none", "none", "copy", False),
        ("copy", "copy", "none", True),
    ],
)
def test_the_flag_wins_over_the_spec_and_the_spec_over_the_project(cli, setting, stated, flag, is_plain):
    Path("pyproject.toml").write_text(f'[tool.tpugen]\nruntime = "{setting}"\n' if setting else "")
    Path("a.tpuspec").write_text(spec(f'runtime = "{stated}"' if stated else ""))
    cli("build", "a.tpuspec", *["--runtime", flag] * bool(flag))
    assert (files_in("generated/a") == FILES) == is_plain
    assert ("spec.json" in tpugen.build("a.tpuspec")) == (stated == "copy")


def test_changing_the_form_leaves_nothing_of_the_old_one_and_drift_is_seen(cli):
    Path("specs").mkdir()
    Path("specs/a.tpuspec").write_text(spec())
    cli("build")
    Path("specs/a.tpuspec").write_text(spec(PLAIN))
    assert "stale" in cli("build", "--check", status=1)
    cli("build")
    assert files_in("generated/a") == FILES and "up to date" in cli("build", "--check")
    Path("generated/a/train.py").write_text(edited := Path("generated/a/train.py").read_text() + "# mine\n")
    assert "edited" in cli("build", "--check", status=1) and "--force" in cli("build", status=1)
    assert Path("generated/a/train.py").read_text() == edited


def test_init_with_no_data_writes_a_plain_spec(cli):
    cli("init")
    cli("build", *Path().rglob("*.tpuspec"))
    [folder] = Path("generated").iterdir()
    assert files_in(folder) == FILES


def test_run_gives_infer_only_the_flags_that_it_has():
    flags = ["--replicas", "2", "--out=runs/b", "--rate", "0.1", "--input", "new.npy"]
    assert route(flags, ["rate"], is_plain=True) == (flags[:5], ["--run=runs/b", "--input", "new.npy"])


TABLE = 'source = csv("a.csv", target="y", numbers=["a"]); classes = 2; batch = 8'
PHOTOS = 'source = image_folder("photos"); shape = (8, 8, 3); classes = 2; batch = 8'
KEEPS_LAST = f'{DIGITS}; last_batch = "keep"'
SHORT, JAX = "length = 1 epoch", 'backend = "jax"'
# Each is what a spec adds, and how the line with the error starts.
REFUSED = [
    ({"dataset": TABLE}, "source"),
    ({"dataset": PHOTOS, "strategy": JAX}, "source"),
    ({"dataset": f'{PHOTOS}; cache = "decoded"'}, "cache"),
    ({"dataset": DIGITS.replace("split(0.2)", "folds(2)")}, "validation"),
    ({"augment": "random_flip(); cutout(2)"}, "cutout"),
    ({"model": "Flatten(); Dense(4, activity_regularizer=L2()); Dense(classes)"}, "Dense(4"),
    ({"model": "Masking(); LSTM(2, return_sequences=true); Flatten(); Dense(classes)"}, "LSTM"),
    ({"model": "Masking(); TimeDistributed(Dense(2)); LSTM(2); Dense(classes)"}, "TimeDistributed"),
    ({"model": f"MultiHeadAttention(2, 4, flash_attention=true)(x, x); {HEAD}", "strategy": JAX}, "MultiHead"),
    ({"model": f"Reshape((8, 2, 4)); x = ops.dot_product_attention(x, x, x); {HEAD}", "strategy": JAX}, "x = ops"),
    ({"train": f"{SHORT}; optimizer = Adam(use_ema=true)"}, "optimizer"),
    ({"train": f"{SHORT}; optimizer = Adam(gradient_accumulation_steps=2)"}, "optimizer"),
    ({"train": f'{SHORT}; loop = "custom"', "strategy": JAX}, "loop"),
    ({"train": f'{SHORT}; loop = "custom"; callbacks = [CSVLogger("a.csv")]'}, "callbacks"),
    ({"train": "length = 9 epochs; schedule = plateau(patience=1 epoch, warmup=1 epoch)"}, "schedule"),
    ({"dataset": KEEPS_LAST, "train": f'{SHORT}; class_weights = "balanced"'}, "class_weights"),
    (
        {
            "dataset": KEEPS_LAST,
            "model": "Flatten(); Dense(classes, kernel_regularizer=L2())",
            "train": f'{SHORT}; loop = "fit"',
        },
        "loop",
    ),
    (
        {
            "top": 'task = "binary"',
            "dataset": 'source = npz("a.npz"); shape = (2,); batch = 8',
            "model": 'Dense(1, activation="sigmoid")',
            "train": f"{SHORT}; loss = BinaryCrossentropy()",
            "strategy": JAX,
        },
        "loss",
    ),
    ({"strategy": 'device = "multi_worker"'}, "device"),
    ({"strategy": 'precision = "mixed_float16"'}, "precision"),
    ({"strategy": f'{JAX}; sharding = "weights"'}, "sharding"),
    ({"save": 'export = ["saved_model"]'}, "export"),
    ({"log": "tensorboard = every(1 epoch)", "strategy": JAX}, "tensorboard"),
    ({"infer": 'output = "a.parquet"'}, "output"),
    (
        {
            "top": "let n = 1",
            "sweep": 'trials = 2; goal = lowest("val_loss"); over = {"n": [1, 2]}',
            "model": "Flatten(); Dense(n); Dense(classes)",
        },
        "over",
    ),
]


@pytest.mark.parametrize(("parts", "start"), REFUSED)
def test_what_needs_the_runtime_is_one_error_at_its_setting(parts, start):
    text = spec(**parts)
    assert tpugen.check(text=text).plan
    [error] = [each for each in tpugen.check(text=text, runtime="none").diagnostics if each.code[0] == "E"]
    assert error.code == "E313" and 'runtime = "copy"' in error.hint
    assert text.split("\n")[error.span.line - 1].startswith(start)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted([*ROOT.glob("specs/*.tpuspec"), *ROOT.glob("gallery/*/*.tpuspec")]), ids=lambda path: path.stem
)
def test_every_example_is_built_or_refused(path):
    analysis = tpugen.check(path, runtime="none")
    if analysis.plan:
        for name in ("train.py", "infer.py"):
            script = tpugen.build(path, runtime="none")[name]
            assert black.format_str(script, mode=black.Mode()) == script
    else:
        assert {each.code for each in analysis.diagnostics if each.code[0] == "E"} == {"E313"}


@pytest.mark.parametrize(
    "name", ["out", "model", "history", "fill", "np", "rows", "steps", "ds", "HASHES", "replicas", "zoom"]
)
def test_a_user_s_name_never_takes_the_place_of_the_script_s(name):
    def built(name):
        return tpugen.build(
            text=spec(
                f"{PLAIN}; let {name} = 0.125",
                dataset=f'source = builtin("digits"); rescale = {name}; batch = 64; last_batch = "keep"',
                augment=f"random_zoom({name})",
                model=f"Flatten(); Dropout({name}); Dense(classes)",
                train=f'length = 1 epoch; loop = "custom"; optimizer = SGD({name})',
            )
        )["train.py"]

    def users_of(constant, scope):
        """The functions in which it means the script's global."""
        is_used = constant in scope.get_identifiers() and scope.lookup(constant).is_global()
        return [scope.get_name()] * is_used + [
            user for inner in scope.get_children() for user in users_of(constant, inner)
        ]

    scripts = [built(name), built("harmless")]
    constants = [re.search(r"^(\w+) = 0.125", script, re.M)[1] for script in scripts]
    got, wanted = (
        users_of(constant, symtable(script, "", "exec")) for constant, script in zip(constants, scripts, strict=True)
    )
    assert got == wanted and {"fill", "augment", "build_model", "train"} <= {*got}


def test_every_process_builds_the_same_script():
    program = f"import tpugen; print(tpugen.build(text={spec(PLAIN, dataset=PHOTOS)!r})['train.py'])"
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second


def test_a_user_s_text_stays_text():
    odd = "a\\\"\\\\{x}'); #"
    dataset = f'source = npz("{odd}.npz"); shape = (4,); classes = ["{odd}", "b"]; batch = 8'
    text = '# """ \\N\n' + spec(PLAIN, dataset=dataset.replace("; #", "#"))
    tree = ast.parse(tpugen.build("coding: utf-7.tpuspec", text=text)["train.py"].encode())
    constants = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    assert {"a\"\\{x}')#", "a\"\\{x}')#.npz"} <= constants and ast.get_docstring(tree) == '""" \\N'
