"""Compares a model whose dimensions are left open with the same model at fixed sizes."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
from onnx import helper

from driver import bits, detc, evaluate, outputs_of
from models import model_of

CONSTANTS = {
    **{f"i{n}": np.array(n) for n in (0, 1, 2, 3, 5)},
    **{f"v{n}": np.array([n]) for n in (0, 1, 2, 3, 5)},
    **{f"m{n}": np.array([-n]) for n in (1, 2, 3)},
    "last": np.array([2**63 - 1]),
    "first": np.array([-(2**63)]),
}


def ops(inputs, body, opset=18, **initializers):
    """Each value whose name begins with y is an output."""
    outputs = dict.fromkeys(re.findall(r"\by\w*", body))
    text = f"({inputs}) => ({', '.join(outputs)}) {{ {body} }}"
    used = {name: value for name, value in CONSTANTS.items() if re.search(rf"\b{name}\b", body)}
    return model_of(text, opset, **used, **initializers)


def flags_of(dims):
    return [f"--dim={name}={value}" for name, value in dims.items()]


def inputs_at(model, sizes):
    """Floats are normal. Integers are 0 or 1, so they index any axis of two or more elements."""
    random, inputs = np.random.default_rng(5), {}
    for port in model.graph.input:
        kind = port.type.tensor_type
        shape = [eval(d.dim_param or str(d.dim_value), {}, sizes) for d in kind.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type)
        whole = dtype.kind in "iub"
        values = random.integers(2, size=shape) if whole else random.standard_normal(shape)
        inputs[port.name] = np.asarray(values).astype(dtype)
    return inputs


def differing(actual, expected):
    first, second = bits(actual), bits(expected)
    return [name for name in first | second if first.get(name) != second.get(name)]


def assert_static_bits(model, ranges, *points, edit=None, target="host"):
    """Each point has a size for each of `ranges`, in order. At all of them one ranged bundle and
    one imported graph must give the model's bits. Returns that graph."""
    with tempfile.TemporaryDirectory() as name:
        source, bundle, graph = (Path(name, file) for file in ("m.onnx", "bundle", "g.json"))
        source.write_bytes(model.SerializeToString())
        detc("compile", source, "-o", bundle, "--target", target, *flags_of(ranges))
        assert detc("import", source, "-o", graph) == ""
        device = "cuda" if target.startswith("sm_") else "cpu"
        for point in points:
            sizes = dict(zip(ranges, point, strict=True))
            inputs = inputs_at(model, sizes)
            if edit:
                edit(inputs)
            flags = [*flags_of(sizes), "--random-inputs", 1]
            expected = evaluate(model, inputs, *flags)
            ran = outputs_of("run", bundle, inputs, "--device", device, *flags)
            assert differing(ran, expected) == [], f"the bundle at {sizes}"
            evaluated = outputs_of("eval", graph, inputs, *flags)
            assert differing(evaluated, expected) == [], f"the graph at {sizes}"
        return json.loads(graph.read_text())
