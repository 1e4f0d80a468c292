"""docs/graph.schema.json, under a real validator and beside the reader."""

import copy
import json
import re

import pytest
from jsonschema import Draft7Validator

from conftest import ROOT

pytest_plugins = ["user"]

PUBLISHED = (ROOT / "docs/graph.schema.json").read_text()
SCHEMA = json.loads(PUBLISHED)
VALIDATOR = Draft7Validator(SCHEMA)

# Every form that the format offers.
GRAPH = {
    "$schema": "graph.schema.json",
    "format": 1.0,
    "name": "",
    "doc": ["anything"],
    "dims": {"rows": 2.0, "doc": "Sizes."},
    "inputs": [
        {"name": "x", "dtype": "Float32", "shape": ["rows", 6.0], "range": [-0.5, "rows"]},
        {"name": "größe", "dtype": "bool_", "shape": [], "doc": 1},
    ],
    "constants": [
        {"name": "w", "file": "w.safetensors", "key": "w", "dtype": "F32", "shape": [6]},
        {"name": "c", "dtype": "f32", "value": [["nan", "-inf"], [True, 1e-3]]},
    ],
    "functions": {
        "doc": "Unlike a function, this is no object.",
        "grow": {
            "inputs": ["v"],
            "nodes": [{"name": "more", "op": "concat", "inputs": ["v", "w"], "axis": 0}],
            "outputs": ["more"],
            "requires": [{"holds": "1 <= rows"}],
        },
    },
    "nodes": [
        {"name": "a", "op": "fma", "inputs": ["x", {"dim": "rows"}, {"value": "inf"}], "doc": ""},
        {"name": "b", "op": "sum", "inputs": ["a"], "axes": [-1.0], "keepdims": True},
        {"name": ["top", "at"], "op": "top_k", "inputs": ["x"], "k": "rows"},
        {"name": ["i"], "op": "iota", "dtype": "i8", "shape": [3]},
        {"name": "r", "op": "rng_bits", "inputs": [1], "shape": [], "subsequence": 2**64 - 1},
        {"name": "s", "op": "select", "inputs": [True, {"value": 1, "dtype": "f16"}, 0]},
        {"name": "p", "op": "reduce_window", "inputs": ["w"], "combine": "max", "window": [2],
         "padding": [[1, "rows"]]},
        {"name": "j", "op": "concat", "inputs": ["w", "w", "w"], "axis": 0},
        {"name": "g", "op": "scan", "inputs": ["w"], "body": "grow", "carried": 1, "length": 2,
         "bounds": {"g.0": "9 * rows", "doc": ""}},
    ],
    "outputs": ["b", {"name": "a", "alias": "x"}, {"name": "c", "doc": None}],
}  # fmt: skip
GONE = object()


def changed(path, value):
    graph = copy.deepcopy(GRAPH)
    *above, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    place = graph
    for step in above:
        place = place[step]
    if value is GONE:
        del place[last]
    else:
        place[last] = value
    return graph


def test_the_published_schema_is_valid_and_current(user):
    Draft7Validator.check_schema(SCHEMA)
    assert user("schema") == PUBLISHED, "run `detc schema > docs/graph.schema.json`"


def test_the_schema_and_the_manual_have_the_same_ops():
    manual = (ROOT / "docs/graph-format.md").read_text()
    ops = manual[manual.index("\n## Ops") : manual.index("\n## Limits")]
    tables = re.findall(r"^\| Op \|.*?\n\n", ops, re.MULTILINE | re.DOTALL)
    first_cells = " ".join(re.findall(r"^\|([^|]*)", "".join(tables), re.MULTILINE))
    node = SCHEMA["definitions"]["node"]
    assert set(re.findall(r"`(\w+)`", first_cells)) == set(node["properties"]["op"]["enum"])
    attributes = {key for rule in node["allOf"] for key in rule["then"]["properties"]}
    assert {key for key in attributes if f"`{key}`" not in manual} == set()


def test_the_projects_graphs_are_valid():
    paths = [*ROOT.glob("samples/*/graph.json"), *ROOT.glob("test/runtime/aarch64/*.json")]
    assert len(paths) > 5
    for path in paths:
        VALIDATOR.validate(json.loads(re.sub(r"(?m)^\s*//.*", "", path.read_text())))


def test_every_form_that_the_reader_takes_is_valid(user):
    VALIDATOR.validate(GRAPH)
    user.write("graph.json", GRAPH)
    user("eval graph.json --random-inputs 1 -o out.safetensors")


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("outputs", GONE),
        ("outputs", []),
        ("outputs", ["b", "b"]),
        ("output", ["b"]),
        ("format", 2),
        ("dims/rows", -1),
        ("dims/rows", "2"),
        ("inputs/0/dtype", "float"),
        ("inputs/0/shape", GONE),
        ("inputs/0/shape", [2, 6.5]),
        ("inputs/0/shape", [None, 6]),
        ("inputs/0/shape", [-1, 6]),
        ("inputs/0/shape", [1] * 9),
        ("inputs/0/range", [0]),
        ("inputs/1/name", ""),
        ("constants/0/value", 1),
        ("constants/0/file", GONE),
        ("constants/1/dtype", GONE),
        ("constants/1/key", "c"),
        ("constants/1/value", [["NaN"]]),
        ("nodes/0/op", "fmadd"),
        ("nodes/0/op", GONE),
        ("nodes/0/inputs", ["x", "x"]),
        ("nodes/0/inputs", GONE),
        ("nodes/0/inputs/1", [1]),
        ("nodes/0/inputs/1", {"value": 1, "dim": "rows"}),
        ("nodes/1/axis", 0),
        ("nodes/1/axes", 1),
        ("nodes/1/keepdims", 1),
        ("nodes/1/inputs", "a"),
        ("nodes/2/k", GONE),
        ("nodes/2/name", []),
        ("nodes/3/inputs", ["x"]),
        ("nodes/4/subsequence", -1),
        ("nodes/6/combine", "mean"),
        ("nodes/6/padding", [1, 1]),
        ("nodes/7/bounds", {"j.0": 4}),
        ("nodes/8/body", GONE),
        ("nodes/8/bounds", {"g": 4}),
        ("nodes/8/bounds/g.0", 0),
        ("functions/grow/outputs", []),
        ("functions/grow/inputs", ["v", "v"]),
        ("functions/grow/constants", []),
        ("functions/grow/nodes/0/axis", GONE),
        ("outputs/1/aliases", "x"),
    ],
)
def test_the_schema_and_the_reader_both_refuse_a_mistake(user, path, value):
    graph = changed(path, value)
    assert not VALIDATOR.is_valid(graph)
    user.write("graph.json", graph)
    user.refused("eval graph.json --random-inputs 1 -o out.safetensors", saying=["graph.json"])
