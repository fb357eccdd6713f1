"""Runs the passes in order. After a mistake, what depends on it is skipped in silence."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..catalog.records import UNKNOWN
from ..catalog.rules import parts
from ..catalog.signatures import OLDEST_KERAS, needed_keras
from ..diagnostics import Diagnostic, Span
from ..plan import expressions as e
from ..plan.fields import OutputField
from ..plan.model import Node
from ..plan.plan import Plan
from ..plan.settings import Infer, Phase
from ..syntax import tree
from . import codes, devices, outputs
from .constants import TopLevel
from .fields import input_limit, target_limit
from .graph import INVALID, GraphBuilder
from .head import check_causality, check_width, has_free_head
from .loader import Loader, Read, Section
from .lowering import Lowered, lower
from .model import Model, build_model, check_blocks
from .named_fields import with_head
from .objectives import Objectives
from .phases import PhaseReader
from .report import PastLimit, Report
from .settings import Settings
from .sources import opening_comment, source_files
from .user_code import UserCode

_EXAMPLES = {
    "dataset": 'dataset { source = builtin("mnist") ... }',
    "model": "model { Dense(classes) }",
    "train": "train { length = 10 epochs }",
}


@dataclass(frozen=True)
class Analysis:
    plan: Plan | None  # None for a library, and where there is an error
    diagnostics: tuple[Diagnostic, ...]
    texts: Mapping[str, str]  # of every file that was read, by path
    nodes: tuple[Node, ...]  # the layers up to the first mistake, for editors
    uses: Mapping[Span, Span]  # from a name to its definition

    @property
    def has_errors(self) -> bool:
        return any(each.severity == "error" for each in self.diagnostics)


def analyze(path: str, read: Read) -> Analysis:
    """`read` gives a file's bytes. Raises its OSError only for `path` itself."""
    data, report = read(path), Report()
    loader = Loader(read, report)
    passes, plan = None, None
    try:
        passes = _Passes(TopLevel(loader.load(path, data), report, UserCode(loader, report)), path)
        plan = passes.run()
    except PastLimit:
        pass
    except RecursionError:
        span = report.calls[0].span if report.calls else Span(path, 1, 1, 1, 1)
        report.calls = []
        report.past_limit("blocks, loops and brackets are nested too deeply together", span)
    if plan and not report.failures:
        plan = replace(plan, title=opening_comment(loader.texts[path]), files=source_files(loader))
    files = list(loader.texts)
    found = sorted(report.diagnostics, key=lambda each: (files.index(each.span.file), each.span.line, each.span.column))
    nodes = passes.builder.nodes if passes and passes.builder else []
    return Analysis(
        None if report.failures else plan,
        tuple(found),
        loader.texts,
        tuple(each for each in nodes if each.layer.path != INVALID),
        passes.top.uses if passes else {},
    )


def _finished_outputs(
    objectives: list[Objectives], model: Model, phases: list[Phase], infer: Infer, has_free_head: bool
) -> tuple[OutputField, ...]:
    found, metrics = [], [*infer.report, *(metric for phase in phases for metric in phase.metrics)]
    for index, (each, head) in enumerate(zip(objectives, model.heads, strict=True)):
        output, losses = each.output, [phase.losses[index].value for phase in phases]
        if output.kind == "number" and not (output.declared or has_free_head):
            output = replace(output, shape=head.tensor.shape)
        found.append(replace(output, logits=bool(each.logits), limit=target_limit(output, head, losses, metrics)))
    return tuple(found)


