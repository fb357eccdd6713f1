"""The manual says what the product does."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import tpugen
from tests.docs import PAGES, as_whole_spec, blocks
from tests.specs import ROOT
from tpugen.catalog.sections import COLUMN_WORDS, SECTIONS
from tpugen.catalog.slots import METRIC_WORDS
from tpugen.catalog.words import TENSOR_WORDS, WORDS
from tpugen.cli import main

MANUAL = "\n".join(each.read_text() for each in PAGES)


@pytest.mark.parametrize("text", [each for each in blocks("tpuspec") if not each.startswith("extends")])
def test_each_spec_checks_clean(text, tmp_path):
    assert tpugen.format_spec(text) == text
    assert tpugen.check(tmp_path / "page.tpuspec", text=as_whole_spec(text, tmp_path)).diagnostics == ()


def test_what_commands_print_and_what_scripts_hold(cli):
    shutil.copytree(ROOT / "specs", "specs")
    Path("typo.tpuspec").write_text(
        Path("specs/cifar.tpuspec").read_text().replace('padding="same"', 'padding="same", stride=1')
    )
    for session in blocks("console"):
        command, _, printed = session.partition("\n")
        assert cli(*shlex.split(command)[2:], status=int("error" in printed)).strip() == printed.strip()
    for code in blocks("python"):
        if code.startswith("import tpugen"):
            exec(code)
        else:
            assert any(code in path.read_text() for path in ROOT.glob("generated/*/train.py")), code


def test_every_word_setting_and_flag_is_documented(cli):
    names = [
        *WORDS,
        *TENSOR_WORDS,
        *METRIC_WORDS,
        *COLUMN_WORDS,
        *(name for each in SECTIONS.values() for name in each),
    ]
    for command in main.list_commands(None):
        text = cli(command, "--help")
        assert "Example" in text
        names += [command, *re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE)]
    names += re.findall(r'"(--[a-z-]+)"', (ROOT / "templates/runtime/flags.py").read_text())
    assert [name for name in names if not re.search(rf'[`".\[ ]{name}\b', MANUAL)] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, _, anchor in (each.partition("#") for each in re.findall(r"\]\(([^)]+)\)", page.read_text())):
            titles = re.findall(r"^#+ (.*)", (page.parent / (path or page.name)).read_text(), re.MULTILINE)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles
            ], (page, anchor)


def test_shell_completion(cli, monkeypatch):
    for name, value in {
        "_MAIN_COMPLETE": "bash_complete",
        "COMP_WORDS": "tpugen build --no",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    assert cli() == "plain,--notebook\n"
