"""Gathers fragments, then adds the settings, helpers and imports that they turn out to need."""

from __future__ import annotations

import builtins
import keyword
import symtable
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import black
import jinja2
from black.mode import TargetVersion

from ..plan import expressions as e
from ..plan.plan import Plan
from ..plan.settings import Duration
from .code import Code, comments, factor, fill, literal
from .pieces import TEMPLATES, Piece, helpers, piece, scopes
from .printer import Printer

HELPERS_LINE_LENGTH = 88
_STAND_IN = "_user_"


@dataclass(frozen=True)
class Section:
    title: str
    text: str


def _only_code(value: object) -> Code:
    if not isinstance(value, Code):
        raise TypeError(f"A template tried to print {value!r}, which is not Code")
    return value


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        finalize=_only_code,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # each template is used once, so folding its constants only costs
    )


@cache
def _formatted(text: str, line_length: int) -> str:
    mode = black.Mode(target_versions={TargetVersion.PY311}, line_length=line_length)
    # With its last newline, text that is already in shape takes one pass, not two.
    return black.format_str(f"{text}\n", mode=mode).strip("\n")


class Script:
    def __init__(self, plan: Plan, rename: Callable[[str], str], *, trains: bool) -> None:
        self.plan, self.trains = plan, trains
        self.print = Printer(plan, rename, downloads=trains)
        self.sections: dict[str, list[Piece]] = {}
        self._settings: dict[str, Code] = {}
        self._comments: dict[str, tuple[str, ...]] = {}

    def add(self, section: str, template: str, **context: Any) -> None:
        text = _environment().get_template(f"{template}.j2").render(context)
        if text.strip():
            self.sections.setdefault(section, []).append(piece(text))

    def define(self, name: str, code: Code, notes: tuple[str, ...] = ()) -> Code:
        """Name a value at the top of the script. It appears only if something uses it."""
        if not (name.isascii() and name.isidentifier()) or self._settings.setdefault(name, code) != code:
            return code
        self._comments.setdefault(name, notes)
        return Code(name)

    def setting(self, name: str, value: e.Value[Any]) -> Code:
        """As `define`, unless the value has a name already or waits for the flags."""
        code = self.print(value.expr)
        if self.print.is_late(value.expr) or (isinstance(value.expr, e.Global) and not value.comments):
            return code
        return self.define(name, code, value.comments)

    def steps(self, time: Duration, name: str | None = None, epoch: str = "epoch") -> Code:
        """A duration in steps. With a name, its amount becomes a setting."""
        if name is None:
            amount = self.print(time.amount.expr)
        else:
            amount = self.setting(f"{name}{time.unit.upper()}", time.amount)
        if time.unit != "epochs":
            return amount
        return Code(epoch) if amount == "1" else fill(f"{{}} * {epoch}", factor(amount))

    def _top(self) -> list[Piece]:
        """Everything that the settings section may hold, in order."""
        plan, rename = self.plan, self.print.rename

        def assignment(name: str, code: str, notes: tuple[str, ...]) -> Piece:
            return piece("\n".join([*comments(notes), f"{name} = {code}"]))

        found = []
        for each in plan.constants:
            if each.name in self.print.late:
                function = [f"def {rename(each.name)}() -> Any:", f"    return {self.print(each.expr)}"]
                found.append(piece("\n".join([*comments(each.comments), *function])))
            elif not each.is_param:
                found.append(assignment(rename(each.name), self.print(each.expr), each.comments))
        entries = [
            line
            for each in plan.constants
            if each.is_param
            for line in (*comments(each.comments), f"{literal(each.name)}: {self.print(each.expr)},")
        ]
        found.append(assignment("PARAMS", "\n".join(["{", *entries, "}"]), ("Each of these is also a flag.",)))
        found.append(assignment("params", "dict(PARAMS)", ()))
        found += [assignment(name, code, self._comments[name]) for name, code in self._settings.items()]
        found.append(
            assignment(
                "learned: dict[str, Any]", "{}", ("What is learned from the training data. It is stored with the run.",)
            )
        )
        return found

    def pieces(self) -> dict[str, list[Piece]]:
        """Each section's definitions, with nothing before what it needs to be defined."""
        library, top = helpers(self.plan.strategy.backend), self._top()
        own = [each for section in self.sections.values() for each in section]
        homes = {name: each for each in [*top, *own] for name in each.defines}
        wanted, pending = set(own), list(own)
        while pending:
            for name in pending.pop().needs:
                if name not in homes and name in library.texts:
                    homes[name] = library[name]
                if name in homes and homes[name] not in wanted:
                    wanted.add(homes[name])
                    pending.append(homes[name])
        *body, last = self.sections.items()
        pasted = [homes[name] for name in library.texts if name in homes and homes[name].is_formatted]
        placed: set[Piece] = set()

        def place(each: Piece) -> list[Piece]:
            if each in placed or each not in wanted:
                return []
            placed.add(each)
            return [
                *(first for name in sorted(each.needs_first) if name in homes for first in place(homes[name])),
                each,
            ]

        aliases = [each for each in pasted if "TypeAlias" in each.needs]
        ordered = [("Settings", [*top, *aliases]), *body, ("Helpers", pasted), last]
        return {title: [each for wish in wishes for each in place(wish)] for title, wishes in ordered}


