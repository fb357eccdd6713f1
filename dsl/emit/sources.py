"""The fragments that read data."""

from typing import Any

from ..plan import expressions as e
from ..plan.plan import Plan
from ..plan.settings import Source, Split
from .code import Code, call, fill, joined, literal
from .script import Script

ARRAYS = ("npz", "python")
_SHAPE, _EXAMPLES, _CLASSES = Code("SHAPE"), Code("examples"), Code("CLASSES")


def label_columns(plan: Plan) -> tuple[str, ...] | None:
    found = plan.dataset.source.label
    return found if isinstance(found, tuple) else None


def learns_classes(plan: Plan) -> bool:
    data = plan.dataset
    return data.task in ("classification", "binary") and data.class_names is None and data.source.kind != "builtin"


def class_names(script: Script) -> Code:
    plan = script.plan
    if learns_classes(plan):
        return Code('learned["classes"]')
    names = plan.dataset.class_names or label_columns(plan)
    return script.define(
        "CLASS_NAMES", literal(list(names)) if names else Code("[str(index) for index in range(CLASSES)]")
    )


def define_data(script: Script) -> None:
    script.define("SHAPE", literal(script.plan.dataset.shape))
    script.define("CLASSES", literal(script.plan.dataset.classes))


def _given(script: Script, source: Source, name: str) -> Code | None:
    value = source[name]
    return None if value.value in (None, ()) else script.print(value.expr)


def _label(script: Script, source: Source, name: str) -> Code | None:
    """A reader parses a list of columns as numbers, so a regression's one is listed."""
    code = _given(script, source, name)
    return (
        fill("[{}]", code)
        if code and script.plan.dataset.task == "regression" and isinstance(source[name].value, str)
        else code
    )


def _read_table(script: Script, source: Source, path: Code, **more: Code | None) -> Code:
    columns = {
        name: script.setting(name.upper(), source[name]) if source[name].value else None
        for name in ("numbers", "categories")
    }
    allows = None if source["missing"].value == "error" else literal(True)
    return call("read_csv", path, **columns, id=_given(script, source, "id"), allow_missing=allows, **more)


def _read_listing(script: Script, source: Source, path: Code, folder: Code, **more: Code | None) -> Code:
    return call("read_image_csv", path, _SHAPE, folder=folder, file=_given(script, source, "file"), **more)


def _read_records(script: Script, source: Source, path: Code, label: Code) -> Code:
    return call(
        "read_tfrecord",
        path,
        _SHAPE,
        image=_given(script, source, "image"),
        label=label,
        id=script.print(source["id"].expr),
    )


def _read(script: Script, source: Source, group: Code | None) -> Code:
    first = source.arguments[0][1]
    path = script.print(first.expr)
    match source.kind:
        case "builtin" if first.value == "digits":
            return call("read_digits")
        case "builtin":
            return call("read_builtin", path, script.print(source["split"].expr))
        case "npz":
            return call(
                "check_arrays",
                call("read_npz", path, x=_given(script, source, "x"), y=_given(script, source, "y")),
                _SHAPE,
            )
        case "python":
            assert isinstance(first.expr, e.UserCall)
            return call(
                "check_arrays", call("from_arrays", literal(f"{first.expr.module}.{first.expr.name}"), path), _SHAPE
            )
        case "image_folder":
            return call("read_image_folder" if source.labelled else "read_images", path, _SHAPE)
        case "image_csv":
            return _read_listing(
                script,
                source,
                path,
                script.print(source["folder"].expr),
                label=_label(script, source, "label"),
                group=group,
            )
        case "csv":
            return _read_table(script, source, path, target=_label(script, source, "target"), group=group)
        case _:
            return _read_records(script, source, path, script.print(source["label"].expr))


def _encode(script: Script) -> Code | None:
    plan = script.plan
    task = plan.dataset.task
    if task == "autoencoder" or all(each.kind == "builtin" for each in plan.dataset.sources):
        return None
    if task == "regression":
        return call("target_values", _EXAMPLES, literal(plan.graph.output_shape and plan.graph.output_shape[-1]))
    return call("multi_hot" if task == "multilabel" else "class_indices", _EXAMPLES, class_names(script))


