"""The node tests of the onnx package, made ready for an ahead-of-time compiler."""

import warnings
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx
from onnx import compose, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from driver import CODES

# The inputs that give shapes, axes, counts or modes.
STATIC_INPUTS = {
    op: places
    for places, ops in [
        ((0,), "BlackmanWindow ConstantOfShape HammingWindow HannWindow"),
        ((1,), "AffineGrid CenterCropPad Compress CumProd CumSum Expand OneHot Reshape Split"),
        ((1,), "Squeeze Tile TopK Unpack Unsqueeze Upsample"),
        ((1,), "SequenceAt SequenceErase SplitToSequence"),
        ((1,), "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin"),
        ((1,), "ReduceProd ReduceSum ReduceSumSquare"),
        ((2,), "Dropout MaxUnpool SequenceInsert"),
        ((0, 1), "Loop"),
        ((1, 2), "Col2Im DFT"),
        ((1, 3), "Pad STFT"),
        ((0, 1, 2), "Range"),
        ((1, 2, 3), "Resize"),
        ((1, 2, 3, 4), "Slice"),
    ]
    for op in ops.split()
}

# Those of them that may also come from data, as sizes that a run finds.
FOUND_INPUTS = {
    op: places
    for places, ops in [
        ((0,), "BlackmanWindow ConstantOfShape HammingWindow HannWindow"),
        ((1,), "AffineGrid CenterCropPad Col2Im DFT Expand OneHot Pad Reshape Split Tile TopK"),
        ((1,), "Compress"),
        ((3,), "Resize STFT"),
        ((0, 1, 2), "Range"),
        ((1, 2, 3, 4), "Slice"),
    ]
    for op in ops.split()
}

# detc holds these in bytes.
NARROW = {ml_dtypes.int4: "i1", ml_dtypes.uint4: "u1", ml_dtypes.int2: "i1", ml_dtypes.uint2: "u1"}


@dataclass
class Case:
    name: str
    op: str
    model: onnx.ModelProto
    inputs: dict
    expected: dict
    rtol: float
    atol: float

    @property
    def expanded(self):
        """Whether the op is spelled out as its function's body."""
        return "_expanded" in self.name

    @property
    def in_our_dtypes(self):
        return all(map(is_ours, [*self.inputs.values(), *self.expected.values()]))

    @property
    def draws(self):
        """Whether the expected values came from another generator."""
        dropout = self.name.startswith("test_training_dropout") and "zero_ratio" not in self.name
        return dropout or self.op == "Bernoulli"


def is_ours(value):
    return isinstance(value, np.ndarray) and value.dtype in CODES


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        value = numpy_helper.to_array(value)
    if isinstance(value, np.ndarray) and value.dtype.type in NARROW:
        return value.astype(NARROW[value.dtype.type])
    return np.asarray(value) if isinstance(value, np.generic | int | float) else value


def static_names(graph):
    names = set()
    for node in reversed(graph.node):
        places = STATIC_INPUTS.get(node.op_type, ())
        names.update(name for place, name in enumerate(node.input) if place in places)
        if names.intersection(node.output) and node.op_type not in ("Shape", "Size"):
            names.update(node.input[:1] if node.op_type == "CastLike" else node.input)
    return names


def prepare(test, op, static):
    graph = test.model.graph
    given, expected = (map(as_array, values) for values in test.data_sets[0])
    inputs = dict(zip([port.name for port in graph.input], given, strict=False))
    for name in sorted(static.intersection(inputs)):
        if is_ours(inputs[name]):
            graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    outputs = dict(zip([port.name for port in graph.output], expected, strict=True))
    return Case(test.name, op, test.model, inputs, outputs, test.rtol, test.atol)


def all_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = {test.name: test for test in collect_testcases(None)}

    cases = []
    for name, test in sorted(tests.items()):
        plain = tests[name.split("_expanded")[0]].model.graph
        op = plain.node[0].op_type if len(plain.node) == 1 else "Several ops"
        cases.append(prepare(test, op, static_names(plain)))
    return cases


def with_found_sizes(case):
    """The model of a case of one node, and its inputs, with its sizes as real inputs again."""
    model, inputs = onnx.ModelProto(), dict(case.inputs)
    model.CopyFrom(case.model)
    graph = model.graph
    places = () if "antialias" in case.name else FOUND_INPUTS.get(case.op, ())
    names = [name for place, name in enumerate(graph.node[0].input) if place in places]
    for tensor in [tensor for tensor in graph.initializer if tensor.name in names]:
        inputs[tensor.name] = numpy_helper.to_array(tensor)
        graph.initializer.remove(tensor)
    return model, inputs


def merged(cases):
    """For each opset among the cases, one model of them all, and its inputs."""
    groups = {}
    for case in cases:
        opsets = tuple((opset.domain, opset.version) for opset in case.model.opset_import)
        groups.setdefault(opsets, []).append(case)
    for members in groups.values():
        graph, inputs = onnx.GraphProto(), {}
        for case in members:
            graph.MergeFrom(compose.add_prefix_graph(case.model.graph, f"{case.name}/"))
            inputs |= {f"{case.name}/{name}": value for name, value in case.inputs.items()}
        yield helper.make_model(graph, opset_imports=members[0].model.opset_import), inputs
