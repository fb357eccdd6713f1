"""A phase with `loop = "custom"`."""

import ast

from ...code import assign, call, expression, literal, statement
from ...plan import expressions as e
from ...plan.settings import Metric
from ..jit_policy import when_to_compile
from ..rendering import Line, Printed
from .batches import class_weights, training_batches, weight_of_class
from .facts import goes_by_epochs, has_penalties, is_cramped
from .phase import PhaseWriter, metric_code, opening_board
from .pictures import viewable
from .script import BLANK, block, fits_a_line, macro

_SAFE_NAMES = (
    "accuracy",
    "auc",
    "precision",
    "recall",
    "macro_precision",
    "macro_recall",
    "macro_f1",
    "mae",
    "mse",
    "rmse",
)
_BUILT_BY_THEIR_FIRST_BATCH = ("metrics.F1Score", "metrics.FBetaScore", "metrics.R2Score", "metrics.AUC")


def _distributed(lines: list[Line]) -> list[Line]:
    *earlier, last = lines
    assert isinstance(last, ast.Assign)
    joined, apart = (
        assign("ds", call("strategy.experimental_distribute_dataset", ds)) for ds in (last.value, ast.Name("ds"))
    )
    return [*earlier, joined] if fits_a_line(joined) else [*lines, apart]


