"""Options, each declared once with its default, help and limits.

The flags, the library's keywords, the config file, the manifest and the docs all follow from a
subclass of `Options`. `--help` reads these classes, so their modules import nothing heavy.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from inspect import get_annotations
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

from turnscope.errors import InputError

StrPath = str | os.PathLike[str]
# How a flag takes several values: "a,b" or repeated; only repeated; or repeated KEY=VALUE.
Several = Literal["names", "repeated", "pairs"]


@dataclass(frozen=True)
class Declared:
    """All that `option` is told. The name, type and heading come from its place in a class."""

    default: Any
    help: str
    metavar: str | None = None
    choices: Sequence[str] = ()
    least: float | None = None
    above: float | None = None
    most: float | None = None
    several: Several | None = None
    parse: Callable[[Any], Any] | None = None  # from what the user gave to what the field holds
    flags: Sequence[str] | None = None  # where they do not follow from the name; () for no flag
    needs: str | None = None  # another flag, without which this flag is a mistake
    positional: bool = False  # the library also takes it without its name
    recorded: bool = True  # False for secrets, and for what cannot change a result
    heading: str | None = None


def option(default: Any, help: str, metavar: str | None = None, **more: Any) -> Any:
    """A field of an `Options` class. `more` are the further fields of `Declared`."""
    declared = Declared(default, help, metavar, **more)
    metadata = {"option": declared}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata, kw_only=not declared.positional)


@dataclass(frozen=True)
class Option:
    name: str
    type: Any
    heading: str  # in --help
    declared: Declared

    @property
    def flags(self) -> Sequence[str]:
        if self.declared.flags is not None:
            return self.declared.flags
        return [flag(f"no_{self.name}" if self.declared.default is True else self.name)]

    @property
    def number(self) -> type | None:
        """int or float, if it takes nothing else."""
        return next((kind for kind in (int, float) if self.type in (kind, kind | None)), None)

    @property
    def help(self) -> str:
        default = self.declared.default
        if isinstance(default, tuple):
            default = ",".join(map(str, default))
        is_shown = type(default) in (int, float, str) and default != ""
        return self.declared.help + (f" Default: {default}." if is_shown else "")

    def settle(self, value: Any) -> Any:
        """The value as the field holds it, once it is known to be within the limits."""
        declared, name = self.declared, self.flags[-1] if self.flags else flag(self.name)
        if value is None and (value := declared.default) is None:
            return None
        if declared.parse:
            value = declared.parse(value)
        elif declared.several == "names":
            value = split_names(value)
        if declared.choices:
            choice(name, value, declared.choices)
        if self.number:
            value = _as_number(name, value, self.number)
            _check_range(name, value, declared)
        return value


@dataclass(frozen=True)
class Options:
    """A group of options. `None` stands for a field's default."""

    heading: ClassVar[str] = "Options"

    def __post_init__(self) -> None:
        for each in declared_in(type(self)):
            object.__setattr__(self, each.name, each.settle(getattr(self, each.name)))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From a call's keywords, of which it takes its own."""
        own = (each.name for each in fields(cls))
        return cls(**{name: given[name] for name in own if given.get(name) is not None})

    def changed(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        values = ((each, getattr(self, each.name)) for each in declared_in(type(self)))
        return {each.name: v for each, v in values if not _is_default(v, each.declared.default)}

    def recorded(self) -> dict[str, Any]:
        """The options that shape the results, for the manifest."""
        shaping = (each for each in declared_in(type(self)) if each.declared.recorded)
        return {each.name: getattr(self, each.name) for each in shaping}


def declared_in(kind: type[Options]) -> Iterator[Option]:
    for each in fields(kind):
        if declared := each.metadata.get("option"):
            home: Any = next(base for base in kind.__mro__ if each.name in get_annotations(base))
            yield Option(each.name, each.type, declared.heading or home.heading, declared)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f'"{value}" is not valid for {name}. Use one of: {", ".join(choices)}.')


def split_names(names: str | Iterable[object]) -> tuple[str, ...]:
    """A list, or a text with commas, as its distinct names."""
    listed = names.split(",") if isinstance(names, str) else map(str, names)
    return tuple(dict.fromkeys(filter(None, map(str.strip, listed))))


def each_of(value: Any) -> tuple[Any, ...]:
    """One thing, or a list of them, as a tuple."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and bool(value == default))


def _as_number(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, Real):
        raise InputError(f"{name} takes a number, not {value!r}.")
    if kind is int and not (isinstance(value, Integral) or float(value).is_integer()):
        raise InputError(f"{name} takes a whole number, not {value!r}.")
    return kind(value)


def _check_range(name: str, value: float, declared: Declared) -> None:
    least, above, most = declared.least, declared.above, declared.most
    limits = {}  # each in words, and whether it holds; NaN passes none
    if least is not None:
        limits[f"at least {least:,}"] = value >= least
    if above is not None:
        limits[f"above {above:,}"] = value > above
    if most is not None:
        limits[f"at most {most:,}"] = value <= most
    if not all(limits.values()):
        raise InputError(f"{name} must be {' and '.join(limits)}.")
