"""Sizes that come from values, and their bounds."""

import json

import numpy as np
import onnxruntime
import pytest

from driver import bits, detc, evaluate, outputs_of
from models import advised, floats, refusal
from ranged import ops

HUGE = 2**63 - 1


def ints(*values):
    return np.array(values)


def answers(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in model.graph.output]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_right(model, *points, flags=()):
    for inputs in points:
        assert bits(evaluate(model, inputs, *flags)) == bits(answers(model, inputs)), inputs


@pytest.fixture
def measures(tmp_path):
    """The `measure` nodes of a model's imported graph."""

    def imported(model, *flags):
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        assert detc("import", tmp_path / "m.onnx", "-o", tmp_path / "g.json", *flags) == ""
        nodes = json.loads((tmp_path / "g.json").read_text())["nodes"]
        return [node for node in nodes if node["op"] == "measure"]

    return imported


def test_slices_clamp_as_onnx_says():
    places = [-HUGE - 1, -5, -1, 0, 2, 2**40]
    pairs = [(start, end) for start in places for end in places]
    body = " ".join(
        f"s{i} = Slice(s, k{i}, k{i + 1}) e{i} = Slice(e, k{i}, k{i + 1})"
        f" ya{i} = Slice(x, s{i}, e{i}) yb{i} = Slice(x, s{i}, e{i}, v0, m2)"
        f" yc{i} = Slice(x, s{i}, e{i}, v0, step)"
        for i in range(len(pairs))
    )
    keys = {f"k{i}": ints(i) for i in range(len(pairs) + 1)}
    model = ops("float[5, 2] x, int64[36] s, int64[36] e, int64[1] step", body, **keys)
    starts, ends = np.array(pairs).T.copy()
    given = {"x": floats(5, 2), "s": starts, "e": ends}
    assert_right(model, *({**given, "step": ints(step)} for step in (3, -1)))
    assert "got the value 0" in refusal(evaluate, model, {**given, "step": ints(0)})


WINDOW = ops("float[8, 2] x, int64[1] p", "end = Add(p, v3) y = Slice(x, p, end)")


def test_a_window_is_bounded_by_its_width(measures):
    assert [node["max"] for node in measures(WINDOW)] == [3]
    assert_right(WINDOW, *({"x": floats(8, 2), "p": ints(p)} for p in (0, 6, 9, -2, -5)))


def test_a_window_that_always_fits_is_not_measured(measures):
    assert measures(WINDOW, "--range", "p=0,6") == []
    assert len(measures(WINDOW, "--range", "p=0,7")) == 1
    assert_right(WINDOW, {"x": floats(8, 2), "p": ints(5)}, flags=["--range", "p=0,6"])


def test_an_element_is_measured_once(measures):
    model = ops(
        "float[b, 2] x, int64 n",
        """y1 = Range(i0, n, i1)  one = Unsqueeze(n, v0)  sizes = Shape(x)
        shape = Concat<axis=0>(one, sizes)  y2 = Expand(x, shape)
        twice = Mul(one, v2)  more = Add(twice, v1)  y3 = ConstantOfShape(more)
        y4 = Tile(v5, one)""",
    )
    assert [node.get("max") for node in measures(model)] == [None]
    points = [{"x": floats(3, 2), "n": np.array(n)} for n in (0, 1, 4)]
    assert_right(model, *points, flags=["--bound", "y3=9"])
    negative = {**points[0], "n": np.array(-1)}
    assert "must be at least 0" in refusal(evaluate, model, negative, "--bound", "y1=4")


@pytest.mark.parametrize(
    ("steps", "most"),
    [
        ("m = Less(x, zero) c = Cast<to=7>(m) n = ReduceSum<keepdims=0>(c)", 6),
        ("m = Less(x, zero) c = Cast<to=1>(m) s = ReduceSum<keepdims=0>(c) n = Cast<to=7>(s)", 6),
        ("n = ArgMax<keepdims=0>(x)", 5),
        ('s = ReduceSum<keepdims=0>(x) c = Clip(s, "", ten) n = Cast<to=7>(c)', 10),
        ('s = ReduceSum<keepdims=0>(x) c = Cast<to=7>(s) n = Clip(c, "", i5)', 5),
        ("s = ReduceSum<keepdims=0>(x) c = Clip(s, zero, ten) n = Cast<to=7>(c)", 10),
        ("s = ReduceSum<keepdims=0>(x) c = Cast<to=7>(s) n = Min(c, i3)", 3),
        ("s = ReduceSum<keepdims=0>(x) c = Cast<to=2>(s) n = Cast<to=7>(c)", 255),
        ("s = ArgMax<keepdims=0>(x) c = Mul(s, i3) n = Add(c, i1)", 5),
        ("s = ReduceSum<keepdims=0>(x) c = Cast<to=6>(s) d = Clip(c) n = Cast<to=7>(d)", None),
    ],
)
def test_bounds_follow_from_the_graph(measures, steps, most):
    reals = {"zero": np.array(0, "f4"), "ten": np.array(10, "f4")}
    model = ops("float[6] x", f"{steps} y = Range(i0, n, i1)", **reals)
    assert [node.get("max") for node in measures(model)] == [most]


