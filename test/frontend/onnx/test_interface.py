"""The flags of docs/interface.md, on ONNX models."""

import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from conftest import BUILD, execute
from driver import bits, detc, evaluate, outputs_of, save
from test_models import floats, in_own_folder, model_of, refusal, refusal_of  # noqa: F401

X = floats(2, 3)


def every_way(model, inputs, *flags, dims=()):
    """The outputs of eval, which the model's bundle and its imported graph must give too."""
    outputs = evaluate(model, inputs, *flags)
    onnx.save(model, "model.onnx")
    detc("compile", "model.onnx", "-o", "bundle", "--target", "host", *flags, *dims)
    detc("import", "model.onnx", "-o", "graph.json", *flags, *dims)
    assert bits(outputs_of("run", "bundle", inputs)) == bits(outputs)
    assert bits(outputs_of("eval", "graph.json", inputs)) == bits(outputs)
    return outputs


def variant():
    return json.loads(execute(BUILD / "detc", "inspect", "bundle", "--json"))["variants"][0]


def input_names():
    return [entry["name"] for entry in variant()["inputs"]]


def with_gain():
    text = "(float[2, 3] x, float gain) => (float[2, 3] y) { y = Mul(x, gain) }"
    return model_of(text, gain=np.float32(2))


def masked_sum():
    return model_of("""(float[batch, 3] x, float[batch, 3] mask) => (float[batch, 3] y) {
        y = Add(x, mask)
    }""")


def test_a_value_for_an_input_with_an_initializer_is_refused():
    assert bits(every_way(with_gain(), {"x": X})) == bits({"y": X * 2})
    detc("compile", "graph.json", "-o", "imported", "--target", "host")
    save("both.safetensors", {"x": X, "gain": np.float32(5)})
    np.save("gain.npy", np.float32(5))
    out = ["-o", "out"]
    for command in (
        ["eval", "model.onnx", *out],
        ["eval", "graph.json", *out],
        ["run", "bundle", *out],
        ["run", "imported", *out],
        ["bench", "bundle"],
        ["golden", "record", "bundle", *out],
    ):
        for given in ("both.safetensors", "gain=gain.npy", "gain=both.safetensors"):
            message = refusal(detc, *command, "--random-inputs", 1, "-i", given)
            assert '--keep-input "gain"' in message
    assert not Path("out").exists()


def test_an_input_with_an_initializer_can_be_kept_or_fixed():
    given = {"x": X, "gain": np.float32(5)}
    assert bits(every_way(with_gain(), given, "--keep-input", "gain")) == bits({"y": X * 5})
    assert bits(every_way(with_gain(), {"x": X}, "--fix", "gain=0.5")) == bits({"y": X / 2})
    assert "is a constant" in refusal(outputs_of, "run", "bundle", given)


def test_a_fixed_input_is_known_while_importing():
    model = model_of("""(float[2, 3] x, int64[n] shape, bool flip, int64[1] k) => (float[] y) {
        shaped = Reshape(x, shape)
        chosen = If(flip) <
            then_branch = a () => (float[] t) { t = Transpose(shaped) },
            else_branch = b () => (float[] e) { e = local.Unknown(shaped) }>
        y, places = TopK(chosen, k)
    }""")
    np.save("shape.npy", np.array([3, 2]))
    flags = ["--fix", "shape=shape.npy", "--fix", "flip=true", "--fix", "k=2"]
    expected = -np.sort(-X.reshape(3, 2).T)[:, :2]
    assert bits(every_way(model, {"x": X}, *flags)) == bits({"y": expected})
    assert input_names() == ["x"]


def test_a_number_fills_the_shape():
    outputs = every_way(masked_sum(), {"x": X}, "--fix", "mask=-inf", dims=["--dim", "batch=2"])
    assert bits(outputs) == bits({"y": np.full((2, 3), -np.inf, "f4")})


