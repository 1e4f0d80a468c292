"""Checks one exported model: its distance from ONNX Runtime, and its bits in several variants."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from safetensors.numpy import load_file, save_file

from workload.detc import Detc
from workload.tensors import Array

TOLERANCE = 1e-4
BATCH, SEQ, PAST, VOCABULARY = 3, 6, 5, 50
PADDED = 37  # More than the lanes of a sum.

Tensors = dict[str, Array]


@dataclass(frozen=True)
class Result:
    error: float  # The largest of any output, in relative norm.
    batch_keeps_bits: bool
    padding_keeps_bits: bool | None  # None for a model of images.
    launches: int

    @property
    def passed(self) -> bool:
        bits = self.batch_keeps_bits and self.padding_keeps_bits is not False
        return bits and self.error <= TOLERANCE


def random_inputs(declared: list[Any]) -> Tensors:
    """A batch whose first row ends in padding."""
    random, inputs = np.random.default_rng(1), dict[str, Array]()
    for x in declared:
        if x.name == "input_ids":
            inputs[x.name] = random.integers(VOCABULARY, size=(BATCH, SEQ))
        elif x.name == "position_ids":
            inputs[x.name] = np.arange(SEQ) + np.arange(BATCH)[:, None]
        elif x.name == "attention_mask":
            inputs[x.name] = np.ones((BATCH, SEQ if x.shape[1] == "seq" else PAST + SEQ), np.int64)
            inputs[x.name][0, -2:] = 0
        else:
            shape = [{"batch": BATCH, "past": PAST}.get(size, size) for size in x.shape]
            inputs[x.name] = random.standard_normal(shape, np.float32)
    return inputs


def padded(inputs: Tensors) -> Tensors:
    more = [(0, 0), (0, PADDED - SEQ)]
    return {name: np.pad(x, more) if x.ndim == 2 else x for name, x in inputs.items()}


def variant(declared: list[Any], inputs: Tensors) -> str:
    sizes = {
        name: size
        for x in declared
        for name, size in zip(x.shape, inputs[x.name].shape, strict=True)
        if isinstance(name, str)
    }
    return "--variant=" + ",".join(f"{name}={size}" for name, size in sizes.items())


def begins_with(whole: Array, part: Array) -> bool:
    return whole[tuple(map(slice, part.shape))].tobytes() == part.tobytes()


def check(model: Path, detc: Detc) -> Result:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    declared, names = session.get_inputs(), [y.name for y in session.get_outputs()]
    inputs = random_inputs(declared)
    wanted = dict(zip(names, session.run(None, inputs), strict=True))
    feeds = {"batch": inputs, "row": {name: x[-1:] for name, x in inputs.items()}}
    if "input_ids" in inputs:
        feeds["padded"] = padded(inputs)

    got = {}
    with tempfile.TemporaryDirectory() as scratch:
        bundle, given, taken = (Path(scratch, n) for n in ("b", "i.safetensors", "o.safetensors"))
        variants = [variant(declared, feed) for feed in feeds.values()]
        detc("compile", model, "-o", bundle, "--target=host", *variants)
        for label, feed in feeds.items():
            save_file(feed, given)
            detc("run", bundle, "-i", given, "-o", taken, "--device=cpu")
            got[label] = load_file(taken)
        [plan] = json.loads(detc("inspect", bundle, "--json"))["variants"][0]["targets"].values()

    ours = got["batch"]
    errors: list[Any] = [
        np.linalg.norm(ours[name] - y) / np.linalg.norm(y)
        if ours[name].shape == y.shape
        else np.inf
        for name, y in wanted.items()
    ]
    return Result(
        error=float(np.max(errors)),
        batch_keeps_bits=all(begins_with(ours[name][-1:], got["row"][name]) for name in names),
        padding_keeps_bits=all(begins_with(got["padded"][name], ours[name]) for name in names)
        if "padded" in got
        else None,
        launches=len(plan["launches"]),
    )
