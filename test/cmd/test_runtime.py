"""What the commands show of the runtime: failed checks, and the choice of a device."""

import json

import numpy as np
import pytest

from small_model import inputs, model

pytest_plugins = ["user"]

RUN = "run bundle -i in.safetensors -o out.safetensors"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_bench_checks_its_inputs_and_not_what_its_runs_make_of_them(user, device):
    graph = model()
    graph["outputs"][1] = {"name": "next", "alias": "n"}
    user.write("graph.json", graph)
    user.save("in.safetensors", **inputs() | {"n": np.array([0, 99])})
    user.compile("--target sm_80")
    bench = f"bench bundle -i in.safetensors --device {device} --per-kernel --seconds 0"
    user(bench)
    user.save("in.safetensors", **inputs() | {"n": np.array([0, 100])})
    user.refused(bench, saying=['"n"', "100"])


def test_inspect_shows_features_and_checks(user):
    user.compile()
    report = json.loads(user("inspect bundle --json"))
    assert report["features"] == ["checks"]
    [check] = report["variants"][0]["checks"]
    assert (check["dtype"], check["range"]) == ("i64", [0, 100])
    assert '"n"' in check["subject"]
    text = user("inspect bundle")
    assert "features: checks" in text
    assert f"{check['subject']} in [0, 100)" in text


def test_auto_says_why_it_passes_over_a_gpu_that_is_there(user):
    user.compile("--target sm_90")
    user(RUN, env={"CUDASIM_COMPUTE_CAPABILITY": "80"})
    assert "warning: running on the CPU" in user.messages
    assert "--target sm_80" in user.messages
    user(RUN, env={"CUDASIM_DRIVER_VERSION": "11040"})
    assert "driver is too old" in user.messages

    for env in ({}, {"CUDASIM_DEVICES": "0"}):
        user(RUN, env=env)
        assert "warning" not in user.messages
    user(f"{RUN} --device cpu", env={"CUDASIM_COMPUTE_CAPABILITY": "80"})
    assert not user.messages
