"""Ops with ranges on their axes give the bits of the static import at each size."""

import numpy as np
import pytest

from models import floats
from ranged import assert_static_bits, ops


def test_integer_arithmetic_on_shapes():
    body = """shape = Shape(x)
        n = Gather(shape, i0)
        m = Gather(shape, i1)
        gap = Sub(n, m)
        third = Div(gap, i3)
        rest = Mod(gap, i3)
        signed = Mod<fmod = 1>(gap, i3)
        fewer = Less(n, m)
        even = Equal(rest, i0)
        odd = Not(even)
        both = And(fewer, odd)
        any = Or(both, even)
        chosen = Where(any, n, m)
        away = Neg(third)
        most = Max(third, away)
        size = Abs(signed)
        least = Min(chosen, i5)
        all = ReduceProd<keepdims = 0>(shape)
        sums = CumSum(shape, i0)
        front, back = Split<num_outputs = 2>(sums)
        total = Squeeze(back)
        narrow = Cast<to = 6>(total)
        wide = Cast<to = 7>(narrow)
        ydata = Cast<to = 1>(third)
        yshape = Identity(shape)"""
    for name in ("rest", "most", "size", "least", "all", "wide"):
        body += f"\n y{name} = Range(i0, {name}, i1)"
    points = [(0, 0), (1, 6), (6, 1), (2, 9), (7, 7), (9, 2)]
    assert_static_bits(ops("float[n, m] x", body), {"n": "0..9", "m": "0..9"}, *points)


def test_float_detours():
    body = "count = Size(x) real = Cast<to = 1>(count)"
    factors = {"half": 0.5, "seven": 0.7, "third": 1 / 3, "three": 3}
    for name, op in [*((name, "Mul") for name in factors), ("three", "Div")]:
        for rounding in ("Floor", "Ceil", "Identity"):
            end = f"{name}{op}{rounding}"
            body += f"""\n a{end} = {op}(real, {name}) b{end} = {rounding}(a{end})
                c{end} = Cast<to = 7>(b{end}) d{end} = Unsqueeze(c{end}, v0)
                e{end} = ConstantOfShape(d{end}) y{end} = Shape(e{end})"""
    body += "\n yrange = Range(half, real, three)"
    model = ops("float[n] x", body, **{name: np.float32(x) for name, x in factors.items()})
    assert_static_bits(model, {"n": "0..1000"}, *[(n,) for n in (0, 1, 3, 10, 30, 90, 170, 999)])


def test_slices():
    body = """n = Shape<end = 1>(x)
        m = Shape<start = 1>(x)
        minus = Neg(m)
        gap = Sub(m, n)
        ytail = Slice(x, m3, last, v0)
        yhead = Slice(x, v1, m1, v1)
        yevery = Slice(x, v1, v5, v0, v2)
        yback = Slice(x, m1, first, v1, m2)
        ysome = Slice(x, v5, v0, v0, m3)
        ylast = Slice(x, minus, last, v0)
        yeither = Slice(x, gap, m, v0)"""
    points = [(0, 3), (1, 1), (2, 0), (4, 7), (9, 2), (9, 9)]
    assert_static_bits(ops("float[n, m] x", body), {"n": "0..9", "m": "0..9"}, *points)


def test_shapes():
    body = """shape = Shape(x)
        n = Slice(shape, v0, v1)
        m = Slice(shape, v1, v2)
        rows = Concat<axis = 0>(v0, m1)
        yrows = Reshape(x, rows)
        swapped = Concat<axis = 0>(m, v2, m1)
        yswapped = Reshape(x, swapped)
        yflat = Flatten<axis = 2>(x)
        wider = Concat<axis = 0>(m, v1, v1, v1)
        yexpanded = Expand(x, wider)
        repeats = Concat<axis = 0>(m, v2, n)
        ytiled = Tile(x, repeats)
        ya, yb, yc = Split<num_outputs = 3>(x)
        pads = Concat<axis = 0>(m, v1, v0, v2, n, v0)
        yconstant = Pad(x, pads)
        yedge = Pad<mode = "edge">(x, pads)
        yreflect = Pad<mode = "reflect">(x, pads)
        ywrap = Pad<mode = "wrap">(x, pads)
        crop = Concat<axis = 0>(m, v3, v2)
        ycrop = CenterCropPad(x, crop)
        yjoined = Concat<axis = 1>(x, x)"""
    model = ops("float[n, m, 2] x", body, 19)
    assert_static_bits(model, {"n": "1..9", "m": "1..9"}, (1, 1), (2, 7), (8, 3))


def test_generators():
    body = """shape = Shape(x)
        n = Gather(shape, i0)
        m = Gather(shape, i1)
        down = Squeeze(m2)
        yup = Range(m, n, i2)
        ydown = Range(n, m, down)
        gap = Sub(m, n)
        ymask = Trilu<upper = 0>(x, gap)
        yeye = EyeLike<k = 1>(x)
        yhot = OneHot(places, m, values)
        ywindow = HannWindow(n)
        yuniform = RandomUniformLike(x)
        ynormal = RandomNormalLike(x)
        ydrawn = Multinomial<sample_size = 3>(x)"""
    model = ops("float[n, m] x, int64[n] places", body, values=floats(2))
    assert_static_bits(model, {"n": "0..40", "m": "1..40"}, (0, 1), (1, 1), (3, 37), (36, 5))


