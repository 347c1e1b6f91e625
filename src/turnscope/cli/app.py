"""The application: a Typer command for each declared one."""

import inspect
import sys
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any

import typer

from turnscope import registry
from turnscope.cli import flags
from turnscope.cli.config import load_config
from turnscope.cli.gates import parse_gate
from turnscope.cli.judges import judge_flags, with_judges
from turnscope.cli.printers import PRINTERS
from turnscope.cli.terminal import progress_display, say, show_result
from turnscope.command import Command
from turnscope.options import Option, Options, declared_in, option
from turnscope.version import __version__

_FIRST = ("audit", "demo", "inspect")  # in --help; the rest follow as they are registered
_FAMILIES = {
    "harms": "Label replies for harm; score detectors on gold labels; fit a local detector."
}


@dataclass(frozen=True)
class _Printing(Options):
    heading = "Output"
    as_json: bool = option(False, "Print it as JSON.", flags=("--json",))


@dataclass(frozen=True)
class _Showing(Options):
    """For a command that gives a `Result`. The library has no use for these."""

    heading = "Output"
    as_json: bool = option(False, "Print summary.json, not the findings.", flags=("--json",))
    quiet: bool = option(False, "Print only errors.", flags=("-q", "--quiet"))
    fail_if: tuple[str, ...] = option(
        (), "Exit with status 1 if this holds of summary.json.", "'KEY > VALUE'", several="repeated"
    )
    config: str | None = option(
        None, "Take options from this file.", "FILE.toml", heading="Running"
    )


@cache
def build(only: str = "") -> Any:
    """With just the command or family `only`, if there is one: all take a tenth of a second."""
    app = typer.Typer(
        help="Audit human–AI chat logs: one command, one offline report.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks print local variables, and so users' text
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    commands = registry.commands()
    order = list(dict.fromkeys([*_FIRST, *(command.name.split()[0] for command in commands)]))
    order = [only] if only in order else order
    families = {"": app}
    for name in _FAMILIES.keys() & order:
        families[name] = typer.Typer(help=_FAMILIES[name], no_args_is_help=True)
        app.add_typer(families[name], name=name)
    for command in commands:
        family, _, name = command.name.rpartition(" ")
        if (family or name) in order:
            families[family].command(name, help=command.summary)(_callback(command))
    root: Any = typer.main.get_command(app)
    root.commands = {name: root.commands[name] for name in order}
    return root


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"turnscope {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, metavar="", help="Show the version and exit."
        ),
    ] = False,
) -> None:
    pass


def _callback(command: Command) -> Any:
    """A function with the signature from which Typer makes the command's flags."""

    def callback(**typed: Any) -> None:
        _run(command, typed)

    options = [
        *(_with_output_default(each, command) for each in command.options if each.flags),
        *(judge_flags(command.judge) if command.judge else ()),
        *declared_in(_Printing if command.name in PRINTERS else _Showing),
    ]
    first = {"config": {"is_eager": True, "callback": _configure}}
    parameters = [
        *map(flags.argument_parameter, command.arguments),
        *(flags.option_parameter(each, **first.get(each.name, {})) for each in options),
    ]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _configure(context: typer.Context, path: str | None) -> str | None:
    if path is not None:
        load_config(context, path, build())
    return path


def _with_output_default(each: Option, command: Command) -> Option:
    if each.name != "output" or command.output is None:
        return each
    return replace(each, declared=replace(each.declared, default=command.output))


def _run(command: Command, typed: dict[str, Any]) -> None:
    _spare_pandas()
    arguments: list[Any] = []
    for argument in command.arguments:
        value = typed[argument.key]
        arguments += (value or []) if argument.variadic else [value]
    keywords = flags.keywords(command.options, typed)
    if command.judge:
        keywords = with_judges(command.judge, keywords, typed)
    if "output" in typed:
        keywords.setdefault("output", command.output)
    gates = [parse_gate(text) for text in typed.get("fail_if") or ()]
    quiet = typed.get("quiet", False)
    with progress_display(quiet=quiet) as progress:
        if any(each.name == "progress" for each in command.options):
            keywords["progress"] = progress
        result = command.function()(*arguments, **keywords)
    if printer := PRINTERS.get(command.name):
        printer(result, typed["as_json"])
    else:
        show_result(result, gates, as_json=typed["as_json"], quiet=quiet)


def _spare_pandas() -> None:
    """PyArrow imports pandas, if installed, to test its first argument, and no command has a frame.

    It looks only once, so hiding pandas for that moment takes a quarter off a small run.
    """
    if "pandas" in sys.modules:
        return
    import pyarrow as pa

    sys.meta_path.insert(0, _NoPandas)
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(_NoPandas)


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
