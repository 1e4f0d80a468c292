"""cuBLAS through CuPy, for the matrix products. TF32 is off."""

from functools import cached_property, partial
from typing import Any

import cupy
import numpy as np

from peers.library import BLOCKER_SIDE, BaseLibrary, Call, Problem
from workload.tensors import Array


def product(a: Array, b: Array) -> Call:
    out = cupy.empty((a.shape[0], b.shape[1]), a.dtype)
    return partial(cupy.dot, cupy.asarray(a), cupy.asarray(b), out=out)


class Library(BaseLibrary):
    version = f"CuPy {cupy.__version__}"

    def load(self, problem: Problem) -> dict[str, Call]:
        if problem.ops() != {"matmul"}:
            return {}
        given = problem.inputs() | problem.weights()
        return {"gemm": product(*(given[name] for name in problem.graph["nodes"][0]["inputs"]))}

    def wait(self, result: Any) -> None:
        cupy.cuda.Device().synchronize()

    def to_numpy(self, result: Any, problem: Problem) -> Array:
        return np.asarray(result.get())

    @cached_property
    def long_product(self) -> Call:
        square = np.ones((BLOCKER_SIDE, BLOCKER_SIDE), np.float32)
        return product(square, square)

    def blocker(self) -> Any:
        return self.long_product()
