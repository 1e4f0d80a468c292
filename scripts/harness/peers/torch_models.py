"""Whole models in PyTorch, with its own fused layers, which a graph's plain ops would not reach.

Each takes the case's inputs and weights by name, and returns the graph's first output.
"""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F


def minilm(given: dict[str, Any]) -> Any:
    def linear(x: Any, key: str) -> Any:
        return F.linear(x, given[f"{key}.weight"], given[f"{key}.bias"])

    def norm(x: Any, key: str) -> Any:
        scale, bias = given[f"{key}.LayerNorm.weight"], given[f"{key}.LayerNorm.bias"]
        return F.layer_norm(x, scale.shape, scale, bias, 1e-12)

    ids, live = given["ids"], given["mask"] != 0
    batch, seq = ids.shape
    x = F.embedding(ids, given["embeddings.word_embeddings.weight"])
    x = x + given["embeddings.token_type_embeddings.weight"][0]
    x = norm(x + given["embeddings.position_embeddings.weight"][:seq], "embeddings")
    bias = x.new_zeros((batch, 1, 1, seq)).masked_fill(~live[:, None, None, :], -1e30)
    for layer in (f"encoder.layer.{i}" for i in range(6)):
        q, k, v = (
            linear(x, f"{layer}.attention.self.{role}").view(batch, seq, 12, 32).transpose(1, 2)
            for role in ("query", "key", "value")
        )
        y = F.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).reshape(x.shape)
        x = norm(linear(y, f"{layer}.attention.output.dense") + x, f"{layer}.attention.output")
        y = F.gelu(linear(x, f"{layer}.intermediate.dense"))
        x = norm(linear(y, f"{layer}.output.dense") + x, f"{layer}.output")
    return F.normalize((x * live[..., None]).sum(1) / live.sum(1, keepdim=True))


# By the name in the graph.
MODELS: dict[str, Callable[[dict[str, Any]], Any]] = {"minilm": minilm}
