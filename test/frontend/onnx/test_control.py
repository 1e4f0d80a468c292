"""If, Loop, Scan and the recurrent ops as real branches and loops."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from driver import bits, detc, evaluate, import_and_run, outputs_of
from models import floats, node_of, refusal, refusal_of
from ranged import assert_static_bits, ops

NUMBERS = {
    "ok": np.array(True),
    "half": np.array(0.5, "f4"),
    "one": np.array(1, "f4"),
    "i6": np.array(6),
    "i20": np.array(20),
    "empty": np.zeros(0, "f4"),
}
X = np.array([40, -96, 28], "f4")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model(inputs, body, opset=18, **initializers):
    used = {name: value for name, value in NUMBERS.items() if name in body}
    return ops(inputs, body, opset, **used, **initializers)


def loop(results, inputs, state, nexts, body, turn="i"):
    """The body must give `go{turn}`, or else the condition passes through."""
    go = f"go{turn}"
    body = body if f"{go} =" in body else f"{go} = Identity(was{turn}) {body}"
    ports = f"(int64 {turn}, bool was{turn}, {state}) => (bool {go}, {nexts})"
    return f"{results} = Loop({inputs}) <body = g {ports} {{ {body} }}>"


def branches(result, condition, then, otherwise):
    """Each branch gives `{result}t` or `{result}e`, less any y."""
    t, e = (f"{result.replace('y', 'r')}{end}" for end in "te")
    return f"""{result} = If({condition}) <then_branch = t () => ({t}) {{ {t} = {then} }},
                                          else_branch = e () => ({e}) {{ {e} = {otherwise} }}>"""


def imported(onnx_model, *flags):
    Path("m.onnx").write_bytes(onnx_model.SerializeToString())
    detc("import", "m.onnx", "-o", "g.json", *flags)
    return json.loads(Path("g.json").read_text())


def controls(graph):
    bodies = [graph, *graph.get("functions", {}).values()]
    found = [node["op"] for body in bodies for node in body["nodes"]]
    return " ".join(sorted(op for op in found if op in ("if", "scan", "while", "measure")))


def assert_as_onnx_runtime(onnx_model, outputs, inputs):
    answers = onnxruntime.InferenceSession(onnx_model.SerializeToString()).run(None, inputs)
    for port, answer in zip(onnx_model.graph.output, answers, strict=True):
        np.testing.assert_allclose(outputs[port.name], answer, rtol=1e-4, atol=1e-5, strict=True)


HALVE = "b = Mul(a, half) row = Neg(b)"
IS_LARGE = "m = ReduceMax<keepdims = 0>(b) goi = Greater(m, one)"
COUNT = "k2 = Add(k, i1) b = Add(a, x) row = Neg(b) below = Less(k2, i6)"
APPEND = "b = Mul(a, half) longer = SequenceInsert(list, b)"
ONE_OR_ALL = """odd = Mod(i, i2) more = Mul(odd, i2) k = Add(more, i1) end = Unsqueeze(k, v0)
    part = Slice(x, v0, end) """
FORMS = {
    "counted": ("scan", loop("y, yrows", "i6, ok, x", "a", "b, row", HALVE)),
    "short": ("", loop("y, yrows", "i3, ok, x", "a", "b, row", HALVE)),
    "true in the body": ("scan", loop("y", "i6, ok, x", "a", "b", HALVE + " goi = Identity(ok)")),
    "count from data": ("measure scan", loop("y", "n, ok, x", "a", "b", HALVE)),
    "start from data": ("measure scan", loop("y, yrows", "i6, c, x", "a", "b, row", HALVE)),
    "condition": ("while", loop("y", '"", ok, x', "a", "b", f"{HALVE} {IS_LARGE}")),
    "both": ("while", loop("y, yrows", "i20, ok, x", "a", "b, row", f"{HALVE} {IS_LARGE}")),
    "counter": (
        "scan",
        loop("yk, y, yrows", '"", ok, i0, x', "k, a", "k2, b, row",
             COUNT + " goi = Identity(below)"),
    ),
    "counter bounds the rows": (
        "while",
        loop("yk, y, yrows", '"", ok, i0, x', "k, a", "k2, b, row",
             COUNT + " m = ReduceMax<keepdims = 0>(b) on = Greater(m, one) goi = And(on, below)"),
    ),
    "constant condition": (
        "",
        loop("y, yrows", '"", ok, one', "a", "b, row",
             "b = Mul(a, half) row = Mul(x, b) goi = Equal(b, half)"),
    ),
    "growing": (
        "scan",
        loop("y", "i6, ok, empty", "a", "b", "b = Concat<axis = 0>(a, x)"),
    ),
    "growing until": (
        "while",
        loop("y, yall", "i20, ok, x, x", "a, all", "b, more",
             f"{HALVE} {IS_LARGE} more = Concat<axis = 0>(all, b)"),
    ),
    "squeezed while it has one element": (
        "",
        loop("y, ysum", "i6, ok, empty, one", "a, s", "b, t",
             "v = Unsqueeze(one, v0) b = Concat<axis = 0>(a, v) flat = Squeeze(b) "
             "total = ReduceSum<keepdims = 0>(flat) t = Add(s, total)"),
    ),
    "selected from until few are left": (
        "while",
        loop("y", '"", ok, x', "a", "b",
             "h = Mul(a, half) m = Greater(h, one) b = Compress(h, m) k = Size(b) "
             "goi = Greater(k, i1)"),
    ),
    "growing by its last element, which broadcasts": (
        "while",
        loop("y", "i20, ok, x", "a", "b",
             "back = Neg(v1) end = Shape(a) tip = Slice(a, back, end) p = Div(a, tip) "
             "q = Mul(tip, half) b = Concat<axis = 0>(p, q) "
             "top = ReduceMax<keepdims = 0>(q) goi = Greater(top, one)"),
    ),
    "growing in a branch": (
        "if while",
        loop("y", "i6, ok, x", "a", "b",
             branches("b", "c", "Concat<axis = 0>(a, x)", "Neg(a)")
             + " m = ReduceMax<keepdims = 0>(b) goi = Greater(m, one)"),
    ),
    "a branch's result broadcasts in one turn": (
        "",
        loop("y", "i6, ok, x", "a", "b",
             "begins = Equal(i, i0) " + branches("p", "begins", "ReduceSum(x)", "Neg(x)")
             + " b = Add(a, p)"),
    ),
    "broadcasts in a branch in some turns": (
        "if if if if if if",
        loop("y", "i6, ok, x", "a", "b", ONE_OR_ALL + branches("b", "c", "Add(a, part)", "Neg(a)")),
    ),
    "broadcasts in an inner loop in some turns": (
        "scan scan scan scan scan scan",
        loop("y", "i6, ok, x", "a", "b",
             ONE_OR_ALL + loop("b", "i6, ok, a", "p", "q", "q = Add(p, part)", "j")),
    ),
    "broadcasts in some turns of a loop that the outer turn counts": (
        "",
        loop("y", "i6, ok, x", "a", "b",
             loop("b", "j, ok, a", "p", "q", ONE_OR_ALL + "q = Add(p, part)"), "j"),
    ),
    "indexes in a branch that only some turns take": (
        "if scan",
        loop("y", "i6, ok, x", "a", "b",
             "fits = Less(i, i3) " + branches("p", "fits", "Gather(x, i)", "Neg(one)")
             + " b = Add(a, p)"),
    ),
    "doubling": ("", loop("y", "i6, ok, x", "a", "b", "b = Concat<axis = 0>(a, a)")),
    "scalar to vector": (
        "measure while",
        loop("y", "i20, ok, one", "a", "b",
             "b = Add(a, x) m = ReduceMin<keepdims = 0>(b) p = Abs(m) q = Mul(p, half) "
             "top = ReduceMax<keepdims = 0>(x) t = Mul(top, top) goi = Less(q, t)"),
    ),
    "prefixes": (
        "scan",
        loop("y", "i6, ok, one", "a", "b",
             "end = Unsqueeze(i, v0) p = Slice(x, v0, end) "
             "s = ReduceSum<keepdims = 0>(p) b = Add(a, s)"),
    ),
    "appended": (
        "while",
        "none = SequenceConstruct(x) "
        + loop("y, full", "i20, ok, x, none", "a, list", "b, longer", f"{APPEND} {IS_LARGE}")
        + """ yflat = ConcatFromSequence<axis = 0>(full) ylength = SequenceLength(full)
              ystack = ConcatFromSequence<axis = 1, new_axis = 1>(full)
              yat = SequenceAt(full, i1)""",
    ),
    "erased": (
        "",
        "none = SequenceEmpty() "
        + loop("y, full", "i6, ok, x, none", "a, list", "b, longer", APPEND)
        + " less = SequenceErase(full, i2) yflat = ConcatFromSequence<axis = 0>(less)",
    ),
    "feeds a shape": (
        "",
        loop("size", "i6, ok, v1", "a", "b", "b = Mul(a, v2)") + " y = Tile(x, size)",
    ),
    "nested": (
        "if scan scan",
        loop("y", "i6, ok, x", "a", "b",
             loop("b", "i, ok, a", "p", "q", branches("q", "c", "Add(p, x)", "Neg(p)"), "j")),
    ),
    "branches of two sizes": ("if", branches("y", "c", "Concat<axis = 0>(x, x)", "Neg(x)")),
    "scan": (
        "scan",
        """m = Tile(x, v2) table = Mul(m, column)
           y, yrows = Scan(x, table, table) <num_scan_inputs = 2, scan_input_axes = [0, -1],
               scan_input_directions = [0, 1], scan_output_axes = [1], scan_output_directions = [1],
               body = g (a, p, q) => (b, row) {
                   row = Sub(p, q) s = ReduceMax(row) h = Mul(a, half) b = Add(h, s) }>""",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMS)
def test_forms(name):
    expected, body = FORMS[name]
    onnx_model = model("float[3] x, int64 n, bool c", body, column=floats(6, 1))
    assert controls(imported(onnx_model)) == expected
    inputs = {"x": X, "n": np.array(5), "c": np.array(True)}
    outputs = evaluate(onnx_model, inputs)
    assert_as_onnx_runtime(onnx_model, outputs, inputs)
    assert bits(outputs_of("eval", "g.json", inputs)) == bits(outputs)


@pytest.mark.parametrize("target", ["host", "sm_80"])
def test_a_loop_with_a_growing_state_runs_on_each_device(target):
    onnx_model = model("float[3] x", FORMS["growing until"][1])
    assert bits(import_and_run(onnx_model, {"x": X}, target)) == bits(
        evaluate(onnx_model, {"x": X})
    )


@pytest.mark.parametrize("count, start", [("i0", "ok"), ("i6", "c"), ("n", "ok")])
def test_no_turn_gives_the_first_state_and_no_rows(count, start):
    body = loop("y, yrows", f"{count}, {start}, x", "a", "b, row", HALVE)
    inputs = {"x": X, "n": np.array(-2), "c": np.array(False)}
    flags = ["--bound=yrows=4"] if count == "n" else []
    outputs = evaluate(model("float[3] x, int64 n, bool c", body), inputs, *flags)
    assert outputs["y"].tolist() == X.tolist() and outputs["yrows"].shape == (0, 3)


@pytest.mark.parametrize(
    "body, most",
    [
        (loop("final, y", '"", ok, x', "a", "b, row", f"{HALVE} {IS_LARGE}"), 6),
        (loop("final, y", '"", ok, x, x', "a, all", "b, more",
              f"{HALVE} {IS_LARGE} more = Concat<axis = 0>(all, b)"), 21),
    ],
    ids=["rows", "state"],
)  # fmt: skip
def test_what_grows_without_a_count_needs_a_bound(body, most):
    onnx_model = model("float[3] x", body)
    assert '--bound "y.0=N"' in refusal_of(onnx_model)
    assert len(evaluate(onnx_model, {"x": X}, f"--bound=y.0={most}")["y"]) == most
    message = refusal(evaluate, onnx_model, {"x": X}, f"--bound=y.0={most - 1}")
    assert f"bound of {most - 1}" in message and "y.0=N" in message


@pytest.mark.parametrize(
    "body, bounded, size",
    [
        ("none = SequenceEmpty() "
         + loop("final, full", '"", ok, x, none', "a, list", "b, longer", f"{APPEND} {IS_LARGE}")
         + " y = ConcatFromSequence<axis = 0>(full)", "full", 18),
        (loop("final, y", '"", ok, one', "a", "b, row",
              "b = Add(a, x) row = Neg(b) m = ReduceMax<keepdims = 0>(b) l = Mul(half, m) "
              "top = ReduceMax<keepdims = 0>(x) t = Add(top, top) goi = Less(l, t)"), "y", 4),
        (FORMS["growing"][1], "y", 18),
    ],
    ids=["sequence", "after an unrolled turn", "counted state"],
)  # fmt: skip
def test_the_flag_that_a_run_advises_raises_the_bound(body, bounded, size):
    onnx_model, low = model("float[3] x", body), f"--bound={bounded}=3"
    message = refusal(evaluate, onnx_model, {"x": X}, low)
    advised = re.search(r'raise it with --bound "(.*)=N"', message)
    assert advised
    assert len(evaluate(onnx_model, {"x": X}, f"--bound={advised[1]}=20")["y"]) == size


def test_a_bound_may_be_needed_at_only_some_sizes():
    body = "n = Size(x) " + loop("final, y", "n, ok, x", "a", "b, row", f"{HALVE} {IS_LARGE}")
    for flag in ("--bound=y=3", "--bound=y.0=3"):
        for size in (1, 3):
            outputs = evaluate(model("float[n] x", body), {"x": X[:size]}, flag)
            assert outputs["y"].shape == (size, size)


def test_a_cut_may_name_a_turn_and_no_other_value_inside():
    onnx_model = model("float[3] x", FORMS["counted"][1])
    outputs = evaluate(onnx_model, {"x": X}, "--output=y/2/b")
    assert outputs["y/2/b"].tolist() == (X / 8).tolist()
    message = refusal(evaluate, onnx_model, {"x": X}, "--output=y/b")
    assert 'inside the Loop "y"' in message and "--tap" in message


def test_a_count_and_a_condition_may_be_ranges():
    body = f"""n = Size(x) big = Greater(n, i2) {branches("w", "big", "Neg(x)", "Tile(x, v2)")}
        {loop("y, yrows", "n, ok, w", "a", "b, row", HALVE)}
        {loop("yall", "n, ok, empty", "a", "b", "b = Concat<axis = 0>(a, x)")}"""
    graph = assert_static_bits(model("float[n] x", body), {"n": "0..9"}, [0], [2], [7])
    assert controls(graph) == "if scan scan"


def test_a_row_sliced_at_the_turn_broadcasts():
    row = "at = Unsqueeze(i, v0) end = Add(at, v1) row = Slice(x, at, end) b = Add(a, row)"
    body = "n = Size(x) " + loop("y", "n, ok, x", "a", "b", row)
    graph = assert_static_bits(model("float[n] x", body), {"n": "0..9"}, [0], [1], [7])
    assert controls(graph) == "scan"


def test_a_branch_on_the_turn_broadcasts_to_a_range():
    body = FORMS["a branch's result broadcasts in one turn"][1]
    assert_static_bits(model("float[n] x", body), {"n": "1..9"}, [1], [7])


def test_a_branch_that_cannot_be_valid_fails_only_the_runs_that_take_it():
    onnx_model = model("float[3] x, bool c", branches("y", "c", "Reshape(x, v2)", "Neg(x)"))
    assert evaluate(onnx_model, {"x": X, "c": np.array(False)})["y"].tolist() == (-X).tolist()
    message = refusal(evaluate, onnx_model, {"x": X, "c": np.array(True)})
    assert '"then" branch cannot run' in message and '"y/then/rt"' in message
    both = model("float[3] x, bool c", branches("y", "c", "Reshape(x, v2)", "Reshape(x, v5)"))
    assert "neither branch" in refusal_of(both)


def test_a_requirement_holds_only_in_its_branch():
    onnx_model = model("float[n] x, bool c", branches("y", "c", "Gather(x, v3)", "Neg(x)"))
    imported(onnx_model)
    assert len(outputs_of("eval", "g.json", {"x": X, "c": np.array(False)})["y"]) == 3
    assert "outside its range" in refusal(
        outputs_of, "eval", "g.json", {"x": X, "c": np.array(True)}
    )


def test_equal_selections_share_a_dimension():
    body = "p = Less(x, one) q = Less(x, one) a = NonZero(p) b = NonZero(q) y = Add(a, b)"
    nodes = imported(model("float[3] x", body))["nodes"]
    assert [node["op"] for node in nodes].count("nonzero") == 1
    nodes = imported(model("float[3] x", body.replace("q = Less(x, one)", "q = Less(x, half)")))[
        "nodes"
    ]
    assert [node["op"] for node in nodes].count("nonzero") == 2


DRAW = "RandomUniform<shape = [3]>()"


def draws(count):
    """The first subsequences of the seed 7."""
    body = " ".join(f"y{i} = {DRAW}" for i in range(count))
    outputs = evaluate(model("", body), {"seed": np.array(7)})
    return np.stack([outputs[f"y{i}"] for i in range(count)])


ODD = "rest = Mod(i, i2) odd = Equal(rest, i1)"
TWICE = f"Identity(x) p = {DRAW} q = {DRAW}"


@pytest.mark.parametrize(
    "inputs, body, rows, after",
    [
        ("i6, ok, x", f"b = Neg(a) row = {DRAW}", range(1, 7), 7),
        ("n, ok, x", f"b = Neg(a) row = {DRAW}", range(1, 6), 6),
        ("i20, ok, x", f"b = Mul(a, half) {IS_LARGE} row = {DRAW}", range(1, 7), 7),
        ("i6, ok, x", "b = Neg(a) " + branches("row", "c", DRAW, DRAW), range(2, 13, 2), 13),
        ("i6, ok, x", f"{ODD} {branches('b', 'odd', TWICE, 'Neg(a)')} row = {DRAW}",
         [1, 4, 5, 8, 9, 12], 13),
        ("i6, ok, x", loop("b", "i, ok, a", "p", "q", f"q = {DRAW}", "j") + f" row = {DRAW}",
         [1, 3, 6, 10, 15, 21], 22),
    ],
    ids=["counted", "count from data", "while", "branch on data", "branch on turn", "nested"],
)  # fmt: skip
def test_each_draw_takes_the_next_subsequence(inputs, body, rows, after):
    text = f"yfirst = {DRAW} {loop('final, yrows', inputs, 'a', 'b, row', body)} yafter = {DRAW}"
    onnx_model = model("float[3] x, int64 n, bool c", text)
    flags = ["--bound=yrows=9"] if inputs.startswith("n") else []
    assert {"scan", "while"} & set(controls(imported(onnx_model, *flags)).split())
    given = {"x": X, "n": np.array(5), "c": np.array(False), "seed": np.array(7)}
    outputs, expected = outputs_of("eval", "g.json", given), draws(after + 1)
    assert outputs["yrows"].tolist() == expected[list(rows)].tolist()
    assert outputs["yafter"].tolist() == expected[after].tolist()


def test_ranges_do_not_change_the_draws():
    body = f"""n = Size(x) big = Greater(n, i2) {branches("yw", "big", DRAW, "Identity(z)")}
        {loop("y", "n, ok, z", "a", "b", f"p = {DRAW} b = Add(a, p)")} yafter = {DRAW}"""
    assert_static_bits(model("float[n] x, float[3] z", body), {"n": "0..9"}, [0], [2], [7])


def test_a_norm_that_spans_two_turns_is_still_guarded():
    norm = "sq{0} = Mul({1}, {1}) s{0} = ReduceSum(sq{0}) n{0} = Sqrt(s{0})"
    body = norm.format(0, "x") + loop(
        " y, final", "i6, ok, x, n0", "a, n", "b, n1", "b = Div(a, n) " + norm.format(1, "b")
    )
    y = evaluate(model("float[3] x", body), {"x": np.array([3e30, 0, 4e30], "f4")})["y"]
    np.testing.assert_allclose(y, [0.6, 0, 0.8], rtol=1e-6)


def lstm(steps):
    weights = [floats(2, 8, 3, seed=1), floats(2, 8, 2, seed=2), floats(2, 16, seed=3)]
    lengths = np.array([steps, steps // 2], "i4")
    inputs = [floats(steps, 2, 3), *weights, lengths]
    return node_of("LSTM", 14, *inputs, outputs=3, direction="bidirectional", hidden_size=2)


def test_both_directions_share_one_loop_whose_size_does_not_grow():
    onnx_model, inputs = lstm(7)
    assert_as_onnx_runtime(onnx_model, evaluate(onnx_model, inputs), inputs)
    short, long = imported(onnx_model), imported(lstm(100_000)[0])
    assert controls(long) == "scan" and len(long["nodes"]) == len(short["nodes"])


def test_a_recurrent_length_may_be_a_range():
    body = 'y, ylast = GRU<hidden_size = 2, direction = "reverse">(x, w, r)'
    onnx_model = model("float[t, 1, 3] x", body, w=floats(1, 6, 3), r=floats(1, 6, 2))
    assert_static_bits(onnx_model, {"t": "0..9"}, [0], [2], [5])


def test_a_condition_may_have_the_name_of_a_dimension():
    body = branches("y", "c", "Neg(x)", "Abs(x)")
    Path("m.onnx").write_bytes(model("float[c] x, bool c", body).SerializeToString())
    detc("compile", "m.onnx", "-o", "bundle", "--dim", "c=3", "--target", "host")
    outputs = outputs_of("run", "bundle", {"x": X, "c": np.array(True)})
    np.testing.assert_array_equal(outputs["y"], -X)
