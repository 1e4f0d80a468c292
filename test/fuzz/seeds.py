"""Writes small, valid inputs for a fuzz target: seeds.py READER FOLDER."""

import copy
import io
import itertools
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from onnx.backend.test.case.node import collect_testcases

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
from gguf_files import FLOAT_TYPES, QUANTIZED_TYPES, random_stored, write_gguf

ROOT = Path(__file__).resolve().parents[2]
DTYPES = ["?", "i1", "u2", "f2", "i4", "f4", "u8", "f8"]


def project_files(name):
    found = [*ROOT.glob(f"samples/*/**/{name}"), *ROOT.glob(f"test/compatibility/**/{name}")]
    return [json.loads(path.read_text()) for path in sorted(found) if path.stat().st_size < 2e6]


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def listed(value):
    return value if isinstance(value, list) else [value]


def used_functions(nodes, functions):
    used = {}
    for node, key in itertools.product(nodes, ("function", "then", "else", "condition", "body")):
        if key in node:
            function = functions[node[key]]
            used |= {node[key]: function} | used_functions(function.get("nodes", []), functions)
    return used


def cut_at(graph, last):
    """The part of a graph that the node `last` needs, with inputs in place of stored weights."""
    needed, nodes = set(listed(last["name"])), []
    for node in reversed(graph["nodes"]):
        if needed.intersection(listed(node["name"])):
            nodes.insert(0, node)
            needed.update(name for name in node.get("inputs", []) if isinstance(name, str))
    kept = {
        key: [entry for entry in graph.get(key, []) if entry["name"] in needed]
        for key in ("inputs", "constants")
    }
    functions = used_functions(nodes, graph.get("functions", {}))
    if functions:
        kept["functions"] = functions
    return kept | {"dims": graph.get("dims", {}), "nodes": nodes, "outputs": listed(last["name"])}


def documented_graphs():
    """The examples of functions, loops, branches and sizes that depend on data."""
    text = (ROOT / "docs/control-flow.md").read_text()
    return [json.loads(each) for each in re.findall(r"```json\n(\{\n.*?)```", text, re.DOTALL)]


def graph_seeds():
    """For each op with each set of attributes, the first short graph that ends in it."""
    yield from map(compact, documented_graphs())
    seen = set()
    for graph in project_files("graph.json"):
        for node in graph.get("nodes", [])[:400]:
            form = (node["op"], *sorted(node))
            if form in seen:
                continue
            text = compact(cut_at(graph, node))
            if len(text) < 3000 and b'"file"' not in text:
                seen.add(form)
                yield text


STEPS = """[
  {"kind": "stage", "first": 0, "end": 1},
  {"kind": "set", "sizes": [{"dim": "again", "size": 1}, {"dim": "rows", "size": 0}]},
  {"kind": "loop", "node": "n", "turn": "turn", "count": 9, "condition": "again",
   "ends_on_data": true, "head": [{"kind": "stage", "first": 1, "end": 1}], "body": [
    {"kind": "require", "holds": "rows + 1 <= 9", "node": "n", "reason": "r"},
    {"kind": "if", "node": "n", "condition": "turn % 2", "else": [], "then": [
      {"kind": "stage", "first": 1, "end": 3}]},
    {"kind": "measure", "dim": "again", "buffer": 0},
    {"kind": "set", "sizes": [{"dim": "rows", "size": "rows + 1"}]}]}]"""


def with_steps(manifest):
    """Its first variant, with the first three launches of each plan in a loop and a branch."""
    variant = copy.deepcopy(manifest["variants"][0])
    variant["found"] = {
        name: {"range": [0, 9], "subject": name, "bound": "b"} for name in ("again", "rows", "turn")
    }
    output = variant["outputs"][0]
    output["sizes"] = [f"min(rows, {size})" for size in output["shape"]]
    for plan in variant["targets"].values():
        plan["steps"] = json.loads(STEPS)
        plan["steps"][2]["body"][2]["buffer"] = len(plan["buffers"])
        plan["buffers"].append({"space": "arena", "offset": 0, "bytes": 8})
        plan["arena_bytes"] += 256
        for launch in plan["launches"]:
            launch["waits"] = []
        plan["launches"][2] |= {"sizes": ["turn"], "task_formula": "min(rows, 1)"}
    features = [*manifest.get("features", []), "control"]
    return manifest | {"format": 3, "features": features, "variants": [variant]}


def manifest_seeds():
    """Each with its first few launches, and the buffers and outputs that those use."""
    for manifest in project_files("manifest.json"):
        if "control" in manifest.get("features", []):
            yield compact(manifest)
            continue
        for variant in manifest["variants"]:
            outputs = {}
            for plan in variant["targets"].values():
                plan["launches"] = [each | {"nodes": ["n"]} for each in plan["launches"][:3]]
                used = max(max(launch["arguments"]) for launch in plan["launches"])
                del plan["buffers"][used + 1 :]
                for buffer in plan["buffers"]:
                    if buffer["space"] == "output":
                        buffer["index"] = outputs.setdefault(buffer["index"], len(outputs))
            variant["outputs"] = [variant["outputs"][index] for index in outputs]
        yield compact(manifest)
        first = manifest["variants"][0]
        if first["outputs"] and all(len(p["launches"]) == 3 for p in first["targets"].values()):
            yield compact(with_steps(manifest))


