"""A Llama in ONNX Runtime's own ops, laid out as its model builder publishes language models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from workload.tensors import Array

Feed = dict[str, Array]
# By its name in a checkpoint, and its shape there.
Weights = Callable[[str, tuple[int, ...]], Array]

MICROSOFT = "com.microsoft"


@dataclass(frozen=True)
class Config:
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    vocabulary: int
    positions: int
    rotary_base: float = 1e4
    epsilon: float = 1e-5

    @property
    def depth(self) -> int:
        return self.width // self.heads

    @property
    def caches(self) -> dict[str, str]:
        """The input that each cache's output goes back to."""
        ends = [f"{layer}.{kind}" for layer in range(self.layers) for kind in ("key", "value")]
        return {f"present.{end}": f"past_key_values.{end}" for end in ends}

    def empty_caches(self, batch: int, slots: int = 0) -> Feed:
        shape = (batch, self.key_heads, slots, self.depth)
        return {name: np.zeros(shape, np.float32) for name in self.caches.values()}


class Builder:
    def __init__(self, config: Config, weights: Weights) -> None:
        self.config, self.weights = config, weights
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
        graph = helper.make_graph([], "decoder", [], [])
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def constant(self, name: str, value: Array) -> str:
        self.model.graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def weight(self, name: str, *shape: int) -> str:
        return self.constant(name, self.weights(f"{name}.weight", shape))

    def add(self, op: str, inputs: list[str], *outputs: str, **attributes: Any) -> str:
        """Gives the first output."""
        name = f"{op}_{len(self.model.graph.node)}"
        node = helper.make_node(op, inputs, outputs or [name], name, **attributes)
        self.model.graph.node.append(node)
        return str(node.output[0])

    def project(self, x: str, name: str, rows: int, columns: int, *output: str) -> str:
        matrix = self.weights(f"{name}.weight", (columns, rows)).T
        return self.add("MatMul", [x, self.constant(name, matrix)], *output)

    def norm(self, stream: str, update: str, name: str) -> tuple[str, str]:
        """The new stream, and its norm."""
        inputs = [stream, update, self.weight(name, self.config.width)]
        outputs = [f"{name}.out", "", "", f"{name}.sum"]
        op = "SkipSimplifiedLayerNormalization"
        self.add(op, inputs, *outputs, domain=MICROSOFT, epsilon=self.config.epsilon)
        return outputs[3], outputs[0]

    def lengths(self) -> list[str]:
        """The slot of each row's last token, and the length of the mask."""
        one, axis = self.constant("one", np.array(1)), self.constant("axis", np.array([1]))
        last = self.add("Sub", [self.add("ReduceSum", ["attention_mask", axis]), one])
        total = self.add("Gather", [self.add("Shape", ["attention_mask"]), one])
        return [self.add("Cast", [x], to=TensorProto.INT32) for x in (last, total)]

    def tables(self) -> list[str]:
        c = self.config
        rates = c.rotary_base ** (np.arange(0, c.depth, 2) / -c.depth)
        angles = np.outer(np.arange(c.positions), rates)
        return [self.constant(f.__name__, f(angles).astype(np.float32)) for f in (np.cos, np.sin)]

    def attention(self, x: str, layer: int, shared: list[str]) -> str:
        c, name = self.config, f"model.layers.{layer}.self_attn"
        counts = {"q": c.heads, "k": c.key_heads, "v": c.key_heads}
        qkv = [self.project(x, f"{name}.{k}_proj", c.width, n * c.depth) for k, n in counts.items()]
        presents = [f"present.{layer}.key", f"present.{layer}.value"]
        y = self.add(
            "GroupQueryAttention",
            [*qkv, *(c.caches[present] for present in presents), *shared],
            *(name, *presents),
            domain=MICROSOFT,
            num_heads=c.heads,
            kv_num_heads=c.key_heads,
            do_rotary=1,
        )
        return self.project(y, f"{name}.o_proj", c.width, c.width)

    def feed_forward(self, x: str, layer: int) -> str:
        c, name = self.config, f"model.layers.{layer}.mlp"
        gate, up = (self.project(x, f"{name}.{k}_proj", c.width, c.hidden) for k in ("gate", "up"))
        gated = self.add("Mul", [self.add("Mul", [gate, self.add("Sigmoid", [gate])]), up])
        return self.project(gated, f"{name}.down_proj", c.hidden, c.width)

    def declare_ports(self) -> None:
        c, graph, port = self.config, self.model.graph, helper.make_tensor_value_info
        graph.input.append(port("input_ids", TensorProto.INT64, ["batch", "seq"]))
        graph.input.append(port("attention_mask", TensorProto.INT64, ["batch", "total"]))
        graph.output.append(port("logits", TensorProto.FLOAT, None))
        for present, past in c.caches.items():
            graph.input.append(
                port(past, TensorProto.FLOAT, ["batch", c.key_heads, "past", c.depth])
            )
            graph.output.append(port(present, TensorProto.FLOAT, None))


def build(config: Config, weights: Weights) -> Any:
    """The model. Its dimensions are `batch`, `seq`, `past` and `total`, the length of the mask."""
    b, width = Builder(config, weights), config.width
    b.declare_ports()
    shared = [*b.lengths(), *b.tables()]
    stream = b.add(
        "Gather", [b.weight("model.embed_tokens", config.vocabulary, width), "input_ids"]
    )
    scale = b.weight("model.layers.0.input_layernorm", width)
    x = b.add("SimplifiedLayerNormalization", [stream, scale], epsilon=config.epsilon)
    for layer in range(config.layers):
        name = f"model.layers.{layer}.post_attention_layernorm"
        stream, x = b.norm(stream, b.attention(x, layer, shared), name)
        last = layer + 1 == config.layers
        name = "model.norm" if last else f"model.layers.{layer + 1}.input_layernorm"
        stream, x = b.norm(stream, b.feed_forward(x, layer), name)
    b.project(x, "lm_head", width, config.vocabulary, "logits")
    return b.model
