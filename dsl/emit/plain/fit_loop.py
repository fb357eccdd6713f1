"""A phase with `loop = "fit"`, which is Keras's own."""

import ast
import re

from ...code import assign, call, expression, list_of, literal, statement, unless
from ...plan.plan import Plan
from ..jit_policy import cpu_steps_per_call, when_to_compile
from ..rendering import Line
from .batches import Sizes, class_weights, training_batches
from .facts import best_so_far, goes_by_epochs, is_one, would_clip
from .phase import PhaseWriter, metric_code
from .pictures import sample_images
from .schedules import rows_of
from .script import block

_STEPS_PER_CALL = 32  # for a model whose step is too short to hide Python's time
# Only the proportions of the weights matter to these. The language's own metrics are all such.
_MEANS = re.compile(r"\w+|metrics\.(\w*(Accuracy|Error|Crossentropy|Hinge)|Precision|Recall|AUC)")
_USUAL_ACCURACY = re.compile(r"\[keras\.metrics\.(Sparse)?CategoricalAccuracy\(name='accuracy'\)\]")
# A smoke run would overwrite their files.
_WRITING = tuple(f"callbacks.{name}" for name in ("CSVLogger", "ModelCheckpoint", "TensorBoard", "BackupAndRestore"))
_MODES = {"lowest": "min", "highest": "max"}


