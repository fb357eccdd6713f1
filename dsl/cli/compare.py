import json
from pathlib import Path

import click

from ..experiments.comparison import as_markdown, as_text, comparison
from ..experiments.runs import NoRun, read_runs
from .messages import Unusable


@click.command("compare")
@click.argument("folders", metavar="RUN...", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False))
@click.option(
    "--output-format", type=click.Choice(["text", "markdown", "json", "html"]), default="text", show_default=True
)
def command(folders: tuple[str, ...], output_format: str) -> None:
    """Show runs' scores and time, and the settings that differ. A sweep's folder stands for its trials.

    \b
    Examples:
      tpugen compare runs/small runs/large
      tpugen compare runs/digits-sweep --output-format html > sweep.html
    """
    try:
        found = [read_runs(Path(folder)) for folder in folders]
    except NoRun as error:
        raise Unusable(str(error)) from None
    runs = list({run.name: run for own, _ in found for run in own}.values())
    if output_format == "html":
        from ..experiments.page import as_html

        click.echo(as_html(runs, [sweep for _, sweep in found if sweep]))
    elif output_format == "json":
        click.echo(json.dumps(comparison(runs), indent=2))
    else:
        click.echo((as_text if output_format == "text" else as_markdown)(comparison(runs)))
