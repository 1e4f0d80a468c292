"""The speeds that detc aims for on a GPU, and whether a run's timings meet them."""

import re
from dataclasses import dataclass

from cases.benchmarks import COPY
from cli.report import Verdict
from workload.timing import DETC, Timing

# PyTorch's products are cuBLAS's too, and CuPy has no bf16.
CUBLAS, PYTORCH = ("cublas", "pytorch"), ("pytorch", "pytorch-graph")
HALF = r"/bf16/sm\d+"
CUBE = "4096x4096x4096"
MEMORY_BOUND = "add|cast|concat|cumsum|exp|gelu|layer_norm|pad|pool|softmax|std|sum|transpose"
# A smaller case measures the L2 cache.
UNCACHED_BYTES = 100_000_000


@dataclass(frozen=True)
class Target:
    name: str
    cases: str  # A pattern for their whole names.
    peers: tuple[str, ...]  # With none, the rival is a copy of as many bytes.
    least: float
    own_case: str = ""  # If given, the rival is detc itself on this case.


TARGETS = [
    Target("f32 GEMM, 0.9 of cuBLAS", r"matmul/[\dx]+", CUBLAS, 0.9),
    Target("bf16 GEMM, 0.6 of cuBLAS", rf"matmul/[\dx]+{HALF}", CUBLAS, 0.6),
    Target(
        "quantised GEMM, 5 times f32", f"(byte|block)-dot/(.*/)?{CUBE}", (), 5, f"matmul/{CUBE}"
    ),
    Target("memory-bound, 85% of copy", f"({MEMORY_BOUND})/.*", (), 0.85),
    Target("MiniLM in f32, ahead of PyTorch", "minilm(?!.*/(b?f16|sm)).*", PYTORCH, 1),
    Target("MiniLM in bf16, ahead of PyTorch", f"minilm.*{HALF}", PYTORCH, 1),
    Target("GPT-2 step in f32, ahead of PyTorch", "gpt2(?!.*/(b?f16|sm)).*", PYTORCH, 1),
    Target("GPT-2 step in bf16, ahead of PyTorch", f"gpt2.*{HALF}", PYTORCH, 1),
]


def copy_rate(timings: list[Timing]) -> float | None:
    """Bytes a millisecond, by the faster of detc's copy and the driver's, which PyTorch calls."""
    for timing in timings:
        if timing.name == COPY.name and (ms := timing.best([DETC, "pytorch"])):
            return timing.bytes / ms
    return None


def rival_ms(target: Target, timing: Timing, timings: list[Timing]) -> float | None:
    if target.own_case:
        return next(
            (other.best([DETC]) for other in timings if other.name == target.own_case), None
        )
    if target.peers:
        return timing.best(target.peers)
    rate = copy_rate(timings)
    return rate and timing.bytes / rate


def verdict(target: Target, timing: Timing, timings: list[Timing]) -> Verdict:
    ours = timing.best([DETC])
    theirs = rival_ms(target, timing, timings)
    if not (ours and theirs):
        return Verdict(target.name, timing.name, "not measured")
    speed = theirs / ours
    return Verdict(target.name, timing.name, "met" if speed >= target.least else "missed", speed)


def judge(timings: list[Timing]) -> list[Verdict]:
    """A verdict for each timed case of each target, and one for a target that has none."""
    verdicts = []
    for target in TARGETS:
        named = [timing for timing in timings if re.fullmatch(target.cases, timing.name)]
        is_copy = not (target.peers or target.own_case)
        cases = [timing for timing in named if not is_copy or timing.bytes >= UNCACHED_BYTES]
        verdicts += [verdict(target, timing, timings) for timing in cases or [Timing("")]]
    return verdicts
