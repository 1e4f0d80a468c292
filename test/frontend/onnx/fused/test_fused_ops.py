"""ONNX Runtime's transformer ops and fusions: their values, their bits, and what is refused."""

import hashlib
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fused_cases import (
    BIAS,
    CASES,
    COMPARED,
    KV,
    LEFT,
    PAST,
    POSITIONS,
    ROTARY,
    SKIP,
    SLOTS,
    B,
    D,
    H,
    P,
    S,
    T,
    W,
    X,
    attention,
    draw,
    group_query,
    ints,
    multi_head,
    node,
    tables,
    together,
)  # fmt: skip

from driver import bits, evaluate, import_and_run
from models import refusal

FROZEN = Path(__file__).with_name("frozen.json")


def results_of(nodes):
    outputs = evaluate(*together(nodes))
    return {
        name: [outputs[f"{name}/out{place}"] for place in range(each.outputs)]
        for name, each in nodes.items()
    }


@pytest.fixture(scope="module")
def results():
    return results_of(CASES)


@pytest.fixture(scope="module")
def half_results():
    return results_of({name: each.in_f16() for name, each in CASES.items()})


def assert_close(actual, expected, atol=1e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=atol, strict=True)


def assert_equal(actual, expected):
    assert bits(dict(enumerate(actual))) == bits(dict(enumerate(expected)))


@pytest.mark.parametrize("name", COMPARED)
def test_as_onnx_runtime(name, results):
    assert_close(results[name], CASES[name].answers())


def test_f16_is_near_f32(results, half_results):
    for name in CASES.keys() - {"multi-head-scores"}:
        assert half_results[name][0].dtype == "f2"
        for half, full in zip(half_results[name], results[name], strict=True):
            assert np.abs(half.astype("f4") - full).max() <= 2e-3 * np.abs(full).max(), name


def test_no_lowering_changes_a_bit(results, half_results):
    """A new case needs its hash in frozen.json. The others never change."""
    hashes = {
        name: hashlib.sha256(b"".join(y.tobytes() for y in results[name] + half_results[name]))
        for name in CASES
    }
    frozen = json.loads(FROZEN.read_text())
    assert {name: digest.hexdigest()[:16] for name, digest in hashes.items()} == frozen


@pytest.mark.parametrize("target", ["host", "sm_80"])
def test_compiled_they_keep_their_bits(target):
    names = """attention-all-padding attention-shared attention-rotary multi-head-past group-step
        group-sinks group-shared group-total-from-data embedding skip-norm-all skip-channel-norm"""
    nodes = {name: CASES[name] for name in names.split()} | {"half": CASES["group-packed"].in_f16()}
    model, inputs = together(nodes)
    assert bits(import_and_run(model, inputs, target)) == bits(evaluate(model, inputs))


def test_packed_inputs_are_the_separate_ones(results):
    qkv = CASES["multi-head-packed"].inputs[0]
    separate = [qkv[:, :, :, i].reshape(B, S, W) for i in range(3)]
    expected = node("MultiHeadAttention", *separate, num_heads=H).answers()
    assert_close(results["multi-head-packed"], expected)
    kv = CASES["multi-head-packed-kv"].inputs[1]
    separate = [kv[:, :, :, i].reshape(B, -1, W) for i in range(2)]
    expected = node("MultiHeadAttention", X, *separate, num_heads=H).answers()
    assert_close(results["multi-head-packed-kv"], expected)


def test_a_square_mask_is_cut_at_the_past(results):
    rows = CASES["attention-square-mask"].inputs[3][:, 0, P:T, :T].copy()
    assert_close(results["attention-square-mask"], attention(rows, PAST).answers())


def test_attention_rotates_as_gpt_neox(results):
    x, weights, bias = CASES["attention-rotary"].inputs[:3]
    q, k, v = (part.copy() for part in np.split(x @ weights + bias, 3, 2))
    angles = np.outer(np.arange(T), 1e4 ** (np.arange(0, 8, 2) / -8)).astype("f4")
    inputs = [np.array([P]), np.cos(angles), np.sin(angles)]
    q, k = (
        node("RotaryEmbedding", y, *inputs, num_heads=H, rotary_embedding_dim=8).answers()[0]
        for y in (q, k)
    )
    inputs = [q, k, v, None, None, None, *PAST]
    y, *present = node("MultiHeadAttention", *inputs, num_heads=H, outputs=3).answers()
    assert_close(results["attention-rotary"], [y, np.stack(present)])


