"""What scaling by window needs of a model."""

from ...kinds.past import is_by_window
from ...plan.plan import Plan
from ..values import codes
from ..values.settings import Settings


def check_window_scale(plan: Plan, dataset: Settings) -> None:
    """It is a part of the whole model, around its layers."""
    if not any(is_by_window(field.declared) for field in plan.inputs):
        return
    if plan.program.style != "functional":
        dataset.complain(codes.CONFLICT, "source", 'scale="window" needs a functional model', "write `model {`")
    elif any(phase.updates for phase in plan.phases):
        message = 'objectives would see the windows without their scale="window"'
        dataset.complain(codes.CONFLICT, "source", message, "scale them in the objective, or train with a loss")
