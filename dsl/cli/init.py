import os
import re
from pathlib import Path

import click

from .. import api
from .messages import Unusable, has_jax_alone, require_readers, shell_line
from .project import ENDING

_EXAMPLE = """\
# A first spec. Train it with `tpugen run`; see what it amounts to with `tpugen explain`.

# Plain scripts, which import nothing of tpugen's. Remove this for tables, text or folds.
runtime = "none"

# A param is also a flag of the scripts: --rate 0.01
param rate = 0.003

dataset {
  # scikit-learn's 8x8 digits need no download. For your own data: `tpugen init --from`.
  source = builtin("digits")
  validation = split(0.2)
  rescale = 1 / 16
  batch = 32
}

# Layers have Keras's names, arguments and defaults.
model {
  Flatten()
  Dense(128, activation="relu")
  Dense(classes, activation="softmax")
}

# The loss follows from the task and the last layer.
train {
  length = 20 epochs
  optimizer = Adam(learning_rate=rate)
  metrics = ["accuracy"]
}

save {
  best = lowest("val_loss")
}
"""


def _name_after(data: str) -> str:
    stem = Path(re.sub(r"\{\d+\.\.\d+\}|\.(gz|zstd?)$", "", os.path.abspath(data))).stem
    return re.sub(r"[*?].*", "", stem.lstrip("*?")).strip(".-_ ")


@click.command("init")
@click.argument("name", required=False)
@click.option(
    "--from",
    "data",
    metavar="DATA",
    help="A table, a text, an npz, shards, or a folder of photos, masks, boxes, sounds or texts.",
)
@click.option("--target", metavar="COLUMN", help="The column or feature to predict.")
@click.option("--time", metavar="COLUMN", help="The column of times that makes a table a series to forecast.")
@click.option("--test", metavar="FILE", help="The rows to predict, which may lack the target.")
@click.option("--sample-submission", "sample", metavar="FILE", help="A file whose columns submission.csv is to have.")
def command(
    name: str | None, data: str | None, target: str | None, time: str | None, test: str | None, sample: str | None
) -> None:
    """Write NAME.tpuspec: an example, or a spec that fits your data.

    \b
    Examples:
      tpugen init first
      tpugen init flowers --from data/flowers
      tpugen init prices --from houses.csv --target price
      tpugen init large --from "gs://bucket/train-*.tar"
      tpugen init demand --from sales.csv --time date --target sold
      tpugen init entry --from train.csv --test test.csv --sample-submission sample.csv
    """
    for flag, value in {"--target": target, "--time": time, "--test": test, "--sample-submission": sample}.items():
        if value and not data:
            raise click.UsageError(f"{flag} needs --from")
    name = name or (data and _name_after(data)) or "model"
    path = Path(name.removesuffix(ENDING) + ENDING)
    if os.path.lexists(path):
        raise Unusable(f"{path} exists already; give another name")
    text = _EXAMPLE
    if data:
        require_readers("regex", "tokenizers")
        from ..init.guess import guess_spec

        text, guesses = guess_spec(path.name, data, target, test, sample, time)
        click.echo("\n".join(guesses))
    if has_jax_alone():
        text += '\n# TensorFlow is not installed here.\nstrategy {\nbackend = "jax"\n}\n'
    content = api.format_spec(text).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb") as file:
        file.write(content)
    click.echo(f"Wrote {path}. Next: {shell_line('tpugen', 'run', path)}")
