"""sacrebleu's figures, with its defaults, from 0 to 100."""

import sacrebleu

from .text_scores import TextScore


class Chrf(TextScore):
    def compare(self, found: list[str], wanted: list[str]) -> float:
        return float(sacrebleu.CHRF().corpus_score(found, [wanted]).score)


class Bleu(TextScore):
    def compare(self, found: list[str], wanted: list[str]) -> float:
        return float(sacrebleu.BLEU(force=True).corpus_score(found, [wanted]).score)
