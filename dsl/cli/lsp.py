import click

from .messages import require_extra


@click.command("lsp")
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # editors pass it
def command() -> None:
    """Serve an editor over standard input and output.

    \b
    Example, for Neovim:
      vim.lsp.config("tpugen", { cmd = { "tpugen", "lsp" }, filetypes = { "tpuspec" } })
    """
    require_extra("lsp", "pygls")
    from ..lsp.server import server

    server.start_io()
