"""Programs that use generated scripts, as they were written for the first release."""

import subprocess
import sys
from pathlib import Path

import keras
import pytest

from tests.scripts.project import BACKEND, assert_weights, in_turn, on_backend
from tests.specs import spec

POSITIONED = "position_embedding(); Flatten(); Dense(classes)"


def run(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.both_backends
@pytest.mark.full
def test_one_that_writes_the_files_flat_and_runs_them(project):
    Path("job.tpuspec").write_text(
        on_backend(spec(augment="random_flip()", save="checkpoints = every(1 epoch)"), BACKEND)
    )
    program = """
import pathlib, runpy, sys, tpugen
for name, text in tpugen.build("job.tpuspec").items():
    pathlib.Path(name).write_text(text)
for script in ("train.py", "infer.py"):
    runpy.run_path(script, run_name="__main__")
"""
    assert "accuracy: " in run(program).stdout
    job = project(Path("job.tpuspec").read_text()).train("--out", "copied")
    assert_weights(job.weights(), job.weights("copied"))


@in_turn
def test_one_that_loads_two_folders_by_path_and_one_that_imports_infer(project):
    first = project(spec(model=POSITIONED, style="subclass"), "first")
    project(spec(augment="random_flip()", train='loop = "custom"; length = 1 epoch', log="curves = true"), "second")
    # The user's own files must not be taken for the runtime's, nor the other way round.
    for name in ("model", "data", "utils", "flags"):
        (first.folder / f"{name}.py").write_text("raise SystemExit('a file of the user was imported')\n")
    with open(first.folder / "_runtime/flags.py", "a") as file:
        file.write("print('the first runtime')\n")
    program = """
import importlib.util
scripts = []
for name in ("first", "second"):
    found = importlib.util.spec_from_file_location(name, f"generated/{name}/train.py")
    scripts.append(importlib.util.module_from_spec(found))
    found.loader.exec_module(scripts[-1])
assert scripts[0].Run is not scripts[1].Run
for script in scripts:
    script.main([])
"""
    said = run(program).stdout
    assert said.count("the first runtime") == 1 and said.count("The run is in") == 2
    program = """
import sys
sys.path.insert(0, "generated/first")
import infer, keras
model = keras.models.load_model("runs/first/model.keras")
print(type(model).__name__, model.count_params(), infer.build_model().count_params())
"""
    assert run(program).stdout.endswith("Network 714 714\n")


@pytest.mark.parametrize("runtime", ["copy", "inline"])
def test_each_folder_gets_its_own_python_files(project, runtime):
    scripts = []
    for factor in (1, 100):
        Path("mine.py").write_text(f"from near import FACTOR\ndef scaled(x):\n    return x * FACTOR  # {factor}\n")
        Path("near.py").write_text(f"FACTOR = {factor}\n")
        scripts.append(project(spec(augment='python("mine.py:scaled")'), f"times{factor}", runtime=runtime))
    assert [job.script.mine.scaled(2) for job in scripts] == [2, 200]


def test_the_shared_form_runs_from_any_folder(project, monkeypatch):
    job = project(spec(), runtime="shared")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert job.train().infer().json("report")["accuracy"] > 0.2


@pytest.mark.parametrize(
    ("owner", "name"), [(keras.Layer, "_flatten_layers"), (keras.src.backend.common.masking, "get_keras_mask")]
)
def test_a_keras_that_lacks_a_private_name_is_one_line(project, monkeypatch, owner, name):
    job = project(spec())
    monkeypatch.delattr(owner, name)
    with pytest.raises(SystemExit, match=rf"^Keras [\d.]+ has no {name}, [^\n]*$"):
        job.train()
