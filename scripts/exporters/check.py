"""Checks one exported model: its distance from ONNX Runtime, and its bits at several sizes."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from safetensors.numpy import load_file, save_file

from workload.detc import Detc, Failure
from workload.tensors import Array

TOLERANCE = 1e-4
VOCABULARY = 50
PADDED = 37  # More than the lanes of a sum.

Sizes = dict[str, int]
Tensors = dict[str, Array]

USUAL: Sizes = {"batch": 3, "seq": 6, "past": 5, "height": 32, "width": 32}
OTHERS: dict[str, Sizes] = {
    "prompt": {"batch": 2, "seq": 9, "past": 0, "height": 45, "width": 17},
    "step": {"batch": 1, "seq": 1, "past": 33, "height": 7, "width": 1},
}
RANGES = {
    "batch": "1..4",
    "seq": "1..64",
    "past": "0..63",
    "total": "1..64",
    "height": "1..256",
    "width": "1..256",
}


@dataclass(frozen=True)
class Result:
    error: float  # The largest of any output, in relative norm.
    batch_keeps_bits: bool
    padding_keeps_bits: bool | None  # None for a model of images.
    ranges_keep_bits: bool
    import_keeps_bits: bool
    launches: int

    @property
    def passed(self) -> bool:
        bits = self.batch_keeps_bits and self.padding_keeps_bits is not False
        return bits and self.ranges_keep_bits and self.import_keeps_bits and self.error <= TOLERANCE


def random_inputs(declared: list[Any], sizes: Sizes) -> Tensors:
    """A batch whose first row ends in padding, if it is long enough."""
    random, inputs = np.random.default_rng(1), dict[str, Array]()
    sizes = sizes | {"total": sizes["past"] + sizes["seq"]}
    for x in declared:
        shape = [sizes.get(size, size) for size in x.shape]
        if x.name == "input_ids":
            inputs[x.name] = random.integers(VOCABULARY, size=shape)
        elif x.name == "position_ids":
            inputs[x.name] = np.arange(shape[1]) + np.arange(shape[0])[:, None]
        elif x.name == "attention_mask":
            inputs[x.name] = np.ones(shape, np.int64)
            inputs[x.name][0, max(shape[1] - 2, 1) :] = 0
        else:
            inputs[x.name] = random.standard_normal(shape, np.float32)
    return inputs


def padded(inputs: Tensors) -> Tensors:
    more = [(0, 0), (0, PADDED - USUAL["seq"])]
    return {name: np.pad(x, more) if x.ndim == 2 else x for name, x in inputs.items()}


def sizes_of(declared: list[Any], inputs: Tensors) -> Sizes:
    return {
        name: size
        for x in declared
        for name, size in zip(x.shape, inputs[x.name].shape, strict=True)
        if isinstance(name, str)
    }


def variant(sizes: Sizes) -> str:
    return "--variant=" + ",".join(f"{name}={size}" for name, size in sizes.items())


def begins_with(whole: Array, part: Array) -> bool:
    return whole[tuple(map(slice, part.shape))].tobytes() == part.tobytes()


def same_bits(first: Tensors, second: Tensors) -> bool:
    def bits(tensors: Tensors) -> dict[str, tuple[Any, bytes]]:
        return {name: (x.shape, x.tobytes()) for name, x in tensors.items()}

    return bits(first) == bits(second)


def outputs_of(detc: Detc, command: str, subject: Path, feed: Tensors, *flags: str) -> Tensors:
    with tempfile.TemporaryDirectory() as scratch:
        given, taken = Path(scratch, "i.safetensors"), Path(scratch, "o.safetensors")
        save_file(feed, given)
        detc(command, subject, "-i", given, "-o", taken, *flags)
        return load_file(taken)


def relative_error(got: Array, wanted: Array) -> float:
    """Infinite if the shapes differ."""
    if got.shape != wanted.shape:
        return np.inf
    if np.array_equal(got, wanted):
        return 0
    return float(np.nan_to_num(np.linalg.norm(got - wanted) / np.linalg.norm(wanted), nan=np.inf))


def peer_for(model: Path | str) -> Callable[[Tensors], Tensors]:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [y.name for y in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(None, feed), strict=True))


def check_feeds(model: Path, detc: Detc, feeds: list[Tensors], flags: list[str]) -> float:
    """The largest error of one bundle on all feeds. It must have the bits of the interpreter, which
    reads both the model and its imported graph."""
    peer, errors = peer_for(model), []
    with tempfile.TemporaryDirectory() as scratch:
        bundle, graph = Path(scratch, "bundle"), Path(scratch, "g.json")
        detc("compile", model, "-o", bundle, "--target=host", *flags)
        detc("import", model, "-o", graph)
        for number, feed in enumerate(feeds):
            got = outputs_of(detc, "run", bundle, feed, "--device=cpu")
            errors += [relative_error(got[name], y) for name, y in peer(feed).items()]
            for source in (model, graph):
                if not same_bits(got, outputs_of(detc, "eval", source, feed)):
                    raise Failure(f"on input {number}, {source.name} has other bits when evaluated")
    return max(errors)


def check(model: Path, detc: Detc, side: int = 32, gpu_target: str = "") -> Result:
    """`side` is that of an image. With a `gpu_target`, the ranged bundle runs on CUDA too."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    declared, names = session.get_inputs(), [y.name for y in session.get_outputs()]
    inputs = random_inputs(declared, USUAL | {"height": side, "width": side})
    wanted = dict(zip(names, session.run(None, inputs), strict=True))
    feeds = {"batch": inputs, "row": {name: x[-1:] for name, x in inputs.items()}}
    if "input_ids" in inputs:
        feeds["padded"] = padded(inputs)
    others = {label: random_inputs(declared, sizes) for label, sizes in OTHERS.items()}

    with tempfile.TemporaryDirectory() as scratch:
        listed, ranged, graph = (Path(scratch, name) for name in ("listed", "ranged", "g.json"))
        variants = [variant(sizes_of(declared, feed)) for feed in feeds.values()]
        detc("compile", model, "-o", listed, "--target=host", *variants)
        got = {
            k: outputs_of(detc, "run", listed, feed, "--device=cpu") for k, feed in feeds.items()
        }
        [plan] = json.loads(detc("inspect", listed, "--json"))["variants"][0]["targets"].values()

        # The reference interpreter gives the bits of a static compile, and sooner.
        got |= {label: outputs_of(detc, "eval", model, feed) for label, feed in others.items()}
        ranges = [f"--dim={name}={RANGES[name]}" for name in sizes_of(declared, inputs)]
        targets = [f"--target={target}" for target in ("host", gpu_target) if target]
        detc("compile", model, "-o", ranged, *targets, *ranges)
        runs = [(label, feed, "cpu") for label, feed in (feeds | others).items()]
        runs += [(label, feed, "cuda") for label, feed in others.items() if gpu_target]
        ranges_keep_bits = all(
            same_bits(outputs_of(detc, "run", ranged, feed, f"--device={device}"), got[label])
            for label, feed, device in runs
        )
        detc("import", model, "-o", graph)
        import_keeps_bits = all(
            same_bits(outputs_of(detc, "eval", graph, feed), got[label])
            for label, feed in others.items()
        )

    ours = got["batch"]
    return Result(
        error=max(relative_error(ours[name], y) for name, y in wanted.items()),
        batch_keeps_bits=all(begins_with(ours[name][-1:], got["row"][name]) for name in names),
        padding_keeps_bits=all(begins_with(got["padded"][name], ours[name]) for name in names)
        if "padded" in got
        else None,
        ranges_keep_bits=ranges_keep_bits,
        import_keeps_bits=import_keeps_bits,
        launches=len(plan["launches"]),
    )
