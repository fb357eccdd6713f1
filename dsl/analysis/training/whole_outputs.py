"""The heads, losses and settings of the outputs that are predicted whole: tags, spans, text and boxes."""

import re
from collections.abc import Mapping

from ...plan.fields import InputField, OutputField
from ...plan.model import Graph
from ...plan.plan import Plan
from ...plan.settings import Metric
from ..data.named_fields import is_ctc
from ..model.head import task_of
from ..model.looking_ahead import check_causality, nodes_between
from ..model.model import Head
from ..values import codes
from ..values.calls import derived_call, word_argument
from ..values.report import Report
from ..values.settings import Settings
from ..values.values import Val, blame, show
from .scoring import Scoring

_MOVES_PIXELS = re.compile(
    r"layers\.(Random(Flip|Rotation|Zoom|Translation|Crop|Shear|Perspective|ElasticTransform)|RandAugment|AugMix|CenterCrop)"
)


class OwnLossScoring(Scoring):
    """What the model gives is no prediction yet, so Keras's losses and metrics can't judge it."""

    def __init__(self, report: Report, output: OutputField, head: Head, word: Val, prefix: str) -> None:
        super().__init__(report, output, head, True, word, prefix)
        assert output.whole
        self._whole, self._own_loss = output.whole, word_argument(word, "loss")
        self._check_head(head)

    def _check_head(self, head: Head) -> None:
        output, shape, wanted, span = self.output, head.tensor.shape, self._whole.head, head.last.span
        if head.tensor.activation not in (None, "linear"):
            message = f"the loss of `{output.name}` takes raw scores, but these pass through {head.tensor.activation}"
            self._report.add(codes.HEAD, message, span, "remove the activation")
        if shape is None:
            if output.kind == "ctc" and not self._report.failures:
                self._report.add(codes.HEAD, "CTC must know the number of frames", span, "state it with `Reshape(...)`")
        elif len(shape) != len(wanted) or any(own not in (None, size) for own, size in zip(wanted, shape, strict=True)):
            needs = ", ".join("any" if size is None else str(size) for size in wanted)
            message = f"the model gives {shape}, but `{output.name}` needs ({needs})"
            self._report.add(codes.HEAD, message, span, self._whole.head_hint)
        elif output.frames and output.shape and output.frames < output.shape[0]:
            message = f"{output.frames} frames can't spell the {output.shape[0]} tokens of `{output.name}`"
            self._report.add(codes.HEAD, message, span, "pool less along the text, or lower its `length`")

    def loss(self, settings: Settings) -> Val | None:
        for val in (self._own_loss, *[settings["loss"]] * (not self._prefix)):
            is_its_own = self.output.kind == "ctc" and is_ctc(val) and not val.arguments
            if val.value is not None and not is_its_own:
                blame(
                    self._report,
                    codes.LOSS,
                    f"{show(val.value)} does not suit {task_of(self.output)}",
                    val,
                    "remove it",
                )
        return derived_call(self._whole.loss or "", settings.section.span)

    def meaning_of(self, word: str) -> tuple[str, dict[str, object]] | None:
        return super().meaning_of(word) if word in dict(self._whole.scores) else None

    def _class(self, val: Val) -> Metric | None:
        hint = "use " + " or ".join(f'"{word}"' for word, _ in self._whole.scores)
        self._report.add(codes.METRIC, f"{show(val.value)} does not suit {task_of(self.output)}", val.span, hint)
        return None


def check_what_is_seen(
    report: Report,
    output: OutputField,
    inputs: tuple[InputField, ...],
    graph: Graph,
    end: int,
    networks: Mapping[str, Graph],
) -> None:
    """On the way from each input to this output's head, which is the node `end`."""
    for start, field in ((-1 - at, field) for at, field in enumerate(inputs)):
        on_the_way = [graph.nodes[at] for at in sorted(nodes_between(graph, {start}, end)) if at >= 0]
        if output.word == "next_token" and output.follows == field.name:
            check_causality(report, graph, start, end, networks, is_refused=False)
        elif field.kind == "previous" and field.part_of == output.name and output.kind != "ctc":
            check_causality(report, graph, start, end, networks, is_refused=True)
        elif field.kind == "previous" and on_the_way:
            message = f"`{output.name}` would see the target in `{field.part_of}.previous`, which no prediction has"
            hint = (
                "with CTC the model reads none of it"
                if field.part_of == output.name
                else "let only its own head read it"
            )
            report.add(codes.MIXES_EXAMPLES, message, on_the_way[0].span, hint)
        elif output.kind == "boxes" and output.follows == field.name:
            inner = [own for node in on_the_way if node.network for own in networks[node.network].nodes]
            for node in (node for node in on_the_way + inner if _MOVES_PIXELS.fullmatch(node.layer.path)):
                message = f"{show(node.layer)} would move the photo, but not `{output.name}`"
                report.add(codes.CONFLICT, message, node.span, "use `augment`, which moves the boxes too")


def check_whole_settings(plan: Plan, dataset: Settings, infer: Settings) -> None:
    """Such predictions have no mean."""
    if not any(output.word == "text" for output in plan.outputs):
        infer.no_effect("beams", "no output is a `text`")
    for output in [output for output in plan.outputs if output.whole][:1]:
        if plan.dataset.folds:
            message = f"predictions of `{output.name}` can't be averaged over folds"
            dataset.complain(codes.CONFLICT, "validation", message, "use `split(0.2)`")
        if plan.infer.views:
            infer.complain(codes.CONFLICT, "views", f"predictions of `{output.name}` can't be averaged", "remove it")
