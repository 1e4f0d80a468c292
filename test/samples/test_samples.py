"""What must hold for every sample, MiniLM included."""

import filecmp
import json
import os
import re
import shutil

import pytest

import embed
from conftest import ROOT, detc, execute
from hub_files import fetched_or_skip

SAMPLES = sorted(path.parent.name for path in ROOT.glob("samples/*/graph.json"))
# The stand-in driver runs MiniLM in seconds only when it is short.
GOLDEN_DIMS = {"minilm": ["--variant", "batch=2,seq=5"]}


@pytest.fixture(scope="module", params=SAMPLES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def graph(name, tmp_path_factory):
    if name == "minilm":
        return fetched_or_skip(embed.fetch, tmp_path_factory.mktemp(name))
    return ROOT / "samples" / name / "graph.json"


@pytest.fixture(scope="module")
def bundle(name, graph, tmp_path_factory):
    """With the default targets and dimensions."""
    folder = tmp_path_factory.mktemp(name)
    detc("compile", graph, "-o", folder / "bundle")
    yield folder / "bundle"
    shutil.rmtree(folder)


def test_the_golden_holds_on_the_cpu_and_in_ptx(name, graph, bundle, tmp_path):
    if name in GOLDEN_DIMS:
        bundle = tmp_path / "short"
        targets = ["--target", "host", "--target", "sm_80"]
        detc("compile", graph, "-o", bundle, *targets, *GOLDEN_DIMS[name])
    for device in ("cpu", "cuda"):
        detc("golden", "check", bundle, ROOT / "samples" / name / "golden.json", "--device", device)


@pytest.mark.parametrize("name", [s for s in SAMPLES if s != "minilm"], indirect=True)
def test_the_interpreter_agrees(graph, bundle, tmp_path):
    detc("run", bundle, "--random-inputs", 7, "--device", "cpu", "-o", tmp_path / "a.safetensors")
    detc("eval", graph, "--random-inputs", 7, "-o", tmp_path / "b.safetensors")
    detc("diff", tmp_path / "a.safetensors", tmp_path / "b.safetensors")


@pytest.mark.parametrize("name", ["gnn"], indirect=True)
def test_one_bundle_serves_any_nodes_and_edges(graph, tmp_path):
    bundle, got, want = tmp_path / "bundle", tmp_path / "a.safetensors", tmp_path / "b.safetensors"
    ranges = ["--dim=nodes=1..10000", "--dim=edges=0..100000"]
    detc("compile", graph, "-o", bundle, "--target=host", "--target=sm_80", *ranges)
    for device in ("cpu", "cuda"):
        detc("golden", "check", bundle, graph.with_name("golden.json"), "--device", device)
        for nodes, edges in [(1, 0), (1, 3), (37, 1), (300, 1025)]:
            inputs = ["--random-inputs=7", f"--dim=nodes={nodes}", f"--dim=edges={edges}"]
            detc("run", bundle, *inputs, "--device", device, "-o", got)
            detc("eval", graph, *inputs, "-o", want)
            detc("diff", got, want)


def test_the_bundle_verifies(bundle):
    detc("verify", bundle)


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90"])
def test_ptxas_assembles_it_with_no_spills(bundle, gpu):
    if not shutil.which("ptxas"):
        pytest.skip("ptxas is not on PATH")
    log = execute("ptxas", "-v", f"-arch={gpu}", bundle / "sm_80.ptx", "-o", os.devnull)
    spills = re.findall(r"(\d+) bytes spill", log)
    assert set(spills) == {"0"}, log


def test_compiling_again_elsewhere_gives_the_same_bytes(graph, bundle, tmp_path):
    moved = shutil.copytree(graph.parent, tmp_path / "moved", symlinks=True)
    detc("compile", moved / graph.name, "-o", tmp_path / "again")
    files = sorted(os.listdir(bundle))
    assert sorted(os.listdir(tmp_path / "again")) == files
    assert filecmp.cmpfiles(bundle, tmp_path / "again", files, shallow=False)[0] == files


@pytest.mark.parametrize("name", ["minilm"], indirect=True)
def test_equal_layers_share_their_kernels(bundle):
    [variant] = json.loads(detc("inspect", bundle, "--json"))["variants"]
    for target, plan in variant["targets"].items():
        kernels = [
            {
                launch["kernel"]
                for launch in plan["launches"]
                if any(node.startswith(f"layer{layer}.") for node in launch["nodes"])
            }
            for layer in (2, 3)
        ]
        assert kernels[0], target
        assert kernels[0] == kernels[1], target
    entries = re.findall(r"\.entry (\w+)", (bundle / "sm_80.ptx").read_text())
    used = {launch["kernel"] for launch in variant["targets"]["sm_80"]["launches"]}
    assert sorted(entries) == sorted(used)


@pytest.mark.parametrize("name", ["minilm"], indirect=True)
def test_the_arena_is_near_its_lower_bound(bundle):
    [variant] = json.loads(detc("inspect", bundle, "--json"))["variants"]
    for target, plan in variant["targets"].items():
        assert 1 <= plan["arena_bytes"] / plan["arena_lower_bound"] <= 1.2, target


@pytest.mark.parametrize("name", ["towers"], indirect=True)
def test_each_tower_is_drawn_in_a_lane_of_its_own(bundle):
    [variant] = json.loads(detc("inspect", bundle, "--json"))["variants"]
    plans = variant["targets"].values()
    assert {plan["streams"] for plan in plans} == {4}
    picture = detc("inspect", bundle, "--dot")
    assert re.findall(r'label="stream (\d)"', picture) == list("0123") * len(plans)
    assert picture.count("dashed") == 3 * len(plans)
