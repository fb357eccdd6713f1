"""One phase's loop: its epochs, its calls to the device, and who hears of them."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence

import keras

from ..errors import ScriptError
from ..keras_fixes.private import inner_optimizer
from ..keras_fixes.saving import save_mended
from ..loading.batches import EvalBatches
from ..loading.recipe import Step
from ..model.borrowed import borrowed_by
from ..model.weights import require_finite
from ..runs.checkpoints import Checkpoint
from ..runs.record import Logs
from .averages import averaged, optimizers_of, take_averages
from .criterion import Criterion
from .evaluator import Evaluator, build_metrics
from .keras_contract import (
    TEST_BATCH_HOOKS,
    TRAIN_BATCH_HOOKS,
    KeepAddedNumbers,
    as_the_run_saves,
    exact_evaluate,
    keep_logged_rows,
    overrides,
    with_methods,
)
from .profiling import profiled
from .resuming import restore
from .state import Listener, RunState
from .sums import reset, results, set_sums, variables_of
from .trainer import Trainer
from .whole_outputs import validated_whole


class Loop(Trainer):
    def __init__(
        self,
        run: RunState,
        criterion: Criterion,
        validation: EvalBatches | None,
        listeners: Sequence[Listener],
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> None:
        super().__init__(run, criterion)
        self.phase, self.validation = run.phase, validation
        self.listeners, self.callbacks = listeners, callbacks
        self.logs: Logs = {}

    def require_time_to_learn(self, optimizer: keras.Optimizer) -> None:
        needed = inner_optimizer(optimizer).gradient_accumulation_steps or 1
        if needed > self.phase.steps and not self.run.flags.smoke:
            problem = f"Gradients accumulate over {needed} steps, but there are only {self.phase.steps}"
            raise ScriptError(
                f"{problem}, so nothing would be learned: lower that, or train longer."
            )

    def prepare(self, checkpoint: Checkpoint | None) -> None:
        """Make every variable, then fill them from the checkpoint."""
        run, model = self.run, self.model
        self.criterion.choose_weights()
        # A run of the first rules goes on as it began.
        for update in () if run.fields.reads_as_stored else self.updates:
            if update.trial:
                update.trial(self.criterion, update, run.batches)
        self.shapes = self.criterion.drawn_shapes(is_training=True)
        for optimizer, _ in optimizers_of(model):
            self.require_time_to_learn(optimizer)
            self.backend.adapt_optimizer(optimizer)
        with self.backend.scope():
            for listener in self.listeners:
                listener.on_phase_begin(run)
            for optimizer, weights in optimizers_of(model):
                optimizer.build(weights)
            build_metrics(self.phase.extra_metrics, self.criterion)
            self.evaluator = Evaluator(self.criterion, self.phase.metrics)
        if checkpoint:
            restore(run, checkpoint)

    def choose_call_sizes(self, stated: int | None, usual: int) -> None:
        """Unless a number is stated, a callback that listens to batches hears each."""
        hears_training = overrides(self.callbacks, TRAIN_BATCH_HOOKS)
        self.steps_per_call = stated or (1 if hears_training else usual)
        hears_tests = overrides(self.callbacks, TEST_BATCH_HOOKS)
        self.test_steps_per_call = (stated or 1) if hears_tests else None

    def variables(self) -> list[keras.Variable]:
        """All that a step reads."""
        return [*self.run.variables(), *borrowed_by(self.model)]

    def sums(self) -> list[keras.Variable]:
        return variables_of(self.phase.metrics + self.phase.extra_metrics)

    def repeat(self, step: Step) -> Callable[[int], None]:
        """Compile a step. The result runs it on that many of the next batches."""
        run = self.run
        run_steps = self.backend.repeat_training(
            self.for_recipe(step), self.variables(), self.sums(), self.model
        )
        if run.flags.profile:
            run_steps = profiled(run_steps, run)
        loader = self.backend.loader(self.recipe(), run.step)

        def train_steps(count: int) -> None:
            began = time.perf_counter()
            run_steps(loader, count)
            self.logs = results(self.phase.metrics)  # waits for the device
            if run.step // run.batches.per_epoch == len(run.epoch_seconds):
                run.epoch_seconds.append(0.0)
            run.epoch_seconds[-1] += time.perf_counter() - began
            run.step += count
            require_finite(run.step, self.logs["loss"])
            for update in () if run.fields.reads_as_stored else self.updates:
                if update.accumulation is not None:
                    update.accumulation.check()

        return train_steps

    def epochs(self) -> Iterator[int]:
        """The periods that are left. A resumed run ends the one that it was in."""
        model, phase = self.model, self.phase
        methods = {
            "evaluate": exact_evaluate(self.evaluator),
            "save": as_the_run_saves(self.run, functools.partial(save_mended, model)),
            "save_weights": as_the_run_saves(self.run, model.save_weights),
        }
        self.hooks = keras.callbacks.CallbackList(
            [*self.callbacks, KeepAddedNumbers(self.run.history)],
            add_history=True,
            model=model,
            verbose=0,
            epochs=phase.periods,
            steps=min(phase.period, phase.steps),
        )
        keep_logged_rows(self.callbacks, self.run)
        model.stop_training = False
        with with_methods(model, **methods):
            self.hooks.on_train_begin()
            first = max(self.run.phase_step - 1, 0) // phase.period
            for period in range(first, phase.periods):
                self.begin_period(period)
                yield period
                self.end_period(period)
                if phase.is_stopped or self.is_told_to_stop():
                    break
            self.backend.bring_home(self.run.variables())
            take_averages(model)
            self.hooks.on_train_end(self.logs)

    def begin_period(self, period: int) -> None:
        phase = self.phase
        phase.period_start = phase.start + period * phase.period
        phase.period_end = phase.start + min((period + 1) * phase.period, phase.steps)
        reset(phase.metrics)
        if phase.unfinished_sums:
            set_sums(phase.metrics, phase.unfinished_sums)
            self.logs, phase.unfinished_sums = results(phase.metrics), {}
        for listener in self.listeners:
            listener.on_period_begin(self.run)
        self.hooks.on_epoch_begin(period)

    def calls(self) -> Iterator[int]:
        """How many steps each call takes, pausing wherever something is due."""
        run, phase = self.run, self.phase
        pauses = [listener.pause_every for listener in self.listeners]
        intervals = [run.batches.per_epoch, *filter(None, pauses)]
        while run.step < phase.period_end:
            batch = run.step - phase.period_start
            # Counted from the period's start, so that a resumed run makes the same calls.
            count = self.steps_per_call - batch % self.steps_per_call
            for interval in intervals:
                count = min(count, interval - run.phase_step % interval)
            self.hooks.on_train_batch_begin(batch)
            yield (count := min(count, phase.period_end - run.step))
            self.hooks.on_train_batch_end(batch + count - 1, dict(self.logs))
            for listener in self.listeners:
                listener.on_steps(run, self.logs)
            if self.is_told_to_stop():
                break

    def is_told_to_stop(self) -> bool:
        """A callback may go by one worker's clock, and all must stop at one step."""
        if self.callbacks:
            [self.model.stop_training] = self.backend.on_any_worker(
                bool(self.model.stop_training)
            )
        return bool(self.model.stop_training)

    def validate(self) -> None:
        if self.validation is not None:
            size = self.test_steps_per_call
            with averaged(self.model, self.backend):
                scores = self.evaluator.evaluate(self.validation, self.hooks, size)
                scores |= validated_whole(
                    self.phase.metrics, self.backend, self.model, self.validation
                )
            self.logs |= {f"val_{name}": score for name, score in scores.items()}

    def end_period(self, period: int) -> None:
        run = self.run
        self.logs["learning_rate"] = run.learning_rate()
        run.history.append({"step": run.step, **self.logs})
        self.backend.bring_home(self.model.variables)
        with averaged(self.model, self.backend):
            for listener in self.listeners:
                listener.on_period_end(run, self.logs)
        self.hooks.on_epoch_end(period, dict(self.logs))


class EndedLoop(Loop):
    """That of a phase which had ended before the run was resumed."""

    def __init__(self, run: RunState) -> None:
        self.run, self.updates = run, ()

    def repeat(self, step: Step) -> Callable[[int], None]:
        return lambda count: None

    def epochs(self) -> Iterator[int]:
        return iter(())