def _variables(plan: Plan) -> str:
    """What the libraries read while they are imported."""
    lines = [f'os.environ["KERAS_BACKEND"] = "{plan.strategy.backend}"']
    if plan.strategy.backend == "tensorflow" and plan.graph.has("convolution"):
        lines.append("# Quicker convolutions, which TensorFlow leaves off on many CPUs.")
        lines.append('os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")')
    return "\n".join(lines)


def _imports(script: Script, free: set[str]) -> list[str]:
    """Groups of statements, sorted as isort would."""
    known = helpers(script.plan.strategy.backend).imports
    local = {script.print.rename(f"{each.name}.py"): each.name for each in script.plan.user_modules}
    groups: list[dict[tuple[bool, str], list[str]]] = [{}, {}, {}]
    for name in sorted(free):
        if name in local:
            groups[2][False, local[name] if local[name] == name else f"{local[name]} as {name}"] = []
        elif name in known or name in sys.stdlib_module_names:
            module, member = known.get(name, (name, None))
            group = groups[module.partition(".")[0] not in sys.stdlib_module_names]
            group.setdefault((member is not None, module), []).append(member or "")
        elif not hasattr(builtins, name):
            raise NameError(f"The generated script would use the undefined name {name!r}")
    groups[0].setdefault((False, "os"), [])
    texts = [
        "\n".join(
            (f"from {module} import {', '.join(members)}" if is_from else f"import {module}")
            for (is_from, module), members in sorted(group.items(), key=lambda each: (each[0][0], each[0][1].lower()))
        )
        for group in groups
    ]
    texts.insert(1, _variables(script.plan))
    return list(filter(None, texts))


def _names_taken(pieces: list[Piece]) -> set[str]:
    """What a user's name would hide, or be hidden by."""
    taken = {*keyword.kwlist, "x", "os", "sys", "__debug__"}
    for each in pieces:
        taken |= each.defines | each.needs
        if _STAND_IN in each.text:
            for function in symtable.symtable(each.text, "<generated>", "exec").get_children():
                names = {name for scope in scopes(function) for name in scope.get_identifiers()}
                taken |= names if any(name.startswith(_STAND_IN) for name in names) else set()
    return taken


def _unplaced_notes(plan: Plan, pieces: list[Piece], trains: bool) -> list[Code]:
    """Comments on settings that have no line of their own in the script."""
    placed = {line.strip() for each in pieces for line in each.text.split("\n")}
    return [
        line
        for setting, notes in plan.notes
        if setting.startswith("infer") != trains and not placed.issuperset(comments(notes))
        for line in comments([f"{setting}: {notes[0]}", *notes[1:]])
    ]


def compose(plan: Plan, write: Callable[[Script], None], line_length: int, *, trains: bool) -> list[Section]:
    """Written twice where the user has names: first with stand-ins, to see which are taken."""
    names: dict[str, str] = {}
    script = Script(plan, lambda name: names.setdefault(name, f"{_STAND_IN}{len(names)}"), trains=trains)
    write(script)
    sections = script.pieces()
    if names:
        taken = _names_taken([each for section in sections.values() for each in section])
        for name in sorted(names, key=lambda each: "." in each):  # a local gives way to a constant
            # Python mangles a name that starts with two underscores inside a class.
            wanted = "u" * name.startswith("__") + name.partition(".")[0]
            while wanted in taken or (wanted != name and wanted in names):
                wanted += "_"
            names[name] = wanted
            taken.add(wanted)
        script = Script(plan, lambda name: names.get(name, name.partition(".")[0] + "_"), trains=trains)
        write(script)
        sections = script.pieces()
    pieces = [each for section in sections.values() for each in section]
    free = {name for each in pieces for name in each.needs} - {name for each in pieces for name in each.defines}

    notes = _unplaced_notes(plan, pieces, trains)

    def text_of(title: str, members: list[Piece]) -> str:
        if title == "Settings":
            return _formatted("\n".join([*notes, *(each.text for each in members)]), line_length)
        is_ready = line_length == HELPERS_LINE_LENGTH
        return "\n\n\n".join(
            (each.text if each.is_formatted and is_ready else _formatted(each.text, line_length)) for each in members
        )

    imports = Section("Imports", _formatted("\n\n".join(_imports(script, free)), line_length))
    return [imports, *(Section(title, text_of(title, members)) for title, members in sections.items() if members)]
