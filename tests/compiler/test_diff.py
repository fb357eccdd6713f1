"""`tpugen diff`, alone and with Git and pre-commit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tpugen
from tests.edits import BASE, EDITS
from tests.specs import ROOT, plan, spec


@pytest.mark.parametrize("name", EDITS)
def test_verdict(name):
    edit = EDITS[name]
    found = tpugen.diff(plan(BASE), plan(edit.text))
    assert (len(found["changes"]), found["weights_compatible"], found["resumable"]) == edit[2:], found["changes"]


def test_a_longer_run_does_not_resume_where_the_schedule_depends_on_its_length():
    short, long = (plan(spec(train=f"length = {each} epochs; schedule = cosine()")) for each in (2, 3))
    assert tpugen.diff(short, long)["resume_blocked_by"] == ["learning rate"]


def test_branches_are_aligned_and_rewiring_is_seen():
    text = (ROOT / "specs/resnet.tpuspec").read_text()
    inserted = tpugen.diff(plan(text), plan(text.replace("16, 3)\n  ReLU()", "16, 3)\n  ReLU()\n  Dropout(0.1)")))
    assert inserted["changes"] == [{"kind": "added", "what": "layer 4", "old": None, "new": "Dropout(rate=0.1)"}]
    models = (
        f"a = Flatten()(x); b = Dense(64)(a); x = Dense(64)(b); Add()([x, {skip}]); Dense(classes)" for skip in "ab"
    )
    [change] = tpugen.diff(*(plan(spec(model=each)) for each in models))["changes"]
    assert change["what"] == "the input of layer 4"


def test_text_markdown_and_exit_codes(cli):
    Path("a.tpuspec").write_text(BASE)
    Path("b.tpuspec").write_text(
        BASE.replace("Dense(classes)", 'Dense(8, name="a|b`<img>@me\\n[x](y)")\nDense(classes)')
    )
    assert cli("diff", "a.tpuspec", "a.tpuspec", "--exit-code") == "No change in meaning.\n"
    assert "parameters: 1,482 -> 1,538 (+3.8%)" in cli("diff", "a.tpuspec", "b.tpuspec", "--exit-code", status=1)
    [row] = [
        each
        for each in cli("diff", "a.tpuspec", "b.tpuspec", "--output-format", "markdown").splitlines()
        if "added" in each
    ]
    assert row.count("|") == 5 and not any(each in row for each in ("`", "<img", "@", "["))
    cli("diff", "a.tpuspec", status=2)


def git(*arguments, check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], capture_output=True, text=True, check=check)


@pytest.fixture
def repository(cli):
    git("init")
    Path("specs").mkdir()


def test_against_a_revision(cli, repository):
    files = {
        "lib": "let width = 16\n",
        "base": BASE.replace("let width = 16", 'import "lib.tpuspec"'),
        "child": 'extends "base.tpuspec"\nseed = 1\n',
        "moved": spec(),
        "deleted": (ROOT / "specs/cifar.tpuspec").read_text(),
        "same": spec(train="length = 9 epochs"),
    }
    for name, text in files.items():
        Path(f"specs/{name}.tpuspec").write_text(text)
    git("add", ".")
    git("commit", "-m", "Start")
    Path("specs/lib.tpuspec").write_text("let width = 32\n")
    Path("specs/moved.tpuspec").rename("specs/renamed.tpuspec")
    Path("specs/deleted.tpuspec").unlink()
    Path("specs/new.tpuspec").write_text(spec(train="length = 1 step"))
    found = json.loads(cli("diff", "--against", "HEAD", "--output-format", "json"))
    kinds = {Path(each["spec"]).stem: each["kind"] for each in found["changes"]}
    assert kinds == {"base": "altered", "child": "altered", "new": "added", "deleted": "removed"}
    assert found["weights_compatible"] is False
    assert "no revision 'nope'" in cli("diff", "--against", "nope", status=2)


@pytest.mark.slow
def test_pre_commit_stops_a_stale_script(cli, repository, monkeypatch, tmp_path_factory):
    """The project's own hooks, run from this environment so that nothing is downloaded."""
    hooks = (ROOT / ".pre-commit-hooks.yaml").read_text().replace("language: python", "language: system")
    Path(".pre-commit-config.yaml").write_text(
        "repos:\n- repo: local\n  hooks:\n" + "".join(f"  {line}\n" for line in hooks.splitlines())
    )
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], check=True)
    Path("specs/a.tpuspec").write_text(tpugen.format_spec(spec()))
    cli("build")
    Path("specs/a.tpuspec").write_text(tpugen.format_spec(spec(train="length = 3 epochs")))
    git("add", ".")
    stale = git("commit", "-m", "Stale", check=False)
    assert stale.returncode == 1 and "train.py: stale" in stale.stderr
    cli("build")
    git("add", ".")
    assert git("commit", "-m", "Fresh").stderr.count("Passed") == 3
