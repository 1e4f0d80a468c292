"""Ranges in each command: where sizes come from, and that they give a static compile's bits."""

import json
from pathlib import Path

import numpy as np
import pytest

from small_model import inputs, model

pytest_plugins = ["user"]

DECODER = {
    "inputs": [
        {"name": "x", "dtype": "f32", "shape": ["seq", 2]},
        {"name": "mask", "dtype": "f32", "shape": ["past + seq"]},
        {"name": "at", "dtype": "i32", "shape": ["seq"], "range": [0, "past + seq"]},
    ],
    "requires": [{"holds": "past + seq <= 12", "reason": "the table ends there"}],
    "nodes": [
        {"name": "total", "op": "cumsum", "inputs": ["mask"], "axis": 0},
        {"name": "picked", "op": "take", "inputs": ["total", "at"]},
    ],
    "outputs": ["picked", "total", "x"],
}
DECODER_RANGES = "--dim past=0..10 --dim seq=1..8"


def same_files(a, b):
    return Path(a).read_bytes() == Path(b).read_bytes()


def decoder_inputs(seq, total):
    return {"x": np.ones((seq, 2), "f4"), "mask": np.ones(total, "f4"), "at": np.zeros(seq, "i4")}


def test_a_run_has_the_bits_of_a_static_one(user):
    user.write("graph.json", DECODER)
    user.compile(f"{DECODER_RANGES} --tap total --tap picked")
    for sizes in ["--dim past=0 --dim seq=1", "--dim past=7 --dim seq=5"]:
        user(f"compile graph.json -o static --target host {sizes}")
        user("run static --random-inputs 3 -o static.safetensors")
        user(f"run bundle --random-inputs 3 {sizes} --repeat 2 -o out.safetensors")
        user(f"eval graph.json --random-inputs 3 {sizes} {DECODER_RANGES} -o eval.safetensors")
        assert same_files("out.safetensors", "static.safetensors")
        assert same_files("eval.safetensors", "static.safetensors")


def test_files_give_the_sizes_and_taps_follow_them(user):
    user.compile("--dim rows=0..9 --tap scaled")
    for rows in [0, 1, 9]:
        user.save("in.safetensors", **inputs(rows))
        user("run bundle -i in.safetensors -o out.safetensors")
        user("eval graph.json -i in.safetensors --tap scaled -o eval.safetensors")
        assert user.load()["scaled"].shape == (rows, 6)
        assert same_files("out.safetensors", "eval.safetensors")


@pytest.mark.parametrize("command", ["run bundle", f"eval graph.json {DECODER_RANGES}"])
def test_formulas_are_solved(user, command):
    user.write("graph.json", DECODER)
    user.compile(DECODER_RANGES)
    line = f"{command} -i in.safetensors -o out.safetensors"
    user.save("in.safetensors", **decoder_inputs(3, 7))
    user(line)
    assert user.load()["total"].tolist() == [1, 2, 3, 4, 5, 6, 7]
    user.refused(f"{line} --dim past=2", saying=['"mask"', "past + seq is 5", "seq=3"])

    user.save("in.safetensors", **decoder_inputs(3, 2))
    user.refused(line, saying=['"mask"', "past + seq cannot be that", "past=0..10"])
    user.save("in.safetensors", **decoder_inputs(9, 9))
    user.refused(line, saying=["has the size 9", 'the range of "seq" is 1..8'])
    user.save("in.safetensors", **decoder_inputs(5, 13))
    user.refused(line, saying=["the table ends there"])

    user.save("in.safetensors", mask=np.ones(4, "f4"))
    user.refused(f"{line} --random-inputs 1", saying=["past=0..10, seq=1..8", "--dim"])
    user(f"{line} --random-inputs 1 --dim past=1")
    assert user.load()["x"].shape == (3, 2)


def test_a_run_needs_one_size_in_the_range(user):
    user.compile("--dim rows=1..4")
    line = "run bundle --random-inputs 1 -o out.safetensors"
    user.refused(line, saying=["rows=1..4", "--dim"])
    user.refused(f"{line} --dim rows=5", saying=['"rows"', "its range is 1..4"])
    user.refused(f"{line} --dim rows=1..2", saying=["give one size"])
    user.save("in.safetensors", x=inputs(2)["x"], n=inputs(3)["n"])
    user.refused(f"{line} -i in.safetensors", saying=['"n"', "rows=2", 'input "x"'])
    user.save("in.safetensors", x=np.ones((2, 5), "f4"))
    user.refused(f"{line} -i in.safetensors", saying=["f32[rows,6]", "f32[2,5]"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dim rows=4..2", "is empty"),
        ("--dim rows=1..", "LOW..HIGH"),
        ("--dim rows=-1..3", "LOW..HIGH"),
        ("--dim rows=1...3", "LOW..HIGH"),
        ("--dim rows=1..3,8", "one range, or a list"),
        ("--dim rows=1..3 --dim rows=1..4", "several ranges"),
        ("--dim rows=1..3 --dim rows=8", "both the range 1..3 and the size 8"),
        ("--dim rows=1..3 --variant rows=2", "both the range 1..3 and the size 2"),
        ("--variant rows=1..3", "only --dim"),
        ("--dim rows=1..9999999999999", "2^40"),
        ("--dim cols=1..3", '"cols"'),
        (" ".join(f"--dim d{i}=1..2" for i in range(9)), "at most 8"),
    ],
)
def test_bad_ranges_are_refused(user, flags, message):
    user.refused(f"compile graph.json -o bundle {flags}", saying=[message])


