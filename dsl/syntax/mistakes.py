"""Says in plain words why a statement does not parse."""

from lark import Token

from ..diagnostics import Fix
from .layout import CLOSER_OF, CLOSERS, CONSTANTS, KEYWORDS, OPERATORS, VALUE_ENDS
from .report import SYNTAX, Report

_VALUE_STARTS = CONSTANTS | {"NAME", "NUMBER", "STRING"}
_BLOCK = "a block starts like `block name(filters, stride=1) {`"
_FORMS = {
    "let": "a constant looks like `let width = 64`",
    "param": "a parameter looks like `param rate = 1e-3`",
    "input": 'an input looks like `input facts = numbers(["area", "rooms"])`',
    "output": 'an output looks like `output price = number("price")`',
    "return": 'a model ends like `return {"price": Dense(1)(x)}`',
    "import": 'it takes a file name in quotes: `import "blocks.tpuspec"`',
    "extends": 'it takes a file name in quotes: `extends "base.tpuspec"`',
    "repeat": "a repeat starts like `repeat 3 {`",
    "for": "a loop starts like `for filters in [64, 128] {`",
    "if": "a condition starts like `if stride > 1 {`",
    "block": _BLOCK,
    "shared": "a shared network starts like `shared encoder {` or `shared judge(a, b) {`",
}
# First words from other languages.
_FOREIGN = {
    "def": _BLOCK,
    "function": _BLOCK,
    "const": _FORMS["let"],
    "var": _FORMS["let"],
    "from": _FORMS["import"],
    "while": _FORMS["repeat"],
}
_EXPECTED = {
    "NAME": "a name",
    "STRING": "a file name in quotes",
    "EQUAL": "`=`",
    "IN": "`in`",
    "OPEN": "`{`",
    "LPAR": "`(`",
    "COLON": "`:`",
}


def explain(before: list[Token], found: Token, expected: set[str], report: Report) -> None:
    """`before` is the part of the statement that parsed, and `found` what did not."""
    if not before:
        _bad_start(found, report)
        return
    previous, span = before[-1], report.span(found)
    bracket = _innermost_bracket(before)
    if found.type == "END":
        span = report.after(previous)

    def say(message: str, hint: str) -> None:
        report.error(SYNTAX, message, span, hint)

    if before[0] in _FOREIGN and len(before) <= 2 and found.type != "COLON":
        span = report.span(before[0])
        say(f"`{before[0]}` is not a word of this language", _FOREIGN[before[0]])
    elif found == "elif":
        message, fix = "`elif` is written `else if`", Fix("write `else if`", span, "else if")
        report.error(SYNTAX, message, span, fix=fix)
    elif found == "//" or (found == "*" and previous == "/"):
        say(f"expected a value before `{found}`", "a comment starts with `#`")
    elif found.type == "EQUAL" and previous.type in ("SIGN", "PRODUCT", "POWER"):
        span = report.span(previous, found)
        say(f"there is no `{previous}=`", "a name keeps its value; `let` makes a new one")
    elif found.type == "EQUAL" and before[0].type == "IF" and bracket is None:
        fix = Fix("write `==`", span, "==")
        report.error(SYNTAX, "a condition compares with `==`, not `=`", span, fix=fix)
    elif found.type in KEYWORDS and expected == {"NAME"}:
        say(f"`{found}` is a keyword, so it can't be a name", "choose another name")
    elif found.type == "STRING" and _is_prefix(previous, found):
        span = report.span(previous)
        say(f"a string takes no `{previous}` before it", "join strings with `+`")
    elif "ELSE" in expected and _lacks_else(before):
        say(f"expected `else`{_but(found)}", "a choice of values looks like `64 if wide else 32`")
    elif found.type in ("IF", "FOR") and previous.type in VALUE_ENDS:
        say(f"`{found}` can't be used inside a value", _FORMS[found])
    elif "NUMBER" in expected and found.type != "COLON":
        hint = _FORMS.get(before[0], "") if len(before) == 1 else ""
        if found.type == "END" and previous.type in OPERATORS:
            hint = "to go on to the next line, put the value in brackets"
        say(f"expected a value after `{previous}`{_but(found)}", hint or "add one here")
    elif bracket is not None:
        _inside_brackets(before, found, expected, bracket, report)
    elif found.type == "COLON" and before[0].type == "NAME":
        hint = "a setting is `name = value`, and a section is `name { ... }`"
        say("`:` can't be used here", hint)
    elif (found.type == "COMMA" and "END" in expected) or before[1:2] == [","]:
        hint = "each statement has a line of its own; several values go in `[ ]`"
        say("a comma can't be used outside brackets", hint)
    elif found.type == "ELSE":
        say("this `else` follows no `if`", "write `} else {` after the body of an `if`")
    elif before[0].type == "NAME" and _lacks_equals(before, found):
        span = report.after(before[0])
        hint = f"a setting is `{before[0]} = value`, and a layer is `Name(arguments)`"
        say(f"expected `=` or `(` after `{before[0]}`", hint)
    elif found.type == "OPEN" and before[0].type == "NAME":
        say("`{` can't be used here", f"a section starts like `train {{`, and {_BLOCK}")
    elif "END" in expected:
        if _is_unit(before):
            found, span = previous, report.span(previous)
        hint = "each statement has a line of its own"
        say(f"expected the end of the line{_but(found)}", hint)
    else:
        wanted = "`{`" if "OPEN" in expected else _listed(expected)
        hint = _FORMS.get(before[0], "each statement has a line of its own")
        say(f"expected {wanted} after `{previous}`{_but(found)}", hint)


