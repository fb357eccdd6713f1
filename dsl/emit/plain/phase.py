"""What both loops do in a phase: its optimizer, its checkpoints, and the end of each row of its history."""

import ast

from ...code import assign, call, comments, expression, literal, statement
from ...plan import expressions as e
from ...plan.plan import Plan
from ...plan.settings import Metric, Phase
from ..rendering import Line, Printed
from .batches import steps_per_epoch
from .facts import best_so_far, divides, history_names, is_cramped, logged_by, trains_statistics, would_clip
from .schedules import changes_each_step, rate_function, times_stalled
from .script import PlainScript, block, macro, refusal

_CLIPPING = ("clipnorm", "clipvalue", "global_clipnorm")
NOT_FINITE = '"The loss is not finite: try a lower rate."'


def metric_code(script: PlainScript, metric: Metric) -> ast.expr:
    made = script.print(metric.make.expr)
    if metric.make.value.path == "RSquared":
        assert isinstance(made, ast.Call)
        made.args.append(ast.Name("y"))
    return made


def opening_board(plan: Plan) -> list[Line]:
    opening = statement('tf.summary.create_file_writer(f"{out}/tensorboard", max_queue=0).set_as_default()')
    return [opening] * bool(plan.log.tensorboard)


def loss_code(script: PlainScript, phase: Phase, *, of_each: bool = False) -> ast.expr:
    made = script.print(phase.loss.expr)
    assert isinstance(made, ast.Call)
    if would_clip(script.plan, phase):
        others = [each for each in made.keywords if each.arg != "from_logits"]  # which is the first argument
        if made.args:
            return call("unclipped", ast.Call(made.func, [literal(True), *made.args[1:]], others))
        return call("unclipped", ast.Call(made.func, [], [ast.keyword("from_logits", literal(True)), *others]))
    if of_each:
        others = [each for each in made.keywords if each.arg != "reduction"]
        made.keywords = [*others, ast.keyword("reduction", literal(None))]
    return made


