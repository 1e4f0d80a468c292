"""Runs a kit on a machine with a GPU."""

import argparse
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from cli.report import Check, Report, Status, one_line
from gpu_kit import ranges, targets
from gpu_kit.device import device_profile
from gpu_kit.kit import FOLDER, INDEX, LIBRARIES, PROGRAM, Entry, Kit
from peers import PEERS
from peers.worker import Worker, load_all
from workload import tensors
from workload.case import PORTABLE, Case, merge
from workload.detc import Detc, Failure, Limits, execute, outputs
from workload.timing import DETC, Timing

# The sections that time a case under several of the compiler's settings.
SETTINGS = {
    "streams": ["--streams 1", "--streams 4"],
    "fusion": ["--streams 1", "--streams 1 --disable-pass horizontal-fusion"],
}
SECTIONS = ("checks", "ranges", "control", "conformance", "sanitizer", "benchmarks", *SETTINGS)
DEVICE = "cuda"
SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
SANITIZED_BYTES, SANITIZED_TOGETHER = 600_000, 10
# Copying a larger case's outputs back a hundred times would take most of the time there is.
LARGE_BYTES, LARGE_REPEATS = 60_000_000, 10
# The peers would take many seconds each to load a larger case.
MOST_PEER_BYTES = 1_000_000_000


def sanitized(tool: str, step: Callable[..., object]) -> tuple[Status, str]:
    """Calls `step` with the command to run detc `under`."""
    try:
        step(under=["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", "--print-limit=3"])
    except Failure as failure:
        return "skipped" if "Device not supported" in str(failure) else "failed", str(failure)
    return "passed", ""


