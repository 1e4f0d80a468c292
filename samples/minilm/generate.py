#!/usr/bin/env python3
"""Write graph.json: sentence-transformers/all-MiniLM-L6-v2 over the hub's model.safetensors."""

import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "python"))
from detc.graph import Graph

LAYERS, HEADS, WIDTH, VOCABULARY = 6, 12, 384, 30522
HEAD_WIDTH = WIDTH // HEADS
# Its exponential is exactly +0, and unlike -inf it leaves a row with no token free of NaNs.
MASKED_SCORE = -1e30


def linear(g: Graph, name: str, x: str, key: str) -> str:
    """The hub stores a weight as (out, in), so the product contracts its last axis."""
    weight, bias = g.weight(f"{key}.weight"), g.weight(f"{key}.bias")
    product = g.node(f"{name}.dot", "dot", x, weight, lhs_contracting=[2], rhs_contracting=[1])
    return g.node(name, "add", product, bias)


def layer_norm(g: Graph, name: str, x: str, key: str) -> str:
    scale, bias = g.weight(f"{key}.LayerNorm.weight"), g.weight(f"{key}.LayerNorm.bias")
    return g.node(name, "layer_norm", x, scale, bias, epsilon=1e-12)


def embed(g: Graph) -> str:
    def table(kind: str) -> str:
        return g.weight(f"embeddings.{kind}_embeddings.weight")

    words = g.node("embed.words", "take", table("word"), "ids")
    kind = g.node("embed.type", "slice", table("token_type"), start=[0, 0], stop=[1, WIDTH])
    places = g.node("embed.places", "slice", table("position"), start=[0, 0], stop=["seq", WIDTH])
    total = g.node("embed.sum", "add", g.node("embed.typed", "add", words, kind), places)
    return layer_norm(g, "embed", total, "embeddings")


def attend(g: Graph, name: str, x: str, live_keys: str, key: str) -> str:
    """A padded key gets the weight +0, and zeros after the last term change no sum or dot."""

    def heads(role: str) -> str:
        projected = linear(g, f"{name}.{role}", x, f"{key}.self.{role}")
        shape = ["batch", "seq", HEADS, HEAD_WIDTH]
        return g.node(f"{name}.{role}.heads", "reshape", projected, shape=shape)

    q, k, v = heads("query"), heads("key"), heads("value")
    by_head = {"lhs_batch": [0, 2], "rhs_batch": [0, 2]}
    s = g.node(f"{name}.scores", "dot", q, k, **by_head, lhs_contracting=[3], rhs_contracting=[3])
    s = g.node(f"{name}.scaled", "mul", s, 1 / math.sqrt(HEAD_WIDTH))
    s = g.node(f"{name}.masked", "select", live_keys, s, MASKED_SCORE)
    p = g.node(f"{name}.probs", "softmax", s)
    by_head = {"lhs_batch": [0, 1], "rhs_batch": [0, 2]}
    y = g.node(f"{name}.mixed", "dot", p, v, **by_head, lhs_contracting=[3], rhs_contracting=[1])
    y = g.node(f"{name}.by_token", "transpose", y, perm=[0, 2, 1, 3])
    y = g.node(f"{name}.context", "reshape", y, shape=["batch", "seq", WIDTH])
    y = linear(g, f"{name}.out", y, f"{key}.output.dense")
    return layer_norm(g, name, g.node(f"{name}.residual", "add", y, x), f"{key}.output")


def feed_forward(g: Graph, name: str, x: str, key: str) -> str:
    y = linear(g, f"{name}.up", x, f"{key}.intermediate.dense")
    y = linear(g, f"{name}.down", g.node(f"{name}.gelu", "gelu", y), f"{key}.output.dense")
    return layer_norm(g, name, g.node(f"{name}.residual", "add", y, x), f"{key}.output")


def pool(g: Graph, x: str, live: str) -> str:
    """The mean over the live tokens, scaled to unit length."""
    live = g.node("pool.live", "reshape", live, shape=["batch", "seq", 1])
    total = g.node("pool.sum", "sum", g.node("pool.kept", "select", live, x, 0), axes=[1])
    count = g.node("pool.count", "sum", g.node("pool.ones", "convert", live, dtype="f32"), axes=[1])
    mean = g.node("pool.mean", "div", total, g.node("pool.divisor", "maximum", count, 1))
    squares = g.node("unit.squares", "mul", mean, mean)
    length = g.node(
        "unit.length", "sqrt", g.node("unit.sum", "sum", squares, axes=[1], keepdims=True)
    )
    return g.node("embedding", "div", mean, g.node("unit.divisor", "maximum", length, 1e-12))


def minilm() -> Graph:
    doc = "sentence-transformers/all-MiniLM-L6-v2. Written by generate.py."
    g = Graph("minilm", doc=doc, dims={"batch": 1, "seq": 128})
    g.input("ids", "i32", ["batch", "seq"], [0, VOCABULARY])
    g.input("mask", "i32", ["batch", "seq"], [0, 2])
    live = g.node("live", "ne", "mask", 0)
    live_keys = g.node("live_keys", "reshape", live, shape=["batch", 1, 1, "seq"])
    x = embed(g)
    for i in range(LAYERS):
        x = attend(g, f"layer{i}.attention", x, live_keys, f"encoder.layer.{i}.attention")
        x = feed_forward(g, f"layer{i}.mlp", x, f"encoder.layer.{i}")
    g.output(pool(g, x, live))
    return g


if __name__ == "__main__":
    Path(__file__).with_name("graph.json").write_text(minilm().as_text(), encoding="utf-8")
