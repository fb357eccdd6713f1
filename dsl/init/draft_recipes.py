"""The fields, model and training for masks, prose and series."""

from collections.abc import Sequence

from .draft_models import cosine_training, epochs_for
from .drafts import Recipe, Shade, call, quoted, section
from .guess_windows import Windows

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


def forecast_recipe(windows: Windows, targets: Sequence[str], known: Sequence[str], others: Sequence[str]) -> Recipe:
    statements = [
        f"let forecast_columns = {quoted(targets)}",
        f"let horizon = {windows.ahead}",
        "",
        f'input history = past(forecast_columns, steps={windows.back}, scale="window")',
        *[f"input plan = known({quoted(known)}, steps=horizon)"] * bool(known),
        *[f"input others = {call('past', others, steps=1)}"] * bool(others),
        'output ahead = future(forecast_columns, steps=horizon, quantiles=[0.1, 0.5, 0.9], metrics=["mae", "rmse"])',
    ]
    is_seasonal = windows.season == windows.ahead
    model = [
        "# Each column is forecast from its own past, by the same weights.",
        "own = Permute((2, 1))(history)",
        "seen = Dropout(0.1)(own)",
        "Dense(64)(seen)",
        *["x = x + Dense(64)(Flatten()(plan))[:, none]"] * bool(known),
        *['x = x + Dense(64, kernel_initializer="zeros")(Dropout(0.5)(others))'] * bool(others),
        'Activation("relu")',
        "Dropout(0.5)",
        "Concatenate()([seen, x])",
        'Dense(3 * horizon, kernel_initializer="zeros")',
        f"# That is the change from the last {'season' if is_seasonal else 'value'}, for each step and quantile.",
        f"x = Reshape((-1, horizon, 3))(x) + own[:, :, {'-horizon' if is_seasonal else -1}:, none]",
        "Permute((2, 1, 3))",
    ]
    batch = 32 if windows.examples < 20_000 else 256
    epochs = epochs_for(windows.examples, batch, 4000, 5)
    # A penalty in the loss would weigh more or less as the series differ in size.
    train = [
        f"length = {epochs} epochs",
        "optimizer = AdamW(learning_rate=0.003, weight_decay=0.1)",
        "schedule = cosine()",
    ]
    baseline = [f"last_season({windows.season})"] * bool(windows.season)
    return Recipe(statements, model, train, batch, report=['"loss"', '"mae"', '"rmse"', *baseline])
