"""A release's JSON, flags and fingerprints are still there, with the same values."""

import json
import re

import pytest

import tpugen
from tests.specs import RELEASES
from tpugen.plan.fingerprint import fingerprint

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


def flags_in(text):
    return sorted(set(re.findall(r"--[a-z][a-z-]+", text)))


def surface_of(path):
    """What a stored run or a program relies on: the fingerprint, and each script's flags."""
    files = tpugen.build(path)
    flags = {
        name: flags_in(" ".join(re.findall(r'\(\s*"--[a-z-]+",', files[name]))) for name in ("train.py", "infer.py")
    }
    return {"fingerprint": fingerprint(tpugen.check(path).plan), **flags}


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_examples_keep_their_fingerprints_and_flags(release):
    for name, old in json.loads((release / "examples.json").read_text()).items():
        new = surface_of(release / "examples" / name)
        assert new["fingerprint"] == old["fingerprint"], name
        for script in ("train.py", "infer.py"):
            assert set(new[script]) >= set(old[script]), name


@pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.name)
def test_commands_keep_their_flags(cli, release):
    for command, flags in json.loads((release / "commands.json").read_text()).items():
        assert set(flags_in(cli(command, "--help"))) >= set(flags), command
