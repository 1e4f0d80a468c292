"""Each fault of a bundle gets its message, status 2 from `run` and status 1 from `verify`."""

import os
import platform
from pathlib import Path

import pytest

from manifests import rewrite_manifest

pytest_plugins = ["user"]

RUN = "run bundle -i in.safetensors --device cpu -o out.safetensors"
MANIFEST = Path("bundle/manifest.json")


@pytest.fixture
def compiled(user):
    user.compile("--target sm_80")
    return user


def check_refused(user, *saying):
    user.refused(RUN, saying=saying)
    findings = user("verify bundle", status=1)
    assert all(part in findings for part in saying)


def test_each_file_truncated_edited_or_missing(compiled):
    for path in sorted(Path("bundle").iterdir()):
        whole = path.read_bytes()
        for size in (0, len(whole) // 2):
            path.write_bytes(whole[:size])
            check_refused(compiled, path.name, "truncated")
        path.write_bytes(
            whole.replace(b"sm_80.ptx", b"sm_81.ptx") if path == MANIFEST else whole[::-1]
        )
        check_refused(compiled, path.name, "edited")
        path.unlink()
        compiled.refused(RUN, saying=[path.name])
        path.write_bytes(whole)
    compiled(RUN)


def test_files_that_git_changed(compiled):
    for path in (MANIFEST, Path("bundle/sm_80.ptx")):
        whole = path.read_bytes()
        path.write_bytes(whole.replace(b"\n", b"\r\n"))
        check_refused(compiled, path.name, "CRLF")
        path.write_bytes(whole)
    for path in (Path("bundle/constants.bin"), MANIFEST):
        path.write_text("version https://git-lfs.github.com/spec/v1\nsize 256\n")
        compiled.refused(RUN, saying=[path.name, "git lfs pull"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 3', '"format": 4', "format version 4"),
        ('"numerics": 1', '"numerics": 2', "use a newer detc"),
        ('"portable"', '"sm130"', 'unknown profile "sm130"'),
        ('"constant", "offset": 0', '"constant", "offset": 256', "do not fit"),
        ('"output", "index": 1', '"output", "index": 2', "there is no output 2"),
        ('"sm_80.ptx"', '"../graph.json"', "bundle's own folder"),
    ],
)
def test_a_manifest_with_the_right_hash(compiled, old, new, cause):
    rewrite_manifest(old, new)
    check_refused(compiled, "manifest.json", cause)


def test_unknown_keys_are_ignored(compiled):
    rewrite_manifest('"numerics": 1', '"numerics": 1, "colour": [{}]')
    compiled(RUN)


def test_a_pipe_in_place_of_a_file_is_not_waited_for(compiled):
    Path("bundle/constants.bin").unlink()
    os.mkfifo("bundle/constants.bin")
    check_refused(compiled, "constants.bin", "pipe")


def test_a_bundle_for_another_cpu(user):
    other = "x86-64-v3" if platform.machine() == "aarch64" else "aarch64"
    user(f"compile graph.json -o bundle --target {other}")
    user.refused(RUN, saying=["no code for this CPU", other, "compile it with --target"])
    user("verify bundle")
