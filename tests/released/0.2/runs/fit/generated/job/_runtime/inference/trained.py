"""A trained model, as infer.py and other programs use it."""

import contextlib
import copy
import io
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np

from ..backend.files import one_line, write_json
from ..backend.interface import Backend, Tensor
from ..backend.optional import library_for
from ..data.batches import EvalBatches
from ..data.examples import Examples
from ..fields.base import Picture
from ..fields.collection import Fields, unpacked
from ..flags import InferenceFlags, Params
from ..model.mending import mend
from ..record import Spec, read_history, read_record
from ..training.sums import Metrics
from .averaging import Averaged, Part
from .mistakes import write_mistakes
from .predictions import refuse_to_replace, write_predictions
from .predictor import Predictor
from .stored_run import StoredRun, runs_to_average

GIVEN_ROWS = "the input"  # as messages call what has no path


@contextlib.contextmanager
def raising_errors() -> Iterator[None]:
    """What stops a script must not stop the program that called it."""
    try:
        yield
    except SystemExit as refusal:
        raise ValueError(str(refusal)) from None


@contextlib.contextmanager
def speaking_of_given_rows(path: str) -> Iterator[None]:
    """Messages name the rows that were given, and count from 0, not the file made of them."""

    def reworded(text: str) -> str:
        text = re.sub(r"\brow (\d+)", lambda row: f"row {int(row[1]) - 2}", text)
        return text.replace(path, GIVEN_ROWS)

    try:
        with contextlib.redirect_stdout(said := io.StringIO()):
            yield
    except SystemExit as refusal:
        sys.exit(reworded(str(refusal)))
    print(reworded(said.getvalue()), end="")


def has_columns(rows: Any) -> bool:
    is_list = isinstance(rows, list) and bool(rows) and isinstance(rows[0], Mapping)
    return is_list or isinstance(rows, Mapping) or hasattr(rows, "columns")


