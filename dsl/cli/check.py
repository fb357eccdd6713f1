from collections.abc import Sequence

import click

from .. import api
from .messages import FORMATS, print_diagnostics
from .project import find_specs, load_config


def report(analyses: Sequence[api.Analysis], output_format: str = "full", *, to_stderr: bool = False) -> set[str]:
    """Print each diagnostic once, though several specs share its file. Gives the severities seen."""
    unique = {(each.span, each.code, each.message): each for analysis in analyses for each in analysis.diagnostics}
    texts = {path: text for analysis in analyses for path, text in analysis.texts.items()}
    print_diagnostics(list(unique.values()), texts, output_format, to_stderr=to_stderr)
    return {each.severity for each in unique.values()}


@click.command("check")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--output-format", type=click.Choice(FORMATS), default="full", show_default=True)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def command(paths: tuple[str, ...], output_format: str, strict: bool) -> None:
    """Find the mistakes in specs, without TensorFlow.

    \b
    Examples:
      tpugen check
      tpugen check cifar.tpuspec --strict --output-format concise
    """
    specs, config = find_specs(paths), load_config()
    seen = report([api.check(spec, default_runtime=config.runtime) for spec in specs], output_format)
    if "error" in seen or (strict and "warning" in seen):
        raise SystemExit(1)
    if output_format == "full":
        click.echo(f"Checked {len(specs)} spec{'s' * (len(specs) != 1)}: no errors.")
