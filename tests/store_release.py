"""Stores what users of this release will have, for later releases to be tested on.

python -m tests.store_release 0.2
KERAS_BACKEND=jax python -m tests.store_release 0.2

Each backend adds its own runs. Nothing that is there is ever written again.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

from click.testing import CliRunner

import tpugen
from tests import matrix, matrix_of_fields, stored_sources
from tests.pairwise import stored_cases
from tests.scripts.made_up import write_data_for
from tests.scripts.project import BACKEND, Project
from tests.specs import EXAMPLES, ROOT, flags_in, spec
from tpugen.cli import main
from tpugen.plan.fingerprint import fingerprint

PLAIN = {axis: choices[0] for axis, choices in matrix_of_fields.AXES.items()} | {
    "last_batch": "keep",
    "save": 'best = lowest("val_loss"); checkpoints = every(2 steps, keep=1)',
}
RUNS = {
    "fit": {},
    "folds": {"input": "category", "output": "number", "validation": "folds(2)", "loop": "custom"},
    "text": {"input": "text", "output": "label"},
    "masks": {"input": "image", "output": "mask", "augments": True},
    "series": {"input": "past", "output": "future"},
    "sound": {"input": "audio", "output": "labels", "phases": 2},
    "updates": {"input": "date", "output": "array", "trained_by": "updates"},
    "jax": {"input": "one_hot", "trained_by": "objective", "backend": "jax", "replicas": 2, "sharding": "weights"},
}
RUNS |= {f"jax_{name}": RUNS[name] | {"backend": "jax"} for name in ("folds", "text", "masks", "series")}
SOURCES_ON_JAX = ("parquet", "short_csv")
SWEEP = spec(
    "let width = 2",
    model="Flatten(); Dense(width); Dense(classes)",
    train="length = 1 epoch",
    sweep='trials = 2; goal = lowest("val_loss"); over = {"width": [2, 3, 4]}',
)


def printed(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_json(name, content):
    Path(name).write_text(json.dumps(content, indent=1) + "\n")


def store_run(name, text, write_data):
    """A finished run, and one that was killed a step after a checkpoint."""
    if (folder := Path("runs", name)).exists():
        return
    folder.mkdir(parents=True)
    with chdir(folder):
        write_data()
        job = Project(text).train("--out", "finished").stop_at(3, "--out", "stopped")
        job.infer("--run", "finished", "--input", *Path().glob("rows*"))
        shutil.rmtree("unused", ignore_errors=True)
        if name != "fit":
            shutil.rmtree("generated")


def store_runs():
    for name, changes in RUNS.items():
        if (PLAIN | changes)["backend"] == BACKEND:
            # Adam would make steps of the rounding in a bias that BatchNormalization cancels.
            text = matrix_of_fields.text_of(PLAIN | changes).replace("Dense(4, k", "Dense(4, use_bias=false, k")
            store_run(name, text, partial(write_data_for, tpugen.check(text=text).plan, 24))
    for name in SOURCES_ON_JAX if BACKEND == "jax" else stored_sources.SOURCES:
        text, (write_data, _) = stored_sources.text_of(name, BACKEND), stored_sources.SOURCES[name]
        store_run(f"jax_{name}" if BACKEND == "jax" else name, text, write_data)


def store_compiler_output():
    from tpugen.templates.runtime.flags import inference_flags, training_flags

    Path("examples").mkdir()
    scripts = {}
    for script, read_flags in {"train.py": training_flags, "infer.py": inference_flags}.items():
        with CliRunner().isolation() as (said, *_):
            try:
                read_flags(["--help"], "run")
            except SystemExit:
                sys.stdout.flush()
                scripts[script] = flags_in(said.getvalue().decode())
    examples = {}
    for path in EXAMPLES:
        shutil.copy(path, "examples")
        examples[path.name] = {"fingerprint": fingerprint(tpugen.check(path).plan), **scripts}
    write_json("examples.json", examples)
    write_json("commands.json", {name: flags_in(printed(name, "--help")) for name in main.list_commands(None)})
    hashed = [
        {"spec": specs.text_of(case), "fingerprint": fingerprint(specs.checked(case).plan)}
        for specs in (matrix, matrix_of_fields)
        for case in stored_cases(specs)
    ]
    write_json("fingerprints.json", hashed)
    text = matrix_of_fields.text_of(PLAIN | RUNS["updates"])
    Path("job.tpuspec").write_text(text)
    Path("edited.tpuspec").write_text("let unused = 1\n" + text.replace("Dense(4,", "Dense(5,").replace("0.01", "0.02"))
    for command, *paths in (["explain", "job"], ["diff", "job", "edited"], ["check", "edited"]):
        files = [f"{path}.tpuspec" for path in paths]
        Path(f"{command}.json").write_text(printed(command, *files, "--output-format", "json"))


def store_sweep():
    Path("sweep").mkdir()
    with chdir("sweep"):
        Path("job.tpuspec").write_text(SWEEP)
        printed("sweep", "job.tpuspec")
    with closing(sqlite3.connect("sweep/runs/job-sweep/study.db")) as study:  # it notes where it ran
        study.executescript(
            """UPDATE trial_user_attributes SET value_json = '"elsewhere"' WHERE key = 'home'; VACUUM"""
        )


if __name__ == "__main__":
    (folder := ROOT / "tests/released" / sys.argv[1]).mkdir(exist_ok=True)
    with chdir(folder):
        if BACKEND == "tensorflow" and not Path("sweep").exists():
            store_compiler_output()
            store_sweep()
        store_runs()
        for note in Path().rglob("commit_success.txt"):  # Orbax notes where it ran
            note.write_text("")
