"""The graph, weights and inputs that these tests start from."""

import copy

import numpy as np

GRAPH = {
    "dims": {"rows": 2},
    "inputs": [
        {"name": "x", "dtype": "f32", "shape": ["rows", 6]},
        {"name": "n", "dtype": "i64", "shape": ["rows"], "range": [0, 100]},
    ],
    "constants": [{"name": "w", "file": "w.safetensors"}],
    "nodes": [
        {"name": "scaled", "op": "mul", "inputs": ["x", "w"]},
        {"name": "y", "op": "add", "inputs": ["scaled", 1]},
        {"name": "next", "op": "add", "inputs": ["n", 1]},
    ],
    "outputs": ["y", "next"],
}
W = np.arange(1, 7, dtype="f4")


def model():
    return copy.deepcopy(GRAPH)


def inputs(rows=2):
    return {"x": np.arange(rows * 6, dtype="f4").reshape(rows, 6), "n": np.arange(rows, dtype="i8")}
