"""Measures the FMA peak and the read bandwidth of the cores that this process may use."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workload.detc import execute

STEPS = 5_000_000
# Far more than any cache holds.
READ_BYTES = 512 << 20
REPEATS = 7


@dataclass(frozen=True)
class Rates:
    """In GFLOP/s and GB/s."""

    flops: float
    read: float

    def least_ms(self, flops: float, size: float) -> float:
        return max(flops / self.flops, size / self.read) / 1e6

    @staticmethod
    def median(samples: list["Rates"]) -> "Rates":
        return Rates(
            *(statistics.median(x) for x in zip(*((s.flops, s.read) for s in samples), strict=True))
        )


class Probe:
    def __init__(self, scratch: Path) -> None:
        library, source = scratch / "limits.so", Path(__file__).with_suffix(".c")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        execute(
            "the C compiler", [os.environ.get("CC", "clang-22"), *flags, source, "-o", library], 120
        )
        self.loops = ctypes.CDLL(str(library))
        self.loops.multiply_add.argtypes = [ctypes.c_void_p, ctypes.c_long]
        self.loops.multiply_add.restype = ctypes.c_double
        self.loops.read_lines.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
        self.cores = sorted(os.sched_getaffinity(0))
        self.parts = [np.full(READ_BYTES // 4 // len(self.cores), 0.5, "f4") for _ in self.cores]

    def multiply(self, part: int) -> float:
        return float(self.loops.multiply_add(self.parts[part].ctypes.data, STEPS))

    def read(self, part: int) -> float:
        self.loops.read_lines(self.parts[part].ctypes.data, self.parts[part].nbytes)
        return float(self.parts[part].nbytes)

    def rate(self, work: Callable[[int], float]) -> float:
        """The sum over the cores of each one's median, while all of them work."""

        def on_core(part: int) -> float:
            os.sched_setaffinity(0, [self.cores[part]])
            rates = []
            for _ in range(REPEATS):
                start = time.perf_counter()
                rates.append(work(part) / (time.perf_counter() - start) / 1e9)
            return statistics.median(rates)

        with ThreadPoolExecutor(len(self.cores)) as pool:
            return sum(pool.map(on_core, range(len(self.cores))))

    def measure(self) -> Rates:
        return Rates(self.rate(self.multiply), self.rate(self.read))
