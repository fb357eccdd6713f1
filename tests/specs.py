"""Small specs for tests: state only the sections that matter."""

import re
from pathlib import Path

import tpugen

ROOT = Path(__file__).parents[1]
RELEASES = sorted((ROOT / "tests/released").iterdir())
EXAMPLES = sorted(ROOT.glob("specs/*.tpuspec"))
GALLERY = sorted(ROOT.glob("gallery/*/*.tpuspec"))
DIGITS = 'source = builtin("digits"); validation = split(0.2); rescale = 1 / 16; batch = 64'
HEAD = "Flatten(); Dense(classes)"


def spec(top="", *, dataset=DIGITS, model=HEAD, train="length = 2 epochs", style="", **more):
    """A ";" separates lines. `train` may map each phase's name to its settings."""
    phases = train if isinstance(train, dict) else {"": train}
    sections = {"dataset": dataset, f"model {style}": model}
    sections |= {f"train {name}": body for name, body in phases.items()} | more
    parts = [f"{name.strip()} {{; {body}; }}" for name, body in sections.items() if body is not None]
    return "; ".join(filter(None, [top, *parts])).replace("; ", "\n") + "\n"


def plan(text):
    analysis = tpugen.check(text=text)
    assert analysis.plan, [f"{each.code} {each.message}" for each in analysis.diagnostics]
    return analysis.plan


def fields_of(path):
    """Each field's word and arguments, by its name."""
    found = tpugen.check(path).plan
    return {
        field.name: {"word": field.declared.word} | {name: each.value for name, each in field.declared.arguments}
        for field in (*found.inputs, *found.outputs)
    }


def codes(text):
    return [each.code for each in tpugen.check(text=text).diagnostics]


def flags_in(text):
    return sorted(set(re.findall(r"--[a-z][a-z-]+", text)))
