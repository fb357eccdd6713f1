"""What programs read from a release's JSON is still there, with the same values."""

import json

import pytest

from tests.specs import ROOT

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


@pytest.mark.parametrize("release", sorted((ROOT / "tests/released").iterdir()), ids=lambda each: each.name)
@pytest.mark.parametrize("command", COMMANDS)
def test_json_output(cli, monkeypatch, release, command):
    monkeypatch.chdir(release)
    printed = cli(command, *COMMANDS[command], "--output-format", "json")
    assert_still_holds(json.loads(printed), json.loads((release / f"{command}.json").read_text()))
