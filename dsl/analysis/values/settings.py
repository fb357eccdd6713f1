"""Reads the settings of one section, checked against the catalog."""

from typing import Any

from ...catalog.records import REQUIRED, Quantity
from ...catalog.slots import OBJECT_KINDS
from ...diagnostics import Span
from ...language.sections import SECTIONS
from ...plan.expressions import Value
from ...plan.settings import Duration
from . import codes
from .constants import TopLevel
from .expressions import evaluate
from .loader import Section
from .values import Val, constant, require, require_fixed, unknown


class Settings:
    """A setting that is wrong reads as its default, and is `in_doubt`."""

    def __init__(self, top: TopLevel, section: Section) -> None:
        self.top, self.report, self.section = top, top.report, section
        self._slots = SECTIONS[section.kind]
        self._read: dict[str, Val] = {}
        self._wrong: set[str] = set()

    def __getitem__(self, name: str) -> Val:
        if name not in self._read:
            self._read[name] = self._evaluate(name)
        return self._read[name]

    def value(self, name: str) -> Any:
        return self[name].value

    def optional(self, name: str) -> Value[Any] | None:
        return optional(self[name])

    def is_stated(self, name: str) -> bool:
        return name in self.section.settings and not self.in_doubt(name)

    def in_doubt(self, *names: str) -> bool:
        for name in names:
            self[name]
        return bool(self._wrong.intersection(names))

    def span(self, name: str) -> Span:
        statement = self.section.settings.get(name)
        return statement.value.span if statement else self.section.span

    def complain(self, code: str, name: str, message: str, hint: str = "") -> None:
        self.report.add(code, message, self.span(name), hint)

    def no_effect(self, name: str, why: str) -> None:
        if self.is_stated(name) and self.value(name) is not None and self.value(name) is not False:
            self.complain(codes.NO_EFFECT, name, f"`{name}` has no effect: {why}", "remove it")

    def missing(self, name: str, hint: str) -> None:
        spec = self.top.spec
        if spec.is_whole and name not in spec.in_doubt and self.section.kind not in spec.in_doubt:
            self.report.add(codes.MISSING, f"`{self.section.kind}` needs `{name}`", self.section.span, hint)

    def _evaluate(self, name: str) -> Val:
        slot, statement = self._slots[name], self.section.settings.get(name)
        if statement:
            val = evaluate(self.top, statement.value, OBJECT_KINDS.get(name))
            val.comments = statement.comments.all
            if not slot.tunable:
                require_fixed(self.report, val, f"`{name}`")
            if require(self.report, val, slot.expects, f"`{name}`"):
                return val
        elif slot.default is REQUIRED:
            self.missing(name, f"it must be {slot.expects.words}")
        if statement or slot.default is REQUIRED or name in self.top.spec.in_doubt or not self.top.spec.is_whole:
            self._wrong.add(name)
        return unknown(self.span(name)) if slot.default is REQUIRED else constant(slot.default, self.span(name))

    def read_all(self) -> None:
        for name in self._slots:
            self[name]


def optional(val: Val) -> Value[Any] | None:
    return None if val.value is None else val.setting()


def duration(val: Val) -> Duration:
    unit: Any = val.value.unit if isinstance(val.value, Quantity) else "epochs"
    return Duration(val.setting(), unit)
