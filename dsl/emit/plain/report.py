"""The lines of infer.py that score `outputs` against `y`."""

import ast

from ...code import assign, call, expression, literal, statement
from ...plan.plan import Plan
from ...plan.settings import Metric
from ..rendering import Line
from .data import classes_in, decoded, define_checksum, scaled
from .facts import has_penalties, is_cramped, remembers_rows
from .phase import loss_code
from .script import PlainScript, block

# What a class's hits are a share of.
_AMONG = {
    "macro_precision": "guessed",
    "macro_recall": "actual",
    "iou": "actual | guessed",
    "macro_f1": "(actual * 1 + guessed) / 2",
    "dice": "(actual * 1 + guessed) / 2",
}


def guessed_classes(plan: Plan) -> ast.expr:
    """The likeliest of each example. Of several labels, each one's yes or no."""
    output = plan.outputs[0]
    if output.kind == "label":
        return expression("outputs.argmax(1)")
    is_yes = f"outputs{'[:, 0]' * output.is_one_class} > {0 if output.logits else 0.5}"
    return expression(f'({is_yes}).astype("int32")' if output.is_one_class else is_yes)


def class_names(plan: Plan) -> ast.expr:
    numbered = "[str(index) for index in range(CLASSES)]"
    if plan.dataset.class_names:
        return ast.Name("CLASS_NAMES")
    return expression(f'learned.get("classes", {numbered})' if plan.outputs[0].names_from else numbered)


def _score(script: PlainScript, metric: Metric) -> ast.expr:
    output, made = script.plan.outputs[0], metric.make.value
    if made.path == "MacroScore":
        function = "macro_score" if output.is_one_class else "label_score"
        return expression(f"{function}(actual, guessed, {_AMONG[metric.name]})")
    if made.path == "Perplexity":
        entropy = (
            f"ops.sparse_categorical_crossentropy(classes, {'outputs' if output.logits else 'log_of(outputs)'}, True)"
        )
        return expression(f"math.exp(np.mean({entropy}))", classes=classes_in(script.plan, "y"))
    patterns = {
        "RocAuc": "roc_auc(y, outputs)",
        "RSquared": "r_squared(y, outputs)",
        "Rmsle": "math.sqrt(np.mean((np.log1p(y) - np.log1p(np.maximum(outputs, 0))) ** 2))",
    }
    if made.path in patterns:
        return expression(patterns[made.path])
    built = script.print(metric.make.expr)
    assert isinstance(built, ast.Call)
    built.keywords = [keyword for keyword in built.keywords if keyword.arg != "name"]
    return expression("float(metric(y, outputs))", metric=built)


def _evaluated_loss(script: PlainScript) -> list[Line]:
    """In `evaluate` a loss sees the logits, as in training. From probabilities it would clip the worst examples."""
    plan, data = script.plan, script.plan.dataset
    size = script.print((data.validation_batch or data.batch).size.expr)
    if data.source.is_streamed:
        inputs = scaled(script, decoded(plan, expression("x[start : start + size]", size=size)), in_graph=False)
        pairs = "pairs = ((inputs, y[start : start + size]) for start in range(0, len(x), size))"
        lines: list[Line] = [statement(pairs, inputs=inputs, size=size)]
        loss = expression("model.evaluate(pairs, steps=math.ceil(len(x) / size), verbose=0)", size=size)
    else:
        inputs, lines = scaled(script, ast.Name("x"), in_graph=False), []
        loss = expression("model.evaluate(inputs, y, size, verbose=0)", inputs=inputs, size=size)
    compiling = statement("model.compile(loss=made)", made=loss_code(script, plan.phases[-1]))
    return [compiling, *lines, statement('report = {"loss": loss}', loss=loss)]


def _loss(script: PlainScript) -> list[Line]:
    plan = script.plan
    if "Crossentropy" in plan.phases[-1].loss.value.path and not plan.outputs[0].logits:
        return _evaluated_loss(script)
    penalties = " + sum(model.losses)" * has_penalties(plan)
    made, pattern = (
        script.print(plan.phases[-1].loss.expr),
        f'report = {{"loss": float(loss_fn(y, outputs){penalties})}}',
    )
    if is_cramped(plan) and ast.unparse(made) == "keras.losses.CategoricalCrossentropy(from_logits=True)":
        return [statement(pattern, loss_fn=expression("keras.losses.CategoricalCrossentropy(True)"))]
    return [assign("loss_fn", made), statement(pattern)]


def _scoring(script: PlainScript) -> list[Line]:
    """They leave the scores in `report`."""
    plan, output = script.plan, script.plan.outputs[0]
    lines: list[Line] = _loss(script) if plan.infer.report_loss else [statement("report = {}")]
    if any(metric.make.value.path == "MacroScore" for metric in plan.infer.report):
        pattern = "np.eye(CLASSES, dtype=bool)[[classes, guesses]]" if output.is_one_class else "y > 0.5, guesses"
        lines.append(
            statement(f"actual, guessed = {pattern}", classes=classes_in(plan, "y"), guesses=guessed_classes(plan))
        )
    for metric in plan.infer.report:
        lines.append(statement("report[name] = score", name=literal(metric.name), score=_score(script, metric)))
    if any(metric.make.value.path == "RocAuc" for metric in plan.infer.report):
        lines.append(statement("report = {name: score for name, score in report.items() if score is not None}"))
    return lines


def _writing(name: str, value: str) -> Line:
    return statement(f"write_result(args.run / name, json.dumps({value}).encode())", name=literal(name))


def scoring_aloud(script: PlainScript) -> list[Line]:
    printing = statement("""print(*(f"{name}: {score:.4f}" for name, score in report.items()), sep="\\n")""")
    return [*_scoring(script), printing]


def reporting(script: PlainScript) -> list[Line]:
    plan, lines = script.plan, scoring_aloud(script)
    if remembers_rows(plan):
        define_checksum(script)
        lines.append(statement('tell_of_seen_rows(x, run.get("trained_on", []))'))
    writing: list[Line] = []
    if plan.infer.confusion:
        details = call(
            "confusion", classes_in(plan, "y"), guessed_classes(plan), class_names(plan), expression("args.run")
        )
        writing.append(statement("report |= details", details=details))
    writing.append(_writing("report.json", "report"))
    if plan.save.checkpoints:
        # Such a run can be lengthened, and `tpugen compare` must then know this report for an old one.
        writing.append(_writing("report-basis.json", 'run["settings"]'))
    return [*lines, block("if not args.weights:", writing)]
