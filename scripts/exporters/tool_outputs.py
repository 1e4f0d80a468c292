"""Checks models as ONNX Runtime's optimiser, quantisers and f16 converter write them.

Each form's distance from the f32 model must be within 1.1 times that of ONNX Runtime's result, and
its bundle within 1.1 times the file.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from cli.flags import add_only, finish
from exporters.check import Tensors, outputs_of, peer_for, relative_error, same_bits
from exporters.tables import BITS, Row, conclude, print_table
from peers import fused_decoder, minilm_forms, onnx_tools
from workload import BUILD, tensors
from workload.detc import Detc
from workload.tensors import Array

MARGIN = 1.1
# What rounding alone may add: ONNX Runtime computes most of an f16 model in f32.
F32_TOLERANCE, F16_TOLERANCE = 1e-5, 5e-3
HEADER = ["Distance", "ONNX Runtime's", "Bundle / file", "Bits", "Rows"]

DECODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
DECODER_TOOLS: dict[str, onnx_tools.Tool] = {
    "f32": minilm_forms.unchanged,
    "4bit": onnx_tools.quantize_4_bits,
    "4bit-level4": partial(onnx_tools.quantize_4_bits, accuracy_level=4),
}
STEPS = 3

Run = Callable[[Tensors], Tensors]


@dataclass(frozen=True)
class Family:
    """The forms of one model."""

    make: Callable[[str, Path], Path]
    # The batch's comes first.
    ranges: list[str]
    # The results whose distance counts.
    results: Callable[[Run], Array]
    # Small enough for the interpreter and the stand-in driver.
    small_feed: Callable[[], Tensors]


def hidden_states(run: Run) -> Array:
    feed = minilm_forms.tokenized(minilm_forms.SENTENCES)
    return np.asarray(run(feed)["last_hidden_state"][feed["attention_mask"] == 1])


def decoder_config() -> fused_decoder.Config:
    given = json.loads(Path(hf_hub_download(DECODER, "config.json")).read_bytes())
    keys = "num_hidden_layers hidden_size intermediate_size num_attention_heads num_key_value_heads"
    keys += " vocab_size max_position_embeddings rope_theta rms_norm_eps"
    return fused_decoder.Config(*(given[key] for key in keys.split()))


def make_decoder(form: str, folder: Path) -> Path:
    path = folder / f"smollm2-{form}.onnx"
    if path.exists():
        return path
    unfinished = path.with_suffix(".part.onnx")
    if form == "f32":
        stored = tensors.load(Path(hf_hub_download(DECODER, "model.safetensors")), widen=True)
        stored["lm_head.weight"] = stored["model.embed_tokens.weight"]
        onnx.save(
            fused_decoder.build(decoder_config(), lambda name, _: stored.pop(name)), unfinished
        )
    else:
        DECODER_TOOLS[form](make_decoder("f32", folder), unfinished)
    return unfinished.rename(path)


def decoder_feed(ids: list[int], caches: Tensors) -> Tensors:
    total = next(iter(caches.values())).shape[2] + len(ids)
    return caches | {"input_ids": np.array([ids]), "attention_mask": np.ones((1, total), np.int64)}


def logits(run: Run) -> Array:
    """Of a prompt and some single steps after it, each less its mean, which changes nothing."""
    config = decoder_config()
    [ids] = minilm_forms.token_ids(DECODER, [" ".join(minilm_forms.SENTENCES)])
    caches, rows = config.empty_caches(1), []
    for chunk in [ids[:-STEPS], *([token] for token in ids[-STEPS:])]:
        outputs = run(decoder_feed(chunk, caches))
        caches = {past: outputs[present] for present, past in config.caches.items()}
        rows += list(outputs["logits"][0])
    return np.array([row - row.mean() for row in rows])


MINILM = Family(
    minilm_forms.make,
    ["batch_size=1..16", "sequence_length=1..512"],
    hidden_states,
    lambda: minilm_forms.tokenized(["Thanks!"]),
)
SMOLLM2 = Family(
    make_decoder,
    ["batch=1..2", "seq=1..512", "past=0..511", "total=1..512"],
    logits,
    lambda: decoder_feed([504], decoder_config().empty_caches(1, 2)),
)


def size_of(bundle: Path) -> int:
    return sum(file.stat().st_size for file in bundle.rglob("*") if file.is_file())


def check(family: Family, form: str, args: argparse.Namespace) -> Row:
    model, detc = family.make(form, args.output), Detc(args.detc)
    exact = family.results(peer_for(family.make("f32", args.output)))
    theirs = relative_error(family.results(peer_for(model)), exact)
    small = family.small_feed()
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "bundle")
        detc(
            "compile", model, "-o", bundle, "--target=host", *(f"--dim={r}" for r in family.ranges)
        )
        run = partial(outputs_of, detc, "run", bundle)
        ours = relative_error(family.results(lambda feed: run(feed, "--device=cpu")), exact)
        share = size_of(bundle) / model.stat().st_size
        proofs = json.loads(detc("inspect", bundle, "--json"))["independent"]
        others = [run(small, "--device=cpu")]
        if args.gpu_target:
            detc(
                "compile", model, "-o", bundle, f"--target={args.gpu_target}", *fixed(model, small)
            )
            others.append(run(small, "--device=cuda"))
    interpreted = outputs_of(detc, "eval", model, small)
    same = all(same_bits(other, interpreted) for other in others)
    allowed = max(MARGIN * theirs, F16_TOLERANCE if "f16" in form else F32_TOLERANCE)
    independent = proofs[family.ranges[0].split("=")[0]] is True
    # A dynamic quantiser takes one scale from all rows.
    passed = same and ours <= allowed and share <= MARGIN and (independent or "dynamic" in form)
    cells = [f"{ours:.3g}", f"{theirs:.3g}", f"{share:.3f}", BITS[same]]
    return passed, [*cells, "independent" if independent else "mixed", "" if passed else "FAILED"]


def fixed(model: Path, feed: Tensors) -> list[str]:
    """The flags that give the model's dimensions the sizes of the feed."""
    sizes = {
        axis.dim_param: size
        for port in onnx.load(model).graph.input
        for axis, size in zip(port.type.tensor_type.shape.dim, feed[port.name].shape, strict=True)
    }
    return [f"--dim={name}={size}" for name, size in sizes.items() if name]


def run(args: argparse.Namespace) -> int:
    args.output.mkdir(parents=True, exist_ok=True)
    rows: dict[str, Callable[[], Row]] = {}
    rows |= {f"minilm-{form}": partial(check, MINILM, form, args) for form in minilm_forms.FORMS}
    rows |= {f"smollm2-{form}": partial(check, SMOLLM2, form, args) for form in DECODER_TOOLS}
    return conclude(print_table(["Model", *HEADER, ""], rows, args), args)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/check-onnx-tools", description=__doc__)
    add = parser.add_argument
    add_only(parser)
    add("--gpu-target", metavar="TARGET", help="compare the bits of this CUDA target too")
    add("--detc", type=Path, default=BUILD / "detc")
    add("-o", "--output", type=Path, default=BUILD / "tool-outputs", help="the models' folder")
    finish(run, parser.parse_args())