def test_gathers_and_scatters():
    body = """shape = Shape(x)
        n = Gather(shape, i0)
        end = Sub(n, i1)
        yend = Gather(x, end)
        ylast = Gather<axis = 1>(x, m1)
        yrows = Gather(x, rows)
        yeach = GatherElements(x, each)
        ypairs = GatherND(x, pairs)
        ysums = ScatterElements<reduction = "add">(x, each, yeach)
        yset = ScatterND<reduction = "max">(x, pairs, ypairs)
        column = Unsqueeze(rows, v1)
        wide = Shape(yrows)
        spread = Expand(column, wide)
        ywhole = ScatterElements<reduction = "add">(x, spread, yrows)"""
    model = ops("float[n, m] x, int64[k] rows, int64[k, m] each, int64[k, 2] pairs", body)
    ranges = {"n": "2..9", "m": "2..9", "k": "0..40"}
    assert_static_bits(model, ranges, (2, 2, 0), (3, 7, 1), (9, 4, 35))


def test_reductions():
    body = """m = Shape<start = 1>(x)
        ymean = ReduceMean(x, v1)
        yl2 = ReduceL2(x, v0)
        ylse = ReduceLogSumExp(x, v1)
        ywhole = ReduceMean(counts, v1)
        yarg = ArgMax<axis = 1, select_last_index = 1>(counts)
        yhard = Hardmax(x)
        ylog = LogSoftmax<axis = 0>(x)
        ysums = CumSum<reverse = 1, exclusive = 1>(x, i1)
        k = Min(m, v3)
        ytop, yplaces = TopK<largest = 0>(x, k)
        yloss = SoftmaxCrossEntropyLoss(square, labels)"""
    inputs = "float[n, m] x, int32[n, m] counts, float[n, 3] square, int64[n] labels"
    assert_static_bits(ops(inputs, body), {"n": "1..40", "m": "1..40"}, (1, 1), (3, 37), (35, 2))


def test_log_cum_sum_exp_leaves_a_single_element_as_it_is():
    def negative_zero(inputs):
        inputs["x"][0] = -0.0

    model = ops("float[n] x", "y = LogCumSumExp(x)", 29)
    assert_static_bits(model, {"n": "1..9"}, (1,), (2,), (9,), edit=negative_zero)


def test_convolutions():
    body = """ysame = Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(x, w)
        ylower = Conv<auto_pad = "SAME_LOWER", strides = [2, 1], dilations = [1, 2]>(x, w)
        yup = ConvTranspose<strides = [2, 2], pads = [1, 0, 0, 1]>(x, w)
        yfull = ConvTranspose<strides = [2, 2], auto_pad = "SAME_UPPER">(x, w)"""
    model = ops("float[b, 2, h, v] x", body, w=floats(2, 2, 3, 3))
    ranges = {"b": "1..3", "h": "1..20", "v": "1..20"}
    assert_static_bits(model, ranges, (1, 1, 1), (2, 4, 9), (3, 7, 5))


def test_pools():
    window = "kernel_shape = [3, 2], strides = [2, 3]"
    body = f"""ymax, yplaces = MaxPool<{window}, ceil_mode = 1, pads = [1, 0, 1, 1]>(x)
        yceil = AveragePool<{window}, ceil_mode = 1>(x)
        ycounted = AveragePool<{window}, ceil_mode = 1, count_include_pad = 1, pads = [1, 1, 1, 1]>(x)
        ysame = AveragePool<{window}, auto_pad = "SAME_LOWER">(x)
        ynorm = LpPool<{window}>(x)
        yglobal = GlobalAveragePool(x)"""  # noqa: E501
    ranges = {"c": "1..3", "h": "3..20", "w": "2..20"}
    points = [(1, 3, 2), (2, 4, 3), (3, 7, 4), (1, 8, 12)]
    assert_static_bits(ops("float[1, c, h, w] x", body), ranges, *points)


def test_norms():
    body = """shape = Shape<start = 1, end = 2>(x)
        channels = ConstantOfShape<value = float[1] {1.5}>(shape)
        ylayer, ymean, yinverse = LayerNormalization<axis = 1>(x, scale)
        yinstance = InstanceNormalization(x, channels, channels)
        ygroup = GroupNormalization<num_groups = 2>(x, channels, channels)
        ybatch, ya, yb = BatchNormalization<training_mode = 1>(x, channels, channels, channels, channels)
        ylp = LpNormalization(x)
        ylocal = LRN<size = 3>(x)"""  # noqa: E501
    model = ops("float[b, c, n] x, float[n] scale", body, 21)
    ranges = {"b": "1..3", "c": "2..8", "n": "1..40"}
    assert_static_bits(model, ranges, (1, 2, 1), (3, 6, 37))


