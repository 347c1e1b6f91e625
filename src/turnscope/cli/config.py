"""--config: a TOML file of options. The command line wins over it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from turnscope.errors import InputError
from turnscope.toml_file import read_toml


def load_config(context: typer.Context, path: str, root: Any) -> None:
    """Top-level keys serve every command that has them; a table named as one serves it alone."""
    config = read_toml(Path(path))
    command = context.command_path.split()[1]
    tables = {k: config.pop(k) for k in root.commands if isinstance(config.get(k), dict)}
    known = {key for other in _commands(root) for key in _keys(other)}
    own, defaults = _keys(context.command), {}
    for key, value in (config | tables.get(command, {})).items():
        spelt = key.replace("_", "-")
        if spelt not in known:
            raise InputError(f'{path}: "{key}" is not an option. Keys are spelt as the flags are.')
        if parameter := own.get(spelt):
            defaults[parameter.name] = _as_typed(value, parameter.multiple or parameter.nargs == -1)
    context.default_map = defaults


def _commands(command: Any) -> Iterator[Any]:
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from _commands(child)


def _keys(command: Any) -> dict[str, Any]:
    return {flag.lstrip("-"): parameter for parameter in command.params for flag in parameter.opts}


def _as_typed(value: Any, repeatable: bool) -> Any:
    """The value as it would be written on the command line."""
    if isinstance(value, dict):
        value = [
            f"{key}={item}"
            for key, items in value.items()
            for item in (items if isinstance(items, list) else [items])
        ]
    if isinstance(value, bool):
        return value
    texts = [str(item) for item in value] if isinstance(value, list) else [str(value)]
    return texts if repeatable else ",".join(texts)
