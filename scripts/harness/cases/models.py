"""The samples. MiniLM gets seeded weights, because the real ones do not fit in a kit."""

import json
from dataclasses import replace

from harness import ROOT
from harness.case import GRAPH, Case
from harness.tensors import Data

WIDTH, INNER = 384, 1536


def sample(name: str, **dims: int) -> Case:
    graph = json.loads((ROOT / "samples" / name / GRAPH).read_text(encoding="utf-8"))
    graph["dims"] |= dims
    inputs = {
        x["name"]: Data(
            x["dtype"],
            [graph["dims"].get(size, size) for size in x["shape"]],
            "uniform",
            *x.get("range", []),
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


CHECKS = [
    *(sample(name) for name in ("mlp", "softmax", "pooling", "gnn", "cnn", "towers")),
    minilm(3, 19, masked=True),
    minilm(2, 300, masked=True),
]
