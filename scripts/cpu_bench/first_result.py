#!/usr/bin/env python3
"""Times detc and ONNX Runtime from a process's start to MiniLM's first result, on the CPU.

Both get the same ONNX file and 128 tokens, in turn, with the files in the page cache. detc checks
the hash of every file of its bundle. The exit status is 1 if its median is the longer one.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

TOKENS = 128
PEER = """
import sys, time
import numpy, onnxruntime
start = time.perf_counter()
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
result = session.run(None, dict(numpy.load("in.npz")))[0]
print(time.perf_counter() - start)
numpy.save("peer.npy", result)
"""


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    return time.perf_counter() - start, done.stdout


def prepare(detc: str, model: str, folder: Path) -> None:
    ids = np.random.default_rng(1).integers(1000, 30000, (1, TOKENS))
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    save_file(inputs, folder / "in.safetensors")
    np.savez(folder / "in.npz", allow_pickle=False, **inputs)
    variant = f"--variant=batch_size=1,sequence_length={TOKENS}"
    timed([detc, "compile", model, "-o", "bundle", variant], folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detc", type=Path, default=Path(__file__).parents[2] / "build" / "detc")
    parser.add_argument("--runs", type=int, default=7)
    args = parser.parse_args()
    detc = str(args.detc.resolve())
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    run = "run bundle --device cpu -i in.safetensors -o out.safetensors"
    ours, theirs, sessions = [], [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prepare(detc, model, folder)
        for _ in range(args.runs):
            ours.append(timed([detc, *run.split()], folder)[0])
            seconds, printed = timed([sys.executable, "-c", PEER, model], folder)
            theirs.append(seconds)
            sessions.append(float(printed))
        (result,) = load_file(folder / "out.safetensors").values()
        np.testing.assert_allclose(result, np.load(folder / "peer.npy"), atol=1e-3)

    for label, times in [
        ("detc run", ours),
        ("ONNX Runtime in Python", theirs),
        ("  its session and run alone", sessions),
    ]:
        print(
            f"{label:<28}{statistics.median(times):.3f} s  ({min(times):.3f} to {max(times):.3f})"
        )
    return int(statistics.median(ours) > statistics.median(theirs))


if __name__ == "__main__":
    sys.exit(main())
