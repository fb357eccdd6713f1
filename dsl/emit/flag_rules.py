"""The function that holds each `param`'s flag to the rules that its default was checked by."""

import ast

from ..code import call, literal
from ..plan.plan import FlagRule
from .script import Function, Script


def flag_name(param: str) -> str:
    return f"--{param.replace('_', '-')}"


def flag_test(script: Script, rule: FlagRule) -> ast.expr:
    bounds, value = rule.bounds, script.print(rule.expr)
    above: ast.cmpop = ast.Lt() if bounds.is_low_open else ast.LtE()
    below: ast.cmpop = ast.Lt() if bounds.is_high_open else ast.LtE()
    if bounds.high is None:
        return ast.Compare(value, [ast.Gt() if bounds.is_low_open else ast.GtE()], [literal(bounds.low)])
    return ast.Compare(literal(bounds.low), [above, below], [value, literal(bounds.high)])


def add_flag_rules(script: Script) -> list[ast.stmt]:
    """Gives the statement that checks the flags, if any has a rule."""
    body: list[ast.stmt] = []
    for rule in script.plan.flag_rules:
        flags = " or ".join(map(flag_name, rule.params))
        body.append(ast.Expr(call("require_flag", literal(flags), flag_test(script, rule), literal(rule.words))))
    if not body:
        return []
    name = "check_flags"
    script.add("Main", Function(ast.Name(name), script.parameters(name, "", body), literal(None), body))
    return [ast.Expr(script.call(name))]
