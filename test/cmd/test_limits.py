"""Past a limit a graph is refused, and below it the cost grows no faster than the graph."""

import os
import re
import resource
from pathlib import Path

import pytest

from scale.large_graphs import KINDS, large_graph

pytest_plugins = ["user"]

EVAL = "eval graph.json --random-inputs 1 -o eval.safetensors"
RUN = "run bundle --device cpu --random-inputs 1 -o run.safetensors"
COMPILE = "compile graph.json --target host -o bundle"


def limited(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


def test_a_file_past_the_limit_is_refused_unread(user):
    os.truncate("graph.json", 2**40)
    for line in (EVAL, COMPILE):
        user(line, status=2, **limited(resource.RLIMIT_CPU, 10))
        assert "limit of 256 MiB" in user.messages
    os.remove("graph.json")
    user.refused("compile /dev/zero -o bundle", saying=["256 MiB"])


def test_too_many_nodes_and_too_deep_a_nesting_are_refused(user):
    Path("graph.json").write_text('{"outputs": ["y"], "nodes": [' + "0," * 1_000_000 + "0]}")
    user.refused(COMPILE, saying=["the limit is 1000000"])
    Path("graph.json").write_text('{"doc": ' * 1_000_000)
    user.refused(COMPILE, saying=["line 1, column 513", "limit of 64"])


def test_a_tensor_that_no_memory_holds_compiles_and_fails_to_run(user):
    x = {"name": "x", "dtype": "f32", "shape": [2**20, 2**20]}
    y = {"name": "y", "op": "sum", "inputs": ["x"]}
    user.write("graph.json", {"inputs": [x], "nodes": [y], "outputs": ["y"]})
    user(COMPILE)
    for line in (EVAL, RUN):
        user.refused(line, saying=["out of memory"], status=3, **limited(resource.RLIMIT_AS, 2**33))
    x["shape"][0] += 1
    user.write("graph.json", {"inputs": [x], "nodes": [y], "outputs": ["y"]})
    user.refused(COMPILE, saying=["/inputs/0", "2^40 elements"])


def test_a_chain_of_100_000_nodes_needs_little_stack(user):
    user.write("graph.json", large_graph("diamonds", 100_000))
    for line in (COMPILE, EVAL, RUN):
        user(line, **limited(resource.RLIMIT_STACK, 2**20))
    assert Path("run.safetensors").read_bytes() == Path("eval.safetensors").read_bytes()


def allocated(user, kind, size):
    """All the bytes that compiling asks for, as glibc counts them. Unlike time, it is steady."""
    user.write("graph.json", large_graph(kind, size))
    user(COMPILE, env={"LD_PRELOAD": "libmemusage.so"})
    return int(re.search(r"heap total: (\d+)", user.messages)[1])


# The others spend their time in LLVM, on kernels that all differ: scripts/scaling shows them.
@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"concat", "irregular", "noise"}))
def test_work_grows_no_faster_than_the_graph(user, kind):
    assert allocated(user, kind, 1200) < 4.5 * allocated(user, kind, 300)


def test_nodes_merged_by_the_hundred_are_all_named(user):
    graph = large_graph("masks", 600)
    user.write("graph.json", graph)
    user(COMPILE)
    (plan,) = user.read("bundle/manifest.json")["variants"][0]["targets"].values()
    named = {name for launch in plan["launches"] for name in launch["nodes"]}
    assert named == {node["name"] for node in graph["nodes"]}
