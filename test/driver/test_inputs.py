import hashlib
from pathlib import Path

import numpy as np
import pytest

from small_model import W, inputs, model

pytest_plugins = ["user"]

EVAL = "eval graph.json -o out.safetensors"


def check_outputs(user, rows=2):
    out, given = user.load(), inputs(rows)
    assert out.keys() == {"y", "next"}
    assert np.array_equal(out["y"], given["x"] * W + 1)
    assert np.array_equal(out["next"], given["n"] + 1)


@pytest.mark.parametrize("device", ["cpu", "cuda", "cuda:0", "auto"])
def test_run_gives_the_bytes_of_eval(user, device):
    user.compile("--target sm_80")
    user("eval graph.json -i in.safetensors -o eval.safetensors")
    user(f"run bundle -i in.safetensors -o out.safetensors --device {device} --repeat 3")
    check_outputs(user)
    assert Path("out.safetensors").read_bytes() == Path("eval.safetensors").read_bytes()


def test_npy_files_as_numpy_saves_them(user):
    np.save("x.npy", np.asfortranarray(inputs()["x"]))
    np.save("n=1.npy", inputs()["n"].astype(">i8"))
    user(f"{EVAL} -i n=n=1.npy -i", f"x={Path('x.npy').resolve()}")
    check_outputs(user)


def test_names_and_paths_may_hold_anything(user):
    name = 'größe="1", 中'
    user.write("grâph.json", {"inputs": [model()["inputs"][1] | {"name": name, "shape": [2]}],
                              "outputs": [name]})  # fmt: skip
    np.save("ñ.npy", np.array([3, 4]))
    user.save("a=b.safetensors", **{name: np.array([3, 4])})
    user("compile grâph.json --target host -o", "büro/my bundle")
    for given in (f"{name}=ñ.npy", "a=b.safetensors", f"{name}=a=b.safetensors"):
        user("run", "büro/my bundle", "-i", given, "-o", "ö.safetensors")
        assert user.load("ö.safetensors")[name].tolist() == [3, 4]


def test_random_inputs_fill_in_what_files_leave_out(user):
    user(f"{EVAL} --random-inputs 10")
    drawn = user.load()
    np.save("x.npy", inputs()["x"])
    user(f"{EVAL} --random-inputs 010 -i x=x.npy")
    assert np.array_equal(user.load()["next"], drawn["next"])
    assert np.array_equal(user.load()["y"], inputs()["x"] * W + 1)


def philox(key, subsequence, block):
    (b, a), (d, c), (high, low) = (divmod(pair, 2**32) for pair in (block, subsequence, key))
    for _ in range(10):
        left, right = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = right[0] ^ b ^ low, right[1], left[0] ^ d ^ high, left[1]
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return [a, b, c, d]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int16", "int64"])
def test_random_inputs_follow_the_documented_formulas(user, dtype):
    seed, subsequence = 2**64 - 3, (0xCBF29CE484222325 ^ ord("x")) * 0x100000001B3 % 2**64
    words = np.array([philox(seed, subsequence, block) for block in range(150)], "u4").ravel()
    if dtype.startswith("int"):
        expected = [-7 + (int(pair) * 1007 >> 64) for pair in words.view("u8")]
    else:
        wide = dtype == "float64"
        u = (words.view("u8") >> 11) * 2.0**-53 if wide else (words[:300] >> 8) * 2.0**-24
        exact = (1 - u) * -7 + u * 1000
        near = exact.astype(dtype)
        expected = np.where(near > exact, np.nextafter(near, near - 100), near)

    x = {"name": "x", "dtype": dtype, "shape": [300], "range": [-7, 1000]}
    user.write("graph.json", {"inputs": [x], "outputs": ["x"]})
    user(f"{EVAL} --random-inputs {seed}")
    assert np.array_equal(user.load()["x"], expected)