def _bad_start(found: Token, report: Report) -> None:
    hint = "a line holds a setting (`batch = 32`), a layer or the start of a section"
    message = f"a statement can't start with `{found}`"
    if found.type == "ELSE":
        message = "this `else` follows no `if`"
        hint = "write `} else {` after the body of an `if`"
    elif found in ("//", "/", "%"):
        hint = "a comment starts with `#`"
    report.error(SYNTAX, message, report.span(found), hint)


def _inside_brackets(before: list[Token], found: Token, expected: set[str], bracket: Token, report: Report) -> None:
    span, previous = report.span(found), before[-1]
    hint = "separate items with commas"
    message = f"`{found}` can't be used here"
    if _is_unit(before) and found.type in ("EQUAL", "LPAR"):
        found, previous = previous, before[-2]
    if found.type in _VALUE_STARTS and "COLON" not in expected:
        span = report.after(previous)
        message = f"a comma is missing before `{_short(found)}`"
    elif bracket.type == "LBRACE":
        hint = 'a map looks like `{"key": value}`; a section has no `=` before its `{`'
        if "COLON" in expected:
            message = f"expected `:` after `{_short(previous)}`{_but(found)}"
    elif found.type == "COLON" and bracket.type == "LSQB":
        message, hint = "`:` can't be used here", "a slice follows a value, as in `sizes[1:]` or `x[:, 0:8:2]`"
    elif found.type in ("COLON", "EQUAL"):
        hint = "an argument of a call is named like `units=10`"
    elif before[0].type in ("BLOCK", "SHARED"):
        hint = _FORMS[before[0]]
    elif _is_unit(before):
        hint = "a unit comes once, after the arithmetic: `2 * 5 epochs`"
    report.error(SYNTAX, message, span, hint)


def _innermost_bracket(tokens: list[Token]) -> Token | None:
    opened: list[Token] = []
    for token in tokens:
        if token.type in CLOSER_OF:
            opened.append(token)
        elif token.type in CLOSERS:
            opened.pop()
    return opened[-1] if opened else None


def _lacks_else(before: list[Token]) -> bool:
    kinds = [token.type for token in before[1:]]
    return kinds.count("IF") > kinds.count("ELSE") and "CLOSE" not in kinds


def _is_prefix(name: Token, string: Token) -> bool:
    return name.lower() in ("f", "r", "b", "u") and name.end_pos == string.start_pos


def _is_unit(before: list[Token]) -> bool:
    """Whether the parser took the last name for the unit of the value before it."""
    kinds = [token.type for token in before[-2:]]
    return len(before) > 2 and kinds[1] == "NAME" and kinds[0] in VALUE_ENDS


def _lacks_equals(before: list[Token], found: Token) -> bool:
    if len(before) == 1:
        return found.type in _VALUE_STARTS
    return len(before) == 2 and before[1].type == "NAME" and found.type in ("END", "LPAR")


def _listed(expected: set[str]) -> str:
    words = [text for kind, text in _EXPECTED.items() if kind in expected]
    return " or ".join(words) or "something else"


def _short(token: Token) -> str:
    return str(token) if len(token) <= 40 else f"{token[:37]}..."


def _but(found: Token) -> str:
    return f", but found `{_short(found)}`" if found else ""
