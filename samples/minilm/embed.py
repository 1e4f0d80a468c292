#!/usr/bin/env python3
"""Embed sentences with all-MiniLM-L6-v2, compiled by detc, and print how alike they are."""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # The model's own setting: sentence-transformers drops later tokens too.
HERE = Path(__file__).resolve().parent
SENTENCES = [
    "A man is playing the guitar.",
    "Someone strums a musical instrument.",
    "The central bank raised interest rates again.",
]


def fetch(folder: Path) -> Path:
    """Puts the graph in `folder` beside a link to the hub's weights, and returns its path."""
    folder.mkdir(parents=True, exist_ok=True)
    weights, graph = folder / "model.safetensors", folder / "graph.json"
    if not weights.exists():
        weights.unlink(missing_ok=True)
        weights.symlink_to(hf_hub_download(MODEL, "model.safetensors"))
    if folder.resolve() != HERE:
        shutil.copyfile(HERE / "graph.json", graph)
    return graph


def tokenize(sentences: list[str], length: int | None = None) -> dict[str, NDArray[np.int32]]:
    """The graph's inputs, padded on the right to `length` or else to the longest sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.truncation = Truncation(length or MAX_TOKENS)
    tokenizer.padding = Padding(length=length)
    rows = tokenizer.compile().encode_batch(sentences)
    return {
        "ids": np.array([row.ids for row in rows], np.int32),
        "mask": np.array([row.attention_mask for row in rows], np.int32),
    }


def run(
    detc: Path, bundle: Path, inputs: dict[str, NDArray[Any]], device: str
) -> dict[str, NDArray[np.float32]]:
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
        save_file(inputs, given)
        flags = ["-i", str(given), "-o", str(taken), "--device", device]
        subprocess.run([detc, "run", bundle, *flags], check=True)
        return load_file(taken)


def embed(sentences: list[str], detc: Path, device: str, folder: Path) -> NDArray[np.float32]:
    inputs = tokenize(sentences)
    batch, length = inputs["ids"].shape
    bundle = folder / "bundle"
    target = "host" if device == "cpu" else "sm_80"
    flags = ["--target", target, "--variant", f"batch={batch},seq={length}"]
    subprocess.run([detc, "compile", fetch(folder), "-o", bundle, *flags], check=True)
    return run(detc, bundle, inputs, device)["embedding"]


def report(sentences: list[str], vectors: NDArray[np.float32]) -> None:
    print("SHA-256 of the bits  cosine to the first  sentence")
    for sentence, vector in zip(sentences, vectors, strict=True):
        digest = hashlib.sha256(vector.tobytes()).hexdigest()[:16]
        print(f"{digest:<21}{vector @ vectors[0]:<21.4f}{sentence}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--detc", type=Path, default=HERE.parent.parent / "build" / "detc")
    parser.add_argument("--device", default="cpu", help="cpu or cuda[:N]")
    parser.add_argument("-o", "--output", type=Path, help="save the embeddings as a .npy file")
    parser.add_argument(
        "--fetch", action="store_true", help="only link the weights beside the graph"
    )
    args = parser.parse_args()
    if args.fetch:
        print(fetch(HERE))
        return 0
    with tempfile.TemporaryDirectory() as folder:
        try:
            vectors = embed(args.sentences, args.detc, args.device, Path(folder))
        except subprocess.CalledProcessError as failure:
            return failure.returncode
    if args.output:
        np.save(args.output, vectors)
    report(args.sentences, vectors)
    return 0


if __name__ == "__main__":
    sys.exit(main())
