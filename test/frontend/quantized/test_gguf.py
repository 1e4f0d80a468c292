"""GGUF tensors as constants, against the `gguf` package."""

import struct
from pathlib import Path

import gguf
import numpy as np
import pytest

from block_steps import block_dot, blocks_of
from gguf_files import FLOAT_TYPES, HALVES, QUANTIZED_TYPES, decoded, random_stored, write_gguf
from trial import Trial, normal

pytest_plugins = ["user"]

COMPILE = "compile graph.json -o bundle"


def tensors_in(user, tensors, prepare=lambda writer: None):
    write_gguf("w.gguf", tensors, prepare)
    trial = Trial(user)
    for name in tensors:
        trial.constant(name, file="w.gguf")
    return trial


def add_product(trial, name, x, weight):
    return trial.node(name, "dot", x, weight, lhs_contracting=[-1], rhs_contracting=[1])


def test_every_type_decodes_as_the_package_does(user):
    shapes = {"small": (512,), "deferred": (3, 50, 768)}
    tensors = {
        f"{kind} {size}": (kind, random_stored(kind, shape))
        for kind in FLOAT_TYPES + QUANTIZED_TYPES
        for size, shape in shapes.items()
    }
    for kind, places in HALVES.items():
        stored = tensors[f"{kind} deferred"][1]
        for row, half in enumerate([0.0, -0.0, 6e-8, 65504, np.inf, np.nan]):
            for place in places:
                stored[0, row, place : place + 2] = list(np.float16(half).tobytes())
    trial = tensors_in(user, tensors, lambda writer: writer.add_custom_alignment(256))
    for name, (kind, stored) in tensors.items():
        with np.errstate(invalid="ignore"):
            wanted = decoded(kind, stored)
        trial.expect(trial.node(f"{name} in f32", "convert", name, dtype="f32"), wanted)
    trial.evaluate()


@pytest.mark.parametrize("kind", QUANTIZED_TYPES)
def test_a_dot_is_a_block_dot_on_every_device_and_the_bundle_is_small(user, kind):
    stored = random_stored(kind, (80, 768))
    trial = tensors_in(user, {"w": (kind, stored)})
    x, ids = normal(21, 768), np.array([79, 0, 33], "i4")
    wanted = block_dot(x, blocks_of(kind, stored))
    trial.expect(add_product(trial, "many", trial.given("rows", x), "w"), wanted)
    trial.expect(add_product(trial, "one", trial.given("row", x[4]), "w"), wanted[4])
    looked_up = trial.node("embedded", "take", "w", trial.given("ids", ids))
    trial.expect(looked_up, decoded(kind, stored)[ids])
    trial.check_everywhere()
    assert Path("bundle/constants.bin").stat().st_size <= 1.1 * Path("w.gguf").stat().st_size


@pytest.mark.parametrize("kind", ["Q5_1", "Q4_K", "Q6_K"])
def test_weights_only_multiplies_in_floats_and_stays_small(user, kind):
    stored = random_stored(kind, (80, 512))
    trial = tensors_in(user, {"w": (kind, stored)})
    trial.output(add_product(trial, "y", trial.given("x", normal(3, 512)), "w"))
    floats = Trial(user)
    weight = floats.stored("w", decoded(kind, stored))
    floats.output(add_product(floats, "y", floats.given("x", normal(3, 512)), weight))
    trial.wanted = floats.evaluate()
    trial.check_everywhere("--weights-only")
    assert Path("bundle/constants.bin").stat().st_size <= 1.1 * Path("w.gguf").stat().st_size


def test_a_dot_across_the_blocks_is_in_floats_and_quantize_changes_nothing(user):
    stored = random_stored("Q5_0", (64, 32))
    trial = tensors_in(user, {"w": ("Q5_0", stored)})
    x = normal(2, 32)
    trial.expect(
        add_product(trial, "along", trial.given("x", x), "w"),
        block_dot(x, blocks_of("Q5_0", stored)),
    )
    across = trial.node("across", "matmul", trial.given("unit", np.eye(64, dtype="f4")), "w")
    trial.expect(across, decoded("Q5_0", stored) + np.float32(0))
    trial.evaluate()
    trial.evaluate("--quantize q4_0")


