"""Seeded tensors, and safetensors files on a machine that has only NumPy."""

import base64
import hashlib
import json
import math
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# NumPy has no bf16, so its arrays hold the bits.
STORAGE = {
    "bool": "?", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8",
    "u8": "u1", "u16": "u2", "u32": "u4", "u64": "u8",
    "f16": "f2", "bf16": "u2", "f32": "f4", "f64": "f8",
}  # fmt: skip
FLOATS = ("f16", "bf16", "f32", "f64")
PATCHES, PATCH_ELEMENTS = 257, 4099


@dataclass(frozen=True)
class Data:
    """A recipe that gives the same tensor on every machine and with every NumPy.

    `uniform` and `zipf` draw from [low, high). `bits` draws bit patterns, so floats get every
    exponent, subnormals and NaNs. `given` is the base64 in `text`. `sparse` is zeros with evenly
    spread uniform patches, so that a huge file takes no time to write.
    """

    dtype: str
    shape: list[int]
    fill: Literal["uniform", "zipf", "bits", "given", "sparse"] = "uniform"
    low: float = -1
    high: float = 1
    text: str = ""

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(STORAGE[self.dtype]).itemsize

    def make(self, name: str) -> Array:
        """The elements, flat. Each name has a stream of its own."""
        storage, count = STORAGE[self.dtype], math.prod(self.shape)
        if self.fill == "given":
            return np.frombuffer(base64.b64decode(self.text), storage)
        # Unlike the distributions over it, NumPy promises never to change this stream.
        words = np.random.PCG64(zlib.crc32(name.encode())).random_raw(count)
        if self.dtype == "bool":
            return np.asarray(words % 2, storage)
        if self.fill == "bits":
            return np.frombuffer(words, storage, count)
        unit = (words >> 11) * 2.0**-53
        if self.fill == "zipf":
            shares = np.cumsum(1 / np.arange(1, self.high - self.low + 1))
            return np.asarray(self.low + np.searchsorted(shares, unit * shares[-1]), storage)
        values = self.low + unit * (self.high - self.low)
        if self.dtype == "bf16":
            return np.asarray(values.astype("f4").view("u4") >> 16, storage)
        return np.asarray(values if self.dtype in FLOATS else np.floor(values), storage)

    def write(self, name: str, file: BinaryIO) -> None:
        if self.fill != "sparse":
            file.write(self.make(name).data)
            return
        patches = replace(self, shape=[PATCHES, PATCH_ELEMENTS]).make(name).reshape(PATCHES, -1)
        start, room = file.tell(), math.prod(self.shape) - PATCH_ELEMENTS
        for i, patch in enumerate(patches):
            file.seek(start + i * room // (PATCHES - 1) * patch.itemsize)
            file.write(patch.data)


def save(path: Path, tensors: dict[str, Data]) -> None:
    # Widest first, so that every tensor is aligned.
    order = sorted(tensors, key=lambda name: -np.dtype(STORAGE[tensors[name].dtype]).itemsize)
    header, end = {}, 0
    for name in order:
        data = tensors[name]
        span = [end, end := end + data.bytes]
        header[name] = {"dtype": data.dtype.upper(), "shape": data.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name in order:
            tensors[name].write(name, file)


def load(path: Path, widen: bool = False) -> dict[str, Array]:
    """With `widen`, halves become `f32`."""
    raw = memoryview(path.read_bytes())
    end = 8 + struct.unpack_from("<Q", raw)[0]
    header = json.loads(bytes(raw[8:end]))
    header.pop("__metadata__", None)
    arrays = {}
    for name, entry in header.items():
        dtype = entry["dtype"].lower()
        array = np.frombuffer(raw[end:][slice(*entry["data_offsets"])], STORAGE[dtype])
        if widen and dtype in ("f16", "bf16"):
            array = (array.astype("u4") << 16).view("f4") if dtype == "bf16" else array.astype("f4")
        arrays[name] = array.reshape(entry["shape"])
    return arrays


def hashes(path: Path) -> dict[str, str]:
    return {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in load(path).items()}
