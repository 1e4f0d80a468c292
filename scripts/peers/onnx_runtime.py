"""ONNX Runtime on the CPU, with constant weights wherever detc has them."""

import os
from typing import Any

import numpy as np
import onnxruntime

from peers import minilm_export, onnx_models
from peers.library import BaseLibrary, Call, Problem
from workload.tensors import Array


def open_session(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def decode_step(problem: Problem) -> Call:
    """Each cache is bound as an input and as an output, so that it is updated in place."""
    model, inputs, caches = onnx_models.gpt2(problem)
    session = open_session(model)
    binding = session.io_binding()
    values = {k: onnxruntime.OrtValue.ortvalue_from_numpy(v.copy()) for k, v in inputs.items()}
    binding.bind_output("logits")
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    for output, name in caches.items():
        binding.bind_ortvalue_output(output, values[name])

    def step(_keep_alive: object = values) -> list[Array]:
        session.run_with_iobinding(binding)
        return [binding.get_outputs()[0].numpy()]

    return step


class Library(BaseLibrary):
    version = onnxruntime.__version__
    reads_onnx = True

    def load(self, problem: Problem) -> dict[str, Call]:
        if problem.graph.get("name") == "gpt2":
            return {"session": decode_step(problem)}
        if not (found := onnx_models.standard(problem)):
            return {}
        session, feeds = open_session(found[0]), found[1]
        return {"session": lambda: [session.run(None, feed)[0] for feed in feeds]}

    def to_numpy(self, result: Any, problem: Problem) -> Array:
        return minilm_export.embeddings(result) if problem.is_minilm else np.asarray(result[0])
