import json

import click

from .. import api
from ..review.explain import as_mermaid, as_text


@click.command("explain")
@click.argument("spec", type=click.Path(dir_okay=False))
@click.option("--output-format", type=click.Choice(["text", "json", "mermaid"]), default="text", show_default=True)
def command(spec: str, output_format: str) -> None:
    """Show layers, shapes, parameters, FLOPs, steps and resolved settings.

    \b
    Examples:
      tpugen explain specs/cifar.tpuspec
      tpugen explain specs/resnet.tpuspec --output-format mermaid
    """
    found = api.explain(spec)
    click.echo(
        json.dumps(found, indent=2)
        if output_format == "json"
        else as_text(found) if output_format == "text" else as_mermaid(found)
    )
