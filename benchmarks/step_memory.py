"""The memory of a language model's compiled step, as XLA counts it."""

import contextlib
import importlib
import io
import sys
from typing import Any

from tpugen.scripts import load, rehearse

from .measure import built, report

_TINY = importlib.import_module("tests.scripts.tiny_language")  # which has no annotations


def _step_bytes(vocabulary: int = 260, batch: int = 8, layers: int = 1, recompute: str = "false") -> float:
    """Those of its own buffers, and so not of the weights."""
    model, strategy = f"decoder(layers={layers}, width=64, heads=4)", f'backend = "jax"; recompute = {recompute}'
    text = _TINY.chat_spec(f", vocabulary={vocabulary}", batch, model, length=256, strategy=strategy)
    script, found = load(built(f"job{vocabulary}_{batch}_{layers}_{recompute}", text)), []

    def compile_step(loop: Any, step: Any) -> None:
        recipe, layout, variables = loop.recipe(), loop.backend.layout, [*loop.variables(), *loop.sums()]
        kind = sys.modules["_runtime.backends.jax.programs"].Programs
        program = kind(step, variables, recipe, layout, layout.of_variables(variables)).on_raw
        raw = [own[: recipe.size] for own in recipe.arrays]
        found.append(program.lower([own.value for own in variables], 0, raw).compile().memory_analysis())

    examples = script.load_data(fields := script.make_fields())
    rehearse(script, script.Jax.connect(script.training_flags([], "")), fields, (examples,), compile_step)
    return float(found[0].temp_size_in_bytes)


def megabytes() -> dict[str, float]:
    _TINY.write_tokenizer("tiny")
    _TINY.write_rows("chats.jsonl", _TINY.made_up_chats(64))
    with contextlib.redirect_stdout(io.StringIO()):
        found = {f"a batch of {size}": _step_bytes(32000, size) - _step_bytes(260, size) for size in (8, 32)}
        found |= {"without": _step_bytes(layers=12), "`recompute`": _step_bytes(layers=12, recompute="true")}
    return {name: size / 1e6 for name, size in found.items()}


def step_memory() -> None:
    found = {name: [size] for name, size in megabytes().items()}
    report("The memory that 32,000 tokens add to a decoder's step", found, [("a batch of 32", "a batch of 8")], "MB")
    report("The memory of a step of 12 blocks", found, [("`recompute`", "without")], "MB")
