"""The `quadrat` command. Exit status: 0 all done, 1 some photos failed, 2 bad usage or input."""

import atexit
import errno
import gc
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from quadrat.cli import about, make, measure, plots, results
from quadrat.cli.app import app as open_app
from quadrat.cli.demo import demo
from quadrat.cli.embed import embed
from quadrat.cli.points import points
from quadrat.errors import QuadratError
from quadrat.version import __version__

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    """Typer's help puts <bool> after a flag, as if it took a value."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    measure.predict,
    make.train,
    measure.evaluate,
    make.adapt,
    make.blend,
    results.summarise,
    results.report,
    make.export,
    points,
    embed,
    make.fetch,
    demo,
    about.doctor,
    about.show,
):
    app.command(cls=_Command)(command)
app.command(cls=_Command, context_settings=plots.CONTEXT)(plots.plots)
app.command("app", cls=_Command)(open_app)
app.command("list", cls=_Command)(about.list_built_ins)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"quadrat {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Measurements from overhead field photos."""


def main(arguments: list[str] | None = None) -> None:
    # Looking for garbage among the libraries' own objects took a quarter of a short run, most of it at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a Windows pipe would otherwise use the code page
    try:
        app(arguments, prog_name="quadrat")
    except (QuadratError, OSError) as error:
        print(f"Error: {_worded(error)}", file=sys.stderr)
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            print("\nStopped. The same command goes on from here.", file=sys.stderr)
        raise


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its Triton would report what is left as leaks
        gc.freeze()


def _worded(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    advice = {
        errno.ENOSPC: " Free some space, and the same command goes on from here.",
        errno.EACCES: " If another program has it open, close that and run the same command.",
    }
    return f"{error.filename or 'a file'}: {error.strerror}.{advice.get(error.errno or 0, '')}"