class Session:
    def __init__(self, kit: Path, work: Path, args: argparse.Namespace) -> None:
        self.args, self.work, self.start = args, work, time.monotonic()
        self.limits = Limits(args.step_seconds, self.start + 60 * args.minutes)
        self.detc = Detc(kit / PROGRAM, self.limits, kit / LIBRARIES)
        self.report = Report()

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.start:5.1f} s] {text}\n", end="", flush=True)

    def record(self, check: Check) -> None:
        self.report.checks.append(check)
        self.say(f"{check.status} {check.section} {check.name} {one_line(check.detail)}")

    def folder(self, case: Case) -> Path:
        return self.work / re.sub(r"[^\w.-]", "_", case.name)

    def build(self, case: Case) -> Path:
        self.limits.seconds()
        folder = self.folder(case)
        case.write(folder)
        self.detc.compile(folder, self.args.target, *case.flags, *shlex.split(self.args.flags))
        return folder

    def check_bits(self, entry: Entry) -> None:
        case = entry.case
        large = sum(data.bytes for data in case.inputs.values()) > LARGE_BYTES
        repeats = min(self.args.repeat, LARGE_REPEATS) if large else self.args.repeat
        check = Check(entry.section, case.name, "passed", f"{repeats} runs", entry.parts)
        try:
            found = tensors.hashes(self.detc.run(self.build(case), DEVICE, "--repeat", repeats))
            if wrong := [name for name, want in entry.hashes.items() if found.get(name) != want]:
                raise Failure(f"not the CPU's bits in {', '.join(wrong)}: {self.explain(case)}")
        except Failure as failure:
            check.status, check.detail = "failed", str(failure)
        self.record(check)

    def check_sizes(self, entry: Entry) -> None:
        case = entry.case
        check = Check(entry.section, case.name, "passed", f"{len(case.sizes)} sizes")
        try:
            folder = self.build(case)
            for flags in ([], ["--no-cuda-graph"]):
                ranges.check(self.detc, folder, entry.golden, *flags)
        except Failure as failure:
            check.status, check.detail = "failed", str(failure)
        self.record(check)

    def explain(self, case: Case) -> str:
        """Where the GPU's outputs differ from those of this machine's CPU."""
        folder, spare = self.folder(case), self.folder(case) / "host"
        try:
            case.write(spare)
            self.detc.compile(spare, "host", *case.flags)
            self.detc("diff", self.detc.run(spare, "cpu"), outputs(folder, DEVICE))
        except Failure as failure:
            return str(failure)
        return "this machine's CPU agrees with the GPU, so try `pack --refresh`"

    def sanitize(self, cases: list[Case]) -> None:
        names = ", ".join(case.name for case in cases)
        merged = merge(f"sanitized {cases[0].name}", cases)
        try:
            folder = self.build(merged)
            checks = {tool: self.under_sanitizer(tool, folder) for tool in SANITIZER_TOOLS}
            if checks["initcheck"][0] == "failed":
                checks |= self.narrow_down_initcheck(merged)
        except Failure as failure:
            checks = {"sanitizer": ("failed", str(failure))}
        for section, (status, detail) in checks.items():
            self.record(Check(section, names, status, detail, len(cases)))

    def under_sanitizer(self, tool: str, folder: Path, *flags: str) -> tuple[Status, str]:
        return sanitized(tool, partial(self.detc.run, folder, DEVICE, *flags))

    def sanitize_sizes(self, entry: Entry) -> None:
        """Only `memcheck`, since the largest sizes are too slow for the other tools."""
        case = replace(entry.case, name=f"sanitized {entry.case.name}")

        def check(under: list[str]) -> None:
            ranges.check(self.detc, self.build(case), entry.golden, under=under)

        self.record(Check("memcheck", entry.case.name, *sanitized("memcheck", check)))

    def narrow_down_initcheck(self, case: Case) -> dict[str, tuple[Status, str]]:
        """A finding that goes with the CUDA graph's branches is about them, not about a kernel."""
        folder = self.folder(case)
        no_graph = self.under_sanitizer("initcheck", folder, "--no-cuda-graph")
        try:
            self.detc.compile(folder, self.args.target, *case.flags, "--streams", "1")
            one_stream = self.under_sanitizer("initcheck", folder)
        except Failure as failure:
            one_stream = "failed", str(failure)
        return {"initcheck again, no CUDA graph": no_graph, "initcheck again, 1 stream": one_stream}

    def sanitizer_steps(self, entries: list[Entry]) -> list[Callable[[], None]]:
        if not shutil.which("compute-sanitizer"):
            self.record(Check("sanitizer", "all", "skipped", "compute-sanitizer is not on PATH"))
            return []
        cases = [entry.case for entry in entries if entry.section == "checks"]
        small = [c for c in cases if c.bytes <= SANITIZED_BYTES and "dims" not in c.graph]
        alike: dict[tuple[str, ...], list[Case]] = {}
        for case in small:
            alike.setdefault(tuple(case.flags), []).append(case)
        steps: list[Callable[[], None]] = [
            partial(self.sanitize, group[i : i + SANITIZED_TOGETHER])
            for group in alike.values()
            for i in range(0, len(group), SANITIZED_TOGETHER)
        ]
        return steps + [partial(self.sanitize_sizes, entry) for entry in entries if entry.golden]

    def time_detc(self, case: Case) -> Timing:
        folder = self.folder(case)
        timing = Timing(case.name, case.bytes_moved(outputs(folder, DEVICE)))
        try:
            flags = ["--seconds", 0.2, *(["--per-kernel"] if self.args.kernels else [])]
            timing.bench = self.detc.bench(folder, DEVICE, *flags)
            timing.ms[DETC] = timing.bench["median_ms"]
        except Failure as failure:
            self.record(Check("timing", case.name, "failed", str(failure)))
        self.say(f"{case.name} {timing.ms}")
        return timing

    def benchmark(self, cases: list[Case], workers: list[Worker]) -> None:
        """One process at a time, and detc's turn first, in case time runs out."""
        cases = [case for case in cases if outputs(self.folder(case), DEVICE).exists()]
        timings = self.report.timings
        for worker in workers:
            worker.wait_until_started()
        for case in cases:
            timings.append(self.time_detc(case))
        self.report.write(self.args.output)
        shared = [(c, t) for c, t in zip(cases, timings, strict=True) if c.bytes <= MOST_PEER_BYTES]
        load_all(workers, [self.folder(case) for case, _ in shared])
        for worker in workers:
            for case, timing in shared:
                worker.measure(self.folder(case), timing)
            self.say(f"timed {worker.name} {worker.version}")
            self.report.facts[worker.name] = worker.version
            worker.stop()
        if rate := targets.copy_rate(timings):
            self.report.facts["copy, GB/s"] = f"{rate / 1e6:.1f}"

    def time_settings(self, case: Case, settings: list[str]) -> None:
        folder, times = self.folder(case), self.report.settings.setdefault(case.name, {})
        try:
            for setting in settings:
                self.detc.compile(folder, self.args.target, *case.flags, *setting.split())
                for how, flags in {"graph": [], "no graph": ["--no-cuda-graph"]}.items():
                    timing = self.detc.bench(folder, DEVICE, "--seconds", 0.2, *flags)
                    times[f"{setting}, {how}"] = timing["median_ms"]
        except Failure as failure:
            self.record(Check("timing", case.name, "failed", str(failure)))
        self.say(f"{case.name} {times}")

    def describe_machine(self) -> None:
        facts, query = self.report.facts, "--query-gpu=name,driver_version,compute_cap"
        try:
            facts["GPU"] = execute("nvidia-smi", ["nvidia-smi", query, "--format=csv,noheader"], 20)
        except (Failure, OSError):
            facts["GPU"] = "none found by nvidia-smi"
        facts["GPU"] = one_line(facts["GPU"])
        facts["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
        facts["compiler"] = f"{self.detc('--version').strip()}, for {self.args.target}"
        self.say(str(facts))

    def for_this_gpu(self, entries: list[Entry]) -> list[Entry]:
        """Without the cases of another GPU's profile."""
        profile = self.args.profile or device_profile()
        self.report.facts["tensor-core profile"] = profile or "none"
        if not profile and any(entry.case.profile != PORTABLE for entry in entries):
            self.record(Check("profiles", "all", "skipped", "no profile has this GPU's arithmetic"))
        return [entry for entry in entries if entry.case.profile in (PORTABLE, profile)]

    def run(self, kit: Kit) -> None:
        args = self.args
        entries = [entry for entry in kit.entries if re.search(args.only, entry.case.name)]
        self.describe_machine()
        entries = self.for_this_gpu(entries)
        chosen = [entry for entry in entries if entry.section in args.sections]
        timed = [entry.case for entry in chosen if entry.section == "benchmarks"]
        for name, why in kit.passed_over.items():
            self.report.checks.append(Check("packing", name, "skipped", why))
        # The largest go first, so that no core is left with one at the end.
        chosen.sort(key=lambda entry: -entry.case.bytes)
        steps: list[Callable[[], None]] = [
            partial(self.check_sizes if entry.golden else self.check_bits, entry)
            for entry in chosen
        ]
        if "sanitizer" in args.sections:
            steps += self.sanitizer_steps(entries)
        if not steps:
            raise Failure("no case of the kit is selected")
        with ExitStack() as stack:
            peers = [name for name in PEERS if name in args.peers] if timed else []
            workers = [stack.enter_context(Worker(name, DEVICE, self.limits)) for name in peers]
            with ThreadPoolExecutor(args.jobs) as pool:
                list(pool.map(lambda step: step(), steps))
            self.benchmark(timed, workers)
        for entry in chosen:
            if entry.section in SETTINGS:
                self.time_settings(entry.case, SETTINGS[entry.section])


def unpack(kit: Path, scratch: Path) -> Path:
    if kit.is_file():
        execute("tar", ["tar", "-xzf", kit, "-C", scratch], 120)
        kit = scratch / FOLDER
    if not (kit / INDEX).exists():
        raise Failure(f"{kit} is not a kit: make one with `gpu-check pack`")
    return kit.resolve()


def run(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        kit = unpack(args.kit, Path(scratch))
        session = Session(kit, args.keep or Path(scratch) / "work", args)
        report = session.report
        try:
            session.run(Kit.read(kit))
        finally:
            report.checks.sort(key=lambda check: (check.section, check.name))
            if "benchmarks" in args.sections:
                report.targets = targets.judge(report.timings)
            report.facts["seconds"] = f"{time.monotonic() - session.start:.0f}"
            report.write(args.output)
    print(f"\n{report.markdown()}\nThe whole report is in {args.output}.")
    return 1 if report.failed else 0
