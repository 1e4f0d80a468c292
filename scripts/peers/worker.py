"""Keeps each peer in a process of its own, so that its crash or hang costs one result."""

import importlib
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Self

import numpy as np

from peers import PEERS
from peers.library import BaseLibrary, Call, Problem
from workload import tensors
from workload.detc import Failure, Limits, outputs
from workload.timing import Timing

# As a share of the largest magnitude. A peer's own order of addition moves a long sum this far.
TOLERANCE = 1e-3
# In half precision a peer also rounds at other places, and the quantiles of two samples differ.
LOOSE_TOLERANCE = 5e-2
GPU_TIMING_SECONDS = 10
# Longer than any of the peers' idle threads spin.
QUIET_SECONDS = 0.25
# The peers allocate their results on each call: spare them the page faults.
KEEP_BUFFERS = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
}
ENVIRONMENT = {
    "NVIDIA_TF32_OVERRIDE": "0",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


class Server:
    """The peer's side."""

    def __init__(self, name: str, device: str) -> None:
        peer, self.device = PEERS[name], device
        os.environ.update(ENVIRONMENT, JAX_PLATFORMS=device)
        module = importlib.import_module(f"peers.{peer.module}")
        self.library: BaseLibrary = module.Library(peer, device)
        if self.library.on_gpu:  # Loading CUDA's libraries must not count against the first case.
            self.library.seconds(self.library.blocker)
        self.loaded: dict[Path, dict[str, Call]] = {}

    def version(self) -> str:
        return self.library.version

    def load(self, folder: Path) -> None:
        if folder not in self.loaded:
            problem = Problem.read(folder)
            sits_out = (problem.half and not self.library.takes_halves) or (
                (problem.is_stream or problem.is_onnx) and not self.library.reads_onnx
            )
            self.loaded[folder] = {} if sits_out else self.library.load(problem)

    def forget(self, folder: Path) -> None:
        self.loaded.pop(folder, None)

    def measure(self, folder: Path) -> dict[str, float]:
        problem, times = Problem.read(folder), {}
        for way, call in self.loaded[folder].items():
            want = tensors.load(outputs(folder, self.device), widen=True)[
                problem.graph["outputs"][0]
            ]
            result = call()
            got = self.library.to_numpy(result[0] if isinstance(result, tuple) else result, problem)
            if "rng_normal" in problem.ops():  # Each library has a generator of its own.
                got, want = (np.quantile(x, np.linspace(0.05, 0.95, 9)) for x in (got, want))
            times[way] = self.library.median_ms(call, problem.is_model)
            loose = problem.half or "rng_normal" in problem.ops()
            tolerance = problem.graph.get("tolerance") or (LOOSE_TOLERANCE if loose else TOLERANCE)
            if error := disagreement(got, want, tolerance):
                raise Failure(f"took {times[way]:.4g} ms, but is {error:.3g} away from detc")
        return times


def disagreement(got: tensors.Array, want: tensors.Array, tolerance: float) -> float:
    """The largest difference, or 0 if it is within the tolerance."""
    slack = tolerance * np.abs(want).max() if want.dtype.kind == "f" else 0
    error = np.abs(got.reshape(want.shape) - want).max()
    return 0 if error <= slack else float(error)


def serve(pipe: Connection, name: str, device: str) -> None:
    """Answers each (method, arguments) with (result, error)."""
    server, broken = None, ""
    try:
        server = Server(name, device)
    except Exception as error:
        broken = f"cannot start: {error!r}"
    while True:
        method, arguments = pipe.recv()
        try:
            pipe.send((getattr(server, method)(*arguments), "") if server else (None, broken))
        except Exception as error:
            pipe.send((None, f"{type(error).__name__}: {error}"))


class Worker:
    """The caller's side. A process that hangs or dies is replaced for the next case."""

    def __init__(self, name: str, device: str, limits: Limits) -> None:
        self.name, self.device, self.limits = name, device, limits
        self.version = "unknown version"
        self.failures: dict[Path, str] = {}
        self.process: BaseProcess | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.name, self.device))
        self.process.start()
        theirs.close()

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None

    def ask(self, method: str, *arguments: object, limit: float | None = None) -> Any:
        seconds = min(self.limits.seconds(), limit or self.limits.step_seconds)
        if not self.process:
            self.start()
        try:
            self.pipe.send((method, arguments))
            if not self.pipe.poll(seconds):
                self.stop()
                raise Failure(f"{method} did not finish in {seconds:.0f} s")
            result, error = self.pipe.recv()
        except (EOFError, OSError):
            self.stop()
            raise Failure(f"its process died in {method}") from None
        if error:
            raise Failure(error)
        return result

    def wait_until_started(self) -> None:
        try:
            self.version = self.ask("version")
        except Failure as failure:
            self.version = str(failure)

    def load(self, folder: Path) -> bool:
        try:
            if folder not in self.failures:
                self.ask("load", folder)
        except Failure as failure:
            self.failures[folder] = str(failure)
        return folder not in self.failures

    def forget(self, folder: Path) -> None:
        with suppress(Failure):
            self.ask("forget", folder)

    def measure(self, folder: Path, timing: Timing) -> None:
        """Enters the time of the peer's fastest way, or a note on why it has none."""
        limit = GPU_TIMING_SECONDS if self.device == "cuda" else None
        try:
            if self.load(folder) and (times := self.ask("measure", folder, limit=limit)):
                timing.ms[self.name] = min(times.values())
                if len(times) > 1:
                    ways = (f"{way} {ms:.4g}" for way, ms in times.items())
                    timing.notes[self.name] = ", ".join(ways)
        except Failure as failure:
            self.failures[folder] = str(failure)
        if folder in self.failures:
            timing.notes[self.name] = self.failures[folder]


def load_all(workers: list[Worker], folders: list[Path]) -> None:
    """Lets the peers compile side by side, before anything is timed."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: [worker.load(folder) for folder in folders], workers))