def test_unused_tensors_get_a_warning(user):
    user.save("in.safetensors", **inputs(), labels=W)
    user(f"{EVAL} -i in.safetensors")
    assert "warning" in user.messages
    assert '"labels"' in user.messages
    check_outputs(user)


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ({"x": np.zeros((2, 6), "f8")}, ["in.safetensors", '"x"', "dtype", "f32[2,6]", "f64[2,6]"]),
        ({"x": np.zeros((6, 2), "f4")}, ["shape", "f32[2,6]", "f32[6,2]"]),
        ({"n": np.array([0, 100])}, ['"n" has 100 at [1]', "[0, 100)"]),
        ({"n": np.array([-1, 0])}, ['"n" has -1 at [0]']),
    ],
)
def test_inputs_that_do_not_fit_are_refused(user, change, saying):
    user.compile()
    user.save("in.safetensors", **(inputs() | change))
    user.refused(f"{EVAL} -i in.safetensors", saying=saying)
    user.refused("run bundle -o out.safetensors -i in.safetensors", saying=saying)


def test_a_nan_is_outside_every_range(user):
    graph = model()
    graph["inputs"][0]["range"] = [-1, 1]
    user.write("graph.json", graph)
    np.save("x.npy", np.full((2, 6), np.nan, "f4"))
    user.refused(f"{EVAL} -i x=x.npy --random-inputs 1", saying=["nan at [0,0]"])


def test_missing_unknown_and_repeated_inputs_are_named(user):
    np.save("x.npy", inputs()["x"])
    user.refused(EVAL, saying=["missing", '"x"  f32[2,6]', '"n"  i64[2]'])
    user.refused(f"{EVAL} -i z=x.npy", saying=['no input "z"', '"n", "x"'])
    user.refused(f"{EVAL} -i x.npy", saying=["NAME=FILE.npy"])
    user.refused(f"{EVAL} -i x=x.npy -i in.safetensors", saying=['"x" is given twice'])
    user.refused(f"{EVAL} -i absent.safetensors", saying=["absent.safetensors"])


def test_run_picks_the_variant_from_shapes_or_dims(user):
    user.compile("--dim rows=0,1,3")
    run = "run bundle -o out.safetensors"
    for rows in (3, 0, 1):
        user.save("some.safetensors", **inputs(rows))
        user(f"{run} -i some.safetensors")
        check_outputs(user, rows)
    user(f"{run} --random-inputs 1 --dim rows=3")
    assert user.load()["y"].shape == (3, 6)
    user.refused(f"{run} -i in.safetensors", saying=["f32[2,6]", "rows=3", "f32[3,6]"])
    user.refused(f"{run} --random-inputs 1", saying=["--dim", "rows=1", "rows=3"])
    user.refused(f"{run} --random-inputs 1 --dim rows=2", saying=["no variant with rows=2"])
    user.refused(run, saying=["missing"])


def test_eval_takes_sizes_from_the_inputs_unless_dims_are_given(user):
    user.save("three.safetensors", **inputs(3))
    user(f"{EVAL} -i three.safetensors")
    check_outputs(user, rows=3)
    user(f"{EVAL} -i x=three.safetensors --random-inputs 1")
    assert user.load()["next"].shape == (3,)
    user.refused(f"{EVAL} -i three.safetensors --dim rows=4", saying=["f32[4,6]", "f32[3,6]"])
    user.refused(f"{EVAL} -i n=three.safetensors -i x=in.safetensors", saying=["set rows=3"])


def test_devices_that_cannot_be_meant_are_refused(user):
    user.compile()
    run = "run bundle -o out.safetensors -i in.safetensors"
    for device in ("gpu", "cuda:", "cuda:-1", "cuda:0x"):
        user.refused(f"{run} --device {device}", saying=[f'"{device}"'])
    user.refused(f"{run} --device cuda --cpu-isa x86-64-v3", saying=["--cpu-isa"])
    user.refused(f"{run} --cpu-isa z80", saying=["z80"])


def test_repeat_catches_an_output_that_is_not_reproduced(user):
    user.compile()
    manifest = user.read("bundle/manifest.json")
    del manifest["sha256"]
    (plan,) = manifest["variants"][0]["targets"].values()
    plan["launches"] = []
    user.write("bundle/manifest.json", manifest)
    rest = Path("bundle/manifest.json").read_text().removeprefix("{")
    digest = hashlib.sha256(f"{{\n{rest}".encode()).hexdigest()
    Path("bundle/manifest.json").write_text(f'{{\n  "sha256": "{digest}",\n{rest}')
    results = user("run bundle -i in.safetensors -o out.safetensors --repeat 5", status=1)
    assert 'run 2 differs from run 1 in "y"' in results