class _Passes:
    def __init__(self, top: TopLevel, path: str) -> None:
        self.top, self._report, self._spec, self._path = top, top.report, top.spec, path
        self.builder: GraphBuilder | None = None
        self._start = Span(path, 1, 1, 1, 1)

    def _section(self, kind: str) -> Section:
        found = self._spec.sections.get((kind, None))
        if found is None and kind in _EXAMPLES:
            if self._spec.is_whole and kind not in self._spec.in_doubt:
                self._report.add(
                    codes.MISSING, f"the spec has no `{kind}` section", self._start, f"add `{_EXAMPLES[kind]}`"
                )
            self._spec.in_doubt.add(kind)
        return found or Section(kind, None, self._start)

    def _phases(self) -> list[Settings]:
        sections = [each for each in self._spec.sections.values() if each.kind == "train"] or [self._section("train")]
        for section in sections:
            if section.label is None and len(sections) > 1:
                self._report.add(
                    codes.CONFLICT,
                    "among several phases, each needs a name",
                    section.span,
                    "write `train finetune { }`",
                )
        return [Settings(self.top, each) for each in sections]

    def run(self) -> Plan | None:
        top = self.top
        if not self._spec.sections:
            top.finish()
            check_blocks(top)
            if not self._report.failures:
                top.used.update(self._spec.definitions)  # others will use them
                top.warn_of_unused(self._path)
            return None
        plan = self._plan()
        if not self._report.failures:
            top.warn_of_unused(self._path)
        return plan

    def _objectives(self, lowered: Lowered, model: Model, has_free_head: bool) -> list[Objectives]:
        found = []
        for stated, head, (end, _) in zip(lowered.outputs, model.heads, model.graph.ends, strict=True):
            output, prefix = with_head(stated, head), f"{stated.name}_" * (len(lowered.outputs) > 1)
            if not has_free_head:
                check_width(self._report, output, head)
            if output.word == "next_token":
                check_causality(self._report, model.graph, -1 - list(lowered.starts).index(output.follows or ""), end)
            found.append(Objectives(self._report, output, head, model.is_whole, lowered.words.get(output.name), prefix))
        return found

    def _notes(self) -> tuple[tuple[str, tuple[str, ...]], ...]:
        sections, fields = self._spec.sections.values(), self._spec.definitions.values()
        notes = [
            (f"{each.role} {each.name.name}", each.comments.all) for each in fields if isinstance(each, tree.Field)
        ]
        for section in sections:
            notes += [
                (f"{section.kind}.{name}".lstrip("."), each.comments.all) for name, each in section.settings.items()
            ]
        return tuple(note for note in notes if note[1])

    def _plan(self) -> Plan | None:
        top, report = self.top, self._report
        kinds = ("", "dataset", "strategy", "save", "log", "infer")
        general, dataset, strategy, save, log, infer = (Settings(top, self._section(kind)) for kind in kinds)
        training = self._phases()
        lowered = lower(top, general, dataset, training)
        for settings in (general, dataset, strategy, save, log, infer, *training):
            settings.read_all()
        data, chosen = lowered.data, devices.read_strategy(strategy)
        if data and not dataset.in_doubt("batch"):
            devices.check_batches(data, chosen, dataset)
        self.builder, section = GraphBuilder(report), self._section("model")
        starts = dict.fromkeys(lowered.starts, UNKNOWN) if section.span is self._start else lowered.starts
        model = build_model(top, section, check_blocks(top), starts, lowered.output_names, self.builder)
        if data is None or model is None or dataset.in_doubt("validation", "test", "labels"):
            return None
        is_free = has_free_head(lowered.outputs[0], training, infer)
        objectives = self._objectives(lowered, model, is_free)
        readers = [PhaseReader(each, data, model.graph if model.is_whole else None, save["best"]) for each in training]
        read = [each.read(objectives, each is readers[0]) for each in readers]
        phases = [each for each in read if each]
        saving = outputs.read_save(save, [each.logged for each in readers])
        logging = outputs.read_log(log, lowered.inputs)
        if len(phases) < len(read) or save.in_doubt("best", "model") or dataset.in_doubt("batch"):
            return None
        for settings, phase in zip(training, phases, strict=True):
            if phase.start == "best" and saving.best is None:
                settings.complain(
                    codes.CONFLICT, "start", "no best weights are kept", 'add `best = lowest("val_loss")` to `save`'
                )
        if not (saving.model or saving.best or saving.export):
            save.complain(codes.DOUBTFUL, "model", "nothing is saved, so `infer.py` will need `--weights`")
        if model.program.style == "subclass" and (saving.model or "").endswith(".h5"):
            save.complain(
                codes.CONFLICT, "model", "a subclassed model can't be loaded from a .h5 file", 'use "model.keras"'
            )
        inferring = outputs.read_infer(infer, data, saving, phases[-1], objectives)
        targets = _finished_outputs(objectives, model, phases, inferring, is_free)
        as_target = targets[0].limit if targets[0].is_the_input else None
        made = [
            part.value if isinstance(part, e.Value) else getattr(part, "layer", None)
            for part in e.walk((model.graph, phases, inferring))
        ]
        needed = (needed_keras(part) for part in parts(tuple(made)) if isinstance(part, e.Made))
        plan = Plan(
            name=os.path.splitext(os.path.basename(self._path))[0],
            constants=tuple(top.constants),
            seed=general["seed"].setting(),
            dataset=data,
            inputs=tuple(
                replace(field, limit=input_limit(field, index, model.graph, chosen, as_target))
                for index, field in enumerate(lowered.inputs)
            ),
            outputs=targets,
            program=model.program,
            graph=model.graph,
            strategy=chosen,
            phases=tuple(phases),
            save=saving,
            log=logging,
            infer=inferring,
            user_modules=tuple(top.user_code.modules.values()),
            min_keras=max([OLDEST_KERAS, *needed]),
            flag_rules=tuple(report.flag_rules),
            notes=self._notes(),
        )
        devices.check_device(plan, strategy, save)
        devices.advise_on_tpu(plan, strategy, dataset)
        return plan
