"""Makes small ONNX models for tests, and checks what detc does with them."""

import re
import shlex

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper, parser

from driver import Refused, evaluate


def model_of(text, opset=18, **initializers):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = parser.parse_model(f"{header} m {text}")
    for name, array in initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


def refusal(action, *arguments):
    with pytest.raises(Refused) as caught:
        action(*arguments)
    return str(caught.value)


def refusal_of(model, *flags):
    return refusal(evaluate, model, {}, "--random-inputs", 1, *flags)


def advised(message, most):
    """The flags of a refusal's hint, as a shell would take them."""
    words = shlex.split(re.search(r"--bound .*", message)[0])
    return [re.sub("=N$", f"={most}", word) for word in words]


def assert_as_onnx_runtime(model, **inputs):
    outputs = evaluate(model, inputs)
    answers = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    for port, answer in zip(model.graph.output, answers, strict=True):
        np.testing.assert_allclose(outputs[port.name], answer, rtol=1e-4, atol=1e-5, strict=True)


def node_of(op, opset, /, *inputs, outputs=1, **attributes):
    """A model of one node named "node", and the values of its inputs. None leaves an input out, and
    a list of integers becomes an initializer, as does what `known` returns."""
    graph, values, names = helper.make_graph([], "m", [], []), {}, []
    for place, value in enumerate(inputs):
        name = "" if value is None else f"in{place}"
        names.append(name)
        if isinstance(value, list):
            graph.initializer.append(numpy_helper.from_array(np.array(value), name))
        elif isinstance(value, TensorProto):
            graph.initializer.add().CopyFrom(value)
            graph.initializer[-1].name = name
        elif name:
            values[name] = array = np.asarray(value)
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, dtype, array.shape))
    results = [f"out{place}" for place in range(outputs)]
    graph.node.append(helper.make_node(op, names, results, "node", **attributes))
    graph.output.extend(ValueInfoProto(name=name) for name in results)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), values


def known(value, dtype="f4"):
    return numpy_helper.from_array(np.array(value, dtype))


def result_of(*arguments, **attributes):
    """The first output of `node_of`."""
    return evaluate(*node_of(*arguments, **attributes))["out0"]