def test_a_golden_names_the_tensor_that_changed(user):
    tensors = {name: ("Q4_K", random_stored("Q4_K", (2, 256))) for name in ("kept", "changed")}
    trial = tensors_in(user, tensors)
    trial.output(trial.node("y", "add", "kept", "changed"))
    trial.write()
    user.compile()
    user("golden record bundle -o golden.json")
    tensors["changed"][1][1, 3] ^= 1
    write_gguf("w.gguf", tensors)
    user.compile()
    report = user("golden check bundle golden.json", status=1)
    assert '"changed"' in report
    assert '"kept"' not in report


def test_other_types_are_refused_by_name_when_they_are_used(user):
    others = {kind.name for kind in gguf.GGML_QUANT_SIZES} - {*FLOAT_TYPES, *QUANTIZED_TYPES}
    kinds = [*sorted(others), "Q8_0"]
    write_gguf("w.gguf", {kind.lower(): (kind, random_stored(kind, (1, 256))) for kind in kinds})
    for kind in kinds:
        name = kind.lower()
        user.write(
            "graph.json", {"constants": [{"name": name, "file": "w.gguf"}], "outputs": [name]}
        )
        if kind in others:
            user.refused(COMPILE, saying=[f'w.gguf: tensor "{name}" has the type {kind}, which'])
    user("eval graph.json -o out.safetensors")


def text(value):
    return struct.pack("<Q", len(value)) + value


def entry(name=b"w", shape=(32, 2), kind=8, offset=0):
    return text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)


def key(name, kind, value):
    return text(name) + struct.pack("<I", kind) + value


def file(*entries, keys=(), version=3):
    entries = entries or [entry()]
    header = b"GGUF" + struct.pack("<IQQ", version, len(entries), len(keys))
    header += b"".join([*keys, *entries])
    return header + bytes(-len(header) % 32 + 200)


def listing(kind, count):
    return struct.pack("<IQ", kind, count)


BAD_FILES = [
    (b"", "the file is empty"),
    (b"version https://git-lfs", "a Git LFS pointer"),
    (b"lmgg" + file()[4:], "this is not a GGUF file"),
    (file(version=1), "GGUF version 1, and detc reads 2 and 3"),
    (file(version=3 << 24), "big-endian"),
    (file()[:30], "the file is truncated: it ends inside its header"),
    (file()[:-133], 'the file is truncated: tensor "w" has 68 bytes at offset 0'),
    (b"GGUF" + struct.pack("<IQQ", 3, 2**62, 0), "tensors, and the limit is 1000000"),
    (file(keys=[key(b"k", 8, struct.pack("<Q", 2**64 - 1))]), "truncated"),
    (file(keys=[key(b"k", 9, listing(10, 2**61))]), "truncated"),
    (file(keys=[key(b"k", 9, listing(8, 2**40))]), "truncated"),
    (file(keys=[key(b"k", 9, listing(9, 1) * 1000)]), "nests more than 8 lists"),
    (file(keys=[key(b"k", 13, b"")]), "the unknown type 13"),
    (file(keys=[key(b"k", 0, b"1")] * 2), 'the key "k" twice'),
    (file(keys=[key(b"general.alignment", 4, bytes(4))]), "is not a power of 2"),
    (file(entry(), entry()), 'two tensors are named "w"'),
    (file(entry(), entry(b"v", offset=64)), '"w" and "v" overlap'),
    (file(entry(offset=2**64 - 32)), "truncated"),
    (file(entry(offset=2)), "not a multiple of the alignment, 32"),
    (file(entry(shape=(2**32, 2**32))), "impossible shape"),
    (file(entry(shape=(32, 2**63))), "impossible shape"),
    (file(entry(shape=(0, 2**50))), "2^40"),
    (file(entry(shape=(1,) * 9)), "has 9 axes"),
    (file(entry(shape=(48, 2))), "rows of 48 elements, and Q8_0 needs a multiple of 32"),
    (file(entry(kind=99)), "has the type number 99"),
    (file(entry(b"w1")), 'has no tensor "w"'),
]


def test_a_bad_file_is_refused(user):
    user.write("graph.json", {"constants": [{"name": "w", "file": "w.gguf"}], "outputs": ["w"]})
    for good in (file(), file(version=2), file(entry(shape=(32, 0)))):
        Path("w.gguf").write_bytes(good)
        user("eval graph.json -o out.safetensors")
    for contents, saying in BAD_FILES:
        Path("w.gguf").write_bytes(contents)
        user.refused(COMPILE, saying=["/constants/0", saying])