def test_a_shared_buffer_gives_the_bits_of_a_past_that_grows(results):
    y, present = attention(LEFT, SLOTS[..., :P, :].copy(), unidirectional=1).results()
    expected = [y, np.concatenate([present, SLOTS[..., T:, :]], 3)]
    assert_equal(results["attention-shared"], expected)


@pytest.mark.parametrize("name", ["group-shared", "group-shared-cap", "group-counts"])
def test_each_row_of_a_shared_cache_is_as_if_alone(name):
    """Its unfilled slots may hold anything."""
    case = CASES[name]
    ends = case.inputs[5] + 1
    counts = case.inputs[16] if name == "group-counts" else [case.inputs[0].shape[1]] * len(ends)
    pasts = [past.copy() for past in case.inputs[3:5]]
    for past in pasts:
        for row, start in enumerate(ends - counts):
            past[row, :, start:] = np.nan
    y, *presents = case.with_input(3, pasts[0]).with_input(4, pasts[1]).results()
    for row, (end, count) in enumerate(zip(ends, counts, strict=True)):
        inputs = [x[row : row + 1, :count].copy() for x in case.inputs[:3]]
        inputs += [x[row : row + 1, :, : end - count].copy() for x in pasts]
        alone = replace(case, inputs=[*inputs, ints([end - 1]), ints(end), *case.inputs[7:9]])
        ours = [y[row : row + 1, :count], *(x[row : row + 1, :, :end] for x in presents)]
        assert_close(ours, alone.answers())
        assert_equal(ours, alone.results())
        assert all(np.isnan(x[row, :, -1]).all() for x in presents)


def test_a_total_from_data_needs_no_measure_if_its_range_fits_the_cache(results):
    case = CASES["group-shared"].with_input(6, ints(7))
    flags = ["--range=in6=0,13", "--alias=out1=in3", "--alias=out2=in4"]
    assert_equal(case.results(*flags), results["group-shared"])


def test_queries_and_keys_are_normalised_before_they_rotate(results):
    case = CASES["group-norms"]
    plain = replace(case, inputs=case.inputs[:9])
    for place in range(2):
        heads = case.inputs[place].reshape(1, S, -1, D)
        normal = heads / np.sqrt((heads**2).mean(3, keepdims=True) + np.float32(1e-6))
        plain = plain.with_input(place, (normal * case.inputs[14 + place]).reshape(1, S, -1))
    assert_close(results["group-norms"], plain.answers())


def test_a_query_that_sees_only_padding_weighs_it_as_without_a_mask():
    case = attention(ints([[0, 0, 1, 1, 1], [0] * 5]), unidirectional=1)
    # Beside the filter of -10,000, ONNX Runtime's scores keep three digits.
    assert_close(case.results(), case.answers(), atol=2e-3)


