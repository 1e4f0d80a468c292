#!/usr/bin/env python3
"""Embed sentences with MiniLM's published ONNX export, padded to the variants of one bundle."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from embed import HERE, MAX_TOKENS, SENTENCES, report, run, tokenize

MODEL = "Xenova/all-MiniLM-L6-v2"
BATCHES, LENGTHS = (1, 8), (16, 64, MAX_TOKENS)

Inputs = dict[str, NDArray[np.int64]]


def compile_bundle(detc: Path, bundle: Path, target: str) -> None:
    sizes = {"batch_size": BATCHES, "sequence_length": LENGTHS}
    dims = [f"--dim={name}={','.join(map(str, each))}" for name, each in sizes.items()]
    model = hf_hub_download(MODEL, "onnx/model.onnx")
    subprocess.run([detc, "compile", model, "-o", bundle, "--target", target, *dims], check=True)


def padded(sentences: list[str]) -> Inputs:
    """The inputs of the smallest variant that fits, with zeros below and to the right."""
    tokens = tokenize(sentences)
    rows, longest = tokens["ids"].shape
    more = [
        (0, min(size for size in sizes if size >= used) - used)
        for sizes, used in ((BATCHES, rows), (LENGTHS, longest))
    ]
    ids, mask = (np.pad(tokens[name], more).astype(np.int64) for name in ("ids", "mask"))
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def hidden_states(inputs: Inputs, detc: Path, bundle: Path, device: str) -> NDArray[np.float32]:
    return run(detc, bundle, inputs, device)["last_hidden_state"]


def embed(sentences: list[str], detc: Path, bundle: Path, device: str) -> NDArray[np.float32]:
    """The export ends before the pooling. `cumsum` adds in one order on every machine."""
    vectors = []
    for first in range(0, len(sentences), max(BATCHES)):
        some = sentences[first : first + max(BATCHES)]
        inputs = padded(some)
        hidden = hidden_states(inputs, detc, bundle, device)
        for row, length in enumerate(inputs["attention_mask"].sum(1)[: len(some)]):
            total = hidden[row, :length].cumsum(0)[-1]
            vectors.append(total / np.sqrt((total * total).cumsum()[-1]))
    return np.stack(vectors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--detc", type=Path, default=HERE.parent.parent / "build" / "detc")
    parser.add_argument("--device", default="cpu", help="cpu or cuda[:N]")
    parser.add_argument("--bundle", type=Path, help="keep the bundle there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bundle = args.bundle or Path(folder, "bundle")
        try:
            compile_bundle(args.detc, bundle, "host" if args.device == "cpu" else "sm_80")
            report(args.sentences, embed(args.sentences, args.detc, bundle, args.device))
        except subprocess.CalledProcessError as failure:
            return failure.returncode
    return 0


if __name__ == "__main__":
    sys.exit(main())
