"""Quantised ONNX models, as they are published or as ONNX Runtime's tools write them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from cases import models
from peers import minilm_export, minilm_forms, onnx_models, onnx_tools
from peers.library import Problem
from peers.onnx_models import Model

# A value that lands on the other side of a rounding moves the results by a share of the
# quantisation's own error, and each peer rounds at places of its own.
TOLERANCE = 0.25


@dataclass(frozen=True)
class Quantized:
    name: str
    make: Callable[[Path], Model]  # It may write files in this folder.


def minilm(source: Path, batch: int, length: int) -> Model:
    ids = np.random.default_rng(1).integers(1000, 30000, (batch, length))
    flags = [f"--dim=batch_size={batch}", f"--dim=sequence_length={length}"]
    return Model(source, minilm_export.feed(ids), "last_hidden_state", flags, tolerance=TOLERANCE)


def published_minilm(batch: int, length: int, _folder: Path) -> Model:
    """Its activations are quantised at run time, each tensor by its own range."""
    source = hf_hub_download(minilm_export.MODEL, "onnx/model_quantized.onnx")
    return minilm(Path(source), batch, length)


def minilm_form(form: str, length: int, folder: Path) -> Model:
    return minilm(minilm_forms.make(form, folder), 1, length)


def resnet(architecture: str, folder: Path) -> Model:
    """With seeded weights, calibrated on its own input, in the QOperator format. OpenVINO lacks
    two of those ops, and gets the QDQ format, which it also computes in integers."""
    models.resnet(architecture, batch=1).write(folder)
    problem = Problem.read(folder)
    source, operators, qdq = (folder / f"{form}.onnx" for form in ("f32", "operators", "qdq"))
    source.write_bytes(onnx_models.resnet(problem))
    for target in (operators, qdq):
        onnx_tools.quantize_static(source, target, [problem.inputs()], qdq=target == qdq)
    return Model(operators, problem.inputs(), "logits", tolerance=TOLERANCE, qdq=qdq)


CASES = [
    *(
        Quantized(f"int8/minilm/{batch}x{length}", partial(published_minilm, batch, length))
        for batch, length in [(1, 16), (1, 128), (8, 128)]
    ),
    *(Quantized(f"int8/{name}", partial(resnet, name)) for name in ("resnet18", "resnet50")),
    *(
        Quantized(f"4bit/minilm/{way}/1x{length}", partial(minilm_form, form, length))
        for way, form in [("level4", "4bit-level4"), ("exact", "4bit")]
        for length in (16, 128)
    ),
]
