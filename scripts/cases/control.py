"""Loops, branches and sizes that depend on data. Each run of a case has other random inputs."""

from detc.graph import Graph
from workload.case import Case, ranged
from workload.tensors import Data


def at(name: str, graph: Graph, most: int, sizes: list[int]) -> Case:
    """For a graph with the one range `n`."""
    weights = {
        key: Data("f32", shape, low=-0.2, high=0.2) for key, shape in graph.weight_shapes.items()
    }
    whole = Case(f"control/{name}", graph.as_json(), {}, weights)
    return ranged(whole, {"n": (0, most)}, [(size,) for size in sizes])


def recurrent(reverse: bool) -> Case:
    """A counted loop, whose first product is taken for all turns at once."""
    g = Graph()
    cell = g.function("cell", "h", "x")
    given = cell.node("given", "matmul", "x", g.weight("w", 40, 96))
    kept = cell.node("kept", "matmul", "h", g.weight("r", 96, 96))
    cell.output(cell.node("next", "tanh", cell.node("sum", "add", given, kept)), "next")
    inputs = g.input("h", "f32", [3, 96]), g.input("x", "f32", ["n", 3, 40])
    g.node(["last", "all"], "scan", *inputs, body=cell.name, carried=1, reverse=reverse)
    g.output("last", alias="h")
    g.output("all")
    return at("recurrent" + "/reverse" * reverse, g, 500, [7, 7, 0, 1, 500, 2, 7])


def rotation() -> Case:
    """Three states change places, and a fourth is written in place at the turn."""
    g = Graph()
    body = g.function("body", "a", "b", "c", "log")
    row = body.node("row", "reshape", body.node("sum", "add", "a", "b"), shape=[1, 5000])
    log = body.node("logged", "dynamic_update_slice", "log", row, body.node("i", "turn"), 0)
    body.output("b", "c", "sum", log, body.node("before", "sum", "log", axes=[1]))
    state = [g.input(name, "f32", [5000]) for name in "abc"] + [g.input("log", "f32", [16, 5000])]
    results = [f"{name}.last" for name in state]
    g.node([*results, "sums"], "scan", *state, body=body.name, carried=4, scanned=0, length="n")
    for result, name in zip(results, state, strict=True):
        g.output(result, alias=name)
    g.output("sums")
    return at("rotation", g, 16, [16, 0, 1, 2, 3, 16])


def newton() -> Case:
    """Square roots, until all are close, and the guesses of every turn."""
    g = Graph()
    test, body = g.function("is_far", "y", "a"), g.function("improve", "y", "a")
    error = test.node("error", "sub", test.node("square", "mul", "y", "y"), "a")
    test.output(test.node("any", "any", test.node("far", "gt", error, 1e-3), axes=[0]))
    total = body.node("total", "add", "y", body.node("quotient", "div", "a", "y"))
    body.output(body.node("next", "mul", total, 0.5), "y")
    a = g.input("a", "f32", ["n"], bounds=[1, 1000])
    how = {"condition": test.name, "body": body.name, "carried": 1, "bounds": {"guesses.0": 30}}
    for result in g.node(["root", "guesses"], "while", a, a, **how):
        g.output(result)
    return at("newton", g, 5000, [1, 1, 0, 5000, 33, 1])


def branches() -> Case:
    """A branch in each turn, and after the loop one whose sides differ in size."""
    g = Graph()
    up, down = g.function("up", "h", "x"), g.function("down", "h", "x")
    up.output(up.node("y", "softmax", up.node("sum", "add", "h", "x")))
    down.output("h")
    body = g.function("body", "h", "x")
    rises = body.node("rises", "gt", body.node("sum", "sum", "x", axes=[0]), 0)
    body.output(body.node("next", "if", rises, "h", "x", **{"then": up.name, "else": down.name}))
    inputs = g.input("h", "f32", [300]), g.input("x", "f32", ["n", 300], bounds=[-1, 1])
    last = g.node("last", "scan", *inputs, body=body.name, carried=1)

    twice, sums = g.function("twice", "h", "x"), g.function("sums", "h", "x")
    twice.output(twice.node("y", "concat", "h", "h", axis=0))
    sums.output(sums.node("y", "matmul", "x", "h"))
    flag = g.input("flag", "bool", [])
    y = g.node("y", "if", flag, last, "x", **{"then": twice.name, "else": sums.name})
    g.output(g.node("totals", "cumsum", y, axis=0))
    return at("branches", g, 64, [9, 9, 9, 0, 64, 1, 9])


def growing() -> Case:
    """Each turn keeps the positive elements of a row, so the state grows by what the data says."""
    g = Graph()
    body = g.function("body", "kept", "x")
    chosen = body.node("chosen", "compress", "x", body.node("positive", "gt", "x", 0), axis=0)
    body.output(body.node("more", "concat", "kept", chosen, axis=0))
    none = g.constant("none", dtype="f32", shape=[0], value=0)
    x = g.input("x", "f32", ["n", 100], bounds=[-1, 1])
    g.output(g.node("kept", "scan", none, x, body=body.name, carried=1, bounds={"kept.0": 2000}))
    g.output(g.node("order", "argsort", "kept"))
    return at("growing", g, 20, [3, 0, 20, 1, 3])


def selections() -> Case:
    g = Graph()
    ids = g.input("ids", "i32", ["n", 7], bounds=[0, 3000])
    g.output(g.node("places", "nonzero", g.node("odd", "and", ids, 1)))
    for result in g.node(["values", "first", "inverse", "counts"], "unique", ids):
        g.output(result)
    return at("selections", g, 20_000, [5, 0, 20_000, 1, 700, 5])


def suppression() -> Case:
    g = Graph()
    boxes = g.input("boxes", "f32", [2, "n", 4], bounds=[0, 100])
    scores = g.input("scores", "f32", [2, 3, "n"], bounds=[0, 1])
    g.output(g.node("kept", "non_max_suppression", boxes, scores, 50, 0.3, 0.2))
    return at("suppression", g, 1000, [40, 0, 1000, 1, 40])


CONTROL = [
    recurrent(reverse=False),
    recurrent(reverse=True),
    rotation(),
    newton(),
    branches(),
    growing(),
    selections(),
    suppression(),
]
