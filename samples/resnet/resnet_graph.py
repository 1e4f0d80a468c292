"""ResNet, with timm's names for its weights, and each batch norm folded into its convolution."""

import numpy as np
from numpy.typing import NDArray

from detc.graph import Graph

MODEL = "timm/resnet18.a1_in1k"
EPSILON = np.float32(1e-5)
CLASSES, SIDE = 1000, 224
# The blocks in each stage, and whether they are bottlenecks.
ARCHITECTURES = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
}

Floats = NDArray[np.float32]


def fold_batch_norms(stored: dict[str, Floats]) -> dict[str, Floats]:
    """Each step is rounded as IEEE 754 says, so every machine writes the same weights."""
    folded = {key: stored[key] for key in ("fc.weight", "fc.bias")}
    for conv in (key.removesuffix(".weight") for key, x in stored.items() if x.ndim == 4):
        norm = conv.replace("conv", "bn").replace("downsample.0", "downsample.1")
        scale = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + EPSILON)
        shift = stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * scale
        folded[f"{conv}.weight"] = stored[f"{conv}.weight"] * scale[:, None, None, None]
        folded[f"{conv}.bias"] = shift.reshape(-1, 1, 1)
    return folded


class ResNet(Graph):
    def __init__(self, architecture: str) -> None:
        super().__init__(architecture, dims={"batch": 1, "side": SIDE})
        stages, self.bottleneck = ARCHITECTURES[architecture]
        image = self.input("image", "f32", ["batch", 3, "side", "side"])
        x = self.node("stem", "relu", self.conv("conv1", image, 3, 64, 7, 2))
        border = [[0, 0], [0, 0], [1, 1], [1, 1]]
        pool = {"window": [1, 1, 3, 3], "strides": [1, 1, 2, 2], "padding": border}
        x, channels = self.node("stem.pool", "reduce_window", x, combine="max", **pool), 64
        for stage, blocks in enumerate(stages):
            for i in range(blocks):
                stride = 2 if stage > 0 and i == 0 else 1
                x, channels = self.block(f"layer{stage + 1}.{i}", x, channels, 64 << stage, stride)
        x = self.node("features", "mean", x, axes=[2, 3])
        weight = self.weight("fc.weight", CLASSES, channels)
        x = self.node("fc", "dot", x, weight, lhs_contracting=[1], rhs_contracting=[1])
        self.output(self.node("logits", "add", x, self.weight("fc.bias", CLASSES)))

    def conv(self, name: str, x: str, ins: int, outs: int, size: int, stride: int) -> str:
        weight = self.weight(f"{name}.weight", outs, ins, size, size)
        padding = [[size // 2] * 2] * 2
        x = self.node(f"{name}.sums", "conv", x, weight, strides=[stride] * 2, padding=padding)
        return self.node(name, "add", x, self.weight(f"{name}.bias", outs, 1, 1))

    def block(self, name: str, x: str, ins: int, width: int, stride: int) -> tuple[str, int]:
        """Returns the result and its channels."""
        layers = [(width, 3, stride), (width, 3, 1)]
        if self.bottleneck:
            layers = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        y, channels = x, ins
        for i, (outs, size, step) in enumerate(layers, 1):
            y, channels = self.conv(f"{name}.conv{i}", y, channels, outs, size, step), outs
            if i < len(layers):
                y = self.node(f"{name}.relu{i}", "relu", y)
        if stride != 1 or ins != channels:
            x = self.conv(f"{name}.downsample.0", x, ins, channels, 1, stride)
        return self.node(name, "relu", self.node(f"{name}.sum", "add", y, x)), channels
