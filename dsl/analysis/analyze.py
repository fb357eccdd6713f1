"""Runs the passes in order. After a mistake, what depends on it is skipped in silence."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..catalog.rules import parts
from ..catalog.signatures import OLDEST_KERAS, needed_keras
from ..diagnostics import Diagnostic, Span
from ..plan import expressions as e
from ..plan.model import Node
from ..plan.plan import Plan
from . import codes, devices, outputs
from .augment import mixes_labels, read_augment
from .constants import TopLevel
from .dataset import model_input, read_dataset
from .fields import lower_input, lower_output
from .graph import INVALID, GraphBuilder
from .head import has_free_head
from .loader import Loader, Read, Section
from .model import build_model, check_blocks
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

    def _plan(self) -> Plan | None:
        top, report = self.top, self._report
        kinds = ("", "dataset", "strategy", "save", "log", "infer")
        general, dataset, strategy, save, log, infer = (Settings(top, self._section(kind)) for kind in kinds)
        operations, training = self._section("augment").body, self._phases()
        data = read_dataset(
            dataset, None if general.in_doubt("task") else general.value("task"), mixes_labels(operations)
        )
        top.finish()
        for settings in (general, strategy, save, log, infer, *training):
            settings.read_all()
        augment, chosen = read_augment(top, operations, data), devices.read_strategy(strategy)
        if data and not dataset.in_doubt("batch"):
            devices.check_batches(data, chosen, dataset)
        scaled_by = next((each for each in ("standardize", "rescale") if dataset.value(each)), None)
        self.builder = GraphBuilder(report, dataset.span(scaled_by) if scaled_by else None)
        section = self._section("model")
        start = model_input(data) if data and section.span is not self._start else None
        if start and dataset.in_doubt("rescale", "standardize"):
            start = replace(start, pixels=None)
        model = build_model(top, section, check_blocks(top), start, self.builder)
        if data is None or model is None or dataset.in_doubt("validation", "test", "labels"):
            return None
        is_free = has_free_head(data, training, infer)
        objectives = Objectives(report, data, model, is_free)
        readers = [PhaseReader(each, data, model.graph if model.is_whole else None, save["best"]) for each in training]
        read = [each.read(objectives, each is readers[0]) for each in readers]
        phases = [each for each in read if each]
        saving = outputs.read_save(save, data, [each.logged for each in readers])
        logging = outputs.read_log(log, data)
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
            input=lower_input(data, augment, model, tuple(phases), chosen),
            output=lower_output(data, model, tuple(phases), bool(objectives.logits), is_free),
            augment=augment,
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
            notes=tuple(
                (f"{section.kind}.{name}".lstrip("."), setting.comments.all)
                for section in self._spec.sections.values()
                for name, setting in section.settings.items()
                if setting.comments.all
            ),
        )
        devices.check_device(plan, strategy, save)
        devices.advise_on_tpu(plan, strategy, dataset)
        return plan
