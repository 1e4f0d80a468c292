"""The quantised ops of ONNX Runtime's domain, and quantisation in blocks."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from quantized_cases import (
    FROZEN,
    INT4,
    MAKERS,
    MICROSOFT,
    Draws,
    as_one,
    cases_of,
    hash_of,
    nbits,
    node,
    packed,
    results_of,
    stored,
)

from driver import bits, detc, evaluate, import_and_run, outputs_of
from models import model_of, refusal_of
from ranged import assert_static_bits, ops

onnxruntime.set_default_logger_severity(3)


def result(op, /, *inputs, flags=(), **attributes):
    return evaluate(*node(op, *inputs, **attributes), *flags)["out0"]


def assert_near(actual, expected, tolerance, name):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
    errors = np.abs(actual.astype("f8") - expected.astype("f8"))
    if expected.dtype.kind == "f":
        assert errors.max() <= tolerance * np.abs(expected).max(), name
    else:  # Its rounding of a near tie depends on the CPU.
        assert errors.max() <= 1, name
        assert errors.mean() <= 0.02, name


@pytest.mark.parametrize("key", sorted(MAKERS.keys() - {"QLinearReduceMean", "Resize"}))
def test_it_agrees_with_onnx_runtime(key):
    comparable = [case for case in cases_of(key) if case.tolerance is not None]
    assert comparable
    for case in comparable:
        session = onnxruntime.InferenceSession(case.model.SerializeToString())
        for i, answer in enumerate(session.run(None, case.inputs)):
            assert_near(results_of(key)[case.name][f"out{i}"], answer, case.tolerance, case.name)


def test_no_lowering_changes_a_bit():
    assert {key: hash_of(key) for key in MAKERS} == json.loads(FROZEN.read_text())


@pytest.mark.parametrize(("target", "first"), [("host", 0), ("sm_80", 1)])
def test_imported_and_compiled_they_keep_their_bits(target, first):
    sample = [case for key in MAKERS for case in cases_of(key)[first::5]]
    model, inputs = as_one(sample)
    assert bits(import_and_run(model, inputs, target)) == bits(evaluate(model, inputs))


def test_the_mean_of_bytes_is_that_of_their_values():
    """ONNX Runtime documents this op, and cannot run it."""
    for case in cases_of("QLinearReduceMean"):
        scale, zero, y_scale, y_zero = map(numpy_helper.to_array, case.model.graph.initializer)
        given = {a.name: helper.get_attribute_value(a) for a in case.model.graph.node[0].attribute}
        values = (case.inputs["in0"].astype("f8") - zero) * scale
        mean = values.mean(tuple(given["axes"]), keepdims=bool(given["keepdims"]))
        limits = np.iinfo(zero.dtype)
        expected = np.clip(np.rint(mean / y_scale) + y_zero, limits.min, limits.max)
        actual = results_of("QLinearReduceMean")[case.name]["out0"]
        np.testing.assert_array_equal(actual, expected.astype(zero.dtype), strict=True)


def test_interpolated_bytes_round_and_saturate_as_in_the_reference_of_onnx():
    for case in cases_of("Resize"):
        [expected] = ReferenceEvaluator(case.model).run(None, case.inputs)
        actual = results_of("Resize")[case.name]["out0"]
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_a_session_fuses_a_bias_with_leading_axes(tmp_path):
    draw = Draws()
    model = model_of(
        """(float[2, 5, 33] x) => (float[2, 5, 9] y) {
            a, sa, za = DynamicQuantizeLinear(x)
            sums = MatMulInteger(a, b, za, zb)
            real = Cast<to = 1>(sums)
            scale = Mul(sa, sb)
            product = Mul(real, scale)
            y = Add(product, bias)
        }""",
        b=draw.weights("i1", 33, 9),
        sb=draw.scales(),
        zb=np.array(0, "i1"),
        bias=draw.reals(1, 1, 9),
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    fused, inputs = onnx.load(options.optimized_model_filepath), {"x": draw.reals(2, 5, 33)}
    assert [each.op_type for each in fused.graph.node] == ["DynamicQuantizeMatMul"]
    assert bits(evaluate(fused, inputs)) == bits(evaluate(model, inputs))


def test_a_missing_zero_point_is_0():
    draw, zero = Draws(), np.int8(0)
    a, b, scale = draw.codes("i1", 40), draw.codes("i1", 40), draw.scales()
    expected = result("QLinearAdd", a, scale, zero, b, scale, zero, scale, zero)
    np.testing.assert_array_equal(
        result("QLinearAdd", a, scale, None, b, scale, None, scale), expected
    )


def test_full_range_bytes_do_not_saturate():
    a, b, one = np.full((2, 64), 255, "u1"), np.full((64, 3), -128, "i1"), np.float32(1)
    assert (result("MatMulIntegerToFloat", a, stored(b), one, one) == 64 * 255 * -128).all()


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_only_level_4_rounds_the_activations(zeros, dtype):
    def at_level(level, *flags):
        inputs, attributes = nbits(Draws(), depth=80, zeros=zeros, dtype=dtype)
        return result("MatMulNBits", *inputs, accuracy_level=level, flags=flags, **attributes)

    exact = at_level(0).tobytes()
    assert at_level(1).tobytes() == at_level(3).tobytes() == exact
    assert at_level(4).tobytes() != exact
    assert at_level(4, "--weights-only").tobytes() == exact


def test_level_4_is_the_block_dot():
    draw = Draws()
    x, codes, scales = draw.reals(3, 32), draw.whole(0, 16, (5, 1, 32)), draw.scales(5, 1)
    largest = np.abs(x).max(1, keepdims=True)
    sums = np.rint(x * (np.float32(127) / largest)) @ (codes[:, 0] - 8).T.astype("f4")
    inputs = x, stored(packed(codes, 4)), stored(scales)
    actual = result("MatMulNBits", *inputs, K=32, N=5, block_size=32, accuracy_level=4)
    np.testing.assert_array_equal(actual, sums * (scales.T * (largest / np.float32(127))))


def test_groups_choose_scales_and_zero_points():
    draw = Draws()
    codes, zeros, scales = (
        draw.whole(0, 16, (5, 3, 16)),
        draw.whole(0, 16, (5, 3)),
        draw.scales(5, 3),
    )
    weights = map(stored, (packed(codes, 4), scales, packed(zeros, 4)))
    groups = draw.whole(0, 3, (48,))
    actual = result(
        "MatMulNBits", np.eye(48, dtype="f4"), *weights, groups, K=48, N=5, block_size=16
    )
    expected = (codes.reshape(5, 48) - zeros[:, groups]).astype("f4") * scales[:, groups]
    np.testing.assert_array_equal(actual, expected.T)


def test_groups_in_order_change_nothing():
    inputs, attributes = nbits(Draws(), accuracy_level=4)
    with_groups = result(
        "MatMulNBits", *inputs, stored(np.arange(96, dtype="i4") // 32), **attributes
    )
    np.testing.assert_array_equal(with_groups, result("MatMulNBits", *inputs, **attributes))


def test_the_bundle_is_as_small_as_the_model(tmp_path):
    draw = Draws()
    model = ops(
        "float[2, 256] x, int64[3] ids",
        """
        y0 = com.microsoft.MatMulNBits<K=256, N=2400, block_size=32, accuracy_level=4>(x, w, s, z)
        tied = Reshape(w, flat)
        y1 = com.microsoft.GatherBlockQuantized<block_size=32>(tied, ids, s, z)
        y2 = com.microsoft.MatMulNBits<K=256, N=2400, block_size=32, bits=2>(x, w2, s2)
        matrix = DequantizeLinear<axis=0, block_size=32>(w3, s3)
        y3 = MatMul(x, matrix)
        """,
        21,
        w=draw.codes("u1", 2400, 8, 16),
        s=draw.scales(2400, 8),
        z=draw.codes("u1", 2400, 4),
        flat=np.array([2400, 128]),
        w2=draw.codes("u1", 2400, 8, 8),
        s2=draw.scales(2400, 8),
        w3=draw.codes(INT4, 256, 2400),
        s3=draw.scales(8, 2400),
    )
    source, bundle = tmp_path / "model.onnx", tmp_path / "bundle"
    onnx.save(model, source)
    detc("compile", source, "-o", bundle, "--target", "host")
    assert (bundle / "constants.bin").stat().st_size < 1.1 * source.stat().st_size
    inputs = {"x": draw.reals(2, 256), "ids": np.array([2399, 0, -7])}
    assert bits(outputs_of("run", bundle, inputs)) == bits(evaluate(model, inputs))


def test_blocks_may_lie_along_any_of_eight_axes():
    x, scales = np.ones((1,) * 7 + (5,), "i1"), np.array([2, 3], "f4", ndmin=8)
    y = result("DequantizeLinear", x, scales, domain="", axis=7, block_size=3)
    assert y.ravel().tolist() == [2, 2, 2, 3, 3]


def test_sizes_may_be_ranges():
    draw = Draws()
    model = ops(
        "float[b, n, 32] x, int64[n] ids",
        """
        y0 = com.microsoft.MatMulNBits<K=32, N=32, block_size=16, accuracy_level=4>(x, w4, s4)
        y1 = com.microsoft.MatMulNBits<K=32, N=32, block_size=16>(x, w4, s4)
        table = Reshape(w4, flat)
        y2 = com.microsoft.GatherBlockQuantized<block_size=16>(table, ids, s4)
        y3 = com.microsoft.DynamicQuantizeMatMul(x, w8, s)
        q = com.microsoft.QuantizeLinear(x, s, z)
        y4 = com.microsoft.QLinearAdd(q, s, z, q, t, z, s, z)
        y5 = com.microsoft.QLinearSoftmax<opset=13, axis=1>(q, s, z, t, z)
        y6 = com.microsoft.QLinearGlobalAveragePool<channels_last=1>(q, s, z, t, z)
        y7 = com.microsoft.QLinearAveragePool<kernel_shape=[3], pads=[1, 1], channels_last=1>
             (q, s, z, t, z)
        y8 = com.microsoft.QLinearConcat<axis=1>(t, z, q, s, z, y5, t, z)
        y9 = com.microsoft.DynamicQuantizeLSTM(x, w, r, , , , , , ls, lz, ls, lz)
        steps = Slice(x, v0, last, v1, v3)
        y10 = QuantizeLinear<block_size=3, output_dtype=22>(x, steps)
        """,
        25,
        w4=draw.codes("u1", 32, 2, 8),
        s4=draw.scales(32, 2),
        flat=np.array([32, 16]),
        w8=draw.codes("i1", 32, 8),
        s=draw.scales(),
        t=draw.scales(near=0.005),
        z=draw.zeros("u1"),
        w=draw.codes("i1", 1, 32, 16),
        r=draw.codes("i1", 1, 4, 16),
        ls=draw.scales(1, near=0.002),
        lz=np.zeros(1, "i1"),
    )
    assert_static_bits(model, {"b": "1..3", "n": "1..9"}, (1, 1), (3, 7))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bits": 3}, '"bits" must be 2, 4 or 8, not 3'),
        ({"bits": 8}, "B is u8[19,3,16], and needs the shape [19,3,32]"),
        ({"block_size": 24}, '"block_size" must be a power of two from 16 on, not 24'),
        ({"block_size": 2**40}, "B is u8[19,3,16], and needs the shape"),
        ({"K": 64}, "A is f32[2,3,96], and needs the shape [2,3,64]"),
        ({"N": -1}, '"K" and "N" cannot be negative'),
        ({"accuracy_level": 5}, '"accuracy_level" must be 0 to 4, not 5'),
        ({"weight_prepacked": 1}, '"weight_prepacked" is not supported'),
        ({1: np.zeros((19, 3, 16), "i1")}, "packed codes need the dtype u8, not i8"),
        ({2: np.zeros((3, 19), "f4")}, '"scales" is f32[3,19], and needs the shape [19,3]'),
        ({2: np.zeros((19, 3), "f2")}, "needs the dtype of A, f32"),
        ({3: np.zeros((19, 3), "u1")}, '"zero_points" is u8[19,3], and needs the shape [19,2]'),
        ({4: np.full(96, 3, "i4")}, "the index 3 is out of range [0, 3)"),
        ({5: np.zeros(1, "f4")}, "the bias is f32[1], and needs the shape [19]"),
    ],
)
def test_a_bad_matmul_nbits_is_refused(change, message):
    inputs, attributes = nbits(Draws())
    inputs += [None, None]
    for key, value in change.items():
        if isinstance(key, int):
            inputs[key] = stored(value)
        else:
            attributes[key] = value
    assert message in refusal_of(node("MatMulNBits", *inputs, **attributes)[0])


def test_other_misuses_are_refused():
    draw = Draws()
    x, grid = draw.tensor("u1", 4, 4), draw.grid("u1")
    table = stored(draw.codes(INT4, 4, 16)), [0], draw.scales(4, 1)
    for (model, _), message in [
        (node("QLinearAdd", *x, *x, *draw.grid("i1")), "it mixes u8 and i8"),
        (
            node("QLinearSigmoid", x[0], draw.scales(4), x[2], *grid),
            '"in1" is f32[4], and needs one',
        ),
        (node("QLinearSigmoid", draw.reals(4), *grid, *grid), "it takes i8 or u8, not f32"),
        (node("QLinearSoftmax", *x, *grid), 'the attribute "opset" is missing'),
        (node("QLinearConcat", *grid, *x, x[0], axis=0), "input 6 is missing"),
        (node("QGemm", *x, *x, None, grid[0]), "input 8 is missing"),
        (node("QGemm", *x, *x, beta=2.0), 'unsupported attribute "beta"'),
        (node("QuantizeLinear", draw.reals(4), *grid, block_size=2), 'attribute "block_size"'),
        (node("DequantizeLinear", *x, domain="", block_size=-2), '"block_size" cannot be negative'),
        (
            node("QuantizeLinear", draw.reals(4), *grid, domain="", output_dtype=22),
            '"output_dtype" is int4, and the zero point is u8',
        ),
        (node("Pad", table[0], [1] * 4, np.int8(99), domain=""), "it joins int4 with another type"),
        (
            node("Resize", draw.codes("i2", 4), None, None, [8], domain="", mode="linear"),
            "it interpolates floats and bytes, not i16",
        ),
        (node("GatherBlockQuantized", *table, bits=8), '"bits" is 8, and the data is int4'),
        (node("GatherBlockQuantized", *table, quantize_axis=0), "needs the shape [1,16]"),
        (node("MatMulBnb4", *x), f"({MICROSOFT}.MatMulBnb4): unsupported op"),
    ]:
        assert message in refusal_of(model)