class Trained:
    """`read` gives the examples at a path, or for named fields those in memory too.

    For unnamed fields, `table` has the columns that a table needs, and `id` its ids'.
    With several `members`, it predicts their mean, and its model is the first one's.
    """

    def __init__(
        self,
        run: StoredRun,
        backend: Backend,
        model: keras.Model,
        fields: Fields,
        batch_size: int,
        read: Callable[[Any, Fields], Examples],
        columns: Mapping[str, str],
        table: Sequence[str] = (),
        id: str | None = None,
        views: Callable[..., dict[str, Tensor]] | None = None,
    ) -> None:
        if batch_size < 1:
            sys.exit(f"A batch must hold one example or more, not {batch_size}.")
        self.run, self.backend, self.model, self.fields = run, backend, model, fields
        self.read, self.columns, self.table, self.id = read, columns, table, id
        self.size = math.ceil(batch_size / backend.replicas) * backend.replicas
        self.fed = fields.for_model()
        if run.flags.weights:
            self.require_fitting_model()
        mend(model, self.fed.blank_inputs(1), backend)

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

    def require_fitting_model(self) -> None:
        """A file that `--weights` names may hold any model."""
        try:
            self.model.compute_output_spec(self.fed.blank_specs())
        except ValueError as error:
            problem = f"{self.run.weights} does not take this spec's inputs"
            sys.exit(f"{problem}: {one_line(error)}")

    def on(self, examples: Examples, size: int | None = None) -> Predictor:
        """The last one is kept, so that a report and a file share their predictions.

        `size` is a batch for each replica, in place of the spec's.
        """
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
        size = size * self.backend.replicas if size else self.size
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
                if member.fields.outputs[name].classes() != output.classes():
                    problem = (
                        f"{member.run.folder} has other classes than {self.run.folder}"
                    )
                    sys.exit(f"{problem}, so the two can't be averaged.")
        joined = copy.copy(self)
        joined.members, joined.run = list(members), copy.copy(self.run)
        joined.run.folder, joined.run.others = folder, [
            member.run for member in members[1:]
        ]
        return joined

    def report(
        self,
        examples: Examples,
        loss: Any,
        metrics: Metrics,
        loss_weights: Any = None,
        more: Sequence[Callable[[Predictor, str], dict[str, Any]]] = (),
    ) -> None:
        """Print the figures and write report.json. `more` adds to them."""
        scores = self.on(examples).evaluate(loss, metrics, loss_weights)
        for add in more:
            scores = scores | add(self.on(examples), self.run.folder)
        self.run.write_report(scores)
        write_mistakes(self.on(examples), self.run.folder)
        if self.backend.is_chief:  # by this, `tpugen compare` tells an outdated report
            basis = {
                "weights": self.run.flags.weights,
                "last_rows": [
                    read_history(one.run.folder)[-1:] for one in self.members
                ],
            }
            write_json(self.run.folder, "report-basis.json", basis)

    def read_new(self, rows: Any) -> Examples:
        if self.fields.are_named or isinstance(rows, str):
            examples = self.read(rows, self.fed)
        else:
            examples = self.read_as_file(rows)
        return self.run.checked(examples, self.fed)

    def read_as_file(self, rows: Any) -> Examples:
        """The readers of unnamed fields take only files."""
        pandas = library_for("`predict`", "pandas")
        with tempfile.TemporaryDirectory() as scratch:
            is_array = not has_columns(rows)
            if self.table and not (is_array and self.fields.input.is_picture):
                frame = pandas.DataFrame(rows, columns=self.table if is_array else None)
                # Its index keeps a row of gaps from being an empty line.
                lacks_ids = self.id and self.id not in (*frame, frame.index.name)
                frame = frame.reset_index(drop=frame.index.name in (None, *frame))
                path = os.path.join(scratch, "rows.csv")
                frame.to_csv(path, index_label=self.id if lacks_ids else "position")
            else:
                values = rows if is_array else pandas.DataFrame(rows).to_numpy()
                if not is_array and values.dtype == object and values.shape[1] == 1:
                    values = list(values[:, 0])
                np.save(path := os.path.join(scratch, "rows.npy"), np.asarray(values))
            with speaking_of_given_rows(path):
                examples = self.read(path, self.fields)
            if path.endswith(".csv") and self.id:
                examples.ids = frame.get(self.id, frame.index).to_numpy()
        examples.source, examples.rows = GIVEN_ROWS, None
        return examples

    def write(
        self, examples: Examples, path: str | None, spare: Sequence[str] = ()
    ) -> None:
        """By default into the run folder. `spare` has the spec's own tables."""
        path = path or self.run.path("predictions.csv")
        refuse_to_replace(path, [examples.source, *spare])
        columns = self.on(examples).columns(self.columns)
        if self.backend.is_chief:
            write_predictions(path, columns)

    def predict(self, rows: Any) -> Any:
        """The prediction file's columns as a DataFrame, or a ValueError that says why not.

        `rows` is a path, a DataFrame, a list of dicts or an array.
        """
        with raising_errors():
            pandas = library_for("`predict`", "pandas")
            given = os.fspath(rows) if isinstance(rows, os.PathLike) else rows
            examples = self.read_new(given)
            columns = self.on(examples).columns(self.columns)
        for heading, values in columns.items():
            if isinstance(values[0], Picture):
                columns[heading] = [picture.draw() for picture in values]
            elif np.ndim(values) > 1:
                columns[heading] = list(values)
        index = rows.index if hasattr(rows, "iloc") and examples.by_row else None
        return pandas.DataFrame(columns, index=index)


def opening_runs(
    spec: Spec, folder: str, params: Params | None = None, folds: int = 0
) -> Callable[[Callable[[StoredRun], Trained]], Callable[..., Trained]]:
    """Lets `load` take a run's folder, as a program gives it, or the script's flags."""

    def decorate(load_run: Callable[[StoredRun], Trained]) -> Callable[..., Trained]:
        def load_all(flags: InferenceFlags) -> Trained:
            runs = [
                StoredRun(own, spec, params) for own in runs_to_average(flags, folds)
            ]
            first = load_run(runs[0])
            if flags.weights and folds and not read_record(flags.run):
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
            run: Any = folder, weights: Any = None, device: str = "auto"
        ) -> Trained:
            """The model of a run folder, a list of them, or a weights file, on one device."""
            if isinstance(run, InferenceFlags):
                return load_all(run)
            first, *others = map(str, run if isinstance(run, list | tuple) else [run])
            flags = InferenceFlags(
                run=first,
                more_runs=tuple(others),
                weights=weights and str(weights),
                device=device,
                replicas=1,
            )
            with raising_errors():
                return load_all(flags)

        return load

    return decorate
