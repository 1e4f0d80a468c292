"""--numerics and --half, and which GPUs may run their bundles."""

from pathlib import Path

import numpy as np
import pytest

pytest_plugins = ["user"]

SIZE = 96
GRAPH = {
    "inputs": [{"name": "x", "dtype": "f32", "shape": [3, SIZE]}],
    "constants": [{"name": "w", "file": "dense.safetensors"}],
    "nodes": [{"name": "y", "op": "matmul", "inputs": ["x", "w"]}],
    "outputs": ["y"],
}
RUN = "run bundle --random-inputs 1 -o out.safetensors"


@pytest.fixture
def weights(user):
    values = np.random.default_rng(1).standard_normal((SIZE, SIZE), np.float32)
    user.write("graph.json", GRAPH)
    user.save("dense.safetensors", w=values)
    return values


def gpu(capability):
    return {"CUDASIM_COMPUTE_CAPABILITY": str(capability)}


@pytest.mark.parametrize(
    ("profile", "family", "rival", "others"),
    [("sm80", (80, 89), "sm90", (90, 100)), ("sm90", (90, 100), "sm80", (80, 89))],
)
def test_a_bundle_runs_on_its_family_alone(user, weights, profile, family, rival, others):
    flags = f"--half f16 --numerics {profile}"
    user.compile(f"--target sm_80 {flags}")
    assert "experimental" in user.messages
    user("verify bundle")
    user(f"eval graph.json --random-inputs 1 -o wanted.safetensors {flags}")
    for capability in family:
        user(f"{RUN} --device cuda", env=gpu(capability))
        user("diff wanted.safetensors out.safetensors")
    for capability in others:
        saying = [f"profile {profile}", f"(sm_{capability})", f"--numerics {rival}"]
        user.refused(f"{RUN} --device cuda", env=gpu(capability), saying=saying)
    for capability in (86, 120):
        saying = ["not been measured", "--numerics portable"]
        user.refused(f"{RUN} --device cuda", env=gpu(capability), saying=saying)

    user(f"{RUN} -v", env=gpu(others[0]))
    assert "opened CPU" in user.messages
    user("diff wanted.safetensors out.safetensors")


def test_with_no_cpu_code_auto_says_why_the_gpu_is_refused(user, weights):
    user("compile graph.json -o bundle --target sm_80 --half bf16 --numerics sm80")
    user.refused(RUN, env=gpu(90), saying=["profile sm80"])


@pytest.mark.parametrize(
    "flags", ["sm80 --target sm_90", "sm90 --target sm_120", "sm90 --target sm_80 --cubin sm_80"]
)
def test_code_that_the_family_cannot_run_is_refused(user, weights, flags):
    saying = [f"profile {flags[:4]}", f"cannot run {flags.split()[-1]}"]
    user.refused(f"compile graph.json -o bundle --numerics {flags}", saying=saying)


def test_half_stores_weights_as_halves_and_sums_in_f32(user, weights):
    user.compile("--half f16")
    assert not user.messages
    assert Path("bundle/constants.bin").stat().st_size == weights.nbytes // 2
    x = weights[:3]
    user.save("x.safetensors", x=x)
    user("run bundle -i x.safetensors -o out.safetensors")
    exact = np.matmul(*(each.astype(np.float16).astype(np.float64) for each in (x, weights)))
    np.testing.assert_allclose(user.load()["y"], exact, rtol=0, atol=2e-5)


def test_a_weight_that_overflows_f16_is_named(user, weights):
    weights[5, 7] = -70000
    user.save("dense.safetensors", w=weights)
    user.compile("--half f16")
    assert 'the weight "w" reaches a magnitude of 70000' in user.messages
    user.compile("--half bf16")
    assert not user.messages
