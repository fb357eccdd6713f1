"""`build`, drift, `fmt`, `explain` and configuration."""

import json
import os
import shutil
import subprocess
import sys
from difflib import ndiff
from pathlib import Path

import black
import pytest

import tpugen
from tests.specs import DIGITS, ROOT, spec
from tpugen.cli.run import route
from tpugen.emit.printer import number_or_text
from tpugen.emit.rendering import rendered
from tpugen.emit.scopes import piece

TRAIN = Path("generated/a/train.py")


@pytest.fixture
def built(cli):
    Path("specs").mkdir()
    for name in "ab":
        Path(f"specs/{name}.tpuspec").write_text(spec())
    cli("build")


@pytest.mark.slow
def test_the_committed_scripts_are_fresh_and_black(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "up to date" in cli("build", "--check")
    cli("fmt", "--check")
    cli("check", "--strict")
    for path in ROOT.glob("generated/*/*.py"):
        assert black.format_str(text := path.read_text(), mode=black.Mode()) == text


def test_an_unchanged_file_is_not_rewritten_and_crlf_is_no_drift(cli, built):
    TRAIN.write_bytes(TRAIN.read_bytes().replace(b"\n", b"\r\n"))
    os.utime(TRAIN, (1, 1))
    cli("build", "--check")
    cli("build")
    assert TRAIN.stat().st_mtime == 1


def test_check_names_each_kind_of_drift_and_writes_nothing(cli, built):
    Path("specs/a.tpuspec").write_text(spec(train="length = 3 epochs"))
    Path("specs/b.tpuspec").unlink()
    Path("generated/a/infer.py").unlink()
    with open("generated/a/requirements.txt", "a") as file:
        file.write("mine\n")
    said = cli("build", "--check", status=1)
    for each in (
        "a/train.py: stale",
        "+EPOCHS = 3",
        "a/infer.py: missing",
        "a/requirements.txt: hand-edited",
        "b/train.py: orphaned",
    ):
        assert each in said
    assert "EPOCHS = 2" in TRAIN.read_text() and Path("generated/b/train.py").exists()


@pytest.mark.parametrize("edit", [lambda text: text + "mine = 1\n", lambda text: "mine = 1\n"])
def test_work_by_hand_is_not_overwritten_without_force(cli, built, edit):
    TRAIN.write_text(edited := edit(TRAIN.read_text()))
    Path("generated/a/infer.py").unlink()
    assert "-mine = 1" in cli("build", status=1)
    assert TRAIN.read_text() == edited and not Path("generated/a/infer.py").exists()
    cli("build", "--force")
    cli("build", "--check")


def test_only_its_own_unedited_leftovers_are_removed(cli, built):
    Path("specs/b.tpuspec").unlink()
    Path("generated/b/notes.txt").write_text("mine")
    with open("generated/b/infer.py", "a") as file:
        file.write("# mine\n")
    cli("build", "specs/a.tpuspec")
    assert len(os.listdir("generated/b")) == 6
    cli("build")
    assert sorted(os.listdir("generated/b")) == ["_runtime", "infer.py", "notes.txt"]


def test_a_failed_build_leaves_the_old_output_whole(cli, built):
    before = TRAIN.read_text()
    Path("specs/a.tpuspec").write_text(spec(model="Dense("))
    assert "specs/a.tpuspec:8:6" in cli("build", status=1)
    assert TRAIN.read_text() == before


def test_two_specs_with_one_name_are_an_error(cli, built):
    Path("specs/more").mkdir()
    Path("specs/more/A.tpuspec").write_text(spec())
    assert "have one name" in cli("build", status=1)


def test_a_notebook_is_stable_kept_fresh_and_warns_of_tensorflow_on_a_tpu(cli, built):
    cli("build", "--notebook")
    cells = json.loads(Path("generated/a/train.ipynb").read_text())["cells"]
    Path("specs/a.tpuspec").write_text(spec(strategy='device = "tpu"'))
    assert "train.ipynb: stale" in cli("build", "--check", status=1)
    assert "W302" in cli("build", "--notebook")
    again = json.loads(Path("generated/a/train.ipynb").read_text())["cells"]
    assert [each["id"] for each in again] == [each["id"] for each in cells] and not any(
        each.get("outputs") for each in again
    )


def test_pyproject_sets_the_folders_and_the_line_length(cli, monkeypatch):
    Path("in").mkdir()
    Path("in/a.tpuspec").write_text(spec())
    Path("pyproject.toml").write_text('[tool.tpugen]\nspecs = "in"\nout = "scripts"\nline-length = 120\n')
    monkeypatch.chdir("in")
    cli("build")
    text = Path("../scripts/a/train.py").read_text()
    assert '# spec: "in/a.tpuspec"' in text and black.format_str(text, mode=black.Mode(line_length=120)) == text
    assert "split_at_random(examples, VALIDATION_FRACTION, strata=examples.y)" in text
    Path("../pyproject.toml").write_text("[tool.tpugen]\nspec = 1\n")
    assert "no setting 'spec'" in cli("build", status=2)


@pytest.mark.parametrize(
    ("old", "new"),
    [("learning_rate=0.1", "learning_rate=0.0125"), ("momentum=0.9", "momentum=0.95"), ("100 epochs", "1200 epochs")],
)
def test_a_small_change_to_the_spec_is_a_small_change_to_the_script(old, new):
    text = (ROOT / "specs/cifar.tpuspec").read_text()
    before, after = tpugen.build(text=text), tpugen.build(text=text.replace(old, new))
    changes = [line[0] for line in ndiff(before["train.py"].splitlines(), after["train.py"].splitlines())]
    assert 2 <= changes.count("+") == changes.count("-") <= 3
    assert before["infer.py"] == after["infer.py"]


@pytest.mark.slow
def test_output_is_the_same_in_any_folder_hash_seed_and_locale(tmp_path):
    outputs = []
    for seed, locale in (("1", "C"), ("2", "tr_TR.UTF-8")):
        (folder := tmp_path / seed).mkdir()
        (folder / "a.tpuspec").write_text(
            "# é\n" + (ROOT / "specs/vit.tpuspec").read_text().replace("# One", "# é"), encoding="utf-8"
        )
        variables = os.environ | {
            "PYTHONHASHSEED": seed,
            "LC_ALL": locale,
            "PYTHONUTF8": "0",
            "PYTHONCOERCECLOCALE": "0",
        }
        subprocess.run(
            [sys.executable, "-m", "tpugen", "build", "--notebook", folder / "a.tpuspec"],
            cwd=folder,
            env=variables,
            check=True,
        )
        outputs.append({path.relative_to(folder): path.read_bytes() for path in folder.glob("generated/**/*.*")})
    assert outputs[0] == outputs[1] and len(outputs[0]) > 40


def test_fmt(cli):
    messy = "let a=[1,2,]#why\nmodel   {\n\n\trepeat 2{Dense( - a [0] ,name = 'x',use_bias=False)}\nif a{\n}else{ ReLU()}\n\n}\naugment{}"
    tidy = 'let a = [1, 2]  # why\n\nmodel {\n  repeat 2 {\n    Dense(-a[0], name="x", use_bias=false)\n  }\n  if a {\n  } else {\n    ReLU()\n  }\n}\n\naugment { }\n'
    assert cli("fmt", "-", input=messy) == tidy
    Path("a.tpuspec").write_text(messy)
    assert "Would reformat a.tpuspec" in cli("fmt", "--check", ".", status=1)
    assert "+let a = [1, 2]  # why" in cli("fmt", "--diff", ".", status=1)
    cli("fmt", ".")
    assert Path("a.tpuspec").read_text() == tidy
    Path("a.tpuspec").write_text("model {")
    assert "never closed" in cli("fmt", ".", status=1) and Path("a.tpuspec").read_text() == "model {"


def test_explain(cli):
    path = ROOT / "specs/cifar.tpuspec"
    found = json.loads(cli("explain", path, "--output-format", "json"))
    assert found["parameters"] == {"total": 1_927_946, "trainable": 1_925_258, "non_trainable": 2688}
    assert (found["steps_per_epoch"], found["steps"], found["layers"][0]["flops"]) == (
        390,
        39_000,
        2 * 32 * 32 * 27 * 64,
    )
    text = cli("explain", path)
    assert "is 0.001 after 86 epochs" in text and "train.loss = SparseCategoricalCrossentropy()" in text
    chart = cli("explain", ROOT / "specs/resnet.tpuspec", "--output-format", "mermaid")
    assert chart.startswith("flowchart TD") and "n3 --> n9" in chart


def test_run_shares_flags_between_the_scripts():
    flags = ["--out=o", "--fresh", "--rate", "-1", "--input", "i", "--init-from", "w"]
    assert route(flags) == (
        ["--out=o", "--fresh", "--rate", "-1", "--init-from", "w"],
        ["--run=o", "--rate", "-1", "--input", "i"],
    )


def test_a_definition_s_names_are_the_same_on_every_python():
    found = piece("नाम: A = [each for each in B]\nclass C(D):\n  def f(self, e: E) -> None:\n    return F")
    assert found.defines == {"नाम", "C"}
    assert found.needs == {"A", "B", "D", "E", "F"}


def test_printed_values_are_exactly_the_spec_s():
    """Fractions and quotes are tidied on the way."""
    values = [4 / 3, 1 / 127.5, 0.1 + 0.2, 0.25, 2**0.5, 1e-17 / 3, "", "it's", 'a "b"', "'\"", "a\\'b", "a\nb"]
    printed = [rendered([number_or_text(each)]) for each in values]
    assert [eval(each) for each in printed] == values
    assert printed[:4] == ["4 / 3", "2 / 255", "0.30000000000000004", "0.25"] and printed[6] == '""'


def test_copies_that_a_user_made_are_kept(cli, built):
    shutil.copytree("generated/a", "generated/a-v1")
    shutil.copy(TRAIN, "generated/a/train_v1.py")
    before = {path: path.read_bytes() for path in Path("generated/a-v1").rglob("*.*")}
    Path("specs/a.tpuspec").write_text(spec(train="length = 3 epochs"))
    cli("build")
    cli("build", "--check")
    Path("specs/a.tpuspec").unlink()
    cli("build")
    assert before == {path: path.read_bytes() for path in Path("generated/a-v1").rglob("*.*")}
    assert (
        not TRAIN.exists() and Path("generated/a/train_v1.py").read_bytes() == before[Path("generated/a-v1/train.py")]
    )


def test_the_copy_of_a_python_file_goes_with_its_last_use(cli, built):
    Path("specs/own.py").write_text("from near import ONE\ndef same(x):\n    return x * ONE\n")
    Path("specs/near.py").write_text("ONE = 1\n")
    Path("specs/a.tpuspec").write_text(spec(augment='python("own.py:same")'))
    cli("build")
    shutil.copy("generated/a/own.py", "generated/a/own_v1.py")
    Path("specs/a.tpuspec").write_text(spec())
    cli("build")
    assert {path.name for path in TRAIN.parent.glob("*.py")} == {"train.py", "infer.py", "own_v1.py"}


def test_the_next_build_clears_what_a_killed_one_left(cli, built):
    Path("specs/a.tpuspec").write_text(spec(train="length = 3 epochs"))
    die = "import os, pathlib, tpugen.cli; pathlib.Path.replace = lambda *_: os._exit(9); tpugen.cli.main(['build'])"
    assert subprocess.run([sys.executable, "-c", die], check=False).returncode == 9
    assert list(Path("generated").rglob(".*.tmp"))
    Path("generated/a/.notes.tmp").write_text("mine")
    cli("build")
    assert [path.name for path in Path("generated").rglob(".*.tmp")] == [".notes.tmp"]


@pytest.mark.parametrize(("runtime", "style"), [("copy", "merge"), ("none", "diff3"), ("inline", "merge")])
def test_a_merge_s_conflicts_in_generated_files_are_rebuilt(cli, runtime, style):
    def git(*words):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", f"merge.conflictStyle={style}"]
        return subprocess.run(["git", *settings, *words], capture_output=True, check=False).returncode

    def commit(batch, epochs):
        dataset = DIGITS.replace("64", str(batch))
        Path("a.tpuspec").write_text(spec(f'runtime = "{runtime}"', dataset=dataset, train=f"length = {epochs} epochs"))
        cli("build", "a.tpuspec", "--notebook")
        assert git("add", ".") == git("commit", "-m", "change") == 0

    git("init", "-b", "first")
    commit(64, 2)
    git("checkout", "-b", "second")
    commit(32, 2)
    git("checkout", "first")
    commit(64, 7)
    assert git("merge", "second") == 1 and "<<<<<<<" in TRAIN.read_text()
    assert "train.py: in conflict" in cli("build", "a.tpuspec", "--check", status=1)
    cli("build", "a.tpuspec")
    cli("build", "a.tpuspec", "--check")
    assert not [path for path in TRAIN.parent.glob("*.*") if "<<<<<<<" in path.read_text()]
    both = ["BATCH_SIZE, EPOCHS = 32, 7"] if runtime == "none" else ["BATCH_SIZE = 32", "EPOCHS = 7"]
    assert set(both) <= set(TRAIN.read_text().splitlines())