def test_a_lower_end_follows_too(measures):
    body = "c = Clip(x, one) d = Cast<to=7>(c) s = CumSum(d, i0) n = Gather(s, i2)"
    model = ops("float[3] x", f"{body} y = Range(i0, n, i1)", one=np.array(1, "f4"))
    assert [node["min"] for node in measures(model)] == [1]


@pytest.mark.parametrize("kind", ["int64", "float"])
def test_ranges_of_three_values(kind):
    model = ops(f"{kind} a, {kind} b, {kind} c", "y = Range(a, b, c)")
    triples = [(1, 9, 3), (9, 1, -2), (4, 1, 1)]
    dtype = "f4" if kind == "float" else "i8"
    *points, endless = (
        {name: np.array(value, dtype) for name, value in zip("abc", triple, strict=True)}
        for triple in [*triples, (0, 1, 0)]
    )
    assert_right(model, *points, flags=["--bound", "y=4"])
    assert '"y" got the value 0' in refusal(evaluate, model, endless, "--bound", "y=4")


def test_a_narrow_dtype_may_wrap():
    model = ops("int64 n", "byte = Cast<to=2>(n) end = Cast<to=7>(byte) y = Range(i0, end, i1)")
    assert_right(model, {"n": np.array(259)})


def test_a_float_range_counts_as_a_constant_one_does():
    ends = {"a": np.array(0.7, "f4"), "b": np.array(2.7, "f4"), "c": np.array(1, "f4")}
    found = evaluate(ops("float a, float b, float c", "y = Range(a, b, c)"), ends, "--bound", "y=4")
    assert bits(found) == bits(evaluate(ops("", "y = Range(a, b, c)", **ends), {}))


def test_a_found_size_of_1_stretches_in_an_expand():
    model = ops(
        "float[4] x, int64[1] a, int64[1] b",
        "part = Slice(x, v0, a) y1 = Expand(part, b) y2 = Expand(part, v3)",
    )
    flags = ["--bound", "y1=4"]
    points = [{"x": floats(4), "a": ints(a), "b": ints(b)} for a, b in [(1, 2), (3, 1), (3, 3)]]
    assert_right(model, *points, flags=flags)
    assert "does not expand" in refusal(evaluate, model, {**points[1], "b": ints(2)}, *flags)


def test_data_that_cannot_change_an_axis_is_only_checked(measures):
    model = ops("float[4] x, int64[1] n", "y = Expand(x, n)")
    assert measures(model) == []
    assert_right(model, *({"x": floats(4), "n": ints(n)} for n in (1, 4)))
    assert "got the value 3" in refusal(evaluate, model, {"x": floats(4), "n": ints(3)})


def test_a_squeeze_keeps_an_axis_that_depends_on_data():
    model = ops("float[3] x", "found = NonZero(x) y = Squeeze(found)")
    assert_right(model, {"x": np.zeros(3, "f4")}, {"x": floats(3)})
    assert "would change the rank" in refusal(evaluate, model, {"x": np.array([0, 1, 0], "f4")})


def test_reshape_resolves_0_and_minus_1_in_data():
    model = ops("float[2, 6] x, int64[2] s", "y = Reshape(x, s)")
    x = floats(2, 6)
    assert_right(model, *({"x": x, "s": ints(*s)} for s in [(3, 4), (0, -1), (-1, 12)]))
    assert "cannot put 12 elements" in refusal(evaluate, model, {"x": x, "s": ints(5, -1)})
    assert "got the value -1" in refusal(evaluate, model, {"x": x, "s": ints(-1, -1)})


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
def test_pads_from_data(mode):
    model = ops("float[5] x, int64[2] pads", f'y = Pad<mode="{mode}">(x, pads)')
    points = ({"x": floats(5), "pads": ints(*pads)} for pads in [(2, 3), (-2, 1)])
    assert_right(model, *points, flags=["--bound", "y=10"])


def test_what_no_bound_can_mend_does_not_advise_one():
    model = ops("float[4] x, int64[1] k", "y, places = TopK(x, k)")
    message = refusal(evaluate, model, {"x": floats(4), "k": ints(5)})
    assert "got the value 5, which is outside its range [0, 5)" in message
    assert "--bound" not in message


UPSAMPLED = ops(
    "int64 n, int64[1] k",
    "steps = Range(i0, n, i1) y1 = Tile(steps, v3) odd = Mul(k, v2) y2 = Tile(v1, odd)",
)
FOUR = {"n": np.array(4), "k": ints(2)}


