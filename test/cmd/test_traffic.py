"""How much memory GPU kernels touch, by the stand-in driver's counters."""

import math

import pytest

pytest_plugins = ["user"]

SECTOR_BYTES = 32


@pytest.mark.parametrize("op", ["sum", "std"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ([2000, 512], [1]),
        ([2000, 512], [0]),
        ([1_000_003], [0]),
        ([7, 100_000], [1]),
        ([20, 300, 64], [1]),
        ([60_000, 8], [1]),
        ([100_000, 3], [0]),
    ],
)
def test_a_large_reduction_touches_few_more_sectors_than_it_must(
    user, monkeypatch, op, shape, axes
):
    graph = {
        "inputs": [{"name": "x", "dtype": "f32", "shape": shape}],
        "nodes": [{"name": "y", "op": op, "inputs": ["x"], "axes": axes}],
        "outputs": ["y"],
    }
    user.write("graph.json", graph)
    user("compile graph.json -o bundle --target sm_80")
    monkeypatch.setenv("CUDASIM_COUNTERS", "counters.json")
    user("run bundle --device cuda --random-inputs 1 -o out.safetensors")

    kernels = user.read("counters.json").values()
    touched = sum(kernel["sectors_read"] + kernel["sectors_written"] for kernel in kernels)
    needed = (4 * math.prod(shape) + user.load()["y"].nbytes) / SECTOR_BYTES
    assert needed <= touched <= 1.1 * needed
