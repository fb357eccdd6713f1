"""Writes infer.py."""

import ast

from ..code import assign, call, expression, list_of, literal, statement, unless
from ..frozen import frozen
from ..plan.reach import applied_at_two_depths
from ..plan.settings import Source, Split
from .compiling import loss_code, loss_weights_code, metric_items
from .data import FIELDS, add_fields, add_load_data, add_load_examples, add_read_input, folds_code, load_data_call
from .entry import connect, default_params, fetch_params, read_flags
from .listeners import threshold_code, trackers
from .model import add_model, custom_objects
from .objectives import add_objectives, update_code
from .rendering import Template
from .script import Script
from .training import batch_size


@frozen
class _Report(Template):
    path = "script/report.j2"
    parameters: ast.arguments
    loss: ast.expr
    metrics: ast.expr
    scoring: ast.expr


@frozen
class _Load(Template):
    path = "script/load.j2"
    params: list[ast.stmt]
    backend: ast.expr
    model: ast.expr
    fields: list[ast.stmt]
    trained: ast.expr
    decorator: ast.expr


@frozen
class _Main(Template):
    path = "script/infer_main.j2"
    flags: ast.expr
    params: list[ast.stmt]
    results: list[ast.stmt]


def _held_out(script: Script) -> dict[str, Source | Split]:
    """The splits that it scores or predicts. `infer.on` comes last."""
    infer = script.plan.infer
    names = ["validation"] * infer.also_on_validation + [infer.on] * (infer.on is not None)
    return {name: getattr(script.plan.dataset, name) for name in names if name}


def _studies(script: Script) -> list[str]:
    """A forecast's baseline is its last season."""
    is_forecast = any(output.word == "future" for output in script.plan.outputs)
    return ["last_season" if word == "baselines" and is_forecast else word for word in script.plan.infer.studies]


def _needs_splits(script: Script) -> bool:
    """Whether `Trained` itself reads what was trained and validated on."""
    infer, held_out = script.plan.infer, _held_out(script)
    has_folds = "validation" in held_out and script.plan.dataset.folds
    is_chosen = infer.threshold and infer.threshold.goal
    return bool(has_folds or is_chosen or "baselines" in _studies(script) or isinstance(held_out.get("test"), Split))


def _add_fields(script: Script) -> list[ast.stmt]:
    """Gives the lines that make `fields` as training left them, if it taught them anything."""
    plan, split = script.plan, script.plan.dataset.validation
    learns = plan.inputs[0].learns or plan.outputs[0].names_from is not None
    add_fields(script, plan.infer.shown_columns)
    if _needs_splits(script):
        add_load_data(script, split)
    elif learns or any(isinstance(source, Split) for source in _held_out(script).values()):
        add_load_data(script, split if isinstance(split, Split) else None)
    if learns:
        teach = statement("if not run.teach(fields): load", load=load_data_call(script, "run.fold"))
    elif plan.inputs[0].takes_image_files and plan.dataset.source.kind != "builtin":
        teach = statement("run.teach(fields)")  # the scale of its training images
    else:
        return []
    lines = [assign("fields", script.call("make_fields")), teach]
    if plan.infer.beams and any(output.word == "text" for output in plan.outputs):
        lines.append(ast.Expr(call("search_with", FIELDS, script.settings.named("BEAMS", plan.infer.beams))))
    return lines


def _add_splits(script: Script) -> dict[str, ast.expr]:
    """Gives the code that loads each of those splits."""
    found: dict[str, ast.expr] = {}
    for name, source in _held_out(script).items():
        if isinstance(source, Split) and source.folds:
            found[name] = call("out_of_fold", ast.Name("trained"))
            continue
        if isinstance(source, Split) and name == "test":
            add_load_examples(script, source, "load_examples")
            found[name] = call("trained.unseen", script.reference("load_examples"))
            continue
        if isinstance(source, Split) and _needs_splits(script):
            found[name] = expression("trained.run.held_out(*trained.splits[0])")
            continue
        if isinstance(source, Split):
            load = script.call("load_data", FIELDS)
            examples: ast.expr = call("trained.run.held_out", ast.Starred(load))
        else:
            function = "load_examples" if name == script.plan.infer.on else "load_validation"
            examples = load = add_load_examples(script, source, function)
        load.args[0] = expression("trained.fields")
        found[name] = examples
    return found


