"""Ops at the edges of their definitions, and the forms that runtimes take beyond them."""

import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from driver import bits, evaluate, import_and_run
from models import assert_as_onnx_runtime, floats, known, node_of, refusal, result_of

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


@pytest.mark.parametrize("column", [np.array([[True], [False]]), np.array([[0.5], [-inf]], "f4")])
def test_an_attention_mask_of_one_column(column):
    q, k = floats(1, 2, 2, 4), floats(1, 2, 3, 4, seed=1)
    attend = lambda opset, mask: result_of("Attention", opset, q, k, k, mask)  # noqa: E731
    assert attend(23, column).tobytes() == attend(23, np.tile(column, 3)).tobytes()
    assert_array_equal(attend(24, column)[:, :, 0], k[:, :, 0])


@pytest.mark.parametrize(
    ("numbers", "dtype", "count"),
    [
        ((0.7, 2.7, 1), "f4", 2),
        ((2.7, 0.7, -1), "f4", 2),
        ((0, 0.3, 0.1), "f4", 3),
        ((-1, 1, 0.01), "f4", 200),
        ((0, 1e-30, 1e30), "f4", 1),
        ((-3e38, 3e38, 2.5e38), "f4", 3),
        ((0, 1 + 1e-12, 1), "f8", 2),
        ((0, 60000, 0.9995), "f2", 60030),
    ],
)
def test_the_length_of_a_float_range(numbers, dtype, count):
    assert len(result_of("Range", 27, *(known(number, dtype) for number in numbers))) == count


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_smallest_end_with_infinity_and_then_nan(dtype):
    x = np.array([nan, inf, 0.0, -nan, 1, -0.0, -inf, -2, inf, -1], dtype)
    model, inputs = node_of("TopK", 24, x, [10], outputs=2, largest=0)
    order = np.array([6, 7, 9, 2, 5, 4, 1, 8, 0, 3])
    assert bits(evaluate(model, inputs)) == bits({"out0": x[order], "out1": order})


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_missing_bound_of_clip_is_the_largest_number(dtype):
    x, one, top = np.array([-inf, inf, nan, -0.0], dtype), dtype(1), ml_dtypes.finfo(dtype).max
    for bounds, expected in [
        ((), [-top, top, nan, -0.0]),
        ((-one,), [-1, top, nan, -0.0]),
        ((None, one), [-top, 1, nan, -0.0]),
        ((x[0], x[1]), x),
    ]:
        assert result_of("Clip", 13, x, *bounds).tobytes() == np.array(expected, dtype).tobytes()


def test_the_default_bounds_of_clip_survive_import():
    model, inputs = node_of("Clip", 13, np.array([-inf, inf]))
    assert_array_equal(
        import_and_run(model, inputs)["out0"], np.finfo("f8").max * np.array([-1, 1])
    )


def test_a_large_odd_exponent_keeps_the_sign():
    x, odd = np.array([-1, -2, -0.0, -0.5, 1, -1], "f4"), 2**24 + 1
    y = result_of("Pow", 15, x, np.array([odd, odd, -odd, odd, odd, odd + 1]))
    assert y.tobytes() == np.array([-1, -inf, -inf, -0.0, 1, 1], "f4").tobytes()
    assert result_of("Pow", 15, x[:1], [odd]) == -1


@pytest.mark.parametrize(("dtype", "far"), [("f4", 2.0**100), ("f8", 2.0**1000)])
def test_an_l2_norm_whose_squares_are_out_of_range(dtype, far):
    scales = np.array([far, 1 / far, 1, 0, inf, nan], dtype)
    x = scales[:, None] * np.array([3, -4], dtype)
    assert_array_equal(result_of("ReduceL2", 18, x, [1], keepdims=0), 5 * scales)


