"""The comment that shows how to start from a pretrained model."""

from collections.abc import Sequence

from .. import api
from .drafts import quoted, section

RESNET, MINILM = "hf://timm/resnet18.a1_in1k", "hf://sentence-transformers/all-MiniLM-L6-v2"
PHOTO_SHAPE, MOST_TOKENS = (224, 224, 3), 256  # as they were trained
NOTICE = "The spec ends with a comment that shows how to start from a pretrained model."


def backbone(source: str) -> str:
    return f'pretrained({quoted(source)}, pooling="mean", name="backbone")'


def pretrained_comment(spec_file: str, inputs: Sequence[str], model: Sequence[str]) -> list[str]:
    """A whole spec that extends this one, so that nothing has to be edited."""
    train = [
        "length = 5 epochs",
        "optimizer = Adam(learning_rate=0.01)",
        "schedule = cosine()",
        "early_stopping = none",
        'freeze = ["backbone"]',
    ]
    body = [line for line in model if not line.startswith("#")]
    return extending_comment(spec_file, [*inputs, *section("model", body), *section("train", train)])


def extending_comment(spec_file: str, changes: Sequence[str]) -> list[str]:
    lines = [f"extends {quoted(spec_file)}", *changes, ""]
    return [
        "",
        "# A pretrained model often does better. Install the `hub` extra, save the lines below",
        "# as another spec beside this one, and run that; the first run downloads the model.",
        *(f"#   {line}" for line in api.format_spec("\n".join(lines)).splitlines() if line),
    ]
