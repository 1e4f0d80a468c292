"""An index that ONNX calls an error fails the run, and names its node."""

import numpy as np
import pytest

from driver import bits, evaluate, import_and_run
from models import assert_as_onnx_runtime, floats, model_of, node_of, refusal

TABLE = floats(5, 3)
WAYS = {
    "eval": evaluate,
    "cpu": import_and_run,
    "cuda": lambda model, inputs: import_and_run(model, inputs, "sm_80"),
}
# The op, its inputs with one index left open, and the range of that index.
CASES = {
    "Gather": (lambda i: (TABLE, np.array([0, i], "i4")), -5, 5),
    "GatherElements": (lambda i: (TABLE, np.array([[0, i, 1]])), -5, 5),
    "GatherND": (lambda i: (TABLE, np.array([[4, 0], [-5, i]])), -3, 3),
    "ScatterElements": (lambda i: (TABLE, np.array([[0, i, 1]]), floats(1, 3)), -5, 5),
    "ScatterND": (lambda i: (TABLE, np.array([[4, 0], [1, i]]), floats(2)), -3, 3),
    "TensorScatter": (lambda i: (floats(1, 5, 3), floats(1, 2, 3), np.array([i])), 0, 4),
    "ReverseSequence": (lambda i: (TABLE, np.array([1, i, 2])), 0, 6),
    "NegativeLogLikelihoodLoss": (lambda i: (floats(2, 3), np.array([0, i])), 0, 3),
    "SoftmaxCrossEntropyLoss": (lambda i: (floats(2, 3), np.array([0, i])), 0, 3),
}


@pytest.mark.parametrize("op", CASES)
def test_the_range_of_each_op(op):
    inputs, low, high = CASES[op]
    for index in (low, high - 1):
        evaluate(*node_of(op, 24, *inputs(index)))
    for index in (low - 1, high):
        message = refusal(evaluate, *node_of(op, 24, *inputs(index)))
        assert f'the node "node" got the value {index}, which is outside' in message
        assert f"[{low}, {high})" in message


@pytest.mark.parametrize("way", WAYS)
def test_a_token_past_the_vocabulary(way):
    message = refusal(WAYS[way], *node_of("Gather", 18, TABLE, np.array([1, 999999, 7])))
    assert 'the node "node" got the value 999999' in message


def test_an_ignored_target_may_be_anything():
    model, inputs = node_of(
        "SoftmaxCrossEntropyLoss", 18, floats(3, 4), np.array([3, -100, 0]), ignore_index=-100
    )
    assert_as_onnx_runtime(model, **inputs)


def test_a_circular_cache_takes_any_position():
    inputs = floats(1, 5, 3), floats(1, 2, 3, seed=1)
    at = lambda i: evaluate(*node_of("TensorScatter", 24, *inputs, np.array([i]), mode="circular"))  # noqa: E731
    assert bits(at(14)) == bits(at(4))


BRANCHES = """(bool outer, bool inner, int64[1] i, float[5] t) => (float[1] y) {
  y = If (outer) <
    then_branch = a () => (float[1] p) {
      p = If (inner) <
        then_branch = b () => (float[1] q) { q = Gather (t, i) },
        else_branch = c () => (float[1] r) { r = Gather (t, zero) }>
    },
    else_branch = d () => (float[1] s) {
      s = If (inner) <
        then_branch = e () => (float[1] u) { u = Gather (t, nine) },
        else_branch = f () => (float[1] v) { v = Gather (t, zero) }>
    }>
}"""


@pytest.mark.parametrize("way", WAYS)
def test_only_a_branch_that_is_taken_counts(way):
    model = model_of(BRANCHES, zero=np.array([0]), nine=np.array([9]))
    t = floats(5)

    def run(outer, inner):
        flags = {"outer": np.array(outer), "inner": np.array(inner)}
        return WAYS[way](model, flags | {"i": np.array([7]), "t": t})["y"]

    assert run(True, False) == run(False, False) == t[0]
    assert '"y/then/p/then/q" got the value 7' in refusal(run, True, True)
    assert '"y/else/s/then/u" got the value 9' in refusal(run, False, True)
