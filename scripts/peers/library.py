"""What a peer implements, and how it is timed."""

import json
import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from detc.graph import WEIGHTS, Json
from peers import Peer
from workload import tensors
from workload.case import GRAPH, INPUTS, MODEL, PRECISION, REQUESTS, is_minilm, is_model
from workload.tensors import Array

Call = Callable[[], Any]
OpTable = Mapping[str, Callable[..., Any]]

# The side of the matrix product that keeps a GPU busy while calls queue up behind it.
BLOCKER_SIDE = 5120
# Together they stay below the 32 computations that XLA lets be in flight.
LEADING_CALLS, QUEUED_CALLS = 4, 24
QUEUE_UNDER_SECONDS = 2e-3


@dataclass(frozen=True)
class Problem:
    """A case, as its folder has it."""

    graph: Json
    folder: Path

    @staticmethod
    def read(folder: Path) -> "Problem":
        return Problem(json.loads((folder / GRAPH).read_text(encoding="utf-8")), folder)

    @property
    def is_minilm(self) -> bool:
        return is_minilm(self.graph)

    @property
    def is_model(self) -> bool:
        return is_model(self.graph)

    @property
    def is_stream(self) -> bool:
        """Then it has a graph and `requests` alone."""
        return (self.folder / REQUESTS).exists()

    @property
    def is_onnx(self) -> bool:
        """Then its graph only names the model's first output."""
        return (self.folder / MODEL).exists()

    def requests(self) -> list[Array]:
        """MiniLM's token ids for each run. None of them is masked."""
        if not self.is_stream:
            return [self.inputs()["ids"]]
        return [np.array(ids) for ids in json.loads((self.folder / REQUESTS).read_bytes())]

    @property
    def half(self) -> str | None:
        """The dtype to compute in, unless that is `f32`. The arrays are `f32` in any case."""
        if self.is_stream or self.is_onnx:
            return None
        half: str | None = json.loads((self.folder / PRECISION).read_bytes())["half"]
        return half

    def ops(self) -> set[str]:
        return {node["op"] for node in self.graph["nodes"]}

    def inputs(self) -> dict[str, Array]:
        return tensors.load(self.folder / INPUTS, widen=True)

    def weights(self) -> dict[str, Array]:
        stored = tensors.load(self.folder / WEIGHTS, widen=True) if self.graph["constants"] else {}
        return {constant["name"]: stored[constant["name"]] for constant in self.graph["constants"]}

    def steps(self) -> list[tuple[str, str, list[Any], Json]]:
        """Each node's first result, op, inputs and attributes, with dimensions as numbers."""
        dims = self.graph.get("dims", {})

        def resolved(value: Any) -> Any:
            if not isinstance(value, list):
                return value
            return [dims.get(x, x) if isinstance(x, str) else x for x in value]

        return [
            (
                node["name"] if isinstance(node["name"], str) else node["name"][0],
                node["op"],
                node["inputs"],
                {
                    key: resolved(value)
                    for key, value in node.items()
                    if key not in ("name", "op", "inputs")
                },
            )
            for node in self.graph["nodes"]
        ]

    def function(self, table: OpTable) -> Callable[[dict[str, Any]], Any]:
        """The graph, from its inputs and weights by name to a tuple of its outputs."""
        steps = self.steps()
        outputs = [name for name, *_ in steps if name in self.graph["outputs"]]

        def evaluate(given: dict[str, Any]) -> Any:
            values = dict(given)
            for name, op, inputs, attributes in steps:
                values[name] = table[op](*(values.get(x, x) for x in inputs), **attributes)
            return tuple(values[name] for name in outputs)

        return evaluate


class BaseLibrary(ABC):
    version: str
    takes_halves = False
    reads_onnx = False

    def __init__(self, peer: Peer, device: str) -> None:
        self.peer, self.on_gpu = peer, device == "cuda"

    @abstractmethod
    def load(self, problem: Problem) -> dict[str, Call]:
        """The ways to solve the problem, by name: none if the library sits it out."""

    def wait(self, result: Any) -> None:
        """Returns once the result is complete."""
        return

    def to_numpy(self, result: Any, problem: Problem) -> Array:
        return np.asarray(result)

    def blocker(self) -> Any:
        """Starts a product of two matrices of BLOCKER_SIDE on the GPU."""
        raise NotImplementedError

    def seconds(self, *calls: Call) -> float:
        start = time.perf_counter()
        for call in calls:
            result = call()
        self.wait(result)
        return time.perf_counter() - start

    def median_ms(self, call: Call, whole_model: bool) -> float:
        """A kernel's time on a GPU leaves out Python: its calls queue up behind a long product.
        It is the difference between two such queues, which begin and end alike, so that the cost
        of starting one and of waiting for its last result cancels. A model's calls run back to
        back, launches included."""
        once = self.seconds(call)
        if once > 1:
            return 1e3 * once
        once = self.seconds(call)
        if not self.on_gpu or once > QUEUE_UNDER_SECONDS:
            count = max(3, min(200, int((0.1 if self.on_gpu else 0.5) / once)))
            batch = [call] * (3 if self.on_gpu and whole_model else 1)
            return 1e3 * statistics.median(self.seconds(*batch) for _ in range(count)) / len(batch)
        calls = [call] * QUEUED_CALLS
        if whole_model:
            return 1e3 * statistics.median(self.seconds(*calls) for _ in range(7)) / len(calls)
        short = [self.blocker, *[call] * LEADING_CALLS]
        self.seconds(*short)
        extra = [self.seconds(*short, *calls) - self.seconds(*short) for _ in range(9)]
        return 1e3 * statistics.median(extra) / len(calls)
