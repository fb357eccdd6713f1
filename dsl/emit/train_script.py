"""Chooses the fragments of train.py."""

from ..plan import expressions as e
from ..plan.fingerprint import params_in_fingerprint
from ..plan.settings import Batch, Source
from . import pipeline, sources
from .code import Code, call, factor, fill, joined, literal
from .entry import define_fingerprint, main_context
from .loops import add_training
from .model import add_model, probabilities
from .phases import add_phases, freezes, is_balanced, mixes_loops
from .script import Script


def _global_batch(script: Script, batch: Batch, name: str) -> Code:
    if batch.per_replica:
        size = fill("{} * replicas", factor(script.setting(f"{name}_PER_REPLICA", batch.size)))
        if not script.print.is_late(batch.size.expr):  # a flag could make it 0
            return size
    else:
        size = script.setting(name, batch.size)
    return call("global_batch", size, Code("replicas"))


def _titles(script: Script) -> Code | None:
    data = script.plan.dataset
    if data.task == "autoencoder":
        return None
    if data.task == "regression":
        return Code("labels.numpy().round(2)")
    names = sources.class_names(script)
    if data.task == "multilabel":
        return fill('[", ".join(np.compress(row > 0.5, {})) for row in labels.numpy()]', names)
    if data.task == "binary":
        return fill("np.take({}, labels[:, 0] > 0.5)", names)
    return fill("np.take({}, np.argmax(labels, 1))" if data.labels == "one_hot" else "np.take({}, labels)", names)


def _bytes_per_parameter(script: Script) -> Code:
    """The least that the run will write: each file once, and a checkpoint beside its successor."""
    save = script.plan.save
    return literal(4 * (bool(save.model) + bool(save.best) + len(save.export) + 2 * bool(save.checkpoints)))


def _first_reading(script: Script, name: str, source: Source) -> Code | None:
    """Streamed images are cached or checked before the first step."""
    cache = script.plan.dataset.cache
    if not source.is_streamed:
        return None
    if isinstance(cache, str):
        return call("cache_images", Code(name), literal(cache))
    return call("cache_images" if cache else "check_images", Code(name))


def _stored_with_the_run(script: Script) -> Code | None:
    has_params = any(each.is_param for each in script.plan.constants)
    names = ["params"] * has_params + ["learned"] * sources.learns(script)
    entries = joined(fill("{}: {}", literal(each), Code(each)) for each in names)
    return fill("{{{}}}", entries) if names else None


def write_train(script: Script) -> None:
    plan, data, save = script.plan, script.plan.dataset, script.plan.save
    seed = script.setting("SEED", plan.seed)
    sources.define_data(script)
    batch_size = _global_batch(script, data.batch, "BATCH_SIZE")
    sources.add_load_split(script, ["train", *["validation"] * isinstance(data.validation, Source)])
    load = sources.add_load_data(script, with_validation=data.validation is not None)
    pipeline.add_prepare(script)
    pipeline.add_train_batches(script)
    if data.validation:
        pipeline.add_eval_batches(script)
    add_model(script)
    add_phases(script)
    add_training(script)
    if save.export:
        outputs = probabilities(plan, Code("model(prepare(raw), training=False)"))
        tolerance = Code("" if plan.strategy.precision == "float32" else ", tolerance=0.05")
        script.add("Training", "script/serve", outputs=outputs, formats=literal(list(save.export)), tolerance=tolerance)
    has_workers = plan.strategy.device == "multi_worker"
    flagged = [
        fill(", {}: params[{}]", literal(f"param {name}"), literal(name)) for name in params_in_fingerprint(plan)
    ]
    script.add(
        "Main",
        "script/train_main",
        **main_context(script),
        jax=plan.strategy.backend == "jax",
        workers=has_workers,
        earlier=Code("earlier" if has_workers else "folder"),
        seed=seed,
        load=load,
        extras=_stored_with_the_run(script),
        splits=Code("train, validation" if data.validation else "train"),
        validates=data.validation is not None,
        batch_size=batch_size,
        validation_batch_size=(
            _global_batch(script, data.validation_batch, "VALIDATION_BATCH_SIZE")
            if data.validation_batch
            else Code("batch_size")
        ),
        keep=data.last_batch == "keep",
        streams=any(isinstance(each, Source) and each.is_streamed for each in (data.source, data.validation)),
        read_train=_first_reading(script, "train", data.source),
        read_validation=data.validation
        and _first_reading(
            script, "validation", data.validation if isinstance(data.validation, Source) else data.source
        ),
        downloads=any(isinstance(part, e.Application) for part in e.walk(plan.program)),
        varies_by_replica=plan.graph.has("random") and plan.strategy.backend == "tensorflow",
        balanced=is_balanced(plan),
        several=len(plan.phases) > 1,
        freezes=freezes(plan),
        run_phase=Code("phase.loop" if mixes_loops(plan) else "run_phase"),
        flagged=Code("".join(flagged)),
        bytes_per_parameter=_bytes_per_parameter(script),
        checkpoints=save.checkpoints is not None,
        model_file=save.model and script.define("MODEL_FILE", literal(save.model)),
        best=save.best is not None,
        exports=bool(save.export),
        summary=plan.log.summary,
        curves=plan.log.curves,
        preview=plan.log.preview,
        titles=plan.log.preview and _titles(script),
        no_titles=Code('[""] * 25'),
    )
    define_fingerprint(script, None, "What a checkpoint depends on. A run resumes only where all of it is the same.")
