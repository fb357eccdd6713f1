"""The code blocks and links of the manual."""

import re

from tests.specs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language, pages=PAGES):
    return [
        each
        for page in pages
        for each in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    ]


def as_whole_spec(text, folder):
    """A piece of a spec is laid over the digits example. The manual's own.py is put beside it."""
    (folder / "own.py").write_text("\n\n".join(blocks("py")))
    return text if "\ninput " in f"\n{text}" else f'extends "{ROOT / "specs/digits.tpuspec"}"\n{text}'


def saved_specs(page):
    """The specs that a page names, each by a sentence that ends in "`NAME.tpuspec`:"."""
    return dict(re.findall(r"`(\w+\.tpuspec)`:\n\n```tpuspec\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))


def save_specs(page, folder):
    for name, text in saved_specs(page).items():
        (folder / name).write_text(text)


def links(page):
    """Each link's file and anchor."""
    for path, _, anchor in (each.partition("#") for each in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        yield (page.parent / (path or page.name)).resolve(), anchor
