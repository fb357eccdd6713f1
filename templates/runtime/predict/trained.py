"""A trained model, as infer.py and other programs use it."""

import collections
import copy
import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import keras
import numpy as np

from ..account import accounting, telling_once
from ..backends.interface import Backend
from ..errors import ScriptError, one_line
from ..examples.examples import Examples
from ..fields.collection import Fields, unpacked
from ..fields.output import Columns, Picture
from ..fields.whole_output import WholeOutput
from ..flags import InferenceFlags, Params
from ..io.ledger import open_ledger, write_json
from ..io.libraries import library_for
from ..keras_fixes.layers import fix_layers
from ..keras_fixes.operations import Tensor
from ..loading.batches import EvalBatches
from ..loading.fed_examples import feeder_of
from ..runs.identity import MAY_LEAK
from ..runs.record import Spec, has_first_rules, read_history
from ..training.sums import Metrics
from .averaging import Averaged, Part
from .chosen_runs import runs_to_average
from .mistakes import write_mistakes
from .predictions import refuse_to_replace, stage_predictions
from .predictor import Loss, LossWeights, Predictor, Scores
from .report_files import move_earlier_report
from .stored_run import StoredRun

PathName: TypeAlias = str | os.PathLike[str]


class Deciding(Protocol):
    """A rule for which class is predicted."""

    def settle(self, trained: "Trained") -> None: ...

    def keep(self, trained: "Trained") -> None: ...

    def rescored(self, predictor: Predictor, scores: Scores) -> Scores: ...