class CustomLoop(PhaseWriter):
    def _metrics(self) -> dict[str, Metric]:
        """By their variables' names."""
        numbered = enumerate(self.phase.metrics, 1)
        return {
            metric.name if metric.name in _SAFE_NAMES else f"metric_{number}": metric for number, metric in numbered
        }

    @property
    def _all_metrics(self) -> ast.expr:
        return ast.Tuple([ast.Name(name) for name in ("mean_loss", *self._metrics())])

    @property
    def _has_inner_steps(self) -> bool:
        """Whether anything happens between the rows of the history."""
        return bool(self.plan.log.tensorboard) and not self.boards_each_row

    @property
    def goes_by_steps(self) -> bool:
        """Whether it is one loop over the steps, and not one over the epochs around another."""
        counts_steps = self.checkpoints or self.plan.log.tensorboard or self.by_step
        return bool(counts_steps) or not goes_by_epochs(self.plan, self.phase)

    @property
    def steps_to_take(self) -> ast.expr:
        return expression("3 if args.smoke else length", length=self.total)

    @property
    def is_given_total(self) -> bool:
        """Whether `main` can say how many steps there are, as that depends on no data."""
        return not self.is_one_of_several and self.phase.length.unit == "steps"

    def objects(self) -> list[Line]:
        """They must be made in the strategy's scope."""
        lines = [*self.optimizer(), statement("optimizer.build(model.trainable_variables)"), *self.loss(of_each=True)]
        lines.append(statement('mean_loss = keras.metrics.Mean(name="loss")'))
        lines += [assign(name, metric_code(self.script, metric)) for name, metric in self._metrics().items()]
        late = [
            name for name, metric in self._metrics().items() if metric.make.value.path in _BUILT_BY_THEIR_FIRST_BATCH
        ]
        if late:
            first_batch = [statement(f"{name}.update_state(y[:1], y[:1])") for name in late]
            lines.append(block("with keras.StatelessScope():", first_batch))
        return lines

    def _updates(self, losses: ast.expr, has_weights: bool) -> list[Line]:
        real = expression("tf.sign(weights)") if has_weights else None
        given = {"mean_loss": [losses]} | {name: [expression("y"), expression("outputs")] for name in self._metrics()}
        return [ast.Expr(call(f"{name}.update_state", *values, real)) for name, values in given.items()]

    def _losses(self, *, in_training: bool) -> ast.expr:
        """Of each example. Added to each, a penalty counts once on any number of replicas."""
        losses, axes = expression("loss_fn(y, outputs)"), list(range(1, len(self.plan.outputs[0].shape or ())))
        if axes:
            losses = call("tf.reduce_mean", losses, literal(axes), keepdims=literal(True))
        if in_training and self.phase.class_weights:
            losses = ast.BinOp(losses, ast.Mult(), weight_of_class(self.script))
        if has_penalties(self.plan):
            losses = expression("losses + sum(model.losses)", losses=losses)
        return losses

    def _steps(self) -> list[Line]:
        losses, has_weights = self._losses(in_training=True), self.plan.dataset.last_batch == "keep"
        if has_weights:
            lines = [assign("losses", losses), statement("loss = tf.nn.compute_average_loss(losses, weights)")]
        else:  # where each replica's is an equal part of the batch's
            lines = [statement("loss = tf.nn.compute_average_loss(losses)", losses=losses)]
        # XLA can't span replicas.
        compiles = when_to_compile(self.plan) == "always"
        training = macro(
            "custom.train_step",
            decorator=expression("tf.function(jit_compile=replicas == 1)" if compiles else "tf.function"),
            parameters=Printed("x, y, weights" if has_weights else "x, y"),
            losses=lines,
            updates=[
                *self._updates(expression("losses" if has_weights else "loss * replicas"), has_weights),
                *[statement("return loss")] * self._has_inner_steps,
            ],
        )
        testing = macro("custom.test_step", updates=self._updates(self._losses(in_training=False), True))
        return [training, *[testing] * bool(self.plan.dataset.validation)]

    def _figures(self, name: str) -> Line:
        column = f"history.setdefault({name}, [])" if self.restores_whole_history else f"history[{name}]"
        return macro("custom.take_figures", metrics=self._all_metrics, column=expression(column))

    def _images(self) -> ast.expr:
        field, images = self.plan.inputs[0], expression("strategy.gather(batch[0], 0)")
        are_viewable = (
            field.brightest
            and field.rescale
            and field.rescale.expr == e.Binary("/", e.Literal(1), e.Literal(field.brightest))
        )
        if field.standardize or not are_viewable:
            return viewable(self.script, images)
        return expression("images[..., None]", images=images) if len(field.shape) == 2 else images

    def _row(self, title: str) -> list[Line]:
        lines: list[Line] = [self._figures("metric.name")]
        lines += [statement("share_statistics()")] * self.shares_statistics
        if self.plan.dataset.validation:
            lines += [macro("custom.validate"), self._figures('f"val_{metric.name}"')]
        if any(phase.schedule for phase in self.plan.phases):
            lines.append(statement('history["learning_rate"].append(rate)', rate=self.rate_of_last_step()))
        lines += [statement("history[name].append(None)", name=literal(name)) for name in self.unlogged()]
        shown = 'f"{n} {v[-1]:.4g}" for n, v in history.items()' + " if v[-1] is not None" * bool(self.unlogged())
        return [*lines, statement(f"print({title}, *({shown}))"), *self.row_ending(self._images())]

    def _set_rate(self, epoch: str) -> list[Line]:
        is_set = bool(self.phase.schedule) and not self.by_step
        return [statement(f"optimizer.learning_rate = {self.rate_at}({epoch})")] * is_set

    def _by_epochs(self) -> list[Line]:
        ending = self._row("epoch + 1")
        ending += [block("if stalled:", [ast.Break()], stalled=self.stalled)] if self.stalled else []
        stepping = block("for _ in range(steps):", [statement("strategy.run(train_step, next(batches))")])
        return [
            self.epochs_and_steps(),
            statement("batches = iter(strategy.experimental_distribute_dataset(ds))"),
            block("for epoch in range(epochs):", [*self._set_rate("epoch"), stepping, *ending]),
        ]

    def _by_steps(self) -> list[Line]:
        taking = expression("strategy.run(train_step, batch)")
        body: list[Line] = [assign("loss", taking) if self._has_inner_steps else ast.Expr(taking)]
        if self._has_inner_steps and (board := self.plan.log.tensorboard):
            write = statement(
                'tf.summary.scalar("loss", strategy.reduce("sum", loss, None), step)', step=self.of_run("step")
            )
            is_each = (board.every.unit, board.every.amount.expr) == ("steps", e.Literal(1))
            body.append(
                write if is_each else block("if step % every == 0:", [write], every=self.settings.steps(board.every))
            )
        row = self._row("step")
        row += [assign("has_stalled", expression("times > 0", times=self.stalled))] if self.stalled else []
        row += self._set_rate("step // per_epoch")
        before: list[Line] = [self.require_finite(expression("mean_loss.result()"))]
        before += [statement("share_statistics()")] * self.shares_statistics
        saving = self.checkpoint("step % every == 0", [] if self.saves_with_each_row else before)
        row += saving * self.saves_with_each_row
        body += [
            block("if step % period == 0 or step == total:", row, period=self.period),
            *saving * (not self.saves_with_each_row),
        ]
        lines: list[Line] = [assign("total", self.steps_to_take)] * (not self.is_given_total)
        if self.stalled:
            body.append(block("if has_stalled:", [ast.Break()]))
            lines.append(
                assign(
                    "has_stalled", expression("times > 0", times=self.stalled) if self.checkpoints else literal(False)
                )
            )
            lines += [statement("total = done if has_stalled else total")] * bool(self.checkpoints)
        lines += self._set_rate("done // per_epoch" if self.checkpoints else "0")
        header = f"for step, batch in zip(range({'done + 1' if self.checkpoints else 1}, total + 1), ds, strict=False):"
        return [*lines, block(header, body)]

    def lines(self) -> list[Line]:
        runs_between_rows = self.checkpoints and not self.saves_with_each_row
        sums = (
            expression("[metric.variables for metric in metrics]", metrics=self._all_metrics)
            if runs_between_rows
            else None
        )
        batches = training_batches(self.script, self.phase, self.first_batch, self.total)
        batches = _distributed(batches) if self.goes_by_steps else batches
        if is_cramped(self.plan):  # whose objects are made with the model
            starting = [*self.restore(), macro("cramped.begin"), *opening_board(self.plan)]
            return [*self._steps(), BLANK, *starting, *batches, *self._by_steps()]
        return [
            *batches * (not self.checkpoints),
            *self.schedule(),
            *self.sharing(),
            *class_weights(self.script, self.phase),
            *self.scope(self.objects()),
            *self._steps(),
            BLANK,
            *self.restore(sums),
            *batches * bool(self.checkpoints),
            *(self._by_steps() if self.goes_by_steps else self._by_epochs()),
        ]
