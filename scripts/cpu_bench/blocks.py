"""The block dot beside its limits: the read bandwidth with one row, and the f32 dot with many."""

import argparse
import itertools
import math
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cli.report import table
from cpu_bench.limits import Probe
from detc.graph import Graph
from workload import tensors
from workload.case import GRAPH, INPUTS
from workload.detc import Detc, Failure
from workload.tensors import Data

# A graph's layers go from the first size to the second, and back.
SHAPES = ((384, 1536), (896, 4864), (2048, 2051), (4096, 14336))
# Several times what a cache holds.
STREAMED_BYTES = 192 << 20
MANY_ROWS, ROWS = 256, "1..512"


@dataclass(frozen=True)
class Format:
    name: str
    bits: int
    block: int = 32
    has_offsets: bool = False
    # The targets: a share of the bandwidth, and speeds over f32 with VNNI or sdot and without.
    share: float = 0
    speeds: tuple[float, float] = (0, 0)

    def bytes(self, k: int, n: int) -> int:
        return n * (k * self.bits // 8 + math.ceil(k / self.block) * 2 * (1 + self.has_offsets))


FORMATS = (
    Format("q8_0", 8, share=0.8, speeds=(2, 0.8)),
    Format("q4_0", 4, share=0.6, speeds=(2, 1.3)),
    Format("q5_1", 5, has_offsets=True),
    Format("6bit_by_16", 6, block=16),
)


def write_layers(folder: Path, form: Format | None, shape: tuple[int, int], pairs: int) -> None:
    """With f32 weights if there is no format. Values keep their size from layer to layer."""
    folder.mkdir()
    graph, random = Graph(), np.random.default_rng(1)

    def constant(values: tensors.Array) -> str:
        name = f"w{len(graph.constants)}"
        np.save(folder / f"{name}.npy", values)
        return graph.constant(name, file=f"{name}.npy")

    x = graph.input("x", "f32", ["rows", shape[0]])
    for number, (k, n) in enumerate([shape, shape[::-1]] * pairs):
        unit = math.sqrt(3 / k)
        if form is None:
            weight = (random.random((k, n), "f4") * 2 - 1) * np.float32(unit)
            x = graph.node(f"y{number}", "matmul", x, constant(weight))
            continue
        half = 1 << (form.bits - 1)
        scales = random.uniform(0.9, 1.1, (n, math.ceil(k / form.block))) * unit / half
        weights = [random.integers(-half, half, (n, k), "i1"), scales.astype("f2")]
        weights += [(scales / 2).astype("f2")] * form.has_offsets
        x = graph.node(f"y{number}", "block_dot", x, *map(constant, weights), block=form.block)
    graph.output(x)
    (folder / GRAPH).write_text(graph.as_text(), encoding="utf-8")


class Bench:
    def __init__(self, detc: Detc, args: argparse.Namespace, probe: Probe) -> None:
        self.detc, self.args, self.probe = detc, args, probe

    def compile(self, folder: Path, depth: int, rows: int, dim: object) -> None:
        tensors.save(folder / INPUTS, {"x": Data("f32", [rows, depth])})
        self.detc.compile(folder, self.args.target, f"--dim=rows={dim}")

    def ms(self, folder: Path, *flags: str) -> float:
        timing = self.detc.bench(
            folder, "cpu", "--threads", self.args.threads, "--seconds", 0.3, *flags
        )
        return float(timing["median_ms"])

    def one_row(self, folder: Path, form: Format, shape: tuple[int, int]) -> Iterator[list[str]]:
        each = form.bytes(*shape) + form.bytes(*shape[::-1])
        pairs = math.ceil(STREAMED_BYTES / each)
        write_layers(folder / "blocks", form, shape, pairs)
        self.compile(folder / "blocks", shape[0], 1, ROWS)
        for isa, _ in self.instruction_sets(folder / "blocks"):
            turns = [
                (self.ms(folder / "blocks", "--cpu-isa", isa), self.probe.rate(self.probe.read))
                for _ in range(self.args.rounds)
            ]
            yield judged(isa, [(ms, pairs * each / rate / 1e6) for ms, rate in turns], form.share)

    def many_rows(self, folder: Path, form: Format, shape: tuple[int, int]) -> Iterator[list[str]]:
        blocks, floats = folder / "blocks", folder / "floats"
        for place, weights, dim in ((blocks, form, ROWS), (floats, None, MANY_ROWS)):
            write_layers(place, weights, shape, 1)
            self.compile(place, shape[0], MANY_ROWS, dim)
        for isa, is_plain in self.instruction_sets(blocks):
            turns = [
                (self.ms(blocks, "--cpu-isa", isa), self.ms(floats))
                for _ in range(self.args.rounds)
            ]
            yield judged(isa, turns, form.speeds[is_plain])

    def instruction_sets(self, folder: Path) -> list[tuple[str, bool]]:
        """The target with its extension, if this CPU has that, and then the plain one."""
        timing = self.detc.bench(folder, "cpu", "--seconds", 0.01)
        plain, extension = timing["target"], timing.get("extension")
        return [(f"{plain}+{extension}", False)] * bool(extension) + [(plain, True)]


def judged(isa: str, turns: list[tuple[float, float]], target: float) -> list[str]:
    """Each turn has the block dot's time and its limit's, taken one after the other."""
    ratio = statistics.median(limit / ms for ms, limit in turns)
    medians = (f"{statistics.median(each):.4g}" for each in zip(*turns, strict=True))
    verdict = f"{target:g}" + ("" if ratio >= target else ", missed") if target else ""
    return [isa, *medians, f"{ratio:.2f}", verdict]


def summary(detc: Detc, args: argparse.Namespace) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(detc, args, Probe(Path(scratch)))
        ways = ((1, bench.one_row), (MANY_ROWS, bench.many_rows))
        for (count, measure), form, shape in itertools.product(ways, FORMATS, SHAPES):
            name = f"blocks/{form.name}/{count}x{shape[0]}x{shape[1]}"
            if not args.only.search(name):
                continue
            with tempfile.TemporaryDirectory() as folder:
                for row in measure(Path(folder), form, shape):
                    rows.append([name, *row])
                    print(*rows[-1], flush=True)
    if not rows:
        raise Failure(f"no case's name matches {args.only.pattern}")
    header = ["case", "code", "ms", "bandwidth or f32, ms", "speed", "target"]
    return table(header, rows) + "\n"
