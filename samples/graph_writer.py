"""Writes JSON graphs, for the samples that are too long to write by hand."""

import json
from typing import Any

Json = dict[str, Any]
WEIGHTS = "model.safetensors"


class Graph:
    def __init__(self) -> None:
        self.constants: list[Json] = []
        self.nodes: list[Json] = []
        self.shapes: dict[str, list[int]] = {}

    def weight(self, key: str, *shape: int) -> str:
        """The file has the shape. One given here serves those who make weights of their own."""
        self.constants.append({"name": key, "file": WEIGHTS})
        self.shapes[key] = list(shape)
        return key

    def node(self, name: str, op: str, *inputs: str | float, **attributes: object) -> str:
        self.nodes.append({"name": name, "op": op, "inputs": list(inputs), **attributes})
        return name

    def top_k(self, values: str, indices: str, x: str, k: int | str) -> tuple[str, str]:
        self.nodes.append({"name": [values, indices], "op": "top_k", "inputs": [x], "k": k})
        return values, indices


def as_text(graph: Json) -> str:
    """JSON with one input, constant or node a line."""

    def field(value: object) -> str:
        if isinstance(value, list) and isinstance(value[-1], dict):
            return "[\n" + ",\n".join(f"    {json.dumps(item)}" for item in value) + "\n  ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{k}": {field(v)}' for k, v in graph.items()) + "\n}\n"
