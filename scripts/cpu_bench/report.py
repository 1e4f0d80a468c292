"""The CPU benchmark's results against its targets, as a table and as a chart."""

import math
import statistics
from dataclasses import dataclass
from html import escape

from cli.report import table
from cpu_bench.limits import Rates
from peers import peers_on
from workload.timing import DETC, Timing

# The speed over the best peer that detc aims for, by how a case's name starts.
KERNEL_TARGETS = {
    "matmul/1024x1024x1024": 1.0,
    "matmul/128x768x3072": 1.0,
    "matmul/1x4096x4096": 1.0,
    "layer_norm/4096x1024": 1.2,
    "softmax/4096x1024": 1.2,
    "gelu/16M": 1.5,
    "exp/16M": 1.1,
    "scatter-add/": 1.2,
    "std/52M/axis0": 2.5,
    "std/52M/axis1": 4,
    "cumsum/16M": 3,
    "argsort/1M": 6,
    "rng_normal/16M": 4,
}
MODEL_TARGETS = {
    "minilm": 1.2,
    "resnet": 1.0,
    "gpt2": 1.2,
    "stream/": 1.0,
    "int8/": 1.0,
    "4bit/": 1.2,
}


def target_in(targets: dict[str, float], name: str) -> float | None:
    return next((least for start, least in targets.items() if name.startswith(start)), None)


@dataclass(frozen=True)
class Result:
    timing: Timing
    flops: float
    limits: Rates  # Measured between the case's turns.

    @property
    def speed(self) -> float | None:
        # OpenVINO rounds a 4-bit model's activations to bytes, whatever the model asks for.
        rivals = ["onnxruntime"] if self.timing.name.startswith("4bit/") else peers_on("cpu")
        best = self.timing.best(rivals)
        return best and best / self.timing.ms[DETC]

    @property
    def target(self) -> float | None:
        return target_in(KERNEL_TARGETS | MODEL_TARGETS, self.timing.name)

    @property
    def share(self) -> str:
        """Of the limit that binds. Writes count as reads, and a cache can pass the bandwidth."""
        least = self.limits.least_ms(self.flops, self.timing.bytes)
        kind = "FMA" if least == self.limits.least_ms(self.flops, 0) else "read"
        return f"{least / self.timing.ms[DETC]:.0%} {kind}" if least else ""


def summary(results: list[Result]) -> str:
    contenders = [DETC, *peers_on("cpu")]
    rows = [
        [
            r.timing.name,
            *(f"{r.timing.ms[who]:.4g}" if who in r.timing.ms else "" for who in contenders),
            f"{r.speed:.2f}" if r.speed else "",
            f"{r.target:g}" + ("" if (r.speed or 0) >= r.target else ", missed")
            if r.target
            else "",
            r.share,
        ]
        for r in results
    ]
    limits = Rates.median([r.limits for r in results])
    lines = [
        table(["case", *contenders, "speed / best", "target", "share of limit"], rows),
        f"\nLimits: {limits.flops:.0f} GFLOP/s, {limits.read:.1f} GB/s read.",
    ]
    speeds = [r.speed for r in results if r.speed and target_in(KERNEL_TARGETS, r.timing.name)]
    if speeds:
        lines.append(
            f"Geometric mean over {len(speeds)} kernel cases with targets: "
            f"{statistics.geometric_mean(speeds):.2f}. Lowest: {min(speeds):.2f}."
        )
    return "\n".join(lines) + "\n"


def chart(results: list[Result]) -> str:
    """An SVG with a bar for each case that has a target, on a logarithmic scale."""
    bars = [(r.timing.name, r.speed, r.target) for r in results if r.speed and r.target]
    origin, octave, pitch, top = 290, 90, 22, 44
    octaves = math.ceil(math.log2(max([2, *(max(speed, target) for _, speed, target in bars)])))
    bottom = top + pitch * len(bars)

    def x(speed: float) -> float:
        return round(origin + octave * math.log2(max(speed, 0.5)), 1)

    def text(left: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{left}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [text(10, 20, "Speed over the fastest peer. A tick marks the target.")]
    for speed in (2**i for i in range(octaves + 1)):
        parts.append(f'<path d="M{x(speed)} {top - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(text(x(speed), bottom + 16, f"{speed}x", "middle"))
    for row, (name, speed, target) in enumerate(bars):
        y, colour = top + pitch * row, "#2a7ab0" if speed >= target else "#d98324"
        parts += [
            text(10, y + 12, name),
            f'<path d="M{origin} {y + 8}H{x(speed)}" stroke="{colour}" stroke-width="14"/>',
            f'<path d="M{x(target)} {y - 1}v18" stroke="#222" stroke-width="2"/>',
            text(x(max(speed, target)) + 6, y + 12, f"{speed:.2f}"),
        ]
    size = f'width="{x(2**octaves) + 50}" height="{bottom + 26}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
