"""Choosing a model's layers, against the `onnx` package."""

import onnx
import pytest

from turnscope.learning.graph import with_layers


def model_of(layers):
    make = onnx.helper
    nodes = [
        make.make_node("Add", [f"in{n}", f"{n}.LayerNorm.bias"], [f"{'long' * 40}{n}"], alpha=0.5)
        for n in range(layers)
    ]
    output = make.make_tensor_value_info("last", onnx.TensorProto.FLOAT, [1])
    return make.make_model(make.make_graph(nodes, "encoder", [], [output]))


def test_an_inner_layer_becomes_an_output():
    model = model_of(7)
    content, names = with_layers(model.SerializeToString())
    assert names == [f"{'long' * 40}4", "last"]
    model.graph.output.add().name = names[0]
    assert onnx.load_from_string(content) == model


def test_a_model_of_one_layer_is_left_as_it_is():
    content = model_of(1).SerializeToString()
    assert with_layers(content) == (content, ["last"])


@pytest.mark.parametrize("content", [b"", b"cut off", b"\x3a\xff\xff"])
def test_other_bytes_are_refused(content):
    with pytest.raises(ValueError, match="the file"):
        with_layers(content)
