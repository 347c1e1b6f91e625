"""Reading a TOML file that the user wrote."""

import tomllib
from importlib.resources.abc import Traversable
from typing import Any

from turnscope.errors import InputError


def read_toml(file: Traversable, if_absent: str = "") -> dict[str, Any]:
    """`if_absent` is the remedy where the file cannot be opened."""
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        message = f"{file}: cannot be opened: {error.strerror}. {if_absent}"
    except UnicodeDecodeError:
        message = f"{file}: is not UTF-8. Save it in that encoding."
    except tomllib.TOMLDecodeError as error:
        hint = "Put a pattern or a path in 'single quotes'." if "scape" in str(error) else ""
        message = f"{file}: not valid TOML: {error}. {hint}"
    raise InputError(message.rstrip())
