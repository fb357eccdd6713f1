"""The fields, model and training for masks, prose and series."""

from collections.abc import Sequence

from .draft_models import cosine_training, epochs_for
from .drafts import Recipe, Shade, call, quoted, section

_UNET_DEPTH = 3
UNET_STRIDE: int = 2 ** (_UNET_DEPTH - 1)  # each side is a multiple of it
_UNET_BLOCKS = """
block convolve(filters) {
repeat 2 {
Conv2D(filters, 3, padding="same", activation="relu")
}
}

# A U-Net: each level hands its detail across to the way back up.
block level(filters, depth) {
convolve(filters)
if depth > 1 {
detail = x
MaxPooling2D()
level(2 * filters, depth - 1)
Concatenate()([UpSampling2D()(x), detail])
convolve(filters)
}
}"""


def unet_recipe(count: int, shape: tuple[int, ...], classes: int | dict[str, Shade], ignore: Shade | None) -> Recipe:
    batch = min(max(count // 16, 2), 16)
    statements = [
        f'input photo = image("image", shape={shape}, standardize=true)',
        *["# Give the classes your own names."] * isinstance(classes, dict),
        f"output parts = {call('mask', 'mask', classes=classes, ignore=ignore, metrics=['iou'])}",
        *section("augment", ['random_flip("horizontal")']),
        _UNET_BLOCKS,
    ]
    model = [f"level(16, {_UNET_DEPTH})", "Conv2D(parts.size, 1)"]
    return Recipe(statements, model, cosine_training(epochs_for(count, batch, 400, 20), 0.002), batch)


def character_recipe(pieces: int, length: int, vocabulary: int) -> Recipe:
    statements = [
        f"input letters = {call('text', 'text', length=length, vocabulary=vocabulary, by='character')}",
        'output next = next_token(letters, metrics=["perplexity"])',
    ]
    model = ["Embedding(letters.size, 32)", "GRU(128, return_sequences=true)", "Dense(next.size)"]
    return Recipe(statements, model, cosine_training(epochs_for(pieces, 32, 2000, 2), 0.01), 32, has_predictions=False)


def forecast_recipe(windows: int, targets: Sequence[str], others: Sequence[str], back: int, ahead: int) -> Recipe:
    statements = [
        f"let forecast_columns = {quoted(targets)}",
        f"let horizon = {ahead}",
        "",
        f"input history = past(forecast_columns, steps={back})",
        *[f"input others = {call('past', others, steps=1)}"] * bool(others),
        'output ahead = future(forecast_columns, steps=horizon, metrics=["mae", "rmse"])',
    ]
    model = [
        "# One linear map from a column's past to its future, which is hard to beat.",
        "Permute((2, 1))(history)",
        'Dense(horizon, use_bias=false, kernel_initializer="zeros")',
    ]
    if others:
        model += [
            "own = x",
            "# The other columns' last values correct it.",
            'Dense(horizon, use_bias=false, kernel_initializer="zeros", kernel_regularizer=L2(0.01))(others)',
            "Add()([own, x])",
        ]
    batch = 32 if windows < 100_000 else 256
    train = cosine_training(epochs_for(windows, batch, 4000, 5), 0.003 if windows > 2000 else 0.02)
    return Recipe(statements, [*model, "Permute((2, 1))"], train, batch)
