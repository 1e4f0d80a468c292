import os
import shutil
from pathlib import Path

import pytest

pytest_plugins = ["user"]

COMPILE = "compile graph.json -o bundle"
RUN = "run bundle -i in.safetensors --device cuda -o out.safetensors"
needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="there is no ptxas")


@needs_ptxas
def test_cubins_are_hashed_and_repeatable(user):
    flags = "--target sm_80 --target sm_89 --cubin sm_90 --cubin sm_86 --cubin sm_90"
    user(f"{COMPILE} {flags}")
    assert user.read("bundle/manifest.json")["cubins"] == {
        "sm_86": {"target": "sm_80", "file": "sm_86.cubin"},
        "sm_90": {"target": "sm_89", "file": "sm_90.cubin"},
    }
    first = user.files("bundle")
    assert first[Path("sm_90.cubin")].startswith(b"\x7fELF")
    user(f"{COMPILE} {flags}")
    assert user.files("bundle") == first
    user("verify bundle")

    os.truncate("bundle/sm_86.cubin", 100)
    user.refused(RUN, saying=["sm_86.cubin", "SHA-256"])
    assert "sm_86.cubin" in user("verify bundle", status=1)


@needs_ptxas
@pytest.mark.parametrize(("capability", "offered"), [("90", True), ("80", False)])
def test_the_ptx_runs_where_the_driver_takes_no_cubin(user, monkeypatch, capability, offered):
    user(f"{COMPILE} --target sm_80 --cubin sm_90")
    monkeypatch.setenv("CUDASIM_COMPUTE_CAPABILITY", capability)
    user(RUN)
    assert ("cuModuleLoadDataEx" in user.messages) == offered  # The stand-in says what it refuses.
    user("eval graph.json -i in.safetensors -o wanted.safetensors")
    user("diff out.safetensors wanted.safetensors")


@needs_ptxas
def test_an_architecture_that_ptxas_lacks_gets_its_message(user):
    user.refused(f"{COMPILE} --cubin sm_999", saying=["ptxas failed", "sm_999"], status=3)


def test_a_missing_ptxas_is_named(user, monkeypatch):
    monkeypatch.setenv("PATH", os.getcwd())
    user.refused(f"{COMPILE} --cubin sm_90", saying=["needs ptxas", "PATH"], status=3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cubin 90", "such as sm_90"),
        ("--cubin sm_75", "from sm_80 on"),
        ("--cubin sm_90/../x", "such as sm_90"),
        ("--cubin sm_90 --target host", "add --target sm_90"),
        ("--cubin sm_80 --target sm_90", "add --target sm_80"),
    ],
)
def test_a_cubin_needs_an_architecture_and_its_ptx(user, flags, cause):
    user.refused(f"{COMPILE} {flags}", saying=[cause])
