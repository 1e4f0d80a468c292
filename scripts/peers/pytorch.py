"""PyTorch: eager, in its deterministic mode, or replaying a CUDA graph. TF32 is off."""

import math
import os
from functools import cached_property, partial
from typing import Any

import torch
import torch.nn.functional as F

from peers import Peer
from peers.library import BLOCKER_SIDE, BaseLibrary, Call, OpTable, Problem
from peers.torch_models import MODELS, layouts
from workload.tensors import Array

FLOATS = {None: torch.float32, "f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def index_add(data: Any, ids: Any, num_segments: int) -> Any:
    return data.new_zeros((num_segments, *data.shape[1:])).index_add_(0, ids, data)


def scatter_add(data: Any, ids: Any, num_segments: int) -> Any:
    where = ids.view(-1, *[1] * (data.dim() - 1)).expand_as(data)
    return data.new_zeros((num_segments, *data.shape[1:])).scatter_add_(0, where, data)


def convolve(x: Any, w: Any, strides: list[int], padding: list[list[int]]) -> Any:
    return F.conv2d(x, w, stride=strides, padding=[low for low, _ in padding])


OPS: OpTable = {
    "add": torch.add,
    "argsort": lambda x: torch.argsort(x, stable=True),
    "attention": lambda q, k, v, mask=None, causal=False: F.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, enable_gqa=True
    ),
    "concat": lambda *parts, axis: torch.cat(parts, axis),
    "conv": convolve,
    "convert": lambda x, dtype: x.to(FLOATS[dtype]),
    "cumsum": lambda x, axis: torch.cumsum(x, axis),
    "exp": torch.exp,
    "gelu": F.gelu,
    "iota": lambda dtype, shape: torch.arange(math.prod(shape)).view(shape),  # Of one long axis.
    "layer_norm": lambda x, scale, bias: F.layer_norm(x, scale.shape, scale, bias),
    "le": torch.le,
    "matmul": torch.matmul,
    "reshape": lambda x, shape: x.reshape(shape).clone(),
    "rng_normal": lambda seed, shape: torch.randn(shape),
    "scatter": lambda x, where, updates, **_: x.scatter_add(1, where, updates),  # Row by row.
    "segment_sum": index_add,
    "softmax": lambda x: torch.softmax(x, -1),
    "std": lambda x, axes: torch.std(x, axes, correction=0),
    "sum": lambda x, axes: torch.sum(x, axes),
    "top_k": lambda x, k: torch.topk(x, k).values,
    "transpose": lambda x, perm: x.permute(perm).contiguous(),
}


def recorded(call: Call) -> Call:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()

    # A graph does not keep its inputs alive, so the call that holds them must live too.
    def replay(_inputs: Call = call) -> Any:
        graph.replay()
        return result

    return replay


class Library(BaseLibrary):
    takes_halves = True

    def __init__(self, peer: Peer, device: str) -> None:
        super().__init__(peer, device)
        self.version, self.device = str(torch.__version__), device
        if peer.deterministic:
            os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        torch.set_grad_enabled(False)
        if self.on_gpu:
            torch.set_default_device(device)
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.allow_tf32 = False
        torch.use_deterministic_algorithms(peer.deterministic)
        # That mode would also fill each new tensor, which no result here depends on.
        torch.utils.deterministic.fill_uninitialized_memory = False

    def place(self, array: Array, half: str | None) -> Any:
        native = array.astype("i8") if array.dtype.kind == "i" else array.copy()
        placed = torch.from_numpy(native).to(self.device).clone()
        return placed.to(FLOATS[half]) if half and placed.is_floating_point() else placed

    def load(self, problem: Problem) -> dict[str, Call]:
        model = MODELS.get(problem.graph.get("name", ""))
        if not model and (self.peer.replayed or not problem.ops() <= OPS.keys()):
            return {}
        arrays = problem.inputs() | problem.weights()
        given = {name: self.place(array, problem.half) for name, array in arrays.items()}
        if model:
            calls = {way: partial(model, each) for way, each in layouts(given).items()}
            return {way: recorded(c) if self.peer.replayed else c for way, c in calls.items()}
        tables = {"eager": OPS}
        if problem.ops() >= {"transpose", "matmul"}:  # A product reads a view as it is.
            tables = {"eager": {**OPS, "transpose": lambda x, perm: x.permute(perm)}}
        if "segment_sum" in problem.ops():
            tables = {f.__name__: {**OPS, "segment_sum": f} for f in (index_add, scatter_add)}
        return {way: partial(problem.function(table), given) for way, table in tables.items()}

    def wait(self, result: Any) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def to_numpy(self, result: Any, problem: Problem) -> Array:
        return super().to_numpy((result.float() if problem.half else result).cpu().numpy(), problem)

    @cached_property
    def square(self) -> Any:
        return torch.ones((BLOCKER_SIDE, BLOCKER_SIDE), device=self.device)

    def blocker(self) -> Any:
        return self.square @ self.square
