import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from conftest import BUILD, ROOT, execute
from small_model import W, model

pytest_plugins = ["user"]

RECORD = "golden record bundle -i in.safetensors -o golden.json"
CHECK = "golden check bundle golden.json"

# Values that passes drop, merge, fold or compute in place, and NaNs whose bits show.
AWKWARD = {
    "inputs": [
        {"name": "x", "dtype": "f32", "shape": [2, 3]},
        {"name": "cache", "dtype": "f32", "shape": [4, 3]},
    ],
    "nodes": [
        {"name": "last", "op": "add", "inputs": ["twin", "flipped"]},
        {"name": "same", "op": "reshape", "inputs": ["x"], "shape": [2, 3]},
        {"name": "once", "op": "mul", "inputs": ["same", 1]},
        {"name": "twin", "op": "mul", "inputs": ["same", 1]},
        {"name": "negated", "op": "neg", "inputs": ["x"]},
        {"name": "flipped", "op": "neg", "inputs": ["negated"]},
        {"name": "half", "op": "convert", "inputs": ["once"], "dtype": "f16"},
        {"name": "bits", "op": "bitcast", "inputs": ["half"], "dtype": "u16"},
        {"name": "dead[0]", "op": "iota", "dtype": "i32", "shape": [3]},
        {"name": "old", "op": "reverse", "inputs": ["cache"], "axes": [0]},
        {"name": "between", "op": "dynamic_update_slice", "inputs": ["cache", "x", 0, 0]},
        {"name": "new", "op": "dynamic_update_slice", "inputs": ["between", "last", 1, 0]},
        {"name": ["top", "where"], "op": "top_k", "inputs": ["old"], "k": 1},
    ],
    "outputs": [{"name": "new", "alias": "cache"}, "bits", "where"],
}


def outputs(user):
    return user.read("bundle/manifest.json")["variants"][0]["outputs"]


def line(results, start):
    (found,) = (each.strip() for each in results.splitlines() if each.strip().startswith(start))
    return found


def change_weights(user, flags):
    user.save("w.safetensors", w=W * np.float32([1, 1, 1, 1, 1, 2]))
    user.compile(flags)


def break_the_gpu_code(user):
    """Makes it add where it should multiply, as a faulty device might."""
    ptx = Path("bundle/sm_80.ptx")
    right = ptx.read_bytes()
    ptx.write_bytes(right.replace(b"mul.rn.f32", b"add.rn.f32"))
    old, new = (hashlib.sha256(code).hexdigest() for code in (right, ptx.read_bytes()))
    manifest = Path("bundle/manifest.json")
    first, _, rest = manifest.read_text().replace(old, new).split("\n", 2)
    own = hashlib.sha256(f"{first}\n{rest}".encode()).hexdigest()
    manifest.write_text(f'{first}\n  "sha256": "{own}",\n{rest}')


@pytest.mark.parametrize("glob", ["*", "twin", "between", "dead[0]"])
def test_taps_change_no_bit(user, glob):
    user.write("graph.json", AWKWARD)
    x = np.array([[0xFFC00123, 0x7F800001, 0x80000000], [1, 0x3F800001, 0x7F800000]], "u4")
    user.save("in.safetensors", x=x.view("f4"), cache=np.arange(12, dtype="f4").reshape(4, 3))
    user("eval graph.json -i in.safetensors -o plain.safetensors")
    user("eval graph.json -i in.safetensors -o expected.safetensors --tap", glob)
    user("diff expected.safetensors plain.safetensors --common")
    user.compile(f"--target sm_80 --tap {glob}")
    user("verify bundle")
    for device in ("cpu", "cuda"):
        user(f"run bundle -i in.safetensors -o out.safetensors --device {device}")
        user("diff out.safetensors expected.safetensors")
    if glob == "*":
        assert user.load()["same"].view("u4")[0, 0] == 0xFFC00123
        assert user.load()["once"].view("u4")[0, 0] == 0x7FC00000
    else:
        assert set(user.load()) == {"new", "bits", "where", glob}


def test_taps_follow_the_outputs_in_order_of_computation(user):
    user.write("graph.json", AWKWARD)
    user.compile("--tap l?st --tap t* --tap same --tap new")
    names = [output["name"] for output in outputs(user)]
    assert names == ["new", "bits", "where", "same", "twin", "last", "top"]
    assert ["tap" in output for output in outputs(user)] == [False] * 3 + [True] * 4
    steps = [output["name"] for output in sorted(outputs(user), key=lambda each: each["step"])]
    assert steps == ["same", "twin", "last", "bits", "new", "top", "where"]


def test_a_glob_must_match(user):
    line = "compile graph.json -o bundle --tap s* --tap layer*"
    user.refused(line, saying=['"layer*" matches no node', '"scaled"'])


def test_taps_decide_nothing(user):
    user.compile("--tap *")
    user(RECORD)
    tapped = user.read("golden.json")
    user.compile()
    assert "changed" not in user(CHECK)
    user(f"{CHECK} --update")
    assert user.read("golden.json") == tapped

    user(RECORD)
    plain = user.read("golden.json")
    assert [tap["name"] for tap in tapped["cases"][0].pop("taps")] == ["scaled"]
    assert plain == tapped
    user.compile("--tap *")
    assert "changed" not in user(f"{CHECK} --update")
    assert user.read("golden.json") == plain

    user(RECORD)
    graph = model()
    graph["nodes"][0]["name"] = graph["nodes"][1]["inputs"][0] = "product"
    graph["nodes"].append({"name": "scaled", "op": "neg", "inputs": ["x"]})
    user.write("graph.json", graph)
    user.compile("--tap *")
    assert 'changed, with no effect: the node "scaled"' in user(CHECK)


