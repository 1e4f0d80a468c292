"""What `compile` finds out about each dimension, whether it is a range or fixed."""

import json

import onnx
import pytest

from small_model import model

pytest_plugins = ["user"]

CENTRED = {
    "dims": {"rows": 2, "width": 3},
    "inputs": [{"name": "x", "dtype": "f32", "shape": ["rows", "width"]}],
    "nodes": [
        {"name": "mean", "op": "mean", "inputs": ["x"], "axes": [0]},
        {"name": "y", "op": "sub", "inputs": ["x", "mean"]},
    ],
    "outputs": ["y"],
}


def independent(user, flags="", source="graph.json"):
    """Returns the entries, and the compile's warnings."""
    user(f"compile {source} -o bundle --target host {flags}")
    warnings = user.messages
    return json.loads(user("inspect bundle --json"))["independent"], warnings


def save_onnx(text):
    header = '<ir_version: 8, opset_import: ["": 18]>'
    onnx.save(onnx.parser.parse_model(header + text), "model.onnx")


@pytest.mark.parametrize("flags", ["", "--dim rows=1..8", "--dim rows=1,8 --dim width=1..4"])
def test_a_mixed_batch_is_named_once(user, flags):
    user.write("graph.json", CENTRED)
    entries, warnings = independent(user, flags)
    assert entries == {"rows": "mean", "width": True}
    assert warnings.count('the node "mean" mixes the slices along "rows"') == 1
    text = user("inspect bundle")
    assert '"width" the slices are independent' in text
    assert 'because of "mean": it reduces over all slices' in text


def test_no_warning_if_no_row_is_spoilt(user):
    user.write("graph.json", CENTRED)
    expected = ({"rows": "mean", "width": True}, "")
    assert independent(user, "--dim rows=1") == expected
    assert independent(user, "--output mean") == expected


def test_taps_do_not_count(user):
    user.write("graph.json", CENTRED | {"outputs": ["x"]})
    assert independent(user, "--dim rows=1..8 --tap y") == ({"rows": True, "width": True}, "")


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--shape x=4,6", ["rows"]),
        ("--dim x.0=4", ["rows", "x.0"]),
        ("--shape x=batch,6 --dim batch=4", ["rows", "batch"]),
    ],
)
def test_flags_that_set_a_size_do_not_hide_it(user, flags, names):
    assert independent(user, flags) == (dict.fromkeys(names, True), "")


def test_a_graph_s_limits_are_kept(user):
    user.write("graph.json", model() | {"dims": {"rows": {"default": 4, "min": 3, "max": 4}}})
    assert independent(user) == ({"rows": True}, "")


def test_a_node_that_refuses_a_range_hides_only_that_dimension(user):
    step = {"start": [0, 0], "stop": ["rows", 6], "step": [1, "stride"]}
    graph = model() | {"dims": {"rows": 2, "stride": 2}, "outputs": ["few"]}
    graph["nodes"].append({"name": "few", "op": "slice", "inputs": ["y"]} | step)
    user.write("graph.json", graph)
    assert independent(user) == ({"rows": True, "stride": "few"}, "")
    assert "cannot see through" in user("inspect bundle")


def test_a_size_of_one_that_broadcasts_is_not_taken_for_a_batch(user):
    shapes = {"a": "m", "b": "n"}
    graph = {
        "inputs": [{"name": k, "dtype": "f32", "shape": [v]} for k, v in shapes.items()],
        "nodes": [{"name": "y", "op": "add", "inputs": ["a", "b"]}],
        "outputs": ["y"],
    }
    user.write("graph.json", graph)
    assert independent(user, "--dim m=1 --dim n=4") == ({"m": "y", "n": True}, "")


def test_nor_is_one_that_broadcasts_inside_a_loop(user):
    shapes = {"x": "n", "a": "m"}
    step = {"name": "b", "op": "add", "inputs": ["s", "a"]}
    loop = {"name": "y", "op": "scan", "inputs": ["x", "a"], "body": "step"}
    graph = {
        "inputs": [{"name": k, "dtype": "f32", "shape": [v]} for k, v in shapes.items()],
        "functions": {"step": {"inputs": ["s", "a"], "nodes": [step], "outputs": ["b"]}},
        "nodes": [loop | {"carried": 1, "scanned": 0, "length": 3}],
        "outputs": ["y"],
    }
    user.write("graph.json", graph)
    assert independent(user, "--dim m=1 --dim n=4") == ({"m": "y", "n": True}, "")


@pytest.mark.parametrize("flags", ["--dim batch=1..8", "--dim batch=4"])
def test_an_onnx_node_is_named_with_its_op(user, flags):
    save_onnx("""quantized (float[batch, 4] x) => (float[batch, 4] y) {
        [squash] q, scale, zero = DynamicQuantizeLinear(x)
        y = DequantizeLinear(q, scale, zero) }""")
    entries, warnings = independent(user, flags, "model.onnx")
    assert entries == {"batch": "squash (DynamicQuantizeLinear)"}
    assert "DynamicQuantizeLinear" in warnings


def test_an_unrolled_onnx_node_hides_only_its_steps(user):
    save_onnx("""recurrent (float[seq, batch, 2] x, float[1, 3, 2] w, float[1, 3, 3] r)
                        => (float[seq, 1, batch, 3] y) {
        [steps] y = RNN<hidden_size = 3>(x, w, r) }""")
    entries = independent(user, "--dim seq=3 --dim batch=2", "model.onnx")
    assert entries == ({"batch": True, "seq": "steps (RNN)"}, "")


def test_a_fixed_size_does_not_hide_a_branch_for_a_lone_row(user):
    save_onnx("""branching (float[batch, 3] x) => (float[batch, 3] y) <int64[1] one = {1}> {
        rows = Shape<end = 1>(x)
        alone = Equal(rows, one)
        [choice] y = If(alone) <then_branch = a () => (p) { p = Neg(x) },
                                else_branch = b () => (q) { q = Abs(x) }> }""")
    assert independent(user, "--dim batch=8", "model.onnx") == ({"batch": "choice (If)"}, "")
