"""A plain script while it is being written."""

import ast
import re
import textwrap
from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

from ...code import call, comments, expression, literal, statement
from ...plan import expressions as e
from ...plan.plan import Plan
from ..rendering import Line, Printed, macros_of, rendered
from ..scopes import Piece, piece
from ..script import Script
from .facts import has_fixed_data, has_layer

BLANK = Printed("")
SECTIONS = ("Settings", "Devices", "Augmentation", "Model", "Data", "Training", "Main")
# `main` makes these. A function that uses one gets it as a parameter.
_PASSED = ("params", "learned")
# A macro of these files that takes no arguments is a helper, which a script gets if it names it.
_HELPERS = {
    "images": "Data",
    "labels": "Data",
    "data": "Data",
    "augment": "Augmentation",
    "layers": "Model",
    "metrics": "Training",
    "scores": "Main",
    "training": "Training",
    "outputs": "Training",
}
_HEADER = re.compile(r"^( *)(def .*:)$", re.MULTILINE)
_SIZES = re.compile(r"(SHAPE|BATCH_SIZE) = ([\d(), ]+)\n(CLASSES|EPOCHS|STEPS) = (\d+)")
_ALL_SIZES = re.compile(
    r"((?:SEED|SHAPE|\w*BATCH_SIZE)[A-Z_, ]*) = ([\d(), ]+)\n(SHAPE|CLASSES|\w*BATCH_SIZE\w*|EPOCHS|STEPS) = ([\d(), ]+)"
)
_REGISTERING = re.compile(r"@keras\.saving\.register.*\n(?=class Network\b)")
_LAST_LAYER = re.compile(r"    x = (.{,55})\n    return keras\.Model\(inputs, x\)")


def macro(name: str, /, **arguments: object) -> Printed:
    """The lines that "FILE.MACRO" gives, from `templates/plain/`."""
    file, _, own = name.partition(".")
    return Printed(macros_of(f"plain/{file}.j2")[own](**arguments).strip("\n"))


def _indented(body: Sequence[Line]) -> str:
    return textwrap.indent(rendered(body or [ast.Pass()]), "    ")


def block(header: str, body: Sequence[Line], /, *, otherwise: Sequence[Line] = (), **parts: ast.expr) -> Printed:
    """A compound statement. `header` is a pattern, such as "if test:"."""
    opening = rendered([statement(f"{header} pass", **parts)]).removesuffix("    pass")
    return Printed(opening + _indented(body) + (f"\nelse:\n{_indented(otherwise)}" if otherwise else ""))


def fits_a_line(line: ast.stmt) -> bool:
    """Inside a function, at black's usual length."""
    return len(rendered([line])) <= 84


def needs(body: Sequence[Line]) -> frozenset[str]:
    """The names that these lines use and do not set."""
    return piece(block("def _():", body)).needs


def refusal(test: str | ast.expr, message: str, /, **parts: ast.expr) -> Printed:
    """`message` is a pattern for a string, in its quotes."""
    test = expression(test, **parts) if isinstance(test, str) else test
    return block("if test:", [statement(f"raise SystemExit({message})", **parts)], test=test)


@cache
def _helpers() -> dict[str, tuple[str, str]]:
    """Each one's section and macro, by its name."""
    return {
        name: (section, f"{file}.{name}")
        for file, section in _HELPERS.items()
        for name, made in sorted(macros_of(f"plain/{file}.j2").items())  # whose own order changes from run to run
        if getattr(made, "arguments", None) == ()
    }


def _with_header(found: re.Match[str], change: Callable[[ast.FunctionDef], None]) -> str:
    function = statement(f"{found[2]} pass")
    assert isinstance(function, ast.FunctionDef)
    change(function)
    return found[1] + rendered([function]).removesuffix("\n    pass")


def _without_annotations(part: Piece) -> Piece:
    """The model's code has them for the runtime's sake, and they name its types."""

    def strip(function: ast.FunctionDef) -> None:
        function.returns = None
        for parameter in (node for node in ast.walk(function.args) if isinstance(node, ast.arg)):
            parameter.annotation = None

    text = _HEADER.sub(lambda found: _with_header(found, strip), part.text)
    return part if text == part.text else piece(text)


def _with_sizes_joined(settings: list[Piece], sizes: re.Pattern[str]) -> list[Piece]:
    """Neighbours that match share a line, as far as it has room."""
    for at, (first, second) in enumerate(pairwise(settings)):
        pair = sizes.fullmatch(f"{first.text}\n{second.text}")
        if pair and len(text := pair.expand(r"\1, \3 = \2, \4")) <= 88:
            joined = Piece(text, first.defines | second.defines, frozenset())
            return _with_sizes_joined([*settings[:at], joined, *settings[at + 2 :]], sizes)
    return settings


