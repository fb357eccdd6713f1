"""What the two scripts' `main` functions have in common."""

import ast
from collections.abc import Iterable

from ..code import call, expression, literal, mentions, statement, unless
from .script import PARAMS, Script


def default_params(script: Script) -> ast.expr | None:
    return ast.Name("PARAMS") if any(constant.is_param for constant in script.plan.constants) else None


def read_flags(script: Script, function: str, device: str, **more: ast.expr | None) -> ast.expr:
    folder = script.settings.define("RUN_FOLDER", literal(f"runs/{script.plan.name}"))
    options = {"device": unless("auto", device), "params": default_params(script)}
    return call(function, ast.Name("argv"), folder, **options, **more)


def connect(script: Script, jit: str = "never", flags: str = "flags") -> ast.expr:
    strategy, replicas = script.plan.strategy, None
    if strategy.replicas and strategy.device != "multi_worker":
        replicas = script.settings.named("REPLICAS", strategy.replicas)
    if strategy.backend == "jax":
        return call("Jax.connect", expression(flags), replicas, sharding=unless("none", strategy.sharding))
    return call("TensorFlow.connect", expression(flags), replicas, jit=unless("never", jit))


def fetch_params(owner: str, code: Iterable[ast.AST | None]) -> list[ast.stmt]:
    """The line that names the params, if the code uses them."""
    return [statement(f"params = {owner}.params")] if mentions(PARAMS.id, code) else []
