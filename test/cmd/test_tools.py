"""diff, inspect, verify and bench."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from small_model import model

pytest_plugins = ["user"]

ONE_UP = 1 + 2.0**-23


def diff(user, a, b, flags="", status=0, dtype="f4"):
    user.save("a.safetensors", t=np.array(a, dtype))
    user.save("b.safetensors", t=np.array(b, dtype))
    return user(f"diff a.safetensors b.safetensors {flags}", status=status)


def test_diff_counts_and_locates_differences(user):
    assert diff(user, [1, np.nan], [1, np.nan]) == '"t": identical\n'
    assert diff(user, [[5, 5], [ONE_UP, 100.5]], [[5, 5], [1, 100]], status=1) == (
        '"t": 2 of 4 elements differ; first at [1,0]: 1.0000001, expected 1; '
        "largest distance 65536 ULP, 0.5 absolute\n1 of 1 tensor differs\n"
    )
    extremes = diff(user, [2**63 - 1], [-(2**63)], status=1, dtype="i8")
    assert f"largest distance {2**64 - 1}" in extremes


@pytest.mark.parametrize(
    ("a", "b", "flags", "status"),
    [
        (0.0, -0.0, "", 1),
        (0.0, -0.0, "--ulp 0", 0),
        (np.nan, -np.nan, "", 1),
        (np.nan, -np.nan, "--atol 0", 0),
        (np.nan, 1, "--atol 1e300", 1),
        (np.inf, -np.inf, "--rtol 1e300", 1),
        (np.inf, np.finfo("f4").max, "--ulp 9", 1),
        (ONE_UP, 1, "--ulp 1", 0),
        (2.0**-149, -(2.0**-149), "--ulp 1", 1),
        (2.0**-149, -(2.0**-149), "--ulp 2", 0),
        (1.5, 1, "--atol 0.5", 0),
        (1.5, 1, "--atol 0.25", 1),
        (1.5, 1, "--atol 0.25 --rtol 0.25", 0),
        (1, 2, "--rtol 0.5", 0),
        (2, 1, "--rtol 0.5", 1),
    ],
)
def test_diff_tolerances(user, a, b, flags, status):
    diff(user, a, b, flags, status)


def test_diff_never_tolerates_other_integers_types_or_names(user):
    diff(user, 1000, 1001, "--ulp 4 --rtol 0.1", status=1, dtype="i4")
    user.save("a.safetensors", t=np.zeros(2, "f4"), left=np.zeros(1))
    user.save("b.safetensors", t=np.zeros(2, "i4"), right=np.zeros(1))
    results = user("diff a.safetensors b.safetensors --atol 1", status=1)
    assert '"t": is f32[2], expected i32[2]' in results
    assert '"left": only in a.safetensors' in results
    assert '"right": only in b.safetensors' in results


def test_inspect_shows_each_variant_and_target(user):
    user.compile("--target sm_80 --dim rows=2,4")
    variants = json.loads(user("inspect bundle --json"))["variants"]
    assert [variant["dims"] for variant in variants] == [{"rows": 2}, {"rows": 4}]
    assert variants[1]["inputs"][1] == model()["inputs"][1] | {"shape": [4]}
    assert len(variants[0]["targets"]) == 2
    for plan in variants[0]["targets"].values():
        assert plan["arena_bytes"] >= 0
        assert {"scaled", "y", "next"} == {n for one in plan["launches"] for n in one["nodes"]}
        assert all(one["kernel"] and one["index_bits"] == 32 for one in plan["launches"])
        assert all(one["stream"] < plan["streams"] for one in plan["launches"])

    text = user("inspect bundle --target sm_80 --dim rows=4")
    assert all(part in text for part in ("rows=4", "f32[4,6]", "[0, 100)", "sm_80", '"scaled"'))
    assert "rows=2" not in text
    assert text.count("of arena") == 1
    user.refused("inspect bundle --target sm_90", saying=['"sm_90"', '"sm_80"'])


def test_names_stay_text_in_a_drawing(user):
    graph = model()
    name = graph["nodes"][2]["name"] = graph["outputs"][1] = 'é"];\\N &lt;\n}'
    user.write("graph.json", graph)
    user.compile()
    drawing = user("inspect bundle --dot")
    assert r"\"é\\\"];\\\\N &#38;lt;\\n}\"" in drawing
    assert 'label="stream 0"' in drawing
    if shutil.which("dot"):
        svg = subprocess.check_output(["dot", "-Tsvg"], input=drawing, text=True)
        assert json.dumps(name, ensure_ascii=False) in "".join(
            ElementTree.fromstring(svg).itertext()
        )


def test_inspect_shows_steps_and_found_sizes(user):
    pick = {"name": "y", "op": "compress", "inputs": ["doubled", "keep"]}
    twice = {"name": "b", "op": "add", "inputs": ["a", "a"]}
    loop = {"name": "doubled", "op": "scan", "inputs": ["x"], "body": "twice"}
    graph = {
        "inputs": [
            {"name": "x", "dtype": "f32", "shape": ["n"]},
            {"name": "keep", "dtype": "bool", "shape": ["n"]},
        ],
        "functions": {"twice": {"inputs": ["a"], "nodes": [twice], "outputs": ["b"]}},
        "nodes": [loop | {"carried": 1, "length": 7}, pick],
        "outputs": ["y", "doubled"],
    }
    user.write("graph.json", graph)
    user("compile graph.json -o bundle --target sm_80 --dim n=1..9 --bound y=5")
    for flags in ("", "--dim n=6"):
        (variant,) = json.loads(user(f"inspect bundle --json {flags}"))["variants"]
        bounded = [dim["range"] for dim in variant["found"].values() if dim.get("bound") == "y"]
        assert bounded == [[0, 5]]
        assert [output.get("size_is_found") for output in variant["outputs"]] == [True, None]
        plan = variant["targets"]["sm_80"]
        assert plan["needs_host"]
        (step,) = [step for step in plan["steps"] if step["kind"] == "loop"]
        assert (step["count"], step["body"][0]["kind"]) == (7, "stage")

    text = user("inspect bundle")
    parts = ("sized by the run, up to f32[5]", '--bound "y=5"', "cannot be captured", "each turn:")
    assert all(part in text for part in parts)
    drawing = user("inspect bundle --dot")
    assert 'label="each turn"' in drawing
    if shutil.which("dot"):
        subprocess.run(["dot", "-Tsvg"], input=drawing, text=True, capture_output=True, check=True)

    user("compile graph.json -o bundle --target sm_80 --dim n=9 --output doubled")
    assert "no trip to the host" in user("inspect bundle")


def test_verify_lists_every_damaged_file(user):
    user.compile("--target sm_80")
    assert user("verify bundle") == "bundle: ok\n"
    for name in ("sm_80.ptx", "constants.bin"):
        with Path("bundle", name).open("a") as file:
            file.write("\n")
    results = user("verify bundle", status=1)
    assert "sm_80.ptx" in results
    assert "constants.bin" in results
    user.refused("verify .", saying=["not a bundle"])


@pytest.mark.parametrize("flags", ["cpu --threads 2", "cuda", "cuda --no-cuda-graph"])
def test_bench_reports_runs_and_kernels(user, flags):
    graph = model()
    graph["outputs"][1] = {"name": "next", "alias": "n"}
    user.write("graph.json", graph)
    user.compile("--target sm_80")
    line = f"bench bundle -i in.safetensors --seconds 0 --per-kernel --device {flags}"
    report = json.loads(user(f"{line} --json"))
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert report["runs"] >= 3
    assert (report["device"], report["dims"]) == (flags.split()[0], {"rows": 2})
    assert {"scaled", "y", "next"} == {n for kernel in report["kernels"] for n in kernel["nodes"]}
    assert report["kernels"][0]["kernel"] in user(line)
