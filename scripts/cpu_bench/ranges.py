"""What ranges cost: one bundle of MiniLM for all sizes, beside static compiles at a few."""

import argparse
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from cli.report import table
from peers import minilm_export
from workload import ROOT, tensors
from workload.case import INPUTS
from workload.detc import BUNDLE, Detc, Failure
from workload.tensors import Array

sys.path.append(str(ROOT / "samples" / "minilm"))
import embed

RANGES = ("1..32", "1..512")
SIZES = ((1, 7), (1, 37), (5, 128), (1, 500))
# The most that the ranged bundle may take, over a static one.
RUN_TARGET, COMPILE_TARGET = 1.15, 4


@dataclass(frozen=True)
class Source:
    name: str
    fetch: Callable[[Path], object]
    dims: tuple[str, str]
    inputs: Callable[[Array], dict[str, Array]]


SOURCES = [
    Source("ranges/json", embed.fetch, ("batch", "seq"), lambda ids: embed.inputs_of(ids.tolist())),
    Source(
        "ranges/onnx",
        lambda _: minilm_export.fetch(),
        ("batch_size", "sequence_length"),
        minilm_export.feed,
    ),
]


def judged(times: list[float], static_times: list[float], target: float) -> list[str]:
    """A ratio is the median over pairs of turns, which ran one after the other."""
    ratio = statistics.median(a / b for a, b in zip(times, static_times, strict=True))
    medians = (f"{statistics.median(each):.4g}" for each in (static_times, times))
    return [*medians, f"{ratio:.2f}" + ("" if ratio <= target else ", missed")]


def compare(source: Source, folder: Path, detc: Detc, args: argparse.Namespace) -> list[list[str]]:
    model, ranged, static = source.fetch(folder), folder / "ranged", folder / "static"
    for place in (ranged, static):
        place.mkdir()

    def seconds_to_compile(place: Path, sizes: tuple[object, object]) -> float:
        dims = [f"--dim={name}={size}" for name, size in zip(source.dims, sizes, strict=True)]
        start = time.perf_counter()
        detc("compile", model, "-o", place / BUNDLE, "--target", args.target, *dims)
        return time.perf_counter() - start

    rows = []
    for sizes in SIZES:
        name = f"{source.name}/{sizes[0]}x{sizes[1]}"
        seconds = defaultdict(list)
        for place, dims in [(static, sizes), (ranged, RANGES)] * args.rounds:
            seconds[place].append(seconds_to_compile(place, dims))
        inputs = source.inputs(np.random.default_rng(1).integers(1000, 30000, sizes))
        for place in (ranged, static):
            save_file(inputs, place / INPUTS)
        if tensors.hashes(detc.run(ranged, "cpu")) != tensors.hashes(detc.run(static, "cpu")):
            raise Failure(f"{name}: the ranged bundle's bits are not the static one's")
        ms = defaultdict(list)
        for place in [static, ranged] * args.rounds:
            timing = detc.bench(place, "cpu", "--threads", args.threads, "--seconds", 0.5)
            ms[place].append(timing["median_ms"])
        running = judged(ms[ranged], ms[static], RUN_TARGET)
        rows.append([name, *running, *judged(seconds[ranged], seconds[static], COMPILE_TARGET)])
        print(*rows[-1], flush=True)
    return rows


def summary(detc: Detc, args: argparse.Namespace) -> str:
    rows = []
    for source in (source for source in SOURCES if args.only.search(source.name)):
        with tempfile.TemporaryDirectory() as folder:
            rows += compare(source, Path(folder), detc, args)
    if not rows:
        raise Failure(f"no case's name matches {args.only.pattern}")
    runs = ["static, ms", "ranged, ms", f"ratio, at most {RUN_TARGET}"]
    compiles = ["static compile, s", "ranged compile, s", f"ratio, at most {COMPILE_TARGET}"]
    return table(["case", *runs, *compiles], rows) + "\n"