def test_a_fixed_file_gives_sizes_and_is_a_file_of_the_model():
    mask = floats(9, 3)
    np.save("mask.npy", mask)
    flags = ["--fix", "mask=mask.npy"]
    assert bits(every_way(masked_sum(), {"x": mask}, *flags)) == bits({"y": mask + mask})
    assert variant()["dims"] == {"batch": 9}
    digest = hashlib.sha256(Path("mask.npy").read_bytes()).hexdigest()
    assert digest in Path("bundle/manifest.json").read_text()
    detc("compile", "model.onnx", "-o", "bundle", "--target", "host", *flags, "--depfile", "d")
    assert str(Path("mask.npy").resolve()) in Path("d").read_text()
    refusal(detc, "eval", "model.onnx", *flags, "--random-inputs", 1, "-o", "mask.npy")
    assert bits({"m": np.load("mask.npy")}) == bits({"m": mask})
    message = refusal_of(masked_sum(), *flags, "--dim", "batch=2")
    assert 'axis 0 of "mask" is "batch" = 2, and --fix makes it 9' in message


def drawing_twice():
    return model_of("""(float[2, 3] x) => (float[2, 3] y) {
        first = RandomUniformLike(x)
        second = RandomUniformLike(x)
        y = Add(first, second)
    }""")


def test_the_seed_can_be_fixed():
    drawn = evaluate(drawing_twice(), {"x": X, "seed": np.int64(7)})
    assert bits(every_way(drawing_twice(), {"x": X}, "--fix", "seed=7")) == bits(drawn)


def test_a_cut_keeps_the_random_numbers():
    given = {"x": X, "seed": np.int64(7)}
    tapped = evaluate(drawing_twice(), given, "--tap", "second")
    del tapped["y"]
    assert bits(evaluate(drawing_twice(), given, "--output", "second")) == bits(tapped)


def test_a_shape_gives_a_rank_and_sizes():
    model = masked_sum()
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert "--shape" in refusal_of(model, "--dim", "batch=2")
    given, expected = {"x": X, "mask": X}, bits({"y": X + X})
    assert bits(every_way(model, given, "--shape", "x=batch,3", dims=["--dim=batch=2"])) == expected
    assert bits(every_way(masked_sum(), given, "--shape", "x=2,3")) == expected
    assert bits(every_way(masked_sum(), given, "--shape=x=n, 3", dims=["--dim=n=2"])) == expected
    assert bits(evaluate(model, given, "--shape", "x=?,-1")) == expected


def test_an_axis_that_has_a_name_can_be_set_by_its_place():
    every_way(masked_sum(), {"x": X, "mask": X}, "--dim", "x.0=2")
    assert [entry["shape"] for entry in variant()["inputs"]] == [[2, 3], [2, 3]]


def test_a_range_is_drawn_from_and_enforced():
    model = model_of("(int64[n] ids) => (int64[n] y) { y = Neg(ids) }")
    flags = ["--range", "ids=5,n", "--dim", "n=7"]
    every_way(model, {"ids": np.full(7, 6)}, *flags)
    assert variant()["inputs"][0]["range"] == [5, 7]
    assert set(outputs_of("eval", "graph.json", {}, "--random-inputs", 1)["y"]) == {-5, -6}
    assert "range [5, 7)" in refusal(outputs_of, "run", "bundle", {"ids": np.full(7, 7)})


def with_a_tail():
    return model_of(
        """(float[2, 3] x, float[n] limit, bool flag, float[2, 3] other) => (float[] y) {
        scaled = Gemm<transB = 1>(x, w, b)
        chosen = If(flag) <
            then_branch = a () => (float[2, 3] t) { t = Neg(other) },
            else_branch = b () => (float[2, 3] e) { e = Identity(x) }>
        y = local.Unknown(scaled, chosen, limit)
    }""",
        w=np.eye(3, dtype="f4"),
        b=np.ones(3, "f4"),
    )


def test_a_cut_drops_the_tail_and_its_inputs():
    assert "unsupported op" in refusal_of(with_a_tail(), "--dim", "n=1")
    outputs = every_way(with_a_tail(), {"x": X}, "--output", "scaled", "--output", "b")
    assert bits(outputs) == bits({"scaled": X + 1, "b": np.ones(3, "f4")})
    assert input_names() == ["x"]
    words = ["compile", "model.onnx", "-o", "bundle", "--target", "host", "--output", "scaled"]
    assert detc(*words, "--dim", "n=4") == ""


def test_a_cut_keeps_what_a_subgraph_reads():
    given = {"x": X, "flag": np.True_, "other": X * 2}
    assert bits(every_way(with_a_tail(), given, "--output=chosen")) == bits({"chosen": X * -2})


