import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import click

from .. import api
from .check import report
from .drift import Drift, folder_drift, has_notebook, orphans
from .messages import print_diagnostics
from .project import find_specs, load_config, origin_of, replace_files


def _show(drifts: Sequence[Drift], *, to_stderr: bool = False) -> None:
    for each in drifts:
        click.echo("\n".join(filter(None, [f"{each.path}: {each.state}", each.patch()])), err=to_stderr)


def _apply(drifts: list[Drift], force: bool) -> bool:
    """One folder's files change together or not at all."""
    in_the_way = [each for each in drifts if each.holds_work and each.wanted and not force]
    if in_the_way:
        _show(in_the_way, to_stderr=True)
        click.echo(
            f"Nothing in {drifts[0].path.parent} was written. Move the change into the spec, or pass --force to lose it.",
            err=True,
        )
        return False
    replace_files({each.path: each.wanted for each in drifts if each.wanted})
    for each in drifts:
        if each.wanted:
            click.echo(f"Wrote {each.path}")
        elif each.holds_work:
            click.echo(f"Kept {each.path}: no spec gives it, but it was edited by hand.", err=True)
        else:
            each.path.unlink()
            click.echo(f"Removed {each.path}")
            with contextlib.suppress(OSError):
                each.path.parent.rmdir()
    return True


def _clashing(specs: Sequence[str]) -> set[str]:
    """Letter case does not count, as it does not on every disk."""
    by_name: dict[str, list[str]] = {}
    for spec in specs:
        by_name.setdefault(Path(spec).stem.casefold(), []).append(spec)
    clashes = [each for each in by_name.values() if len(each) > 1]
    for each in clashes:
        click.echo(
            f"error: {' and '.join(each)} have one name, so they would share an output folder; rename one.", err=True
        )
    return {spec for each in clashes for spec in each}


def build_specs(
    paths: Sequence[str], out: str | None, *, check: bool = False, force: bool = False, notebook: bool = False
) -> bool:
    config = load_config()
    root = Path(out or config.out)
    analyses = {spec: api.check(spec) for spec in find_specs(paths)}
    is_clean = "error" not in report(list(analyses.values()), to_stderr=True)
    whole = [spec for spec, each in analyses.items() if each.plan or each.has_errors]
    clashing = _clashing(whole)
    groups = []
    for spec, analysis in analyses.items():
        if (plan := analysis.plan) and spec not in clashing:
            if notebook and (warnings := api.notebook_warnings(plan, spec)):
                print_diagnostics(warnings, analysis.texts, to_stderr=True)
            folder = root / plan.name
            files = api.render(
                plan, origin_of(spec), line_length=config.line_length, notebook=notebook or has_notebook(folder)
            )
            groups.append(list(folder_drift(folder, files)))
        elif spec in map(os.path.normpath, paths) and spec not in whole:
            click.echo(f"{spec} is a library, so there is nothing to build.")
    folders = list(filter(os.path.isdir, paths or [config.specs]))
    groups.append(list(orphans(root, {Path(each).stem for each in whole}, folders)))
    if check:
        _show([each for group in groups for each in group])
    applied = [not group if check else _apply(group, force) for group in groups]
    if not any(groups) and is_clean and not clashing:
        click.echo(f"{root} is up to date.")
    return is_clean and not clashing and all(applied)


@click.command("build")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--out", type=click.Path(file_okay=False), metavar="DIR", help="Where to write [default: generated].")
@click.option("--check", is_flag=True, help="Write nothing; show what is out of date.")
@click.option("--force", is_flag=True, help="Also overwrite files that were edited by hand.")
@click.option("--notebook", is_flag=True, help="Add train.ipynb. Later builds keep it up to date.")
def command(paths: tuple[str, ...], out: str | None, check: bool, force: bool, notebook: bool) -> None:
    """Write train.py, infer.py and requirements.txt for each spec.

    \b
    Examples:
      tpugen build cifar.tpuspec
      tpugen build --check
    """
    if not build_specs(paths, out, check=check, force=force, notebook=notebook):
        raise SystemExit(1)
