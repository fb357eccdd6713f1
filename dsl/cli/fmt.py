import sys
from difflib import unified_diff
from pathlib import Path

import click

from .. import api
from ..replacing import replace_files
from .messages import Unusable, print_diagnostics
from .project import find_specs


def _format_one(path: str, check: bool, diff: bool) -> bool:
    """Whether all is well. A file keeps its CRLF line ends, which Git may have put there."""
    is_piped = path == "-"
    data = sys.stdin.buffer.read() if is_piped else api.read_file(path)
    try:
        text = api.format_spec(data, "<stdin>" if is_piped else path)
    except api.SpecError as error:
        print_diagnostics(error.diagnostics, error.texts, to_stderr=True)
        return False
    if data.count(b"\r\n") == data.count(b"\n") > 0:
        text = text.replace("\n", "\r\n")
    is_changed = text.encode() != data
    if diff:
        for line in unified_diff(
            data.decode(errors="replace").splitlines(), text.splitlines(), path, path, lineterm=""
        ):
            click.echo(line)
    if check or diff:
        if is_changed:
            click.echo(f"Would reformat {path}", err=diff)
        return not is_changed
    if is_piped:
        click.echo(text.encode(), nl=False)
    elif is_changed:
        replace_files({Path(path): text})
        click.echo(f"Reformatted {path}")
    return True


@click.command("fmt")
@click.argument("paths", nargs=-1, type=click.Path(allow_dash=True))
@click.option("--check", is_flag=True, help="Write nothing; name the files that would change.")
@click.option("--diff", is_flag=True, help="Write nothing; show the changes.")
def command(paths: tuple[str, ...], check: bool, diff: bool) -> None:
    """Give specs the canonical layout, keeping comments. The path - is standard input.

    \b
    Examples:
      tpugen fmt
      tpugen fmt --diff cifar.tpuspec
    """
    if "-" in paths and len(paths) > 1:
        raise Unusable("- can't be given with other paths")
    outcomes = [_format_one(each, check, diff) for each in (paths if "-" in paths else find_specs(paths))]
    if not all(outcomes):
        raise SystemExit(1)
