#!/usr/bin/env python3
"""Embed sentences with all-MiniLM-L6-v2, compiled by detc, and print how alike they are."""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, Truncation

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # The model's own setting: sentence-transformers drops later tokens too.
MAX_BATCH = 32
HERE = Path(__file__).resolve().parent
SENTENCES = [
    "A man is playing the guitar.",
    "Someone strums a musical instrument.",
    "The central bank raised interest rates again.",
]

Tokens = list[list[int]]
Vectors = NDArray[np.float32]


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


def tokenize(sentences: list[str]) -> Tokens:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.truncation = Truncation(MAX_TOKENS)
    tokenizer.padding = None
    return [list(row.ids) for row in tokenizer.compile().encode_batch(sentences)]


def inputs_of(batch: Tokens) -> dict[str, NDArray[np.int32]]:
    """For sentences of one length."""
    ids = np.array(batch, np.int32)
    return {"ids": ids, "mask": np.ones_like(ids)}


def by_length(sentences: list[str], embed_batch: Callable[[Tokens], Vectors]) -> Vectors:
    """Sentences of one length share a run, which changes none of their bits."""
    tokens, places = tokenize(sentences), defaultdict(list)
    for place, row in enumerate(tokens):
        places[len(row)].append(place)
    vectors: dict[int, Vectors] = {}
    for alike in places.values():
        for first in range(0, len(alike), MAX_BATCH):
            batch = alike[first : first + MAX_BATCH]
            vectors.update(zip(batch, embed_batch([tokens[place] for place in batch]), strict=True))
    return np.stack([vectors[place] for place in range(len(tokens))])


def compile_bundle(
    detc: Path, model: Path, bundle: Path, device: str, batch: str, seq: str
) -> None:
    """One compile serves every size. `batch` and `seq` are the model's names for them."""
    ranges = [f"--dim={batch}=1..{MAX_BATCH}", f"--dim={seq}=1..{MAX_TOKENS}"]
    target = "host" if device == "cpu" else "sm_80"
    subprocess.run([detc, "compile", model, "-o", bundle, "--target", target, *ranges], check=True)


def run(
    detc: Path, bundle: Path, inputs: dict[str, NDArray[Any]], device: str
) -> dict[str, NDArray[np.float32]]:
    """detc takes the sizes from the inputs' shapes."""
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
        save_file(inputs, given)
        flags = ["-i", str(given), "-o", str(taken), "--device", device]
        subprocess.run([detc, "run", bundle, *flags], check=True)
        return load_file(taken)


def embed(sentences: list[str], detc: Path, device: str, folder: Path) -> Vectors:
    bundle = folder / "bundle"
    compile_bundle(detc, fetch(folder), bundle, device, "batch", "seq")
    return by_length(sentences, lambda ids: run(detc, bundle, inputs_of(ids), device)["embedding"])


def report(sentences: list[str], vectors: Vectors) -> None:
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