def test_the_refusal_names_every_missing_bound():
    model = ops("int64 n, int64[1] k", "y1 = Range(i0, n, i1) y2 = Tile(v1, k)")
    model.graph.node[0].output[0] = model.graph.output[0].name = "it's $HOME"
    flags = advised(refusal(evaluate, model, FOUR), 4)
    assert flags == ["--bound", "it's $HOME=4", "--bound", "y2=4"]
    assert_right(model, FOUR, flags=flags)
    assert advised(refusal(evaluate, UPSAMPLED, FOUR), 4)[1::2] == ["steps=4", "y2=4"]


def test_a_later_value_bounds_the_dimension(measures):
    flags = ["--bound", "y1=14", "--bound", "y2.0=5"]
    assert [node["max"] for node in measures(UPSAMPLED, *flags)] == [4, 2]
    message = refusal(evaluate, UPSAMPLED, {**FOUR, "n": np.array(5)}, *flags)
    assert "is 5, which passes its bound of 4" in message
    assert_right(UPSAMPLED, {**FOUR, "n": np.array(5)}, flags=flags + advised(message, 5))


def test_a_bound_on_a_sum_or_a_product_holds():
    model = ops(
        "int64 n, int64 m, float[b] x",
        "a = Range(i0, n, i1) c = Range(i0, m, i1) y1 = Concat<axis=0>(a, c)"
        " one = Unsqueeze(n, v0) y2 = Tile(x, one)",
    )
    flags = ["--bound", "y1=5"]
    given = {"n": np.array(3), "x": floats(2)}
    assert_right(model, {**given, "m": np.array(2)}, flags=flags)
    assert "bound of 5" in refusal(evaluate, model, {**given, "m": np.array(3)}, *flags)


def test_a_bound_tightens_a_natural_one():
    model = ops("float[6] x", "found = NonZero(x) y = Concat<axis=1>(found, found)")
    x = np.array([1, 0, 1, 1, 0, 0], "f4")
    assert_right(model, {"x": x}, flags=["--bound", "y=6"])
    assert "passes its bound of 2" in refusal(evaluate, model, {"x": x}, "--bound", "y=5")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("step=4", 'there is no value "step"; did you mean "steps"?'),
        ("steps.1=4", '"steps" has no axis 1 that depends on data'),
        ("odd=4", 'no axis of "odd" depends on data'),
        ("n=4", "--range limits the values of an input"),
    ],
)
def test_a_bound_on_nothing_is_refused(flag, words):
    assert words in refusal(evaluate, UPSAMPLED, FOUR, "--bound", flag)


@pytest.mark.parametrize(
    "steps", ["c = Min(n, far)", "z = Pad(n, pads) found = NonZero(z) c = Shape<start=1>(found)"]
)
def test_too_loose_a_bound_gets_the_advice(steps):
    body = f"{steps} shape = Concat<axis=0>(c, c, c) y = ConstantOfShape(shape)"
    model = ops("int64[1] n", body, far=ints(2**14), pads=ints(0, 2**14))
    message = refusal(evaluate, model, {"n": ints(2)})
    assert "too large" in message
    assert_right(model, {"n": ints(2)}, flags=advised(message, 2))


# What PyTorch's two exporters write for `x[mask] = z[mask]`.
MASKED = ops(
    "float[b, 3] x, float[b, 3] z",
    """mask = Less(x, zero)  found = NonZero(mask)  places = Transpose(found)
    values = GatherND(z, places)  flat = Reshape(values, m1)
    ones = Cast<to=7>(mask)  sum = ReduceSum<keepdims=0>(ones)  count = Reshape(sum, v1)
    spread = Expand(flat, count)  y1 = ScatterND(x, places, spread)
    shape = Shape<end=1>(places)  cut = Slice(flat, v0, shape)  y2 = ScatterND(x, places, cut)
    end = Add(count, v3)  row = Reshape(z, m1)  y3 = Slice(row, count, end)
    y4, y5 = TopK(row, count)""",
    zero=np.array(0, "f4"),
)


@pytest.mark.parametrize(("target", "device"), [("host", "cpu"), ("sm_80", "cuda")])
def test_an_imported_graph_compiles_for_any_number_of_hits(tmp_path, measures, target, device):
    measures(MASKED)
    bundle = tmp_path / "bundle"
    detc("compile", tmp_path / "g.json", "-o", bundle, "--target", target, "--dim", "b=1..4")
    for hits in (0, 1, 5):
        x = np.where(np.arange(6) < hits, -1, 1).astype("f4")[::-1].reshape(2, 3)
        inputs = {"x": x.copy(), "z": floats(2, 3)}
        ran = outputs_of("run", bundle, inputs, "--device", device)
        assert bits(ran) == bits(answers(MASKED, inputs))
