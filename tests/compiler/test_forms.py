"""The three forms of the runtime, and how short the scripts stay."""

import ast
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import black
import pytest

import tpugen
from tests.specs import ROOT, spec
from tpugen.emit import runtime
from tpugen.emit.header import checksum
from tpugen.emit.scopes import defined_by
from tpugen.scripts import write_files

FORMS = ("copy", "shared", "inline")
HOMES = {"copy": Path("generated/a/_runtime"), "shared": Path("generated/_runtime")}


def files_in(folder):
    return sorted(path.as_posix() for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture
def built(cli):
    def build(form):
        Path("specs").mkdir()
        for name in "ab":
            Path(f"specs/{name}.tpuspec").write_text(spec(save="checkpoints = every(1 epoch)"))
        Path("pyproject.toml").write_text(f'[tool.tpugen]\nruntime = "{form}"\n')
        cli("build", "--notebook")

    return build


@pytest.mark.parametrize("path", sorted(ROOT.glob("specs/*.tpuspec")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_the_examples_scripts_are_short(path):
    files = tpugen.build(path, runtime="copy")
    most = (160, 120) if path.stem in ("mnist_mlp", "cifar") else (250, 200)
    for name, limit in zip(("train.py", "infer.py"), most, strict=True):
        assert files[name].count("\n") <= limit, name
    assert ast.get_docstring(ast.parse(files["train.py"])) == path.read_text().splitlines()[0].removeprefix("# ")


@pytest.mark.parametrize("loop", ["fit", "custom"])
@pytest.mark.parametrize(
    ("train", "save"),
    [
        ("", "checkpoints = every(500 steps, keep=3)"),
        ("", 'best = lowest("val_loss")'),
        ("early_stopping = patience(3 epochs, min_delta=0.01)", None),
        ("schedule = cosine(warmup=1 epoch, floor=0.1)", None),
        ("schedule = plateau(0.5, patience=2 epochs)", None),
    ],
)
def test_a_feature_adds_a_few_lines(loop, train, save):
    plain = f'loop = "{loop}"; length = 9 epochs'
    texts = spec(train=plain), spec(train=f"{plain}; {train}", save=save)
    before, after = (tpugen.build(text=text, runtime="copy")["train.py"].splitlines() for text in texts)
    assert 0 < (Counter(after) - Counter(before)).total() <= 15


def test_the_command_copies_by_default_and_the_function_gives_flat_names(cli):
    Path("a.tpuspec").write_text(spec())
    assert "Wrote generated/a/_runtime\n" in cli("build", "a.tpuspec").replace(os.sep, "/")
    copies = list(HOMES["copy"].rglob("*.py"))
    for copy in copies:
        assert copy.read_bytes() == (ROOT / "templates/runtime" / copy.relative_to(HOMES["copy"])).read_bytes()
    assert 30 < len(copies) < len(runtime.modules()) and not (HOMES["copy"] / "backend/jax_backend.py").exists()
    assert list(tpugen.build("a.tpuspec")) == ["train.py", "infer.py", "requirements.txt"]


def test_an_unknown_form_is_named(cli):
    with pytest.raises(ValueError, match="one of copy, shared, inline, none, not 'link'"):
        tpugen.build(text=spec(), runtime="link")
    Path("pyproject.toml").write_text('[tool.tpugen]\nruntime = "link"\n')
    assert "runtime must be one of" in cli("build", status=2)


@pytest.mark.parametrize("old", FORMS)
@pytest.mark.slow
def test_changing_the_form_leaves_nothing_of_the_old_one(cli, built, old):
    built(old)
    new = FORMS[FORMS.index(old) - 1]
    Path(HOMES.get(old, "."), "__pycache__").mkdir()
    cli("build", "--runtime", new, "--check", status=1)
    cli("build", "--runtime", new)
    assert "up to date" in cli("build", "--runtime", new, "--check")
    cli("build", "--runtime", new, "--notebook", "--out", "anew")
    assert [name.removeprefix("generated") for name in files_in("generated")] == [name[4:] for name in files_in("anew")]
    assert not HOMES.get(old, Path("none")).exists()


@pytest.mark.parametrize("form", FORMS)
def test_orphans_go_and_the_shared_runtime_goes_last(cli, built, form):
    built(form)
    Path("specs/a.tpuspec").unlink()
    assert "orphaned" in cli("build", "--check", status=1)
    cli("build")
    assert sorted(os.listdir("generated")) == ["_runtime", "b"][form != "shared" :]
    Path("specs/b.tpuspec").unlink()
    cli("build")
    assert os.listdir("generated") == []


@pytest.mark.parametrize("form", HOMES)
@pytest.mark.slow
def test_an_edited_runtime_is_kept_and_an_older_one_is_replaced(cli, built, form):
    built(form)
    module, script = HOMES[form] / "flags.py", Path("generated/a/train.py")
    module.write_text(edited := module.read_text() + "mine = 1\n")
    Path("specs/a.tpuspec").write_text(spec(train="length = 3 epochs"))
    assert "flags.py: hand-edited" in cli("build", "--check", status=1)
    assert "-mine = 1" in cli("build", status=1)
    assert module.read_text() == edited and "EPOCHS = 2" in script.read_text()

    # As an older tpugen would have left it.
    older = {"_runtime/flags.py": "old = 1\n", "_runtime/gone.py": "old = 2\n"}
    listing = HOMES[form] / "checksums.txt"
    lines = [line for line in listing.read_text().splitlines() if not line.endswith("_runtime/flags.py")]
    listing.write_text("\n".join([*lines, *(f"{checksum(text)} {name}" for name, text in older.items())]))
    write_files(HOMES[form].parent, older)
    assert "flags.py: stale" in cli("build", "--check", status=1)
    cli("build")
    assert "up to date" in cli("build", "--check") and not (HOMES[form] / "gone.py").exists()


def test_a_runtime_goes_when_the_edited_script_that_needed_it_has_gone(cli, built):
    built("copy")
    Path("generated/a/train.py").write_text(Path("generated/a/train.py").read_text() + "# mine\n")
    Path("specs/a.tpuspec").unlink()
    cli("build")
    assert HOMES["copy"].exists()
    Path("generated/a/train.py").unlink()
    cli("build")
    assert not Path("generated/a").exists()


def test_an_edited_runtime_that_a_new_form_leaves_unused_is_still_reported(cli, built):
    built("copy")
    (HOMES["copy"] / "flags.py").write_text("mine = 1\n")
    assert "Kept" in cli("build", "--runtime", "shared")
    assert "flags.py: orphaned and hand-edited" in cli("build", "--runtime", "shared", "--check", status=1)


def test_building_one_spec_in_another_form_spares_the_runtime_that_others_share(cli, built):
    built("shared")
    cli("build", "specs/a.tpuspec", "--runtime", "inline")
    cli("build", "specs/b.tpuspec", "--check")


def test_a_spec_cannot_take_the_shared_runtime_s_folder(cli):
    Path("_runtime.tpuspec").write_text(spec())
    assert "have one name" in cli("build", "_runtime.tpuspec", "--runtime", "shared", status=1)


def test_a_notebook_is_the_same_in_each_form():
    assert len({tpugen.build(text=spec(), notebook=True, runtime=form)["train.ipynb"] for form in FORMS}) == 1


@pytest.mark.slow
def test_one_file_is_black_at_any_line_length():
    script = tpugen.build(text=spec(), line_length=120)["infer.py"]
    assert black.format_str(script, mode=black.Mode(line_length=120)) == script


def test_the_runtime_s_modules_can_share_one_namespace():
    meanings = {}
    for module in runtime.modules().values():
        named = {name: runtime.Import(module.name, name) for name in module.defines}
        for name, meaning in (named | {entry.name: entry for entry in module.imports}).items():
            same = meanings.setdefault(name, meaning)
            assert same == meaning or (not same.member and same.package == meaning.package), (module.name, name)
        inner = [node for top in ast.parse(module.text).body for node in ast.walk(top) if node is not top]
        assert not any(isinstance(node, ast.ImportFrom) for node in inner), "only the top's imports are followed"
    for path in (path for record in ROOT.glob("generated/*/spec.json") for path in record.parent.glob("*.py")):
        assert not defined_by(ast.parse(path.read_text()).body) & meanings.keys(), path


def test_only_the_backend_imports_tensorflow_or_jax_and_one_module_knows_keras_s_insides():
    for module in runtime.modules().values():
        if not module.name.startswith("_runtime.backends."):
            assert not {"tensorflow", "jax"} & {entry.package for entry in module.imports}, module.name
        attributes = [node.attr for node in ast.walk(ast.parse(module.text)) if isinstance(node, ast.Attribute)]
        assert not [name for name in attributes if re.fullmatch(r"_(?!exit$).*(?<!__)", name)], module.name
        assert "keras.src" not in module.text or module.name == "_runtime.keras_fixes.private"


def test_the_pre_commit_hook_s_command_follows_the_project_s_form(built):
    built("inline")
    command = [sys.executable, "-m", "tpugen", "build", "--check"]
    assert "entry: tpugen build --check" in (ROOT / ".pre-commit-hooks.yaml").read_text()
    assert subprocess.run(command, check=False).returncode == 0


def test_the_runtime_s_top_level_is_found_as_python_finds_it():
    for module in runtime.modules().values():
        _, *statements = ast.parse(module.text).body
        imports = [node for node in statements if isinstance(node, ast.Import | ast.ImportFrom)]
        assert module.defines == defined_by(statements), module.name
        assert len(module.imports) == sum(len(node.names) for node in imports), module.name
        assert list(map(ast.dump, ast.parse(module.body).body)) == list(map(ast.dump, statements[len(imports) :]))
