"""ONNX's integers of 2 and 4 bits."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from quantized_cases import INT4, Draws, nbits, node, stored

from driver import bits, detc, evaluate, outputs_of
from models import model_of, refusal, refusal_of
from node_cases import NARROW


def saved(model, folder, **options):
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


@pytest.mark.parametrize("dtype", NARROW)
def test_each_kind_of_storage_is_read(dtype, tmp_path):
    # The large one is deferred, and its rows do not start on bytes.
    small, large = Draws().codes(dtype, 3, 3), Draws().codes(dtype, 131, 133)
    model = model_of("() => (a, b, c) { b = Transpose(w) }", 25, w=large)
    listed = helper.make_tensor("a", stored(small).data_type, small.shape, small.ravel())
    assert listed.int32_data
    model.graph.initializer.append(listed)
    model.graph.node.append(helper.make_node("Constant", [], ["c"], value=stored(small)))
    arrays = {"a": small, "b": large.T, "c": small}
    expected = bits({name: array.astype(NARROW[dtype]) for name, array in arrays.items()})
    assert bits(evaluate(model, {})) == expected
    path = saved(model, tmp_path, save_as_external_data=True)
    assert bits(outputs_of("eval", path, {})) == expected


def test_a_tensor_of_the_wrong_length_is_refused():
    model = model_of("() => (y) { y = Identity(w) }", 25, w=Draws().codes(INT4, 5))
    model.graph.initializer[0].raw_data = bytes(5)
    assert 'the tensor "w": it has 5 bytes, and u8[3] takes 3' in refusal_of(model)


def test_inputs_and_outputs_have_a_byte_for_each_element():
    model = model_of("(int4[3] x) => (uint4[3] y, int4[3] x) { y = BitCast<to=21>(x) }", 26)
    x = np.array([-8, -1, 7], "i1")
    assert bits(evaluate(model, {"x": x})) == bits({"x": x, "y": np.array([8, 15, 7], "u1")})
    message = refusal(evaluate, model, {"x": np.array([0, 8, 0], "i1")})
    assert "[-8, 8)" in message
    assert "8 is outside the input's range [-8, 8)" in refusal_of(model, "--fix", "x=8")
    assert evaluate(model, {}, "--random-inputs", 1)["y"].max() < 16


@pytest.mark.parametrize(
    "body",
    [
        "z = Identity(zero)",
        "a = Unsqueeze(zero, axes) b = Transpose(a) z = Squeeze(b)",
        "a = Cast<to=3>(zero) z = CastLike(a, zero)",
        """z = If(flag) <then_branch = t () => (a) { a = Identity(zero) },
                         else_branch = e () => (b) { b = Cast<to=22>(flag) }>""",
        """z = Loop(count, , zero) <body = b (int64 i, bool go, s) => (go2, s2) {
               go2 = Identity(go) zero2 = Cast<to=1>(s) s2 = CastLike(zero2, s) }>""",
    ],
)
def test_the_type_of_a_zero_point_survives(body):
    text = f"(float[2] x, bool flag) => (int4[2] y) {{ {body} y = QuantizeLinear(x, one, z) }}"
    constants = {"zero": np.array(1, INT4), "one": np.float32(1), "axes": np.array([0])}
    model = model_of(text, 25, count=np.array(9), **constants)
    y = evaluate(model, {"x": np.array([-99, 99], "f4"), "flag": np.array(False)})["y"]
    assert y.tolist() == [-8, 7]


def test_a_cast_to_bytes_ends_the_type():
    text = "(float x) => (int8 y) { z = Cast<to=3>(zero) y = QuantizeLinear(x, one, z) }"
    model = model_of(text, 25, zero=np.array(1, INT4), one=np.float32(1))
    assert evaluate(model, {"x": np.float32(99)})["y"] == 100


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(int4[2] x) => (y) { y = Add(x, x) }", "it takes no int4"),
        (
            "(int4[2] x, int8[2] z) => (y) { y = Concat<axis=0>(x, z) }",
            "it joins int4 with another",
        ),
        ("(uint2[2] x) => (y) { y = BitCast<to=2>(x) }", "equal widths, and has uint2 and u8"),
        (
            "(int8[2] x) => (int4[2] y) { y = Identity(x) }",
            "declared as int4, and computed as i8[2]",
        ),
        (
            "(float[2,2] x) => (y) { y = EyeLike<dtype=22>(x) }",
            "cannot compute in integers of 4 bits",
        ),
    ],
)
def test_what_would_leave_the_type_is_refused(text, message):
    assert message in refusal_of(model_of(text, 26))


def test_an_imported_graph_keeps_its_weights_packed(tmp_path):
    draw = Draws()
    inputs, attributes = nbits(draw, depth=256, columns=256, zeros="packed", accuracy_level=4)
    model, values = node("MatMulNBits", *inputs, **attributes)
    tail = model_of(
        "() => (y) { w = DequantizeLinear<axis=0, block_size=32>(q, s) y = MatMul(out0, w) }",
        q=draw.codes(INT4, 256, 129),
        s=draw.scales(8, 129),
    )
    model.graph.MergeFrom(tail.graph)
    source, graph = saved(model, tmp_path), tmp_path / "graph.json"
    detc("import", source, "-o", graph)
    dtypes = {each["name"]: each["dtype"] for each in json.loads(graph.read_text())["constants"]}
    assert (dtypes["in1"], dtypes["q"]) == ("u4", "i4")
    assert (tmp_path / "graph.weights.safetensors").stat().st_size < 1.02 * source.stat().st_size
    for flags in [], ["--weights-only"]:
        expected = outputs_of("eval", source, values, *flags)
        assert bits(outputs_of("eval", graph, values, *flags)) == bits(expected)
