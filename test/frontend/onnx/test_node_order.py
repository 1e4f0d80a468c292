"""Models whose nodes are not in topological order."""

import numpy as np
from onnx import helper

from driver import bits, evaluate
from models import floats, model_of, refusal_of

X = {"x": floats(3)}


def reverse(nodes):
    nodes.reverse()
    for node in nodes:
        for attribute in node.attribute:
            reverse(attribute.g.node)


def test_graphs_subgraphs_and_functions_in_reverse():
    text = """(float[3] x, bool c) => (float[3] y) <int64 turns = {2}> {
        a = Exp(x)
        b = Neg(x)
        d = local.F(x)
        y = If(c) <
            then_branch = t () => (float[] u) {
                e = Abs(d)
                u = Loop<body = l (int64 i, bool go, float[] v) => (bool go, float[] w) {
                    f = Add(v, a)
                    w = Mul(f, e)
                }>(turns, "", x)
            },
            else_branch = s () => (float[] b) {}>
    }
    <domain: "local", opset_import: ["": 18]> F(p) => (r) { q = Sin(p) r = Add(p, q) }"""
    backwards = model_of(text)
    reverse(backwards.graph.node)
    reverse(backwards.functions[0].node)
    for condition in [True, False]:
        inputs = X | {"c": np.array(condition)}
        assert bits(evaluate(backwards, inputs)) == bits(evaluate(model_of(text), inputs))


def test_a_sorted_model_draws_in_the_order_of_its_file():
    ports = "(float[3] x) => (float[3] b, float[3] a)"
    deep = f"{ports} {{ n = Neg(x) a = RandomUniformLike(n) b = RandomUniformLike(x) }}"
    flat = f"{ports} {{ a = RandomUniformLike(x) b = RandomUniformLike(x) }}"
    swapped = f"{ports} {{ b = RandomUniformLike(x) a = RandomUniformLike(x) }}"
    inputs = X | {"seed": np.int64(1)}
    draws = [bits(evaluate(model_of(text), inputs)) for text in (deep, flat, swapped)]
    assert draws[0] == draws[1] != draws[2]


def test_a_subgraph_may_reuse_outer_names():
    text = """(float[3] x) => (float[3] y) <bool c = {1}> {
        a = If(c) <then_branch = t () => (float[] u) { x = Abs(x) u = Neg(y) y = Neg(x) },
                   else_branch = s () => (float[] x) {}>
        y = Neg(a)
    }"""
    np.testing.assert_array_equal(evaluate(model_of(text), X)["y"], -abs(X["x"]))


def test_a_long_chain_in_reverse():
    length = 100_000
    model = model_of(f"(float[3] x) => (float[3] v{length}) {{ v0 = Neg(x) }}")
    model.graph.node.extend(
        helper.make_node("Identity", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(length))
    )
    np.testing.assert_array_equal(evaluate(model, X)[f"v{length}"], -X["x"])


def test_a_cycle_is_named_once():
    text = "(float[3] x) => (float[3] y) { y = Neg(b) a = Add(x, b) b = Exp(a) }"
    assert refusal_of(model_of(text)).splitlines()[1:] == [
        '  "a" (Add): it is part of a cycle: it needs "b", which depends on its own output'
    ]


def test_a_cycle_through_a_subgraph():
    text = """(bool c) => (float y) {
        y = If(c) <then_branch = t () => (float y) {}, else_branch = e () => (float y) {}>
    }"""
    assert "part of a cycle" in refusal_of(model_of(text))
