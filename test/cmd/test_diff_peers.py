"""`detc diff` on files as other tools write them."""

import numpy as np
import pytest

pytest_plugins = ["user"]


def test_an_array_is_compared_with_its_namesake(user):
    t = np.arange(6, dtype="f4").reshape(2, 3)
    user.save("one.safetensors", t=t)
    user.save("two.safetensors", t=t, u=t + 1)
    np.save("t.npy", t)
    np.save("lr=0.1.npy", np.asfortranarray(t).astype(">f4"))
    for files in ("one.safetensors lr=0.1.npy", "t.npy two.safetensors", "t.npy lr=0.1.npy"):
        assert user(f"diff {files}") == '"t": identical\n'
    assert '"u": 6 of 6 elements differ' in user("diff two.safetensors u=t.npy", status=1)
    assert '"v": only in t.npy' in user("diff two.safetensors v=t.npy", status=1)
    user.refused("diff two.safetensors lr=0.1.npy", saying=["NAME=FILE.npy", '"t", "u"'])


def test_common_names(user):
    user.save("a.safetensors", t=np.zeros(1), left=np.zeros(1))
    user.save("b.safetensors", t=np.zeros(1), right=np.zeros(1))
    assert user("diff a.safetensors b.safetensors --common") == '"t": identical\n'
    user.refused("diff a.safetensors w.safetensors --common", saying=["no name in common"])


@pytest.mark.parametrize(
    ("a", "b", "flags", "status"),
    [
        (np.float16(1.5), np.float32(1.5), "--atol 1", 1),
        (np.float16(1.5), np.float32(1.5), "--any-dtype", 0),
        (np.float16(0.1), np.float32(0.1), "--any-dtype", 1),
        (np.float16(0.1), np.float32(0.1), "--any-dtype --ulp 1", 0),
        (np.float32(1 + 2**-9), np.float16(1), "--any-dtype --ulp 1", 1),
        (np.float32(1 + 2**-9), np.float16(1), "--any-dtype --ulp 2", 0),
        (np.float16(2**-23), np.float64(0), "--any-dtype --ulp 1", 1),
        (np.float16(2**-23), np.float64(0), "--any-dtype --ulp 2", 0),
        (np.float16(1 + 2**-10), np.float16(1), "--ulp 1", 0),
        (np.float16("nan"), np.float32("nan"), "--any-dtype", 0),
        (np.float16("inf"), np.float32(1e5), "--any-dtype --rtol 9", 1),
        (np.float32(0), np.float32(-0.0), "--any-dtype", 1),
        (np.int32(-7), np.int64(-7), "--any-dtype", 0),
        (np.int32(7), np.int64(8), "--any-dtype --atol 9", 1),
        (np.int64(-1), np.uint64(2**64 - 1), "--any-dtype", 1),
        (np.zeros(2, "f2"), np.zeros((1, 2), "f4"), "--any-dtype", 1),
    ],
)
def test_other_dtypes(user, a, b, flags, status):
    np.save("a.npy", a)
    np.save("b.npy", b)
    user(f"diff a.npy b.npy {flags}", status=status)
