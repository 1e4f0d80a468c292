"""What `run` and `golden` notice of a run itself: NaNs, and other bits in place."""

import numpy as np
import pytest

from manifests import rewrite_manifest

pytest_plugins = ["user"]

RECORD = "golden record bundle -i in.safetensors -o golden.json"
CHECK = "golden check bundle golden.json"


def one_op(user, op, x, output="y", **attributes):
    dtype = f"f{8 * x.itemsize}"
    graph = {
        "inputs": [{"name": "x", "dtype": dtype, "shape": list(x.shape)}],
        "nodes": [{"name": "y", "op": op, "inputs": ["x"], **attributes}],
        "outputs": [output],
    }
    user.write("graph.json", graph)
    user.save("in.safetensors", x=x)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_nan_that_no_input_had_gets_a_warning(user, dtype):
    one_op(user, "sqrt", np.array([-1, 4, np.inf], dtype))
    user.compile()
    lines = [f"{each} -i in.safetensors -o out" for each in ("run bundle", "eval graph.json")]
    for line in (*lines, RECORD, CHECK):
        user(line)
        assert 'the inputs have no NaN, but "y" has NaN in 1 of 3 elements' in user.messages
    for x in ([-1, 4, np.nan], [1, 4, np.inf]):
        user.save("in.safetensors", x=np.array(x, dtype))
        for line in lines:
            user(line)
            assert not user.messages


def test_an_output_with_nothing_finite_is_not_recorded_in_silence(user):
    one_op(user, "log", np.float32([0, -1]))
    user.compile()
    user.refused(RECORD, saying=['"y" is all NaN or infinite', "--allow-nan"])
    user.save("in.safetensors", x=np.float32([0, np.inf]))
    for line in (RECORD, f"{CHECK} --update"):
        user(line)
        assert '"y" is all infinite' in user.messages
    user.save("in.safetensors", x=np.float32([0, 1]))
    user(RECORD)
    assert not user.messages


def test_an_output_that_is_all_nan_needs_allowing(user):
    one_op(user, "sqrt", np.float32([-1, -2]))
    user.compile()
    user.refused(RECORD, saying=['"y" is all NaN', "--allow-nan"])
    user(f"{RECORD} --allow-nan")
    user(CHECK)
    user(f"{CHECK} --update")

    user.save("in.safetensors", x=np.float32([1, 2]))
    user(f"{CHECK} --update")
    sound = user.read("golden.json")
    user.save("in.safetensors", x=np.float32([-1, -2]))
    assert "--allow-nan" in user(f"{CHECK} --update", status=1)
    assert user.read("golden.json") == sound
    user(f"{CHECK} --update --allow-nan")
    user(CHECK)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_repeat_in_place_starts_from_the_input(user, device):
    x = np.float32([1, 2, 3])
    one_op(user, "neg", x, {"name": "y", "alias": "x"})
    user.compile("--target sm_80")
    for repeat in (1, 2, 3):
        user(f"run bundle -i in.safetensors -o out.safetensors --device {device} --repeat {repeat}")
        assert np.array_equal(user.load()["y"], -x)


def test_a_bundle_that_is_wrong_only_in_place_is_caught(user):
    x = np.arange(128 * 128, dtype="f4").reshape(128, 128)
    one_op(user, "transpose", x, perm=[1, 0])
    user.compile()
    user(RECORD)
    golden = user.read("golden.json")
    # Its kernel overwrites what it has yet to read, if the two share a buffer.
    output = '{"name": "y", "dtype": "f32", "shape": [128, 128]'
    rewrite_manifest(output, f'{output}, "alias": "x"')

    run = "run bundle -i in.safetensors -o out.safetensors"
    for line in (run, RECORD, CHECK, f"{CHECK} --update"):
        results = user(line, status=1)
        assert 'a run in place differs from one with separate buffers in "y"' in results
        assert "a fault in detc or in the device" in results + user.messages
    assert np.array_equal(user.load()["y"], x.T)
    assert user.read("golden.json") == golden
