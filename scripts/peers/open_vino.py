"""OpenVINO on the CPU in f32, on the models that ONNX Runtime gets."""

import importlib
import os
import sys
from functools import partial
from typing import Any

import numpy as np

from peers import minilm_export, onnx_models
from peers.library import BaseLibrary, Call, Problem
from workload.case import QDQ_MODEL
from workload.tensors import Array

# OpenVINO reports its use when it is imported, unless it cannot import this package.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
openvino = importlib.import_module("openvino")


def infer_request(model: str | bytes, shapes: dict[str, Any]) -> Any:
    """Left to itself, OpenVINO computes in bf16 on a CPU that has it."""
    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: openvino.PartialShape(list(shape)) for name, shape in shapes.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)),
        "ENABLE_HYPER_THREADING": True,  # Like the others, it may use every CPU that it is given.
    }
    return core.compile_model(graph, "CPU", settings).create_infer_request()


def serve_all(request: Any, feeds: list[minilm_export.Feed]) -> list[Array]:
    """Results are copied only where the next request would overwrite them."""
    return [request.infer(x, share_inputs=True, share_outputs=x is feeds[-1])[0] for x in feeds]


class Library(BaseLibrary):
    version = openvino.__version__
    reads_onnx = True

    def load(self, problem: Problem) -> dict[str, Call]:
        if not (found := onnx_models.standard(problem)):
            return {}
        model, feeds = found
        if (problem.folder / QDQ_MODEL).exists():
            model = str(problem.folder / QDQ_MODEL)
        ways: dict[str, dict[str, Any]] = {"static": {k: x.shape for k, x in feeds[0].items()}}
        if problem.is_stream:
            lengths = {"any length": -1, "bounded": openvino.Dimension(1, 512)}
            ways = {way: dict.fromkeys(feeds[0], (1, n)) for way, n in lengths.items()}
        return {
            way: partial(serve_all, infer_request(model, shapes), feeds)
            for way, shapes in ways.items()
        }

    def to_numpy(self, result: Any, problem: Problem) -> Array:
        return minilm_export.embeddings(result) if problem.is_minilm else np.asarray(result[0])
