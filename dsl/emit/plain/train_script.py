"""Writes train.py."""

import ast

from ...code import assign, call, comments, dict_of, expression, literal, mentions, statement
from ...plan import expressions as e
from ...plan.fingerprint import params_in_fingerprint, plain_fingerprint
from ...plan.plan import Constant, Plan
from ...plan.settings import Phase, Split
from ..flag_rules import flag_name, flag_test
from ..model import add_model
from ..rendering import Line, rendered
from .augment import add_augment
from .batches import Sizes, batch_size, held_out_batches, steps_per_epoch
from .custom_loop import CustomLoop
from .data import array_names, checksum, define_sizes, loading, reading_in_place, too_few
from .facts import (
    best_so_far,
    checks_weights,
    has_fixed_data,
    has_twin_branches,
    history_names,
    is_cramped,
    remembers_rows,
    spares_record,
)
from .fit_loop import FitLoop, best_callback
from .phase import opening_board
from .pictures import curves, preview
from .script import BLANK, PlainScript, avoiding_faulty_kernels, block, macro, needs, refusal

_GIVEN_TO_TRAIN = ("strategy", "replicas", "out", "hashes", "args")


def _freezing(phase: Phase) -> list[Line]:
    if not (phase.freeze or phase.batch_norm == "frozen"):
        return []
    names, batch_norm = literal(list(phase.freeze)) if phase.freeze else None, phase.batch_norm == "frozen"
    return [
        assign("frozen", call("freeze", ast.Name("model"), names, batch_norm=literal(True) if batch_norm else None))
    ]


def _phase(writer: CustomLoop | FitLoop) -> list[Line]:
    phase, is_last = writer.phase, writer.phase is writer.plan.phases[-1]
    lines: list[Line] = [BLANK, *comments([f"Phase {phase.name}"])] if writer.is_one_of_several else []
    if phase.start == "best":
        lines.append(statement("model.load_weights(out / file)", file=literal(best_so_far(writer.plan))))
    own = [*_freezing(phase), *writer.lines()]
    if "first_row" in rendered(own):
        lines.append(statement('first_row = len(history["loss"])'))
    lines += own
    if not is_last:
        lines += [block("for layer in frozen:", [statement("layer.trainable = True")])] * bool(_freezing(phase))
        lines.append(statement(f"first {'=' if writer.is_first else '+='} int(optimizer.iterations.numpy())"))
    return lines


def _saving(script: PlainScript, writers: list[CustomLoop | FitLoop]) -> list[Line]:
    name = script.plan.save.model
    if not name:
        return []
    is_compiled = any(isinstance(writer, FitLoop) for writer in writers)
    holds_more = any(
        _freezing(writer.phase) or (isinstance(writer, FitLoop) and writer.has_own_objects) for writer in writers
    )
    if not (holds_more or (is_compiled and name.endswith(".h5"))):
        return [script.replacing(literal(name), "model.save(path)")]
    copying = macro("training.copy_model", building=script.call("build_model"))
    return [copying, script.replacing(literal(name), "final.save(path)")]


def _add_train(script: PlainScript) -> ast.expr:
    plan, data = script.plan, script.plan.dataset
    sizes = Sizes(script)
    lines: list[Line] = [*sizes.lines]
    if data.validation and not has_fixed_data(plan):
        few = statement("x_val, y_val = x_val[: 2 * size], y_val[: 2 * size]", size=sizes.validation)
        lines.append(block("if args.smoke:", [few]))
    if data.cache and data.source.is_streamed:
        lines += [statement(f"{name} = read_images({name})") for name in ("x", "x_val")[: 1 + bool(data.validation)]]
        if plan.log.preview and not plan.save.checkpoints:  # as that reading takes a while
            lines.append(macro("outputs.sparing", names=literal(["preview.png"]), has_rows=False))
    lines += preview(script)
    lines += [statement("model.summary()")] * plan.log.summary
    rest: list[Line] = held_out_batches(script) if data.validation else []
    writers = [(CustomLoop if phase.loop == "custom" else FitLoop)(script, phase) for phase in plan.phases]
    has_own_history = any(isinstance(writer, CustomLoop) or writer.has_own_ending for writer in writers)
    if has_own_history and not writers[0].restores_whole_history:
        empty = dict_of({name: ast.List([]) for name in history_names(plan)})
        rest.append(statement("history = empty" if plan.save.checkpoints else 'history, own = empty, b""', empty=empty))
    if plan.save.best and not writers[0].keeps_best_itself():
        rest += best_callback(plan, plan.save.best.name, plan.save.best.goal)
    rest += [*opening_board(plan), *(line for writer in writers for line in _phase(writer))]
    if plan.save.best and not plan.save.checkpoints:
        rest.append(macro("outputs.naming_best", so_far=literal(best_so_far(plan))))
    rest += [
        *_saving(script, writers),
        *curves(script, expression("history" if has_own_history else "model.history.history")),
    ]
    if "per_epoch" in needs(rest):
        lines.append(assign("per_epoch", steps_per_epoch(script)))
    body = [*lines, *rest]
    given: dict[str, ast.expr] = {name: ast.Name(name) for name in _GIVEN_TO_TRAIN if name in needs(body)}
    if isinstance(writers[0], CustomLoop) and writers[0].is_given_total:
        given["total"] = writers[0].steps_to_take
    given = {"model": ast.Name("model"), array_names(plan): ast.Starred(ast.Name("data")), **given}
    script.define("Training", block(f"def train({', '.join(given)}):", body))
    return script.call("train", *given.values())


