"""Goldens of graphs with loops, and with shapes that depend on data."""

from pathlib import Path

import numpy as np
import pytest

from control_models import floats, halving, node, picking, summing

pytest_plugins = ["user"]

RECORD = "golden record bundle -i in.safetensors -o golden.json"
CHECK = "golden check bundle golden.json"


def case(user):
    return user.read("golden.json")["cases"][0]


def test_a_shape_is_part_of_the_value(user):
    user.write("graph.json", picking())
    user.compile("--target sm_80 --tap *")
    for name, x in [("few", floats(2, -1, 0.5, -3)), ("all", floats(2, 3, 4, 5))]:
        user.save(f"{name}.safetensors", x=x)
        user(f"golden record bundle -i {name}.safetensors --case {name} --full -o golden.json")
    types = [each["outputs"]["y"]["type"] for each in user.read("golden.json")["cases"]]
    assert types == ["f32[4]", "f32[2]"]
    assert case(user)["dims"] == {"n": 4}
    user(f"{CHECK} --device cuda")

    user.write("graph.json", picking(least=1))
    user.compile("--tap *")
    results = user(CHECK, status=1)
    assert 'ok    "all"' in results
    assert 'output "y": is f32[1], expected f32[2]' in results
    assert 'first node that differs: "mask"' in results
    user(f"{CHECK} --update")
    user(CHECK)
    assert user.load("golden.few.outputs.safetensors")["y"].tolist() == [2]


def test_blind_outputs_are_judged_at_their_real_shape(user):
    graph = picking()
    graph["nodes"] += [node("minus", "neg", "y"), node("root", "sqrt", "minus")]
    user.write("graph.json", graph | {"outputs": ["root"]})
    user.compile()
    user.save("in.safetensors", x=floats(1, -1, -1, -1))
    user.refused(RECORD, saying=["all NaN", "NaN in 1 of 1 element"])
    user.save("in.safetensors", x=floats(-1, -1, -1, -1))
    user(RECORD)
    assert 'the output "root" is empty for these inputs' in user.messages
    user(CHECK)


def test_a_case_keeps_its_limit_on_turns(user):
    user.write("graph.json", halving(stack=False))
    user.compile()
    user.save("in.safetensors", x=floats(8, 1, 2))
    user.refused(f"{RECORD} --max-turns 2", saying=["2 turns"])
    user(f"{RECORD} --max-turns 3")
    user(f"{RECORD} --case free")
    assert [each.get("max_turns") for each in user.read("golden.json")["cases"]] == [3, None]
    user(CHECK)

    user.write("graph.json", halving(factor=0.75, stack=False))
    user.compile()
    before = Path("golden.json").read_bytes()
    results = user(f"{CHECK} --update", status=1)
    assert results.count("cannot run") == 2  # The case, and why nothing was updated.
    assert "after 3 turns" in results
    assert Path("golden.json").read_bytes() == before
    user(f"{CHECK} --update --case default --max-turns 8")
    assert case(user)["max_turns"] == 8
    user(f"{CHECK} --case default")

    golden = user.read("golden.json")
    golden["cases"][0]["max_turns"] = 0
    user.write("golden.json", golden)
    user.refused(CHECK, saying=["/cases/0/max_turns"])


def test_draws_that_pass_a_bound_get_a_way_out(user):
    user.write("graph.json", picking())
    user.compile("--bound y=1 --dim n=50")
    line = "golden record bundle --random-inputs 1 -o golden.json"
    user.refused(line, saying=["bound of 1", "--bound", 'drew "x"', "--range"])
    user(f"{line} --range x=-1,0")
    user(CHECK)


@pytest.mark.parametrize(
    ("cap", "flag", "expected"),
    [
        (5, "", '"y/capped", in turn 2: '),
        (100, "--full", '"y/capped", in turn 6: '),
        (100, "", 'a later node of the loop "y" may differ in an earlier turn'),
    ],
)
def test_the_first_difference_is_that_of_the_earliest_turn(user, cap, flag, expected):
    user.write("graph.json", summing())
    user.compile("--dim n=1..9 --tap *")
    user.save("in.safetensors", x=np.ones(9, "f4"), start=np.array(0, "f4"))
    user(f"{RECORD} {flag}")
    user.write("graph.json", summing(cap))
    user.compile("--dim n=1..9 --tap *")
    assert expected in user(CHECK, status=1)