@pytest.mark.parametrize("dtype, large", [("float", 1e30), ("float16", 3e4)])
def test_spelled_norms_are_guarded_along_a_range(dtype, large):
    body = """n = Shape<start = 1>(x)
        count = CastLike(n, x)
        sum = ReduceSum(x, v1)
        mean = Div(sum, count)
        offset = Sub(x, mean)
        square = Mul(offset, offset)
        squares = ReduceSum(square, v1)
        variance = Div(squares, count)
        deviation = Sqrt(variance)
        ynorm = Div(offset, deviation)
        products = Mul(x, other)
        inner = ReduceSum(products, v1)
        yratio = Div(x, inner)"""

    def overflow(inputs):
        inputs["x"][0] = np.resize([large, large, large / 2], inputs["x"].shape[1])

    model = ops(f"{dtype}[b, n] x, {dtype}[b, n] other", body)
    assert_static_bits(model, {"b": "1..3", "n": "1..40"}, (1, 1), (1, 3), (3, 37), edit=overflow)


def test_products_and_quantisation():
    body = """ygemm = Gemm<transB = 1, alpha = 0.5>(x, x, square)
        ydiagonal = Einsum<equation = "ii,ij->j">(square, x)
        whole, yscale, yzero = DynamicQuantizeLinear(x)
        turned = Transpose(whole)
        ysums = MatMulInteger(whole, turned, yzero, yzero)
        yrows = DequantizeLinear<axis = 0>(whole, scales)"""
    model = ops("float[n, m] x, float[n, n] square, float[n] scales", body)
    assert_static_bits(model, {"n": "1..9", "m": "1..40"}, (1, 1), (4, 37))


@pytest.mark.parametrize("target", ["host", "sm_80"])
def test_attention_with_a_past(target):
    body = """turned = RotaryEmbedding(q, cos, sin, positions)
        ycausal, ykeys, yvalues = Attention<is_causal = 1>(turned, k, k, "", old, old)
        ymasked, a, b = Attention(q, k, k, mask, old, old)
        ybiased, c, d = Attention<is_causal = 1>(q, k, k, bias, old, old)"""
    inputs = """float[n, 2, seq, 4] q, float[n, 1, seq, 4] k, float[n, 1, past, 4] old,
        bool[seq, total] mask, float[seq, total] bias, int64[n, seq] positions"""
    model = ops(inputs, body, 23, cos=floats(5, 2), sin=floats(5, 2, seed=1))
    for port in model.graph.input[3:5]:
        port.type.tensor_type.shape.dim[1].dim_param = "past + seq"
    ranges = {"n": "1..2", "seq": "1..40", "past": "0..40"}
    assert_static_bits(model, ranges, (1, 1, 0), (2, 5, 0), (1, 1, 35), (2, 3, 4), target=target)


def test_resizes():
    body = """front = Shape<end = 1>(x)
        sizes = Concat<axis = 0>(front, v5)
        other = Shape(like)
        ynear = Resize<mode = "nearest", nearest_mode = "floor">(x, "", twice)
        yodd = Resize<mode = "cubic", exclude_outside = 1>(x, "", odd)
        ysmooth = Resize<mode = "linear", antialias = 1>(x, "", odd)
        yfive = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, "", "", sizes)
        ylike = Resize<mode = "linear", coordinate_transformation_mode = "pytorch_half_pixel">(x, "", "", other)
        box = Concat<axis = 0>(v3, v5)
        yinside = Resize<mode = "linear", keep_aspect_ratio_policy = "not_larger">(x, "", "", box)
        yaround = Resize<keep_aspect_ratio_policy = "not_smaller">(x, "", "", box)
        """  # noqa: E501

    def special(inputs):
        inputs["x"][0, :2] = [-0.0, np.inf]

    scales = {"twice": np.float32([2, 1.5]), "odd": np.float32([1, 0.7])}
    model = ops("float[h, w] x, float[h, to] like", body, **scales)
    ranges = {"h": "1..4", "w": "2..40", "to": "1..40"}
    points = [(1, 2, 1), (2, 5, 5), (3, 10, 23), (1, 30, 7), (3, 4, 2)]
    assert_static_bits(model, ranges, *points, edit=special)


def test_sampling_and_signals():
    body = """shape = Shape(x)
        grid = AffineGrid(theta, shape)
        ysampled = GridSample<padding_mode = "reflection">(x, grid)
        points = Unsqueeze(x, m1)
        yspectrum = DFT<onesided = 1>(points)"""
    model = ops("float[b, 1, h, w] x, float[b, 2, 3] theta", body, 20)
    assert_static_bits(model, {"b": "1..2", "h": "1..9", "w": "1..9"}, (1, 1, 1), (2, 4, 7))


def test_unrolled_ops_take_a_ranged_batch():
    body = """ysteps, ylast = GRU<hidden_size = 2>(x, w, r)
        count = Size(x)
        empty = Less(count, i0)
        ychosen = If(empty) <then_branch = a () => (p) { p = Flatten(x) },
                             else_branch = b () => (q) { q = Neg(x) }>"""
    model = ops("float[2, n, 3] x", body, w=floats(1, 6, 3), r=floats(1, 6, 2))
    assert_static_bits(model, {"n": "1..9"}, (1,), (5,))
