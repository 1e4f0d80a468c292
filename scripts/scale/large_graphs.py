"""Graphs of any number of nodes, in the forms that tempt a compiler into quadratic work."""

import random
from collections.abc import Callable

from detc.graph import Graph, Json


class Draft(Graph):
    """A graph on its way to `size` nodes. Its inputs `x` and `w` are f32[4,4]; `i` is an index."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.input("x", "f32", [4, 4])
        self.input("w", "f32", [4, 4])
        self.input("i", "i32", [], [0, 4])

    def __call__(self, op: str, *inputs: str | float, **attributes: object) -> str:
        return self.node(f"n{len(self.nodes)}", op, *inputs, **attributes)

    def row(self, first: float) -> str:
        return self.constant(f"c{len(self.constants)}", dtype="f32", value=[first, 1, 2, 3])

    def chain(self, step: Callable[[str], str], last: str = "x") -> str:
        while len(self.nodes) < self.size:
            last = step(last)
        return last

    def total(self, terms: list[str]) -> str:
        last = terms[0]
        for term in terms[1:]:
            last = self("add", last, term)
        return last


# Each adds nodes and outputs to a draft.
Kind = Callable[[Draft], None]
KINDS: dict[str, Kind] = {}


def kind(make: Kind) -> Kind:
    KINDS[make.__name__] = make
    return make


def large_graph(name: str, size: int) -> Json:
    draft = Draft(size)
    KINDS[name](draft)
    return draft.as_json()


@kind
def elementwise(g: Draft) -> None:
    g.output(g.chain(lambda y: g("add", g("mul", y, 0.5), "x")))


@kind
def backwards(g: Draft) -> None:
    elementwise(g)
    g.nodes.reverse()


@kind
def irregular(g: Draft) -> None:
    """No two kernels are alike, so none shares its code."""
    draw = random.Random(1)
    ops = ["add", "sub", "mul", "maximum"]
    g.output(g.chain(lambda y: g(draw.choice(ops), y, draw.uniform(0.5, 1.5))))


@kind
def functions(g: Draft) -> None:
    g.output(g.chain(lambda y: g("tanh", g("exp", y))))


@kind
def neutral(g: Draft) -> None:
    g.output(g.chain(lambda y: g("neg", g("neg", g("mul", y, 1)))))


@kind
def reshapes(g: Draft) -> None:
    g.output(g.chain(lambda y: g("reshape", g("reshape", y, shape=[2, 8]), shape=[16])))


@kind
def shuffles(g: Draft) -> None:
    """Reshapes and transposes that never cancel."""

    def step(y: str) -> str:
        return g("transpose", g("reshape", y, shape=[2, 8]), perm=[1, 0])

    g.output(g.chain(step))


@kind
def shifts(g: Draft) -> None:
    def step(y: str) -> str:
        padded = g("pad", g("reverse", y, axes=[0]), 1, low=[0, 1], high=[0, 0])
        return g("slice", padded, start=[0, 0], stop=[4, 4])

    g.output(g.chain(step))


@kind
def diamonds(g: Draft) -> None:
    g.output(g.chain(lambda y: g("maximum", g("neg", y), g("transpose", y, perm=[1, 0]))))


@kind
def reductions(g: Draft) -> None:
    g.output(g.chain(lambda y: g("sub", y, g("mean", y, axes=[1], keepdims=True))))


@kind
def matmuls(g: Draft) -> None:
    g.output(g.chain(lambda y: g("matmul", y, "w")))


@kind
def scans(g: Draft) -> None:
    g.output(g.chain(lambda y: g("sort", g("cummax", y, axis=0))))


@kind
def gathers(g: Draft) -> None:
    rows = g("argsort", g("sum", "w", axes=[0]))
    g.output(g.chain(lambda y: g("take", y, rows)))


@kind
def scatters(g: Draft) -> None:
    rows = g("argmax", "w", axis=0)
    g.output(g.chain(lambda y: g("segment_sum", y, rows, num_segments=4)))


@kind
def updates(g: Draft) -> None:
    """A buffer that is updated in place, again and again."""
    row = g("slice", "w", start=[0, 0], stop=[1, 4])
    last = g.chain(lambda y: g("dynamic_update_slice", y, row, "i", 0))
    g.output(last, alias="x")


@kind
def folding(g: Draft) -> None:
    step = g.row(0.25)
    g.output(g("add", "x", g.chain(lambda y: g("add", y, step), g.row(0))))


@kind
def constants(g: Draft) -> None:
    g.output(g.chain(lambda y: g("add", y, g.row(len(g.nodes)))))


@kind
def repeats(g: Draft) -> None:
    """One value, computed again and again."""
    g.output(g.total([g("exp", "x") for _ in range(g.size // 2)]))


@kind
def users(g: Draft) -> None:
    shared = g("exp", "x")
    g.output(g.total([g("mul", shared, g.row(n)) for n in range(g.size // 2)]))


@kind
def products(g: Draft) -> None:
    """Dots that share their left operand."""
    g.output(g.total([g("matmul", "x", g.row(n)) for n in range(g.size // 2)]))


@kind
def inputs(g: Draft) -> None:
    g.output(g.total([g.input(f"x{n}", "f32", [4]) for n in range(g.size)]))


@kind
def outputs(g: Draft) -> None:
    for n in range(g.size):
        g.output(g("mul", "x", g.row(n)))


@kind
def concat(g: Draft) -> None:
    g.output(g("concat", *(g("mul", "x", g.row(n)) for n in range(g.size)), axis=0))


@kind
def appends(g: Draft) -> None:
    """A window that slides over a stream of rows."""
    g.output(g.chain(lambda y: g("slice", g("concat", y, "w", axis=0), start=[1, 0], stop=[5, 4])))


@kind
def splits(g: Draft) -> None:
    """One long concat, and a user of each of its rows."""
    rows = g.size // 3
    whole = g("concat", *["x", "w"] * (rows // 8 + 1), axis=0)
    g.output(g.total([g("slice", whole, start=[n, 0], stop=[n + 1, 4]) for n in range(rows)]))


@kind
def masks(g: Draft) -> None:
    """Every layer makes the same cheap value anew, and every kernel then recomputes it."""
    g.output(g.chain(lambda y: g("matmul", g("add", y, g("abs", "w")), "w")))


@kind
def payloads(g: Draft) -> None:
    """One node with very many operands and results."""
    names = [f"y{n}" for n in range(g.size // 2)]
    operands = [g("neg", "w") for _ in names]
    for name in g.node(names, "sort", *operands):
        g.output(name)


@kind
def caches(g: Draft) -> None:
    """Many buffers, each updated in place from the one before."""
    last = "x"
    for n in range(g.size // 2):
        cache = g.input(f"x{n}", "f32", [4, 4])
        row = g("slice", last, start=[0, 0], stop=[1, 4])
        last = g("dynamic_update_slice", cache, row, "i", 0)
        g.output(last, alias=cache)


@kind
def rotation(g: Draft) -> None:
    """Each output shares its buffer with the input that the next one reads."""
    names = [g.input(f"x{n}", "f32", [4]) for n in range(g.size)]
    for n, name in enumerate(names):
        g.output(g("neg", names[n - 1]), alias=name)


@kind
def noise(g: Draft) -> None:
    def step(y: str) -> str:
        return g("add", y, g("rng_uniform", "i", shape=[4], subsequence=len(g.nodes)))

    g.output(g.chain(step))


@kind
def skips(g: Draft) -> None:
    """A forward pass whose every value is needed again on the way back."""
    values = ["x"]
    while len(g.nodes) < g.size // 2:
        values.append(g("cummax", values[-1], axis=len(values) % 2))
    g.output(g.total(values[::-1]))
