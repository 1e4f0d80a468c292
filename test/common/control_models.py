"""Small graphs with a loop, a branch or a size that depends on data."""

import numpy as np


def node(name, op, *inputs, **attributes):
    return {"name": name, "op": op, "inputs": list(inputs), **attributes}


def function(inputs, outputs, *nodes):
    return {"inputs": inputs, "nodes": list(nodes), "outputs": outputs}


def floats(*values):
    return np.array(values, "f4")


def vector(name, size="n"):
    return {"name": name, "dtype": "f32", "shape": [size]}


def halving(factor=0.5, stack=True):
    """Scales x until no element is above 1. The stack has each turn's largest, and no bound."""
    results = ["y", "peaks"] if stack else ["y"]
    return {
        "dims": {"n": 3},
        "inputs": [vector("x")],
        "functions": {
            "is_large": function(
                ["x"], ["large"], node("top", "reduce_max", "x"), node("large", "gt", "top", 1)
            ),
            "halve": function(
                ["x"],
                ["half", "peak"][: len(results)],
                node("peak", "reduce_max", "x"),
                node("half", "mul", "x", factor),
            ),
        },
        "nodes": [node(results, "while", "x", condition="is_large", body="halve", carried=1)],
        "outputs": results,
    }


def picking(least=0):
    """The elements of x above `least`."""
    return {
        "dims": {"n": 4},
        "inputs": [vector("x")],
        "nodes": [node("mask", "gt", "x", least), node("y", "compress", "x", "mask", axis=0)],
        "outputs": ["y"],
    }


def choosing():
    """x twice over if `flag` is set, and else -x."""
    return {
        "dims": {"n": 2},
        "inputs": [vector("x"), {"name": "flag", "dtype": "bool", "shape": []}],
        "functions": {
            "twice": function(["x"], ["both"], node("both", "concat", "x", "x", axis=0)),
            "negate": function(["x"], ["minus"], node("minus", "neg", "x")),
        },
        "nodes": [node("y", "if", "flag", "x", then="twice", **{"else": "negate"})],
        "outputs": ["y"],
    }


def summing(cap=1000):
    """A counted loop whose state is min(2 * state + x[turn], cap)."""
    return {
        "dims": {"n": 8},
        "inputs": [vector("x"), {"name": "start", "dtype": "f32", "shape": []}],
        "functions": {
            "add": function(
                ["state", "row"],
                ["capped"],
                node("doubled", "mul", "state", 2),
                node("sum", "add", "doubled", "row"),
                node("capped", "minimum", "sum", cap),
            )
        },
        "nodes": [node("y", "scan", "start", "x", body="add", carried=1)],
        "outputs": ["y"],
    }
