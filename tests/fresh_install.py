"""Installs tpugen as the README says, with no constraints, and trains with it.

python -m tests.fresh_install [PYTHON]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Those for which TensorFlow has wheels, newest first.
PYTHONS = ("3.14", "3.13", "3.12", "3.11")
# These would change what is installed, or what is imported.
UNSET = ("PIP_CONSTRAINT", "PYTHONPATH", "KERAS_BACKEND")
SHOWN = ("keras", "numpy", "tensorflow")
IDENTIFY = "import ensurepip, sys; print(sys.implementation.name, '%d.%d' % sys.version_info[:2] + sys.abiflags)"


def run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def works(python, version):
    """A name proves nothing: pyenv's shims fail for versions that are not active, and Debian's may lack `venv`."""
    try:
        return run(python, "-c", IDENTIFY, stderr=subprocess.DEVNULL).split() == ["cpython", version]
    except (OSError, subprocess.CalledProcessError):
        return False


def newest_python():
    folders = [Path(each) for each in os.get_exec_path()]
    if shutil.which("pyenv"):
        folders += sorted(Path(run("pyenv", "root").strip()).glob("versions/*/bin"), reverse=True)
    for version in PYTHONS:
        for python in (folder / name for folder in folders for name in (f"python{version}", "python3")):
            if works(python, version):
                return python
    sys.exit(f"Found no Python from {PYTHONS[-1]} to {PYTHONS[0]}.")


def install(python, folder, env):
    """From a copy, as setuptools leaves a build/ folder, whose stale files would get into later wheels."""
    source, programs = folder / "source", folder / "venv/bin"
    for name in ("dsl", "templates"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run(python, "-m", "venv", programs.parent, env=env)
    run(programs / "pip", "install", "--quiet", ".[train]", cwd=source, env=env)
    chosen = [line for line in run(programs / "pip", "freeze", env=env).split() if line.partition("==")[0] in SHOWN]
    print(run(programs / "python", "--version").strip(), *chosen, flush=True)
    return programs / "tpugen"


def accuracy(tpugen, example, folder, env):
    scratch = shutil.copytree(ROOT / "specs", folder / example)
    score = float(run(tpugen, "run", f"{example}.tpuspec", cwd=scratch, env=env).rpartition("accuracy: ")[2])
    print(f"{example}: accuracy {score}", flush=True)
    return score


def main(python=None):
    env = {name: value for name, value in os.environ.items() if name not in UNSET}
    if data := env.get("TPUGEN_DATA"):
        env["TPUGEN_DATA"] = os.path.abspath(data)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tpugen = install(python or newest_python(), folder, env)
        assert accuracy(tpugen, "digits", folder, env) > 0.95
        assert accuracy(tpugen, "demo", folder, env) > 0.95
        if data and Path(data, "mnist.npz").exists():
            assert accuracy(tpugen, "mnist_mlp", folder, env) >= 0.97
        else:
            print("mnist_mlp: skipped, as TPUGEN_DATA holds no mnist.npz")


if __name__ == "__main__":
    main(*sys.argv[1:])
