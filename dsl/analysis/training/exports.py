"""What an ONNX file or a service can't be made of."""

from ...plan.onnx_layers import never_converts
from ...plan.plan import Plan
from ..values import codes
from ..values.report import Report
from ..values.settings import Settings


def _obstacle_to_service(plan: Plan) -> str | None:
    """It must give infer.py's answers, from one pass of one model."""
    if plan.dataset.folds:
        return "with folds, infer.py averages several models"
    if plan.infer.views:
        return "with `views`, infer.py averages several passes"
    if plan.is_generator:
        return "this model takes no rows"
    written = [output.name for output in plan.outputs if output.word in ("text", "next_token")]
    return f"`{written[0]}` is written a token at a time" if written else None


def check_onnx(plan: Plan, save: Settings, report: Report) -> None:
    if not plan.save.has_onnx or plan.is_language_model:
        return
    if plan.outputs[0].is_the_input:
        save.complain(codes.CONFLICT, "export", "an autoencoder has no ONNX export", 'use "saved_model"')
    elif "service" in plan.save.export and (obstacle := _obstacle_to_service(plan)):
        save.complain(codes.CONFLICT, "export", f"this can't be a service: {obstacle}", 'use "onnx"')
    for node in filter(never_converts, plan.graph.all_nodes()):
        message = f"ONNX can't hold `{node.layer.path.rpartition('.')[2]}`"
        report.add(codes.CONFLICT, message, node.span, 'export a "saved_model", or use another layer')
