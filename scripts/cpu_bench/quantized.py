"""Quantised ONNX models, as they are published or as ONNX Runtime's tools write them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from cases import models
from detc.graph import WEIGHTS
from peers import minilm_export, minilm_forms, onnx_models, onnx_tools
from peers.library import Problem
from peers.onnx_models import Model
from workload import ROOT

sys.path.append(str(ROOT / "samples" / "resnet"))
import resnet_graph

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


def resnet(architecture: str, trained: str | None, folder: Path) -> Model:
    """Calibrated on its own input, in the QOperator format. OpenVINO lacks two of those ops, and
    gets the QDQ format, which it also computes in integers.

    Unless `trained` names a model, the weights are uniform. That is the worst case without VNNI,
    since pairs of their products can pass 16 bits."""
    models.resnet(architecture, batch=1).write(folder)
    if trained:
        stored = load_file(hf_hub_download(trained, WEIGHTS))
        save_file(resnet_graph.fold_batch_norms(stored), folder / WEIGHTS)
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
    Quantized("int8/resnet18", partial(resnet, "resnet18", resnet_graph.MODEL)),
    Quantized("int8/resnet50", partial(resnet, "resnet50", None)),
    *(
        Quantized(f"4bit/minilm/{way}/1x{length}", partial(minilm_form, form, length))
        for way, form in [("level4", "4bit-level4"), ("exact", "4bit")]
        for length in (16, 128)
    ),
]
