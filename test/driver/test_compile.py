import hashlib
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

from small_model import model

pytest_plugins = ["user"]

COMPILE = "compile graph.json --target host"


def test_the_same_source_gives_the_same_bytes_anywhere(user):
    user("compile graph.json -o bundle")
    shutil.copytree(".", "../elsewhere")
    user("compile ../elsewhere/graph.json -o ../elsewhere/deep/er/")
    assert user.files("bundle") == user.files("../elsewhere/deep/er")
    manifest = user.read("bundle/manifest.json")
    graph, weights = (Path(name).read_bytes() for name in ("graph.json", "w.safetensors"))
    assert manifest["graph_hash"] == hashlib.sha256(graph).hexdigest()
    assert manifest["weight_hashes"] == {"w.safetensors": hashlib.sha256(weights).hexdigest()}


def test_dims_combine_and_variants_add(user):
    graph = model()
    graph["dims"]["spare"] = 1
    user.write("graph.json", graph)
    user.compile("--dim rows=3,2 --dim spare=1,5 --variant rows=7,spare=8 --variant rows=3")
    dims = [variant["dims"] for variant in user.read("bundle/manifest.json")["variants"]]
    assert [(d["rows"], d["spare"]) for d in dims] == [(2, 1), (2, 5), (3, 1), (3, 5), (7, 8)]
    many = ",".join(map(str, range(40)))
    user.refused(f"{COMPILE} -o b --dim rows={many} --dim spare={many}", saying=["1024"])


def test_a_bundle_is_replaced_whole_even_if_damaged_or_behind_a_link(user):
    Path("bundle").mkdir()
    user.compile("--target sm_80")
    os.truncate("bundle/manifest.json", Path("bundle/manifest.json").stat().st_size - 20)
    Path("link").symlink_to("bundle")
    user(f"{COMPILE} -o link")
    assert Path("link").is_symlink()
    assert not list(Path("bundle").glob("*.ptx"))
    assert not list(Path().glob(".*"))
    user("verify bundle")


def test_nothing_but_a_bundle_is_replaced(user):
    user.refused(f"{COMPILE} -o graph.json", saying=["not a bundle"])
    user.refused(f"{COMPILE} -o .", saying=["not a bundle"])
    Path("site").mkdir()
    user.write("site/manifest.json", {"name": "a web app"})
    user.refused(f"{COMPILE} -o site", saying=["site", "not a bundle"])
    user.compile()
    Path("bundle/notes.txt").write_text("mine")
    user.refused(f"{COMPILE} -o bundle", saying=['"notes.txt"'])


@pytest.mark.parametrize("flag", ["--target z80", "--disable-pass z80", "--dim z80=1"])
def test_a_failure_leaves_everything_as_it_was(user, flag):
    user.compile()
    for output in ("bundle", "new/deep/bundle"):
        user.refused(f"{COMPILE} -o {output} {flag}", saying=["z80"])


def test_a_write_that_fails_leaves_the_old_bundle(user):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    user.compile()
    line = "compile graph.json --target sm_80 -o bundle"
    user.refused(line, saying=["too large"], status=3, preexec_fn=limit_file_size)


def test_an_interrupted_compile_leaves_nothing(user):
    before = user.files()
    process = user.start(
        f"compile graph.json -o bundle --dim rows={','.join(map(str, range(999)))}"
    )
    while not list(Path().glob(".detc-*")):
        assert process.poll() is None
        time.sleep(0.002)
    process.terminate()
    process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert user.files() == before


def test_a_git_lfs_pointer_in_place_of_weights_is_named(user):
    Path("w.safetensors").write_text("version https://git-lfs.github.com/spec/v1\nsize 24\n")
    user.refused(f"{COMPILE} -o bundle", saying=["w.safetensors", "Git LFS pointer"])


def test_dump_writes_the_stages_and_changes_no_byte(user):
    user.compile()
    plain = user.files("bundle")
    user.compile("--dump stages --numerics portable")
    assert user.files("bundle") == plain
    assert list(Path("stages").rglob("*.ll"))
    user.refused(f"{COMPILE} -o bundle --dump ./bundle/stages", saying=["outside the bundle"])


def test_a_repeated_random_stream_is_warned_of_once(user):
    nodes = [{"name": n, "op": "rng_bits", "inputs": [1], "shape": ["n"]} for n in "ab"]
    user.write("graph.json", {"nodes": nodes, "outputs": ["a", "b"]})
    user.compile("--dim n=2,3")
    assert user.messages.count('warning: graph.json: the nodes "a" and "b"') == 1
