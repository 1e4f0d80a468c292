"""Replays vectors that were measured on GPUs, through the command line: see docs/profiles.md.

A file is GPU_DTYPE.txt.gz. A line is one block in hex: its a, its b, the accumulator, the result.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

BUILD = Path(os.environ.get("DETC_BUILD", Path(__file__).parents[3] / "build")).resolve()
GPUS = {"a100": ("sm80", 80), "ada": ("sm80", 89), "h100": ("sm90", 90), "b200": ("sm90", 100)}
SIDE = 20  # Vectors lie on the diagonals of matrices this large, so that they meet every lane.

Words = NDArray[np.uint32]


def half_bits(numbers: NDArray[np.float64], dtype: str) -> Words:
    if dtype == "f16":
        return numbers.astype(np.float16).view(np.uint16).astype(np.uint32)
    return numbers.astype(np.float32).view(np.uint32) >> np.uint32(16)


def block_summing_to(c: Words, products: int, dtype: str) -> tuple[Words, Words]:
    """A dot starts from +0, so a first block must add up to c: a byte of it in each product."""
    a, b = np.zeros((2, len(c), products))
    fraction, exponent = np.frexp(c.view(np.float32).astype(np.float64))
    for i in range(3):
        scale = exponent - 24 + 8 * i
        a[:, i] = np.ldexp(np.floor(np.ldexp(fraction, 24 - 8 * i)) % 256, scale // 2)
        b[:, i] = np.ldexp(1.0, scale - scale // 2)
    return half_bits(a, dtype), half_bits(b, dtype)


def write_case(folder: Path, words: Words, dtype: str) -> None:
    products = words.shape[1] // 2 - 1
    first_a, first_b = block_summing_to(words[:, -2].copy(), products, dtype)
    shape = [-(-len(words) // SIDE), SIDE, 2 * products]
    inputs = {
        "a": np.resize(np.hstack([first_a, words[:, :products]]), shape).astype(np.uint16),
        "b": np.resize(np.hstack([first_b, words[:, products:-2]]), shape).astype(np.uint16),
    }
    save_file(inputs, folder / "in.safetensors")
    axes = {"lhs_batch": [0], "rhs_batch": [0], "lhs_contracting": [2], "rhs_contracting": [2]}
    graph = {
        "inputs": [{"name": name, "dtype": "u16", "shape": shape} for name in inputs],
        "nodes": [
            {"name": "left", "op": "bitcast", "inputs": ["a"], "dtype": dtype},
            {"name": "right", "op": "bitcast", "inputs": ["b"], "dtype": dtype},
            {"name": "d", "op": "dot", "inputs": ["left", "right"], "dtype": "f32", **axes},
        ],
        "outputs": ["d"],
    }
    (folder / "graph.json").write_text(json.dumps(graph))


def replay(path: Path, ways: list[str], folder: Path) -> bool:
    gpu, dtype = path.name.removesuffix(".txt.gz").split("_")
    profile, capability = GPUS[gpu]
    with gzip.open(path, "rt") as lines:
        words = np.array([[int(word, 16) for word in line.split()] for line in lines], np.uint32)
    write_case(folder, words, dtype)

    def detc(line: str) -> None:
        stand_in = {
            "LD_LIBRARY_PATH": str(BUILD / "cudasim"),
            "CUDASIM_COMPUTE_CAPABILITY": str(capability),
        }
        command = [str(BUILD / "detc"), *line.split()]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | stand_in, capture_output=True, text=True
        )
        if done.returncode != 0:
            sys.exit(f"detc {line}: {done.stderr}")

    passed = True
    for way in ways:
        files = "-i in.safetensors -o out.safetensors"
        if way == "eval":
            detc(f"eval graph.json --numerics {profile} {files}")
        else:
            detc(f"compile graph.json --numerics {profile} --target {way} -o bundle")
            detc(f"run bundle {files}")
        results = load_file(folder / "out.safetensors")["d"].diagonal(axis1=1, axis2=2).flatten()
        equal = np.count_nonzero(results[: len(words)].view(np.uint32) == words[:, -1])
        print(f"{path.name} on {way}: {equal} of {len(words)} vectors reproduced")
        passed &= bool(equal == len(words))
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--on", default="eval,host,sm_80", help="eval and targets, with commas")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*_*.txt.gz"))
    if not paths:
        sys.exit(f"{arguments.folder} has no vectors")
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [replay(path, arguments.on.split(","), Path(folder)) for path in paths]
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
