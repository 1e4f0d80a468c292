"""Small PyTorch programs that loop, branch or select, as either exporter writes them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.jit._script import script  # Only a scripted function keeps its loops and branches.

from exporters.check import Tensors


class Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *tensors: Any) -> Any:
        return self.function(*tensors)


def newton(a: torch.Tensor) -> torch.Tensor:
    y = a
    while bool((y * y - a).abs().max() > 1e-3):
        y = (y + a / y) / 2
    return y


def functional_newton(a: Any) -> Any:
    return torch.while_loop(
        lambda y: (y * y - a).abs().max() > 1e-3, lambda y: ((y + a / y) / 2,), (a.clone(),)
    )[0]


def branch(x: torch.Tensor) -> torch.Tensor:
    return x.exp() if bool(x.sum() > 0) else torch.cat([x, x])


def functional_branch(x: Any) -> Any:
    return torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: torch.cat([x, x]), (x,))


def window(x: Any, p: Any) -> Any:
    return x[p : p + 4].cumsum(0)


def double_negatives(x: Any) -> Any:
    x = x.clone()
    x[x < 0] *= 2
    return x


class Suppress(torch.autograd.Function):  # type: ignore[misc]
    """ONNX's op for the TorchScript exporter, as YOLO's exports have it."""

    @staticmethod
    def forward(*_: Any) -> Any:
        return torch.zeros(2, 3, dtype=torch.int64)

    @staticmethod
    def symbolic(graph: Any, *inputs: Any) -> Any:
        return graph.op("NonMaxSuppression", *inputs, center_point_box_i=1)


class Detector(torch.nn.Module):  # type: ignore[misc]
    """A box and three scores for each place of an image, and then the boxes that are kept."""

    def __init__(self) -> None:
        super().__init__()
        self.head = torch.nn.Conv2d(3, 7, 4, stride=4)

    def forward(self, image: Any) -> Any:
        found = self.head(image).sigmoid().flatten(2)
        boxes, scores = found[:, :4].transpose(1, 2), found[:, 4:]
        limits = torch.tensor([20]), torch.tensor([0.3]), torch.tensor([0.7])
        _, label, place = Suppress.apply(boxes, scores, *limits).unbind(1)
        return boxes[0, place], scores[0, label, place], label


class Recurrent(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(8, 16, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, x: Any) -> Any:
        y, (_, cell) = self.lstm(x)
        return y, cell


@dataclass(frozen=True)
class Program:
    name: str
    make: Callable[[], Any]
    feeds: list[Tensors]  # The first is the exporter's example.
    axes: dict[int, str] = field(default_factory=lambda: {0: "n"})  # Of the first input.

    @property
    def flags(self) -> list[str]:
        return [f"--dim={name}=1..1000" for name in self.axes.values()]

    def export(self, path: Path) -> None:
        torch.manual_seed(0)
        model, names = self.make(), list(self.feeds[0])
        options: dict[str, Any] = {"dynamo": False, "dynamic_axes": {names[0]: self.axes}}
        if self.name.endswith("dynamo"):
            shapes = (self.axes, *[None] * (len(names) - 1))
            packed = (shapes,) if isinstance(model, Module) else shapes
            options = {"dynamo": True, "dynamic_shapes": packed, "external_data": False}
        example = tuple(torch.from_numpy(x) for x in self.feeds[0].values())
        torch.onnx.export(model, example, path, input_names=names, verbose=False, **options)


def programs() -> list[Program]:
    random = np.random.default_rng(1)

    def normal(shape: int | tuple[int, ...]) -> Any:
        return random.standard_normal(shape, np.float32)

    squares = [{"a": 1 + scale * normal(n) ** 2} for n, scale in [(5, 9), (1, 0), (1000, 100)]]
    signed = [{"x": normal(n) + mean} for n, mean in [(9, 0), (1, 9), (1, -9), (1000, 0), (7, 9)]]
    places = [(9, 2), (9, 0), (9, 7), (9, 9), (2, 0), (1000, 500)]
    windows = [{"x": normal((n, 3)), "p": np.array(p)} for n, p in places]
    sequences = [{"x": normal((2, n, 8))} for n in (5, 1, 1000)]
    images = [{"image": scale * normal((1, 3, n, 32))} for n, scale in [(32, 1), (4, 0), (200, 1)]]
    return [
        Program("program-newton-torchscript", partial(script, newton), squares),
        Program("program-newton-dynamo", partial(Module, functional_newton), squares),
        Program("program-branch-torchscript", partial(script, branch), signed),
        Program("program-branch-dynamo", partial(Module, functional_branch), signed),
        Program("program-window-torchscript", partial(Module, window), windows),
        Program("program-window-dynamo", partial(Module, window), windows),
        Program("program-masked-torchscript", partial(Module, double_negatives), signed),
        Program("program-masked-dynamo", partial(Module, double_negatives), signed),
        Program("program-lstm-torchscript", Recurrent, sequences, {1: "steps"}),
        Program("program-lstm-dynamo", Recurrent, sequences, {1: "steps"}),
        Program("program-detector-torchscript", Detector, images, {2: "height"}),
    ]