def _training_in_place(script: PlainScript) -> list[Line]:
    """What `train` would hold."""
    plan = script.plan
    lines: list[Line] = [*Sizes(script).lines, *[statement("model.summary()")] * plan.log.summary]
    loop = CustomLoop(script, plan.phases[0]).lines()
    lines += [assign("per_epoch", steps_per_epoch(script))] * ("per_epoch" in needs(loop))
    return [*lines, *loop, macro("cramped.save_model", name=literal(plan.save.model))]


def _param_flag(script: PlainScript, param: Constant) -> Line:
    spellings = map(literal, dict.fromkeys([flag_name(param.name), f"--{param.name}"]))
    options = {"type": expression(type(param.value).__name__)}
    if isinstance(param.value, bool):
        options = {
            "type": expression("json.loads"),
            "choices": literal([True, False]),
            "nargs": literal("?"),
            "const": literal(True),
        }
    default = expression("PARAMS[name]", name=literal(param.name))
    return ast.Expr(call("parser.add_argument", *spellings, default=default, **options))


def _parses_late(script: PlainScript) -> bool:
    """Whether the strategy is the first to need the flags."""
    has_params = any(constant.is_param for constant in script.plan.constants)
    return not (script.is_jax or has_params or script.plan.strategy.replicas)


def _flags(script: PlainScript) -> list[Line]:
    plan, params = script.plan, [constant for constant in script.plan.constants if constant.is_param]
    defaults = {"out": literal(f"runs/{plan.name}"), "device": literal(plan.strategy.device)}
    replicas = script.settings.named("REPLICAS", plan.strategy.replicas) if plan.strategy.replicas else None
    lines: list[Line] = [macro("main.flags", **defaults, is_jax=script.is_jax)]
    lines += [_param_flag(script, param) for param in params]
    lines += [statement("args = parser.parse_args(argv)")] * (not _parses_late(script))
    lines += [statement("params = {name: getattr(args, name) for name in PARAMS}")] * bool(params)
    for rule in plan.flag_rules:
        problem = f"{' or '.join(map(flag_name, rule.params))} is out of range: {rule.words}."
        lines.append(refusal(ast.UnaryOp(ast.Not(), flag_test(script, rule)), "problem", problem=literal(problem)))
    return lines + ([statement("args.replicas = args.replicas or stated", stated=replicas)] if replicas else [])


def _devices(script: PlainScript) -> list[Line]:
    data = script.plan.dataset
    batches = {"BATCH_SIZE": data.batch, "VALIDATION_BATCH_SIZE": data.validation and data.validation_batch}
    sizes = {
        name: batch_size(script, batch, name) for name, batch in batches.items() if batch and not batch.per_replica
    }
    count = "use_devices(args)" if script.is_jax else "strategy.num_replicas_in_sync"
    # As a name, it is printed without brackets of its own.
    flags = ast.Name("args := parser.parse_args(argv)" if _parses_late(script) else "args")
    lines: list[Line] = [assign("strategy", call("get_strategy", flags))] * (not script.is_jax)
    if not sizes:
        return [*lines, statement(f"replicas = {count}")]
    test = " or ".join(f"{name} % replicas" for name in sizes).replace("replicas", f"(replicas := {count})", 1)
    return [*lines, refusal(test, 'f"The batch does not divide among {replicas} replicas."', **sizes)]


def _has_photo_files(plan: Plan) -> bool:
    return plan.dataset.source.kind == "image_folder"


def _model(script: PlainScript) -> list[Line]:
    lines: list[Line] = [statement("keras.utils.set_random_seed(seed)", seed=script.seed())]
    building = assign("model", script.call("build_model"))
    if not script.is_jax:
        objects = CustomLoop(script, script.plan.phases[0]).objects() if is_cramped(script.plan) else []
        lines.append(block("with strategy.scope():", [building, *objects]))
        lines.append(statement('print(f"Replicas: {replicas}, on {model.weights[0].value.device}")'))
    else:
        lines += [*avoiding_faulty_kernels(script), building]
    guard: list[Line] = [macro("main.require_file")] * (not has_fixed_data(script.plan))
    guard += [macro("main.require_same_model")] * has_twin_branches(script.plan)
    if isinstance(script.plan.dataset.validation, Split):
        guard.append(statement("require_unseen(args.init_from, x=data[0], x_val=data[2])"))
        guard += [macro("data.require_new_names")] * _has_photo_files(script.plan)
    # As text, a checksum of 0 is true too.
    known = "start := args.init_from and hex(zlib.crc32(Path(args.init_from).read_bytes()))"
    test = ast.Name(known if has_fixed_data(script.plan) else "args.init_from")
    return [*lines, block("if test:", [*guard, statement("model.load_weights(args.init_from)")], test=test)]


