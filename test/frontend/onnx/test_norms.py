"""Norms on rows whose squares overflow: ONNX's own ops, and those that exporters spell out."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper, parser

from driver import bits, evaluate, import_and_run

EPSILON, HIGH = 2**-10, 2**15
DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "float": "f4", "double": "f8"}
TOLERANCES = {"float16": 1e-3, "bfloat16": 8e-3, "float": 1e-5, "double": 1e-12}
COLUMNS, USUAL_ROWS = 24, 3


def standardised(x, axis=-1, ddof=0):
    offsets = x - x[..., :1] if axis == -1 else x
    offsets = offsets - offsets.mean(axis, keepdims=True)
    return offsets / np.sqrt(offsets.var(axis, keepdims=True, ddof=ddof) + EPSILON)


def over_rms(x):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON)


def unit(x, p=2):
    return x / (abs(x) ** p).sum(-1, keepdims=True) ** (1 / p)


def over_root(mean):
    return f"e = Add({mean}, eps) s = Sqrt(e) y = Div(x, s)"


SUM = "q = Mul(x, x) v = ReduceSum(q, last) "
CENTRE = "m = ReduceMean(x, last) d = Sub(x, m) "
VARIANCE = CENTRE + "q = Pow(d, two) v = ReduceMean(q, last) "
SQUARE = "q = Mul(x, x) v = ReduceMean(q, last) "
# Each measures the rows as `v`, and goes on from `w`, which stands for it.
SPELLINGS = {
    "layer": (VARIANCE, "e = Add(w, eps) s = Sqrt(e) y = Div(d, s)", standardised),
    "layer-reciprocal": (
        VARIANCE,
        "e = Add(eps, w) s = Sqrt(e) r = Reciprocal(s) y = Mul(r, d)",
        standardised,
    ),
    "layer-unbiased": (
        VARIANCE,
        "a = Mul(w, n) b = Div(a, less) e = Add(b, eps) s = Pow(e, half) y = Div(d, s)",
        lambda x: standardised(x, ddof=1),
    ),
    "layer-two-means": (
        CENTRE + "q = Mul(x, x) a = ReduceMean(q, last) b = Mul(m, m) v = Sub(a, b) ",
        "e = Add(w, eps) s = Sqrt(e) y = Div(d, s)",
        standardised,
    ),
    "layer-casts": (
        CENTRE + "a = Cast<to=11>(d) b = Mul(a, a) c = ReduceMean(b, last) v = CastLike(c, x) ",
        "e = Add(w, eps) s = Sqrt(e) y = Div(d, s)",
        standardised,
    ),
    "rms": (SQUARE, "e = Add(w, eps) s = Sqrt(e) r = Div(one, s) y = Mul(x, r)", over_rms),
    "rms-power": (SQUARE, "e = Add(w, eps) h = Neg(half) r = Pow(e, h) y = Mul(x, r)", over_rms),
    "normalize": (
        "v = ReduceL2(x, last) ",
        "c = Clip(w, eps) all = Shape(x) s = Expand(c, all) y = Div(x, s)",
        unit,
    ),
    "normalize-l1": ("v = ReduceL1(x, last) ", "y = Div(x, w)", lambda x: unit(x, 1)),
    "normalize-older": (
        "a = Abs(x) q = Pow(a, two) v = ReduceSum(q, last) ",
        "s = Pow(w, half) c = Clip(s, eps) y = Div(x, c)",
        unit,
    ),
    "l2-normalize": (
        "v = ReduceSumSquare(x, last) ",
        "e = Max(w, eps) s = Sqrt(e) r = Reciprocal(s) y = Mul(x, r)",
        unit,
    ),
    "layer-sums": (
        "t = ReduceSum(x, last) m = Div(t, n) d = Sub(x, m) q = Mul(d, d) v = ReduceSum(q, last) ",
        "a = Div(w, n) e = Add(a, eps) s = Sqrt(e) y = Div(d, s)",
        standardised,
    ),
    "layer-two-sums": (
        "t = ReduceSum(x, last) m = Div(t, n) d = Sub(x, m) q = Mul(x, x) u = ReduceSum(q, last) "
        "a = Mul(share, u) b = Mul(m, m) v = Sub(a, b) ",
        "c = Max(zero, w) e = Add(c, eps) s = Sqrt(e) r = Reciprocal(s) y = Mul(d, r)",
        standardised,
    ),
    "layer-relu": (
        CENTRE + "q = Mul(x, x) a = ReduceMean(q, last) b = Mul(m, m) v = Sub(a, b) ",
        "c = Relu(w) e = Add(c, eps) s = Sqrt(e) y = Div(d, s)",
        standardised,
    ),
    "rms-inverse-power": (
        SQUARE,
        "e = Add(w, eps) s = Sqrt(e) h = Neg(one) r = Pow(s, h) y = Mul(x, r)",
        over_rms,
    ),
    "rms-root-last": (
        SQUARE,
        "e = Add(w, eps) s = Reciprocal(e) r = Sqrt(s) y = Mul(x, r)",
        over_rms,
    ),
    "rms-expand": (SQUARE, "all = Shape(x) a = Expand(w, all) " + over_root("a"), over_rms),
    "rms-vector": (SQUARE, "e = Add(w, epsilons) s = Sqrt(e) y = Div(x, s)", over_rms),
}
OTHER = "o = Abs(x) "
# These are guarded in `f16` alone.
HALF_SPELLINGS = {
    "scaled-terms": (
        "q = Mul(x, x) a = Mul(q, share) v = ReduceSum(a, last) ",
        over_root("w"),
        over_rms,
    ),
    "einsum": (
        'a = Einsum<equation="bi,bi->b">(x, x) v = Unsqueeze(a, last) ',
        "a2 = Div(w, n) " + over_root("a2"),
        over_rms,
    ),
    "matmul-column": ("q = Mul(x, x) v = MatMul(q, column) ", over_root("w"), over_rms),
    "matmul-self": (
        "a = Unsqueeze(x, last) t = Transpose<perm=[0, 2, 1]>(a) p = MatMul(t, a) "
        "v = Squeeze(p, last) ",
        "s = Sqrt(w) y = Div(x, s)",
        unit,
    ),
    "clip": (
        SQUARE,
        "c = Clip(w, eps, high) s = Sqrt(c) y = Div(x, s)",
        lambda x: x / np.sqrt((x * x).mean(-1, keepdims=True).clip(EPSILON, HIGH)),
    ),
    "where": (SUM, "z = Equal(w, zero) c = Where(z, one, w) s = Sqrt(c) y = Div(x, s)", unit),
    "tile": (
        SUM,
        f"times = Constant<value_ints=[1, {COLUMNS}]>() "
        "a = Sqrt(w) s = Tile(a, times) y = Div(x, s)",
        unit,
    ),
    "scale-first": (
        SQUARE,
        "e = Add(w, eps) s = Reciprocal(e) r = Sqrt(s) g = Mul(r, two) y = Mul(x, g)",
        lambda x: 2 * over_rms(x),
    ),
    "layer-matmul": (
        "m = MatMul(x, column) d = Sub(x, m) q = Mul(d, d) v = MatMul(q, column) ",
        "e = Add(w, high) s = Sqrt(e) y = Div(d, s)",
        lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + HIGH),
    ),
    "cosine": (
        OTHER + "p = Mul(x, o) d = ReduceSum(p, last) a = ReduceL2(x, last) b = ReduceL2(o, last) "
        "v = Mul(a, b) ",
        "s = Clip(w, eps) y = Div(d, s)",
        lambda x: (unit(x) * unit(abs(x))).sum(-1, keepdims=True),
    ),
    "cosine-root-last": (
        OTHER + "p = Mul(x, o) d = ReduceSum(p, last) a = ReduceSumSquare(x, last) "
        "q = Pow(o, two) b = ReduceSum(q, last) v = Mul(a, b) ",
        "s = Sqrt(w) y = Div(d, s)",
        lambda x: (unit(x) * unit(abs(x))).sum(-1, keepdims=True),
    ),
}
FORMS = SPELLINGS | HALF_SPELLINGS


def model_of(nodes, x, outputs="y", opset=23, **more):
    kind = next(name for name, dtype in DTYPES.items() if dtype == x.dtype)
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    model = parser.parse_model(f"{header} m ({kind}{list(x.shape)} x) => () {{ {nodes} }}")
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
    numbers = {"eps": EPSILON, "half": 0.5, "one": 1, "two": 2, "n": COLUMNS, "less": COLUMNS - 1}
    numbers |= {"zero": 0, "high": HIGH, "share": 1 / COLUMNS, "epsilons": [EPSILON] * COLUMNS}
    numbers |= {"column": [[1 / COLUMNS]] * COLUMNS}
    arrays = {name: np.array(number, x.dtype) for name, number in (numbers | more).items()}
    for name, array in (arrays | {"last": np.array([-1])}).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def rows_of(kind):
    """The usual rows, and then those that overflow: in squares, in offsets, and in the sum."""
    top = float(ml_dtypes.finfo(DTYPES[kind]).max)
    x = np.random.default_rng(0).uniform(-1, 1, (USUAL_ROWS + 4, COLUMNS))
    x[1, 2], x[2, 5] = np.inf, np.nan
    x[3, 7] = 2 * top**0.5
    x[4] = [-top] + [top] * (COLUMNS - 1)
    x[5] = top / 2 + x[5] * (top / 4)
    x[6] = top / 3
    return x.astype(DTYPES[kind])


def exact(x):
    return x.astype("f8").astype(np.longdouble)


def assert_close(got, wanted, kind):
    tolerance = TOLERANCES[kind]
    np.testing.assert_allclose(exact(got), wanted, tolerance, tolerance, equal_nan=False)


@pytest.mark.parametrize(
    ("name", "kind"), [*product(SPELLINGS, DTYPES), *product(HALF_SPELLINGS, ["float16"])]
)
def test_a_spelled_out_norm_changes_only_rows_that_overflow(name, kind):
    measure, rest, reference = FORMS[name]
    x = rows_of(kind)
    y = evaluate(model_of(f"{measure} w = Identity(v) {rest}", x), {"x": x})["y"]
    assert_close(y[USUAL_ROWS:], reference(exact(x[USUAL_ROWS:])), kind)
    # The first rule does not clip an infinite norm.
    rest = rest.replace("Clip", "Max") if name in SPELLINGS else rest
    # A running sum of one element changes no value, and hides the norm.
    plain = evaluate(model_of(f"{measure} w = CumSum(v, last) {rest}", x), {"x": x})["y"]
    assert y[:USUAL_ROWS].tobytes() == plain[:USUAL_ROWS].tobytes()
    assert y.tobytes() != plain.tobytes()


@pytest.mark.parametrize("target", ["host", "sm_80"])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("kind", ["float16", "float"])
def test_imported_and_compiled_it_keeps_its_bits(kind, axis, target):
    x = np.tile(rows_of(kind), (59, 7))
    x = x if axis else x.T.copy()
    nodes = " w = Identity(v) ".join(SPELLINGS["layer"][:2]).replace("last", "axes")
    model = model_of(f"axes = Constant<value_ints=[{axis}]>() {nodes}", x)
    assert bits(import_and_run(model, {"x": x}, target)) == bits(evaluate(model, {"x": x}))


@pytest.mark.parametrize("target", ["host", "sm_80"])
@pytest.mark.parametrize("name", ["rms-root-last", "rms-expand", "einsum", "clip", "cosine"])
def test_steps_repeated_in_f32_keep_their_bits_when_compiled(name, target):
    x = np.tile(rows_of("float16"), (9, 1))
    model = model_of(" w = Identity(v) ".join(FORMS[name][:2]), x)
    assert bits(import_and_run(model, {"x": x}, target)) == bits(evaluate(model, {"x": x}))


def test_the_cosines_of_all_pairs_of_rows_are_right():
    x = rows_of("float16")[[0, 3, 4, 5]]
    nodes = """t = Transpose(x) d = MatMul(x, t) a = ReduceL2(x, last) b = Transpose(a)
        s = Mul(a, b) y = Div(d, s)"""
    y = evaluate(model_of(nodes, x), {"x": x})["y"]
    assert_close(y, unit(exact(x)) @ unit(exact(x)).T, "float16")


def test_a_reciprocal_that_overflows_on_a_row_of_zeros_gives_zeros():
    x = np.zeros((1, COLUMNS), np.float16)
    nodes = " w = Identity(v) ".join(FORMS["rms-root-last"][:2])
    assert evaluate(model_of(nodes, x, eps=1e-5), {"x": x})["y"].tobytes() == x.tobytes()


@pytest.mark.parametrize("kind", ["bfloat16", "float", "double"])
def test_lp_normalization_is_right_where_squares_vanish(kind):
    least = float(ml_dtypes.finfo(DTYPES[kind]).smallest_normal)
    scales = np.array([[1], [0], [least], [least**0.8], [least**0.5 / 1000]])
    x = (scales * [3, -4]).astype(DTYPES[kind])
    y = evaluate(model_of("y = LpNormalization(x)", x), {"x": x})["y"]
    assert y[:2].tobytes() == np.array([[0.6, -0.8], [0, 0]], x.dtype).tobytes()
    assert_close(y[2:], unit(exact(x[2:])), kind)


@pytest.mark.parametrize("kind", ["bfloat16", "float", "double"])
def test_the_ops_are_right_on_rows_that_overflow(kind):
    x = rows_of(kind)[None, USUAL_ROWS:]
    epsilon = f"epsilon={EPSILON}"
    nodes = f"""
        layer, mean, inverse = LayerNormalization<{epsilon}>(x, row)
        rms = RMSNormalization<{epsilon}>(x, row)
        instance = InstanceNormalization<{epsilon}>(x, ones, zeros)
        group = GroupNormalization<num_groups=4, {epsilon}>(x, ones, zeros)
        l1 = LpNormalization<p=1>(x)
        l2 = LpNormalization(x)
        mvn = MeanVarianceNormalization<axes=[2]>(x)
        lrn = LRN<size=1, alpha=4.0, beta=0.5, bias=0.0>(x)
        batch = BatchNormalization<training_mode=1, {epsilon}>(x, ones, zeros, zeros, ones)
    """
    names = "layer mean inverse rms instance group l1 l2 mvn lrn batch"
    model = model_of(nodes, x, names, row=[1] * COLUMNS, ones=[1] * 4, zeros=[0] * 4)
    got, wide = evaluate(model, {"x": x}), exact(x)
    for name in ("layer", "instance", "group", "mvn"):
        assert_close(got[name], standardised(wide), kind)
    assert_close(got["rms"], over_rms(wide), kind)
    assert_close(got["l1"], unit(wide, 1), kind)
    assert_close(got["l2"], unit(wide), kind)
    assert_close(got["lrn"], np.sign(wide) / 2, kind)
    # The second row's offsets do not fit, and say so.
    assert_close(got["batch"][:, [0, 2, 3]], standardised(wide)[:, [0, 2, 3]], kind)
    assert np.isinf(exact(got["batch"][0, 1, 0]))
    if kind != "double":  # These two are f32.
        np.testing.assert_allclose(got["mean"][..., 0], wide.mean(-1), 1e-6)
        np.testing.assert_allclose(got["inverse"][..., 0], (wide.var(-1) + EPSILON) ** -0.5, 1e-5)
