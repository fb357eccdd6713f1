"""A release's JSON, flags and fingerprints are still there, with the same values."""

import json
import shutil

import pytest

import tpugen
from tests.matrix import OWN_SOURCE
from tests.specs import RELEASES, flags_in
from tpugen.plan.fingerprint import fingerprint, first_fingerprint
from tpugen.templates.runtime.flags import inference_flags, training_flags

COMMANDS = {"explain": ["job.tpuspec"], "diff": ["job.tpuspec", "edited.tpuspec"], "check": ["edited.tpuspec"]}
PROSE = ("message", "hint", "label", "schedule")


def assert_still_holds(new, old):
    """Keys may be added, and sentences reworded."""
    if isinstance(old, dict):
        for key in old:
            assert_still_holds(new[key], new[key] if key in PROSE else old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_still_holds(*pair)
    else:
        assert new == old


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
@pytest.mark.parametrize("command", COMMANDS)
def test_json_output(cli, monkeypatch, release, command):
    monkeypatch.chdir(release)
    printed = cli(command, *COMMANDS[command], "--output-format", "json")
    assert_still_holds(json.loads(printed), json.loads((release / f"{command}.json").read_text()))


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_examples_keep_their_fingerprints_and_flags(release, capsys):
    for name, old in json.loads((release / "examples.json").read_text()).items():
        assert fingerprint(tpugen.check(release / "examples" / name).plan) == old["fingerprint"], name
        for script, read_flags in {"train.py": training_flags, "infer.py": inference_flags}.items():
            with pytest.raises(SystemExit):
                read_flags(["--help"], "run")
            assert set(flags_in(capsys.readouterr().out)) >= set(old[script]), name


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_every_kind_of_setting_keeps_its_fingerprint(release):
    for old in json.loads((release / "fingerprints.json").read_text()):
        analysis = tpugen.check(text=old["spec"], read=lambda path: {"own.py": OWN_SOURCE.encode()}[path])
        as_stored = first_fingerprint if release == RELEASES[0] else fingerprint
        assert as_stored(analysis.plan) == old["fingerprint"], old["spec"]
        assert analysis.plan.user_modules or fingerprint(analysis.plan) == old["fingerprint"], old["spec"]


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
@pytest.mark.parametrize("form", ["copy", "shared", "inline"])
def test_a_released_folder_rebuilds_with_no_force(cli, release, form):
    shutil.copytree(release / "runs/fit", ".", dirs_exist_ok=True)
    if release == RELEASES[0]:  # the latest release's may still be up to date
        assert "train.py: stale" in cli("build", "job.tpuspec", "--runtime", form, "--check", status=1)
    cli("build", "job.tpuspec", "--runtime", form)
    cli("build", "job.tpuspec", "--runtime", form, "--check")


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_commands_keep_their_flags(cli, release):
    for command, flags in json.loads((release / "commands.json").read_text()).items():
        assert set(flags_in(cli(command, "--help"))) >= set(flags), command