def _length(script: PlainScript) -> ast.expr:
    """Of the last phase, which alone may grow."""
    *earlier, last = script.plan.phases
    return script.settings.amount(last.length, f"{last.name}_".upper() if earlier else "")


def _record(script: PlainScript, learns: bool) -> list[Line]:
    """What run.json holds, but for whether the run is finished."""
    plan, last = script.plan, script.plan.phases[-1]
    length = _length(script)
    hashes = script.settings.define("HASHES", literal(plain_fingerprint(plan)))
    start = "start" if has_fixed_data(plan) else "args.init_from and zlib.crc32(Path(args.init_from).read_bytes())"
    more = {"init_from": expression(start)}
    more |= {f"param {name}": script.print(e.Global(name)) for name in params_in_fingerprint(plan)}
    if is_cramped(plan):
        more["examples"] = expression("zlib.crc32(bytes(x) + bytes(y))")
    elif has_fixed_data(plan):
        more["examples"] = expression("sum(map(zlib.crc32, data))")
    else:
        more["examples"] = checksum(script, expression("*data"))
    if plan.dataset.batch.per_replica and plan.save.checkpoints:
        more["global batch"] = batch_size(script, plan.dataset.batch, "BATCH_SIZE")
    if plan.save.checkpoints:  # which need them too
        first, fingerprint = assign("hashes", ast.BinOp(hashes, ast.BitOr(), dict_of(more))), expression("hashes")
    else:
        first, fingerprint = assign("given", dict_of(more)), expression("stated | given", stated=hashes)
    parts = {"format": literal(1), "settings": dict_of({last.length.unit: length}), "fingerprint": fingerprint}
    lines: list[Line] = [first, assign("run", dict_of(parts))]
    lines += [statement('run["params"] = params')] * any(constant.is_param for constant in plan.constants)
    lines += [statement('run["learned"] = learned')] * learns
    if plan.save.best and plan.infer.weights == "best":
        lines.append(assign('run["best"]', literal([plan.save.best.name, plan.save.best.goal])))
    return lines


def _add_main(script: PlainScript, load: ast.expr | None, train: list[Line]) -> None:
    """With nothing to `load`, the data is read in place."""
    plan, data = script.plan, script.plan.dataset
    learns = mentions("learned", [load]) or "learned" in needs(train)
    body = [*_flags(script), *_devices(script)]
    if load:
        body += [*[statement("learned = {}")] * learns, assign("data", load)]
        body += [too_few(batch_size(script, data.batch, "BATCH_SIZE"))] * (
            data.last_batch == "drop" and not has_fixed_data(plan)
        )
    else:
        body += reading_in_place(script)
    if remembers_rows(plan) and data.validation:
        body.append(statement("tell_of_seen_rows(data[2], row_checksums(data[0]))"))
    body += [*_model(script), *_record(script, learns)]
    length = _length(script) if plan.save.checkpoints else None
    unit = literal(plan.phases[-1].length.unit)
    best = plan.save.best if plan.save.checkpoints else None
    if best:
        script.define("Training", macro("training.require_own_best", monitor=literal(best.name)))
    total = length if is_cramped(plan) else None
    body.append(macro("main.run_folder", length=length, unit=unit, has_best=bool(best), total=total))
    body += [macro("main.note_rows")] * remembers_rows(plan)
    body += [statement('run["trained_on"] += sorted(name_checksums(data[0]))[:4096]')] * _has_photo_files(plan)
    body += [macro("main.begin", is_jax=script.is_jax, spares=spares_record(plan))] * (not is_cramped(plan))
    weights = literal("best.weights.h5" if plan.infer.weights == "best" else plan.save.model)
    ending = statement('file.write_text(json.dumps(run | {"finished": True, "weights": name}))', name=weights)
    if is_cramped(plan):
        body += [*train, macro("cramped.note_checksum"), ending]
    else:
        body += [
            *train,
            *[macro("main.read_again")] * (not spares_record(plan)),
            *[macro("main.note_checksum", weights=weights, may_lack=plan.infer.weights == "best")]
            * checks_weights(plan),
            block("with replacing(file):", [ending]) if spares_record(plan) else ending,
        ]
    script.define("Main", block("def main(argv=None):", body))


def write_train(script: PlainScript) -> None:
    script.seed()  # which comes first among the settings
    define_sizes(script)
    script.define("Devices", macro("devices.use_devices" if script.is_jax else "devices.get_strategy"))
    load = None if is_cramped(script.plan) else loading(script)
    add_augment(script)
    add_model(script)
    _add_main(script, load, [ast.Expr(_add_train(script))] if load else _training_in_place(script))
