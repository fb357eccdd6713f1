"""Exports that take named raw columns and give named results, and export.json."""

import functools
import keyword
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import keras
import numpy as np

from ..examples.examples import Examples
from ..fields.input import Port
from ..fields.one_class import OneClass
from ..io.ledger import write_json
from ..io.libraries import tensorflow_for
from ..keras_fixes.operations import Tensor
from ..loading.fed_examples import feeder_of
from ..names import Case
from ..runs.record import Record
from ..training.state import RunState
from .formats import (
    EXPORTING,
    convert_to_tflite,
    less_offset,
    save_module,
    tflite_runner,
    write_saved_model,
)
from .unnamed import Exports, require_agreement

SAMPLE_ROWS, CHOOSING_ROWS = 8, 64  # the second is how many are predicted at once
EXPORT_NOTES = {
    "saved_model": "Call `serve` or the signature `serve` with a batch of each input, by name. "
    "A category's letter case and stray spaces count as they did in training.",
    "tflite": "Call the signature `serve` with one row at a time. It can't strip spaces, so "
    "give text as `values` or the training data spell it. Its numbers come out as float32.",
    "onnx": "Give a batch of each input, by name. It can't strip spaces, so give text as `values` or "
    "the training data spell it. An output that has an `onnx_name` has that name there.",
    "service": "It takes rows as infer.py does, and not these inputs.",
}
# As `has_own_case`: a capital after a small letter, or a small one after two capitals.
OWN_CASE = r"(?s).*(\p{Ll}[\pL\pN]*\p{Lu}|(\p{Lu}[\pL\pN]*){2}\p{Ll}).*"


def free_name(wanted: str, taken: Iterable[str]) -> str:
    """A signature's names are Python's, in ASCII."""
    name = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")
    name = name if name[:1].isalpha() else f"column_{name}"
    while keyword.iskeyword(name) or name.lower() in {"self", *map(str.lower, taken)}:
        name += "_"
    return name


class ExportResult(NamedTuple):
    """Something that an export gives."""

    output: str
    form: Literal["values", "column", "class"]  # a column is the only one of its values


