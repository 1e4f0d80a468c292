"""Quantised weights stay small: in the bundle, in a run's memory and in the compiler's."""

from pathlib import Path

import numpy as np
import pytest

from conftest import BUILD
from scale.large_model import compile_in

pytest_plugins = ["user"]

K, N = 320, 112
BLOCKS = K // 32


class Model:
    """Writes a graph. Its methods give the names of what they add."""

    def __init__(self, **inputs):
        self.random = np.random.default_rng(1)
        self.inputs = [
            {"name": name, "dtype": "i32" if name == "ids" else "f32", "shape": shape}
            | ({"range": [0, 3]} if name == "ids" else {})
            for name, shape in inputs.items()
        ]
        self.tensors, self.nodes, self.functions = {}, [], {}

    def __call__(self, op, *inputs, **attributes):
        name = f"n{len(self.nodes)}"
        self.nodes.append({"name": name, "op": op, "inputs": inputs} | attributes)
        return name

    def constant(self, values):
        name = f"c{len(self.tensors)}"
        self.tensors[name] = values
        return name

    def codes(self, *shape, low=0, high=16, dtype="u1"):
        return self.constant(self.random.integers(low, high, shape, dtype))

    def scales(self, *shape, dtype="f2"):
        return self.constant(self.random.standard_normal(shape).astype(dtype))

    def times(self, codes, scales):
        return self("mul", *(self("convert", x, dtype="f32") for x in (codes, scales)))

    def in_blocks(self, *lead, **coding):
        """A weight [..., K] with a scale for each 32, and its codes and scales."""
        codes, scales = self.codes(*lead, K, **coding), self.scales(*lead, BLOCKS)
        blocks = self("reshape", codes, shape=[*lead, BLOCKS, 32])
        scaled = self.times(blocks, self("reshape", scales, shape=[*lead, BLOCKS, 1]))
        return self("reshape", scaled, shape=[*lead, K]), codes, scales

    def linear(self, x, weight):
        return self("matmul", x, self("transpose", weight, perm=[1, 0]))

    def write(self, user, *outputs):
        user.save("w.safetensors", **self.tensors)
        graph = {
            "inputs": self.inputs,
            "constants": [{"name": name, "file": "w.safetensors"} for name in self.tensors],
            "functions": self.functions,
            "nodes": self.nodes,
            "outputs": outputs,
        }
        user.write("graph.json", graph)


