#!/usr/bin/env python3
"""Compiles a model with gigabytes of weights, and checks the compiler's peak memory.

The model has linear attention with transposed, merged and tied weights, in three variants and for
the default targets. The peak, which counts mapped pages, must stay under 1.5 times the weights plus
1 GB, and the bundle must store no weight twice. It needs twice the weights in free disk space.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "python"))
from detc.graph import WEIGHTS, Graph

ONNX_OPS = {
    "add": "Add",
    "matmul": "MatMul",
    "softmax": "Softmax",
    "take": "Gather",
    "tanh": "Tanh",
    "transpose": "Transpose",
}
CASES = ["model.json", "model.json --half f16", "model.onnx", "model.onnx --half bf16"]


class Model(Graph):
    def __init__(self, weight_bytes: float, width: int, layers: int) -> None:
        """The tied embedding takes what the layers leave of `weight_bytes`."""
        super().__init__()
        words = int(weight_bytes / 4 / width) - 4 * layers * width
        x = self.apply(
            "take", "embedding", self.input("ids", "i64", ["tokens"], [0, words]), axis=0
        )
        for layer in range(layers):
            q, k, v = (self.linear(x, self.weight(f"{w}{layer}", width, width)) for w in "qkv")
            scores = self.apply("softmax", self.apply("matmul", self.transposed(k), v))
            out = self.weight(f"o{layer}", width, width)
            mixed = self.apply("matmul", self.apply("matmul", q, scores), out)
            x = self.apply("tanh", self.apply("add", x, mixed))
        self.logits = self.linear(x, self.weight("embedding", words, width))
        self.output(self.logits)

    def apply(self, op: str, *inputs: str, **attributes: object) -> str:
        return self.node(f"{op}{len(self.nodes)}", op, *inputs, **attributes)

    def transposed(self, x: str) -> str:
        return self.apply("transpose", x, perm=[1, 0])

    def linear(self, x: str, weight: str) -> str:
        return self.apply("matmul", x, self.transposed(weight))

    def stored_bytes(self, half: bool) -> int:
        """Packed weights have whole panels. A lookup cannot read the rounded embedding."""
        shapes = self.weight_shapes
        packed = sum(math.ceil(rows / 16) * 16 * width for rows, width in shapes.values())
        return 2 * packed + 4 * math.prod(shapes["embedding"]) if half else 4 * packed

    def write(self, folder: Path, misalignment: int = 0) -> None:
        """Both graphs read the one file of weights."""
        offsets = self.write_weights(folder / WEIGHTS, misalignment)
        (folder / "model.json").write_text(json.dumps(self.as_json()))
        if misalignment == 0:
            (folder / "model.onnx").write_bytes(self.onnx(offsets))

    def write_weights(self, path: Path, misalignment: int) -> dict[str, int]:
        header: dict[str, Any] = {}
        end = 0
        for name, shape in self.weight_shapes.items():
            start, end = end, end + 4 * math.prod(shape)
            header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8 + misalignment)
        block = np.random.default_rng(1).uniform(-0.05, 0.05, 1_000_003).astype("f4")
        with path.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            for done in range(0, end // 4, len(block)):
                file.write(block[: end // 4 - done].tobytes())
        return {name: 8 + len(text) + entry["data_offsets"][0] for name, entry in header.items()}

    def onnx(self, offsets: dict[str, int]) -> bytes:
        from onnx import TensorProto, helper

        weights = []
        for name, shape in self.weight_shapes.items():
            tensor = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT)
            tensor.data_location = TensorProto.EXTERNAL
            place = {"location": WEIGHTS, "offset": offsets[name], "length": 4 * math.prod(shape)}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            weights.append(tensor)
        graph = helper.make_graph(
            [helper.make_node(ONNX_OPS[n["op"]], n["inputs"], [n["name"]]) for n in self.nodes],
            "large",
            [helper.make_tensor_value_info("ids", TensorProto.INT64, ["tokens"])],
            [helper.make_tensor_value_info(self.logits, TensorProto.FLOAT, None)],
            weights,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
        return bytes(model.SerializeToString())


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    stored_bytes: int


def compile_in(folder: Path, detc: Path, words: str) -> Cost:
    # A child of this process would start with its peak memory.
    timed = ["time", "--format=%e %U %S %M", "--output=cost"]
    subprocess.run(
        [*timed, detc, "compile", "-o", "bundle", *words.split()], cwd=folder, check=True
    )
    seconds, user, system, kilobytes = map(float, (folder / "cost").read_text().split())
    stored = (folder / "bundle" / "constants.bin").stat().st_size
    return Cost(seconds, user + system, int(kilobytes) * 1024, stored)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"default: {CASES}")
    parser.add_argument("--gigabytes", type=float, default=2.5, help="of weights, from 1.2 up")
    parser.add_argument("--detc", type=Path, default=Path(__file__).parents[2] / "build" / "detc")
    args = parser.parse_args()
    if args.gigabytes < 1.2:
        parser.error("the layers alone take over a gigabyte")
    weights = args.gigabytes * 1e9
    limit = 1.5 * weights + 1e9
    print(f"{weights / 1e9:.2f} GB of weights, so the limit is {limit / 1e9:.2f} GB")
    print(f"{'':<24}{'seconds':>9}{'CPU':>7}{'peak GB':>9}{'stored GB':>11}")
    failed = False
    with tempfile.TemporaryDirectory() as name:
        model = Model(weights, width=2048, layers=16)
        model.write(Path(name))
        for case in args.cases:
            cost = compile_in(Path(name), args.detc.resolve(), f"{case} --dim tokens=1,64,4096")
            room = model.stored_bytes(half="--half" in case)
            holds = cost.peak_bytes < limit and cost.stored_bytes <= room
            failed |= not holds
            print(
                f"{case:<24}{cost.seconds:>9.1f}{cost.cpu_seconds:>7.1f}"
                f"{cost.peak_bytes / 1e9:>9.2f}{cost.stored_bytes / 1e9:>11.2f}"
                f"  {'ok' if holds else 'TOO MUCH'}",
                flush=True,
            )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
