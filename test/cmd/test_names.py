"""A name stays text in whatever detc writes."""

import json
import subprocess
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytest_plugins = ["user"]

NAMES = [
    '"]; evil [label="x',
    "\\N\\G\\l\\",
    "a\n}\n.entry evil() {",
    "*/ // # ;",
    "<b>&amp;]]>",
    "../../escaped",
    "/tmp/escaped",
    "%s%n{}{0}$0",
    "\x1b[2J\x9b31m\x7f\r\0",
    "\u202egnp.exe\u2028\uffff",
    "größe 中 😀",
    "x" * 20_000,
]


def graph_with(names):
    """Each name is that of a kernel's node and of an output, and part of an input and a dim."""
    graph = {"name": names[0], "dims": {}, "inputs": [], "nodes": [], "outputs": names}
    for name in names:
        graph["dims"][f"dim {name}"] = 2
        graph["inputs"].append({"name": f"in {name}", "dtype": "f32", "shape": [f"dim {name}"]})
        graph["nodes"].append({"name": name, "op": "cumsum", "inputs": [f"in {name}"], "axis": 0})
    return graph


def check_plain(text):
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Cn", "Zl")} <= {"\n"}
    assert not any(line.startswith(".entry evil") for line in text.splitlines())


@pytest.fixture
def compiled(user):
    user.write("graph.json", graph_with(NAMES))
    user.compile("--target sm_80 --dump stages --verbose")
    check_plain(user.messages)
    return user


def test_names_reach_no_code_and_no_file_name(compiled):
    user = compiled
    files = user.files()
    for path in Path("stages").glob("*.txt"):
        check_plain(path.read_text())
    user.write("graph.json", graph_with([f"n{place}" for place in range(len(NAMES))]))
    user.compile("--target sm_80 --dump stages")
    plain = user.files()
    assert plain.keys() == files.keys()
    code = [path for path in files if path.suffix in (".ptx", ".so", ".ll")]
    assert len(code) == 4
    assert all(plain[path] == files[path] for path in code)


def test_names_come_back_whole(compiled):
    user = compiled
    check_plain(user("inspect bundle"))
    (variant,) = json.loads(user("inspect bundle --json"))["variants"]
    launches = variant["targets"]["sm_80"]["launches"]
    assert {name for launch in launches for name in launch["nodes"]} == set(NAMES)
    for device in ("cpu", "cuda"):
        user(f"run bundle --device {device} --random-inputs 1 -o out.safetensors")
        assert user.load().keys() == set(NAMES)
    check_plain(user("bench bundle --device cpu --random-inputs 1 --per-kernel --seconds 0.01"))


def test_graphviz_draws_names_as_written(compiled):
    dot = compiled("inspect bundle --dot --target sm_80")
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, text=True, capture_output=True, check=True)
    drawing = ElementTree.fromstring(svg.stdout)
    assert len(drawing.findall(".//*[@class='node']")) == len(NAMES)
    texts = [text.text for text in drawing.findall(".//{*}text")]
    quoted = {json.loads(text) for text in texts if text[0] == text[-1] == '"'}
    assert quoted >= {name for name in NAMES if len(name) < 100}


@pytest.mark.parametrize("name", [name for name in NAMES if not name.isprintable()])
def test_messages_let_no_name_steer_the_terminal(user, name):
    graphs = [
        {"outputs": [name]},
        {"outputs": ["y"], name: 1},
        {"outputs": ["y"], "nodes": [{"name": name, "op": name}]},
        {"outputs": ["y"], "constants": [{"name": "y", "file": name.strip("\0") + ".npy"}]},
        graph_with([name]),
    ]
    for graph in graphs:
        user.write("graph.json", graph)
        user.refused("eval graph.json -o out.safetensors", saying=[])
        check_plain(user.messages)
    user.refused("eval -o out.safetensors", name.strip("\0"), saying=["No such file"])
    check_plain(user.messages)