def test_a_cut_can_be_at_an_input_or_inside_a_node():
    outputs = every_way(with_a_tail(), {"x": X}, "--output", "scaled/dot", "--output", "x")
    assert bits(outputs) == bits({"scaled/dot": X, "x": X})
    typo = ["import", "model.onnx", "-o", "typo.json", "--output", "scaled/dit"]
    assert 'did you mean "scaled/dot"' in refusal(detc, *typo)


UPDATES = {
    "TensorScatter": "present_# = TensorScatter(past_#, new, place)",
    "ScatterElements": """
        sizes# = Shape(new)
        places# = Expand(place, sizes#)
        present_# = ScatterElements<axis = 2>(past_#, places#, new)""",
    "ScatterND": """
        offsets# = Mul(place, last)
        places# = Add(heads, offsets#)
        present_# = ScatterND(past_#, places#, new)""",
    # As PyTorch exports `cache[:, :, place] = new`.
    "transposed ScatterND": """
        front# = Transpose<perm = [2, 0, 1, 3]>(past_#)
        rows# = Transpose<perm = [2, 0, 1, 3]>(new)
        places# = Unsqueeze(place, one)
        written# = ScatterND(front#, places#, rows#)
        present_# = Transpose<perm = [1, 2, 0, 3]>(written#)""",
}


@pytest.mark.parametrize("update", UPDATES)
def test_an_aliased_cache_is_updated_in_place(update):
    cache, row = "float[1, 2, 64, 8]", "float[1, 2, 1, 8]"
    layers = "\n".join(UPDATES[update].replace("#", n) for n in "01")
    text = f"""({cache} past_0, {cache} past_1, {row} new, int64[1] place)
            => ({cache} present_0, {cache} present_1, {row} y) {{
        {layers}
        keys = Transpose<perm = [0, 1, 3, 2]>(present_0)
        scores = MatMul(new, keys)
        y = MatMul(scores, present_1)
    }}"""
    heads = np.array([[[[0, 0, 0]], [[0, 1, 0]]]])
    constants = {"heads": heads, "last": np.array([0, 0, 1]), "one": np.array([1])}
    model = model_of(text, 24, **constants)
    given = {f"past_{n}": floats(1, 2, 64, 8, seed=n) for n in (0, 1)}
    given |= {"new": floats(1, 2, 1, 8), "place": np.array([5])}
    outputs = every_way(model, given, "--alias", "present_*=past_*")
    inputs = {name: array.copy() for name, array in given.items()}
    for n in "01":
        given[f"past_{n}"][:, :, 5:6] = given["new"]
        np.testing.assert_array_equal(outputs[f"present_{n}"], given[f"past_{n}"])

    detc("compile", "graph.json", "-o", "bundle", "--target", "host", "--target", "sm_80")
    assert bits(outputs_of("run", "bundle", inputs, "--device", "cuda")) == bits(outputs)
    assert [entry.get("alias") for entry in variant()["outputs"]] == ["past_0", "past_1", None]
    for target in variant()["targets"].values():
        assert target["arena_bytes"] < given["past_0"].nbytes
    # The only copies are those that a run skips when the buffers are shared.
    assert Path("bundle/manifest.json").read_text().count('"alias_copy": true') == 2 * 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--keep-input gaim", 'did you mean "gain"'),
        ("--keep-input x", "an input already"),
        ("--fix gaim=1", 'there is no input "gaim"'),
        ("--fix seed=1", 'there is no input "seed"'),
        ("--fix gain=1 --keep-input gain", "--keep-input needs it to be an input"),
        ("--range gain=0,1", '--keep-input "gain"'),
        ("--alias y=gain", '--keep-input "gain"'),
        ("--alias y=gain --keep-input gain", 'its alias "gain" is f32[]'),
        ("--shape x=2", "rank 1, and it has rank 2"),
        ("--shape x=2,4", 'axis 1 of "x" is 3, and --shape makes it 4'),
        ("--dim x.0=5", 'axis 0 of "x" is 2'),
        ("--dim x.2=5", "no such dimension"),
        ("--output yy", 'there is no value "yy"; did you mean "y"'),
    ],
)
def test_a_bad_edit_is_refused(flags, cause):
    assert cause in refusal_of(with_gain(), *flags.split())
