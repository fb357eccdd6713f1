"""The `tpugen` command. Each subcommand is a module, loaded only when it is used."""

import sys
from importlib import import_module
from typing import Any

import click

from ..api import SpecError
from ..scripts import is_script_error
from .messages import Unusable, print_diagnostics

_COMMANDS = (
    "init",
    "import",
    "check",
    "build",
    "run",
    "sweep",
    "compare",
    "explain",
    "audit",
    "verify",
    "fmt",
    "diff",
    "lsp",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        module = {"import": "import_model"}.get(cmd_name, cmd_name)
        return import_module(f".{module}", __name__).command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):  # a spec may hold what the terminal can't show
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SpecError as error:
            if not any(each.severity == "error" for each in error.diagnostics):
                raise Unusable(str(error).partition("\n")[0]) from None
            print_diagnostics(error.diagnostics, error.texts, to_stderr=True)
            ctx.exit(1)
        except BrokenPipeError:
            raise
        except ValueError as error:
            if is_script_error(error):
                raise Unusable(str(error)) from None
            raise
        except OSError as error:
            raise Unusable(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tpugen")
def main() -> None:
    """Compile a short spec into standalone Keras training and inference scripts.

    \b
    Examples:
      tpugen init first          write first.tpuspec, which needs no download
      tpugen run first.tpuspec   build it, train it and evaluate it
      tpugen build               write generated/ from specs/

    Exit status: 0 if all is well, 1 for findings or drift, 2 for wrong usage or an unreadable file.
    """
