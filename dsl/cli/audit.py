import click

from .. import api
from .messages import require_readers


@click.command("audit")
@click.argument("spec", type=click.Path(dir_okay=False))
def command(spec: str) -> None:
    """Read all of a spec's data once, or a sample of its shards, and say what is wrong with it.

    \b
    Example:
      tpugen audit flowers.tpuspec
    """
    plan = api.plan_of(api.check(spec))
    require_readers("matplotlib")
    from ..audit.audit import Audit
    from ..audit.tokens import TokenAudit

    audit = (TokenAudit if plan.is_language_model else Audit)(plan)
    audit.run()
    for line in [*audit.facts, *(f"problem: {each}" for each in audit.problems)]:
        click.echo(line)
    if audit.problems:
        raise SystemExit(1)
    click.echo(f"Found no problem{' in the samples' * audit.is_sampled}.")
