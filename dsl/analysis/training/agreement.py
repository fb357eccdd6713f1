"""Settings of different sections that must agree."""

from ...catalog.ops import OPS
from ...plan.reach import applied_at_two_depths
from ...plan.settings import Phase, Save
from ..data.lowering import Lowered
from ..model.model import Model
from ..values import codes
from ..values.constants import TopLevel
from ..values.settings import Settings
from .phases import PhaseReader


def check_starts(
    top: TopLevel, training: list[Settings], phases: list[Phase], readers: list[PhaseReader], saving: Save
) -> None:
    for index, (settings, phase) in enumerate(zip(training, phases, strict=True)):
        if phase.start == "best" and saving.best is None:
            hint = 'add `best = lowest("val_loss")` to `save`'
            settings.complain(codes.CONFLICT, "start", "no best weights are kept", hint)
        elif (
            phase.start == "best"
            and saving.best
            and not top.report.failures
            and not any(saving.best.name in (each.logged or ()) for each in readers[:index])
        ):
            settings.complain(codes.CONFLICT, "start", f'no earlier phase logs "{saving.best.name}"', "remove it")


def check_files(top: TopLevel, save: Settings, saving: Save, model: Model) -> None:
    name, networks = saving.model or "", [network.name for network in model.graph.networks]
    has_ops = any(node.layer.path.startswith(OPS) for node in model.graph.nodes)
    if not (name or saving.best or saving.export):
        save.complain(codes.DOUBTFUL, "model", "nothing is saved, so `infer.py` will need `--weights`")
    if name.endswith(".h5") and (networks or has_ops or model.program.style == "subclass"):
        what = (
            "a subclassed model" if model.program.style == "subclass" else "a model with arithmetic or shared networks"
        )
        save.complain(codes.CONFLICT, "model", f"{what} can't be loaded from a .h5 file", 'use "model.keras"')
    if nested := applied_at_two_depths(model.graph):
        message = f"`{nested}` is applied inside a network and elsewhere too, so plain Keras can't load the file that holds both"
        hint = "the scripts can; in your own program, use `build_model()` and `load_weights`"
        top.report.add(codes.DOUBTFUL, message, top.spec.definitions[nested].name.span, hint)
    files = [name.casefold(), *(f"{each}.keras".casefold() for each in networks)]
    if twice := [each for each in networks if files.count(f"{each}.keras".casefold()) > 1]:
        span = top.spec.definitions[twice[0]].name.span
        top.report.add(codes.CONFLICT, f"two files would be named {twice[0]}.keras", span, "rename one")


def check_own_losses(top: TopLevel, lowered: Lowered, phases: list[Phase]) -> None:
    if any(phase.losses for phase in phases):
        return
    for name, word in lowered.words.items():
        for setting in {"loss", "weight"} & word.arguments.keys():
            message = f"the `{setting}` of `{name}` has no effect: every phase has an objective"
            top.report.add(codes.NO_EFFECT, message, word.arguments[setting].span, "remove it")