def _is_scored(script: Script) -> bool:
    """Whether the data of `infer.on` may have anything to compare predictions with."""
    plan = script.plan
    source = _held_out(script).get(plan.infer.on or "")
    return bool(source and (isinstance(source, Split) or source.labelled or plan.outputs[0].is_the_input))


def _may_lack_targets(script: Script) -> bool:
    """Only a test file itself tells whether it has named outputs' targets."""
    plan = script.plan
    return plan.names_fields and plan.infer.on == "test" and plan.outputs[0].has_labels


def _add_report(script: Script) -> None:
    infer, mean = script.plan.infer, expression('keras.metrics.Mean(name="loss")')
    last, weights = script.plan.phases[-1], None
    if last.updates:
        loss: ast.expr = call("Objectives", list_of(update_code(script, update) for update in last.updates))
    else:
        loss, weights = loss_code(script, last), loss_weights_code(script)
    others = metric_items(script, infer.report, with_losses=infer.report_loss and not last.updates)
    metrics = list_of([mean if infer.report_loss else None, *others])
    parameters = script.parameters("report", "trained: Trained, examples: Examples", [loss, weights, metrics])
    words = {output.word for output in script.plan.outputs}
    wanted = {
        "report_confusion": infer.confusion,
        "report_masks": "mask" in words,
        "report_forecasts": "future" in words,
        **{own.whole.report: True for own in script.plan.outputs if own.whole and own.whole.report},
        **{f"report_{word}": True for word in infer.answer_scores},
    }
    reports: list[ast.expr] = [ast.Name(name) for name in wanted if wanted[name]]
    if infer.season:
        reports.append(call("functools.partial", ast.Name("report_last_season"), stated=literal(infer.season)))
    for word in (own for own in _studies(script) if not (own == "last_season" and infer.season)):
        study = ast.Name(f"report_{word}")
        reports.append(call("functools.partial", study, trained=ast.Name("trained")) if word == "baselines" else study)
    if infer.slices:
        reports.append(call("functools.partial", ast.Name("report_slices"), columns=literal(list(infer.slices))))
    more = list_of(reports) if reports else None
    scoring = call("trained.report", *map(ast.Name, ("examples", "loss", "metrics")), weights, more=more)
    script.add("Main", _Report(parameters, loss, metrics, scoring))


def _reports(script: Script, splits: dict[str, ast.expr]) -> list[ast.stmt]:
    def report(examples: ast.expr) -> ast.expr:
        return script.call("report", ast.Name("trained"), examples)

    plan, lines = script.plan, []
    if plan.infer.also_on_validation:
        pattern = "with trained.run.reporting_on_validation(): report"
        lines.append(statement(pattern, report=report(splits["validation"])))
    if _is_scored(script):
        is_unsure = _may_lack_targets(script)
        pattern = "if trained.run.can_score(examples): report" if is_unsure else "report"
        lines.append(statement(pattern, report=report(ast.Name("examples"))))
    sending = (statement("tracker.send_report(trained)", tracker=own) for own in trackers(plan))
    return [*lines, *sending] if lines else []