def test_fusions_of_diffusion_models(results):
    def group_norm(x, gamma, beta, groups):
        rows = x.reshape(B, -1, groups, x.shape[3] // groups)
        offsets = rows - rows.mean((1, 3), keepdims=True)
        normal = offsets / np.sqrt(offsets.var((1, 3), keepdims=True) + np.float32(1e-5))
        return normal.reshape(x.shape) * gamma + beta

    def silu(x):
        return x / (1 + np.exp(-x))

    assert_close(results["bias-add"], [X + BIAS + SKIP])
    left, right = np.split(X + BIAS, 2, 2)
    gate = right * (1 + np.vectorize(math.erf)(right / math.sqrt(2)).astype("f4")) / 2
    assert_close(results["bias-split-gelu"], [left * gate])
    x, weights, bias = CASES["gemm-fast-gelu"].inputs
    assert_close(results["gemm-fast-gelu"], node("FastGelu", x @ weights, bias).answers())
    assert_close(results["channel-norm"], [silu(group_norm(*CASES["channel-norm"].inputs, 2))])
    x, weights, bias = CASES["conv-channels-last"].inputs
    [y] = node("FusedConv", *(np.moveaxis(a, 3, 1) for a in (x, weights)), bias, group=2).answers()
    assert_close(results["conv-channels-last"], [np.moveaxis(y, 1, 3)])
    x, gamma, beta = CASES["channel-norm-first"].inputs
    y = group_norm(np.moveaxis(x, 1, 3), gamma, beta, 4)
    assert_close(results["channel-norm-first"], [np.moveaxis(y, 3, 1)])
    x, gamma, beta, skip, bias = CASES["skip-channel-norm"].inputs
    total = x + skip[:, None, None] + bias
    assert_close(results["skip-channel-norm"], [silu(group_norm(total, gamma, beta, 2)), total])


STEP, SHARED = CASES["group-step"], CASES["attention-shared"]
BAD_VALUES = {
    "a length beyond the cache": (STEP.with_input(5, ints([P + 1, 0])), "[-1, 4)"),
    "a negative length": (STEP.with_input(5, ints([-2, 0])), "[-1, 4)"),
    "a length beyond the angles": (group_query([13], 1, 20, *tables(), **ROTARY), "[-1, 12)"),
    "a total beyond the tokens": (STEP.with_input(6, ints(P + 2)), "[0, 5)"),
    "more new tokens than all": (CASES["group-counts"].with_input(16, ints([S, 5])), "[0, 8)"),
    "a full buffer": (SHARED.with_input(3, None).with_input(6, ints(8)), "[0, 8)"),
    "a past beyond the mask": (SHARED.with_input(6, ints(P + 1)), "[0, 4)"),
    "a past beyond the bias": (CASES["multi-head-shared"].with_input(8, ints(P + 1)), "[0, 4)"),
    "a position": (CASES["rotary"].with_input(1, POSITIONS - 1), "[0, 12)"),
    "an offset": (CASES["rotary-offset"].with_input(1, np.array([8])), "[0, 12)"),
    "a token": (CASES["embedding"].with_input(0, ints([[-1] * S] * B)), "[0, 10)"),
    "a segment": (CASES["embedding"].with_input(1, ints([[2] * S] * B)), "[0, 2)"),
}


@pytest.mark.parametrize("name", BAD_VALUES)
def test_a_value_out_of_range_fails_the_run(name):
    case, allowed = BAD_VALUES[name]
    message = refusal(case.results)
    assert '"node"' in message and allowed in message


REFUSED = [
    (STEP.with_input(12, draw(1)), 'unsupported input "k_scale"'),
    (STEP.with_attributes(v_quant_type="PER_TENSOR"), '"v_quant_type" is "PER_TENSOR"'),
    (STEP.with_attributes(sliding_window_cache=1), '"sliding_window_cache" must be 0'),
    (STEP.with_attributes(local_window_size=0), '"local_window_size" must be'),
    (STEP.with_attributes(kv_num_heads=3), "3 heads do not divide"),
    (STEP.with_attributes(unheard_of=1), 'unsupported attribute "unheard_of"'),
    (STEP.with_input(3, draw(B, KV, P, D + 1)), "the past is"),
    (STEP.with_input(4, None), "input 4 is missing"),
    (STEP.with_input(5, ints([1])), '"seqlens_k" is i32[1]'),
    (multi_head().with_input(9, ints(0)), 'unsupported input "cache_indirection"'),
    (multi_head(draw()), "the bias is f32[]"),
    (multi_head(keys=7, unidirectional=1), '"unidirectional" needs one query'),
    (attention(ints([1, 2, 3])), "the mask is i32[3]"),
    (attention(bias=draw(B, H, S, 1)), '"attention_bias" is'),
    (attention(qkv_hidden_sizes=[W, W]), '"qkv_hidden_sizes" needs 3 entries'),
    (attention(past=SLOTS, past_present_share_buffer=1), 'needs "past_sequence_length"'),
    (CASES["rotary"].with_attributes(scale=2.0), '"scale" must be 1'),
    (CASES["embedding"].with_input(3, draw(4, W)), "the table of positions ends there"),
    (CASES["conv"].with_attributes(activation="Swirl"), 'unsupported activation "Swirl"'),
    (CASES["gemm-relu"].with_attributes(activation_beta=1.0), '"activation_beta" means nothing'),
]


@pytest.mark.parametrize(("case", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refusals_name_their_cause(case, cause):
    assert cause in refusal(case.results)
