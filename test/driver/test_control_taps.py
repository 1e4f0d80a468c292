"""Taps of values inside loops and branches."""

from pathlib import Path

import numpy as np
import pytest

from control_models import choosing, floats, function, halving, node, summing

pytest_plugins = ["user"]

EVAL = "eval graph.json -i in.safetensors -o out.safetensors"


def tapped(user, flags, devices=("cpu", "cuda")):
    """The interpreter's values, which the bundle gives too, and whose outputs are untouched."""
    user(f"{EVAL} {flags} --tap *")
    user(f"eval graph.json -i in.safetensors -o plain.safetensors {flags}")
    user("diff out.safetensors plain.safetensors --common")
    for device in devices:
        user(f"run bundle -i in.safetensors -o run.safetensors --device {device}")
        assert Path("run.safetensors").read_bytes() == Path("out.safetensors").read_bytes()
    return {name: value.tolist() for name, value in user.load().items()}


def test_a_loop_adds_an_axis_of_turns(user):
    user.write("graph.json", halving())
    user.compile("--target sm_80 --bound peaks=9 --tap *")
    user("verify bundle")
    user.save("in.safetensors", x=floats(4, 0, 2))
    values = tapped(user, "--bound peaks=9")
    assert values["y/half"] == [[2, 0, 1], [1, 0, 0.5]]
    assert (values["y/before/large"], values["y/after/large"]) == (True, [True, False])
    user.save("in.safetensors", x=floats(1, 0, 1))
    tapped(user, "--bound peaks=9")
    assert user.load()["y/half"].shape == (0, 3)

    outputs = user.read("bundle/manifest.json")["variants"][0]["outputs"]
    order = [each["name"] for each in sorted(outputs, key=lambda each: each["step"])]
    assert order[2:] == ["y/peak", "y/half", "y/after/top", "y/after/large", "y", "peaks"]


def test_a_tap_keeps_the_first_turns_of_a_long_loop(user):
    user.write("graph.json", halving(factor=0.999, stack=False))
    user.compile("--tap *")
    user.save("in.safetensors", x=floats(3, 0, 1))
    values = tapped(user, "", ["cpu"])
    assert len(values["y/peak"]) == 1024
    assert values["y/peak"][0] == 3
    assert values["y"][0] <= 1 < values["y/half"][-1][0]


def test_a_branch_adds_an_axis_of_one_or_none(user):
    user.write("graph.json", choosing())
    user.compile("--target sm_80 --tap *")
    user.save("in.safetensors", x=floats(1, 2), flag=np.array(False))
    values = tapped(user, "")
    assert (values["y/then/both"], values["y/else/minus"]) == ([], [[-1, -2]])


def with_nodes_in_the_loop(*nodes):
    graph = summing()
    graph["functions"]["add"]["nodes"] += nodes
    return graph


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        (
            [node("t", "turn"), node("odd", "iota", dtype="i32", shape=["t"])],
            "it has no one shape",
        ),
        ([node("odd", "reshape", "sum", shape=[1] * 8)], "9 axes"),
        ([node("odd", "broadcast", "sum", shape=[2**20, 2**20])], "2^40 elements"),
    ],
)
def test_a_glob_passes_over_what_cannot_be_shown(user, nodes, reason):
    user.write("graph.json", with_nodes_in_the_loop(*nodes))
    user.save("in.safetensors", x=floats(*range(20)), start=np.array(0, "f4"))
    user.refused(f"{EVAL} --tap * --tap y/odd", saying=['cannot show "y/odd"', reason])
    user.refused(f"{EVAL} --tap y/o*", saying=["passes over", '"y/odd"', reason])
    user(f"{EVAL} --tap y/*")
    assert "y/odd" not in user.load()
    assert user.load()["y/sum"].shape == (20,)


@pytest.mark.parametrize(
    ("nodes", "failure"),
    [
        ([node("bad", "measure", "whole", max=3)], "bound of 3"),
        ([node("bad", "check_range", "whole", low=0, high=3)], "outside its range"),
        ([node("bad", "while", "whole", condition="always", body="same")], "9 turns"),
    ],
)
def test_a_glob_computes_nothing_that_might_fail_the_run(user, nodes, failure):
    whole = node("whole", "convert", "sum", dtype="i64")
    graph = with_nodes_in_the_loop(whole, *nodes, node("later", "neg", "bad"))
    graph["functions"] |= {
        "always": function(["i"], ["holds"], node("holds", "ge", "i", 0)),
        "same": function(["i"], ["i"]),
    }
    user.write("graph.json", graph)
    user.save("in.safetensors", x=floats(*range(20)), start=np.array(0, "f4"))
    line = f"{EVAL} --max-turns 9"
    user.refused(f"{line} --tap y/later", saying=[failure])
    user.refused(f"{line} --tap y/lat*", saying=["might fail a run", "its exact name"])
    user(f"{line} --tap *")
    assert {"y/bad", "y/later", "y/whole"} & set(user.load()) == {"y/whole"}
