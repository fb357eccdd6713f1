"""A run's model in onnxruntime, between infer.py's reader and its columns."""

import base64
import functools
import io
import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from ..account import accounting
from ..errors import one_line
from ..examples.examples import Examples
from ..fields.collection import Fields
from ..fields.output import Columns, Picture
from ..fields.whole_output import WholeOutput
from ..flags import Params
from ..predict.cells import as_plain, predicted_columns, save_picture, spelled_times
from .requested_rows import BadRows, WholeCells

SERVED_BATCH = 32
MOST_SERVED_ROWS, MOST_SERVED_NUMBERS = 10_000, 2**26  # of one request


def png_in_base64(picture: Picture) -> str:
    save_picture(picture, file := io.BytesIO())
    return base64.b64encode(file.getvalue()).decode()


def plain_cells(values: np.ndarray) -> list[object]:
    if isinstance(values[0], Picture):
        return list(map(functools.cache(png_in_base64), values))
    is_time = isinstance(values[0], np.datetime64)
    return list(map(as_plain, spelled_times(values) if is_time else values))


class ServiceFolder:
    def __init__(self, folder: str | Path) -> None:
        self.model = str(Path(folder, "model.onnx"))
        self.record = json.loads(Path(folder, "learned.json").read_bytes())
        self.params: Params = self.record["params"]

    def teach(self, fields: Fields) -> None:
        fields.follow(self.record)
        fields.restore(self.record["learned"])
        # Or one row's "1,5" would make another's "1.125" a thousand.
        fields.keeps_point = True
        for name, threshold in self.record["thresholds"].items():
            fields.outputs[name].threshold = threshold


class Served:
    """`files` and `arrays` name the inputs of those kinds. Call it from one thread at a time."""

    def __init__(
        self,
        folder: ServiceFolder,
        fields: Fields,
        read: Callable[[object, Fields], Examples],
        columns: Mapping[str, str],
        files: Collection[str] = (),
        arrays: Collection[str] = (),
    ) -> None:
        folder.teach(fields)
        self.fields, self.read, self.columns = fields.for_model(), read, columns
        self.profile = folder.record["data"]
        self.whole_cells = WholeCells(fields.inputs, files, arrays)
        options = onnxruntime.SessionOptions()
        # Or its idle threads would keep the cores from reading the next request.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(
            folder.model, options, providers=["CPUExecutionProvider"]
        )
        self.feeds = {
            name: (port.name, "int32" if "int" in port.type else "float32")
            for name, port in zip(
                self.fields.inputs, self.session.get_inputs(), strict=True
            )
        }
        size = sum(math.prod(own.shape) for own in self.fields.inputs.values())
        self.most_rows = max(min(MOST_SERVED_ROWS, MOST_SERVED_NUMBERS // size), 1)

    def examples_of(self, rows: Sequence[Mapping[str, object]]) -> Examples:
        fields, given = self.fields, list[object]()
        given += map(self.whole_cells.decoded, rows, range(len(rows)))
        if (
            not fields.are_named and self.whole_cells.keys
        ):  # whose reader knows no columns
            given = [
                row[fields.input.name] for row in given if isinstance(row, Mapping)
            ]
        examples = self.read(given, fields)
        for name, field in fields.inputs.items():
            field.check_new(examples.of(name), fields.share(self.profile, name))
        fields.check(examples)
        return examples

    def device_pass(self, examples: Examples) -> dict[str, np.ndarray]:
        arrays = examples.inputs | self.fields.as_arrays(examples, ())
        parts = []
        for start in range(0, len(examples), SERVED_BATCH):
            rows = slice(start, start + SERVED_BATCH)
            feeds = {
                port: np.asarray(arrays[name][rows], dtype)
                for name, (port, dtype) in self.feeds.items()
            }
            parts.append(self.session.run(None, feeds))
        joined = map(np.concatenate, zip(*parts, strict=True))
        return dict(zip(self.fields.outputs, joined, strict=True))

    def columns_for(self, examples: Examples) -> Columns:
        passed = functools.cache(lambda: self.device_pass(examples))

        def run(name: str, some: Examples) -> np.ndarray:
            return (passed() if some is examples else self.device_pass(some))[name]

        found = {}
        for name, output in self.fields.outputs.items():
            if isinstance(output, WholeOutput):
                found[name] = output.predicted_by(
                    functools.partial(run, name), examples
                )
            else:
                origin = output.origin
                found[name] = (
                    passed()[name] + origin if origin.any() else passed()[name]
                )
        return predicted_columns(self.fields, examples, found, self.columns, {})

    def answer(self, rows: Sequence[Mapping[str, object]]) -> dict[str, object]:
        """The predictions, and any notes that infer.py would print. It raises a ValueError at a bad row."""
        for number, row in enumerate(rows):
            if not isinstance(row, Mapping):
                raise BadRows(f"row {number} is not an object of columns and values.")
        with accounting(is_printed=False) as notes:
            try:
                columns = self.columns_for(self.examples_of(rows)) if rows else {}
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                raise BadRows(one_line(error), rows[0]) from error
            cells = zip(*map(plain_cells, columns.values()), strict=True)
        predictions = [dict(zip(columns, row, strict=True)) for row in cells]
        return {"predictions": predictions} | ({"notes": notes} if notes else {})
