"""XLA through JAX, by default or with its deterministic ops. Products keep all of f32."""

from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from peers import Peer
from peers.library import BLOCKER_SIDE, BaseLibrary, Call, OpTable, Problem
from peers.xla_models import MODELS, layer_norm

FLOATS = {"f16": jnp.float16, "bf16": jnp.bfloat16, "f32": jnp.float32}
DETERMINISTIC = {"xla_gpu_deterministic_ops": True}
# Without this, a deterministic scatter may be a serial loop. Not every release has the option.
SCATTER_EXPANDER = {"xla_gpu_enable_scatter_determinism_expander": True}


def dot(a: Any, b: Any, **axes: list[int]) -> Any:
    contracting = (axes["lhs_contracting"], axes["rhs_contracting"])
    batch = (axes.get("lhs_batch", []), axes.get("rhs_batch", []))
    return lax.dot_general(a, b, (contracting, batch))


def scatter_each_row(x: Any, where: Any, updates: Any, **_: object) -> Any:
    return jax.vmap(lambda row, i, u: row.at[i].add(u))(x, where, updates)


OPS: OpTable = {
    "add": jnp.add,
    "argsort": jnp.argsort,
    "convert": lambda x, dtype: x.astype(FLOATS[dtype]),
    "cumsum": jnp.cumsum,
    "div": jnp.divide,
    "dot": dot,
    "exp": jnp.exp,
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "layer_norm": layer_norm,
    "matmul": jnp.matmul,
    "maximum": jnp.maximum,
    "mul": jnp.multiply,
    "ne": jnp.not_equal,
    "reshape": lambda x, shape: x.reshape(shape),
    "rng_normal": lambda seed, shape: jax.random.normal(jax.random.key(seed), shape),
    "scatter": scatter_each_row,
    "segment_sum": jax.ops.segment_sum,
    "select": jnp.where,
    "slice": lambda x, start, stop: lax.slice(x, start, stop),
    "softmax": jax.nn.softmax,
    "sqrt": jnp.sqrt,
    "std": lambda x, axes: x.std(tuple(axes)),
    "sum": lambda x, axes, keepdims=False: x.sum(tuple(axes), keepdims=keepdims),
    "take": lambda x, ids: jnp.take(x, ids, axis=0, mode="clip"),
    "top_k": lambda x, k: lax.top_k(x, k)[0],
    "transpose": lambda x, perm: x.transpose(perm),
}


class Library(BaseLibrary):
    def __init__(self, peer: Peer, device: str) -> None:
        super().__init__(peer, device)
        jax.config.update("jax_default_matmul_precision", "highest")
        self.version, self.options = f"JAX {jax.__version__}", {}
        if peer.deterministic:
            self.options = DETERMINISTIC | SCATTER_EXPANDER
            try:
                self.compiled(jnp.negative, jnp.ones(1))
                self.version += ", with its scatter expander"
            except Exception:
                self.options = DETERMINISTIC

    def executable(self, jitted: Any, *arguments: Any) -> Any:
        return jitted.lower(*arguments).compile(self.options or None)

    def compiled(self, function: Any, argument: Any) -> Call:
        return partial(self.executable(jax.jit(function), argument), argument)

    def load(self, problem: Problem) -> dict[str, Call]:
        if model := MODELS.get(problem.graph.get("name", "")):
            return {"jit": model(problem, self.executable)}
        if not problem.ops() <= OPS.keys():
            return {}
        given = {k: jnp.array(v) for k, v in (problem.inputs() | problem.weights()).items()}
        return {"jit": self.compiled(problem.function(OPS), given)}

    def wait(self, result: Any) -> None:
        jax.block_until_ready(result)

    @cached_property
    def product(self) -> Call:
        square = jnp.ones((BLOCKER_SIDE, BLOCKER_SIDE))
        # Tuning this product would take longer than the timing that it serves.
        untuned = jax.jit(lambda x: x @ x).lower(square).compile({"xla_gpu_autotune_level": 0})
        return partial(untuned, square)

    def blocker(self) -> Any:
        return self.product()
