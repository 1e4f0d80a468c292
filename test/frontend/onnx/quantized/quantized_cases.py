"""Seeded models of one quantised op each. Run it to add new ops to frozen.json."""

import hashlib
import json
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
from onnx import ModelProto, helper, numpy_helper

sys.path += [str(Path(__file__).resolve().parents[up]) for up in (1, 3)]
from driver import bits, evaluate
from models import node_of
from node_cases import merged

FROZEN = Path(__file__).with_name("frozen.json")
MICROSOFT = "com.microsoft"
INT4, UINT4, INT2, UINT2 = ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2


@dataclass
class Case:
    name: str
    model: ModelProto
    inputs: dict
    # From ONNX Runtime's floats, as a share of the largest. None if that cannot judge the model.
    tolerance: float | None


def node(op, /, *inputs, domain=MICROSOFT, **attributes):
    """As `node_of`."""
    model, values = node_of(op, 25, *inputs, domain=domain, **attributes)
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    return model, values


def stored(array):
    return None if array is None else numpy_helper.from_array(np.asarray(array))


def packed(codes, width):
    """Along the last axis, the first code in the lowest bits."""
    count = 8 // width
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % count)])
    groups = padded.reshape(*codes.shape[:-1], -1, count)
    return (groups << width * np.arange(count)).sum(-1).astype("u1")


class Draws:
    """The same numbers on every machine, and from every release of NumPy."""

    def __init__(self, seed=0):
        self.state = np.random.RandomState(seed)

    def whole(self, low, high, shape, dtype="i4"):
        return np.asarray(self.state.randint(low, high, shape)).astype(dtype)

    def codes(self, dtype, *shape):
        info = ml_dtypes.iinfo(dtype)
        return self.whole(info.min, info.max + 1, shape, dtype)

    def weights(self, dtype, *shape):
        """ONNX Runtime saturates on wider signed bytes where the CPU has no VNNI."""
        return self.whole(-64, 64, shape, dtype) if dtype == "i1" else self.codes(dtype, *shape)

    def reals(self, *shape, dtype="f4"):
        return np.asarray(self.whole(-(2**22), 2**22, shape) / 2**21).astype(dtype)

    def scales(self, *shape, near=0.02, dtype="f4"):
        return np.asarray(self.whole(2**20, 2**21, shape) / 2**20 * near).astype(dtype)

    def zeros(self, dtype, *shape):
        return (
            self.whole(-20, 20, shape, dtype)
            if dtype == "i1"
            else self.whole(108, 148, shape, dtype)
        )

    def grid(self, dtype, *shape, near=0.02):
        return stored(self.scales(*shape, near=near)), stored(self.zeros(dtype, *shape))

    def tensor(self, dtype, *shape):
        return self.codes(dtype, *shape), *self.grid(dtype)