class Trained:
    """`read` gives the examples at a path, or those in memory, and `load_data` those of training.

    With several `members`, it predicts their mean, and its model is the first one's.
    """

    has_both_sizes = False

    def __init__(
        self,
        run: StoredRun,
        backend: Backend,
        model: keras.Model,
        fields: Fields,
        batch_size: int,
        read: Callable[[object, Fields], Examples],
        columns: Mapping[str, str],
        views: Callable[..., dict[str, Tensor]] | None = None,
        load_data: Callable[..., Examples | tuple[Examples, ...]] | None = None,
        threshold: Deciding | None = None,
    ) -> None:
        if batch_size < 1:
            raise ScriptError(
                f"A batch must hold one example or more, not {batch_size}."
            )
        self.run, self.backend, self.model, self.fields = run, backend, model, fields
        self.read, self.columns, self.views = read, columns, views
        self.load_data, self.threshold = load_data, threshold
        self.fewest_rows = backend.fewest_quick_rows(model)
        self.size = self.padded_batch(math.ceil(batch_size / backend.replicas))
        self.fed = fields.for_model()
        if run.flags.weights:
            self.require_fitting_model()
        own = run.record if run.is_checkpoint else run.metadata
        if own or not run.flags.weights:  # fields that learn nothing were not taught
            fields.follow(run.record)
        blanks, as_stored = self.fed.blank_inputs(1), not own or has_first_rules(own)
        fix_layers(model, blanks, backend.device, backend.jit, as_stored)

        def forward(x: Tensor) -> dict[str, Tensor]:
            return fields.predictions(x, model(x, training=False))

        def shares(x: Tensor) -> dict[str, Tensor]:
            given = unpacked(fields.outputs, model(x, training=False))
            return {
                name: out.share(x, given[name]) for name, out in fields.outputs.items()
            }

        def viewed(x: Tensor) -> dict[str, Tensor]:
            return views(shares, x) if views else shares(x)

        self.compiled = backend.predicting(forward, model)
        self.compiled_shares = backend.predicting(viewed, model)
        self.members, self.has_views = [self], bool(views)
        self.latest: Predictor | None = None

    def padded_batch(self, rows: int) -> int:
        """For so many rows on each replica."""
        return max(rows, self.fewest_rows) * self.backend.replicas

    def require_fitting_model(self) -> None:
        """A file that `--weights` names may hold any model."""
        try:
            self.output_specs()
        except ValueError as error:
            problem = f"{self.run.weights} does not take this spec's inputs"
            raise ScriptError(f"{problem}: {one_line(error)}") from error

    @functools.cached_property
    @accounting()
    def splits(self) -> list[tuple[Examples, ...]]:
        """Each member's training examples and any validation ones, if they are what it had."""
        assert self.load_data
        by_fold: dict[int, tuple[Examples, ...]] = {}
        for member in self.members:
            if (fold := member.run.fold) not in by_fold:
                found = self.load_data(member.fields, *[fold] * bool(fold))
                by_fold[fold] = found if isinstance(found, tuple) else (found,)
            member.run.require_same_data(*by_fold[fold])
        return [by_fold[member.run.fold] for member in self.members]

    def unseen(self, load_test: Callable[[Fields], Examples]) -> Examples:
        """Rows that were split off, once the rest is known to be what was trained on."""
        _ = self.splits
        with telling_once(set(), is_silent=True):  # as that has read the same file
            return load_test(self.fields)

    def on(self, examples: Examples, size: int | None = None) -> Predictor:
        """The last one is kept, so that a report and a file share their predictions.

        `size` is a batch for each replica, in place of the spec's.
        """
        if feeder := feeder_of(examples):
            examples = feeder.whole()
        if self.latest is None or self.latest.examples is not examples:
            if self.members[1:] or self.has_views:
                shares = [member.shares_of(examples, size) for member in self.members]
                self.average(examples, [Part(np.arange(len(examples)), shares)])
            else:
                batches = self.batches_of(examples, size)
                self.latest = Predictor(
                    self.backend, self.model, self.compiled, batches
                )
        assert self.latest
        return self.latest

    def batches_of(self, examples: Examples, size: int | None = None) -> EvalBatches:
        self.run.require_same_order(examples, self.fed)
        size = self.padded_batch(size) if size else self.size
        return EvalBatches(examples, self.fields, size)

    def shares_of(self, examples: Examples, size: int | None = None) -> Predictor:
        """This model's part in a mean."""
        batches = self.batches_of(examples, size)
        return Predictor(self.backend, self.model, self.compiled_shares, batches)

    def average(self, examples: Examples, parts: Sequence[Part]) -> None:
        """`on` these examples, it then predicts so."""
        self.latest = Averaged(
            self.backend, self.model, self.compiled, self.batches_of(examples)
        )
        self.latest.parts, self.latest.has_views = parts, self.has_views

    def joined_by(self, members: Sequence["Trained"], folder: str) -> "Trained":
        """The mean of these, of which this is the first. It writes its files in `folder`."""
        for member in members:
            for name, output in self.fields.outputs.items():
                if isinstance(output, WholeOutput) and member is not self:
                    problem = f"Predictions of {name!r} can't be averaged over runs"
                    raise ScriptError(f"{problem}: name one run.")
                if member.fields.outputs[name].classes() != output.classes():
                    problem = (
                        f"{member.run.folder} has other classes than {self.run.folder}"
                    )
                    raise ScriptError(f"{problem}, so the two can't be averaged.")
        joined = copy.copy(self)
        joined.members, joined.run = list(members), copy.copy(self.run)
        joined.run.folder, joined.run.others = folder, [
            member.run for member in members[1:]
        ]
        return joined

    def report(
        self,
        examples: Examples,
        loss: Loss,
        metrics: Metrics,
        loss_weights: LossWeights = None,
        more: Sequence[Callable[[Predictor, str], Scores]] = (),
    ) -> None:
        """Print the figures and write report.json. `more` adds to them."""
        open_ledger(self.run.folder, self.run.flags.overwrite)
        rescored = self.threshold.rescored if self.threshold else None
        scores = self.on(examples).evaluate(loss, metrics, loss_weights, rescored)
        if self.threshold:
            self.threshold.keep(self)
        for add in more:
            scores = scores | add(self.on(examples), self.run.folder)
        if chosen_by := self.run.chosen_by(examples, has_folds="folds" in scores):
            print(
                f"These rows chose the epoch, by its {chosen_by}, so the figures are "
                "optimistic. Only rows that chose nothing tell how good the model is."
            )
        if "folds" not in scores:
            self.run.tell_of_training_rows(self.fields.known_forms(examples))
        if (start := self.run.metadata.get("init_from") or {}).get("may_leak"):
            print(MAY_LEAK.format(start["path"]))
        self.run.write_report(scores)
        write_mistakes(self.on(examples), self.run.folder)
        if self.backend.is_chief:  # by this, `tpugen compare` tells an outdated report
            basis = {
                "weights": self.run.flags.weights,
                "file": self.run.spec.weights,
                "chosen_by": chosen_by,
                "last_rows": [
                    read_history(one.run.folder)[-1:] for one in self.members
                ],
            }
            write_json(self.run.folder, "report-basis.json", basis)
            move_earlier_report(self.run.folder)

    def read_new(self, given: object) -> Examples:
        """A stream's rows are checked later, as they are predicted."""
        examples = self.read(given, self.fed)
        return examples if feeder_of(examples) else self.run.checked(examples, self.fed)

    def write(
        self, examples: Examples, path: str | None, spare: Sequence[str] = ()
    ) -> None:
        """By default into the run folder. `spare` has the spec's own tables."""
        staging = self.run.staging(path)
        path = path or self.run.path("predictions.csv")
        refuse_to_replace(path, [examples.source, *spare])
        parts = (columns for _, columns in self.in_parts(examples))
        if self.backend.is_chief:
            with staging as stage:
                stage_predictions(stage, path, parts)
            print(f"Wrote the predictions to {path}.")
        collections.deque(parts, 0)  # the other processes predict too

    def in_parts(self, examples: Examples) -> Iterator[tuple[Examples, Columns]]:
        """Some examples and their predictions. Those of a stream are never all in memory."""
        if not (feeder := feeder_of(examples)):
            yield examples, self.on(examples).columns(self.columns)
            return
        specs = [*keras.tree.flatten(self.fed.blank_specs()), *self.output_specs()]
        parts, kinds = (
            feeder.parts(4 * sum(math.prod(spec.shape[1:]) for spec in specs)),
            set[str](),
        )
        while True:
            with telling_once(kinds), feeder.naming_rows():
                if not (part := next(parts, None)):
                    return
                columns = self.on(self.run.checked(part, self.fed)).columns(
                    self.columns
                )
            yield part, columns

    def output_specs(self) -> list[keras.KerasTensor]:
        return list(
            keras.tree.flatten(self.model.compute_output_spec(self.fed.blank_specs()))
        )

    def compile_both_sizes(self, examples: Examples) -> None:
        """A lone row has a batch of its own, which is quicker. No later call waits for either."""
        if not self.has_both_sizes:
            with accounting(is_printed=False):
                _ = self.on(
                    examples.take(slice(1)), None if len(examples) == 1 else 1
                ).predictions
            self.has_both_sizes = True

    def predict(self, rows: object) -> Any:  # pandas may not be installed
        """The prediction file's columns as a DataFrame, or a ValueError that says why not.

        `rows` is a path, a DataFrame, a list of dicts or an array.
        """
        pandas = library_for("`predict`", "pandas")
        given = os.fspath(rows) if isinstance(rows, os.PathLike) else rows
        examples = self.read_new(given)
        if feeder := feeder_of(examples):
            examples = self.run.checked(feeder.whole(), self.fed)
        columns: dict[str, np.ndarray | list[np.ndarray]] = {}
        self.compile_both_sizes(examples)
        size = 1 if len(examples) == 1 else None
        for heading, values in self.on(examples, size).columns(self.columns).items():
            if isinstance(values[0], Picture):
                columns[heading] = list(
                    map(functools.cache(lambda own: own.draw()), values)
                )
            else:
                columns[heading] = list(values) if values.ndim > 1 else values
        # Columns are joined by the keys of the first that has any.
        parts = rows.values() if isinstance(rows, Mapping) else [rows]
        keyed = (pandas.DataFrame, pandas.Series, Mapping)
        first = next((own for own in parts if isinstance(own, keyed)), None)
        is_by_row = examples.by_row and len(values) == len(examples)
        if first is None or not is_by_row:
            return pandas.DataFrame(columns)
        return pandas.DataFrame(
            columns, list(first) if isinstance(first, Mapping) else first.index
        )


