"""Whole models in PyTorch, with its own fused layers, which a graph's plain ops would not reach.

Each takes the case's inputs and weights by name, and returns the graph's first output.
"""

from collections.abc import Callable
from typing import Any

import torch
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


def resnet50(given: dict[str, Any]) -> Any:
    def conv(x: Any, key: str, stride: int = 1) -> Any:
        weight = given[f"{key}.weight"]
        return F.conv2d(x, weight, given[f"{key}.bias"].view(-1), stride, weight.shape[-1] // 2)

    x = F.max_pool2d(conv(given["image"], "conv1", 2).relu_(), 3, 2, 1)
    for stage, blocks in enumerate((3, 4, 6, 3), 1):
        for i in range(blocks):
            key, stride = f"layer{stage}.{i}", 2 if stage > 1 and i == 0 else 1
            y = conv(conv(x, f"{key}.conv1").relu_(), f"{key}.conv2", stride).relu_()
            shortcut = conv(x, f"{key}.downsample.0", stride) if i == 0 else x
            x = conv(y, f"{key}.conv3").add_(shortcut).relu_()
    return F.linear(x.mean((2, 3)), given["fc.weight"], given["fc.bias"])


def gpt2(given: dict[str, Any]) -> Any:
    """Decodes one token of one request into its cache's last slot, without the sampling."""

    def linear(x: Any, key: str) -> Any:
        return torch.addmm(given[f"{key}.bias"], x, given[f"{key}.weight"])

    def norm(x: Any, key: str) -> Any:
        return F.layer_norm(x, x.shape[1:], given[f"{key}.weight"], given[f"{key}.bias"])

    x = F.embedding(given["ids"][0], given["wte.weight"])
    x = x + F.embedding(given["start"], given["wpe.weight"])
    for i in range(12):
        keys, values = given[f"layer{i}.keys"], given[f"layer{i}.values"]
        q, k, v = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn").view(3, 1, 12, 1, 64)
        keys[:, :, -1:], values[:, :, -1:] = k, v
        y = F.scaled_dot_product_attention(q, keys, values).reshape(x.shape)
        x = x + linear(y, f"h.{i}.attn.c_proj")
        y = F.gelu(linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate="tanh")
        x = x + linear(y, f"h.{i}.mlp.c_proj")
    return F.linear(norm(x, "ln_f"), given["wte.weight"])


def layouts(given: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The tensors in each layout that may be the fastest, by its name."""
    if "image" not in given:
        return {"model": given}
    last = torch.channels_last
    moved = {k: x.contiguous(memory_format=last) for k, x in given.items() if x.dim() == 4}
    return {"channels_first": given, "channels_last": given | moved}


# By the name in the graph.
MODELS: dict[str, Callable[[dict[str, Any]], Any]] = {
    model.__name__: model for model in (minilm, resnet50, gpt2)
}
