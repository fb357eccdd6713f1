"""Reads a spec with all that it imports and extends, and merges them."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from ...diagnostics import Label, Span
from ...language.sections import RESERVED_NAMES, SECTIONS
from ...syntax import decode, parse, tree
from . import codes, limits
from .report import Report, suggest

Read: TypeAlias = Callable[[str], bytes]
Definition: TypeAlias = tree.Let | tree.Block | tree.Field | tree.Network | tree.Objective


@dataclass
class Section:
    kind: str
    label: tree.Name | None
    span: Span
    settings: dict[str, tree.Assign] = field(default_factory=dict)
    body: tuple[tree.Statement, ...] = ()  # of `model` and `augment`


@dataclass
class Spec:
    definitions: dict[str, Definition] = field(default_factory=dict)
    sections: dict[tuple[str, str | None], Section] = field(default_factory=dict)
    # Words of statements that could not be read: any may have been defined or used there.
    in_doubt: set[str] = field(default_factory=set)
    is_whole: bool = True  # false if a file could not be read

    @property
    def has_broken_field(self) -> bool:
        return tree.BROKEN_FIELD in self.in_doubt


def names_in(node: object) -> list[tree.Name]:
    return [part for part in _parts_of(node) if isinstance(part, tree.Name)]


def attributes_in(node: object) -> list[tree.Attribute]:
    return [part for part in _parts_of(node) if isinstance(part, tree.Attribute)]


def _parts_of(node: object) -> list[tree.Name | tree.Attribute]:
    found, pending = list[tree.Name | tree.Attribute](), [node]
    while pending:
        part = pending.pop()
        if isinstance(part, tree.Name):
            found.append(part)
        elif isinstance(part, tuple):
            pending += part
        elif isinstance(part, tree.Argument):
            pending.append(part.value)
        elif isinstance(part, tree.Attribute):
            found.append(part)
            pending.append(part.owner)
        elif isinstance(part, tree.Quantity):
            pending.append(part.amount)
        elif hasattr(part, "span"):
            pending += [getattr(part, name) for name in part.__dataclass_fields__]  # type: ignore[attr-defined]
    return found


class Loader:
    def __init__(self, read: Read, report: Report) -> None:
        self._read, self._report = read, report
        self.texts: dict[str, str] = {}
        self.places: dict[str, str] = {}  # each path as seen from the spec's folder
        self._loaded: dict[str, Spec] = {}
        self._open: list[str] = []
        self._bytes = 0

    def beside(self, file: str, written: str) -> str:
        """The path that `file` means by `written`."""
        path = os.path.normpath(os.path.join(os.path.dirname(file), written))
        place = os.path.normpath(os.path.join(os.path.dirname(self.places[file]), written))
        if os.path.isabs(place):  # which differs from machine to machine
            place = os.path.join(f"elsewhere-{len(self.places)}", os.path.basename(place))
        self.places.setdefault(path, place.replace(os.sep, "/"))
        return path

    def load(self, path: str, data: bytes) -> Spec:
        self.places.setdefault(path, os.path.basename(path))
        self.texts[path], problems = decode(data, path)
        if problems:
            self._report.extend(problems)
            return Spec(is_whole=False)
        module, problems = parse(self.texts[path], path)
        self._report.extend(problems)
        self._open.append(os.path.normpath(path))
        spec = Spec(is_whole=not any(each.code == codes.LIMIT for each in problems))
        bases = [each for each in module.statements if isinstance(each, tree.Extends)]
        for statement in module.statements:
            self._add(spec, statement)
        for extra in bases[1:]:
            self._report.add(codes.REPEATED, "a spec can extend only one other", extra.span, "chain them instead")
        if bases:
            spec = self._extend(self._follow(bases[0].path), spec)
        self._loaded[self._open.pop()] = spec
        return spec

    def peek(self, path: str) -> bytes | None:
        """A file that the scripts will read, if it is here. It may decide only messages, and never a script."""
        try:
            return self._read(path)
        except (OSError, ValueError):
            return None

    def read(self, path: str, span: Span) -> bytes | None:
        try:
            data = self._read(path)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            hint = "the path is relative to the file that names it"
            self._report.add(codes.UNREADABLE, f"can't read {path!r}: {reason}", span, hint)
            return None
        self._bytes += len(data)
        if len(self.texts) >= limits.FILES or self._bytes > limits.TOTAL_BYTES:
            message = f"a spec may draw on at most {limits.FILES} files, of {limits.TOTAL_BYTES:,} bytes in all"
            raise self._report.past_limit(message, span)
        return data

    def exists(self, path: str) -> bool:
        try:
            self._read(path)
        except OSError:
            return False
        return True

    def _follow(self, name: tree.String) -> Spec:
        path = self.beside(name.span.file, name.value)
        if path in self._open:
            chain = " -> ".join(map(os.path.basename, [*self._open[self._open.index(path) :], path]))
            self._report.add(codes.CYCLE, f"these files need each other: {chain}", name.span, "remove one of the links")
            return Spec(is_whole=False)
        if path in self._loaded:
            return self._loaded[path]
        data = self.read(path, name.span)
        return Spec(is_whole=False) if data is None else self.load(path, data)

    def _add(self, spec: Spec, statement: tree.Statement) -> None:
        match statement:
            case tree.Let() | tree.Block() | tree.Field() | tree.Network() | tree.Objective():
                self._define(spec, statement)
            case tree.Import():
                self._import(spec, statement)
            case tree.Section():
                self._section(spec, statement)
            case tree.Assign() | tree.Broken():
                key = ("", None)
                self._setting(spec, spec.sections.get(key) or Section("", None, statement.span), statement)
            case tree.Extends():
                pass
            case _:
                self._refuse(spec, statement, "this belongs inside `model { }` or a `block`")

    def _refuse(self, spec: Spec, statement: tree.Statement, message: str) -> None:
        self._report.add(codes.MISPLACED, message, first_line(statement.span))
        spec.in_doubt.update(each.name for each in names_in(statement))

    def _define(self, spec: Spec, definition: Definition) -> None:
        name = definition.name
        check_not_reserved(self._report, name)
        earlier = spec.definitions.setdefault(name.name, definition)
        if earlier is not definition:
            related = (Label(earlier.name.span, "first defined here"),)
            message = f"`{name.name}` is defined twice"
            self._report.add(codes.DEFINED_TWICE, message, name.span, "rename one of them", related=related)

    def _import(self, spec: Spec, statement: tree.Import) -> None:
        library = self._follow(statement.path)
        for definition in library.definitions.values():
            if not (library.sections and isinstance(definition, tree.Field)):  # a whole spec keeps its own
                self._define(spec, definition)
        spec.in_doubt |= library.in_doubt
        spec.is_whole &= library.is_whole

    def _section(self, spec: Spec, node: tree.Section) -> None:
        kind, label = node.kind.name, node.label
        if kind not in SECTIONS:
            known = list(filter(None, SECTIONS))
            hint, fix = suggest(kind, known, node.kind.span)
            if kind == "objective":
                self._report.add(
                    codes.MISSING, "an objective needs a name", node.kind.span, "write `objective fit { }`"
                )
            elif kind in RESERVED_NAMES:
                check_not_reserved(self._report, node.kind)
            else:
                message = f"there is no section `{kind}`"
                self._report.add(
                    codes.UNKNOWN_SETTING,
                    message,
                    node.kind.span,
                    hint or f"the sections are {', '.join(known)}",
                    fix=fix,
                )
            spec.is_whole = False
            return
        if label and kind not in ("model", "train", "augment"):
            self._report.add(codes.MISPLACED, f"`{kind}` takes no name", label.span, "remove it")
        key = (kind, label.name if label and kind in ("train", "augment") else None)
        section = Section(kind, label, node.kind.span)
        if key in spec.sections:
            hint = "name each phase: `train head { }`" if kind == "train" else "merge the two"
            related = (Label(spec.sections[key].span, "first here"),)
            self._report.add(codes.REPEATED, f"`{kind}` appears twice", section.span, hint, related=related)
            spec.is_whole = False
            return
        spec.sections[key] = section
        if kind in ("model", "augment"):
            section.body = node.body
        else:
            for statement in node.body:
                self._setting(spec, section, statement)

    def _setting(self, spec: Spec, section: Section, statement: tree.Statement) -> None:
        if isinstance(statement, tree.Broken):
            spec.in_doubt.update(statement.names)
            spec.is_whole &= bool(statement.names)
            return
        if not isinstance(statement, tree.Assign):
            self._refuse(spec, statement, f"`{section.kind}` holds only settings, written `name = value`")
            return
        name = statement.target
        if name.name not in SECTIONS[section.kind]:
            spec.in_doubt.update(each.name for each in names_in(statement))
            self._unknown_setting(spec, section, name)
            return
        if not section.kind:
            spec.sections["", None] = section
        earlier = section.settings.setdefault(name.name, statement)
        if earlier is not statement:
            spec.in_doubt.update(each.name for each in names_in(statement.value))
            related = (Label(earlier.target.span, "first set here"),)
            self._report.add(codes.REPEATED, f"`{name.name}` is set twice", name.span, "remove one", related=related)

    def _unknown_setting(self, spec: Spec, section: Section, name: tree.Name) -> None:
        hint, fix = suggest(name.name, SECTIONS[section.kind], name.span)
        homes = [kind for kind, settings in SECTIONS.items() if name.name in settings]
        meant = _OTHER_NAMES.get(name.name)
        if homes:
            hint, fix = f"it belongs {f'in `{homes[0]} {{ }}`' if homes[0] else 'at the top level'}", None
        elif meant:
            hint, fix = f"write `{meant}`", None
        elif not hint:
            hint = (
                f"it has {', '.join(SECTIONS[section.kind])}"
                if section.kind
                else f"for a constant, write `let {name.name} = ...`"
            )
        # The setting that was meant is not also reported as missing.
        spec.in_doubt.update(each for each in SECTIONS[section.kind] if f"`{each}" in hint)
        where = f"`{section.kind}`" if section.kind else "the top level"
        self._report.add(codes.UNKNOWN_SETTING, f"{where} has no setting `{name.name}`", name.span, hint, fix=fix)

    def _extend(self, base: Spec, spec: Spec) -> Spec:
        sections = dict(base.sections)
        phases = [key for key in spec.sections if key[0] == "train" and key[1]]
        if phases and (only := sections.pop(("train", None), None)):
            sections |= dict.fromkeys(phases, only)  # each starts from its settings
        for key, section in spec.sections.items():
            if key in sections:
                section.settings = sections[key].settings | section.settings
            sections[key] = section
        definitions = base.definitions | spec.definitions
        return Spec(definitions, sections, base.in_doubt | spec.in_doubt, base.is_whole and spec.is_whole)


_OTHER_NAMES = {
    "epochs": "length = 10 epochs",
    "steps": "length = 1000 steps",
    "batch_size": "batch = 32",
    "learning_rate": "optimizer = Adam(learning_rate=1e-3)",
    "lr": "optimizer = Adam(learning_rate=1e-3)",
    "validation_split": "validation = split(0.2)",
    "num_classes": "classes = 10",
    "input_shape": "shape = (28, 28)",
}


def first_line(span: Span) -> Span:
    if span.line == span.end_line:
        return span
    return Span(span.file, span.line, span.column, span.line, span.column + 1)


def check_not_reserved(report: Report, name: tree.Name) -> None:
    if name.name in RESERVED_NAMES:
        report.add(
            codes.RESERVED,
            f"`{name.name}` is reserved for the language",
            name.span,
            "pick another name",
        )
