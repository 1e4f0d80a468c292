"""The GPT-2 sample: its graph with tiny random weights, and its app with distilgpt2."""

import json
import os
import random
import shutil

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

import prepare
from conftest import BUILD, ROOT, detc, execute
from detc.graph import WEIGHTS
from gpt2_graph import Config, Gpt2
from hub_files import fetched_or_skip

APP = BUILD / "test/samples/gpt2/gpt2"
TINY = Config(layers=2, heads=2, width=16, positions=300, vocabulary=257)
BATCH, CHUNK, WHOLE = 3, 8, 270  # WHOLE spans several of attention's blocks.
REQUESTS = [
    ["--seed=1", "--temperature=0.8", "--top-k=40", "--tokens=12", "The night train to Zürich"],
    ["--seed=2", "--temperature=1.5", "--top-k=64", "--tokens=3", "A"],
    ["--seed=3", "--temperature=1", "--top-k=5", "--tokens=6", "one two three four five " * 4],
    ["--seed=4", "--temperature=0", "--top-k=9", "--tokens=5", ""],
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder like prepare.py's, in which each byte is a token."""
    folder, model, rng = tmp_path_factory.mktemp("tiny"), Gpt2(TINY), np.random.default_rng(0)
    weights = {
        key: rng.uniform(-0.7, 0.7, s).astype("f4") for key, s in model.weight_shapes.items()
    }
    save_file(weights, folder / WEIGHTS)
    (folder / "graph.json").write_text(model.as_text())
    tokens = "".join(f"token 1 {byte}\n" for byte in range(256))
    (folder / "tokenizer.txt").write_text(tokens + "token 0\nclass 0 O\nend 256\n")
    dims = [f"--dim=batch={BATCH}", f"--dim=seq=1,{CHUNK},{WHOLE}", "--target=host"]
    detc("compile", folder / "graph.json", "-o", folder / "bundle", "--target=sm_80", *dims)
    return folder


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distilgpt2")
    graph = fetched_or_skip(prepare.prepare, prepare.MODEL, folder)
    dims = ["--dim=batch=1,3", f"--dim=seq=1,{CHUNK}", "--dim=context=128"]
    detc("compile", graph, "-o", folder / "bundle", "--target=host", *dims)
    yield folder
    shutil.rmtree(folder)


def app(folder, *words, status=0):
    return execute(APP, folder / "bundle", folder / "tokenizer.txt", *words, status=status)


def ids(folder, *words):
    return [list(map(int, line.split())) for line in app(folder, "--ids", *words).splitlines()]


def step(folder, tokens, seq, start=0, after=None, device="cpu", **sampling):
    """Runs a list of tokens for each request, on the caches that an earlier step left."""
    unused = np.full((BATCH, TINY.heads, TINY.positions, TINY.depth), np.nan, "f4")
    inputs = {name: after[f"{name}.new"] if after else unused for name in TINY.caches}
    inputs["ids"] = np.array([[*row, *[0] * (seq - len(row))] for row in tokens], "i4")
    values = {"start": start, "count": [len(row) for row in tokens], "seed": [1, 2, 3]}
    values |= {"temperature": 1, "top_k": 40} | sampling
    for name, value in values.items():
        inputs[name] = np.full(BATCH, value, {"seed": "u8", "temperature": "f4"}.get(name, "i4"))
    given, taken = folder / "in.safetensors", folder / "out.safetensors"
    save_file(inputs, given)
    detc("run", folder / "bundle", "-i", given, "-o", taken, "--device", device)
    return load_file(taken)


def prompts(*lengths):
    return [random.Random(n).choices(range(256), k=n) for n in lengths]


def reference_logits(weights, tokens):
    """GPT-2 as its paper has it, in f64 and with no cache."""

    def linear(x, key):
        return x @ weights[f"{key}.weight"] + weights[f"{key}.bias"]

    def norm(x, key):
        unit = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + TINY.epsilon)
        return unit * weights[f"{key}.weight"] + weights[f"{key}.bias"]

    n = len(tokens)
    x = weights["wte.weight"][tokens].astype("f8") + weights["wpe.weight"][:n]
    for h in (f"h.{i}" for i in range(TINY.layers)):
        qkv = linear(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn")
        q, k, v = qkv.reshape(n, 3, TINY.heads, -1).transpose(1, 2, 0, 3)
        odds = np.tril(np.exp(q @ k.mT / np.sqrt(TINY.depth)))
        y = (odds / odds.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(n, -1)
        x = x + linear(y, f"{h}.attn.c_proj")
        y = linear(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
        y = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
        x = x + linear(y, f"{h}.mlp.c_proj")
    return weights["wte.weight"] @ norm(x[-1], "ln_f")


def test_the_graph_is_gpt2(tiny):
    texts = prompts(1, 40, WHOLE)
    want = [reference_logits(load_file(tiny / WEIGHTS), text) for text in texts]
    np.testing.assert_allclose(step(tiny, texts, WHOLE)["logits"], want, atol=2e-5)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_decoding_gives_the_bits_of_one_prefill(tiny, device):
    texts, known = prompts(6, 67, 259), np.array([0, 61, 253])
    state = step(tiny, [text[:n] for text, n in zip(texts, known, strict=True)], WHOLE)
    for _ in range(6):
        fresh = [[text[n]] for text, n in zip(texts, known, strict=True)]
        state = step(tiny, fresh, 1, known, state, device)
        known += 1
        whole = step(tiny, [text[:n] for text, n in zip(texts, known, strict=True)], WHOLE)
        assert state["logits"].tobytes() == whole["logits"].tobytes()
        assert state["token"].tolist() == whole["token"].tolist()


def test_an_idle_request_keeps_its_cache(tiny):
    before = step(tiny, prompts(5, 6, 7), CHUNK)
    after = step(tiny, [[1], [], [2]], 1, [5, 0, 7], before)
    for name in (f"{cache}.new" for cache in TINY.caches):
        kept = [before[name][row].tobytes() == after[name][row].tobytes() for row in range(BATCH)]
        assert kept == [False, True, False]


def test_a_step_that_does_not_fit_the_cache_fails(tiny):
    last = TINY.positions - CHUNK
    state = step(tiny, [[1], [], [2]], CHUNK, [last, last + 1, 0])
    assert not np.isnan(state["layer0.keys.new"][0, :, last:]).any()
    with pytest.raises(AssertionError, match=f'"cache slot" got the value {TINY.positions},'):
        step(tiny, [[1], [], [2]], CHUNK, [last + 1, 0, 0])


def test_samples_follow_the_tempered_top_k_distribution(tiny):
    draws, k, temperature = 2000, 5, 0.4
    logits = step(tiny, [list(b"abc")] * BATCH, CHUNK)["logits"][0]
    best = np.argsort(-logits)[:k]
    odds = np.exp(logits[best] / temperature)
    seeds = [word for seed in range(draws) for word in (f"--seed={seed}", "abc")]
    flags = ["--tokens=1", f"--top-k={k}", f"--temperature={temperature}", "--threads=1"]
    drawn = np.bincount([[*row, 256][3] for row in ids(tiny, *flags, *seeds)], minlength=257)
    assert drawn[best].sum() == draws
    np.testing.assert_allclose(drawn[best] / draws, odds / odds.sum(), atol=0.04)
    assert ids(tiny, "--tokens=1", "--temperature=0", "abc") == [[*b"abc", best[0]]]


def test_the_app_gives_the_same_tokens_on_the_stand_in_driver(tiny):
    words = ["--tokens=4", "abc", "--seed=9", "a prompt", "x", "--tokens=2", "last"]
    assert ids(tiny, *words, "--device=cuda") == ids(tiny, *words)


def test_a_request_may_fill_the_cache_beside_one_that_prefills(tiny):
    filler = ["--tokens=5", "f" * (TINY.positions - 4)]
    others = [word for i in range(12) for word in ("--tokens=2", "p" * (20 + i))]
    [alone] = ids(tiny, *filler)
    assert len(alone) == TINY.positions + 1
    assert ids(tiny, *filler, *others) == [alone, *ids(tiny, *others)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--tokens=301", "a"], "context >= 301"),
        (["--top-k=65", "a"], "candidates >= 65"),
        (["--temperature=nan", "a"], "--temperature takes a number"),
        (["--seed=-1", "a"], "--seed takes a number"),
        ([os.fsdecode(b"caf\xe9")], "not UTF-8 at byte 3"),
    ],
)
def test_the_app_says_what_is_wrong(tiny, words, message):
    assert message in app(tiny, *words, status=2)


def test_a_decode_step_stores_no_cache_and_no_second_copy_of_a_weight(pretrained):
    report = json.loads(detc("inspect", pretrained / "bundle", "--json", "--dim=batch=1"))
    [plan] = report["variants"][0]["targets"].values()
    assert plan["arena_bytes"] < 12 * 128 * 64 * 4
    constants = (pretrained / "bundle/constants.bin").stat().st_size
    assert constants < (pretrained / WEIGHTS).stat().st_size


def test_the_tokenizer_matches_the_tokenizers_package(pretrained):
    texts = [
        "It's 22:40 and we'll've DON'T 'tis ''s",
        "  two  spaces\t\ttabs \n\n lines \r\n end   ",
        "Zürich, naïve cafe\u0301; Ελληνικά и русский; "
        "日本語のテキスト、한국어; العربية ١٢٣; हिन्दी",
        "½ ² Ⅷ \u00a0\u00a0x \u2003\u3000y \u200b \x1c\x1d \x85z 👩\u200d👩\u200d👧 🇨🇭",
        "a" * 100 + "=" * 20,
    ]
    rng, alphabet = random.Random(0), "".join(texts[:4])
    texts += ["".join(rng.choices(alphabet, k=rng.randint(1, 30))) for _ in range(500)]
    theirs = Tokenizer.from_file(hf_hub_download(prepare.MODEL, "tokenizer.json")).compile()
    want = [list(row.ids) for row in theirs.encode_batch(texts)]
    assert ids(pretrained, "--tokens=0", "--", *texts) == want
    assert app(pretrained, "--tokens=0", texts[2]) == texts[2] + "\n"


def test_the_pretrained_model_makes_sense(pretrained):
    text = app(pretrained, "--temperature=0", "--tokens=5", "Monday, Tuesday, Wednesday,")
    assert text == "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday\n"


def test_a_request_does_not_depend_on_its_place_its_neighbours_or_the_threads(pretrained):
    alone = [ids(pretrained, *request)[0] for request in REQUESTS]
    for order, threads in (([0, 1, 2, 3], 1), ([3, 2, 0, 1], 3), ([2, 0], 2)):
        words = [word for i in order for word in REQUESTS[i]]
        assert ids(pretrained, *words, f"--threads={threads}") == [alone[i] for i in order]
    assert ids(pretrained, *REQUESTS[0][:-1], "--seed=5", REQUESTS[0][-1]) != alone[:1]


def test_the_golden_holds(pretrained):
    detc("golden", "check", pretrained / "bundle", ROOT / "samples/gpt2/golden.json")
