#!/usr/bin/env python3
"""Fetch a GPT-2 by name, and write its graph and its tokenizer's tables in a folder."""

import argparse
import itertools
import json
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import safe_open

sys.path.append(str(Path(__file__).resolve().parents[2] / "python"))
from detc.graph import WEIGHTS
from gpt2_graph import Config, Gpt2

MODEL = "distilbert/distilgpt2"
# What the graph takes for granted, which is also what a config.json means by its silence.
ARCHITECTURE = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "n_inner": None,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def read(model: str, name: str) -> str:
    return Path(hf_hub_download(model, name)).read_text(encoding="utf-8")


def character_class(point: int) -> str:
    """L for a letter, N for a number, S for Unicode's White_Space, and O for any other."""
    group = unicodedata.category(chr(point))[0]
    if group == "Z" or chr(point) in "\t\n\v\f\r\x85":
        return "S"
    return group if group in "LN" else "O"


def tokenizer_lines(vocabulary: dict[str, int], merges: list[str], end: int) -> Iterator[str]:
    """The format that tokenizer.h describes."""
    # The vocabulary writes a byte as itself if that is visible, and else as a letter from U+0100.
    visible = [b for b in range(256) if chr(b).isprintable() and b != ord(" ")]
    hidden = [b for b in range(256) if b not in visible]
    byte_of = {chr(b): b for b in visible} | {chr(256 + i): b for i, b in enumerate(hidden)}
    for word in sorted(vocabulary, key=vocabulary.__getitem__):
        yield f"token {len(word)} " + " ".join(str(byte_of[c]) for c in word)
    for left, right in (merge.split(" ") for merge in merges):
        yield f"merge {vocabulary[left]} {vocabulary[right]} {vocabulary[left + right]}"
    for kind, run in itertools.groupby(range(sys.maxunicode + 1), character_class):
        yield f"class {next(run)} {kind}"
    yield f"end {end}"


def prepare(model: str, folder: Path) -> Path:
    """Returns the graph's path."""
    hub = json.loads(read(model, "config.json"))
    for key, value in ARCHITECTURE.items():
        if hub.get(key, value) != value:
            sys.exit(f"{model} has {key} = {hub[key]}, but this sample needs {value}")
    weights = hf_hub_download(model, WEIGHTS)
    with safe_open(weights, "numpy") as file:
        keys = file.keys()
    config = Config(
        layers=hub["n_layer"],
        heads=hub["n_head"],
        width=hub["n_embd"],
        positions=hub["n_positions"],
        vocabulary=hub["vocab_size"],
        epsilon=hub["layer_norm_epsilon"],
        prefix="" if "wte.weight" in keys else "transformer.",
    )
    vocabulary = json.loads(read(model, "vocab.json"))
    merges = read(model, "merges.txt").splitlines()[1:]  # The first line is its version.
    lines = tokenizer_lines(vocabulary, merges, hub["eos_token_id"])

    folder.mkdir(parents=True, exist_ok=True)
    if (folder / WEIGHTS).is_symlink():
        (folder / WEIGHTS).unlink()
    (folder / WEIGHTS).symlink_to(weights)
    (folder / "tokenizer.txt").write_text("\n".join(lines) + "\n", encoding="ascii")
    (folder / "graph.json").write_text(Gpt2(config).as_text(), encoding="utf-8")
    return folder / "graph.json"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=MODEL, help="such as openai-community/gpt2")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    args = parser.parse_args()
    print(prepare(args.model, args.output))
