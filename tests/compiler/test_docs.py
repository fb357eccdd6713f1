"""The manual says what the product does."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import tpugen
from tests.docs import PAGES, as_whole_spec, blocks, links, save_specs, saved_specs
from tests.specs import ROOT
from tpugen.catalog.slots import METRIC_WORDS
from tpugen.cli import main
from tpugen.language.sections import COLUMN_WORDS, SECTIONS
from tpugen.language.words import TENSOR_WORDS, WORDS

MANUAL = "\n".join(each.read_text() for each in PAGES)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda each: str(each.relative_to(ROOT)))


@pytest.mark.parametrize("text", [each for each in blocks("tpuspec") if not each.startswith("extends")])
def test_each_spec_checks_clean(text, tmp_path):
    assert tpugen.format_spec(text) == text
    assert tpugen.check(tmp_path / "page.tpuspec", text=as_whole_spec(text, tmp_path)).diagnostics == ()


@each_page
def test_a_page_s_files_check_clean_together(page, tmp_path):
    """A reader has only the page, so what a spec extends must be on it."""
    save_specs(page, tmp_path)
    saved = saved_specs(page)
    assert [each for each in blocks("tpuspec", [page]) if each.startswith("extends")] == [
        each for each in saved.values() if each.startswith("extends")
    ]
    for name, text in saved.items():
        assert tpugen.format_spec(text) == text
        assert tpugen.check(tmp_path / name).diagnostics == (), name


@each_page
def test_what_commands_print_and_what_scripts_hold(cli, page, tmp_path):
    save_specs(page, tmp_path)
    shutil.copytree(ROOT / "specs", "specs")
    Path("typo.tpuspec").write_text(
        Path("specs/cifar.tpuspec").read_text().replace('padding="same"', 'padding="same", stride=1')
    )
    for session in blocks("console", [page]):
        command, _, printed = session.partition("\n")
        assert cli(*shlex.split(command)[2:], status=int("error" in printed)).strip() == printed.strip()
    for code in blocks("python", [page]):
        if code.startswith("import tpugen"):
            exec(code)
        else:
            scripts = [path.read_text() for path in ROOT.glob("generated/*/train.py")]
            assert code in "".join([*scripts, tpugen.build("specs/mnist_mlp.tpuspec", runtime="copy")["train.py"]])


def test_the_readme_shows_the_real_spec():
    assert saved_specs(PAGES[0])["cifar.tpuspec"] == (ROOT / "specs/cifar.tpuspec").read_text()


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


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles], path


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()
    assert set(ROOT.glob("docs/guides/pictures/*")) - {path for page in PAGES for path, _ in links(page)} == set()


def test_shell_completion(cli, monkeypatch):
    for name, value in {
        "_MAIN_COMPLETE": "bash_complete",
        "COMP_WORDS": "tpugen build --no",
        "COMP_CWORD": "2",
    }.items():
        monkeypatch.setenv(name, value)
    assert cli() == "plain,--notebook\n"
