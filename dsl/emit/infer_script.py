"""Chooses the fragments of infer.py."""

from ..plan.settings import Source, Split
from . import pipeline, sources
from .code import Code, factor, fill, literal
from .entry import define_fingerprint, main_context
from .loops import add_evaluate
from .model import add_model, probabilities
from .phases import loss_code, metrics_code
from .script import Script

_PLAIN_COLUMNS = {
    "id": "range(len(examples)) if examples.ids is None else examples.ids",
    "class_index": "outputs.argmax(1)",
    "probability": "outputs.max(1)",
    "positive_probability": "outputs[:, 1]",
    "error": "outputs",
}


def _column(script: Script, heading: str, content: str) -> Code:
    plan, key = script.plan, literal(heading)
    if content == "value":
        names = sources.label_columns(plan)
        return fill(
            "**spread({}, outputs, {})", key, literal(list(names)) if names else Code("range(outputs.shape[1])")
        )
    if content == "probabilities":
        return fill("**spread({}, outputs, {})", key, sources.class_names(script))
    if plan.dataset.task == "multilabel" and content == "class_index":
        return fill('{}: [" ".join(map(str, np.flatnonzero(row > 0.5))) for row in outputs]', key)
    if plan.dataset.task == "multilabel" and content == "class_name":
        has_spaces = any(" " in each for each in plan.dataset.class_names or sources.label_columns(plan) or ())
        joint = literal(";" if has_spaces else " ")
        return fill(
            "{}: [{}.join(np.compress(row > 0.5, {})) for row in outputs]", key, joint, sources.class_names(script)
        )
    if content == "class_name":
        return fill("{}: np.take({}, outputs.argmax(1))", key, sources.class_names(script))
    return fill("{}: {}", key, Code(_PLAIN_COLUMNS[content]))


def _batch_size(script: Script) -> Code:
    batch = script.plan.dataset.validation_batch or script.plan.dataset.batch
    if batch.per_replica:
        return fill("{} * replicas", factor(script.setting("BATCH_SIZE_PER_REPLICA", batch.size)))
    return fill("math.ceil({} / replicas) * replicas", factor(script.setting("BATCH_SIZE", batch.size)))


def write_infer(script: Script) -> None:
    plan, data, infer = script.plan, script.plan.dataset, script.plan.infer
    source: Source | Split | None = getattr(data, infer.on) if infer.on else None
    reports = source is not None and (isinstance(source, Split) or source.labelled or data.task == "autoencoder")
    needs_train = isinstance(source, Split) or sources.learns(script)
    sources.define_data(script)
    batch_size = _batch_size(script)
    if splits := ["train"] * needs_train + [str(infer.on)] * isinstance(source, Source):
        sources.add_load_split(script, splits)
    learn = needs_train and sources.add_load_data(script, with_validation=False)
    sources.add_read_input(script)
    pipeline.add_prepare(script)
    if reports:
        pipeline.add_eval_batches(script)
    add_model(script)
    if reports:
        add_evaluate(script, "Inference", infer.report)
    script.add(
        "Inference",
        "script/predict",
        outputs=probabilities(plan, Code("model(x, training=False)")),
        autoencoder=data.task == "autoencoder",
        binary=data.task == "binary",
        classifies=data.classes is not None,
        columns=[_column(script, *each) for each in infer.columns],
    )
    weights = "best.weights.h5" if infer.weights == "best" else plan.save.model
    examples = (
        Code("load_data()[1]") if isinstance(source, Split) else source and fill("load_split({})", literal(infer.on))
    )
    script.add(
        "Main",
        "script/infer_main",
        **main_context(script),
        weights_file=weights and script.define("WEIGHTS_FILE", literal(weights)),
        examples=examples,
        learn=learn,
        streams=sources.takes_image_files(plan),
        batch_size=batch_size,
        reports=reports,
        loss=loss_code(script, plan.phases[-1]),
        metrics=metrics_code(script, infer.report, with_loss=infer.report_loss),
        confusion=infer.confusion,
        class_names=infer.confusion and sources.class_names(script),
        always_predicts=infer.output is not None,
        output=(
            factor(script.setting("OUTPUT", infer.output))
            if infer.output
            else Code('os.path.join(args.run, "predictions.csv")')
        ),
    )
    define_fingerprint(
        script, ("model", "preprocessing"), "A run's weights fit this script only where these are the same."
    )
