"""Comparing a model's answers with those of the held-out chats."""

import json

import numpy as np

from ..account import tell
from ..errors import ScriptError
from ..names import counted
from ..predict.predictor import Predictor, Scores
from .answering import AnswerPredictor
from .messages import is_scored_answer


def greedy_answers(predictor: Predictor) -> tuple[list[str], list[str]]:
    """Of the rows that end with a scored answer in words: the model's, and that one."""
    assert isinstance(predictor, AnswerPredictor)
    found = predictor.answers(predictor.trained.sampling())
    pairs = zip(found, np.asarray(predictor.examples.y), strict=True)
    lasts = ((own, json.loads(wanted)[0]) for own, wanted in pairs if wanted)
    kept = [
        (own, last["content"])
        for own, last in lasts
        if is_scored_answer(last) and not last.get("tool_calls")
    ]
    if not kept:
        problem = "has no last answer to compare with, but tool calls or context"
        raise ScriptError(f"{predictor.examples.source} {problem}.")
    if left_out := len(found) - len(kept):
        problem = f"{counted(left_out, 'chat')} with no last answer to compare with"
        tell(f"{predictor.examples.source} has {problem}.")
    return [own.strip() for own, _ in kept], [wanted.strip() for _, wanted in kept]


def report_exact_match(predictor: Predictor, folder: str) -> Scores:
    share = float(
        np.mean(
            [
                own == wanted
                for own, wanted in zip(*greedy_answers(predictor), strict=True)
            ]
        )
    )
    print(f"exact_match: {share:.4f}")
    return {"exact_match": share}
