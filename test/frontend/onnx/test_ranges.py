"""Open dimensions: how inputs name them, what is refused, and what an import keeps."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from driver import bits, detc, evaluate, outputs_of
from models import floats, refusal
from ranged import ops
from test_models import in_own_folder  # noqa: F401


def compiled(model, *flags):
    onnx.save(model, "model.onnx")
    return detc("compile", "model.onnx", "-o", "bundle", "--target", "host", *flags)


def imported(model, *flags):
    """The graph, and the messages."""
    onnx.save(model, "model.onnx")
    messages = detc("import", "model.onnx", "-o", "graph.json", *flags)
    return json.loads(Path("graph.json").read_text()), messages


def with_a_mask(length):
    model = ops(
        "float[past] old, float[seq] new, float[total] mask",
        "all = Concat<axis = 0>(old, new) y = Mul(all, mask)",
    )
    model.graph.input[2].type.tensor_type.shape.dim[0].dim_param = length
    return model


STEP = {"old": floats(3), "new": floats(2), "mask": floats(5)}
STEP_BITS = bits({"y": np.concatenate([STEP["old"], STEP["new"]]) * STEP["mask"]})


@pytest.mark.parametrize(
    "length, flags",
    [
        ("past + seq", []),
        ("total", ["--dim=total=1..20"]),
        ("total", ["--dim=mask.0=1..20"]),
        ("total", ["--shape=mask=past+seq"]),
        ("past + 1", ["--shape=mask=past+seq"]),
        ("past + seq", ["--dim=past + seq=1..20"]),
    ],
)
def test_the_ways_to_size_an_axis(length, flags):
    compiled(with_a_mask(length), "--dim=past=0..9", "--dim=seq=1..9", *flags)
    assert bits(outputs_of("run", "bundle", STEP)) == STEP_BITS


@pytest.mark.parametrize("flags", [[], ["--dim=past=3"], ["--dim=past=0..9"]])
def test_eval_believes_the_files_over_an_exporter_s_formula(flags):
    assert bits(evaluate(with_a_mask("past + 1"), STEP, *flags)) == STEP_BITS


def test_a_run_at_sizes_that_do_not_agree_is_refused():
    compiled(with_a_mask("total"), "--dim=past=0..9", "--dim=seq=1..9", "--dim=total=1..20")
    assert '"y"' in refusal(outputs_of, "run", "bundle", STEP | {"mask": floats(6)})


# The branches differ in rank, and so does the state from turn to turn.
BRANCHES = """count = Size(x) one = Equal(count, i1)
    y = If(one) <then_branch = a () => (p) { p = Squeeze(x, v0) },
                 else_branch = b () => (q) { q = Abs(x) }>"""
LOOP = """count = Size(x)
    y = Loop(count, "", x) <body = turn (i, go, a) => (go, b) { b = Unsqueeze(a, v0) }>"""


@pytest.mark.parametrize(
    "op, body",
    [
        ("If", BRANCHES),
        ("Loop", LOOP),
        ("Squeeze", "y = Squeeze(x)"),
        ("Slice", "step = Shape(x) y = Slice(x, v0, v5, v0, step)"),
        (
            "ConstantOfShape",
            """a = Shape(x) b = Cast<to = 1>(a) c = Sqrt(b) d = Cast<to = 7>(c)
            y = ConstantOfShape(d)""",
        ),
    ],
    ids=lambda text: text if text.isalpha() else "",
)
def test_what_cannot_be_a_range_is_refused_by_node(op, body):
    message = refusal(compiled, ops("float[n] x", body), "--dim=n=1..4")
    assert f'"y" ({op})' in message and "--dim n=1,4" in message


def test_a_zero_that_reshape_would_read_otherwise_is_refused_at_that_size():
    body = """n = Shape<start = 1>(x) shape = Concat<axis = 0>(n, v3) y = Reshape(x, shape)"""
    compiled(ops("float[3, n] x", body), "--dim=n=0..4")
    assert outputs_of("run", "bundle", {"x": floats(3, 2)})["y"].shape == (2, 3)
    assert "is 0" in refusal(outputs_of, "run", "bundle", {"x": floats(3, 0)})


def test_a_size_that_a_float_would_round_is_refused_at_that_size():
    body = """n = Shape(x) half = Cast<to = 10>(n) back = Cast<to = 7>(half)
        y = ConstantOfShape(back)"""
    compiled(ops("bool[n] x", body), "--dim=n=0..3000")
    assert outputs_of("run", "bundle", {"x": np.zeros(2048, "?")})["y"].shape == (2048,)
    assert "would round" in refusal(outputs_of, "run", "bundle", {"x": np.zeros(2049, "?")})


def test_positions_are_checked_only_if_they_can_pass_the_table():
    body = "count = Size(x) places = Range(i0, count, i1) y = Gather(table, places)"
    model = ops("float[n] x", body, table=floats(4))
    assert "check_range" not in json.dumps(imported(model, "--dim=n=1..4")[0])
    compiled(model, "--dim=n=1..5")
    assert outputs_of("run", "bundle", {"x": floats(4)})["y"].shape == (4,)
    assert "outside its range" in refusal(outputs_of, "run", "bundle", {"x": floats(5)})


def test_the_fixed_axes_of_a_ranged_shape_stay_constants():
    body = """shape = Shape(x) depth = Gather(shape, i1) real = Cast<to = 1>(depth)
        root = Sqrt(real) y = Div(x, root)"""
    graph, _ = imported(ops("float[n, 4] x", body))
    assert "size" not in [node["op"] for node in graph["nodes"]]


# detc import


def test_an_imported_graph_takes_a_size_a_list_or_a_range():
    graph, messages = imported(with_a_mask("past + seq"), "--dim=seq=2")
    assert (graph["dims"], messages) == ({"past": {}, "seq": 2}, "")
    for past in ("3", "1,3", "0..9"):
        detc("compile", "graph.json", "-o", "bundle", "--target=host", f"--dim=past={past}")
        assert bits(outputs_of("run", "bundle", STEP)) == STEP_BITS


def test_an_import_records_what_the_model_needs():
    body = """n = Shape(x) part = Slice(table, v0, n) sum = Add(x, part)
        y = Mul(sum, other) yend = Gather(x, i2)"""
    graph, _ = imported(ops("float[n] x, float[m] other", body, table=floats(20)), "--dim=m=1..50")
    assert graph["dims"] == {"m": {"min": 1, "max": 50}, "n": {"min": 3, "max": 20}}
    assert [(each["holds"], each["node"]) for each in graph["requires"]] == [("m == n", "y")]


def test_an_import_takes_the_branch_of_the_default():
    model = ops("float[n] x", BRANCHES)
    graph, messages = imported(model, "--dim=n=1")
    assert graph["inputs"][0]["shape"] == [1] and '"n" is fixed at 1' in messages
    graph, messages = imported(model, "--dim=n=5")
    assert graph["inputs"][0]["shape"] == ["n"] and messages == ""
    inputs = {"x": floats(3)}
    assert bits(outputs_of("eval", "graph.json", inputs)) == bits(evaluate(model, inputs))
    assert "condition" in refusal(outputs_of, "eval", "graph.json", {"x": floats(1)})


def test_an_import_fixes_only_the_dimension_that_cannot_stay_open():
    model = ops("float[n] x, float[m] other", LOOP + " yother = Neg(other)")
    graph, messages = imported(model, "--dim=n=2", "--dim=m=3")
    assert [port["shape"] for port in graph["inputs"]] == [[2], ["m"]]
    assert '"n" is fixed at 2' in messages and "(Loop)" in messages and '"m"' not in messages
    assert "--dim NAME=N" in refusal(imported, model)


def test_defaults_that_broadcast_are_kept():
    model = ops("float[n] x, float[m] other", "y = Add(x, other)")
    _, messages = imported(model, "--dim=n=1", "--dim=m=4")
    assert '"n" is fixed at 1' in messages
    inputs = {"x": floats(1), "other": floats(7)}
    assert bits(outputs_of("eval", "graph.json", inputs)) == bits(evaluate(model, inputs))


def test_names_that_look_like_formulas():
    model = ops("float[a] x, float[b] twice", "y = Concat<axis = 0>(x, twice)")
    for port, text in zip(model.graph.input, ["batch-size", "2*s0"], strict=True):
        port.type.tensor_type.shape.dim[0].dim_param = text
    assert list(imported(model)[0]["dims"]) == ["batch-size", "s0"]
    inputs = {"x": floats(3), "twice": floats(4)}
    assert outputs_of("eval", "graph.json", inputs, "--dim=s0=2")["y"].shape == (7,)


def test_the_end_of_a_range_of_values_keeps_its_name():
    model = ops("float[n] x, int64[2] places", "y = Gather(x, places)")
    graph, _ = imported(model, "--range=places=0,n", "--dim=n=4")
    assert graph["inputs"][1]["range"] == [0, "n"]
