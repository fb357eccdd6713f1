"""The figure `chrf`, which needs a library of its own."""

import sacrebleu

from ..predict.predictor import Predictor, Scores
from .answer_scores import greedy_answers


def report_chrf(predictor: Predictor, folder: str) -> Scores:
    """Of all answers together, from 0 to 100."""
    answers, wanted = greedy_answers(predictor)
    score = float(sacrebleu.CHRF().corpus_score(answers, [wanted]).score)
    print(f"chrf: {score:.4f}")
    return {"chrf": score}
