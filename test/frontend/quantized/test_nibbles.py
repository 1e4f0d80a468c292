"""Constants of 4 bits."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from trial import Trial, assert_same_bits, normal

pytest_plugins = ["user"]


def test_they_are_listed_or_packed_in_a_file(user):
    trial = Trial(user)
    trial.stored_arrays["pairs"] = np.array([0xF0, 0x78, 0x19], "u1")
    packed = {"file": "w.safetensors", "key": "pairs"}
    trial.constant("unsigned", dtype="u4", shape=[2, 3], **packed)
    trial.constant("signed", dtype="i4", shape=[5], **packed)
    trial.constant("listed", dtype="i4", value=[-8, 7])
    trial.constant("filled", dtype="u4", shape=[2], value=15)
    for name in ("unsigned", "signed", "listed", "filled"):
        trial.output(name)
    found = {name: (array.dtype, array.tolist()) for name, array in trial.evaluate().items()}
    assert found == {
        "unsigned": ("u1", [[0, 15, 8], [7, 9, 1]]),
        "signed": ("i1", [0, -1, -8, 7, -7]),
        "listed": ("i1", [-8, 7]),
        "filled": ("u1", [15, 15]),
    }


@pytest.mark.parametrize(
    ("fields", "saying"),
    [
        ({"dtype": "u4", "value": [1, 16]}, "16 is outside the range of u4, 0 to 15"),
        ({"dtype": "i4", "value": -9}, "-9 is outside the range of i4, -8 to 7"),
        ({"dtype": "i4", "file": "w.safetensors"}, 'a constant of i4 in a file needs a "shape"'),
        ({"dtype": "u4", "file": "w.safetensors", "shape": [7]}, "is stored as 4 elements of u8"),
    ],
)
def test_a_mistake_is_named(user, fields, saying):
    user.save("w.safetensors", w=np.zeros(3, "u1"))
    user.write("graph.json", {"constants": [{"name": "w", **fields}], "outputs": ["w"]})
    user.refused("compile graph.json -o bundle", saying=[saying])


@pytest.mark.parametrize(("dtype", "low"), [("int4", -8), ("uint4", 0)])
def test_an_import_keeps_them_packed(user, dtype, low):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21]> g (float[2, 129] x) => (float[2, 131] y) {
             w = DequantizeLinear(codes, scales)
             y = MatMul(x, w) }"""
    )
    codes = np.random.default_rng(1).integers(low, low + 16, size=(129, 131))
    kind = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, dtype.upper()))
    model.graph.initializer.append(onnx.numpy_helper.from_array(codes.astype(kind), "codes"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(131), "scales"))
    onnx.save(model, "model.onnx")
    user("import model.onnx -o imported.json")
    assert Path("imported.weights.safetensors").stat().st_size < 0.6 * codes.size
    user("eval model.onnx --random-inputs 1 -o wanted.safetensors")
    user("eval imported.json --random-inputs 1 -o out.safetensors")
    assert_same_bits(user.load()["y"], user.load("wanted.safetensors")["y"])