def nbits(
    draw, width=4, block=32, depth=96, zeros=None, dtype="f4", columns=19, rows=(2, 3), **more
):
    """The inputs of `MatMulNBits` up to its zero points, and its attributes."""
    count = -(-depth // block)
    codes = packed(draw.whole(0, 2**width, (columns, count, block)), width)
    points = None
    if zeros == "packed":
        points = packed(draw.whole(0, 2**width, (columns, count)), width)
    elif zeros == "float":
        points = draw.scales(columns, count, near=2 ** (width - 1.5), dtype=dtype)
    scales = draw.scales(columns, count, dtype=dtype)
    inputs = [draw.reals(*rows, depth, dtype=dtype), *map(stored, (codes, scales, points))]
    return inputs, dict(K=depth, N=columns, bits=width, block_size=block, **more)


def matmul_nbits(draw, add):
    for level, tolerance in (0, 1e-5), (4, 0.02):
        for options in [
            {},
            {"block": 16, "depth": 80, "zeros": "packed"},
            {"block": 128, "depth": 300, "zeros": "packed", "rows": ()},
            {"width": 8, "depth": 40},
            {"width": 8, "block": 64, "zeros": "packed"},
            {"width": 2, "block": 16},
            {"width": 2, "zeros": "packed"},
            {"zeros": "float"},
            {"dtype": "f2", "zeros": "packed"},
            {"dtype": "f2", "zeros": "float"},
            {"dtype": ml_dtypes.bfloat16},
        ]:
            inputs, attributes = nbits(draw, accuracy_level=level, **options)
            dtype = inputs[0].dtype
            within = {"f4": tolerance, "f2": max(tolerance, 2e-3)}.get(dtype.str[1:])
            add(*inputs, None, stored(draw.reals(19, dtype=dtype)), tolerance=within, **attributes)
        groups = stored(draw.state.permutation(np.arange(96, dtype="i4") // 32))
        for zeros in None, "float", "packed":
            inputs, attributes = nbits(draw, zeros=zeros, accuracy_level=level)
            # With groups, ONNX Runtime takes every packed zero point for 8.
            add(*inputs, groups, tolerance=None if zeros == "packed" else 1e-5, **attributes)
        x, *weights = (numpy_helper.to_array(v) if i else v for i, v in enumerate(inputs))
        add(x, *weights, tolerance=tolerance, **attributes)
        flat = [stored(array.ravel()) for array in weights[1:]]
        add(x, inputs[1], *flat, tolerance=tolerance, **attributes)
    add(x, stored(np.zeros((19, 0, 16), "u1")), inputs[2], None, None, draw.reals(19), **attributes)


def gather_block_quantized(draw, add):
    indices = np.array([[0, -1, 17], [3, -20, 16]])
    for dtype, axis, blocked, real in (INT4, 0, 1, "f4"), (UINT4, 1, 1, "f2"), (INT4, -1, 0, "f4"):
        shape = [20, 35, 21]
        data = stored(draw.codes(dtype, *shape))
        shape[blocked] = -(-shape[blocked] // 16)
        scales = stored(draw.scales(*shape, dtype=real))
        for zeros in None, stored(draw.codes(dtype, *shape)):
            add(
                data, indices, scales, zeros, gather_axis=axis, quantize_axis=blocked, block_size=16
            )
    for width in 2, 4, 8:
        data = stored(packed(draw.whole(0, 2**width, (20, 96)), width))
        for zeros in None, stored(packed(draw.whole(0, 2**width, (20, 3)), width)):
            add(
                data,
                indices.astype("i4"),
                stored(draw.scales(20, 3)),
                zeros,
                bits=width,
                block_size=32,
            )
    add(data, np.array([20, 1, -21, 2**40]), stored(draw.scales(20, 1)), bits=8)


def blocked_dequantize(draw, add):
    for dtype, real in (INT4, "f4"), (UINT4, "f2"), (INT2, "f4"), (UINT2, "f4"), ("i2", "f4"):
        for axis, shape in (0, (3, 5)), (1, (37, 1)):
            inputs = (
                draw.codes(dtype, 37, 5),
                draw.scales(*shape, dtype=real),
                draw.codes(dtype, *shape),
            )
            add(*map(stored, inputs), domain="", axis=axis, block_size=16)


def blocked_quantize(draw, add):
    for dtype in INT4, UINT4, INT2, UINT2, "u2":
        grid = stored(draw.scales(4, 3, near=0.2)), stored(draw.codes(dtype, 4, 3))
        add(draw.reals(4, 40), *grid, domain="", block_size=16)
    add(draw.reals(4, 40), stored(draw.scales(near=0.1)), domain="", output_dtype=22)


def quantize_linear(draw, add):
    for dtype, real in ("u1", "f4"), ("i1", "f2"), ("i2", "f4"), ("u2", "f4"), (INT4, "f4"):
        for shape in (), (4,):
            grid = stored(draw.scales(*shape, dtype=real)), stored(draw.codes(dtype, *shape))
            add(draw.reals(4, 10, dtype=real), *grid, **({"axis": 0} if shape else {}))


def dequantize_linear(draw, add):
    for dtype in "u1", "i1", "i2", "u2", UINT4:
        inputs = draw.codes(dtype, 3, 4), draw.scales(4), draw.codes(dtype, 4)
        add(*map(stored, inputs), axis=-1)
    add(draw.whole(-(2**30), 2**30, (9,)), draw.scales())


def binary(draw, add):
    for dtype in "u1", "i1":
        for shape in (6, 50), (50,), ():
            add(
                *draw.tensor(dtype, 6, 50),
                *draw.tensor(dtype, *shape),
                *draw.grid(dtype, near=0.05),
            )
    a, b = (draw.codes("i1", *shape) for shape in [(5, 1), (40,)])
    zero = np.int8(0)
    add(a, draw.scales(), zero, b, draw.scales(), zero, draw.scales(near=0.05))


def unary(*options, near=0.02, shape=(2, 5, 7, 6)):
    def cases(draw, add):
        for attributes in options:
            for dtype in "u1", "i1":
                add(*draw.tensor(dtype, *shape), *draw.grid(dtype, near=near), **attributes)

    return cases


def qlinear_softmax(draw, add):
    for attributes in (
        {"opset": 13},
        {"opset": 13, "axis": 1},
        {"opset": 11, "axis": 1},
        {"opset": 1},
    ):
        for dtype, zero in ("u1", 0), ("i1", -128):
            grid = stored(np.float32(1 / 256)), stored(np.array(zero, dtype))
            add(*draw.tensor(dtype, 2, 5, 7), *grid, **attributes)


def qlinear_concat(draw, add):
    for dtype in "u1", "i1":
        first, second = draw.tensor(dtype, 3, 20), draw.tensor(dtype, 3, 31)
        add(*first[1:], *first, *second, *first, axis=-1)


def qlinear_where(draw, add):
    for dtype in "u1", "i1":
        x, y = draw.tensor(dtype, 4, 20), draw.tensor(dtype, 20)
        for grid in x[1:], draw.grid(dtype):
            add(draw.whole(0, 2, (4, 1), bool), *x, *y, *grid)


def nhwc_max_pool(draw, add):
    add(draw.codes("u1", 2, 7, 8, 3), kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    add(draw.codes("i1", 1, 9, 4), kernel_shape=[2], dilations=[2], strides=[4], ceil_mode=1)


def resize(draw, add):
    """ONNX Runtime rounds these toward zero."""
    for dtype in "u1", "i1":
        for mode in "linear", "cubic":
            inputs = draw.codes(dtype, 1, 2, 5, 6), None, stored(np.float32([1, 1, 2, 4]))
            add(*inputs, domain="", mode=mode, tolerance=None)


def qlinear_conv(draw, add):
    for dtype, last, shape in (
        ("u1", 1, (2, 7, 6, 4)),
        ("i1", 1, (1, 5, 5, 4)),
        ("u1", 0, (1, 4, 6, 6)),
    ):
        w = draw.weights("i1", 6, 2, 3, 3), draw.scales(6), np.zeros(6, "i1")
        inputs = *draw.tensor(dtype, *shape), *map(stored, w), *draw.grid(dtype, near=0.1)
        bias = stored(draw.whole(-9000, 9000, (6,)))
        add(*inputs, bias, channels_last=last, group=2, pads=[1, 0, 1, 2], strides=[2, 1])


def qgemm(draw, add):
    for a_type, b_type, columns in ("u1", "i1", (9,)), ("u1", "u1", ()), ("i1", "i1", ()):
        b = stored(draw.weights(b_type, 9, 33)), *draw.grid(b_type, *columns)
        a, c = draw.tensor(a_type, 5, 33), stored(draw.whole(-9000, 9000, (9,)))
        add(*a, *b, c, *draw.grid(a_type, near=0.2), transB=1)
        add(*a, *b, transB=1, alpha=0.5)
        b = draw.weights(b_type, 5, 9), *b[1:]
        add(*a, *b, draw.whole(-9000, 9000, (33, 1)), transA=1, alpha=-1.5)


def matmul_integer_to_float(draw, add):
    for a_type, b_type, columns in ("u1", "i1", (9,)), ("u1", "u1", ()), ("i1", "i1", (9,)):
        (a, a_scale, a_zero), b = draw.tensor(a_type, 2, 5, 33), draw.weights(b_type, 33, 9)
        b_scale, b_zero = draw.grid(b_type, *columns)
        add(a, stored(b), a_scale, b_scale, a_zero, b_zero, stored(draw.reals(9)))
    add(a, draw.weights("i1", 2, 33, 9), draw.scales(2, 5, 1), draw.scales(2, 1, 9))
    add(a, b, draw.scales(dtype="f2"), draw.scales(9, dtype="f2"), tolerance=None)


def dynamic_quantize_matmul(draw, add):
    for dtype, columns in ("i1", (9,)), ("u1", ()), ("u1", (9,)):
        b = stored(draw.weights(dtype, 33, 9)), *draw.grid(dtype, *columns)
        add(draw.reals(2, 5, 33), *b, stored(draw.reals(9)), tolerance=5e-3)
    add(np.zeros((2, 33), "f4"), *b)
    add(draw.reals(33), draw.weights("i1", 33, 9), draw.scales(), tolerance=5e-3)


def dynamic_quantize_lstm(draw, add):
    for direction, steps, dtype, columns in [
        ("forward", 5, "i1", ()),
        ("reverse", 2, "u1", ()),
        ("bidirectional", 4, "i1", (24,)),
    ]:
        count = 2 if direction == "bidirectional" else 1
        zero = stored(np.full((count, *columns), 0 if dtype == "i1" else 120, dtype))
        grids = [v for _ in "WR" for v in (stored(draw.scales(count, *columns, near=0.003)), zero)]
        weights = [stored(draw.weights(dtype, count, depth, 24)) for depth in (10, 6)]
        shared = {"direction": direction, "hidden_size": 6, "outputs": 3, "tolerance": 0.02}
        x = draw.reals(steps, 3, 10)
        add(x, *weights, *[None] * 5, *grids, **shared)
        lengths = np.array([steps, 1, 2], "i4")
        states = draw.reals(count, 3, 6) / 2, draw.reals(count, 3, 6)
        bias, peepholes = stored(draw.reals(count, 48)), stored(draw.reals(count, 18))
        add(x, *weights, bias, lengths, *states, peepholes, *grids, clip=3.0, **shared)


def qattention(draw, add):
    for dtype, columns, mask, past, attributes in [
        ("i1", (), None, 0, {}),
        ("u1", (), np.array([5, 2]), 0, {"scale": 0.2}),
        ("i1", (48,), np.array([[1, 1, 0, 1, 1], [1, 0, 1, 0, 0]]), 0, {"mask_filter_value": -2.0}),
        ("u1", (48,), None, 3, {"unidirectional": 1, "outputs": 2}),
    ]:
        x, x_scale, x_zero = draw.tensor("u1", 2, 5, 20)
        w_scale, w_zero = draw.grid(dtype, *columns, near=0.002)
        w, bias = stored(draw.weights(dtype, 20, 48)), stored(draw.reals(48))
        mask = None if mask is None else mask.astype("i4")
        cache = draw.reals(2, 2, 2, past, 8) if past else None
        add(x, w, bias, x_scale, w_scale, mask, x_zero, w_zero, cache, num_heads=2, **attributes)


def qembed_layer_norm(draw, add):
    for dtype, whole in ("u1", True), ("i1", True), ("u1", False):
        shapes = [(30, 16), (8, 16), (2, 16), (16,), (16,)]
        parts = [(stored(draw.codes(dtype, *shape)), *draw.grid(dtype)) for shape in shapes]
        segments, mask = draw.whole(0, 2, (2, 5)), np.int32(np.arange(5) < [[5], [3]])
        if not whole:
            parts[2], segments, mask = (None,) * 3, None, None
        codes, scales, zeros = zip(*parts, strict=True)
        ids = draw.whole(0, 30, (2, 5))
        add(ids, segments, *codes, mask, *scales, *zeros, epsilon=0.01, outputs=2)


POOLS = [
    {"kernel_shape": [2, 2], "strides": [2, 2]},
    {"kernel_shape": [3, 2], "pads": [1, 1, 1, 0], "channels_last": 1},
    {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "count_include_pad": 1},
    {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1},
    {"kernel_shape": [3, 3], "strides": [2, 1], "auto_pad": "SAME_UPPER"},
]
MEANS = [{"axes": axes, "keepdims": len(axes) % 2, "tolerance": None} for axes in ([1], [0, -1])]
# By the op, which is the key's first word.
MAKERS = {
    "DequantizeLinear": dequantize_linear,
    "DequantizeLinear in blocks": blocked_dequantize,
    "DynamicQuantizeLSTM": dynamic_quantize_lstm,
    "DynamicQuantizeMatMul": dynamic_quantize_matmul,
    "GatherBlockQuantized": gather_block_quantized,
    "MatMulIntegerToFloat": matmul_integer_to_float,
    "MatMulNBits": matmul_nbits,
    "NhwcMaxPool": nhwc_max_pool,
    "QAttention": qattention,
    "QEmbedLayerNormalization": qembed_layer_norm,
    "QGemm": qgemm,
    "QLinearAdd": binary,
    "QLinearAveragePool": unary(*POOLS),
    "QLinearConcat": qlinear_concat,
    "QLinearConv": qlinear_conv,
    "QLinearGlobalAveragePool": unary({}, {"channels_last": 1}, near=0.005),
    "QLinearLeakyRelu": unary({}, {"alpha": 0.3}),
    "QLinearMul": binary,
    "QLinearReduceMean": unary(*MEANS, near=0.01),
    "QLinearSigmoid": unary({}, near=0.005),
    "QLinearSoftmax": qlinear_softmax,
    "QLinearWhere": qlinear_where,
    "QuantizeLinear": quantize_linear,
    "QuantizeLinear in blocks": blocked_quantize,
    "Resize": resize,
}


@cache
def cases_of(key):
    op, cases = key.split()[0], []

    def add(*inputs, tolerance=1e-5, **attributes):
        model, values = node(op, *inputs, **attributes)
        if op == "QuantizeLinear":  # ONNX Runtime gives NumPy no narrow integers.
            model.graph.node[0].output[0] = "codes"
            model.graph.node.append(helper.make_node("Cast", ["codes"], ["out0"], to=6))
        cases.append(Case(f"{key} {len(cases)}", model, values, tolerance))

    MAKERS[key](Draws(), add)
    return cases


def as_one(cases):
    """One model of them all, and its inputs."""
    [whole] = merged(cases)
    return whole


@cache
def results_of(key):
    """By the case's name, and then the output's."""
    results = defaultdict(dict)
    for name, array in evaluate(*as_one(cases_of(key))).items():
        case, output = name.split("/")
        results[case][output] = array
    return results


def hash_of(key):
    digest = hashlib.sha256()
    for case in cases_of(key):
        for _, _, data in bits(results_of(key)[case.name]).values():
            digest.update(data)
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    frozen = json.loads(FROZEN.read_text())
    frozen |= {key: hash_of(key) for key in MAKERS if key not in frozen}
    FROZEN.write_text(json.dumps(frozen, indent=2, sort_keys=True) + "\n")