def golden_seeds():
    for golden in project_files("golden.json"):
        for case in golden["cases"]:
            case["outputs"] = dict(itertools.islice(case["outputs"].items(), 2))
        yield compact(golden)


def npy_seeds():
    for dtype, shape, order in itertools.product(DTYPES, [(), (0, 2), (2, 3, 2)], ["<C", ">F"]):
        file = io.BytesIO()
        array = np.ones(shape, order[0] + dtype, order[1])
        np.lib.format.write_array(file, array, version=(len(shape) or 1, 0))
        yield file.getvalue()


def safetensors_seeds():
    for first, second in itertools.pairwise(DTYPES):
        tensors = {"a": np.ones((3, 1), first), "b": np.ones((), second), "c": np.ones((0, 2))}
        yield safetensors.numpy.save(tensors, metadata={"format": "np"})


def gguf_seeds():
    def describe(writer):
        writer.add_custom_alignment(8)
        writer.add_bool("flag", True)
        writer.add_float32("epsilon", 1e-5)
        writer.add_array("tokens", ["a", "bc"])
        writer.add_array("lists", [[1, 2], [3]])

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "seed.gguf"
        for first, second in itertools.pairwise([*FLOAT_TYPES, *QUANTIZED_TYPES]):
            tensors = {kind: (kind, random_stored(kind, (1, 256))) for kind in (first, second)}
            write_gguf(path, tensors, describe)
            yield path.read_bytes()


ONNX_MODELS = [
    """shapes (float[n, 4] x) => (float[?, ?, ?] y) <int64[1] at = {0}, int64[2] rest = {2, -1}> {
         sizes = Shape(x)
         rows = Gather(sizes, at)
         shape = Concat<axis = 0>(rows, rest)
         y = Reshape(x, shape) }""",
    """branches (float[2] x) => (float[2] y) <bool flag = {1}> {
         y = If<then_branch = a () => (float[2] p) { p = Relu(x) },
                else_branch = b () => (float[2] q) { q = Neg(x) }>(flag) }""",
    """choice (float[n] x, bool flag) => (float[?] y) {
         y = If<then_branch = a () => (float[?] p) { p = Concat<axis = 0>(x, x) },
                else_branch = b () => (float[?] q) { q = Neg(x) }>(flag) }""",
    """loops (float[n] x, bool start) => (float[n] y, float[?, n] rows)
       <int64 most = {3}, float limit = {9}> {
         y, rows = Loop<body = b (int64 i, bool c, float[n] s) => (bool d, float[n] t, float[n] r) {
           t = Add(s, x)
           top = ReduceMax<keepdims = 0>(t)
           d = Less(top, limit)
           r = Neg(s) }>(most, start, x) }""",
    """scans (float[2] first, float[n, 2] x) => (float[2] y, float[n, 2] rows) {
         y, rows = Scan<num_scan_inputs = 1, scan_input_directions = [1],
                        body = b (float[2] s, float[2] e) => (float[2] t, float[2] r) {
           t = Add(s, e)
           r = Tanh(t) }>(first, x) }""",
    """recurs (float[n, b, 2] x, float[1, 6, 2] w, float[1, 6, 2] r) => (float[n, 1, b, 2] y) {
         y = GRU<hidden_size = 2>(x, w, r) }""",
    """selects (bool[n] x, float[4] v) => (int64[1, ?] at, float[?] y) {
         at = NonZero(x)
         y = Unique(v) }""",
    """calls (float[2, 2] x) => (float[2, 2] y) { y = local.Layer<slope = 0.5>(x) }
       <domain: "local", opset_import: ["": 18]>
       Layer <slope> (a) => (c) { b = MatMul(a, a)
                                  c = LeakyRelu<alpha: float = @slope>(b) }""",
]


def onnx_seeds():
    for text in ONNX_MODELS:
        header = '<ir_version: 8, opset_import: ["": 18, "local": 1]>'
        yield onnx.parser.parse_model(header + text).SerializeToString()


def onnx_node_tests():
    """ONNX's own, which are slow to collect. Integer inputs, being mostly sizes, are stored."""
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases(None)
    for test in tests:
        graph = test.model.graph
        for port, value in zip(graph.input, test.data_sets[0][0], strict=False):
            if isinstance(value, np.ndarray) and value.dtype == "i8" and value.size <= 16:
                graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
        if test.model.ByteSize() < 1500 and "_expanded" not in test.name:
            yield test.model.SerializeToString()


def seeds_of(reader):
    return globals()[f"{reader}_seeds"]()


def write_seeds(seeds, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    reader, folder = sys.argv[1:]
    write_seeds([*seeds_of(reader), *(onnx_node_tests() if reader == "onnx" else [])], Path(folder))