def check(user, most_bytes, rows=(3,), flags=""):
    """Checks the bits on both devices, and that no weight is ever whole. Returns the CPU's plan."""
    dim = f"m={min(rows)}..{max(rows)}" if len(rows) > 1 else f"m={rows[0]}"
    user.compile(f"--target sm_90 --dim {dim} {flags}")
    assert Path("bundle/constants.bin").stat().st_size <= most_bytes + 1024
    plans = user.read("bundle/manifest.json")["variants"][0]["targets"]
    assert all(plan["arena_bytes"] < K * N // 2 for plan in plans.values())
    for m in rows:
        given = f"--random-inputs 1 --dim m={m}"
        user(f"eval graph.json {given} {flags} -o wanted.safetensors")
        for device in ("cpu", "cuda"):
            user(f"run bundle {given} --device {device} -o out.safetensors")
            user("diff out.safetensors wanted.safetensors")
    return next(plan for name, plan in plans.items() if name != "sm_90")


def bytes_in_blocks(bits, columns=N):
    return columns * (K * bits // 8 + 2 * BLOCKS)


@pytest.mark.parametrize(
    ("low", "high", "bits"),
    [(0, 2, 1), (-2, 2, 2), (3, 11, 3), (-16, 16, 5), (0, 64, 6), (-64, 64, 8), (-128, 128, 8)],
)
def test_codes_take_the_bits_of_their_range(user, low, high, bits):
    model = Model(x=["m", K])
    weight, codes, scales = model.in_blocks(N, low=low, high=high, dtype="i1")
    model.write(user, model.linear("x", weight), model("block_dot", "x", codes, scales))
    check(user, bytes_in_blocks(bits), rows=(1,))


def test_one_bundle_decodes_for_one_row_and_for_many(user):
    model = Model(x=["m", K])
    model.write(user, model.linear("x", model.in_blocks(N - 5)[0]))
    check(user, bytes_in_blocks(4), rows=(1, 4, 5, 19))


def per_tensor(model):
    centred = model("sub", model("convert", model.codes(K, N), dtype="i32"), 7)
    return model("matmul", "x", model("div", model("convert", centred, dtype="f32"), 7))


def per_column(model):
    wide = [model("convert", x, dtype="i32") for x in (model.codes(K, N), model.codes(N))]
    return model("matmul", "x", model.times(model("sub", *wide), model.scales(N)))


def per_row(model):
    return model("matmul", "x", model.times(model.codes(K, N), model.scales(K, 1)))


def short_last_block(model):
    blocks = model.constant(np.arange(K, dtype="i4") // 48)
    scales = model("take", model.scales(7, N), blocks)
    return model("matmul", "x", model.times(model.codes(K, N), scales))


def on_the_left(model):
    return model("matmul", model.in_blocks(N)[0], model("transpose", "x", perm=[1, 0]))


def in_a_batch(model):
    weights = model.times(model.codes(2, K // 2, N), model.scales(2, 1, N))
    x = model("transpose", model("reshape", "x", shape=["m", 2, K // 2]), perm=[1, 0, 2])
    return model("matmul", x, weights)


def convolution(model):
    weights = model.times(model.codes(N, K // 4, 2, 2), model.scales(N, 1, 1, 1))
    return model("conv", model("reshape", "x", shape=["m", K // 16 * 4, 2, 2]), weights)


def joined_columns(model):
    parts = [model.in_blocks(columns)[0] for columns in (40, N - 40)]
    return model.linear("x", model("concat", *parts, axis=0))


def joined_rows(model):
    parts = [model.times(model.codes(rows, N), model.scales()) for rows in (7, K - 7)]
    return model("matmul", "x", model("concat", *parts, axis=0))


@pytest.mark.parametrize(
    "product",
    [
        per_tensor,
        per_column,
        per_row,
        short_last_block,
        on_the_left,
        in_a_batch,
        convolution,
        joined_columns,
        joined_rows,
    ],
)
def test_a_dequantised_weight_is_decoded_in_its_product(user, product):
    model = Model(x=["m", K])
    model.write(user, product(model))
    check(user, bytes_in_blocks(4), rows=(6,))


def test_a_weight_is_rounded_to_a_half_as_it_is_decoded(user):
    model = Model(x=["m", K])
    model.write(user, model.linear("x", model.in_blocks(N)[0]))
    check(user, bytes_in_blocks(4), rows=(6,), flags="--half f16 --numerics sm90")


def test_scales_that_are_products_stay_as_their_factors(user):
    model = Model(x=["m", K])
    factors = model.times(model.codes(N, 2, 5, high=64), model.scales(N, 2, 1))
    scales = model("reshape", factors, shape=[N, BLOCKS])
    model.write(user, model("block_dot", "x", model.codes(N, K), scales, model.codes(N, BLOCKS)))
    check(user, N * (K // 2 + 2 * BLOCKS + 4))


@pytest.mark.parametrize("high", [16, 256])
@pytest.mark.parametrize("decoded_first", [True, False])
def test_a_tied_embedding_is_stored_once(user, decoded_first, high):
    words = 1024
    model = Model(ids=["m"])
    table, codes, scales = model.in_blocks(words, high=high)
    if decoded_first:
        x = model("take", table, "ids")
    else:
        rows = model("reshape", model("take", codes, "ids"), shape=["m", BLOCKS, 32])
        own = model("reshape", model("take", scales, "ids"), shape=["m", BLOCKS, 1])
        x = model("reshape", model.times(rows, own), shape=["m", K])
    model.write(user, x, model("block_dot", x, codes, scales))
    check(user, bytes_in_blocks(high.bit_length() - 1, words))


@pytest.mark.parametrize(
    ("dtype", "low", "zero", "depth"), [("u1", 0, 128, K), ("u1", 0, 7, K - 3), ("i1", -128, 0, K)]
)
def test_an_integer_dot_and_a_lookup_share_their_table(user, dtype, low, zero, depth):
    words = 1024
    model = Model(ids=["m"])
    table = model.codes(words, depth, low=low, high=low + 256, dtype=dtype)
    rows = model("take", table, "ids")
    columns = model("convert", model("transpose", table, perm=[1, 0]), dtype="i32")
    sums = model("matmul", model("convert", rows, dtype="i32"), model("sub", columns, zero))
    model.write(user, rows, sums)
    plan = check(user, words * (K + 16))
    assert any("byte_dot" in launch["kernel"] for launch in plan["launches"])


def test_layers_that_differ_only_in_their_weights_scale_share_a_kernel(user):
    model = Model(x=["m", K])
    x = "x"
    for zero, scale in [(125, 0.003), (131, 0.005), (120, 0.007)]:
        codes = model("convert", model.codes(K, K, high=256), dtype="i32")
        weight = model("mul", model("convert", model("sub", codes, zero), dtype="f32"), scale)
        x = model("matmul", x, weight)
    model.write(user, model("neg", model("reverse", x, axes=[1])))
    plan = check(user, 3 * K * K + 1024, rows=(1, 5))
    dots = [launch["kernel"] for launch in plan["launches"] if "dot" in launch["kernel"]]
    assert len(dots) == 3 * len(set(dots))


@pytest.mark.parametrize("in_bytes", [True, False])
def test_siblings_of_one_form_become_one_product(user, in_bytes):
    model = Model(x=["m", K])
    results = []
    for high in (16, 16, 64):
        weight, codes, scales = model.in_blocks(N, high=high)
        y = model("block_dot", "x", codes, scales) if in_bytes else model.linear("x", weight)
        results.append(model("transpose", y, perm=[1, 0]))
    model.write(user, *results)
    plan = check(user, 2 * bytes_in_blocks(4) + bytes_in_blocks(6))
    assert sum("dot" in launch["kernel"] for launch in plan["launches"]) == 2


@pytest.mark.parametrize("in_bytes", [True, False])
def test_an_expert_is_chosen_among_packed_ones(user, in_bytes):
    model = Model(x=["m", K], ids=[])
    experts, *parts = model.in_blocks(4, N)
    if in_bytes:
        y = model("block_dot", "x", *(model("take", part, "ids") for part in parts))
    else:
        y = model.linear("x", model("take", experts, "ids"))
    model.write(user, y)
    check(user, 4 * bytes_in_blocks(4))


def test_a_loop_decodes_its_weights_where_it_multiplies(user):
    model = Model(x=["m", K])
    layers, shared = model.in_blocks(3, K)[0], model.in_blocks(K)[0]
    body = Model()
    result = body("tanh", body.linear(body.linear("h", "own"), "shared"))
    model.functions["layer"] = {
        "inputs": ["h", "own", "shared"],
        "nodes": body.nodes,
        "outputs": [result],
    }
    model.write(user, model("scan", "x", layers, shared, body="layer", carried=1, scanned=1))
    check(user, 4 * bytes_in_blocks(4, K))


@pytest.mark.parametrize("low", [-8, 0])
def test_an_integer_dot_packs_narrow_weights(user, low):
    model = Model()
    model.inputs.append({"name": "x", "dtype": "i8", "shape": ["m", K]})
    weights = model.codes(K, N - 3, low=low, high=low + 16, dtype="i1")
    model.write(user, model("matmul", "x", weights, dtype="i32"))
    check(user, N * (K // 2 + 8), rows=(1 if low else 9,))


def test_a_loop_over_layers_multiplies_bytes_for_one_row(user):
    model = Model()
    model.inputs.append({"name": "x", "dtype": "i8", "shape": ["m", K]})
    body = Model()
    h, own, zeros = (body("convert", name, dtype="i32") for name in ("h", "own", "zeros"))
    result = body("convert", body("matmul", h, body("sub", own, zeros)), dtype="i8")
    model.functions["layer"] = {
        "inputs": ["h", "own", "zeros"],
        "nodes": body.nodes,
        "outputs": [result],
    }
    layers = model.codes(3, K, K, high=256), model.codes(3, K, high=256)
    model.write(user, model("scan", "x", *layers, body="layer", carried=1, scanned=2))
    plan = check(user, 3 * K * (K + 9), rows=(1,))
    assert any("byte_dot" in launch["kernel"] for launch in plan["launches"])


def test_codes_that_are_inputs_need_no_packing(user):
    model = Model(x=["m", K])
    model.inputs.append({"name": "codes", "dtype": "i8", "shape": [21, K]})
    model.write(user, model("block_dot", "x", "codes", model.scales(21, BLOCKS)))
    check(user, 2 * 32 * BLOCKS)


def test_the_compiler_holds_no_weight_whole(user):
    peaks = []
    for rows in (16_000, 160_000):
        model = Model(x=[1, K])
        model.write(user, model.linear("x", model.in_blocks(rows)[0]))
        peaks.append(compile_in(Path(), BUILD / "detc", "graph.json --target sm_80").peak_bytes)
    # The file's own pages count.
    assert peaks[1] - peaks[0] < 1.25 * 144_000 * (K + 2 * BLOCKS)
    for large in ("w.safetensors", "bundle/constants.bin"):
        Path(large).unlink()
