"""Norms on rows whose squares overflow: ONNX's own ops, and those that exporters spell out."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper, parser

from driver import bits, evaluate, import_and_run

EPSILON = 2**-10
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
}


def model_of(nodes, x, outputs="y", opset=23, **more):
    kind = next(name for name, dtype in DTYPES.items() if dtype == x.dtype)
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    model = parser.parse_model(f"{header} m ({kind}{list(x.shape)} x) => () {{ {nodes} }}")
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
    numbers = {"eps": EPSILON, "half": 0.5, "one": 1, "two": 2, "n": COLUMNS, "less": COLUMNS - 1}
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


@pytest.mark.parametrize("kind", DTYPES)
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelled_out_norm_changes_only_rows_that_overflow(name, kind):
    measure, rest, reference = SPELLINGS[name]
    x = rows_of(kind)
    y = evaluate(model_of(f"{measure} w = Identity(v) {rest}", x), {"x": x})["y"]
    assert_close(y[USUAL_ROWS:], reference(exact(x[USUAL_ROWS:])), kind)
    # The maximum changes no value, and hides the norm. An infinite norm is not clipped.
    rest = rest.replace("Clip", "Max")
    plain = evaluate(model_of(f"{measure} w = Max(v, v) {rest}", x), {"x": x})["y"]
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