def opening_runs(
    spec: Spec, folder: str, params: Params | None = None, folds: int = 0
) -> Callable[[Callable[[StoredRun], Trained]], Callable[..., Trained]]:
    """Lets `load` take a run's folder, as a program gives it, or the script's flags."""

    def decorate(load_run: Callable[[StoredRun], Trained]) -> Callable[..., Trained]:
        def load_all(flags: InferenceFlags) -> Trained:
            trained = load_joined(flags)
            if trained.threshold:
                trained.threshold.settle(trained)
            return trained

        def load_joined(flags: InferenceFlags) -> Trained:
            runs = [
                StoredRun(own, spec, params) for own in runs_to_average(flags, folds)
            ]
            first = load_run(runs[0])
            if flags.weights and folds:
                # The folder's own oof.csv and report are those of all its folds.
                return first.joined_by(
                    [first], os.path.join(flags.run, "other-weights")
                )
            if len(runs) == 1:
                return first
            for run in runs[1:]:
                run.backend = first.backend
            home = os.path.join(flags.run, "ensemble") if flags.more_runs else flags.run
            return first.joined_by([first, *map(load_run, runs[1:])], home)

        def load(
            run: PathName | Sequence[PathName] | InferenceFlags = folder,
            weights: PathName | None = None,
            device: str = "auto",
        ) -> Trained:
            """The model of a run folder, a list of them, or a weights file, on one device."""
            if isinstance(run, InferenceFlags):
                return load_all(run)
            first, *others = map(str, run if isinstance(run, list | tuple) else [run])
            flags = InferenceFlags(
                run=first,
                more_runs=tuple(others),
                weights=str(weights) if weights else None,
                device=device,
                replicas=1,
            )
            return load_all(flags)

        return load

    return decorate