def _with_last_layer_returned(part: Piece) -> Piece:
    text = _LAST_LAYER.sub(r"    return keras.Model(inputs, \1)", part.text)
    return part if text == part.text else piece(text)


class PlainScript(Script):
    per_epoch = "per_epoch"
    model_base = "keras.Model"

    def __init__(self, plan: Plan, rename: Callable[[str], str], *, trains: bool) -> None:
        super().__init__(plan, rename, downloads=trains)
        self.trains, self.is_jax = trains, plan.strategy.backend == "jax"
        self._passed: dict[str, list[str]] = {}

    def seed(self) -> ast.expr:
        """The default one needs no name, unless augmentation uses it too."""
        seed = self.plan.seed
        is_default = seed.expr == e.Literal(0) and not (seed.comments or self.plan.augment)
        return literal(0) if is_default else self.settings.named("SEED", seed)

    def replacing(self, name: ast.expr, writing: str | ast.expr) -> Line:
        """`writing` makes a file of the run's at `path`. A run with no checkpoints has made room with `sparing`."""
        pattern = writing if isinstance(writing, str) else ast.unparse(writing)
        if not self.plan.save.checkpoints:
            return statement(pattern, path=expression("out / name", name=name))
        return block("with replacing(out / name) as path:", [statement(pattern)], name=name)

    def sparing(self, *, has_rows: bool) -> Line:
        """In a run with no checkpoints, it comes before each writing of the history, and so just before the end."""
        save = self.plan.save
        names = ("history.json", save.model, self.plan.log.curves and "curves.png", save.best and "best.weights.h5")
        return macro("outputs.sparing", names=literal(tuple(filter(None, names))), has_rows=has_rows)

    def define(self, section: str, code: Printed) -> None:
        """Add a function, once. It gains a parameter for each of `main`'s values that it uses."""
        part = piece(code)
        [name] = part.defines
        if name in self._passed:
            return
        self._passed[name] = [passed for passed in _PASSED if passed in part.needs]

        def extend(function: ast.FunctionDef) -> None:
            function.args.args[:0] = map(ast.arg, self._passed[name])

        text = _HEADER.sub(lambda found: _with_header(found, extend), code, count=1)
        self._sections.setdefault(section, []).append(piece(text))

    def call(self, function: str, *arguments: ast.expr) -> ast.Call:
        if function not in self._passed:  # the model's own
            return super().call(function, *arguments)
        return call(function, *map(ast.Name, self._passed[function]), *arguments)

    def reference(self, function: str) -> ast.expr:
        passed = self._passed[function]
        return call("functools.partial", *map(ast.Name, [function, *passed])) if passed else ast.Name(function)

    def drop(self, function: str) -> None:
        self._sections["Model"] = [part for part in self._sections["Model"] if function not in part.defines]

    def unregister(self) -> None:
        """For a script that gives Keras the model's class itself."""
        self._sections["Model"] = [piece(_REGISTERING.sub("", part.text)) for part in self._sections["Model"]]

    def _add_helpers(self) -> None:
        """Those that are named, and those that they name."""
        while True:
            pieces = [part for section in self._sections.values() for part in section]
            needed = {name for part in pieces for name in part.needs} - {
                name for part in pieces for name in part.defines
            }
            if not (wanted := [name for name in _helpers() if name in needed]):
                return
            for name in reversed(wanted):
                section, path = _helpers()[name]
                self._sections.setdefault(section, []).insert(0, piece(macro(path)))

    def sections(self) -> dict[str, list[Piece]]:
        self._add_helpers()
        found = super().sections()
        is_short = has_fixed_data(self.plan)  # as the source examples are, which have a budget of lines
        found["Settings"] = _with_sizes_joined(found["Settings"], _ALL_SIZES if is_short else _SIZES)
        if is_short and "Model" in found:
            found["Model"] = list(map(_with_last_layer_returned, found["Model"]))
        return {title: list(map(_without_annotations, found[title])) for title in SECTIONS if found.get(title)}


def avoiding_faulty_kernels(script: PlainScript) -> list[Line]:
    """Both scripts need these, as a saved model forgets its layers' choice of kernel."""
    lines: list[Line] = []
    if script.is_jax and has_layer(script.plan, "Attention"):
        lines += comments(["On a TPU that kernel is causal and unscaled."])
        lines.append(statement("keras.config.disable_flash_attention()"))
    if script.is_jax and has_layer(script.plan, ".LSTM"):
        lines += comments(["With cuDNN, Keras gives a backward LSTM's steps in the wrong order."])
        lines.append(statement('sys.modules["jax.experimental.rnn"] = None'))
    return lines
