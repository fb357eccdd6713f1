"""Has pip resolve what each kind of `sky.yaml` installs, on the Python that it names. Nothing is installed.

python -m tests.resolve_setup [PYTHON]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.fresh_install import UNSET, run, works
from tests.scripts.test_launch import arguments_in, built_jobs

SHOWN = ("jax", "jax-cuda12-plugin", "keras", "libtpu", "numpy", "tensorflow", "tensorflow-tpu")


def resolved(pip, *arguments):
    """The metadata of each package that pip would install, by its name."""
    env = {name: value for name, value in os.environ.items() if name not in UNSET}
    report = json.loads(run(pip, "install", "--dry-run", "--quiet", "--report", "-", *arguments, env=env))
    return {each["metadata"]["name"].replace("_", "-"): each["metadata"] for each in report["install"]}


def write_empty_libtpu(pip, wanted, folder):
    """At the version that the framework asks for."""
    for package in resolved(pip, "--no-deps", *wanted).values():
        for version in re.findall(r"libtpu ?==([\d.]*\d)", " ".join(package.get("requires_dist", ()))):
            with zipfile.ZipFile(folder / f"libtpu-{version}-py3-none-any.whl", "w") as wheel:
                about = f"libtpu-{version}.dist-info"
                wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: libtpu\nVersion: {version}\n")
                wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")


def main(python="python3.12"):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs = built_jobs(folder)
        [version] = {re.search(r"--python (\S+)", job["setup"])[1] for job in jobs.values()}
        if not works(python, version):
            sys.exit(f"{python} is not a Python {version} with pip.")
        run(python, "-m", "venv", folder / "venv")
        pip = folder / "venv/bin/pip"
        run(pip, "install", "--quiet", "--upgrade", "pip")  # as `uv venv --seed` gives the newest
        has_libtpu = not subprocess.run(
            [pip, "index", "versions", "libtpu"], capture_output=True, check=False
        ).returncode
        if not has_libtpu:
            print("This index has no libtpu, so an empty wheel stands in for it.")
        for name, job in jobs.items():
            _, *wanted = arguments_in(job["setup"], "pip", folder)
            if not has_libtpu:
                write_empty_libtpu(pip, wanted, folder)
            chosen = resolved(pip, "--find-links", folder, *wanted)
            shown = (f"{each} {chosen[each]['version']}" for each in SHOWN if each in chosen)
            print(f"{name}: {len(chosen)} packages, with {', '.join(shown)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
