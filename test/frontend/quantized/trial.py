"""A graph that is written together with its inputs and weights."""

from pathlib import Path

import numpy as np

from detc.graph import Graph

DTYPES = {"f2": "f16", "f4": "f32", "f8": "f64", "i1": "i8", "u1": "u8", "i4": "i32"}


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("f4")


def assert_same_bits(found, wanted):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    bits = [np.where(np.isnan(x), np.nan, x).view(f"u{x.itemsize}") for x in (found, wanted)]
    np.testing.assert_array_equal(*bits)


class Trial(Graph):
    def __init__(self, user):
        super().__init__()
        self.user, self.given_arrays, self.stored_arrays, self.wanted = user, {}, {}, {}

    def given(self, name, array, shape=None):
        self.given_arrays[name] = np.asarray(array, order="C")
        return self.input(name, DTYPES[array.dtype.str[1:]], shape or array.shape)

    def stored(self, name, array):
        self.stored_arrays[name] = np.ascontiguousarray(array)
        return self.constant(name, file="w.safetensors")

    def expect(self, name, wanted):
        self.output(name)
        self.wanted[name] = wanted

    def write(self):
        Path("graph.json").write_text(self.as_text())
        self.user.save("w.safetensors", **self.stored_arrays)
        self.user.save("in.safetensors", **self.given_arrays)

    def check_line(self, line):
        self.user(f"{line} -i in.safetensors -o out.safetensors")
        found = self.user.load()
        for name, wanted in self.wanted.items():
            print("checking", name, "of", line)
            assert_same_bits(found[name], wanted)
        return found

    def evaluate(self, flags=""):
        self.write()
        return self.check_line(f"eval graph.json {flags}")

    def check_everywhere(self, flags=""):
        """On the interpreter, the CPU and the GPU."""
        self.evaluate(flags)
        self.user(f"compile graph.json -o bundle --target host --target sm_80 {flags}")
        for device in ("cpu", "cuda"):
            self.check_line(f"run bundle --device {device}")