class Signature:
    """Text goes around the model in TensorFlow's operations, whichever backend made it."""

    def __init__(self, run: RunState) -> None:
        self.run, self.fields, self.tf = run, run.fields, tensorflow_for(EXPORTING)
        examples = run.batches.examples
        self.ports: dict[str, Port] = {}
        self.uses: dict[str, list[tuple[str, Port]]] = {}  # of each input
        names: dict[object, str] = {}
        for name, field in self.fields.inputs.items():
            self.uses[name] = []
            for port in field.ports(examples.of(name)):
                key = port.column, port.sample.dtype, port.sample.shape[1:]
                if key not in names:  # a column may be both a number and a category
                    is_taken = any(p.column == port.column for p in self.ports.values())
                    wanted = f"{port.column}_{name}" if is_taken else port.column
                    names[key] = free_name(wanted, self.ports)
                    self.ports[names[key]] = port
                self.uses[name].append((names[key], port))
        self.sample = {
            name: port.sample[:SAMPLE_ROWS] for name, port in self.ports.items()
        }
        self.raw = self.raw_of(examples, slice(SAMPLE_ROWS))

    @functools.cached_property
    def predictions(self) -> dict[str, np.ndarray]:
        """Of the sample."""
        return self.predicted(self.run.batches.examples, slice(SAMPLE_ROWS))

    @functools.cached_property
    def planned(self) -> dict[str, ExportResult]:
        found: dict[str, ExportResult] = {}
        for name, output in self.fields.outputs.items():
            width = self.predictions[name].shape[-1]
            is_column = len(output.about().get("columns", ())) == 1 == width
            parts = {name: ExportResult(name, "column" if is_column else "values")}
            if output.gives_probabilities:
                parts = {f"{name}_probabilities": ExportResult(name, "values")}
            if isinstance(output, OneClass) and output.gives_probabilities:
                parts[name] = ExportResult(name, "class")
            for wanted, result in parts.items():
                found[free_name(wanted, found)] = result
        return found

    def raw_of(self, examples: Examples, rows: slice) -> list[np.ndarray]:
        return [
            self.as_joined(
                name, np.asarray(field.as_array(examples.inputs[name][rows]))
            )
            for name, field in self.fields.inputs.items()
        ]

    def predicted(self, examples: Examples, rows: slice) -> dict[str, np.ndarray]:
        raw = map(keras.ops.convert_to_tensor, self.raw_of(examples, rows))
        return {name: np.asarray(own) for name, own in self.core(*raw).items()}

    def as_joined(self, name: str, raw: np.ndarray) -> np.ndarray:
        """In the type that the input's ports give."""
        _, port = self.uses[name][0]
        if port.ids is not None or port.offset:
            return raw
        return raw.astype(port.sample.dtype)

    def core(self, *raw: Tensor) -> dict[str, Tensor]:
        inputs = self.fields.prepare(dict(zip(self.fields.inputs, raw, strict=True)))
        return self.fields.predictions(inputs, self.run.model(inputs, training=False))

    def results(
        self, predictions: dict[str, Tensor], is_lite: bool = False
    ) -> dict[str, Tensor]:
        tf, found = self.tf, {}
        for key, (name, form) in self.planned.items():
            output, values = self.fields.outputs[name], tf.convert_to_tensor(
                predictions[name]
            )
            if output.origin.any():
                is_wide = output.needs_float64 and not is_lite
                values = tf.cast(values, tf.float64 if is_wide else tf.float32)
                values += tf.constant(output.origin, values.dtype)
            found[key] = values[..., 0] if form == "column" else values
            if form == "class":
                top = tf.argmax(values, -1, tf.int32)
                if output.threshold is not None:
                    top = tf.cast(values[..., 1] >= output.least_second, tf.int32)
                found[key] = tf.gather(output.classes(), top)
        return found

    def reader(
        self, port: Port, module: Any, is_lite: bool
    ) -> Callable[[Tensor], Tensor]:
        """From what the export is given to what the port's input joins."""
        if port.ids is not None:
            return self.lookup(port.ids, port.case, module, is_lite)
        if port.offset:
            return lambda values: less_offset(values, port.offset, is_lite)
        return lambda values: values

    def lookup(
        self, ids: dict[str, int], case: Case, module: Any, is_lite: bool
    ) -> Callable[[Tensor], Tensor]:
        """A function from a batch of text to ids."""
        tf = self.tf
        if is_lite or not ids:
            texts, numbers = tf.constant(["", *ids]), tf.constant([0, *ids.values()])

            def compare(text: Tensor) -> Tensor:
                is_it = tf.cast(tf.equal(text[:, None], texts[None]), tf.int32)
                return tf.reduce_sum(is_it * numbers, 1)

            return compare

        def plain(text: Tensor) -> Tensor:
            spaced = tf.strings.regex_replace(text, r"[\s\pZ]+", " ")
            name = tf.strings.strip(spaced)
            if case == "keep":
                return name
            lower = tf.strings.lower(name, "utf-8")
            if case == "ignore":
                return lower
            return tf.where(tf.strings.regex_full_match(name, OWN_CASE), name, lower)

        known = dict(zip(plain(list(ids)).numpy(), ids.values(), strict=True))
        pairs = tf.lookup.KeyValueTensorInitializer(list(known), list(known.values()))
        module.tables.append(table := tf.lookup.StaticHashTable(pairs, 0))
        return lambda text: table.lookup(plain(text))

    def write(self, folder: str, is_lite: bool) -> None:
        tf, size = self.tf, 1 if is_lite else None  # TFLite's loops need a fixed batch
        module = tf.Module()
        with tempfile.TemporaryDirectory() as scratch:
            write_saved_model(scratch, self.run.model, self.core, self.raw, size)
            module.core, module.tables = tf.saved_model.load(scratch), []
        readers = {
            name: [(key, self.reader(port, module, is_lite)) for key, port in uses]
            for name, uses in self.uses.items()
        }

        def serve(**given: Tensor) -> dict[str, Tensor]:
            raw = [
                field.joined(
                    [read(given[key]) for key, read in readers[name]], tf.stack
                )
                for name, field in self.fields.inputs.items()
            ]
            return self.results(module.core.serve(*raw), is_lite)

        specs = {
            key: tf.TensorSpec(
                (size, *values.shape[1:]), tf.as_dtype(values.dtype), key
            )
            for key, values in self.sample.items()
        }
        module.serve = tf.function(serve, autograph=False)
        save_module(module, module.serve.get_concrete_function(**specs), folder)

    def description(self, results: Mapping[str, np.ndarray]) -> Record:
        def facts(name: str, values: Tensor) -> Record:
            dtype = self.tf.as_dtype(values.dtype).name
            return {"name": name, "dtype": dtype, "shape": list(values.shape[1:])}

        inputs = []
        for name, port in self.ports.items():
            own: Record = {"column": port.column, "about": port.about}
            if port.ids is not None:  # its first spelling of each is the commonest
                spelled = {id: text for text, id in reversed(port.ids.items())}
                own["values"] = [spelled[id] for id in sorted(spelled)]
            inputs.append(facts(name, port.sample) | own)
        outputs = [
            facts(name, results[name])
            | {"output": output}
            | self.fields.outputs[output].about()
            for name, (output, _) in self.planned.items()
        ]
        return {"inputs": inputs, "outputs": outputs}


