"""The steps of docs/quantization.md in NumPy, and the parts that they take of a GGUF tensor."""

from dataclasses import dataclass

import gguf
import numpy as np

from gguf_files import decoded

f32 = np.float32


@dataclass
class Blocks:
    codes: np.ndarray  # [N, K], less the code that stands for 0.
    scales: np.ndarray
    offsets: np.ndarray | None = None
    block: int = 32


def fma(a, b, c):
    """The product is exact in f64, and a sum that is rounded to odd there rounds right to f32."""
    product, c = a.astype("f8") * b, c.astype("f8")
    total = product + c
    part = total - product
    error = (product - (total - part)) + (c - part)
    moves = np.isfinite(total) & (error != 0) & (total.view("i8") % 2 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total).astype(f32)


def chain(terms):
    while len(terms) > 1:
        terms = [sum(terms[i + 1 : i + 256], terms[i]) for i in range(0, len(terms), 256)]
    return terms[0]


def padded(matrix, length):
    return np.pad(matrix, [(0, 0), (0, length - matrix.shape[1])])


@np.errstate(all="ignore")
def block_dot(x, weights):
    rows, depth = x.shape[:-1], x.shape[-1]
    length = -(-depth // 32) * 32
    blocks = padded(x.astype(f32).reshape(-1, depth), length).reshape(-1, length // 32, 32)
    largest = np.abs(blocks).max(axis=2, keepdims=True)
    finite = np.isfinite(largest)
    usual = finite & (largest >= f32(2.0**-119))
    q = np.where(usual, np.rint(blocks * (f32(127) / largest)), 0).astype("i4").reshape(-1, length)
    scales = np.where(usual, largest / f32(127), np.where(finite, f32(0), f32("nan")))

    codes, term = weights.codes.astype("i4"), min(weights.block, 32)
    runs = []
    for start in range(0, depth, 256):
        acc = np.zeros((len(q), len(codes)), f32)
        for k in range(start, min(start + 256, depth), term):
            steps, own = slice(k, min(k + term, depth)), k // weights.block
            sa, sw = scales[:, k // 32], weights.scales[:, own].astype(f32)
            acc = fma((q[:, steps] @ codes[:, steps].T).astype(f32), sw * sa, acc)
            if weights.offsets is not None:
                sums = q[:, steps].sum(axis=1, keepdims=True).astype(f32)
                acc = fma(weights.offsets[:, own].astype(f32), sums * sa, acc)
        runs.append(acc)
    return (chain(runs) + f32(0)).astype(x.dtype).reshape(*rows, len(codes))


def blocks_of(kind, stored):
    """Has the package decode the matrix with other scales, each of which shows one part."""
    elements, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
    groups = stored.reshape(-1, size)

    def half(place):
        return groups[:, place : place + 2].copy().view("f2").astype(f32)

    def with_bytes(place, values):
        changed = groups.copy()
        changed[:, place : place + len(values)] = list(values)
        return decoded(kind, changed.reshape(stored.shape))

    one, zero, offsets = np.float16(1).tobytes(), bytes(2), None
    if kind == "Q6_K":
        codes = with_bytes(192, bytes([1] * 16) + one)
        scales = half(208) * groups[:, 192:208].view("i1")
    elif elements == 256:
        codes = with_bytes(0, one + zero + bytes([1] * 4 + [0] * 4 + [1] * 4))
        factors, depths = gguf.quants.Q4_K.get_scale_min(groups[:, 4:16])
        scales, offsets = half(0) * factors, -(half(2) * depths)
    elif kind.endswith("_1"):
        codes, scales, offsets = with_bytes(0, one + zero), half(0), half(2)
    else:
        codes, scales = with_bytes(0, one), half(0)
    rows = len(stored)
    offsets = None if offsets is None else offsets.reshape(rows, -1)
    return Blocks(codes, scales.reshape(rows, -1), offsets, 16 if kind == "Q6_K" else 32)


def quantized(matrix, form):
    """What the package makes of a matrix [N, K]: its blocks, and their values."""
    kind, depth = form.upper(), matrix.shape[1]
    whole = padded(matrix.astype(f32), -(-depth // 32) * 32)
    stored = gguf.quantize(whole, gguf.GGMLQuantizationType[kind])
    blocks = blocks_of(kind, stored)
    blocks.codes = blocks.codes[:, :depth]
    return blocks, decoded(kind, stored)[:, :depth]