class FitLoop(PhaseWriter):
    @property
    def _is_weighted(self) -> bool:
        """Whether repeats may fill a batch."""
        return bool(self.plan.dataset.validation) or self.plan.dataset.last_batch == "keep"

    @property
    def _fills_batches(self) -> bool:
        """Keras's running means would count such a batch of the training set as a whole one."""
        return self.plan.dataset.last_batch == "keep"

    @property
    def _wraps_metrics(self) -> bool:
        counts = not all(_MEANS.fullmatch(metric.make.value.path) for metric in self.phase.metrics)
        is_skewed = self._is_weighted and bool(self.phase.metrics) and (counts or bool(self.phase.class_weights))
        return is_skewed or self._fills_batches

    def _metrics(self) -> list[ast.expr]:
        found = [metric_code(self.script, metric) for metric in self.phase.metrics]
        if self._fills_batches:  # by its name, it takes the place of Keras's own
            function = "loss_fn" if would_clip(self.plan, self.phase) else "loss_fn.call"
            found.insert(0, expression(f'keras.metrics.MeanMetricWrapper({function}, "loss")'))
        for made in found if self._wraps_metrics else ():
            assert isinstance(made, ast.Call)
            made.func = call("each_once", made.func)
        return found

    @property
    def has_own_objects(self) -> bool:
        """Whether the compiled model holds anything that Keras alone could not load."""
        has_own_metrics = any("." not in metric.make.value.path for metric in self.phase.metrics)
        return self.clips or self.by_step or self._wraps_metrics or has_own_metrics or would_clip(self.plan, self.phase)

    @property
    def has_own_ending(self) -> bool:
        """Whether the script ends each epoch itself, where Keras's `History` would not do."""
        schedule = self.phase.schedule
        needs_history = self.by_step or bool(schedule and schedule.patience)
        return bool(self.checkpoints or self.plan.log.tensorboard) or self.is_one_of_several or needs_history

    def _steps_per_execution(self) -> list[Line]:
        stated, board = self.plan.strategy.steps_per_execution, self.plan.log.tensorboard
        is_light = cpu_steps_per_call(self.plan) >= _STEPS_PER_CALL
        if not stated and not (is_light and not (self.script.is_jax or self.phase.callbacks or board)):
            return []
        most = self.settings.named("STEPS_PER_EXECUTION", stated) if stated else literal(_STEPS_PER_CALL)
        if not self.script.is_jax:  # where many steps in a call crash
            most = expression("1 if isinstance(strategy, tf.distribute.MirroredStrategy) else most", most=most)
        # A call that did not divide an epoch would run on into the next.
        test = "steps % n == 0" + " and every % n == 0" * bool(board and not self.boards_each_row)
        every = self.settings.steps(board.every) if board else literal(1)
        return [
            assign("most", most),
            statement(f"per_call = [n for n in range(1, most + 1) if {test}][-1]", every=every),
        ]

    def _compiling(self) -> list[Line]:
        lines, options = [*self.optimizer(), *self.loss(of_each=False)], {}
        if metrics := self._metrics():
            listed = list_of(metrics)
            is_usual = _USUAL_ACCURACY.fullmatch(ast.unparse(listed))
            lines += [] if is_usual else [assign("metrics", listed)]
            named = literal(["accuracy"]) if is_usual else ast.Name("metrics")
            options["weighted_metrics" if self._is_weighted else "metrics"] = named
        elif not self.is_first:  # or Keras would keep those of the phase before
            options["metrics"] = literal([])
        if self._steps_per_execution():
            options["steps_per_execution"] = ast.Name("per_call")
        if not self.script.is_jax and when_to_compile(self.plan) == "always":  # which no strategy allows
            options["jit_compile"] = expression("not tf.distribute.has_strategy()")
        elif not self.script.is_jax and self.plan.strategy.jit is False:
            options["jit_compile"] = literal(False)
        lines.append(ast.Expr(call("model.compile", ast.Name("optimizer"), ast.Name("loss_fn"), **options)))
        if self.checkpoints:  # which fill only the variables that there are
            lines.append(statement("optimizer.build(model.trainable_variables)"))
        return self.scope(lines)

    def _end_epoch(self) -> Line:
        body: list[Line] = [ast.Nonlocal(["own"])] * (not self.checkpoints)
        if self.checkpoints and self.checkpoints.every.unit == "minutes":
            body.append(ast.Nonlocal(["saved_at"]))
        if self.checkpoints or self.by_step or self.plan.log.tensorboard:
            body.append(statement("step = int(optimizer.iterations.numpy())"))
        if self.by_step or (not self.phase.schedule and any(phase.schedule for phase in self.plan.phases)):
            body.append(assign('logs["learning_rate"]', self.rate_of_last_step()))
        body.append(block("for name, values in history.items():", [statement("values.append(logs.get(name))")]))
        board = self.plan.log.tensorboard
        images = sample_images(self.script, ast.Name("step")) if board and board.images else literal(None)
        body += self.row_ending(expression("sample[1]", sample=images))
        if self.stalled and self.checkpoints:
            body.append(assign("has_stalled", expression("times > 0", times=self.stalled)))
            body.append(statement("model.stop_training |= has_stalled"))
        return block("def end_epoch(epoch, logs):", [*body, *self.checkpoint("step % every < steps", [])])

    def _log_step(self) -> list[Line]:
        board = self.plan.log.tensorboard
        if not board or self.boards_each_row:
            return []
        write = statement('tf.summary.scalar("loss", logs["loss"], step)', step=self.of_run("step"))
        when = (
            write
            if is_one(board.every, "steps")
            else block("if step % every == 0:", [write], every=self.settings.steps(board.every))
        )
        return [block("def log_step(batch, logs):", [statement("step = int(optimizer.iterations.numpy())"), when])]

    def _callbacks(self) -> list[Line]:
        plan, phase = self.plan, self.phase
        # A script that ends each epoch itself says there what has happened.
        found: list[ast.expr] = [
            call("keras.callbacks.TerminateOnNaN", raise_error=unless(False, not self.has_own_ending))
        ]
        if self.shares_statistics:
            hook = "on_test_begin" if plan.dataset.validation else "on_epoch_end"
            found.append(expression(f"keras.callbacks.LambdaCallback({hook}=share_statistics)"))
        if phase.schedule and not self.by_step:
            found.append(expression(f"keras.callbacks.LearningRateScheduler({self.rate_at})"))
        best: list[ast.expr] = [ast.Name("best")] * bool(plan.save.best and not self.keeps_best_itself())
        # With no validation, statistics are shared as the epoch ends, and that must come first.
        first, found = ([found[0], *best], found[1:]) if plan.dataset.validation else (found[:1], [*found[1:], *best])
        if (stopping := phase.early_stopping) and not self.checkpoints:
            delta = self.script.print(stopping.min_delta.expr) if stopping.min_delta else None
            name, mode = literal(stopping.monitor.name), literal(_MODES[stopping.monitor.goal])
            found.append(
                call(
                    "keras.callbacks.EarlyStopping",
                    name,
                    min_delta=delta,
                    patience=rows_of(self.script, stopping),
                    mode=mode,
                )
            )
        if self.has_own_ending:
            hooks = {"on_train_batch_end": ast.Name("log_step") if self._log_step() else None}
            found.append(call("keras.callbacks.LambdaCallback", on_epoch_end=ast.Name("end_epoch"), **hooks))
        lines: list[Line] = [assign("callbacks", list_of(first))]
        lines += [ast.Expr(call("callbacks.append", made)) for made in found]
        for callback in phase.callbacks:
            adding = ast.Expr(call("callbacks.append", self.script.print(callback.expr)))
            may_write = callback.value.path in _WRITING
            lines.append(block("if not args.smoke:", [adding]) if may_write else adding)
        return lines

    def _length(self) -> list[Line]:
        """Keras calls each row of the history an epoch."""
        if goes_by_epochs(self.plan, self.phase):
            return [self.epochs_and_steps(), *[statement("total = epochs * steps")] * bool(self.checkpoints)]
        return [
            statement(
                "total, steps = (3, 3) if args.smoke else (length, period)", length=self.total, period=self.period
            )
        ]

    def _fitting(self, left: ast.expr) -> list[Line]:
        plan, lines = self.plan, []
        options = {"epochs": ast.Name("epochs"), "steps_per_epoch": ast.Name("steps"), "shuffle": literal(False)}
        if not goes_by_epochs(plan, self.phase):
            epochs = "done // steps + " * bool(self.checkpoints) + "math.ceil(left / steps)"
            options["epochs"] = expression(epochs, left=left)
            lines += [statement("ds = ds.take(left)", left=left)] * (not self.script.is_jax)
            lines.append(statement('warnings.filterwarnings("ignore", "Your input ran out of data")'))
        if self.checkpoints:
            options["initial_epoch"] = expression("done // steps")
        if self.script.is_jax and plan.dataset.validation:
            options["validation_batch_size"] = Sizes(self.script).validation
        lines.append(assign("options", ast.Dict(list(map(literal, options)), list(options.values()))))
        held_out = "validation_data=held_out, " * bool(plan.dataset.validation)
        fit = statement(
            f"model.fit({'batches' if self.script.is_jax else 'ds'}, {held_out}callbacks=callbacks, **options)"
        )
        if self.checkpoints:
            test = "if done < total and not stalled:" if self.stalled else "if done < total:"
            return [*lines, block(test, [fit], stalled=self.stalled or literal(None))]
        if self.has_own_ending:
            return [*lines, fit]
        writing = statement('(out / "history.json").write_text(json.dumps(model.history.history))')
        return [*lines, fit, self.script.sparing(has_rows=False), writing]

    def lines(self) -> list[Line]:
        total = "total" if self.checkpoints or not goes_by_epochs(self.plan, self.phase) else "epochs * steps"
        left = expression(f"{total} - done" if self.checkpoints else total)
        batches = training_batches(self.script, self.phase, self.first_batch, left)
        return [
            *self._length(),
            *class_weights(self.script, self.phase),
            *batches * (not self.checkpoints),
            *self.schedule(),
            *self.sharing(),
            *self._steps_per_execution(),
            *self._compiling(),
            *self.restore(),
            *batches * bool(self.checkpoints),
            *self._log_step(),
            *([self._end_epoch()] if self.has_own_ending else []),
            *self._callbacks(),
            *self._fitting(left),
        ]


def best_callback(plan: Plan, monitor: str, goal: str) -> list[Line]:
    """One for all phases, as it remembers the best score."""
    options = {"save_best_only": True, "save_weights_only": True, "mode": _MODES[goal]}
    making = "best = keras.callbacks.ModelCheckpoint(out / file, monitor, **kept)"
    return [
        assign("kept", literal(options)),
        statement(making, file=literal(best_so_far(plan)), monitor=literal(monitor)),
    ]
