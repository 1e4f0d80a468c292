"""As much of the runtime's C API as it takes to serve requests of many sizes in one process."""

import ctypes
from ctypes import byref, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Self

import numpy as np

from workload.detc import Failure
from workload.tensors import Array

DTYPES = {np.dtype(np.bool_): 0, np.dtype(np.int64): 4, np.dtype(np.float32): 11}
HOST_MEMORY, MAX_RANK = 0, 8


class Options(ctypes.Structure):
    """The start of `detc_context_options`."""

    _fields_ = (
        ("size", c_size_t),
        ("device", c_int32),
        ("cuda_device", c_int32),
        ("threads", c_int32),
    )


class Context:
    """On the CPU. The caller keeps an array alive for as long as it is bound."""

    def __init__(self, library: Path, bundle: Path, threads: int) -> None:
        self.api, self.handle = ctypes.CDLL(str(library)), c_void_p()
        self.api.detc_error_message.restype = ctypes.c_char_p
        loaded, options = c_void_p(), Options(ctypes.sizeof(Options), threads=threads)
        self.check(self.api.detc_bundle_load(bytes(bundle), None, byref(loaded)))
        status = self.api.detc_context_create(loaded, byref(options), byref(self.handle))
        self.api.detc_bundle_free(loaded)
        self.check(status)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.api.detc_context_free(self.handle)

    def check(self, status: int) -> None:
        if status != 0:
            raise Failure(self.api.detc_error_message(self.handle).decode())

    def set_dim(self, name: str, size: int) -> None:
        self.check(self.api.detc_context_set_dim(self.handle, name.encode(), c_int64(size)))

    def output_shape(self, name: str) -> list[int]:
        """An axis that a run finds has its bound, until that run."""
        shape, rank = (c_int64 * MAX_RANK)(), c_size_t()
        arguments = (name.encode(), shape, c_size_t(MAX_RANK), byref(rank))
        self.check(self.api.detc_context_output_shape(self.handle, *arguments))
        return list(shape[: rank.value])

    def run(self, inputs: dict[str, Array], outputs: dict[str, Array]) -> None:
        binds = (self.api.detc_context_bind_input, self.api.detc_context_bind_output)
        for bind, arrays in zip(binds, (inputs, outputs), strict=True):
            for name, array in arrays.items():
                buffer = (DTYPES[array.dtype], c_void_p(array.ctypes.data), c_size_t(array.nbytes))
                self.check(bind(self.handle, name.encode(), *buffer, HOST_MEMORY))
        self.check(self.api.detc_context_run(self.handle))
