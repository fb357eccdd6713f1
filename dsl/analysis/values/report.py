"""Collects the diagnostics of one analysis."""

from collections.abc import Iterable

from ...diagnostics import Diagnostic, Fix, Label, Severity, Span
from ...plan.plan import FlagRule
from . import codes, limits

_SEVERITIES: dict[str, Severity] = {"E": "error", "W": "warning", "N": "note"}


class PastLimit(Exception):
    """Analysis stops; the reason is already reported."""


def closest(word: str, known: Iterable[str]) -> str | None:
    from difflib import get_close_matches  # only a mistake pays for the import

    by_letters = {each.lower().replace("_", ""): each for each in known}
    found = get_close_matches(word.lower().replace("_", ""), list(by_letters), 1, 0.7)
    return by_letters[found[0]] if found else None


def suggest(word: str, known: Iterable[str], span: Span, quote: str = "") -> tuple[str, Fix | None]:
    """A hint, and a fix where only letter case or underscores differ."""
    found = closest(word, known)
    if found is None:
        return "", None
    text = f"{quote}{found}{quote}"
    is_certain = found.lower().replace("_", "") == word.lower().replace("_", "")
    return f"did you mean `{text}`?", Fix(f"write `{text}`", span, text) if is_certain else None


class Report:
    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self.calls: list[Label] = []  # the blocks being expanded, outermost first
        self.failures = 0  # errors met, counting those that were told before
        self.flag_rules: dict[FlagRule, None] = {}  # in order, each once
        self.as_functions: set[Span] = set()  # see `Program.as_functions`
        self._told: set[tuple[str, Span, str]] = set()
        self._steps = 0

    def add(
        self,
        code: str,
        message: str,
        span: Span,
        hint: str = "",
        *,
        label: str = "",
        related: tuple[Label, ...] = (),
        fix: Fix | None = None,
    ) -> None:
        """One place gets one message of a kind, however often a loop or a block reaches it."""
        self.failures += code[0] == "E"
        key = (code, span, message if code == codes.MISSING else "")
        if key in self._told:
            return
        self._told.add(key)
        if len(self.diagnostics) >= limits.DIAGNOSTICS and code != codes.LIMIT:
            if code[0] != "E":
                return
            raise self.past_limit(f"stopped after {limits.DIAGNOSTICS} problems", span, "fix those and check again")
        calls = tuple(reversed(self.calls))
        self.diagnostics.append(Diagnostic(code, _SEVERITIES[code[0]], message, span, label, hint, related, calls, fix))

    def extend(self, diagnostics: Iterable[Diagnostic]) -> None:
        for each in diagnostics:
            self.diagnostics.append(each)
            self.failures += each.severity == "error"

    def past_limit(self, message: str, span: Span, hint: str = "") -> PastLimit:
        self.add(codes.LIMIT, message, span, hint)
        return PastLimit()

    def spend(self, span: Span, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > limits.STEPS:
            message = f"expanding this takes more than the limit of {limits.STEPS:,} steps"
            raise self.past_limit(message, span, "look for a loop or a recursion that is too long")