def test_a_mean_of_integers_whose_sum_overflows():
    rows = [[2**63 - 1] * 3, [-(2**63)] * 3, [2**62, 2**62, 7], [6, -1, 0], [-6, 1, 0], [-1, 0, 0]]
    means = [abs(sum(row)) // 3 * (1 if sum(row) > 0 else -1) for row in rows]
    assert result_of("ReduceMean", 18, np.array(rows), [1], keepdims=0).tolist() == means
    assert result_of("ReduceMean", 18, np.full(3, 2**64 - 1, "u8")).tolist() == [2**64 - 1]


@pytest.mark.parametrize(
    ("equation", "numbers", "expected"),
    [("i,i,i->", (512, 512, 2**-10), 512), ("i,j->", (2**15, 2**-10), 128)],
)
def test_an_einsum_whose_steps_overflow_f16(equation, numbers, expected):
    inputs = [np.full(2, number, "f2") for number in numbers]
    assert result_of("Einsum", 12, *inputs, equation=equation) == expected


IMAGE = floats(1, 2, 7, 10)
POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 2]}
CORNERS = {"coordinate_transformation_mode": "align_corners"}
SCALES = known([1, 1, 1.5, 0.65])


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "attributes"),
    [
        *(
            (op, 19, [IMAGE], POOL | {"auto_pad": mode})
            for op in ["MaxPool", "AveragePool", "LpPool"]
            for mode in ["", "VALID", "SAME_UPPER", "SAME_LOWER"]
        ),
        ("MaxPool", 19, [IMAGE], POOL | {"auto_pad": "", "ceil_mode": 1}),
        ("Conv", 11, [IMAGE, floats(3, 2, 3, 3)], POOL | {"auto_pad": ""}),
        ("ConvTranspose", 11, [IMAGE, floats(2, 3, 3, 3)], {"auto_pad": ""}),
        *(
            ("Resize", 19, [IMAGE, None, SCALES], CORNERS | {"mode": mode})
            for mode in ["nearest", "linear", "cubic"]
        ),
        ("Resize", 10, [IMAGE, SCALES], {}),
        ("Resize", 10, [IMAGE, known([1, 1, 0.3, 0.6])], {}),
        ("Resize", 10, [IMAGE, SCALES], {"mode": "linear"}),
        ("ReduceSum", 13, [IMAGE, [2, -2, 3, 3, 3]], {}),
        ("ReduceMean", 13, [IMAGE], {"axes": [2, 2], "keepdims": 0}),
        ("Squeeze", 13, [IMAGE, [0, -4]], {}),
        ("STFT", 17, [floats(2, 16), known(3, "i8"), floats(6)], {}),
    ],
)
def test_as_onnx_runtime(op, opset, inputs, attributes):
    model, values = node_of(op, opset, *inputs, **attributes)
    assert_as_onnx_runtime(model, **values)


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "attributes", "saying"),
    [
        ("Conv", 11, [IMAGE, floats(3, 2, 3, 3)], POOL | {"auto_pad": "VALID"}, "it has both"),
        ("Unsqueeze", 13, [IMAGE, [0, 0]], {}, "listed twice"),
        ("Resize", 10, [IMAGE, SCALES], CORNERS, "before opset 11"),
    ],
)
def test_forms_with_no_meaning_are_refused(op, opset, inputs, attributes, saying):
    assert saying in refusal(evaluate, *node_of(op, opset, *inputs, **attributes))


def test_an_attribute_of_a_later_opset_is_not_ignored():
    box = [IMAGE, np.array([[1, 1, 4, 5]], "f4"), [0]]
    options = {"sampling_ratio": 2, "coordinate_transformation_mode": "half_pixel"}
    old, new = (result_of("RoiAlign", opset, *box, **options) for opset in (10, 16))
    assert_array_equal(old, new)
    window = result_of("HammingWindow", 17, known(2, "i8"), alpha=0.75, beta=0.25)
    assert_allclose(window, [0.5, 1])


def test_the_rows_scales_of_a_quantised_product_with_a_vector():
    a, b = np.full((2, 2, 3), 4, "u1"), np.ones(3, "u1")
    one, zero = np.float32(1), np.uint8(0)
    rows = np.array([1, 2], "f4"), np.zeros(2, "u1")
    product = result_of("QLinearMatMul", 21, a, *rows, b, one, zero, one, zero)
    assert_array_equal(product, [[12, 24], [12, 24]])
