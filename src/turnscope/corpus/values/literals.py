"""Cells that hold a list or an object, as JSON or as Python and NumPy print them."""

import ast
import json
import re
import threading
import warnings
from typing import Any

import numpy as np
import orjson

# A string is matched whole, so that nothing inside it is rewritten.
_TOKEN = re.compile(
    r"""(?P<closed>'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|[\]})]|\bNone\b)
        (?P<gap>\s++(?=['"\[{]|array\(|None))?
      | (?P<wrapper>\b(?:array|np\.\w{1,12}|Timestamp)(?=\()|,\s*+(?:dtype|tz)=[^()]{1,40}+(?=\)))
      | datetime\.datetime\((?P<moment>[\d, ]{8,40}+)(?:tzinfo=[^()]{0,40}(?:UTC|utc)[^()]{0,2})?\)
      | (?P<missing>\b(?:nan|NaT)\b|<NA>)
      | (?P<elided>\.\.\.)""",
    re.VERBOSE | re.DOTALL,
)
_AS_THEY_ARE = frozenset((dict, list, type(None)))
_PARSING = threading.Lock()  # Python 3.11's parser shares a counter between threads


def parse_nested(text: str) -> Any:
    """Raises ValueError; never runs the text."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        pass
    literal = _TOKEN.sub(_plain, text.strip())
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):  # of odd escapes in the text
            return ast.literal_eval(literal)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        raise ValueError("the cell holds neither JSON nor a Python literal") from None


def parsed(value: Any) -> Any:
    """A nested value, whether it is stored as such or as text."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            value = parse_nested(value)
        except ValueError:
            return value
    return list(value) if isinstance(value, (np.ndarray, tuple)) else value


def _plain(token: re.Match[str]) -> str:
    if token["closed"]:
        # NumPy prints no commas, and Python would read ['a' 'b'] as one string.
        return token["closed"] + ("," if token["gap"] else "")
    if token["elided"]:
        raise ValueError('the cell was saved with "..." in place of some of its items')
    if token["moment"]:
        parts = [int(part) for part in re.findall(r"\d+", token["moment"])] + [0] * 7
        return "'{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}'".format(*parts)
    return "None" if token["missing"] else ""
