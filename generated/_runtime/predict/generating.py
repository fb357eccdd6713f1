"""Going on from a prompt, a token at a time."""

import sys

import numpy as np

from ..errors import ScriptError
from ..examples.examples import Examples
from ..fields.next_token import NextToken
from ..flags import USUAL_LENGTH
from .trained import Trained


def generated_text(
    trained: Trained, prompt: str, length: int, temperature: float
) -> str:
    """The prompt and `length` more tokens. The same call gives the same text."""
    output = next(
        out for out in trained.fields.outputs.values() if isinstance(out, NextToken)
    )
    text, tokenizer = output.text, output.text.tokenizer()
    ids = list(tokenizer.encode(prompt, add_special_tokens=False).ids)
    if not ids:
        raise ScriptError("The prompt must have one token or more.")
    if not text.source and 1 in ids:
        print(
            f"Warning: {ids.count(1)} of the prompt's tokens are not known.",
            file=sys.stderr,
        )
    given, draws = len(ids), np.random.RandomState(0)
    for _ in range(length):
        window = np.full((1, text.length), -1, "int32")
        window[0, : len(ids)] = ids[-text.length :]
        so_far = Examples("the prompt", {text.name: text.padded(window)})
        predictor = trained.on(so_far, size=1)
        shares = output.real_tokens(predictor.predictions[output.name][0])
        if temperature:
            shares = (shares / shares.max()) ** (1 / temperature)
            ids.append(int(draws.choice(len(shares), p=shares / shares.sum())))
        else:
            ids.append(int(shares.argmax()))
    # A token's text may depend on the one before it.
    before, after = (tokenizer.decode(part) for part in (ids[:given], ids))
    return prompt + str(after[len(before) :])


def print_generated(trained: Trained) -> None:
    flags = trained.run.flags
    length = USUAL_LENGTH if flags.length is None else flags.length
    temperature = 1.0 if flags.temperature is None else flags.temperature
    print(generated_text(trained, flags.prompt or "", length, temperature))
