"""Whole models of ONNX Runtime's fused ops, with ranged sizes."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from fused_cases import draw

from conftest import detc
from driver import bits, evaluate, outputs_of
from exporters.check import USUAL, random_inputs
from models import assert_as_onnx_runtime
from peers import fused_decoder
from ranged import assert_static_bits, ops

CONFIG = fused_decoder.Config(
    layers=1, width=32, hidden=24, heads=2, key_heads=1, vocabulary=20, positions=80
)
TOKENS = np.random.RandomState(0).randint(CONFIG.vocabulary, size=(2, 70))


@pytest.fixture(scope="module")
def decoder():
    return fused_decoder.build(CONFIG, lambda name, shape: draw(*shape, seed=name, scale=0.5))


def compiled(model, folder, *flags):
    onnx.save(model, folder / "model.onnx")
    detc("compile", folder / "model.onnx", "-o", folder / "bundle", *flags)
    return folder / "bundle"


def proofs_of(bundle):
    return json.loads(detc("inspect", bundle, "--json"))["independent"]


def decode(run, ends, caches, rows=slice(None)):
    """The logits of TOKENS, in chunks with these ends, and the last caches."""
    logits = []
    for start, end in zip([0, *ends], ends, strict=False):
        ids = TOKENS[rows, start:end]
        outputs = run(caches | {"input_ids": ids, "attention_mask": np.ones((len(ids), end), "i8")})
        caches = {past: outputs[present] for present, past in CONFIG.caches.items()}
        logits.append(outputs["logits"])
    return caches | {"logits": np.concatenate(logits, 1)}


def on(device, bundle):
    return lambda inputs: outputs_of("run", bundle, inputs, "--device", device)


@pytest.fixture(scope="module")
def whole(decoder):
    return decode(lambda inputs: evaluate(decoder, inputs), [70], CONFIG.empty_caches(2))


def test_a_decoder_is_as_onnx_runtime(decoder, whole):
    session = onnxruntime.InferenceSession(decoder.SerializeToString())
    names = [port.name for port in session.get_outputs()]

    def run(inputs):
        return dict(zip(names, session.run(None, inputs), strict=True))

    for name, answer in decode(run, [68, 69, 70], CONFIG.empty_caches(2)).items():
        np.testing.assert_allclose(whole[name], answer, rtol=1e-4, atol=1e-5, strict=True)


def test_a_decoder_has_the_same_bits_in_any_chunks_and_batch(decoder, whole, tmp_path):
    ranges = ["--dim=batch=1..4", "--dim=seq=1..80", "--dim=past=0..79", "--dim=total=1..80"]
    bundle = compiled(decoder, tmp_path, "--target=host", "--target=sm_80", *ranges)
    assert proofs_of(bundle)["batch"] is True
    assert bits(decode(on("cpu", bundle), [3, 69, 70], CONFIG.empty_caches(2))) == bits(whole)
    row = decode(on("cuda", bundle), [69, 70], CONFIG.empty_caches(1), slice(1, 2))
    assert bits(row) == bits({name: x[1:] for name, x in whole.items()})


def test_a_decoder_updates_a_cache_of_fixed_size_in_place(decoder, whole, tmp_path):
    sizes = ["--dim=batch=2", "--dim=seq=1..70", "--dim=past=70", "--dim=total=1..70"]
    aliases = [f"--alias={present}={past}" for present, past in CONFIG.caches.items()]
    bundle = compiled(decoder, tmp_path, "--target=host", *sizes, *aliases)
    caches = {name: x + np.nan for name, x in CONFIG.empty_caches(2, 70).items()}
    assert bits(decode(on("cpu", bundle), [5, 69, 70], caches)) == bits(whole)


def test_an_encoder_with_a_past_takes_ranges(tmp_path):
    inputs = """int32[b, s] ids, int32[b, s] mask, int32[b, "p + s"] keys,
        float[2, b, 2, p, 4] past, float[b, 2, p, 4] cache, int64[b, s] positions"""
    body = """x, counts = com.microsoft.EmbedLayerNormalization(ids, , words, places, , g, g, mask)
        a = com.microsoft.Attention<num_heads = 2>(x, weights, bias, counts)
        n = com.microsoft.SkipLayerNormalization(a, x, g, g, g)
        r = com.microsoft.RotaryEmbedding(n, positions, angles, angles)
        y1, y2 = com.microsoft.Attention<num_heads = 2, unidirectional = 1>
            (r, weights, bias, keys, past)
        y3, y4, y5 = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>
            (r, n, x, bias, keys, , cache, cache)"""
    tables = {"words": draw(2, 8), "places": draw(9, 8), "angles": draw(2, 2), "g": draw(8)}
    model = ops(inputs, body, weights=draw(8, 24), bias=draw(24), **tables)
    ranges = {"b": "1..3", "s": "1..9", "p": "0..70"}
    assert_static_bits(model, ranges, (1, 1, 0), (3, 9, 0), (2, 1, 70), (2, 4, 3))
    bundle = compiled(model, tmp_path, "--target=host", "--dim=b=2", "--dim=s=2", "--dim=p=1")
    assert proofs_of(bundle)["b"] is True


@pytest.mark.parametrize(
    ("export", "fused"),
    [
        ("bert-eager-dynamo20", {"BiasGelu", "FusedGemm", "FusedMatMul"}),
        ("gpt2-eager-torchscript17", {"FastGelu"}),
        ("llama-sdpa-past-torchscript17", {"QuickGelu", "SimplifiedLayerNormalization"}),
        ("resnet-dynamo20", {"FusedConv"}),
    ],
)
def test_an_export_as_a_session_saves_it(export, fused, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    source = Path(__file__).parents[1] / "exporters" / "models" / f"{export}.onnx"
    inputs = random_inputs(onnxruntime.InferenceSession(source, options).get_inputs(), USUAL)
    saved = onnx.load(tmp_path / "saved.onnx")
    assert fused <= {each.op_type for each in saved.graph.node}
    assert_as_onnx_runtime(saved, **inputs)
