"""PyTorch: eager, in its deterministic mode, or replaying a CUDA graph. TF32 is off."""

import os
from functools import cached_property, partial
from typing import Any

import torch
import torch.nn.functional as F

from harness.peers import Peer
from harness.peers.library import BLOCKER_SIDE, BaseLibrary, Call, OpTable, Problem
from harness.tensors import Array


def index_add(data: Any, ids: Any, num_segments: int) -> Any:
    return data.new_zeros((num_segments, *data.shape[1:])).index_add_(0, ids, data)


def scatter_add(data: Any, ids: Any, num_segments: int) -> Any:
    where = ids.view(-1, *[1] * (data.dim() - 1)).expand_as(data)
    return data.new_zeros((num_segments, *data.shape[1:])).scatter_add_(0, where, data)


OPS: OpTable = {
    "add": torch.add,
    "argsort": lambda x: torch.argsort(x, stable=True),
    "cumsum": lambda x, axis: torch.cumsum(x, axis),
    "exp": torch.exp,
    "gelu": F.gelu,
    "layer_norm": lambda x, scale, bias: F.layer_norm(x, scale.shape, scale, bias),
    "matmul": torch.matmul,
    "reshape": lambda x, shape: x.reshape(shape).clone(),
    "scatter": lambda x, where, updates, **_: x.scatter_add(1, where, updates),  # Row by row.
    "segment_sum": index_add,
    "softmax": lambda x: torch.softmax(x, -1),
    "std": lambda x, axes: torch.std(x, axes, correction=0),
    "sum": lambda x, axes: torch.sum(x, axes),
    "top_k": lambda x, k: torch.topk(x, k).values,
    "transpose": lambda x, perm: x.permute(perm).contiguous(),
}


def minilm(given: dict[str, Any]) -> Any:
    """With PyTorch's own fused layers, which the graph's plain ops would not reach."""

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
    def __init__(self, peer: Peer, device: str) -> None:
        super().__init__(peer, device)
        self.version, self.device = str(torch.__version__), device
        if peer.deterministic:
            os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        torch.set_grad_enabled(False)
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        torch.set_float32_matmul_precision("highest")
        torch.use_deterministic_algorithms(peer.deterministic)
        # That mode would also fill each new tensor, which no result here depends on.
        torch.utils.deterministic.fill_uninitialized_memory = False

    def place(self, array: Array) -> Any:
        native = array.astype("i8") if array.dtype.kind == "i" else array.copy()
        return torch.from_numpy(native).to(self.device).clone()

    def load(self, problem: Problem) -> dict[str, Call]:
        if not problem.is_minilm and (self.peer.replayed or not problem.ops() <= OPS.keys()):
            return {}
        given = {k: self.place(v) for k, v in (problem.inputs() | problem.weights()).items()}
        if problem.is_minilm:
            call: Call = partial(minilm, given)
            return {"model": recorded(call) if self.peer.replayed else call}
        tables = {"eager": OPS}
        if "segment_sum" in problem.ops():
            tables = {f.__name__: {**OPS, "segment_sum": f} for f in (index_add, scatter_add)}
        return {way: partial(problem.function(table), given) for way, table in tables.items()}

    def wait(self, result: Any) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def to_numpy(self, result: Any, problem: Problem) -> Array:
        return super().to_numpy(result.cpu().numpy(), problem)

    @cached_property
    def square(self) -> Any:
        return torch.ones((BLOCKER_SIDE, BLOCKER_SIDE), device=self.device)

    def blocker(self) -> Any:
        return self.square @ self.square
