"""Graphs of any number of nodes, in the forms that tempt a compiler into quadratic work."""

import random
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]


class Draft:
    """A graph in the making. Its inputs `x` and `w` are f32[4,4], and `i` is an index."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.inputs: list[Json] = [
            {"name": "x", "dtype": "f32", "shape": [4, 4]},
            {"name": "w", "dtype": "f32", "shape": [4, 4]},
            {"name": "i", "dtype": "i32", "shape": [], "range": [0, 4]},
        ]
        self.constants: list[Json] = []
        self.nodes: list[Json] = []

    def __call__(self, op: str, *inputs: str | float, **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append({"name": name, "op": op, "inputs": inputs, **attributes})
        return name

    def constant(self, number: float) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append({"name": name, "dtype": "f32", "value": [number, 1, 2, 3]})
        return name

    def chain(self, step: Callable[[str], str], last: str = "x") -> str:
        while len(self.nodes) < self.size:
            last = step(last)
        return last

    def total(self, terms: list[str]) -> str:
        last = terms[0]
        for term in terms[1:]:
            last = self("add", last, term)
        return last

    def graph(self, *outputs: str | Json) -> Json:
        lists = {"inputs": self.inputs, "constants": self.constants, "nodes": self.nodes}
        return lists | {"outputs": outputs}


KINDS: dict[str, Callable[[Draft], Json]] = {}


def kind(make: Callable[[Draft], Json]) -> Callable[[Draft], Json]:
    KINDS[make.__name__] = make
    return make


def large_graph(name: str, size: int) -> Json:
    return KINDS[name](Draft(size))


@kind
def elementwise(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("add", g("mul", y, 0.5), "x")))


@kind
def backwards(g: Draft) -> Json:
    graph = elementwise(g)
    g.nodes.reverse()
    return graph


@kind
def irregular(g: Draft) -> Json:
    """No two kernels are alike, so none shares its code."""
    draw = random.Random(1)
    ops = ["add", "sub", "mul", "maximum"]
    return g.graph(g.chain(lambda y: g(draw.choice(ops), y, draw.uniform(0.5, 1.5))))


@kind
def functions(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("tanh", g("exp", y))))


@kind
def neutral(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("neg", g("neg", g("mul", y, 1)))))


@kind
def reshapes(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("reshape", g("reshape", y, shape=[2, 8]), shape=[16])))


@kind
def shuffles(g: Draft) -> Json:
    """Reshapes and transposes that never cancel."""

    def step(y: str) -> str:
        return g("transpose", g("reshape", y, shape=[2, 8]), perm=[1, 0])

    return g.graph(g.chain(step))


@kind
def shifts(g: Draft) -> Json:
    def step(y: str) -> str:
        padded = g("pad", g("reverse", y, axes=[0]), 1, low=[0, 1], high=[0, 0])
        return g("slice", padded, start=[0, 0], stop=[4, 4])

    return g.graph(g.chain(step))


@kind
def diamonds(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("maximum", g("neg", y), g("transpose", y, perm=[1, 0]))))


@kind
def reductions(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("sub", y, g("mean", y, axes=[1], keepdims=True))))


@kind
def matmuls(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("matmul", y, "w")))


@kind
def scans(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("sort", g("cummax", y, axis=0))))


@kind
def gathers(g: Draft) -> Json:
    rows = g("argsort", g("sum", "w", axes=[0]))
    return g.graph(g.chain(lambda y: g("take", y, rows)))


@kind
def scatters(g: Draft) -> Json:
    rows = g("argmax", "w", axis=0)
    return g.graph(g.chain(lambda y: g("segment_sum", y, rows, num_segments=4)))


@kind
def updates(g: Draft) -> Json:
    """A buffer that is updated in place, again and again."""
    row = g("slice", "w", start=[0, 0], stop=[1, 4])
    last = g.chain(lambda y: g("dynamic_update_slice", y, row, "i", 0))
    return g.graph({"name": last, "alias": "x"})


@kind
def folding(g: Draft) -> Json:
    step = g.constant(0.25)
    return g.graph(g("add", "x", g.chain(lambda y: g("add", y, step), g.constant(0))))


@kind
def constants(g: Draft) -> Json:
    return g.graph(g.chain(lambda y: g("add", y, g.constant(len(g.nodes)))))


@kind
def repeats(g: Draft) -> Json:
    """One value, computed again and again."""
    return g.graph(g.total([g("exp", "x") for _ in range(g.size // 2)]))


@kind
def users(g: Draft) -> Json:
    shared = g("exp", "x")
    return g.graph(g.total([g("mul", shared, g.constant(n)) for n in range(g.size // 2)]))


@kind
def products(g: Draft) -> Json:
    """Dots that share their left operand."""
    return g.graph(g.total([g("matmul", "x", g.constant(n)) for n in range(g.size // 2)]))


@kind
def inputs(g: Draft) -> Json:
    names = [f"x{n}" for n in range(g.size)]
    g.inputs += [{"name": name, "dtype": "f32", "shape": [4]} for name in names]
    return g.graph(g.total(names))


@kind
def outputs(g: Draft) -> Json:
    return g.graph(*(g("mul", "x", g.constant(n)) for n in range(g.size)))


@kind
def concat(g: Draft) -> Json:
    return g.graph(g("concat", *(g("mul", "x", g.constant(n)) for n in range(g.size)), axis=0))


@kind
def appends(g: Draft) -> Json:
    """A window that slides over a stream of rows."""
    return g.graph(
        g.chain(lambda y: g("slice", g("concat", y, "w", axis=0), start=[1, 0], stop=[5, 4]))
    )


@kind
def splits(g: Draft) -> Json:
    """One long concat, and a user of each of its rows."""
    rows = g.size // 3
    whole = g("concat", *["x", "w"] * (rows // 8 + 1), axis=0)
    return g.graph(g.total([g("slice", whole, start=[n, 0], stop=[n + 1, 4]) for n in range(rows)]))


@kind
def masks(g: Draft) -> Json:
    """Every layer makes the same cheap value anew, and every kernel then recomputes it."""
    return g.graph(g.chain(lambda y: g("matmul", g("add", y, g("abs", "w")), "w")))


@kind
def payloads(g: Draft) -> Json:
    """One node with very many operands and results."""
    names = [f"y{n}" for n in range(g.size // 2)]
    operands = [g("neg", "w") for _ in names]
    g.nodes.append({"name": names, "op": "sort", "inputs": operands})
    return g.graph(*names)


@kind
def caches(g: Draft) -> Json:
    """Many buffers, each updated in place from the one before."""
    outputs: list[Json] = []
    last = "x"
    for n in range(g.size // 2):
        g.inputs.append({"name": f"x{n}", "dtype": "f32", "shape": [4, 4]})
        row = g("slice", last, start=[0, 0], stop=[1, 4])
        last = g("dynamic_update_slice", f"x{n}", row, "i", 0)
        outputs.append({"name": last, "alias": f"x{n}"})
    return g.graph(*outputs)


@kind
def rotation(g: Draft) -> Json:
    """Each output shares its buffer with the input that the next one reads."""
    names = [f"x{n}" for n in range(g.size)]
    g.inputs += [{"name": name, "dtype": "f32", "shape": [4]} for name in names]
    return g.graph(*({"name": g("neg", names[n - 1]), "alias": x} for n, x in enumerate(names)))


@kind
def noise(g: Draft) -> Json:
    def step(y: str) -> str:
        return g("add", y, g("rng_uniform", "i", shape=[4], subsequence=len(g.nodes)))

    return g.graph(g.chain(step))


@kind
def skips(g: Draft) -> Json:
    """A forward pass whose every value is needed again on the way back."""
    values = ["x"]
    while len(g.nodes) < g.size // 2:
        values.append(g("cummax", values[-1], axis=len(values) % 2))
    return g.graph(g.total(values[::-1]))
