"""`--quantize` and `--weights-only`: which dots change, and to what."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from block_steps import Blocks, block_dot, quantized
from trial import Trial, assert_same_bits, normal

pytest_plugins = ["user"]

Q4 = "--quantize q4_0"


def product(x, weight, form="q4_0"):
    """`weight` is [N, K]."""
    return block_dot(x, quantized(weight, form)[0])


@pytest.mark.parametrize("form", ["q8_0", "q4_0"])
def test_codes_and_scales_are_those_of_the_gguf_package(user, form):
    weight = normal(120, 200)
    weight[0], weight[1] = 0, -0.0
    weight[2, :32] = [127, *np.arange(-15.5, 15)]  # Ties, as in the next row.
    weight[3, :32] = [-8, 8, *np.arange(-7.5, 7.5, 0.5)]
    weight[4] *= 1e-5
    weight[5] *= 1e-9
    weight[6] *= 1e4
    trial = Trial(user)
    blocks, values = quantized(weight, form)
    x = trial.given("x", normal(3, 200))
    trial.node("y", "matmul", x, trial.stored("w", weight.T))
    trial.expect("y", block_dot(normal(3, 200), blocks))
    trial.expect("w", values.T)
    trial.check_everywhere(f"--quantize {form}")


def test_every_way_to_read_a_weight_gives_a_block_dot(user):
    trial = Trial(user)
    x, w, stack = normal(2, 3, 64), normal(10, 64), normal(3, 6, 64)
    trial.given("x", x)
    trial.stored("w", w)
    trial.stored("stack", stack)

    def expect(name, weight, wanted):
        transposed = trial.node(f"{name}/t", "transpose", weight, perm=[1, 0])
        trial.expect(trial.node(name, "matmul", "x", transposed), wanted)

    expect("transposed", "w", product(x, w))
    rows = trial.node("rows", "slice", "w", start=[1, 0], stop=[9, 64], step=[3, 1])
    expect("sliced", rows, product(x, w[1:9:3]))
    ids = trial.given("ids", np.array([7, 7, 2], "i4"))
    expect("taken", trial.node("picked", "take", "w", ids), product(x, w[[7, 7, 2]]))
    expert = trial.node("expert", "take", "stack", trial.given("id", np.array(2, "i4")))
    expect("chosen", expert, product(x, stack[2]))
    flat = trial.node("flat", "reshape", "stack", shape=[18, 64])
    expect("reshaped", flat, product(x, stack.reshape(18, 64)))

    columns = trial.given("columns", x[0].T)
    trial.expect(trial.node("left", "matmul", "w", columns), product(x[0], w).T)
    heads = trial.node("heads", "reshape", "x", shape=[2, 3, 1, 64])
    trial.node("batched", "matmul", heads, trial.node("t", "transpose", "stack", perm=[0, 2, 1]))
    each = [product(x[:, h, None], stack[h]) for h in range(3)]
    trial.expect("batched", np.stack(each, axis=1))

    part = trial.given("part", x[0, :, 20:50])
    trial.node("cut", "slice", "w", start=[0, 20], stop=[10, 50])
    trial.node("inside", "dot", part, "cut", lhs_contracting=[1], rhs_contracting=[1])
    trial.expect("inside", product(np.pad(x[0, :, 20:50], [(0, 0), (20, 14)]), w))
    trial.check_everywhere(Q4)


def test_a_convolution_has_blocks_of_channels(user):
    trial = Trial(user)
    image, kernel = normal(1, 32, 2, 4), normal(5, 32, 2, 2)
    patches = np.stack([image[0, :, :, i : i + 2].transpose(1, 2, 0).ravel() for i in range(3)])
    wanted = product(patches, kernel.transpose(0, 2, 3, 1).reshape(5, -1))
    y = trial.node("y", "conv", trial.given("image", image), trial.stored("kernel", kernel))
    trial.expect(y, wanted.T.reshape(1, 5, 1, 3))
    trial.check_everywhere(Q4)


def test_a_half_model_rounds_only_the_result(user):
    trial = Trial(user)
    x, w = normal(3, 96).astype("f2"), normal(7, 96).astype("f2")
    y = trial.node("y", "matmul", trial.given("x", x), trial.stored("w", w.T))
    trial.expect(y, product(x, w))
    trial.evaluate(Q4)
    trial.evaluate(f"{Q4} --numerics sm80")


def test_half_rounds_the_activations_and_not_the_weights(user):
    trial = Trial(user)
    x, w = normal(3, 96), normal(7, 96)
    y = trial.node("y", "matmul", trial.given("x", x), trial.stored("w", w.T))
    trial.expect(y, product(x.astype("f2").astype("f4"), w))
    trial.evaluate(f"{Q4} --half f16")


def test_other_dots_keep_their_bits(user):
    trial = Trial(user)
    spoilt = {"infinite": np.inf, "unknown": np.nan, "huge": 6e5}
    weights = {name: normal(64, 4) for name in spoilt}
    for name, element in spoilt.items():
        weights[name][63, 3] = element
    weights |= {"short": normal(31, 40), "vector": normal(64), "wide": normal(64, 4).astype("f8")}
    weights["whole"] = (normal(64, 4) * 50).astype("i4")
    for name, weight in weights.items():
        x = trial.given(f"{name}/x", (normal(2, len(weight)) * 9).astype(weight.dtype))
        trial.output(trial.node(f"{name}/y", "matmul", x, trial.stored(name, weight)))
    doubled = trial.node("doubled", "mul", trial.stored("computed", normal(64, 4)), 2)
    trial.output(trial.node("computed/y", "matmul", "vector/x", doubled))
    trial.wanted = trial.evaluate()
    trial.evaluate(Q4)
    warned = [name for name in weights if f'the weight "{name}" stays in f32' in user.messages]
    assert warned == list(spoilt)


def test_weights_only_is_the_float_graph_of_the_decoded_weights(user):
    def graph(weight):
        trial = Trial(user)
        x, w = trial.given("x", normal(5, 70)), trial.stored("w", weight.T)
        trial.output(trial.node("y", "matmul", x, w))
        return trial

    trial = graph(normal(33, 70))
    trial.wanted = graph(quantized(normal(33, 70), "q4_0")[1]).evaluate()
    trial.check_everywhere(f"{Q4} --weights-only")


def test_loops_functions_and_taps_see_the_blocks(user):
    trial = Trial(user)
    x, shared, layers = normal(2, 64), normal(64, 64), normal(3, 64, 64)
    body = trial.function("layer", "h", "own", "shared")
    body.node("first", "matmul", "h", "own")
    body.output(body.node("second", "matmul", "first", "shared"))
    operands = trial.given("x", x), trial.stored("layers", layers), trial.stored("shared", shared)
    trial.node("y", "scan", *operands, body=body.name, carried=1, scanned=1)
    trial.node("unused", "matmul", "x", "shared")
    trial.wanted["unused"], firsts = product(x, shared.T), []
    for layer in layers:
        firsts.append(product(x, layer.T))
        x = product(firsts[-1], shared.T)
    trial.expect("y", x)
    trial.wanted["y/first"] = np.stack(firsts)
    trial.check_everywhere(f"{Q4} --tap y/first --tap unused")


@pytest.mark.parametrize("flags", [Q4, f"{Q4} --weights-only"])
def test_a_weight_may_be_the_state_of_loops(user, flags):
    def graph(carried):
        trial = Trial(user)
        inner, outer = trial.function("inner", "h", "w"), trial.function("outer", "h", "w")
        inner.output(inner.node("next", "matmul", "h", "w"), *["w"][: carried - 1])
        loop = {"carried": carried, "scanned": 0, "length": 2}
        outer.output(*outer.node(["a", "b"][:carried], "scan", "h", "w", body="inner", **loop))
        operands = trial.given("x", normal(2, 96)), trial.stored("w", normal(96, 96))
        trial.node(["y", "last"][:carried], "scan", *operands, body="outer", **loop)
        trial.output("y")
        return trial

    trial = graph(carried=2)
    trial.wanted = graph(carried=1).evaluate(flags)
    trial.check_everywhere(flags)
    assert Path("bundle/constants.bin").stat().st_size < 96 * 96


def test_sizes_do_not_decide_which_dots_change(user):
    trial = Trial(user)
    w, x = normal(40, 40), normal(2, 40, 3)
    trial.input("x", "f32", ["batch", "n", 3])
    corner = trial.node("corner", "slice", trial.stored("w", w), start=[0, 0], stop=["n", "n"])
    copies = trial.node("copies", "broadcast", corner, shape=["batch", "n", "n"])
    trial.output(trial.node("y", "matmul", copies, "x"))
    trial.write()
    user.compile(f"{Q4} --dim batch=1..2 --dim n=1..40")
    assert json.loads(user("inspect bundle --json"))["independent"]["batch"] is True
    blocks = quantized(w, "q4_0")[0]
    for batch, n in [(1, 1), (2, 33), (1, 40), (2, 40)]:
        trial.given_arrays["x"] = np.ascontiguousarray(x[:batch, :n])
        wanted = block_dot(x[:batch, :n].mT, Blocks(blocks.codes[:n, :n], blocks.scales[:n]))
        trial.wanted["y"] = wanted.mT
        trial.evaluate(Q4)
        trial.check_line("run bundle")


@pytest.mark.parametrize("op", ["pad", "concat", "reverse", "if"])
def test_a_range_is_refused_if_only_some_of_its_sizes_give_a_block_dot(user, op):
    trial = Trial(user)
    x, w = trial.input("x", "f32", ["n", 64]), trial.stored("w", normal(64, 64))
    if op == "pad":
        trial.node("step", op, w, 0, low=[0, 0], high=[0, "n-1"])
    elif op == "concat":
        trial.node("more", "broadcast", trial.input("one", "f32", []), shape=[64, "n-1"])
        trial.node("step", op, w, "more", axis=1)
    elif op == "reverse":
        columns = trial.node("columns", "slice", w, start=[0, 0], stop=[64, "n"])
        trial.node("step", op, columns, axes=[1])
    else:
        trial.function("same", "a").output("a")
        other = trial.function("other", "a")
        other.output(other.node("b", "neg", "a"))
        first = trial.node("first", "eq", trial.node("count", "size", value="n"), 1)
        trial.node("step", op, first, w, **{"then": "same", "else": "other"})
    trial.output(trial.node("y", "matmul", x, "step"))
    trial.write()
    line = f"compile graph.json -o bundle --target host {Q4}"
    user.refused(f"{line} --dim n=1..4", saying=['"y"', 'at which "step" hands on "w"'])
    user(f"{line} --dim n=1,2")
    assert "--quantize changes nothing" in user.messages
    user.compile("--dim n=1..4")
    user(f"{line} --dim n=2..4")


@pytest.mark.parametrize(("form", "bits"), [("q8_0", 8.5), ("q4_0", 4.5)])
def test_an_onnx_model_stores_its_tied_embedding_once(user, form, bits):
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 18]> g (int32[2] ids) => (float[2, 320] y) {
             rows = Gather(table, ids)
             y = Gemm<transB = 1>(rows, table) }"""
    )
    table, ids = normal(320, 128), np.array([319, 5], "i4")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, "model.onnx")
    user.save("in.safetensors", ids=ids)
    user(f"compile model.onnx -o bundle --target host --quantize {form}")
    user("run bundle -i in.safetensors -o out.safetensors")
    blocks, values = quantized(table, form)
    assert_same_bits(user.load()["y"], block_dot(values[ids], blocks))
    assert Path("bundle/constants.bin").stat().st_size <= 1.02 * table.size * bits / 8


def test_bundles_and_goldens_record_the_flags(user):
    user.compile(f"{Q4} --weights-only")
    assert "--quantize changes nothing" in user.messages
    assert "(portable, --quantize q4_0, --weights-only)" in user("inspect bundle")
    user("golden record bundle --random-inputs 1 -o golden.json")
    user("golden check bundle golden.json")
    shown = json.loads(user("inspect bundle --json"))
    for record in (shown, user.read("bundle/manifest.json"), user.read("golden.json")):
        assert (record["quantize"], record["weights_only"]) == ("q4_0", True)
    user.compile(Q4)
    report = user("golden check bundle golden.json", status=1)
    assert "--quantize q4_0 and --weights-only, and the bundle has" in report
    user.refused("compile graph.json -o other --quantize q5_0", saying=["q8_0", "q4_0"])
