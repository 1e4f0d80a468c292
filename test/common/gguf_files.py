"""GGUF files with random tensors, which the `gguf` package writes and decodes."""

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

FLOAT_TYPES = ("F32", "F16", "BF16")
# Where the f16 numbers lie in a group of each quantised type.
HALVES = {
    "Q8_0": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
}
QUANTIZED_TYPES = tuple(HALVES)


def random_stored(kind, shape, seed=0):
    """A tensor as the file has it. Codes and factors take every value."""
    random = np.random.default_rng(seed)
    if kind in FLOAT_TYPES:
        return gguf.quantize(random.normal(size=shape).astype("f4"), Type[kind])
    elements, size = gguf.GGML_QUANT_SIZES[Type[kind]]
    groups = random.integers(256, size=(*shape[:-1], shape[-1] // elements, size), dtype="u1")
    for place in HALVES.get(kind, []):
        halves = random.normal(scale=0.01, size=(*groups.shape[:-1], 1)).astype("f2")
        groups[..., place : place + 2] = halves.view("u1")
    return groups.reshape(*shape[:-1], groups.shape[-2] * size)


def decoded(kind, stored):
    return gguf.dequantize(stored, Type[kind])


def write_gguf(path, tensors, prepare=lambda writer: None):
    """`tensors` has a type and the stored array for each name."""
    writer = gguf.GGUFWriter(path, "test")
    prepare(writer)
    for name, (kind, stored) in tensors.items():
        writer.add_tensor(name, stored, raw_dtype=Type[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