def _results(script: Script, splits: dict[str, ast.expr]) -> list[ast.stmt]:
    infer = script.plan.infer
    output = expression("flags.output")
    if infer.output and isinstance(infer.output.value, str):
        output = expression("flags.output or path", path=script.settings.named("OUTPUT", infer.output))
    sources, examples = script.plan.dataset.sources, ast.Name("examples")
    paths = [source["path"] for source in sources if source.is_table or source.kind == "text_file"]
    paths += [source["glob"] for source in sources if source.kind == "shards"]
    paths += [folder for source in sources if source.kind == "paired" for _, folder in source.arguments]
    spare = list_of(script.print(path) for path in dict.fromkeys(path.expr for path in paths)) if paths else None
    write: ast.stmt = ast.Expr(call("trained.write", examples, output, spare=spare))
    if any(field.word == "mask" for field in script.plan.outputs):
        write = ast.Expr(call("write_masks", ast.Name("trained"), examples, output, spare=spare))
    new = statement("examples = trained.read_new(flags.input)")
    if infer.on is None:
        return [new, write]
    own = [assign("examples", splits[infer.on]), *_reports(script, splits)]
    if _is_scored(script) and not infer.output:
        wanted = "flags.input or flags.output" + " or not examples.targets" * _may_lack_targets(script)
        write = ast.If(expression(wanted), [write], [])
    return [ast.If(expression("flags.input"), [new], own), write]


def _views(script: Script) -> ast.expr | None:
    plan = script.plan
    images = [field.name for field in plan.fed_inputs if field.kind == "image"]
    turning = [output.name for output in plan.outputs if output.kind == "image" or len(output.positions) == 2]
    made = call("Views", literal(list(plan.infer.views)), literal(images), unless([], turning))
    return script.settings.define("VIEWS", made) if plan.infer.views else None


def load_model_code(script: Script) -> ast.expr:
    plan = script.plan
    # Loaded whole, a subclass from an older file would be made with the default params.
    always_builds = plan.program.style == "subclass" and script.takes_params("build_model")
    always_builds |= bool(plan.program.networks and plan.phases[-1].updates)  # which needs every network
    always_builds |= bool(applied_at_two_depths(plan.graph))
    options = {"custom_objects": custom_objects(script), "always_builds": unless(False, always_builds)}
    return call("run.load_model", ast.Name("backend"), script.reference("build_model"), **options)


def write_infer(script: Script) -> None:
    plan, dataset = script.plan, script.plan.dataset
    fields, splits, read = _add_fields(script), _add_splits(script), add_read_input(script)
    size = batch_size(script, dataset.validation_batch or dataset.batch, "BATCH_SIZE", "backend.replicas")
    add_model(script)
    reports = _is_scored(script) or plan.infer.also_on_validation
    add_objectives(script, plan.phases[-1].objectives if reports else ())
    model = load_model_code(script)
    backend = expression("run.backend or new", new=connect(script, flags="run.flags"))
    columns = script.settings.define("COLUMNS", literal(dict(plan.infer.columns)))
    parts: list[ast.expr] = [ast.Name(name) for name in ("run", "backend", "model", "fields")]
    if not fields:
        parts[-1] = script.call("make_fields")
    trained = call(
        "TrainedLanguageModel" if plan.is_language_model else "Trained",
        *parts,
        size,
        read,
        columns,
        views=_views(script),
        load_data=script.reference("load_data") if _needs_splits(script) else None,
        threshold=threshold_code(script),
    )
    decorator = call(
        "opening_runs", ast.Name("SPEC"), ast.Name("RUN_FOLDER"), default_params(script), folds=folds_code(script)
    )
    params = fetch_params("run", [backend, model, *fields, trained])
    script.add("Main", _Load(params, backend, model, fields, trained, decorator))
    if reports:
        _add_report(script)
    results = _results(script, splits)
    generates = len(plan.fed_inputs) == 1 and any(output.word == "next_token" for output in plan.outputs)
    if generates:
        printer = "print_answer" if plan.is_language_model else "print_generated"
        results.insert(0, statement(f"if flags.prompt is not None: return {printer}(trained)"))
    if plan.is_generator:
        results.insert(0, statement("if flags.samples: return draw_samples(trained)"))
    device = "auto" if plan.strategy.device == "multi_worker" else plan.strategy.device
    flags = read_flags(
        script,
        "inference_flags",
        device,
        needs_input=unless(False, plan.infer.on is None),
        generates=unless(False, generates),
        draws=unless(False, plan.is_generator),
        is_decoder=unless(False, plan.is_language_model),
    )
    script.add("Main", _Main(flags, fetch_params("trained.run", results), results))
