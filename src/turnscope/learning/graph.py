"""Choosing the layers to read from an ONNX model.

This needs a few names from the file, and the `onnx` package takes longer to import than a small
scan takes to run. The numbers below are those of the fields in ONNX's Protocol Buffers messages.
"""

import re
from collections.abc import Iterator

_GRAPH = 7  # of a model
_NODE, _GRAPH_OUTPUT = 1, 12  # of a graph
_INPUT, _OUTPUT = 1, 2  # of a node
_NAME = 1  # of a graph's output
_VARINT, _SIZED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}  # how a field is written
_NORMALISATION = re.compile(rb"(LayerNorm|layer_norm)\.bias$")


def with_layers(model: bytes) -> tuple[bytes, list[str]]:
    """The model with two outputs, and their names: two thirds of the way up, and the last layer.

    The last layer is trained to keep a sentence's topic. Its tone survives better lower down.
    """
    graph = _first(memoryview(model), _GRAPH)
    last = str(_first(_first(graph, _GRAPH_OUTPUT), _NAME), "utf-8")
    normalised = [
        bytes(_first(node, _OUTPUT))
        for node in _fields(graph, _NODE)
        if any(map(_NORMALISATION.search, _fields(node, _INPUT)))
    ]
    if len(normalised) < 2:
        return model, [last]
    inner = normalised[2 * (len(normalised) - 1) // 3]
    # A field that comes twice is merged, so this adds to the graph's outputs.
    addition = _field(_GRAPH, _field(_GRAPH_OUTPUT, _field(_NAME, inner)))
    return model + addition, [inner.decode(), last]


def _first(message: memoryview, number: int) -> memoryview:
    for value in _fields(message, number):
        return value
    raise ValueError("the file holds no graph with an output")


def _fields(message: memoryview, number: int) -> Iterator[memoryview]:
    """The texts or messages that stand under this number."""
    at = 0
    while at < len(message):
        tag, at = _number(message, at)
        if (form := tag & 7) in _FIXED_SIZES:
            at += _FIXED_SIZES[form]
        elif form == _VARINT:
            _, at = _number(message, at)
        elif form == _SIZED:
            size, start = _number(message, at)
            at = start + size
            if tag >> 3 == number:
                yield message[start:at]
        else:
            raise ValueError("the file is no ONNX model")


def _number(message: memoryview, start: int) -> tuple[int, int]:
    value = 0
    for n, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * n
        if byte < 0x80:
            return value, start + n + 1
    raise ValueError("the file is damaged or cut short")


def _field(number: int, content: bytes) -> bytes:
    size, head = len(content), [number << 3 | _SIZED]
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + content
