"""What the `dataset` section has in both forms: sources, splits and batches."""

from ...catalog.records import Quantity
from ...plan.settings import Batch, Source, Split
from ...sources import SOURCES
from ...sources.base import Known
from ..values import codes
from ..values.calls import word_argument
from ..values.report import Report
from ..values.settings import Settings
from ..values.values import Val, blame, constant, show

_CODES = {"missing": codes.MISSING, "conflict": codes.CONFLICT, "wrong value": codes.WRONG_VALUE}


def known_of(source: Source) -> Known:
    return SOURCES[source.kind].known(source)


def report_flaws(settings: Settings, name: str, source: Source) -> None:
    for kind, message, hint in SOURCES[source.kind].flaws(source):
        settings.complain(_CODES[kind], name, message, hint)


def warn_of_overlap(settings: Settings, name: str, held_out: Source, training: Source) -> None:
    if held_out == training:
        hint = "name another split or file, or use `split(0.2)`"
        settings.complain(codes.DOUBTFUL, name, f"`{name}` is the training data itself", hint)
    elif held_out.kind == training.kind and SOURCES[training.kind].overlap(training, held_out):
        hint = "give `source` an `end`, and this a `start` at or after it"
        settings.complain(codes.DOUBTFUL, name, f"some of the targets of `{name}` are training targets too", hint)


def training_examples(source: Source, *held_out: Source | Split | None) -> int | None:
    count, splits = known_of(source).examples, [own for own in held_out if isinstance(own, Split)]
    shares = sum(own.fraction.value for own in splits)
    if splits[1:] and splits[0].folds:  # which are of what the test leaves
        shares -= splits[0].fraction.value * splits[1].fraction.value
    return count and count - round(count * shares)


def check_test_split(settings: Settings, source: Source, validation: Source | Split | None, test: Split) -> None:
    if source.is_fed:
        settings.complain(codes.CONFLICT, "test", "shards have no test split", "hold out shards of their own")
    elif not isinstance(validation, Split):
        return
    elif not validation.folds and validation.fraction.value + test.fraction.value >= 1:
        settings.complain(codes.CONFLICT, "test", "`validation` and `test` leave nothing to train on", "lower them")
    elif validation.by and test.by not in (validation.by, "order") and not SOURCES[source.kind].is_ordered:
        message = f"`validation` is split by {show(validation.by)}, but `test` is not, so its figures would flatter"
        settings.complain(codes.CONFLICT, "test", message, f"add by={show(validation.by)}")


def batch_of(val: Val) -> Batch:
    return Batch(val.setting(), isinstance(val.value, Quantity))


def split_of(report: Report, word: Val, by: str | None) -> Split:
    """Of `split(...)` or `folds(...)`."""
    seed = word_argument(word, "seed")
    stated = seed.setting() if seed.value or seed.params else None
    if stated and by == "order":
        blame(report, codes.NO_EFFECT, "`seed` has no effect: this is split by order", seed, "remove it")
    if word.value.path == "split":
        return Split(word_argument(word, "fraction").setting(), word_argument(word, "by").value, stated)
    count = word.value.get("n")
    return Split(constant(1 / count, word.span).setting(), by, stated, count)
