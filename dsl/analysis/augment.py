"""The `augment` section."""

from ..catalog.records import UNKNOWN
from ..catalog.words import WORDS, words_of
from ..plan import expressions as e
from ..plan.settings import Augmentation, Dataset
from ..syntax import tree
from . import codes
from .calls import word_argument
from .constants import TopLevel, is_layer
from .expressions import evaluate
from .loader import first_line, names_in
from .report import Report
from .values import Val, blame, show

_NEED_COLOUR = ("random_saturation", "random_hue")
FOR_ANY_DATA = ("gaussian_noise", "mixup", "python")


def mixes_labels(body: tuple[tree.Statement, ...]) -> bool:
    return any(each.name in ("mixup", "cutmix") for each in names_in(body))


def _operation(top: TopLevel, val: Val, comments: tuple[str, ...]) -> Augmentation | None:
    path = val.value.path if isinstance(val.value, e.Made) else ""
    if isinstance(val.expr, e.UserCall) and not val.expr.is_class:
        return Augmentation(
            "python", (("call", val.setting()),), "python", top.user_code.takes(val.value, "seed"), comments
        )
    if path in words_of("augmentation"):
        arguments = tuple((name, word_argument(val, name).setting()) for name in WORDS[path].slots)
        return Augmentation(path, arguments, WORDS[path].effect, path != "pad", comments)
    hint = f"they are {', '.join(words_of('augmentation'))}, and Python functions"
    if is_layer(val.value):
        hint = f"a layer belongs in `model`; the augmentations are {', '.join(words_of('augmentation'))}"
    top.report.add(codes.WRONG_VALUE, f"{show(val.value)} is not an augmentation", val.span, hint)
    return None


def _misfit(operation: Augmentation, earlier: list[Augmentation], data: Dataset) -> tuple[str, str] | None:
    name, before = operation.name, {each.effect for each in earlier}
    if not data.is_image and name not in FOR_ANY_DATA:
        return f"`{name}` needs images, but an example is {data.shape}", ""
    if name in _NEED_COLOUR and data.shape[2:] != (3,):
        return f"`{name}` needs three colour channels", "remove it"
    if "python" in before and data.is_image and (operation.effect == "colours" or name == "gaussian_noise"):
        return (f"`{name}` needs the pixel range, which is unknown after `python(...)`", "put it first")
    if operation.effect == "mixes" and data.task == "autoencoder":
        return "an autoencoder has no labels to mix", "remove it"
    if operation.effect == "mixes" and data.task == "classification" and data.labels == "sparse":
        return f"`{name}` needs labels that can be blended", 'set `labels = "one_hot"`'
    if data.task == "autoencoder" and "corrupts" in before and operation.effect != "corrupts":
        return ("an autoencoder's target is the image before noise and cutout", "put those last")
    return None


def _resized(report: Report, val: Val, sides: tuple[int, ...]) -> tuple[int, ...] | None:
    name = val.value.path
    if name == "pad":
        pixels, mode = word_argument(val, "pixels"), word_argument(val, "mode").value
        if mode != "constant" and pixels.value > min(sides) - (mode == "reflect"):
            blame(report, codes.SHAPE, f"an image of {sides} is too small to mirror {pixels.value} pixels", pixels)
            return None
        return tuple(side + 2 * pixels.value for side in sides)
    if name not in ("random_crop", "random_resized_crop"):
        return sides
    window = val.value.get("height"), val.value.get("width")
    if name == "random_crop" and (window[0] > sides[0] or window[1] > sides[1]):
        report.add(
            codes.SHAPE,
            f"a window of {window} does not fit in an image of {sides}",
            val.span,
            "add `pad(...)` before it",
        )
        return None
    if name == "random_crop" and window == sides:
        report.add(codes.NO_EFFECT, "this crop keeps the whole image", val.span, "add `pad(...)` before it")
    return window


def read_augment(top: TopLevel, body: tuple[tree.Statement, ...], data: Dataset | None) -> tuple[Augmentation, ...]:
    report = top.report
    found: list[Augmentation] = []
    sides = data.shape[:2] if data and data.is_image else None
    resized_at = None
    for statement in body:
        val = evaluate(top, statement.value) if isinstance(statement, tree.Bare) else None
        if isinstance(statement, tree.Broken):
            top.spec.in_doubt.update(statement.names)
        elif val is None:
            report.add(codes.MISPLACED, "`augment` holds only operations, one a line", first_line(statement.span))
        operation = _operation(top, val, statement.comments.all) if val and val.value is not UNKNOWN else None
        if val is None or operation is None:
            sides = None
            continue
        if data and (problem := _misfit(operation, found, data)):
            report.add(codes.CONFLICT, problem[0], val.span, problem[1])
        if sides:
            before, sides = sides, _resized(report, val, sides)
            resized_at = resized_at if sides == before else val.span
        found.append(operation)
    if data and resized_at and sides not in (None, data.shape[:2]):
        message = f"augmented images are {sides}, but the model and validation have {data.shape[:2]}"
        report.add(codes.SHAPE, message, resized_at, f"end with `random_crop{data.shape[:2]}`")
    return tuple(found)
