"""One training run: its batches, its folder, its phases and its end."""

import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Any, Self

import keras

from ..backend.checkpoint_files import Checkpoint
from ..backend.files import write_json, writing
from ..backend.interface import Backend
from ..backend.pipeline import naming_failed_reads
from ..data.batches import Augment, Batches, EvalBatches, TrainBatches
from ..data.examples import Examples, checksum
from ..fields.base import Fields
from ..flags import TrainingFlags
from ..keras_private import uncompile
from ..listeners.progress import Progress
from ..model.weights import frozen, require_finite
from ..record import RECORD_FORMAT, Record, Spec, read_record
from .folder import (
    SPEC_FOLDER,
    claimed,
    copy_spec,
    earlier_versions,
    is_finished,
    require_own_run,
    require_same,
    versions_in_use,
)
from .keras_contract import with_methods
from .loop import EndedLoop, Loop, training_metrics
from .resuming import bring_weights, load_weights_or_checkpoint, newest_checkpoint
from .state import Listener, Phase, RunState

SMOKE_STEPS = 3
MOST_STEPS_PER_CALL = 256
ACCELERATOR_STEPS_PER_CALL = 32  # at least


class AlreadyFinished(Exception):
    """Leaves the script's `train` function, as there is nothing to train."""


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
        super().__init__(flags, backend, fields)
        self.spec, self.seed = spec, seed
        self.params, self.replicas = flags.params, backend.replicas
        self.log_epochs, self.log_steps = log_epochs, log_steps
        self.stated_call, self.usual_call = steps_per_call, cpu_steps_per_call
        if backend.device != "cpu":
            self.usual_call = max(self.usual_call, ACCELERATOR_STEPS_PER_CALL)
        self.progress = Progress(counts_epochs=log_steps is None)
        self.splits: list[Batches] = []
        self.phase_steps: dict[str, int] = {}
        self.phases_begun = 0
        self.listeners: list[Listener] = []
        self.checkpoint: Checkpoint | None = None

    def scope(self) -> contextlib.AbstractContextManager[object]:
        """Variables that are made inside it are copied to every replica."""
        return self.backend.scope()

    def require_even(self, batch_size: int) -> None:
        if batch_size < 1 or batch_size % self.replicas:
            problem = f"A batch of {batch_size} does not divide"
            sys.exit(f"{problem} among {self.replicas} replicas.")

    def train_batches(
        self,
        examples: Examples,
        batch_size: int,
        augment: Augment | None = None,
        *,
        shuffle: bool = True,
        keep_last: bool = False,
        has_batch_norm: bool = False,
        cache: bool | str = False,
    ) -> TrainBatches:
        self.require_even(batch_size)
        # Weights can't keep padding out of BatchNorm, so pad only where it must be.
        pads = not has_batch_norm or self.backend.device == "tpu" or self.replicas > 1
        options = (cache, self.seed, augment, shuffle, keep_last, pads)
        self.batches = TrainBatches(examples, self.fields, batch_size, *options)
        self.splits.append(self.batches)
        return self.batches

    def eval_batches(
        self, examples: Examples, batch_size: int, *, cache: bool | str = False
    ) -> EvalBatches:
        self.require_even(batch_size)
        if self.flags.smoke:
            examples = examples.take(slice(2 * batch_size))
        batches = EvalBatches(examples, self.fields, batch_size, cache)
        self.splits.append(batches)
        return batches

    def expect_phases(self, steps: dict[str, int]) -> None:
        """Where there are several: each one's length, by its name and in order."""
        self.phase_steps = steps

    @contextlib.contextmanager
    def exactly(self, model: keras.Model, **options: Any) -> Iterator[None]:
        """Inside it, `model.fit` is the loop below. `options` are those of `loop`.

        Keras's own overruns an epoch when it takes many steps a call, can't resume in
        the middle of one, and goes wrong on replicas in several ways.
        """

        def fit(batches: TrainBatches, **arguments: Any) -> None:
            with self.loop(model, batches, **arguments, **options) as loop:
                train_steps = loop.repeat(loop.train_step)
                for _ in loop.epochs():
                    for count in loop.calls():
                        train_steps(count)
                    loop.validate()

        with with_methods(model, fit=fit):
            yield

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
        class_weight: Any = None,
        freeze: Sequence[str] = (),
        freeze_batch_norm: bool = False,
    ) -> Iterator[Loop]:
        """Begin the next phase of a compiled model. It lasts `steps`, or else `epochs`."""
        steps = epochs * batches.per_epoch if steps is None else steps
        listeners = [self.progress, *(c for c in callbacks if isinstance(c, Listener))]
        index, self.phases_begun = self.phases_begun, self.phases_begun + 1
        if index == 0:
            self.model, self.batches, self.listeners = model, batches, listeners
            self.period = self.log_steps or self.log_epochs * batches.per_epoch
            self.open([*self.phase_steps.values()] or [steps])
        if self.checkpoint and index < self.checkpoint.state.get("index", 0):
            yield EndedLoop(self)
        else:
            self.begin_phase(index, steps)
            others = [c for c in callbacks if not isinstance(c, Listener)]
            with frozen(model, freeze, freeze_batch_norm) as frozen_weights:
                loop = self.loop_type(
                    self, validation_data, listeners, others, class_weight
                )
                loop.choose_call_sizes(self.stated_call, self.usual_call)
                loop.prepare(frozen_weights, self.checkpoint)
                self.checkpoint = None
                yield loop
        uncompile(model)

    def shortened(self, steps: int) -> int:
        if steps < 1:
            sys.exit(f"A phase must take one step or more, not {steps}.")
        return min(steps, SMOKE_STEPS) if self.flags.smoke else steps

    def begin_phase(self, index: int, steps: int) -> None:
        if self.phase_steps:
            print(f"Phase {list(self.phase_steps)[index]}")
        steps, metrics = self.shortened(steps), training_metrics(self.model)
        self.phase = Phase(index, self.step, steps, self.period, metrics)
        self.phase.is_resumed = self.checkpoint is not None

    def new_record(self, steps: int) -> Record:
        """What run.json holds."""
        size, weights = self.batches.size, self.model.trainable_weights
        examples = checksum(*(split.examples for split in self.splits))
        fingerprint: dict[str, object] = dict(self.spec.fingerprint)
        fingerprint |= {"global batch": size, "examples": examples}
        for name in self.spec.decisive_params:
            fingerprint[f"param {name}"] = self.params[name]
        optional = {"params": dict(self.params), "learned": self.fields.learned}
        return {
            "format": RECORD_FORMAT,
            "finished": False,
            "spec": f"{SPEC_FOLDER}/{next(iter(self.spec.files))}",
            "settings": {
                "seed": self.seed,
                "batch_size": size,
                "steps_per_epoch": self.batches.per_epoch,
                "steps": steps,
            },
            "parameters": {
                "total": self.model.count_params(),
                "trainable": sum(math.prod(weight.shape) for weight in weights),
            },
            "versions": versions_in_use(self.spec),
            "device": self.backend.device,
            "replicas": self.replicas,
            "epoch_seconds": [],
            "fingerprint": fingerprint,
            **{key: value for key, value in optional.items() if value},
        }

    def open(self, phase_steps: list[int]) -> None:
        """Claim the folder, find where to go on from, and check the data."""
        flags, model = self.flags, self.model
        self.backend.adapt_model(model)
        if flags.init_from:
            load_weights_or_checkpoint(model, flags.init_from)
        self.record = self.new_record(sum(map(self.shortened, phase_steps)))
        copies = 1 + sum(listener.copies for listener in self.listeners)
        out = flags.out if self.backend.is_chief and not flags.smoke else None
        claim = claimed(out, flags.fresh, size=4 * copies * model.count_params())
        self.folder = self.cleanup.enter_context(claim)
        # Other workers write to a temporary folder, and read the chief's.
        self.find_start(self.folder if flags.smoke or flags.fresh else flags.out)
        copy_spec(self.spec, self.folder)
        for split in self.splits:
            if not (flags.smoke and split is self.batches):
                split.examples.read_ahead(split.cache)
        for listener in self.listeners:
            listener.on_run_begin(self)

    def find_start(self, source: str) -> None:
        """Write run.json, unless what is stored must be left as it is."""
        resumes = any(listener.resumes for listener in self.listeners)
        other = None if self.flags.smoke else self.flags.resume_from
        if other and not resumes:
            sys.exit("--resume-from needs `checkpoints` in the spec's `save` section.")
        old = read_record(source)
        require_own_run(source, old, self.record)
        self.checkpoint = newest_checkpoint(source) if resumes else None
        if is_finished(source, old, self.record, can_extend=bool(self.checkpoint)):
            for listener in self.listeners if self.backend.is_chief else ():
                listener.catch_up(self)
            raise AlreadyFinished
        if other and not self.checkpoint:
            source, self.checkpoint = other, newest_checkpoint(other)
            if not self.checkpoint:
                sys.exit(f"{other} has no checkpoint to resume from.")
            stored = self.checkpoint.state["fingerprint"]
            require_same(other, stored, self.record["fingerprint"])
        if self.checkpoint and (earlier := earlier_versions(old, self.record)):
            self.record["earlier_versions"] = earlier
        write_json(self.folder, "run.json", self.record)
        if self.checkpoint:
            bring_weights(source, self.folder)

    def save(
        self,
        model: keras.Model,
        name: str,
        custom_objects: dict[str, Any] | None = None,
    ) -> None:
        require_finite(self.step, *model.get_weights())
        with writing(self.folder, name) as path:
            model.save(path)
            if self.flags.smoke:
                keras.models.load_model(path, custom_objects)

    def finish(self) -> None:
        require_finite(self.step, *self.model.get_weights())
        for listener in self.listeners:
            listener.on_run_end(self)
        self.record |= {"finished": True, "epoch_seconds": self.epoch_seconds}
        write_json(self.folder, "run.json", self.record)
        self.backend.on_any_worker(False)  # no worker may leave while another needs it
        out = self.flags.out
        print("The smoke run passed." if self.flags.smoke else f"The run is in {out}.")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        with self.cleanup, naming_failed_reads():
            if error is None:
                self.finish()
            elif not isinstance(error, AlreadyFinished):
                raise error
        return True