def add_load_split(script: Script, names: list[str]) -> None:
    plan, data = script.plan, script.plan.dataset
    by = data.validation.by if isinstance(data.validation, Split) else None
    group = literal(by) if by not in (None, "order") else None
    sources: dict[str, Any] = {name: data.source if name == "train" else getattr(data, name) for name in names}
    is_downloaded = all(each.kind == "builtin" and each["name"].value != "digits" for each in sources.values())
    by_folder = literal(True) if data.source.kind == "image_folder" else None
    result = call("check_builtin", _EXAMPLES, _SHAPE, _CLASSES) if is_downloaded and data.classes else _EXAMPLES
    encode = _encode(script)
    is_direct = len(sources) == 1 and not encode and result == _EXAMPLES
    script.add(
        "Data",
        "data/load",
        sources=[
            (literal(name), _read(script, each, group if name == "train" else None)) for name, each in sources.items()
        ],
        encode=encode,
        some_unlabelled=not all(each.labelled and each.kind != "python" for each in sources.values()),
        find_classes=learns_classes(plan) and call("find_classes", _EXAMPLES, _CLASSES, always_names=by_folder),
        result=None if is_direct else result,
    )


def missing_fill(script: Script) -> Code | None:
    source = script.plan.dataset.source
    if source.kind != "csv" or source["missing"].value == "error":
        return None
    missing = source["missing"].value
    return Code('learned["fill"]') if isinstance(missing, str) else literal(float(missing))


def lessons(script: Script) -> list[tuple[Code, Code]]:
    """What `load_data` learns from the training rows: a key, and the statement that sets it."""
    plan, data = script.plan, script.plan.dataset
    is_arrays = data.source.kind in ARRAYS
    is_augmented_image = data.is_image and any(each.name != "python" for each in plan.augment)
    found = {}
    filler = missing_fill(script)
    if filler and filler.startswith("learned"):
        found["fill"] = Code(
            f'learned["fill"] = fill_values(train, np.{"mean" if data.source["missing"].value == "mean" else "median"})'
        )
    if is_arrays and data.is_image:
        found["dtype"] = Code('learned["dtype"] = str(train.x.dtype)')
    if is_arrays and is_augmented_image and any(each.effect != "moves" or data.standardize for each in plan.augment):
        found["brightest"] = Code('learned["brightest"] = brightest(train)')
    if data.standardize:
        features = "SHAPE[-1]"
        if len(data.shape) == 2:  # a grey image, unless it is floats that nothing treats as one
            features = "1 if train.x.dtype == np.uint8 else SHAPE[-1]" if is_arrays and not is_augmented_image else "1"
        arguments = joined(filter(None, [Code("train"), Code(features), filler]))
        found["mean"] = fill("learned.update(mean_and_deviation({}))", arguments)
    return [(literal(key), statement) for key, statement in found.items()]


def learns(script: Script) -> bool:
    return learns_classes(script.plan) or bool(lessons(script))


def _split(script: Script, split: Split) -> Code:
    fraction = script.setting("VALIDATION_FRACTION", split.fraction)
    if split.by:
        return call("split_tail" if split.by == "order" else "split_groups", _EXAMPLES, fraction)
    has_strata = script.plan.dataset.task in ("classification", "binary")
    return call("split_at_random", _EXAMPLES, fraction, strata=Code("examples.y") if has_strata else None)


def add_load_data(script: Script, *, with_validation: bool) -> Code:
    """Gives the call that loads the data; with nothing to split or learn, it is direct."""
    validation = script.plan.dataset.validation
    split = _split(script, validation) if isinstance(validation, Split) else None
    if not split and not lessons(script):
        names = ["train", *["validation"] * with_validation]
        return joined(call("load_split", literal(each)) for each in names)
    script.add("Data", "data/load_all", split=split, validation=split or with_validation, lessons=lessons(script))
    return call("load_data")


def takes_image_files(plan: Plan) -> bool:
    data = plan.dataset
    return data.is_image and data.brightest in (None, 255) and data.shape[2:] != (2,)


def add_read_input(script: Script) -> None:
    data, path = script.plan.dataset, Code("path")
    by_kind = {each.kind: each for each in data.sources}
    table, listing, records, arrays = (by_kind.get(each) for each in ("csv", "image_csv", "tfrecord", "npz"))
    key = script.print(arrays["x"].expr) if arrays else literal("x")
    script.add(
        "Data",
        "data/read_input",
        table=table and _read_table(script, table, path),
        listing=listing and _read_listing(script, listing, path, script.print(listing["folder"].expr)),
        records=records and _read_records(script, records, path, literal(None)),
        arrays=call("check_arrays", call("read_npz", path, key, guess=literal(True)), _SHAPE),
        images=takes_image_files(script.plan) and call("read_images", path, _SHAPE),
        trained_on_arrays=data.source.kind in ARRAYS,
    )
