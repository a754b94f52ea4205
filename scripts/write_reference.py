"""Write the manual's reference pages from the code: python scripts/write_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import quadrat
from quadrat.cli.main import app
from quadrat.sklearn import Embedder

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
NOTICE = "<!-- Written by scripts/write_reference.py. Change the code's own text, and run that. -->"
MODEL_MEMBERS = ("predict", "save", "to_torch", "with_settings", "validation", "card", "label")


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def command_line_page() -> Iterator[str]:
    yield "# The command line"
    yield "The exit status is 0 if all went well, 1 if some photos failed, and 2 for bad usage or input."
    commands = typer.main.get_command(app).commands
    for name, command in commands.items():
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        yield f"## quadrat {name}"
        yield inspect.cleandoc(command.help)
        yield f"`quadrat {' '.join([name, *(argument.name.upper() for argument in arguments)])} [OPTIONS]`"
        if command.params:
            yield table(["", "meaning", "default"], [parameter_row(one) for one in command.params])


def parameter_row(parameter: Any) -> list[str]:
    if parameter.param_type_name == "argument":
        name = parameter.name.upper()
    else:
        name = ", ".join([*parameter.opts, *parameter.secondary_opts]) + f" {parameter.metavar or ''}"
    has_default = parameter.default is not None and not isinstance(parameter.default, bool)
    default = "required" if parameter.required else f"`{parameter.default}`" if has_default else ""
    return [f"`{name.strip()}`", parameter.help or "", default]


def python_page() -> Iterator[str]:
    yield "# The Python API"
    yield "Bad input raises `quadrat.QuadratError`, whose message names the file, the row and the cause."
    public = {name: getattr(quadrat, name) for name in dir(quadrat) if name != "QuadratError"}
    for name, function in public.items():
        if inspect.isfunction(function):
            yield from described(f"## quadrat.{name}", function)
    yield from described("## quadrat.Model", quadrat.Model)
    for member in MODEL_MEMBERS:
        yield from described(f"### Model.{member}", getattr(quadrat.Model, member))
    for name, kind in public.items():
        if inspect.isclass(kind) and kind is not quadrat.Model:
            yield from described(f"## quadrat.{name}", kind)
            for member, value in vars(kind).items():
                if (
                    not member.startswith("_")
                    and inspect.isfunction(value)
                    and "Args:" in (value.__doc__ or "")
                ):
                    yield from described(f"### {name}.{member}", value)
    yield from described("## quadrat.sklearn.Embedder", Embedder)


def described(title: str, subject: Any) -> Iterator[str]:
    """A docstring in Google's style, as Markdown."""
    summary, *parts = re.split(r"(?m)^(Args|Attributes|Returns|Raises|Example):\n", inspect.getdoc(subject))
    yield title
    yield summary.strip()
    for heading, indented in zip(parts[::2], parts[1::2], strict=True):
        text = textwrap.dedent(indented).strip()
        items = re.findall(r"(?ms)^(\w+): (.*?)(?=^\w+: |\Z)", text)
        if heading == "Args":
            parameters = inspect.signature(subject).parameters
            rows = [
                [f"`{name}`", " ".join(about.split()), default_of(parameters[name])] for name, about in items
            ]
            yield table(["parameter", "meaning", "default"], rows)
        elif heading == "Attributes":
            yield table(
                ["attribute", "holds"], [[f"`{name}`", " ".join(about.split())] for name, about in items]
            )
        elif heading == "Example":
            yield f"```pycon\n{text}\n```"
        else:
            yield f"**{heading}:** {' '.join(text.split())}"


def default_of(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return "required"
    return "" if parameter.default is None else f"`{parameter.default!r}`"


def pages() -> dict[Path, str]:
    written = {"command-line.md": command_line_page(), "python.md": python_page()}
    return {FOLDER / name: "\n\n".join([NOTICE, *blocks]) + "\n" for name, blocks in written.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
