"""The cases as ONNX models, in the forms that ONNX Runtime runs fastest."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

from peers import minilm_export
from peers.library import Problem
from workload.case import GRAPH, INPUTS, MODEL, QDQ_MODEL
from workload.tensors import Array

CONTRIB = "com.microsoft"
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


@dataclass(frozen=True)
class Model:
    """A case that every contender reads as ONNX."""

    source: bytes | Path
    inputs: dict[str, Array]
    output: str = "y"
    flags: list[str] = field(default_factory=list)  # For `detc compile`.
    turns: int = 0
    tolerance: float | None = None  # In place of the usual one for a peer's result.
    qdq: Path | None = None  # For a peer that lacks some of the source's ops.

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(self.source, Path):
            (folder / MODEL).symlink_to(self.source.resolve())
        else:
            (folder / MODEL).write_bytes(self.source)
        if self.qdq:
            (folder / QDQ_MODEL).symlink_to(self.qdq.resolve())
        graph = {"nodes": [], "outputs": [self.output], "tolerance": self.tolerance}
        (folder / GRAPH).write_text(json.dumps(graph), encoding="utf-8")
        save_file(self.inputs, folder / INPUTS)


def serialized(
    nodes: list[Any],
    inputs: dict[str, tuple[int, Any]],
    outputs: list[str],
    constants: dict[str, Array],
) -> bytes:
    """`inputs` gives each one's element type and shape. The outputs are f32."""
    graph = helper.make_graph(
        nodes,
        "case",
        [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(value, key) for key, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid(CONTRIB, 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())


def types_of(arrays: dict[str, Array]) -> dict[str, tuple[int, Any]]:
    return {k: (helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in arrays.items()}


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
    return serialized(nodes, types, problem.graph["outputs"], constants)


def resnet(problem: Problem) -> bytes:
    """As an exporter writes it: each convolution has its batch norm as its bias."""
    weights = {k: v.ravel() if k.endswith(".bias") else v for k, v in problem.weights().items()}
    nodes: list[Any] = []
    for name, op, inputs, given in problem.steps():
        if op == "add" and inputs[1] in weights:
            nodes[-1].input.append(inputs[1])
            nodes[-1].output[0] = name
        elif op == "conv":
            pads = [low for low, _ in given["padding"]] * 2
            nodes.append(
                helper.make_node("Conv", inputs, [name], strides=given["strides"], pads=pads)
            )
        elif op == "reduce_window":
            pool = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
            nodes.append(helper.make_node("MaxPool", inputs, [name], **pool))
        elif op == "mean":
            nodes.append(helper.make_node("GlobalAveragePool", inputs, ["pooled"]))
            nodes.append(helper.make_node("Flatten", ["pooled"], [name]))
        elif op == "dot":
            nodes.append(helper.make_node("Gemm", inputs, [name], transB=1))
        else:
            nodes.append(helper.make_node({"add": "Add", "relu": "Relu"}[op], inputs, [name]))
    return serialized(nodes, types_of(problem.inputs()), ["logits"], weights)


def standard(problem: Problem) -> tuple[str | bytes, list[dict[str, Array]]] | None:
    """A model of standard ops alone, if there is one, and the inputs of each of its runs."""
    if problem.is_minilm:
        # The export ends before the pooling, which these peers are therefore not timed on.
        return minilm_export.fetch(), [minilm_export.feed(ids) for ids in problem.requests()]
    feeds = [{name: array.copy() for name, array in problem.inputs().items()}]
    if problem.is_onnx:
        return str(problem.folder / MODEL), feeds
    if problem.graph.get("name") == "resnet50":
        return resnet(problem), feeds
    if len(problem.steps()) == len(problem.graph["outputs"]) and problem.ops() <= OPS.keys():
        return plain_model(problem), feeds
    return None


def gpt2(problem: Problem) -> tuple[bytes, dict[str, Array], dict[str, str]]:
    """A decode step without the sampling, its inputs, and the cache that each output updates.

    GroupQueryAttention is ONNX Runtime's own op, which appends to a cache without copying it.
    """
    weights, given = problem.weights(), problem.inputs()
    caches = {y["name"]: y["alias"] for y in problem.graph["outputs"] if isinstance(y, dict)}
    inputs = {name: given[name] for name in ("ids", "start", *caches.values())}
    inputs["position"] = given["start"][:, None]
    inputs["length"] = np.array(given["start"].max() + 1, np.int32)
    weights["head"] = np.ascontiguousarray(weights["wte.weight"].T)
    heads = given["layer0.keys"].shape[1]
    nodes: list[Any] = []

    def node(op: str, *operands: str, more: tuple[str, ...] = (), **attributes: object) -> str:
        name = f"value{len(nodes)}"
        nodes.append(helper.make_node(op, operands, [name, *more], **attributes))
        return name

    def linear(x: str, key: str) -> str:
        return node("Add", node("MatMul", x, f"{key}.weight"), f"{key}.bias")

    def norm(x: str, key: str) -> str:
        return node("LayerNormalization", x, f"{key}.weight", f"{key}.bias")

    x = node("Add", node("Gather", "wte.weight", "ids"), node("Gather", "wpe.weight", "position"))
    for i in range(len(caches) // 2):
        past = (f"layer{i}.keys", f"layer{i}.values")
        y = node(
            "GroupQueryAttention",
            *(linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn"), "", ""),
            *(*past, "start", "length"),
            more=tuple(f"{name}.new" for name in past),
            domain=CONTRIB,
            num_heads=heads,
            kv_num_heads=heads,
        )
        x = node("Add", x, linear(y, f"h.{i}.attn.c_proj"))
        y = node("Gelu", linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate="tanh")
        x = node("Add", x, linear(y, f"h.{i}.mlp.c_proj"))
    nodes.append(helper.make_node("MatMul", [norm(x, "ln_f"), "head"], ["logits"]))
    return serialized(nodes, types_of(inputs), ["logits", *caches], weights), inputs, caches
