import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import click

from .. import api
from ..plan.plan import RUNTIME_FORMS
from ..replacing import replace_files
from .check import report
from .drift import (
    RUNTIME,
    Drift,
    clear_staged_files,
    folder_drift,
    has_notebook,
    orphans,
    runtime_drift,
    shared_runtime_is_used,
)
from .messages import print_diagnostics
from .project import find_specs, load_config, origin_of


def _show(drifts: Sequence[Drift], *, to_stderr: bool = False) -> None:
    for drift in drifts:
        click.echo("\n".join(filter(None, [f"{drift.path}: {drift.state}", drift.patch()])), err=to_stderr)


def _remove(path: Path, root: Path) -> None:
    """With the folders that it leaves empty, but for Python's cache."""
    path.unlink()
    for folder in path.parents:
        if folder == root or any(entry.name != "__pycache__" for entry in folder.iterdir()):
            break
        shutil.rmtree(folder, ignore_errors=True)


def _listed(path: Path) -> Path:
    """A runtime's many files are reported as their folder."""
    return next((folder for folder in path.parents[:2] if folder.name == RUNTIME), path)


def _apply(drifts: list[Drift], force: bool, folder: Path, root: Path) -> bool:
    """One folder's files change together or not at all."""
    if in_the_way := [drift for drift in drifts if drift.holds_work and drift.wanted and not force]:
        _show(in_the_way, to_stderr=True)
        advice = "Move the change into the spec, or pass --force to lose it."
        click.echo(f"Nothing in {folder} was written. {advice}", err=True)
        return False
    written = {drift.path: drift.wanted for drift in drifts if drift.wanted}
    replace_files(written)
    news = {_listed(path): "Wrote" for path in written}
    for drift in drifts:
        if drift.holds_work and not drift.wanted:
            click.echo(f"Kept {drift.path}: no spec gives it, but it was edited by hand.", err=True)
        elif not drift.wanted:
            _remove(drift.path, root)
            news.setdefault(_listed(drift.path), "Removed")
    for path, verb in news.items():
        click.echo(f"{'Removed files from' if verb == 'Removed' and path.exists() else verb} {path}")
    return True


def _clashing(specs: Sequence[str], shares_runtime: bool) -> set[str]:
    """Letter case does not count, as it does not on every disk."""
    by_name: dict[str, list[str]] = {RUNTIME: ["the shared runtime"]} if shares_runtime else {}
    for spec in specs:
        by_name.setdefault(Path(spec).stem.casefold(), []).append(spec)
    clashes = [group for group in by_name.values() if len(group) > 1]
    for group in clashes:
        problem = f"{' and '.join(group)} have one name, so they would share an output folder"
        click.echo(f"error: {problem}; rename one.", err=True)
    return {spec for group in clashes for spec in group}


def build_specs(
    paths: Sequence[str],
    out: str | None,
    *,
    check: bool = False,
    force: bool = False,
    notebook: bool = False,
    runtime: str | None = None,
) -> bool:
    config = load_config()
    root = Path(out or config.out)
    analyses = {spec: api.check(spec, runtime=runtime, default_runtime=config.runtime) for spec in find_specs(paths)}
    is_clean = "error" not in report(list(analyses.values()), to_stderr=True)
    whole = [spec for spec, analysis in analyses.items() if analysis.plan or analysis.has_errors]
    forms = {analysis.plan.runtime for analysis in analyses.values() if analysis.plan}
    clashing = _clashing(whole, "shared" in forms)
    changes: dict[Path, list[Drift]] = {}
    shared: dict[str, str] = {}
    for spec, analysis in analyses.items():
        if (plan := analysis.plan) and spec not in clashing:
            if notebook and (warnings := api.notebook_warnings(plan, spec)):
                print_diagnostics(warnings, analysis.texts, to_stderr=True)
            folder = root / plan.name
            with_notebook = notebook or has_notebook(folder)
            files = api.render(plan, origin_of(spec), line_length=config.line_length, notebook=with_notebook)
            shared |= {name.removeprefix("../"): files.pop(name) for name in list(files) if name.startswith("../")}
            changes[folder] = list(folder_drift(folder, files))
        elif spec in map(os.path.normpath, paths) and spec not in whole:
            click.echo(f"{spec} is a library, so there is nothing to build.")
    folders = list(filter(os.path.isdir, paths or [config.specs]))
    changes[root] = list(orphans(root, {Path(spec).stem for spec in whole}, folders))
    is_done = _check(changes, shared, root) if check else _write(changes, shared, root, force)
    if is_done and is_clean and not clashing and not any(changes.values()):
        click.echo(f"{root} is up to date.")
    return is_done and is_clean and not clashing


def _check(changes: dict[Path, list[Drift]], shared: dict[str, str], root: Path) -> bool:
    drifts = [drift for group in changes.values() for drift in group]
    if shared or not shared_runtime_is_used(root, drifts):
        drifts += runtime_drift(root, shared)
    _show(drifts)
    return not drifts


def _write(changes: dict[Path, list[Drift]], shared: dict[str, str], root: Path, force: bool) -> bool:
    """The shared runtime comes before the scripts that need it, and goes after the last of them."""
    clear_staged_files(root)
    if shared and not _apply(list(runtime_drift(root, shared)), force, root, root):
        return False
    applied = [_apply(drifts, force, folder, root) for folder, drifts in changes.items()]
    if not shared and not shared_runtime_is_used(root, []):
        _apply(list(runtime_drift(root, {})), force, root, root)
    return all(applied)


runtime_option = click.option(
    "--runtime",
    type=click.Choice(RUNTIME_FORMS),
    help="Where the scripts' runtime goes: in each folder, once in the output folder, in each script, or nowhere, for "
    "plain scripts [default: the spec's, or copy].",
)


@click.command("build")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--out", type=click.Path(file_okay=False), metavar="DIR", help="Where to write [default: generated].")
@click.option("--check", is_flag=True, help="Write nothing; show what is out of date.")
@click.option("--force", is_flag=True, help="Also overwrite files that were edited by hand.")
@click.option("--notebook", is_flag=True, help="Add train.ipynb. Later builds keep it up to date.")
@runtime_option
def command(
    paths: tuple[str, ...], out: str | None, check: bool, force: bool, notebook: bool, runtime: str | None
) -> None:
    """Write train.py, infer.py, requirements.txt and any runtime for each spec.

    \b
    Examples:
      tpugen build cifar.tpuspec
      tpugen build --check
    """
    if not build_specs(paths, out, check=check, force=force, notebook=notebook, runtime=runtime):
        raise SystemExit(1)
