"""Products of bytes have the same bits with a CPU's extension and without, and the runtime picks
the kernels that the CPU can run. qemu stands in for the CPUs that this machine is not."""

import json
import platform
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from conftest import BUILD, detc, execute
from detc.graph import WEIGHTS, Graph
from manifests import rewrite_manifest

AARCH64_RUNNER = BUILD / "test/runtime/aarch64/run_bundle"
ROWS = [1, 3, 21]
SEED = 7
DEPTH, COLUMNS = 288, 19

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="this CPU is not x86")


def extreme_codes(random, dtype, low, high):
    """[COLUMNS, DEPTH], from `low` to `high`, with one row of each of these alone."""
    codes = random.integers(low, high, (COLUMNS, DEPTH), dtype, endpoint=True)
    codes[1], codes[2] = low, high
    return codes


def add_byte_dots(graph, weights, random):
    for dtype, low in [("u8", 0), ("i8", -128)]:
        given = graph.input(f"a_{dtype}", dtype, ["rows", DEPTH], [low, low + 256])
        greatest = graph.constant(f"greatest_{dtype}", dtype=dtype, value=low or 255)
        row = graph.node(f"row_{dtype}", "broadcast", greatest, shape=[1, DEPTH])
        a = graph.node(f"rows_{dtype}", "concat", given, row, axis=0)
        # Two products fit 16 bits up to 64 on x86, and up to 127 on Arm.
        for most in (64, 127, 128):
            name = f"{dtype}_by_{most}"
            weights[f"w_{name}"] = extreme_codes(random, "i1", -most, min(most, 127)).T.copy()
            graph.output(graph.node(name, "matmul", a, graph.weight(f"w_{name}"), dtype="i32"))


def add_convolution(graph, weights, random):
    image = graph.input("image", "u8", [1, 20, 5, 6], [0, 256])
    weights["filters"] = random.integers(-128, 128, (COLUMNS, 20, 3, 3), "i1")
    filters = graph.weight("filters")
    graph.output(graph.node("y", "conv", image, filters, padding=[[1, 1]] * 2, dtype="i32"))


