"""jiwer's figures: all edits, over the length of all true texts."""

import jiwer

from .text_scores import TextScore


class CharacterErrors(TextScore):
    def compare(self, found: list[str], wanted: list[str]) -> float:
        return float(jiwer.cer(wanted, found))


class WordErrors(TextScore):
    def compare(self, found: list[str], wanted: list[str]) -> float:
        return float(jiwer.wer(wanted, found))
