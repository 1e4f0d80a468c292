"""What loops and found sizes cost: compiles, and runs beside the peers that read ONNX."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cli.report import one_line, table
from cpu_bench.loop_models import lstm, piper, suppression, tiny_scan, tiny_while
from peers.onnx_models import Model
from peers.worker import KEEP_BUFFERS, QUIET_SECONDS, Worker, load_all
from workload import tensors
from workload.case import MODEL
from workload.detc import BUNDLE, Detc, Failure, Limits
from workload.timing import DETC, Timing

BASELINE, PEERS = "baseline", ("onnxruntime", "openvino")
Cases = dict[str, Callable[[], Model]]

COMPILES: Cases = {
    **{f"compile/lstm/{n}": partial(lstm, 128, 1, n) for n in (10, 100, 1000)},
    "compile/lstm/1..1000": partial(lstm, 128, 1, 1000, ranged=True),
}
RUNS: Cases = {
    **{f"lstm/{h}/batch{n}": partial(lstm, h, n, 100) for h in (32, 512) for n in (1, 16)},
    "lstm/128/batch1/bidirectional": partial(lstm, 128, 1, 100, ways=2),
    "tiny/while": tiny_while,
    "tiny/scan": tiny_scan,
    "suppression/1000x1": partial(suppression, 1000, 1),
    "suppression/8400x80": partial(suppression, 8400, 80),
    "piper": piper,
}


def compiled(detc: Detc, model: Model, folder: Path, target: str) -> list[str]:
    """Its seconds, and its peak memory in MB."""
    model.write(folder)
    log = folder / "time.txt"
    words = ["compile", folder / MODEL, "-o", folder / BUNDLE, "--target", target, *model.flags]
    detc(*words, under=["time", "--format=%e %M", f"--output={log}"])
    seconds, kibibytes = log.read_text(encoding="utf-8").split()
    return [seconds, f"{int(kibibytes) * 1024 / 1e6:.0f}"]


def compile_row(name: str, compilers: dict[str, Detc], folder: Path, target: str) -> list[str]:
    model, row = COMPILES[name](), [name]
    for who, detc in compilers.items():
        try:
            row += compiled(detc, model, folder / who, target)
        except Failure:
            if who != BASELINE:
                raise
            row += ["refused", ""]
    return row


def run_row(
    name: str,
    compilers: dict[str, Detc],
    workers: list[Worker],
    folder: Path,
    args: argparse.Namespace,
) -> list[str]:
    model, bits = RUNS[name](), []
    for who, detc in compilers.items():
        compiled(detc, model, folder / who, args.target)
        bits.append(tensors.hashes(detc.run(folder / who, "cpu")))
    if bits[0] != bits[-1]:
        raise Failure(f"{name}: the bits are not the baseline's")
    load_all(workers, [folder / DETC])
    rounds = [Timing(name) for _ in range(args.rounds)]
    for one in rounds:
        for who, detc in compilers.items():
            time.sleep(QUIET_SECONDS)
            timing = detc.bench(folder / who, "cpu", "--threads", args.threads, "--seconds", 0.3)
            one.ms[who] = timing["median_ms"]
        for worker in workers:
            time.sleep(QUIET_SECONDS)
            worker.measure(folder / DETC, one)
    for worker in workers:
        worker.forget(folder / DETC)
    last = rounds[-1]
    last.ms = {who: statistics.median(one.ms[who] for one in rounds) for who in last.ms}
    return [
        name,
        *(f"{last.ms[who]:.4g}" if who in last.ms else "" for who in (DETC, BASELINE, *PEERS)),
        last.speed_over([BASELINE]),
        last.speed_over(list(PEERS)),
        f"{1e3 * last.ms[DETC] / model.turns:.3g}" if model.turns else "",
        one_line("; ".join(f"{who}: {note}" for who, note in last.notes.items())),
    ]


def summary(detc: Detc, args: argparse.Namespace) -> str:
    compiles, runs = (list(filter(args.only.search, cases)) for cases in (COMPILES, RUNS))
    if not compiles and not runs:
        raise Failure(f"no case's name matches {args.only.pattern}")
    both = {DETC: detc} | ({BASELINE: Detc(args.baseline)} if args.baseline else {})
    compile_rows, run_rows = [], []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name in compiles:
            compile_rows.append(compile_row(name, both, scratch / name, args.target))
            print(*compile_rows[-1], flush=True)
        os.environ.update(KEEP_BUFFERS)  # Not before, since it would add to a compile's memory.
        peers = [name for name in PEERS if name in args.peers and runs]
        workers = [stack.enter_context(Worker(name, "cpu", Limits())) for name in peers]
        for name in runs:
            compilers = both if name.startswith("lstm") else {DETC: detc}
            run_rows.append(run_row(name, compilers, workers, scratch / name, args))
            print(*run_rows[-1], flush=True)
    costs = [f"{who}, {unit}" for who in both for unit in ("s", "MB")]
    times = [f"{who}, ms" for who in (DETC, BASELINE, *PEERS)]
    speeds = ["speed / baseline", "speed / best peer", "detc's turn, µs", "notes"]
    tables = table(["case", *costs], compile_rows), table(["case", *times, *speeds], run_rows)
    return "\n\n".join(filter(None, tables)) + "\n"
