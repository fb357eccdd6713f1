"""Damaged and rearranged specs: never a traceback, and whatever passes builds."""

import os
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tpugen
from tests.specs import ROOT
from tpugen.syntax import parse

EXAMPLES = [text for each in sorted(ROOT.glob("specs/*.tpuspec")) if "extends" not in (text := each.read_text())]
TOKEN = re.compile(r'#[^\n]*|"[^"\n]*"|\d[\d._]*(?:e-?\d+)?|\w+|\*\*|//|[<>=!]=|\s+|.')
ODD = [
    "none",
    "true",
    "0",
    "-1",
    "1e308",
    "[]",
    "()",
    "{}",
    '""',
    "x",
    "[x, x]",
    "1 epoch",
    "classes",
    "Dense(1)",
    "cosine()",
    "[[1]]",
    "(1, 2)",
    "0.5",
    '{"a": 1}',
]
VOCABULARY = sorted({token for text in EXAMPLES for token in TOKEN.findall(text)}) + ODD * 8
LINES = sorted(
    {
        line
        for text in EXAMPLES
        for line in text.split("\n")
        if line.count("(") == line.count(")") and not set(line) & set("{}")
    }
)
checks = settings(max_examples=int(os.environ.get("EXAMPLES", 150)), deadline=None, derandomize=True, database=None)


def mutated(dice):
    text = dice.choice(EXAMPLES)
    for _ in range(dice.randint(1, 3)):
        is_by_line = dice.random() < 0.4
        parts = text.splitlines(keepends=True) if is_by_line else TOKEN.findall(text)
        values = [at for at, each in enumerate(parts) if each[0].isdigit() or each[0] == '"']
        if values and dice.random() < 0.5:
            parts[dice.choice(values)] = dice.choice(ODD)
        else:
            at = dice.randrange(len(parts))
            parts[at : at + dice.randint(0, 1)] = [
                dice.choice(LINES) + "\n" if is_by_line else dice.choice(VOCABULARY)
            ] * dice.randint(0, 1)
        text = "".join(parts)
    return text


def survives(text):
    analysis = tpugen.check(text=text)
    for each in analysis.diagnostics:
        assert 1 <= each.span.line <= text.count("\n") + text.count("\r") + 1
        assert not re.search(r"\b(LPAR|RPAR|NEWLINE|NAME|END|Marker)\b", each.message)
    if analysis.plan:
        tpugen.explain(text=text)
        for name, script in tpugen.build(text=text).items():
            assert not name.endswith(".py") or compile(script, name, "exec")
    return bool(analysis.plan)


@checks
@given(st.one_of(st.text(), st.lists(st.sampled_from(VOCABULARY), max_size=30).map(" ".join)))
@pytest.mark.slow
def test_any_text_is_answered(text):
    survives(text)


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 5400), marks=pytest.mark.full)])
@pytest.mark.slow
def test_fuzzing(seeds):
    built = 0
    for seed in seeds:
        text = mutated(random.Random(seed))
        try:
            built += survives(text)
        except Exception as error:
            raise AssertionError(f"seed {seed}:\n{text}") from error
    print(f"RESULT {len(seeds)} mutated specs, of which {built} built")
    assert built > len(seeds) / 50


@st.composite
def rearranged(draw):
    """An example with other spacing, and numbered comments wherever one may stand."""
    dice, text = draw(st.randoms(use_true_random=True)), draw(st.sampled_from(EXAMPLES))
    parts, depth = [], 0
    for number, token in enumerate(TOKEN.findall(text)):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if "\n" in token and not parts[-1].startswith("#"):
            token = dice.choice(["\n", "\n\n\n", f" #c{number}\n", f"\n\t# c{number} \n", "\r\n   "])
        elif depth and not token.startswith("#"):
            token += dice.choice(["", "", "", " ", "\n", f"# c{number}\n"])
        parts.append(
            {"true": "True", "none": "None"}.get(token, token.replace('"', "'") if "'" not in token else token)
        )
    return text, "".join(parts)


@checks
@given(rearranged())
@pytest.mark.slow
def test_formatting_is_idempotent_and_keeps_comments_and_meaning(texts):
    original, messy = texts
    tidy = tpugen.format_spec(messy)
    assert tpugen.format_spec(tidy) == tidy
    assert sorted(re.findall(r"\bc\d+\b", tidy)) == sorted(re.findall(r"\bc\d+\b", messy))
    assert tpugen.diff(*(tpugen.check(text=each).plan for each in (original, tidy)))["changes"] == []


def without_places(text):
    def shape(part):
        if isinstance(part, tuple):
            return list(map(shape, part))
        if not hasattr(part, "span"):
            return part
        return type(part), [shape(each) for name, each in vars(part).items() if name not in ("span", "comments")]

    return shape(parse(text)[0].statements)


@checks
@given(st.randoms(use_true_random=True))
@pytest.mark.slow
def test_formatting_keeps_the_tree_of_whatever_parses(dice):
    text = mutated(dice)
    if not parse(text)[1]:
        tidy = tpugen.format_spec(text)
        assert without_places(tidy) == without_places(text) and tpugen.format_spec(tidy) == tidy
