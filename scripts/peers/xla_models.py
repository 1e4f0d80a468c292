"""Whole models in JAX, with the layouts and the buffer donation that its users would choose.

Each takes the problem and a function that compiles, and returns a call that gives the logits.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from peers.library import Call, OpTable, Problem

# From a jitted function and its arguments to the executable.
Compiler = Callable[..., Any]


def layer_norm(x: Any, scale: Any, bias: Any, epsilon: float = 1e-5) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + epsilon) * scale + bias


def max_pool(x: Any, window: list[int], strides: list[int], padding: Any, **_: object) -> Any:
    sizes, steps, pads = ([axes[i] for i in (0, 2, 3, 1)] for axes in (window, strides, padding))
    return lax.reduce_window(x, -jnp.inf, lax.max, sizes, steps, pads)


CHANNELS_LAST: OpTable = {
    "add": jnp.add,
    "conv": lambda x, w, strides, padding: lax.conv_general_dilated(
        x, w, strides, padding, dimension_numbers=("NHWC", "HWIO", "NHWC")
    ),
    "dot": lambda x, w, **_: x @ w.T,
    "mean": lambda x, axes: x.mean((1, 2)),
    "reduce_window": max_pool,
    "relu": jax.nn.relu,
}


def resnet(problem: Problem, compiler: Compiler) -> Call:
    given = {"image": jnp.array(problem.inputs()["image"].transpose(0, 2, 3, 1))}
    for key, w in problem.weights().items():
        given[key] = jnp.array(w.transpose(2, 3, 1, 0) if w.ndim == 4 else w.squeeze())
    run = compiler(jax.jit(problem.function(CHANNELS_LAST)), given)
    return lambda: run(given)


def gpt2_step(given: dict[str, Any], caches: list[Any]) -> tuple[Any, list[Any]]:
    """Decodes one token of one request, without the sampling."""

    def linear(x: Any, key: str) -> Any:
        return x @ given[f"{key}.weight"] + given[f"{key}.bias"]

    def norm(x: Any, key: str) -> Any:
        return layer_norm(x, given[f"{key}.weight"], given[f"{key}.bias"])

    _, heads, context, depth = caches[0].shape
    at, updated = given["start"][0], []
    x = given["wte.weight"][given["ids"][0]] + given["wpe.weight"][at]
    for i in range(len(caches) // 2):
        qkv = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn").reshape(3, 1, heads, 1, depth)
        k, v = (
            lax.dynamic_update_slice(caches[2 * i + j], qkv[1 + j], (0, 0, at, 0)) for j in (0, 1)
        )
        updated += [k, v]
        scores = jnp.where(jnp.arange(context) <= at, qkv[0] @ k.mT * depth**-0.5, -jnp.inf)
        x += linear((jax.nn.softmax(scores) @ v).reshape(x.shape), f"h.{i}.attn.c_proj")
        y = jax.nn.gelu(linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate=True)
        x += linear(y, f"h.{i}.mlp.c_proj")
    return norm(x, "ln_f") @ given["wte.weight"].T, updated


def gpt2(problem: Problem, compiler: Compiler) -> Call:
    given = {k: jnp.array(v) for k, v in (problem.inputs() | problem.weights()).items()}
    caches = [given.pop(y["alias"]) for y in problem.graph["outputs"] if isinstance(y, dict)]
    run = compiler(jax.jit(gpt2_step, donate_argnums=1), given, caches)

    def step() -> Any:
        logits, caches[:] = run(given, caches)
        return logits

    return step


# By the name in the graph.
MODELS: dict[str, Callable[[Problem, Compiler], Call]] = {"gpt2": gpt2, "resnet50": resnet}
