"""The top level of a spec: its constants, params and blocks, and Keras's names."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from ...catalog import signatures, spellings
from ...catalog.records import UNKNOWN, Quantity
from ...catalog.rules import parts
from ...catalog.slots import OBJECTIVE
from ...diagnostics import Fix, Span
from ...kinds import KINDS
from ...language.sections import RESERVED_FLAGS
from ...language.words import TENSOR_WORDS, WORDS
from ...plan import expressions as e
from ...plan.fields import CHATS, PARTS
from ...plan.model import DECODERS, SHARED, WHOLE_MODEL, Network
from ...plan.plan import Constant
from ...syntax import tree
from . import calls, codes
from .declarations import checked_field, declaration_of
from .expressions import evaluate
from .loader import Definition, Spec, names_in
from .report import Report, suggest
from .user_code import UserCode
from .values import Flow, Val, show, unknown


def is_layer(value: object) -> bool:
    """True of a user's class too, which can't be told from a layer without running it."""
    if not isinstance(value, e.Made):
        return False
    return (
        value.path.startswith(("layers.", "applications.", "PositionEmbedding", "CaffeScaling", "pretrained"))
        or value.path == "detector"
        or value.path in DECODERS
        or ":" in value.path
    )


def refuse_layer(report: Report, val: Val, hint: str, *, spare_python: bool = False) -> Val:
    """A stored layer could be applied twice, and would then share its weights."""
    for part in parts(val.value):
        if isinstance(part, e.Made) and is_layer(part) and not (spare_python and ":" in part.path):
            report.add(codes.TENSOR, f"{show(part)} is a layer that is not applied to a tensor", val.span, hint)
            return unknown(val.span)
    return val


_KINDS = {tree.Block: "block", tree.Network: "shared network", tree.Objective: "objective"}
_IN_BODIES = "works on tensors, so only a model, a block, a shared network or an objective can use it"
_PART_HINTS = {"previous": "a `text` output has one", "segments": "a `text` input of two columns has them"}


class Built(NamedTuple):
    """A shared network, or the model, once it is known what it takes."""

    network: Network
    given: dict[str, Flow]
    result: Any  # a tensor, or a list or a map of them
    widening: Val  # the last layer that sets the width
    span: Span  # of its first application


class TopLevel:
    tensors = None

    def __init__(self, spec: Spec, report: Report, user_code: UserCode) -> None:
        self.spec, self.report, self.user_code = spec, report, user_code
        self.classes: object = UNKNOWN  # None where the task has none
        self.used: set[str] = set()
        self.uses: dict[Span, Span] = {}  # from each use of a name to its definition
        self.unused_locals: list[tuple[str, Span]] = []
        self.constants: list[Constant] = []
        self.networks: dict[str, Built | None] = {}  # None while one is being built, or after a mistake
        self.model: Built | None = None
        self.parts: dict[tuple[str, str], str] = {}  # the input's name for each such as ("french", "previous")
        self._values: dict[str, Val] = {}
        self._waiting_for_classes = False
        self._fields: dict[str, Val | None] = {}  # None while one is being evaluated

    def name(self, node: tree.Name, local_names: Iterable[str] = ()) -> Val:
        definition = self.definition(node)
        if isinstance(definition, tree.Let):
            val = self.constant(node.name)
            value = replace(val.value) if isinstance(val.value, e.Made) else val.value  # each use makes its own
            return replace(val, value=value, span=node.span, origin=val.origin or val.span)
        if definition is None and node.name == "classes":
            return self._classes(node.span)
        if isinstance(definition, tree.Network | tree.Objective) or (definition is None and node.name == WHOLE_MODEL):
            path = (OBJECTIVE if isinstance(definition, tree.Objective) else SHARED) + node.name
            return Val(e.Made(path), e.Literal(None), node.span)
        if isinstance(definition, tree.Field):
            hint = "only `model` sees it, and can apply a block to it" if definition.role == "input" else "`return` it"
            message = f"the {definition.role} `{node.name}` is not a value here"
            self.report.add(codes.FIELD, message, node.span, f"{hint}; `{node.name}.size` is its size")
        elif definition or node.name in WORDS or signatures.lookup(node.name):
            fix = Fix("add the brackets", node.span, f"{node.name}()")
            self.report.add(
                codes.WRONG_VALUE, f"`{node.name}` must be called", node.span, f"write `{node.name}(...)`", fix=fix
            )
        elif node.name in signatures.strings("activation") or node.name in (
            "same",
            "valid",
            "custom",
            "fit",
            "tpu",
            "gpu",
            "cpu",
        ):
            self._unknown(node, "a choice among words is a string", Fix("add quotes", node.span, f'"{node.name}"'))
        else:
            self._unknown(node, *suggest(node.name, [*local_names, *self.spec.definitions, "classes"], node.span))
        return unknown(node.span)

    def definition(self, node: tree.Name) -> Definition | None:
        found = self.spec.definitions.get(node.name)
        if found:
            self.used.add(node.name)
            self.uses[node.span] = found.name.span
        return found

    def called(self, node: tree.Name) -> Definition | None:
        """A field can't be called, so it hides no word: `input date = date(...)`."""
        return None if isinstance(self.spec.definitions.get(node.name), tree.Field) else self.definition(node)

    def field(self, node: tree.Field) -> Val:
        name = node.name.name
        if name not in self._fields:
            self._fields[name] = None
            outer, self.report.calls = self.report.calls, []
            self._fields[name] = checked_field(self.report, node, self._with_its_input(evaluate(self, node.value)))
            self.report.calls = outer
        if (val := self._fields[name]) is None:
            self.report.add(codes.CYCLE, f"`{name}` is defined by its own size", node.name.span)
        return val or unknown(node.span)

    def _with_its_input(self, val: Val) -> Val:
        """A field that names an input holds that input's call as its one item."""
        kind = KINDS.get(getattr(val.value, "path", ""))
        if not (kind and kind.naming):
            return val
        named, words = val.arguments[kind.naming[0]], kind.naming[1]
        node = self.definition(tree.Name(named.span, named.value))
        given = self.field(node) if isinstance(node, tree.Field) and node.role == "input" else None
        if given and getattr(given.value, "path", "") in words:
            return replace(val, items=(given,))
        if given is None or given.value is not UNKNOWN:
            message = f"there is no `{words[0]}` input named `{named.value}`" + ", and no `chat`" * ("chat" in words)
            self.report.add(codes.FIELD, message, named.span)
        return unknown(val.span)

    def span_of(self, name: str) -> Span:
        """Where a field is defined, or the field that this input is a part of."""
        owners = (owner for (owner, _), own in self.parts.items() if own == name)
        return self.spec.definitions[next(owners, name)].name.span

    def fields(self, role: str) -> dict[str, Val]:
        """Those that are not turned off."""
        nodes = (node for node in self.spec.definitions.values() if isinstance(node, tree.Field) and node.role == role)
        return {node.name.name: val for node in nodes if (val := self.field(node)).value is not None}

    def attribute(self, node: tree.Attribute) -> Val:
        owner, name = node.owner, node.name
        if op := self.op_name(node):
            self.report.add(
                codes.WRONG_VALUE, f"`ops.{op.name}` must be called", node.span, f"write `ops.{op.name}(x)`"
            )
            return unknown(node.span)
        field = self.definition(owner) if isinstance(owner, tree.Name) else None
        if not isinstance(field, tree.Field):
            if name.name in ("size", "mask", *PARTS) and isinstance(owner, tree.Name):
                fields = [each.name.name for each in self.spec.definitions.values() if isinstance(each, tree.Field)]
                hint, fix = suggest(owner.name, fields, owner.span)
                self._unknown(owner, hint or f"only an input or an output has a `{name.name}`", fix, "input or output")
            else:
                hint = "write a name with no module before it: `Dense(10)`, not `layers.Dense(10)`"
                self.report.add(
                    codes.SYNTAX,
                    "`.` is only for `ops`, a tensor's `shape`, and a field's `size` or `mask`",
                    node.span,
                    hint,
                )
            return unknown(node.span)
        val = self.field(field)
        if name.name in PARTS:
            message, hint = f"`{field.name.name}` has no `{name.name}`", _PART_HINTS[name.name]
            if (field.name.name, name.name) in self.parts:
                message, hint = (
                    f"only `model` and objectives see `{field.name.name}.{name.name}`",
                    "pass it as an argument",
                )
            if val.value is not UNKNOWN:
                self.report.add(codes.FIELD, message, name.span, hint)
            return unknown(node.span)
        size = None if val.value is None else UNKNOWN if val.value is UNKNOWN else declaration_of(val).size
        if name.name != "size" or size is None:
            hint = "a field of classes, tokens or columns has a `size`, and in `model` a text has a `mask`"
            if name.name == "size" and getattr(val.value, "path", "") in ("text", "next_token", *CHATS):
                hint = "this tokenizer is not in the catalog, so state the text's `vocabulary`"
            self.report.add(codes.FIELD, f"`{field.name.name}` has no `{name.name}`", name.span, hint)
            return unknown(node.span)
        return Val(size, e.FieldSize(field.name.name), node.span)

    def _classes(self, span: Span) -> Val:
        if self.classes is None and self._fields:
            message = "`classes` needs exactly one output that has classes"
            self.report.add(codes.UNKNOWN_NAME, message, span, "write `NAME.size`")
        elif self.classes is None:
            self.report.add(codes.UNKNOWN_NAME, "this task has no `classes`", span, "write the number of outputs")
        elif self._waiting_for_classes:
            self.report.add(codes.CYCLE, "`classes` is needed to find the number of classes", span)
        return Val(self.classes or UNKNOWN, e.ClassCount(), span)

    def wait_for_classes(self) -> None:
        self._waiting_for_classes = True

    def set_classes(self, count: object) -> None:
        self.classes, self._waiting_for_classes = count, False

    def _unknown(self, node: tree.Name, hint: str, fix: Fix | None, what: str = "name") -> None:
        if self.spec.is_whole and node.name not in self.spec.in_doubt:
            self.report.add(codes.UNKNOWN_NAME, f"unknown {what} `{node.name}`", node.span, hint, fix=fix)

    def op_name(self, callee: tree.Expr) -> tree.Name | None:
        """What follows `ops.`, unless the spec has given that name another meaning."""
        match callee:
            case tree.Attribute(owner=tree.Name(name="ops")) if "ops" not in self.spec.definitions:
                return callee.name
            case tree.Attribute() if inner := self.op_name(callee.owner):
                return tree.Name(callee.name.span, f"{inner.name}.{callee.name.name}")
        return None

    def call(self, node: tree.Call, kind: Any, scope: Any = None) -> Val:
        scope, callee = scope or self, node.callee
        if self.op_name(callee):
            self.report.add(codes.MISPLACED, f"`ops` {_IN_BODIES}", callee.span)
        elif not isinstance(callee, tree.Name):
            if evaluate(scope, callee).value is not UNKNOWN:
                self.report.add(codes.WRONG_VALUE, "this can't be called here", callee.span)
        elif definition := self.called(callee):
            what = {
                tree.Block: "a block, which only a model can use",
                tree.Network: "a shared network, which is named here without brackets",
                tree.Objective: "an objective, which `train` names without brackets",
            }.get(type(definition), "a constant, so it can't be called")
            self.report.add(codes.WRONG_VALUE, f"`{callee.name}` is {what}", callee.span)
        elif callee.name in TENSOR_WORDS:
            self.report.add(codes.MISPLACED, f"`{callee.name}` {_IN_BODIES}", callee.span)
        elif callee.name == WHOLE_MODEL:
            self.report.add(codes.MISPLACED, "only an objective itself can apply `model`", callee.span)
        elif callee.name == "python":
            return self.user_code.call(scope, node)
        elif callee.name in WORDS:
            return calls.word_call(scope, node, callee.name)
        elif entry := signatures.lookup(callee.name, kind):
            return calls.keras_call(scope, node, entry)
        elif meant := spellings.SCHEDULES.get(callee.name):
            self._unknown(callee, f"give the optimizer a number, and write `schedule = {meant}(...)`", None)
        elif meant := spellings.keras_class(callee.name):
            self._unknown(callee, f"that is PyTorch's name; Keras has `{meant}`", None)
        else:
            known = [*signatures.names(), *WORDS, *TENSOR_WORDS, "python", *self.spec.definitions]
            self._unknown(callee, *suggest(callee.name, known, callee.span))
        return calls.discard(scope, node)

    def constant(self, name: str) -> Val:
        """Evaluate a constant after those that it uses, with no recursion."""
        path = {name: self._needs(name)} if name not in self._values else {}
        while path:
            current, needs = next(reversed(path.items()))
            needed = needs.pop() if needs else None
            if needed is None:
                path.popitem()
                self._values[current] = self._define(current)
            elif needed.name in path:
                chain = [*list(path)[list(path).index(needed.name) :], needed.name]
                message = f"`{needed.name}` is defined by itself: {' -> '.join(chain[-8:])}"
                self.report.add(codes.CYCLE, message, needed.span)
                self._values[needed.name] = unknown(needed.span)
            elif needed.name not in self._values:
                path[needed.name] = self._needs(needed.name)
        return self._values[name]

    def _needs(self, name: str) -> list[tree.Name]:
        definitions = self.spec.definitions
        return [each for each in names_in(definitions[name].value) if isinstance(definitions.get(each.name), tree.Let)]  # type: ignore[union-attr]

    def _define(self, name: str) -> Val:
        let = self.spec.definitions[name]
        assert isinstance(let, tree.Let)
        outer, self.report.calls = self.report.calls, []
        val = refuse_layer(
            self.report,
            evaluate(self, let.value),
            "write a `block`, which makes new weights at each use",
            spare_python=True,
        )
        self.report.calls = outer
        if isinstance(val.value, Quantity):
            amount = self._named(let, val.items[0])
            return replace(val, expr=amount.expr, params=amount.params, items=(amount,))
        return self._named(let, val)

    def _named(self, let: tree.Let, val: Val) -> Val:
        name = let.name.name
        if let.is_param and not self._is_valid_param(let, val):
            return unknown(val.span)
        if any(isinstance(part, e.Made | Quantity) for part in parts(val.value)):
            return val  # each use makes its own
        self.constants.append(Constant(name, val.value, val.expr, let.is_param, let.comments.all))
        return replace(val, expr=e.Global(name), params=frozenset({name}) if let.is_param else val.params)

    def _is_valid_param(self, let: tree.Let, val: Val) -> bool:
        name = let.name.name
        if name in RESERVED_FLAGS:
            message, hint = f"the scripts already have a flag --{name.replace('_', '-')}", "pick another name"
        elif name.startswith("_"):
            message, hint = "a param's name can't start with `_`", "pick another name"
        elif val.params:
            message, hint = f"a param's default can't depend on the param `{min(val.params)}`", "make it a `let`"
        elif val.is_known and not isinstance(val.value, int | float | str):
            message, hint = f"a param is a number, a string, true or false, not {show(val.value)}", "make it a `let`"
        else:
            return True
        self.report.add(codes.PARAM, message, let.name.span, hint)
        return False

    def finish(self) -> None:
        for name, definition in self.spec.definitions.items():
            if isinstance(definition, tree.Let):
                self.constant(name)
            elif isinstance(definition, tree.Field):
                self.field(definition)

    def warn_of_unused(self, file: str) -> None:
        """Only where there is no error, which might hide a use."""
        told = {(each.span.file, each.span.line) for each in self.report.diagnostics if each.code == codes.UNUSED}
        for name, span in self.unused_locals:
            if (span.file, span.line) not in told:
                self.report.add(codes.UNUSED, f"`{name}` is never used", span, "remove it, or use it")
        for name, definition in self.spec.definitions.items():
            if isinstance(definition, tree.Field):
                continue
            if definition.span.file == file and name not in self.used and name not in self.spec.in_doubt:
                what = _KINDS.get(type(definition)) or (
                    "param" if getattr(definition, "is_param", False) else "constant"
                )
                self.report.add(
                    codes.UNUSED, f"the {what} `{name}` is never used", definition.name.span, "remove it, or use it"
                )
