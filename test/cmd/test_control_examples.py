"""The graphs of docs/control-flow.md compute what the page says."""

import json
import re

import numpy as np
import pytest

from conftest import ROOT

pytest_plugins = ["user"]

PAGE = (ROOT / "docs/control-flow.md").read_text()
BLOCKS = re.findall(r"^```json\n(\{\n.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
GRAPHS = {graph["name"]: graph for graph in map(json.loads, BLOCKS)}


def lengths(a, b):
    return {"of_a": np.linalg.norm(a), "of_b": np.linalg.norm(b, axis=1)}


def shorten(is_short, x):
    return {"y": x[:3] if is_short else x}


def newton(a):
    return {"root": np.sqrt(a)}


def rnn(first, xs, w, r):
    states = [first]
    for x in xs:
        states.append(np.tanh(x @ w + states[-1] @ r))
    return {"last": states[-1], "all": np.stack(states[1:])}


def greedy(prompt, table, head):
    text = list(prompt)
    while text[-1] != 0 and len(text) < len(prompt) + 32:
        text.append(np.argmax(table[text].mean(axis=0) @ head))
    return {"tokens": np.array(text)}


def window(x, start):
    part = x[start : start + 10]
    return {"kept": part[part > 0], "numbers": np.arange(np.sum(part > 0))}


REFERENCES = {each.__name__: each for each in (lengths, shorten, newton, rnn, greedy, window)}


@pytest.mark.parametrize("name", sorted(GRAPHS.keys() | REFERENCES.keys()))
def test_an_example_compiles_and_agrees_with_numpy(user, name):
    graph = GRAPHS[name]
    inputs = [entry["name"] for entry in graph["inputs"]]
    user.write("graph.json", graph | {"outputs": graph["outputs"] + inputs})
    user("eval graph.json --random-inputs 1 -o out.safetensors")
    assert "warning" not in user.messages
    user.compile()
    user("run bundle --random-inputs 1 -o compiled.safetensors")
    user("diff out.safetensors compiled.safetensors")
    got = user.load()
    for output, wanted in REFERENCES[name](*(got[each] for each in inputs)).items():
        assert got[output].shape == wanted.shape
        np.testing.assert_allclose(got[output], wanted, atol=1e-5)