class PhaseWriter:
    """In its lines `step` counts from the phase's start, and `first` is the steps of the phases before."""

    def __init__(self, script: PlainScript, phase: Phase) -> None:
        self.script, self.plan, self.phase, self.settings = script, script.plan, phase, script.settings
        self.is_one_of_several, self.is_first = len(self.plan.phases) > 1, phase is self.plan.phases[0]
        self.prefix = f"{phase.name}_".upper() if self.is_one_of_several else ""
        self.checkpoints, self.by_step = self.plan.save.checkpoints, changes_each_step(self.plan, phase)
        self.rate_at = (
            f"learning_rate_{self.plan.phases.index(phase) + 1}" if self.is_one_of_several else "learning_rate"
        )
        self.rate = script.print(phase.learning_rate.expr)
        self.clips = not script.is_jax and any(phase.optimizer.value.get(name) for name in _CLIPPING)
        self.stalled = times_stalled(script, phase.early_stopping) if phase.early_stopping else None
        self.shares_statistics = not script.is_jax and trains_statistics(self.plan) and phase.batch_norm != "frozen"

    @property
    def total(self) -> ast.expr:
        return self.settings.steps(self.phase.length, self.prefix)

    @property
    def period(self) -> ast.expr:
        """The steps of one row of the history."""
        return self.settings.steps(self.plan.log.every)

    def of_run(self, step: str) -> ast.expr:
        return expression(step if self.is_first else f"first + {step}")

    @property
    def first_batch(self) -> ast.expr | None:
        return self.of_run("done") if self.checkpoints else None if self.is_first else ast.Name("first")

    def scope(self, lines: list[Line]) -> list[Line]:
        return lines if self.script.is_jax else [block("with strategy.scope():", lines)]

    def schedule(self) -> list[Line]:
        return (
            [rate_function(self.script, self.phase, self.rate_at, self.prefix, self.rate)]
            if self.phase.schedule
            else []
        )

    def sharing(self) -> list[Line]:
        return [macro("devices.share_statistics")] * self.shares_statistics

    def optimizer(self) -> list[Line]:
        made = self.phase.optimizer.expr
        assert isinstance(made, e.KerasCall)
        is_whole = isinstance(self.phase.learning_rate.value, int)  # which Keras refuses
        rate: ast.expr = call("float", self.rate) if is_whole else self.rate
        if self.phase.schedule:
            rate = expression(f"lambda: {self.rate_at}(optimizer.iterations)" if self.by_step else f"{self.rate_at}(0)")
        named: dict[str, ast.expr] = {"learning_rate": rate}
        for name, value in made.arguments.named:
            named.setdefault(name, self.script.print(value))
            if self.clips and name in _CLIPPING and self.phase.optimizer.value.get(name):
                named[name] = expression("bound / replicas", bound=named[name])
        kind = f"whole_gradient(keras.{made.path})" if self.clips else f"keras.{made.path}"
        return [*comments(self.phase.optimizer.comments), assign("optimizer", call(kind, **named))]

    def epochs_and_steps(self) -> Line:
        length = self.settings.amount(self.phase.length, self.prefix)
        pattern = "epochs, steps = (1, 3) if args.smoke else (length, per_epoch)"
        return statement(pattern, length=length, per_epoch=steps_per_epoch(self.script))

    def loss(self, *, of_each: bool) -> list[Line]:
        made = loss_code(self.script, self.phase, of_each=of_each)
        return [*comments(self.phase.loss.comments), assign("loss_fn", made)]

    @property
    def restores_whole_history(self) -> bool:
        """Whether the history needs no empty start of its own, as only this phase's metrics fill it."""
        phase = self.phase
        is_alone = phase.loop == "custom" and not (self.is_one_of_several or phase.schedule or phase.early_stopping)
        return bool(self.checkpoints) and is_alone

    def _folder(self) -> ast.expr:
        pattern = 'out / "checkpoints" / name' if self.is_one_of_several else 'out / "checkpoints"'
        return expression(pattern, name=literal(self.phase.name))

    def restore(self, sums: ast.expr | None = None) -> list[Line]:
        """`sums` are the variables of metrics that are still running when a checkpoint is made."""
        lines: list[Line] = []
        if self.checkpoints and self.script.is_jax:
            lines.append(statement("variables = [*model.variables, *optimizer.variables]"))
            lines.append(statement("saved, log = restore_checkpoint(folder, variables)", folder=self._folder()))
        elif self.checkpoints:
            # The model itself would leave out the state of its random layers.
            model = expression("model.variables" if self.plan.graph.has("random") else "model")
            log = expression('tf.Variable("{}")')
            keep = self.script.print(self.checkpoints.keep.expr)
            in_place = 'saved, crc = manager.restore_or_initialize(), old.get("checksum")'
            lines += [
                assign(
                    "state",
                    call("tf.train.Checkpoint", model=model, optimizer=ast.Name("optimizer"), sums=sums, log=log),
                ),
                assign("manager", call("tf.train.CheckpointManager", ast.Name("state"), self._folder(), keep)),
                statement(in_place if is_cramped(self.plan) else "saved = restore_latest(manager)"),
            ]
        if self.checkpoints:
            name, done = "history" if self.restores_whole_history else "log", "int(optimizer.iterations.numpy())"
            reading = (
                f"done = {done}" if self.script.is_jax else f"done, {name} = {done}, json.loads(state.log.numpy())"
            )
            lines += [
                statement(reading),
                macro("training.require_own_checkpoint", log=ast.Name(name), total=self.total),
            ]
            lines += [statement("history |= log")] * (not self.restores_whole_history)
            if self.phase.start == "best":
                reason = comments(["A restart could otherwise begin from later best weights."])
                lines.append(block("if not done:", [*reason, *self._saving(literal(0))]))
            if self.checkpoints.every.unit == "minutes":
                lines.append(statement("saved_at = time.monotonic()"))
        if self.plan.graph.has("random") and not self.script.is_jax and (self.is_first or self.checkpoints):
            lines.append(macro("devices.vary_seeds"))
        return lines

    def _saving(self, step: ast.expr) -> list[Line]:
        assert self.checkpoints
        log = expression('history | {"run": hashes}')
        if self.script.is_jax:
            keep = self.script.print(self.checkpoints.keep.expr)
            return [ast.Expr(call("save_checkpoint", self._folder(), step, ast.Name("variables"), log, keep))]
        return [statement("state.log.assign(json.dumps(log))", log=log), statement("manager.save(step)", step=step)]

    @property
    def saves_with_each_row(self) -> bool:
        if not self.checkpoints:
            return False
        every, row = self.checkpoints.every, self.plan.log.every
        return every == row or (self.phase.loop == "fit" and divides(every, row))

    def checkpoint(self, is_due: str, before: list[Line]) -> list[Line]:
        """`is_due` is a pattern that may use `every`. The phase's last step is always kept."""
        if not self.checkpoints:
            return []
        lines, every = [*before, *self._saving(ast.Name("step"))], self.checkpoints.every
        if self.saves_with_each_row:
            return lines
        if every.unit == "minutes":
            is_due = "time.monotonic() - saved_at >= 60 * every"
            lines.append(statement("saved_at = time.monotonic()"))
        test = f"if {is_due} or step == total{' or has_stalled' * bool(self.stalled)}:"
        return [block(test, lines, every=self.settings.steps(every))]

    def latest(self, name: str) -> ast.expr:
        return expression("history[name][-1]", name=literal(name))

    def require_finite(self, loss: ast.expr) -> Line:
        return refusal("not np.isfinite(loss)", NOT_FINITE, loss=loss)

    def rate_of_last_step(self) -> ast.expr:
        return expression(
            f"float({self.rate_at}(step - 1))" if self.by_step else "float(optimizer.learning_rate.numpy())"
        )

    def unlogged(self) -> list[str]:
        """What only other phases log."""
        return [name for name in history_names(self.plan) if name not in logged_by(self.plan, self.phase)]

    @property
    def boards_each_row(self) -> bool:
        """Whether TensorBoard gets nothing between the rows of the history."""
        board = self.plan.log.tensorboard
        return bool(board) and board is not None and board.every == self.plan.log.every

    def _board(self, images: ast.expr) -> list[Line]:
        board, step = self.plan.log.tensorboard, self.of_run("step")
        if not board:
            return []
        names = logged_by(self.plan, self.phase)[not self.boards_each_row :]
        write = "tf.summary.scalar(name, history[name][-1], step)"
        lines: list[Line] = [statement(write, name=literal(name), step=step) for name in names]
        if len(names) > 2:
            lines = [block("for name in names:", [statement(write, step=step)], names=literal(names))]
        if board.images:
            lines.append(
                statement(f'tf.summary.image("input", images, step, {board.images})', images=images, step=step)
            )
        return lines

    def keeps_best_itself(self) -> bool:
        """Keras's callback forgets its best score when the script restarts."""
        return bool(self.checkpoints) or any(phase.loop == "custom" for phase in self.plan.phases)

    def row_ending(self, images: ast.expr) -> list[Line]:
        """Once the history has its new row."""
        lines: list[Line] = [self.require_finite(self.latest("loss"))]
        if (best := self.plan.save.best) and self.keeps_best_itself():
            options = {"is_lowest": best.goal == "lowest", "resumes": bool(self.checkpoints)}
            names = {"file": literal(best_so_far(self.plan)), "monitor": literal(best.name)}
            self.script.define("Training", macro("training.keep_best", **names, **options))
            keeping = "keep_best(model, score, out, hashes)" if self.checkpoints else "keep_best(model, score, out)"
            lines.append(statement(keeping, score=self.latest(best.name)))
        return [*lines, *self._board(images), *self._writing_history()]

    def _writing_history(self) -> list[Line]:
        if is_cramped(self.plan):
            return [macro("cramped.write_history")]
        if self.checkpoints:
            return [self.script.replacing(literal("history.json"), "path.write_text(json.dumps(history))")]
        writing = Printed('(out / "history.json").write_bytes(own := json.dumps(history).encode())')
        return [self.script.sparing(has_rows=True), writing]
