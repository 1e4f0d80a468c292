"""ONNX Runtime on the CPU, with constant weights wherever detc has them."""

import os
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper

from peers import onnx_models
from peers.library import BaseLibrary, Call, Problem
from workload.tensors import Array

# Each op's ONNX name, and the attributes that become its further inputs.
OPS = {
    "cumsum": ("CumSum", ["axis"]),
    "exp": ("Exp", []),
    "gelu": ("Gelu", []),
    "layer_norm": ("LayerNormalization", []),
    "matmul": ("MatMul", []),
    "softmax": ("Softmax", []),
    "std": ("", ["axes"]),
    "sum": ("ReduceSum", ["axes"]),
}


def deviation(x: str, axes: str, result: str) -> list[Any]:
    """ONNX has no such op, so this is what exporters write."""
    return [
        helper.make_node("ReduceMean", [x, axes], ["mean"]),
        helper.make_node("Sub", [x, "mean"], ["centred"]),
        helper.make_node("Mul", ["centred", "centred"], ["squares"]),
        helper.make_node("ReduceMean", ["squares", axes], ["variance"]),
        helper.make_node("Sqrt", ["variance"], [result]),
    ]


def plain_model(problem: Problem) -> bytes:
    """For a graph in which every node is an output."""
    nodes, constants = [], problem.weights()
    for name, op, operands, attributes in problem.steps():
        kind, extra = OPS[op]
        given = {f"{name}.{key}": np.array(attributes[key]) for key in extra}
        constants |= given
        inputs = [*operands, *given]
        if op == "std":
            nodes += deviation(inputs[0], inputs[1], name)
        else:
            nodes.append(helper.make_node(kind, inputs, [name]))
    types = {x["name"]: (TensorProto.FLOAT, x["shape"]) for x in problem.graph["inputs"]}
    return onnx_models.serialized(nodes, types, problem.graph["outputs"], constants)


def open_session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def decode_step(problem: Problem) -> Call:
    """Each cache is bound as an input and as an output, so that it is updated in place."""
    model, inputs, caches = onnx_models.gpt2(problem)
    session = open_session(model)
    binding = session.io_binding()
    values = {k: onnxruntime.OrtValue.ortvalue_from_numpy(v.copy()) for k, v in inputs.items()}
    binding.bind_output("logits")
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    for output, name in caches.items():
        binding.bind_ortvalue_output(output, values[name])

    def step(_keep_alive: object = values) -> list[Array]:
        session.run_with_iobinding(binding)
        return [binding.get_outputs()[0].numpy()]

    return step


class Library(BaseLibrary):
    version = onnxruntime.__version__

    def load(self, problem: Problem) -> dict[str, Call]:
        model: str | bytes
        if problem.graph.get("name") == "gpt2":
            return {"session": decode_step(problem)}
        inputs = {name: array.copy() for name, array in problem.inputs().items()}
        if problem.is_minilm:
            model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
            ids, mask = inputs["ids"].astype("i8"), inputs["mask"].astype("i8")
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        elif problem.graph.get("name") == "resnet50":
            model = onnx_models.resnet(problem)
        elif len(problem.steps()) == len(problem.graph["outputs"]) and problem.ops() <= OPS.keys():
            model = plain_model(problem)
        else:
            return {}
        return {"session": partial(open_session(model).run, None, inputs)}

    def to_numpy(self, result: Any, problem: Problem) -> Array:
        if not problem.is_minilm:
            return np.asarray(result[0])
        # The export ends before the pooling, which ONNX Runtime is therefore not timed on.
        pooled = (result[0] * problem.inputs()["mask"][..., None]).sum(1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
