"""The code blocks of the manual."""

import re

from tests.specs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(language, pages=PAGES):
    return [
        each
        for page in pages
        for each in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    ]


def as_whole_spec(text, folder):
    """A piece of a spec is laid over the digits example. The manual's own.py is put beside it."""
    (folder / "own.py").write_text("\n\n".join(blocks("py")))
    return text if "\ninput " in text else f'extends "{ROOT / "specs/digits.tpuspec"}"\n{text}'
