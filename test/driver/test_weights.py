"""Large weights: the compiler's memory, and one copy of each in a bundle."""

from pathlib import Path

import numpy as np
import pytest

from conftest import BUILD
from scale.large_model import WEIGHTS, Model, compile_in

pytest_plugins = ["user"]

RANDOM = np.random.default_rng(1)


def check_same_bits(user, source, dim, device="cpu"):
    user(f"eval {source} --random-inputs 1 --dim {dim} -o wanted.safetensors")
    user(f"run bundle --random-inputs 1 --dim {dim} --device {device} -o out.safetensors")
    user("diff out.safetensors wanted.safetensors")


def stored_bytes():
    return Path("bundle/constants.bin").stat().st_size


@pytest.mark.parametrize(
    ("source", "misalignment"), [("model.json", 1), ("model.json --half f16", 0), ("model.onnx", 0)]
)
def test_peak_memory_grows_as_the_weights_do(user, source, misalignment):
    peaks = []
    for weight_bytes in (20e6, 140e6):
        Model(weight_bytes, width=512, layers=4).write(Path(), misalignment)
        flags = f"{source} --target sm_80 --dim tokens=1,8,9000"
        peaks.append(compile_in(Path(), BUILD / "detc", flags).peak_bytes)
    assert peaks[1] - peaks[0] < 1.25 * 120e6
    for large in (WEIGHTS, "bundle/constants.bin"):
        Path(large).unlink()


def test_merged_unmerged_and_tied_weights_are_stored_once(user):
    words = 203
    Model(4 * 96 * (4 * 96 + words), width=96, layers=1).write(Path(), misalignment=2)
    user("compile model.json -o bundle --target host --dim tokens=46000,1,3")
    plans = [
        p for v in user.read("bundle/manifest.json")["variants"] for p in v["targets"].values()
    ]
    sizes = [{b["bytes"] for b in plan["buffers"] if b["space"] == "constant"} for plan in plans]
    assert [3 * 4 * 96 * 96 in each for each in sizes[1:]] == [True, False]
    assert stored_bytes() == 4 * 96 * (4 * 96 + 208)
    for tokens in (1, 3):
        check_same_bits(user, "model.json", f"tokens={tokens}")

    user("golden record bundle --random-inputs 1 --dim tokens=46000 -o golden.json")
    user("compile model.json -o alone --target host --dim tokens=46000")
    user("golden check alone golden.json")

    user("compile model.json -o bundle --target sm_80 --dim tokens=3")
    check_same_bits(user, "model.json", "tokens=3", "cuda")


def test_variants_that_would_merge_other_dots_store_nothing_twice(user):
    model = Model(4 * 128 * (4 * 128 + 200), width=128, layers=1)
    model.write(Path())
    for variants in ("--dim tokens=1,4", "--variant tokens=4 --variant tokens=1"):
        user(f"compile model.json --half f16 -o bundle --target host {variants}")
        assert stored_bytes() == model.stored_bytes(half=True)
        for tokens in (1, 4):
            check_same_bits(user, "model.json --half f16", f"tokens={tokens}")


def product_graph(user, products, **weights):
    user.save("w.safetensors", **weights)
    nodes = [{"name": f"y{i}", "op": "matmul", "inputs": pair} for i, pair in enumerate(products)]
    graph = {
        "inputs": [{"name": "x", "dtype": "f32", "shape": [80, "n"]}],
        "constants": [{"name": name, "file": "w.safetensors"} for name in weights],
        "nodes": nodes,
        "outputs": [node["name"] for node in nodes],
    }
    user.write("graph.json", graph)


def test_a_left_weight_is_stored_once_for_one_column_and_for_many(user):
    w = RANDOM.random((96, 80), "f4")
    product_graph(user, [["w", "x"]], w=w)
    user.compile("--dim n=1,5")
    assert stored_bytes() == w.nbytes
    for n in (1, 5):
        check_same_bits(user, "graph.json", f"n={n}")


def test_equal_weights_are_stored_once_and_nearly_equal_ones_apart(user):
    a = RANDOM.random((96, 80), "f4")
    c = a.copy()
    c[-1, -1] = 2
    product_graph(user, [[name, "x"] for name in "abc"], a=a, b=a.copy(), c=c)
    user.compile("--dim n=1 --disable-pass common-subexpressions")
    assert stored_bytes() == 2 * a.nbytes
    check_same_bits(user, "graph.json", "n=1")


def test_variants_share_equal_kernels(user):
    graph = user.read("graph.json")
    graph["inputs"][1]["shape"] = ["other"]
    del graph["inputs"][1]["range"]  # Its check would add kernels.
    user.write("graph.json", graph)
    user("compile graph.json -o bundle --dim other=5,9 --disable-pass horizontal-fusion")
    first, second = user.read("bundle/manifest.json")["variants"]
    for target in first["targets"]:
        kernels = [{x["kernel"] for x in v["targets"][target]["launches"]} for v in (first, second)]
        assert len(kernels[0] & kernels[1]) == 1
        assert len(kernels[0] | kernels[1]) == 3
