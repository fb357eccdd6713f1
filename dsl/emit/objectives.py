"""Each objective's function, and the updates that use it."""

import ast
from collections.abc import Iterable

from ..code import call, comments, literal, unless
from ..plan import expressions as e
from ..plan.model import Function as Code
from ..plan.model import Graph
from ..plan.settings import Objective, Phase, Update
from .model import statements
from .script import Function, Script


def _parameters(script: Script, code: Code) -> dict[str, str]:
    """The spec's name for each of the function's: its tensors, then its networks."""
    printer = script.print
    networks = {printer.network(name).id: name for name in printer.networks_in(code)}
    return {printer.local(name): name for name in code.inputs} | networks


def add_objectives(script: Script, objectives: Iterable[Objective]) -> None:
    for code in filter(None, (objective.code for objective in objectives)):
        name = script.print.rename(code.name)
        body = [*statements(script, code.body), ast.Return(script.print(code.result))]
        typed = (
            f"{own}: {'Tensor' if each in code.inputs else 'Shared'}" for own, each in _parameters(script, code).items()
        )
        parameters = script.parameters(name, ", ".join(typed), body)
        script.add(
            "Objectives",
            Function(ast.Name(name), parameters, ast.Name("Terms"), body, comments=comments(code.comments)),
        )


def may_accumulate(owner: Phase | Update) -> bool:
    """A user's own optimizer may do so unasked."""
    made = owner.optimizer.expr
    return not isinstance(made, e.KerasCall) or "gradient_accumulation_steps" in dict(made.arguments.named)


def _adds_to_losses(graph: Graph | None) -> bool:
    """Whether it applies a Keras loss, and an input also reaches a term in another way."""
    if graph is None:
        return False
    losses = {at for at, node in enumerate(graph.nodes) if node.layer.path.startswith("losses.")}
    reached = {node for node, _ in graph.ends}
    for at, node in reversed(list(enumerate(graph.nodes))):
        if at in reached - losses:
            reached.update(node.inputs)
    return bool(losses) and min(reached) < 0


def update_code(script: Script, update: Update, optimizer: ast.expr | None = None) -> ast.expr:
    objective, renamed = update.objective, {}
    if code := objective.code:
        name = script.print.rename(code.name)
        function, names = script.reference(name), {name: code.name, **_parameters(script, code)}
        renamed = {own: each for own, each in names.items() if own != each}
    else:
        assert objective.call and isinstance(objective.call.expr, e.UserCall)
        function = script.print.bound(objective.call.expr)
    options = {
        "names": unless({}, renamed),
        "trial": ast.Name("require_no_padding") if optimizer and objective.call else None,
        "adds_to_losses": unless(False, may_accumulate(update) and _adds_to_losses(objective.graph)),
    }
    return call("Update", function, literal(list(update.trains)), optimizer, **options)
