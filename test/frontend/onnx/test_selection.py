"""NonZero, Compress, Unique and NonMaxSuppression, on cases with many ties."""

import numpy as np
import onnxruntime
import pytest

from driver import bits, evaluate
from models import model_of, node_of, refusal, refusal_of


def assert_the_bits_of_onnx_runtime(model, inputs):
    answers = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    names = [port.name for port in model.graph.output]
    assert bits(evaluate(model, inputs)) == bits(dict(zip(names, answers, strict=True)))


@pytest.mark.parametrize("seed", range(12))
def test_non_max_suppression(seed):
    """Boxes lie on a grid of tenths, so that many an IoU is within a rounding of the threshold."""
    draws = np.random.default_rng(seed)
    batch, classes, count = draws.integers(1, [3, 4, 150])
    boxes = draws.integers(-1, 6, (batch, count, 4)).astype("f4") / np.float32(10)
    boxes[draws.random(boxes.shape) < 0.01] = [np.nan, np.inf][seed % 2]
    scores = draws.integers(-2, 5, (batch, classes, count)).astype("f4")
    limit = [[2**63 - 1], [5], np.int64([40])][seed % 3]
    thresholds = [np.float32([[1 / 4, 1 / 3, 1 / 2, 0][seed % 4]]), np.float32([-1])]
    operands = boxes, scores, limit, *thresholds[: 1 + seed % 5]
    assert_the_bits_of_onnx_runtime(
        *node_of("NonMaxSuppression", 11, *operands, center_point_box=seed // 6)
    )


def test_non_max_suppression_keeps_nothing_without_a_limit():
    boxes, scores = np.ones((1, 2, 4), "f4"), np.ones((1, 1, 2), "f4")
    assert_the_bits_of_onnx_runtime(*node_of("NonMaxSuppression", 11, boxes, scores))
    model, _ = node_of("NonMaxSuppression", 11, boxes, scores, center_point_box=2)
    assert '"center_point_box" is 2' in refusal_of(model)


@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}], ids=str)
def test_the_others(axis):
    draws = np.random.default_rng(1)
    x = np.copysign(draws.random((40, 6, 2)) < 0.02, draws.integers(-1, 1, (40, 6, 2)), dtype="f4")
    for ascends in (0, 1):
        assert_the_bits_of_onnx_runtime(
            *node_of("Unique", 11, x, outputs=4, sorted=ascends, **axis)
        )
    for length in (4, 50):
        flags = draws.random(length) < 0.5
        assert_the_bits_of_onnx_runtime(*node_of("Compress", 11, x, flags, **axis))
    assert_the_bits_of_onnx_runtime(*node_of("NonZero", 13, x))


def test_what_is_selected_from_constants_is_a_constant():
    text = """(float[2, 3, 4] x) => (float[] y) {
        places = NonZero(flags)
        first = Squeeze(places)
        axes = Compress(first, keep)
        y = ReduceSum<keepdims = 0>(x, axes)
    }"""
    model = model_of(text, flags=np.int64([5, 0, 7]), keep=np.array([False, True, True]))
    assert evaluate(model, {"x": np.ones((2, 3, 4), "f4")})["y"].shape == (2, 3)


def test_a_bound_may_be_lowered():
    model, inputs = node_of("NonZero", 13, np.float32([1, 0, 1, 1, 0]))
    assert evaluate(model, inputs, "--bound", "out0=3")["out0"].tolist() == [[0, 2, 3]]
    message = refusal(evaluate, model, inputs, "--bound", "out0=2")
    assert "passes its bound of 2" in message
    assert '--bound "out0' in message