class Choosing(Protocol):
    """A rule for the threshold of the output `of`: a `goal`, or else a `value`."""

    of: str
    goal: str | None
    value: float | None

    def chosen(self, validation: Examples, shares: np.ndarray) -> float: ...


def threshold_by(rule: Choosing, signature: Signature) -> float | None:
    """A smoke run has too few rows to choose on."""
    if not rule.goal or signature.run.flags.smoke:
        return 0.5 if rule.goal else rule.value
    validation = signature.run.splits[-1].examples
    if feeder := feeder_of(validation):
        validation = feeder.whole()
    starts = range(0, len(validation), CHOOSING_ROWS)
    parts = (
        signature.predicted(validation, slice(at, at + CHOOSING_ROWS)) for at in starts
    )
    return rule.chosen(validation, np.concatenate([part[rule.of] for part in parts]))


class NamedExports(Exports):
    def __init__(
        self,
        formats: Sequence[str],
        tolerance: float = 1e-4,
        threshold: Choosing | None = None,
    ) -> None:
        super().__init__(formats, tolerance)
        self.rule = threshold

    def basis(self, weights: str | None) -> str | None:
        return f"{weights}, at {self.rule}" if self.rule else weights

    def write(self, run: RunState, formats: Sequence[str]) -> None:
        signature = Signature(run)
        tf, sample = signature.tf, signature.sample
        notes: Record = {"notes": {kind: EXPORT_NOTES[kind] for kind in self.formats}}
        if self.rule:
            notes["threshold"] = threshold_by(self.rule, signature)
            run.fields.outputs[self.rule.of].threshold = notes["threshold"]
        results = signature.results(signature.predictions)
        wanted = {key: np.asarray(own) for key, own in results.items()}
        write_json(
            run.folder, "export.json", self.description(signature, wanted) | notes
        )
        if "saved_model" in formats:
            with tempfile.TemporaryDirectory() as scratch:
                signature.write(scratch, is_lite=False)
                loaded = tf.saved_model.load(scratch)
                got = loaded.serve(**{key: tf.constant(x) for key, x in sample.items()})
                self.compare(signature, "saved_model", got, wanted)
                self.keep_saved_model(run, scratch)
        if "tflite" in formats:
            with tempfile.TemporaryDirectory() as scratch:
                signature.write(scratch, is_lite=True)
                content = convert_to_tflite(scratch, "serve")
            serve = tflite_runner(content)
            rows = [
                serve(**{key: one_row(x, at) for key, x in sample.items()})
                for at in range(len(signature.raw[0]))
            ]
            got = {key: np.concatenate([row[key] for row in rows]) for key in wanted}
            self.compare(signature, "tflite", got, wanted)
            self.keep_tflite(run, content)
        self.write_more(signature, formats, wanted)

    def description(
        self, signature: Signature, wanted: Mapping[str, np.ndarray]
    ) -> Record:
        return signature.description(wanted)

    def write_more(
        self,
        signature: Signature,
        formats: Sequence[str],
        wanted: Mapping[str, np.ndarray],
    ) -> None:
        """Formats that other libraries write. `wanted` has the sample's results."""

    def compare(
        self,
        signature: Signature,
        kind: str,
        got: Mapping[str, Tensor],
        wanted: Mapping[str, np.ndarray],
    ) -> None:
        """Classes follow from their probabilities, but a near tie may go either way."""
        for key, values in wanted.items():
            if values.dtype.kind == "f":
                steady = signature.fields.outputs[
                    signature.planned[key].output
                ].steady_part
                require_agreement(
                    kind, steady(np.asarray(got[key])), steady(values), self.tolerance
                )


def one_row(values: np.ndarray, at: int) -> np.ndarray:
    return np.array([values[at].encode()]) if values.dtype == object else values[[at]]
