"""The forms that ops had before opset 11, and ONNX's tests of PyTorch's exports at opset 6."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

from driver import evaluate
from models import floats, node_of, refusal, result_of

# From Debian's libonnx-testdata. The Python package does not have them.
EXPORTS = sorted(Path("/usr/share/libonnx-testdata/data").glob("pytorch-*/test_*"))
X = floats(2, 3, 3)
ROW = floats(3, seed=1)


def test_the_exports_are_installed():
    assert len(EXPORTS) > 100


@pytest.mark.parametrize("folder", EXPORTS, ids=lambda folder: folder.name)
def test_export(folder):
    def tensors(kind, ports):
        files = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"))
        arrays = [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]
        return dict(zip([port.name for port in ports], arrays, strict=True))

    model = onnx.load(folder / "model.onnx")
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = tensors("input", [port for port in model.graph.input if port.name not in weights])
    outputs = evaluate(model, inputs)
    for name, expected in tensors("output", model.graph.output).items():
        assert_allclose(outputs[name], expected, rtol=1e-3, atol=1e-7, strict=True)


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "attributes", "expected"),
    [
        ("Sub", 6, [X, ROW], {"broadcast": 1, "axis": 1}, X - ROW[:, None]),
        ("Less", 1, [X, ROW], {"broadcast": 1}, X < ROW),
        ("Pow", 1, [X, np.full(2, 2, "f4")], {"broadcast": 1, "axis": 0}, X * X),
        ("PRelu", 6, [X, ROW], {}, np.where(X < 0, X * ROW[:, None], X)),
        ("PRelu", 7, [X, ROW], {}, np.where(X < 0, X * ROW, X)),
        ("Selu", 1, [np.float32(-np.inf)], {}, np.float32(-1.6732) * np.float32(1.0507)),
        ("Relu", 1, [X], {"consumed_inputs": [0]}, np.maximum(X, 0)),
        ("Reshape", 1, [X], {"shape": [0, -1]}, X.reshape(2, 9)),
        ("Concat", 1, [X, X], {}, np.hstack([X, X])),
        ("Dropout", 6, [X], {"is_test": 1}, X),
        ("Upsample", 1, [X[None]], {"height_scale": 1.0, "width_scale": 2.0}, X[None].repeat(2, 3)),
        ("Clip", 1, [np.float32(np.inf)], {"min": 0.0}, np.float32(np.inf)),
        ("Clip", 6, [np.float64(1e300)], {"min": 0.0}, np.float64(np.finfo("f4").max)),
    ],
)
def test_old_form(op, opset, inputs, attributes, expected):
    assert_array_equal(result_of(op, opset, *inputs, **attributes), expected, strict=True)


def test_dropout_of_opset_6_trains_by_default():
    model, inputs = node_of("Dropout", 6, np.ones(100, "f4"), ratio=0.75)
    assert set(evaluate(model, inputs | {"seed": np.int64(1)})["out0"].tolist()) == {0, 4}


def test_old_attributes_are_refused_in_later_opsets():
    message = refusal(evaluate, *node_of("Add", 7, X, ROW, axis=1))
    assert 'unsupported attribute "axis"' in message
