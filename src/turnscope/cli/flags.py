"""Declared options as Typer's parameters, and what was typed as the library's keywords."""

import csv
from inspect import Parameter
from typing import Annotated, Any

import typer

from turnscope.command import Argument
from turnscope.errors import InputError
from turnscope.options import Option


def argument_parameter(argument: Argument) -> Parameter:
    kind = list[str] if argument.metavar.endswith("...") else str
    declare: Any = typer.Option if argument.flag else typer.Argument
    flags = [argument.flag] if argument.flag else []
    info = declare(*flags, metavar=argument.metavar, help=argument.help, show_default=False)
    return _parameter(argument.key, kind, info, Parameter.empty if argument.required else None)


def option_parameter(option: Option, **more: Any) -> Parameter:
    """A flag that is not given is None, or False, so that the real default lives once."""
    declared = option.declared
    kind = list[str] if declared.several else bool if option.type is bool else option.number or str
    info = typer.Option(
        *option.flags,
        help=_help(option),
        # Typer would write <bool> beside a switch, as if it took a value.
        metavar="" if kind is bool else declared.metavar or "|".join(declared.choices) or None,
        rich_help_panel=option.heading,
        show_default=False,
        **more,
    )
    return _parameter(option.name, kind, info, False if kind is bool else None)


def keywords(options: list[Option], typed: dict[str, Any]) -> dict[str, Any]:
    """The options that were given."""
    given = {}
    for option in options:
        value = typed.get(option.name)
        if value is not None and value is not False and value != []:
            given[option.name] = _as_keyword(option, value)
    flags = {option.name: option.flags[-1] for option in options if option.flags}
    for option in options:
        if option.name in given and (needed := option.declared.needs) and needed not in given:
            raise InputError(f"{flags[option.name]} needs {flags[needed]}.")
    return given


def _parameter(name: str, kind: Any, info: Any, default: Any) -> Parameter:
    annotated: Any = Annotated
    annotation = annotated[kind | None if default is None else kind, info]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _help(option: Option) -> str:
    if option.declared.default is True:
        return f"Do not {option.help[0].lower()}{option.help[1:]}"
    return option.help


def _as_keyword(option: Option, value: Any) -> Any:
    if option.type is bool:
        return not option.declared.default
    if option.declared.several == "names":  # double quotes protect a comma
        return [name for row in csv.reader(value, skipinitialspace=True) for name in row]
    if option.declared.several == "pairs":
        return dict(_pair(option.flags[-1], text) for text in value)
    return value


def _pair(flag: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'{flag} "{text}" needs an equals sign, as in {flag} NAME=OTHER.')
    return key.strip(), value.strip()
