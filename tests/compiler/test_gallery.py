"""The gallery's specs are clean, name their sources, and have the parameter counts that those publish."""

import re

import pytest

import tpugen
from tests.specs import GALLERY, ROOT

PAGE = (ROOT / "docs/gallery.md").read_text()


def header_of(path):
    return dict(re.findall(r"^# (Source|Published parameters): (.+)$", path.read_text(), re.MULTILINE))


@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_a_spec_is_clean_and_as_published(path):
    header, text = header_of(path), path.read_text()
    assert re.match(r"https://(keras.io|www.tensorflow.org)/", header["Source"])
    assert [each.message for each in tpugen.check(path).diagnostics if each.severity != "note"] == []
    assert tpugen.format_spec(text) == text
    row = f"[{path.stem}](../{path.relative_to(ROOT)})"
    if published := header.get("Published parameters"):
        total = sum(map(int, re.findall(r"-?\d+", re.sub("[, ]", "", published))))
        assert tpugen.explain(path)["parameters"]["total"] == total
        assert re.search(rf"{re.escape(row)}.* {total:,} \|$", PAGE, re.MULTILINE)
    assert row in PAGE