def test_ranges_combine_with_lists(user):
    def variants(flags):
        user.compile(flags)
        shown = json.loads(user("inspect bundle --json"))["variants"]
        return [(variant["dims"], variant["ranges"]) for variant in shown]

    assert variants("--dim rows=3..3") == [({"rows": 3}, {})]
    user.write("graph.json", DECODER)
    expected = [({"seq": 1}, {"past": [0, 4]}), ({"seq": 4}, {"past": [0, 4]})]
    assert variants("--dim past=0..4 --variant seq=1 --variant seq=4") == expected
    assert variants("--dim past=0..4 --dim seq=1,4") == expected
    assert "will be refused" not in user.messages
    user.save("in.safetensors", mask=np.ones(7, "f4"))
    user("run bundle -i in.safetensors --random-inputs 1 -o out.safetensors")
    assert user.load()["x"].shape == (4, 2)


def test_compile_reviews_the_requirements(user):
    user.write("graph.json", DECODER)
    user.compile(DECODER_RANGES)
    assert "past + seq <= 12: the table ends there" in user.messages

    user.write(
        "graph.json", model() | {"requires": [{"holds": f"rows <= {i}"} for i in range(3, 9)]}
    )
    user.compile("--dim rows=1..9")
    assert user.messages.count("rows <=") == 4
    assert "and 2 more" in user.messages

    conflict = [{"holds": "rows % 4 == 0"}, {"holds": "2 <= rows"}, {"holds": "rows % 6 == 1"}]
    user.write("graph.json", model() | {"requires": conflict})
    user.refused("compile graph.json -o other --dim rows=1..99", saying=["any size of rows=1..99"])
    assert "2 <= rows" not in user.messages


def test_shape_and_range_take_formulas(user):
    user.compile("--dim n=1..9 --shape x=min(n,4)+1,6 --range n=0,max(n,3)")
    user("run bundle --random-inputs 1 --dim n=7 -o out.safetensors")
    assert user.load()["y"].shape == (5, 6)
    assert "in [0, max(n, 3))" in user("inspect bundle")


def test_inspect_shows_formulas_or_one_size(user):
    user.write("graph.json", DECODER)
    user.compile(DECODER_RANGES)
    text = user("inspect bundle")
    for part in ["past=0..10, seq=1..8", "f32[past + seq]", "in [0, past + seq)", "<= 12"]:
        assert part in text
    assert "needs past + seq <= 12" in user("inspect bundle --dot")

    [variant] = json.loads(user("inspect bundle --json"))["variants"]
    mask = {"name": "mask", "dtype": "f32", "shape": [18], "sizes": ["past + seq"]}
    assert variant["inputs"][1] == mask
    assert variant["inputs"][2]["range_formulas"] == [0, "past + seq"]
    assert variant["requires"][0]["reason"] == "the table ends there"

    [variant] = json.loads(user("inspect bundle --json --dim past=2 --dim seq=3"))["variants"]
    assert variant["inputs"][1] == {"name": "mask", "dtype": "f32", "shape": [5]}
    assert variant["inputs"][2]["range"] == [0, 5]
    [plan] = variant["targets"].values()
    assert not any("task_formula" in launch for launch in plan["launches"])
    user.refused("inspect bundle --dim seq=9", saying=["its range is 1..8"])


def test_inspect_counts_the_tasks_of_one_size(user):
    def tasks(flags):
        [variant] = json.loads(user(f"inspect bundle --json {flags}"))["variants"]
        return sum(launch["tasks"] for launch in variant["targets"]["sm_80"]["launches"])

    user("compile graph.json -o bundle --target sm_80 --dim rows=1..1000000")
    assert "up to " in user("inspect bundle")
    assert "up to " not in user("inspect bundle --dim rows=5")
    assert tasks("--dim rows=5") < tasks("--dim rows=1000000") <= tasks("")


def test_bench_times_one_size(user):
    user.compile("--dim rows=0..9")
    line = "bench bundle --random-inputs 1 --device cpu --seconds 0 --per-kernel --json"
    report = json.loads(user(f"{line} --dim rows=3"))
    assert report["dims"] == {"rows": 3}
    assert report["kernels"]
    user.refused(line, saying=["rows=0..9"])
