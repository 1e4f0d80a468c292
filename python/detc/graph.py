"""Builds a graph in detc's JSON format, for graphs that are too long to write by hand.

    graph = Graph("scores", dims={"batch": 8})
    x = graph.input("x", "f32", ["batch", 16])
    y = graph.node("y", "matmul", x, graph.weight("w"))
    graph.output(graph.node("scores", "softmax", y))
    Path("graph.json").write_text(graph.as_text())

A value is its name. Nothing is checked here: detc does that when it reads the graph.

This file needs only the standard library, because the installed samples and the kit of
scripts/gpu-check carry it without the rest of the package.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

Json = dict[str, Any]
Operand = str | float | Json  # A value's name, or a literal.
Names = TypeVar("Names", str, list[str])

WEIGHTS = "model.safetensors"


class Nodes:
    """What a graph and a function have in common."""

    def __init__(self) -> None:
        self.nodes: list[Json] = []

    def node(self, name: Names, op: str, *inputs: Operand, **attributes: object) -> Names:
        """`name` is a list for an op with several results."""
        self.nodes.append({"name": name, "op": op, "inputs": list(inputs), **attributes})
        return name


class Function(Nodes):
    """For `call`, `if`, `while` and `scan`, whose attributes take its `name`."""

    def __init__(self, name: str, inputs: Sequence[str]) -> None:
        super().__init__()
        self.name, self.inputs = name, list(inputs)
        self.outputs: list[str] = []

    def output(self, *names: str) -> None:
        self.outputs += names

    def as_json(self) -> Json:
        return {"inputs": self.inputs, "nodes": self.nodes, "outputs": self.outputs}


class Graph(Nodes):
    """Each method that adds a value returns its name. Entries keep the order of the calls."""

    def __init__(
        self,
        name: str | None = None,
        *,
        doc: str | None = None,
        dims: Mapping[str, int] | None = None,
    ) -> None:
        """`dims` has the default sizes of named dimensions."""
        super().__init__()
        self.name, self.doc, self.dims = name, doc, dict(dims or {})
        self.requirements: list[Json] = []
        self.inputs: list[Json] = []
        self.constants: list[Json] = []
        self.functions: list[Function] = []
        self.outputs: list[str | Json] = []
        self.weight_shapes: dict[str, list[int]] = {}

    def require(self, holds: str, reason: str) -> None:
        """`holds` is a formula that the sizes must meet, such as "past + seq <= 2048"."""
        self.requirements.append({"holds": holds, "reason": reason})

    def input(
        self,
        name: str,
        dtype: str,
        shape: Sequence[int | str],
        bounds: Sequence[float | str] | None = None,
    ) -> str:
        """`bounds` is the input's `range`: it includes the first and excludes the second."""
        entry: Json = {"name": name, "dtype": dtype, "shape": list(shape)}
        self.inputs.append(entry | ({"range": list(bounds)} if bounds else {}))
        return name

    def constant(self, name: str, **fields: object) -> str:
        """`fields` are a `dtype` and a `value`, or a `file`, as in the format."""
        self.constants.append({"name": name, **fields})
        return name

    def weight(self, name: str, *shape: int) -> str:
        """The tensor of this name in the file `WEIGHTS`, beside the graph.

        The file has the shape. One given here goes to `weight_shapes`, for making such a file.
        """
        self.weight_shapes[name] = list(shape)
        return self.constant(name, file=WEIGHTS)

    def function(self, name: str, *inputs: str) -> Function:
        """A new function, to add nodes and outputs to. `inputs` are the names of its parameters."""
        self.functions.append(Function(name, inputs))
        return self.functions[-1]

    def output(self, name: str, alias: str | None = None) -> None:
        """`alias` names an input whose buffer the output may share."""
        self.outputs.append({"name": name, "alias": alias} if alias else name)

    def as_json(self) -> Json:
        header = {
            "name": self.name,
            "doc": self.doc,
            "dims": dict(self.dims),
            "requires": list(self.requirements),
            "functions": {function.name: function.as_json() for function in self.functions},
        }
        return {key: value for key, value in header.items() if value} | {
            "inputs": list(self.inputs),
            "constants": list(self.constants),
            "nodes": list(self.nodes),
            "outputs": list(self.outputs),
        }

    def as_text(self) -> str:
        """JSON with an entry a line, and no empty list."""
        fields = (f'  "{key}": {_lines(value)}' for key, value in self.as_json().items() if value)
        return "{\n" + ",\n".join(fields) + "\n}\n"


def _lines(value: object) -> str:
    if not isinstance(value, list) or (len(value) == 1 and isinstance(value[0], str)):
        return json.dumps(value)
    return "[\n" + ",\n".join(f"    {json.dumps(entry)}" for entry in value) + "\n  ]"