def add_block_dots(graph, weights, random):
    x = graph.input("x", "f32", ["rows", DEPTH])
    for bits, block, has_offsets in [
        (1, 32, False),
        (2, 16, True),
        (3, 16, False),
        (4, 32, False),
        (5, 32, True),
        (6, 16, False),
        (8, 32, False),
    ]:
        shape = (COLUMNS, DEPTH // block)
        operands = {
            f"codes_{bits}": extreme_codes(random, "u1", 0, 2**bits - 1),
            f"scales_{bits}": random.standard_normal(shape).astype("f2"),
        }
        if has_offsets:
            operands[f"offsets_{bits}"] = random.standard_normal(shape).astype("f2")
        weights |= operands
        zero = 0 if has_offsets else 2 ** (bits - 1)
        names = map(graph.weight, operands)
        graph.output(graph.node(f"in_{bits}_bits", "block_dot", x, *names, block=block, zero=zero))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A folder with the graph, and the interpreter's results for each of ROWS."""
    folder = tmp_path_factory.mktemp("bytes")
    graph, weights, random = Graph(dims={"rows": 1}), {}, np.random.default_rng(SEED)
    for add in (add_byte_dots, add_convolution, add_block_dots):
        add(graph, weights, random)
    (folder / "graph.json").write_text(graph.as_text())
    save_file(weights, folder / WEIGHTS)
    for rows in ROWS:
        flags = [f"--dim=rows={rows}", f"--random-inputs={SEED}"]
        detc("eval", folder / "graph.json", *flags, "-o", folder / f"{rows}.safetensors")
    return folder


def compile_for(target, model):
    bundle = model / target
    flags = [f"--dim=rows=1..{max(ROWS)}", f"--target={target}"]
    detc("compile", model / "graph.json", "-o", bundle, *flags)
    return bundle


@pytest.fixture(scope="module")
def avx2(model):
    return compile_for("x86-64-v3", model)


@pytest.fixture(scope="module")
def arm(model):
    return compile_for("aarch64", model)


def emulating(cpu):
    if not shutil.which("qemu-x86_64"):
        pytest.skip("there is no qemu-x86_64")
    return ["qemu-x86_64", "-cpu", cpu, BUILD / "detc"]


def check_run(command, bundle, model, rows, *flags):
    """Returns the messages."""
    out = model / "out.safetensors"
    inputs = [f"--dim=rows={rows}", f"--random-inputs={SEED}"]
    messages = execute(*command, "run", bundle, *inputs, "-o", out, "--verbose", *flags)
    detc("diff", model / f"{rows}.safetensors", out)
    return messages


@pytest.mark.parametrize(("cpu", "runs"), [("cortex-a72", "aarch64"), ("max", "aarch64+dotprod")])
def test_an_arm_cpu_runs_the_kernels_that_it_can(model, arm, cpu, runs):
    if not AARCH64_RUNNER.exists() or not shutil.which("qemu-aarch64"):
        pytest.skip("there is no qemu-aarch64, or the test runtime_aarch64 has built no runner")
    out = model / "out.safetensors"
    qemu = ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
    for rows in ROWS:
        messages = execute(*qemu, AARCH64_RUNNER, arm, SEED, out, "rows", rows)
        assert messages.endswith(f" ran on {runs}\n")
        detc("diff", model / f"{rows}.safetensors", out)


@on_x86
def test_a_cpu_without_vnni_runs_the_plain_kernels_and_refuses_the_copies(model, avx2):
    haswell = emulating("Haswell")
    assert "(x86-64-v3, " in check_run(haswell, avx2, model, max(ROWS))
    forced = ["bench", avx2, "--dim=rows=1", "--random-inputs=1", "--cpu-isa=x86-64-v3+vnni"]
    assert "cannot run x86-64-v3+vnni code, only plain" in execute(*haswell, *forced, status=2)


@pytest.fixture(scope="module")
def host(model):
    """The bundle, its target, and the best way in which this CPU runs it."""
    bundle = compile_for("host", model)
    (target,) = json.loads((bundle / "manifest.json").read_text())["code"]
    flag, suffix = {
        "x86-64-v3": ("avx_vnni", "+vnni"),
        "x86-64-v4": ("avx512_vnni", "+vnni"),
        "aarch64": ("asimddp", "+dotprod"),
    }[target]
    has_it = flag in Path("/proc/cpuinfo").read_text().split()
    return bundle, target, target + suffix if has_it else target


def test_this_cpu_takes_its_extension_unless_a_plain_target_is_named(model, host):
    bundle, target, best = host
    for flags, runs in [([], best), (["--cpu-isa", best], best), (["--cpu-isa", target], target)]:
        for rows in ROWS:
            assert f"({runs}, " in check_run([BUILD / "detc"], bundle, model, rows, *flags)


def test_an_extension_that_the_runtime_does_not_know_is_passed_over(model, host, tmp_path):
    bundle, target, _ = host
    newer = shutil.copytree(bundle, tmp_path / "newer")
    rewrite_manifest('"extension": "', '"extension": "newer_', newer)
    detc("verify", newer)
    assert f"({target}, " in check_run([BUILD / "detc"], newer, model, 3)


@pytest.mark.parametrize("name", ["x86-64-v3+dotprod", "x86-64-v3+", "+vnni"])
def test_a_wrong_extension_is_refused(avx2, name):
    flags = ["--dim=rows=1", "--random-inputs=1", f"--cpu-isa={name}"]
    assert f'no code for "{name}"' in execute(BUILD / "detc", "bench", avx2, *flags, status=2)


def test_only_products_of_bytes_have_copies(avx2):
    detc("verify", avx2)
    (variant,) = json.loads(detc("inspect", avx2, "--json"))["variants"]
    launches = variant["targets"]["x86-64-v3"]["launches"]
    copied = {launch["kernel"] for launch in launches if launch.get("extension") == "vnni"}
    assert {kernel.rsplit("_", 1)[0] for kernel in copied} == {"byte_dot", "block_dot"}
    assert len(copied) < len({launch["kernel"] for launch in launches})
    text = detc("inspect", avx2)
    assert all(f"{kernel} +vnni" in text for kernel in copied)
