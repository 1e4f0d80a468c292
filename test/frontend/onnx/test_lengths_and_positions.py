"""Ops other than the gathers and scatters fail on an index or a length that is out of range."""

import numpy as np
import pytest

from driver import bits, evaluate, import_and_run
from models import floats, node_of, refusal

HEADS = floats(1, 1, 3, 4)
# For each op, its opset, its other inputs and its attributes, and the shape and range of the last.
CASES = {
    "Attention": (24, [HEADS] * 3 + [None] * 3, {}, (1,), (0, 4)),
    "RotaryEmbedding": (23, [HEADS, floats(5, 2), floats(5, 2)], {}, (1, 3), (-5, 5)),
    "MaxUnpool": (22, [floats(1, 1, 2)], {"kernel_shape": [2], "strides": [2]}, (1, 1, 2), (0, 4)),
    "RoiAlign": (16, [floats(2, 1, 3, 3), floats(1, 4)], {"sampling_ratio": 1}, (1,), (0, 2)),
    "GroupedMatMul": (29, [floats(1, 2), floats(3, 2, 2)], {}, (1, 1), (0, 3)),
    "GRU": (14, [floats(3, 1, 2), floats(1, 6, 2), floats(1, 6, 2), None], {}, (1,), (0, 4)),
}


@pytest.mark.parametrize("op", CASES)
def test_only_values_in_range_run(op):
    opset, others, attributes, shape, (low, high) = CASES[op]

    def with_value(value):
        last = np.full(shape, value, "i4" if op == "GRU" else "i8")
        return node_of(op, opset, *others, last, **attributes)

    evaluate(*with_value(low))
    assert bits(import_and_run(*with_value(high - 1))) == bits(evaluate(*with_value(high - 1)))
    for run, value in [(evaluate, low - 1), (import_and_run, high)]:
        message = refusal(run, *with_value(value))
        assert '"node"' in message and f"[{low}, {high})" in message
