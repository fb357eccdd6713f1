"""One training run: its batches, its folder, its phases and its end."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, Self

import keras

from ..account import accounting
from ..backends.interface import Backend
from ..errors import ScriptError
from ..examples.examples import Examples
from ..fields.collection import Fields
from ..flags import TrainingFlags
from ..io.files import path_exists
from ..io.ledger import move_outdated, open_ledger
from ..keras_fixes.layers import fix_layers
from ..keras_fixes.private import compiled_loss_weights, uncompile
from ..keras_fixes.saving import save_mended
from ..loading.batches import Augment, Crop, EvalBatches, TrainBatches, spread_rows
from ..loading.fed_examples import feeder_of
from ..model.divided import saves_in_parts
from ..model.origins import recalling_origins
from ..model.weights import frozen, require_finite_weights, without_spare_weights
from ..runs.folder import claimed
from ..runs.record import Spec, write_record
from .criterion import Accumulator, Criterion, criterion_type
from .loop import EndedLoop, Loop
from .opening import (
    AlreadyFinished,
    find_start,
    new_record,
    record_before,
    resumed_record,
)
from .progress import Progress
from .resuming import load_weights_or_checkpoint
from .state import Listener, Phase, RunState
from .whole_outputs import SearchedOutput

SMOKE_STEPS = 3
MOST_STEPS_PER_CALL = 256
ACCELERATOR_STEPS_PER_CALL = 32  # at least


class Run(RunState):
    """Use it in a `with` statement, whose end marks the run as finished."""

    loop_type = Loop

    def __init__(
        self,
        flags: TrainingFlags,
        backend: Backend,
        fields: Fields,
        spec: Spec,
        seed: int = 0,
        *,
        steps_per_call: int | None = None,
        cpu_steps_per_call: int = MOST_STEPS_PER_CALL,
        log_epochs: int = 1,
        log_steps: int | None = None,
    ) -> None:
        super().__init__(flags, backend, fields, spec, seed)
        self.record_before = record_before(flags)
        fields.run_folders = list(filter(None, [flags.out, flags.resume_from]))
        fields.follow(resumed_record(flags))
        fields.remember(self.record_before.get("learned", {}))
        if flags.init_from and not self.record_before:
            fields.expect_bare_weights()
        self.params, self.replicas = flags.params, backend.replicas
        self.fold = flags.fold or 0
        self.log_epochs, self.log_steps = log_epochs, log_steps
        self.stated_call, self.usual_call = steps_per_call, cpu_steps_per_call
        if backend.device != "cpu":
            self.usual_call = max(self.usual_call, ACCELERATOR_STEPS_PER_CALL)
        self.progress = Progress(counts_epochs=log_steps is None)
        self.phase_steps: dict[str, int] = {}
        self.phases_begun = 0
        self.listeners: list[Listener] = []

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Variables that are made inside it are copied to every replica."""
        recalling = recalling_origins(self.record_before, self.fields.reads_as_stored)
        with self.backend.scope(), recalling:
            yield

    def require_even(self, batch_size: int) -> None:
        if batch_size < 1 or batch_size % self.replicas:
            problem = f"A batch of {batch_size} does not divide"
            raise ScriptError(f"{problem} among {self.replicas} replicas.")

    def advise_on_lone_examples(
        self, model: keras.Model, batches: TrainBatches
    ) -> None:
        """Where the spec could not tell, as with a `param`'s flag or several replicas."""
        sizes = [split.size // self.replicas for split in self.splits]
        if batches.keep_last and not batches.pads_last:
            sizes.append(batches.count % batches.size or batches.size)
        if min(sizes, default=2) < self.backend.fewest_quick_rows(model):
            print(
                "Some batch has one example on a replica, where convolutions may be "
                "very slow: if so, set TF_ENABLE_ONEDNN_OPTS=0, or change the batch."
            )

    def train_batches(
        self,
        examples: Examples,
        batch_size: int,
        augment: Augment | Mapping[str, Augment] | None = None,
        *,
        shuffle: bool = True,
        keep_last: bool = False,
        has_batch_norm: bool = False,
        cache: bool | str = False,
        crops: Mapping[str, Crop] | None = None,
    ) -> TrainBatches:
        self.require_even(batch_size)
        # Weights can't keep padding out of BatchNorm, so pad only where it must be.
        pads = not has_batch_norm or self.backend.device == "tpu" or self.replicas > 1
        options = (cache, self.seed, augment, shuffle, keep_last, pads, crops or {})
        self.batches = TrainBatches(examples, self.fields.whole, batch_size, *options)
        self.splits.append(self.batches)
        if (feeder := feeder_of(examples)) and not feeder.is_counted:
            print(
                f"The rows were not counted. An epoch is taken to be {self.batches.per_epoch:,} steps."
            )
        return self.batches

    def eval_batches(
        self, examples: Examples, batch_size: int, *, cache: bool | str = False
    ) -> EvalBatches:
        self.require_even(batch_size)
        if self.flags.smoke:
            examples = examples.take(slice(2 * batch_size))
        batches = EvalBatches(examples, self.fields.whole, batch_size, cache)
        self.splits.append(batches)
        return batches

    def expect_phases(self, steps: dict[str, int]) -> None:
        """Where there are several: each one's length, by its name and in order."""
        self.phase_steps = steps

    def fit(self, model: keras.Model, batches: TrainBatches, **options: Any) -> None:
        """Train the next phase. `options` are those of `loop`.

        Keras's `fit` overruns an epoch when it takes many steps a call, can't resume in
        the middle of one, and goes wrong on replicas in several ways.
        """
        with self.loop(model, batches, **options) as loop:
            train_steps = loop.repeat(loop.train_step)
            for _ in loop.epochs():
                for count in loop.calls():
                    train_steps(count)
                loop.validate()

    @contextlib.contextmanager
    def loop(
        self,
        model: keras.Model,
        batches: TrainBatches,
        *,
        validation_data: EvalBatches | None = None,
        epochs: int = 1,
        steps: int | None = None,
        callbacks: Sequence[Listener | keras.callbacks.Callback] = (),
        class_weight: Sequence[float] | None = None,
        freeze: Sequence[str] = (),
        freeze_batch_norm: bool = False,
        accumulator: type[Accumulator] | None = None,
    ) -> Iterator[Loop]:
        """Begin the next phase of a compiled model. It lasts `steps`, or else `epochs`."""
        steps = epochs * batches.per_epoch if steps is None else steps
        listeners = [self.progress, *(c for c in callbacks if isinstance(c, Listener))]
        index, self.phases_begun = self.phases_begun, self.phases_begun + 1
        if index == 0:
            self.model, self.batches, self.listeners = model, batches, listeners
            self.period = self.log_steps or self.log_epochs * batches.per_epoch
            blanks, as_stored = self.fields.blank_inputs(1), self.fields.reads_as_stored
            fix_layers(model, blanks, self.backend.device, self.backend.jit, as_stored)
            self.advise_on_lone_examples(model, batches)
            self.open([*self.phase_steps.values()] or [steps])
        if self.checkpoint and index < self.checkpoint.state.get("index", 0):
            yield EndedLoop(self)
        else:
            others = [c for c in callbacks if not isinstance(c, Listener)]
            # Keras's callbacks may ask for all of the weights at once.
            self.backend.leaves_divided = saves_in_parts(model) and not others
            is_plain = not isinstance(model.loss, Criterion)
            with (
                without_spare_weights(model) if is_plain else contextlib.nullcontext(),
                frozen(model, freeze, freeze_batch_norm) as frozen_weights,
            ):
                criterion = model.loss
                if is_plain:
                    parts = compiled_loss_weights(model), model.optimizer, class_weight
                    criterion = criterion_type(model.loss)(
                        model.loss, *parts, frozen_weights
                    )
                criterion.accumulator = accumulator
                self.begin_phase(index, steps, criterion)
                loop = self.loop_type(
                    self, criterion, validation_data, listeners, others
                )
                loop.choose_call_sizes(self.stated_call, self.usual_call)
                loop.prepare(self.checkpoint)
                self.checkpoint = None
                yield loop
        uncompile(model)

    def shortened(self, steps: int) -> int:
        if steps < 1:
            raise ScriptError(f"A phase must take one step or more, not {steps}.")
        return min(steps, SMOKE_STEPS) if self.flags.smoke else steps

    def begin_phase(self, index: int, steps: int, criterion: Criterion) -> None:
        if self.phase_steps:
            print(f"Phase {list(self.phase_steps)[index]}")
        criterion.study(self.backend, self.model, self.fields)
        metrics, steps = criterion.training_metrics(), self.shortened(steps)
        self.phase = Phase(index, self.step, steps, self.period, metrics)
        self.phase.terms = criterion.terms
        self.phase.is_resumed = self.checkpoint is not None

    def open(self, phase_steps: list[int]) -> None:
        """Claim the folder, find where to go on from, and check the data."""
        flags, model = self.flags, self.model
        self.backend.adapt_model(model)
        if flags.init_from:
            load_weights_or_checkpoint(model, flags.init_from, spec=self.spec)
            profile = self.record_before.get("data", {})
            if problem := self.fields.misordered(self.batches.examples, profile):
                raise ScriptError(
                    f"{flags.init_from} {problem}: list them so in the spec."
                )
        for split in self.splits:
            self.fields.check(split.examples)
        for output in self.fields.outputs.values():
            if isinstance(output, SearchedOutput):
                some = spread_rows(self.batches.examples, 4 * self.replicas)
                trial = EvalBatches(some, self.fields.whole, 4 * self.replicas)
                output.try_model(self.backend, model, trial)
        self.record = new_record(self, sum(map(self.shortened, phase_steps)))
        copies = 1 + sum(listener.copies for listener in self.listeners)
        out = flags.out if self.backend.is_chief and not flags.smoke else None
        claim = claimed(out, flags.fresh, size=4 * copies * model.count_params())
        self.folder = self.cleanup.enter_context(claim)
        open_ledger(self.folder, flags.overwrite)
        self.checkpoint = find_start(self, self.listeners)
        for listener in self.listeners:
            listener.on_run_begin(self)

    def save(
        self,
        model: keras.Model,
        name: str,
        custom_objects: dict[str, object] | None = None,
        loads_whole: bool = True,
    ) -> None:
        require_finite_weights(self.step, model)
        with self.writing_weights(name) as path:
            save_mended(model, path)
            if self.flags.smoke and loads_whole:
                with (
                    self.backend.scope()
                    if saves_in_parts(model)
                    else contextlib.nullcontext()
                ):
                    keras.models.load_model(path, custom_objects)
            elif self.flags.smoke:
                model.load_weights(path)

    def move_outdated_files(self) -> None:
        """Exports and plots of an earlier stage, which the spec no longer asks for."""
        outdated = (
            self.earlier_record.get("made", {}).keys() - self.record["made"].keys()
        )
        for name in sorted(outdated):
            move_outdated(self.folder, name)

    def finish(self) -> None:
        require_finite_weights(self.step, self.model)
        for listener in self.listeners:
            listener.on_run_end(self)
        self.move_outdated_files()
        self.record |= {"finished": True, "epoch_seconds": self.epoch_seconds}
        write_record(self.folder, self.record)
        self.backend.on_any_worker(False)  # no worker may leave while another needs it
        out = self.flags.out
        if not (self.backend.is_chief or self.flags.smoke):
            return print("The first worker has written the run.")
        print("The smoke run passed." if self.flags.smoke else f"The run is in {out}.")
        if path_exists(os.path.join(self.folder, "report.json")):
            print(
                "Its report and predictions are of earlier weights, until infer.py runs."
            )
        if (name := self.spec.weights) and not self.flags.smoke:
            kind = "best" if name.endswith(".weights.h5") else "last"
            users = "which the report, predictions and exports use"
            print(
                f"The model is {os.path.join(out, name)}: the {kind} weights, {users}."
            )

    def __enter__(self) -> Self:
        self.account = self.cleanup.enter_context(accounting())
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        with self.cleanup, self.backend.naming_failures():
            if error is None:
                self.finish()
            elif not isinstance(error, AlreadyFinished):
                raise error
        return True