@pytest.mark.parametrize(
    ("flag", "detail"), [("", "has another hash"), ("--full", "2 of 12 elements differ")]
)
def test_a_failure_names_the_first_node(user, flag, detail):
    graph = model()
    graph["nodes"].insert(0, {"name": "early", "op": "neg", "inputs": ["x"]})
    graph["nodes"].append({"name": "after", "op": "neg", "inputs": ["y"]})
    user.write("graph.json", graph)
    user.compile("--tap *")
    user(f"{RECORD} {flag}")
    change_weights(user, "--tap *")
    results = user(f"{CHECK} --junit report.xml --markdown report.md", status=1)
    first = line(results, "first node")
    assert first.startswith(f'first node that differs: "scaled": {detail}')
    assert line(results, "output").startswith('output "y"')
    assert first in Path("report.md").read_text()
    assert "first node that differs" in Path("report.xml").read_text()

    user.compile("--tap after --tap early")
    assert '"y"' in line(user(CHECK, status=1), "first node")
    user.compile()
    assert "--tap" in line(user(CHECK, status=1), "hint")
    user(f"{CHECK} --update")
    assert "loses its taps" in user.messages
    user.save("w.safetensors", w=W)
    user.compile("--tap *")
    assert "record it with taps" in line(user(CHECK, status=1), "hint")


def test_a_faulty_gpu_is_located_without_recorded_taps(user):
    user.compile()
    user(RECORD)
    golden = Path("golden.json").read_bytes()
    Path("graph.json").write_text(json.dumps(model(), indent=1), newline="\r\n")
    user.compile("--target sm_80")
    break_the_gpu_code(user)
    results = user(f"{CHECK} --device cuda", status=1)
    assert line(results, "changed").startswith("changed: the device: on CPU")
    assert "largest distance" in line(results, "output")
    assert "--tap" in line(results, "hint")
    assert "--update" not in results

    user.compile("--target sm_80 --tap *")
    break_the_gpu_code(user)
    first = line(user(f"{CHECK} --device cuda", status=1), "first node")
    assert '"scaled": 12 of 12 elements differ; first at [0,0]: 1, expected 0' in first
    assert "two devices disagree" in user(f"{CHECK} --device cuda --update", status=1)
    assert Path("golden.json").read_bytes() == golden


def test_a_sound_gpu_is_not_blamed(user):
    user.compile()
    user(RECORD)
    change_weights(user, "--target sm_80")
    assert "the weights" in line(user(f"{CHECK} --device cuda", status=1), "changed")


APP = r"""
#include <detc.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  detc_context_options options = {.size = sizeof options, .device = atoi(argv[argc - 1])};
  detc_bundle* bundle;
  detc_context* c;
  if (detc_bundle_load("bundle", NULL, &bundle) || detc_context_create(bundle, &options, &c)) {
    return 1;
  }
  for (int run = 0; run < 3; ++run) {
    const size_t rows = 1 + run % 2;
    float x[12] = {run}, y[12];
    int64_t n[2] = {0}, next[2];
    if (detc_context_select_variant(c, rows - 1) ||
        detc_context_bind_input(c, "x", DETC_F32, x, 24 * rows, DETC_MEMORY_HOST) ||
        detc_context_bind_input(c, "n", DETC_I64, n, 8 * rows, DETC_MEMORY_HOST) ||
        detc_context_bind_output(c, "y", DETC_F32, y, 24 * rows, DETC_MEMORY_HOST) ||
        detc_context_bind_output(c, "next", DETC_I64, next, 8 * rows, DETC_MEMORY_HOST) ||
        detc_context_run(c)) {
      puts(detc_error_message(c));
      return 1;
    }
    printf("%g ", y[0]);
  }
  detc_context_free(c);
  detc_bundle_free(bundle);
}
"""


def test_an_app_need_not_bind_taps(user):
    Path("app.c").write_text(APP)
    library = next(BUILD.glob("lib/**/libdetc_runtime.so"))
    flags = [f"-I{ROOT}/lib/runtime/include", library, f"-Wl,-rpath,{library.parent}"]
    execute("cc", "app.c", "-o", "app", *flags)
    user.compile("--target sm_80 --dim rows=1,2 --tap *")
    for device in (0, 1):
        assert execute("./app", device) == "1 2 3 "


def test_a_tap_may_match_in_only_some_variants(user):
    bert = ROOT / "test/frontend/onnx/exporters/models/bert-eager-dynamo20.onnx"
    line = "compile -o bundle --target host --dim seq=4 --tap expand_1"
    user.refused(f"{line} --dim batch=1", str(bert), saying=["matches no node"])
    user(f"{line} --dim batch=1,2", bert)
    variants = json.loads(user("inspect bundle --json"))["variants"]
    taps = [[out["name"] for out in each["outputs"] if out.get("tap")] for each in variants]
    assert taps == [[], ["expand_1"]]
