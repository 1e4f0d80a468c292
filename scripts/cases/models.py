"""The samples. The pretrained ones get seeded weights, because real ones do not fit in a kit."""

import json
import math
import sys
from dataclasses import replace

from detc.graph import Json
from workload import ROOT
from workload.case import GRAPH, Case, on_tensor_cores
from workload.tensors import Data

sys.path += [str(ROOT / "samples" / folder) for folder in ("gpt2", "resnet")]
from gpt2_graph import Config, Gpt2
from resnet_graph import ResNet

WIDTH, INNER = 384, 1536


def sample(name: str, **dims: int) -> Case:
    graph = json.loads((ROOT / "samples" / name / GRAPH).read_text(encoding="utf-8"))
    return sized(name, graph, **dims)


def sized(name: str, graph: Json, **dims: int) -> Case:
    graph["dims"] |= dims
    inputs = {
        x["name"]: Data(
            x["dtype"],
            [graph["dims"].get(size, size) for size in x["shape"]],
            "uniform",
            *(graph["dims"].get(end, end) for end in x.get("range", [])),
        )
        for x in graph["inputs"]
    }
    return Case("/".join([name, *(f"{k}{v}" for k, v in dims.items())]), graph, inputs)


def minilm_weight(key: str) -> Data:
    if key.endswith("LayerNorm.weight"):
        return Data("f32", [WIDTH], low=0.5, high=1.5)
    owner, role = key.rsplit(".", 1)
    shapes = {
        "embeddings.word_embeddings": [30522, WIDTH],
        "embeddings.position_embeddings": [512, WIDTH],
        "embeddings.token_type_embeddings": [2, WIDTH],
    }
    for layer in range(6):
        shapes[f"encoder.layer.{layer}.intermediate.dense"] = [INNER, WIDTH]
        shapes[f"encoder.layer.{layer}.output.dense"] = [WIDTH, INNER]
    shape = shapes.get(owner, [WIDTH, WIDTH])
    return Data("f32", shape[:1] if role == "bias" else shape, low=-0.08, high=0.08)


def minilm(batch: int, seq: int, masked: bool) -> Case:
    model = sample("minilm", batch=batch, seq=seq)
    mask = replace(model.inputs["mask"], low=0 if masked else 1)
    weights = {c["name"]: minilm_weight(c["name"]) for c in model.graph["constants"]}
    return replace(model, inputs=model.inputs | {"mask": mask}, weights=weights)


def seeded(key: str, shape: list[int], terms: int) -> Data:
    """A weight that keeps the size of the activations, if each result sums `terms` products."""
    if len(shape) == 1 and key.endswith(".weight"):  # A norm's scale.
        return Data("f32", shape, low=0.5, high=1.5)
    bound = 0.05 if key.endswith(".bias") else math.sqrt(3 / terms)
    return Data("f32", shape, low=-bound, high=bound)


def resnet(architecture: str, **dims: int) -> Case:
    model = ResNet(architecture)
    weights = {key: seeded(key, s, math.prod(s[1:])) for key, s in model.weight_shapes.items()}
    return replace(sized(architecture, model.as_json(), **dims), weights=weights)


def gpt2(name: str, config: Config, batch: int, seq: int, context: int, full: bool) -> Case:
    """A `full` step fills the cache's last slots, so that peers of any kind do the same work."""
    model = Gpt2(config)
    step = sized(name, model.as_json(), batch=batch, seq=seq, context=context)
    last = context - seq
    ranges = {
        "start": (last if full else 0, last + 1),
        "count": (seq if full else 1, seq + 1),
        "seed": (0, 1 << 32),
        "temperature": (0.5, 1.5),
    }
    inputs = {key: replace(step.inputs[key], low=a, high=b) for key, (a, b) in ranges.items()}
    weights = {key: seeded(key, s, config.width) for key, s in model.weight_shapes.items()}
    return replace(step, inputs=step.inputs | inputs, weights=weights)


SMALL_GPT2 = Config(layers=2, heads=2, width=128, vocabulary=1001)

CPU_MODELS = [
    resnet("resnet50", batch=1),
    gpt2("gpt2", Config(), batch=1, seq=1, context=256, full=True),
]
TIMED = [*CPU_MODELS, *on_tensor_cores(*CPU_MODELS, half="bf16")]

CHECKS = [
    *(sample(name) for name in ("mlp", "softmax", "pooling", "gnn", "cnn", "towers")),
    minilm(3, 19, masked=True),
    minilm(2, 300, masked=True),
    resnet("resnet18", batch=2, side=32),
    *(gpt2("gpt2/small", SMALL_GPT2, 3, seq, context=300, full=False) for seq in (1, 19)),
]
