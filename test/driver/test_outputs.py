"""What an output may replace, and what it may not."""

import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from small_model import W, inputs, model

pytest_plugins = ["user"]

RUN = "run bundle --device cpu -i in.safetensors -o"
EVAL = "eval graph.json -i in.safetensors -o"
RECORD = "golden record bundle --device cpu -i in.safetensors -o"
CHECK = "golden check bundle golden.json --device cpu"
COMPILE = "compile graph.json --target host"
KEPT = "golden.default.outputs.safetensors"
# Each command that writes a file, and an earlier result of its own.
WRITERS = {
    "run": (RUN, "out.safetensors"),
    "eval": (EVAL, "out.safetensors"),
    "import": ("import net.onnx --dim b=1 -o", "net.json"),
    "depfile": (f"{COMPILE} -o spare --depfile", "other.d"),
    "record": (RECORD, "golden.json"),
    "junit": (f"{CHECK} --junit", "report.xml"),
    "markdown": (f"{CHECK} --markdown", "report.md"),
}


def save_onnx(path="net.onnx", scale=1):
    net = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "net (float[b, 20] x) => (float[b, 20] y) { y = Mul(x, w) }"
    )
    net.graph.initializer.append(
        onnx.numpy_helper.from_array(scale * np.arange(20, dtype="f4"), "w")
    )
    onnx.save(net, path)


@pytest.fixture
def project(user):
    """A folder with a file of each kind."""
    save_onnx()
    user.compile("--depfile other.d")
    shutil.copytree("bundle", "other")
    user("import net.onnx --dim b=1 -o net.json")
    user(f"{RUN} out.safetensors")
    user(f"{RECORD} golden.json --full")
    user(f"{CHECK} --junit report.xml --markdown report.md")
    user.save("checkpoint.safetensors", bias=W)
    np.save("x.npy", inputs()["x"])
    Path("train.py").write_text("# Trains.\nimport torch\n")
    return user


@pytest.mark.parametrize("writer", WRITERS)
def test_only_a_file_of_its_own_kind_is_replaced(project, writer):
    line, own = WRITERS[writer]
    others = {path for path, contents in project.files().items() if contents is not False}
    others -= {Path(own), Path("graph.json") if writer == "import" else None}
    assert len(others) > 15
    for path in others:
        project.refused(line, path, saying=[str(path)])

    Path("empty").touch()
    for path in (own, "empty", "new", "/dev/null"):
        project(line, path)
    assert Path("empty").stat().st_size > 0

    Path(own).chmod(0o444)
    project.refused(line, own, saying=[own, "read-only"])


def test_a_file_that_is_read_is_known_under_any_name(user):
    graph = {"inputs": [{"name": "s", "dtype": "f32", "shape": [2]}], "outputs": ["s"]}
    user.write("graph.json", graph)
    user.compile()
    user("run bundle --random-inputs 1 -o state")
    Path("deep/er").mkdir(parents=True)
    Path("down").symlink_to("deep/er")
    Path("soft").symlink_to("state")
    os.link("state", "hard")
    for command in ("run bundle", "eval graph.json"):
        for name in ("state", "soft", "hard", "down/../../state"):
            user.refused(f"{command} -i state -o {name}", saying=[name, "an input file"])
        user.refused(f"{command} -i s=soft -o state", saying=["an input file"])
    with open("state", "ab") as state:
        user.refused("run bundle -i state -o /dev/stdout", stdout=state, saying=["an input file"])


def test_an_input_file_that_gives_no_input_is_still_read(user):
    user.compile()
    user(f"{RUN} out.safetensors")
    user.refused(f"{RUN} out.safetensors -i out.safetensors", saying=["an input file"])


def test_the_weights_of_the_bundle_are_known_by_their_hash(user):
    user.write(
        "make.json", {"inputs": [{"name": "w", "dtype": "f32", "shape": [6]}], "outputs": ["w"]}
    )
    Path("w.safetensors").unlink()
    user("eval make.json --random-inputs 1 -o w.safetensors")
    user.compile()
    Path("w.safetensors").rename("moved")
    user.refused(f"{RUN} moved", saying=["the weights that the bundle was compiled from"])


def test_the_results_of_other_outputs_are_written_over(user):
    user(f"{EVAL} out.safetensors")
    user.write("graph.json", model() | {"outputs": ["scaled"]})
    user.compile()
    user(f"{RUN} out.safetensors")
    assert list(user.load()) == ["scaled"]
    user.save("out.safetensors", scaled=W)
    user(f"{RUN} out.safetensors")
    assert user.load()["scaled"].shape == (2, 6)


def test_a_bundle_keeps_even_an_empty_or_missing_file(user):
    user.compile()
    shutil.copytree("bundle", "other")
    os.truncate("other/constants.bin", 0)
    Path("link").symlink_to("other/constants.bin")
    user.refused(f"{RUN} link", saying=["a file of a bundle"])
    Path("other/constants.bin").unlink()
    user.refused(f"{RUN} link", saying=["a file of a bundle"])


def test_a_link_to_nothing_is_followed(user):
    Path("link").symlink_to("out.safetensors")
    user(f"{EVAL} link")
    assert Path("link").is_symlink()
    assert "y" in user.load()


def test_two_outputs_are_not_one_file(project):
    Path("link").symlink_to("both")
    project.refused(f"{CHECK} --junit both --markdown link", saying=["the JUnit report"])
    project.refused(f"{CHECK} --update --markdown golden.json", saying=["the golden file"])
    project.refused(f"{COMPILE} -o new --depfile new", saying=["outside the bundle"])
    for depfile in ("stages", "stages/00-source.txt"):
        project.refused(f"{COMPILE} -o new --dump stages --depfile {depfile}", saying=["the dump"])
    project(f"{CHECK} --junit /dev/null --markdown /dev/null")


def test_a_compile_keeps_a_read_only_bundle_and_other_files_in_its_dump(user):
    user.compile("--dump stages")
    user.compile("--dump stages --depfile stages/bundle.d")
    line = f"{COMPILE} -o bundle --dump stages"
    source = Path("stages/00-source.txt")
    for path in (source, Path("bundle/constants.bin"), Path("bundle")):
        mode = path.stat().st_mode
        path.chmod(mode & 0o555)
        user.refused(line, saying=["read-only"])
        path.chmod(mode)
    source.write_text("My notes.")
    user.refused(line, saying=[str(source), "not a dump"])
    source.unlink()
    source.symlink_to("../graph.json")
    user.refused(line, saying=["a file of the model"])


def test_an_update_replaces_nothing_that_it_must_not(project):
    for file in ("golden.json", KEPT):
        Path(file).chmod(0o444)
        project.refused(f"{CHECK} --update", saying=[file, "read-only"])
        Path(file).chmod(0o644)
    Path(KEPT).write_text("version https://git-lfs.github.com/spec/v1\n")
    shutil.copy("golden.json", "golden.json.orig")
    project(f"{CHECK} --update")
    assert "y" in project.load(KEPT)

    shutil.copy("checkpoint.safetensors", "golden.more.outputs.safetensors")
    project.refused(f"{RECORD} golden.json --full --case more", saying=["not a tensor file"])
    project.refused(f"{RECORD} golden --full", saying=['the tensors of "golden.json"'])
    project(f"{RECORD} golden.v2 --full")
    assert Path("golden.v2.default.outputs.safetensors").exists()


def test_each_imported_graph_has_its_own_weights(user):
    user.save("ones.safetensors", x=np.ones((1, 20), "f4"))
    scales = {"net.b1": 1, "net.b8": 2, "net.json": 3}
    for name, scale in scales.items():
        save_onnx(scale=scale)
        user(f"import net.onnx --dim b=1 -o {name}")
    for name, scale in scales.items():
        user(f"eval {name} -i ones.safetensors -o out.safetensors")
        assert user.load()["y"][0, 1] == scale

    line = "import net.onnx --dim b=1 -o"
    user.refused(f"{line} net", saying=["net.weights.safetensors", 'the tensors of "net.json"'])
    Path("net.json").rename("renamed.json")
    user.refused(f"{line} net.json", saying=['the tensors of "renamed.json"'])
    user.save("mine.weights.safetensors", w=W)
    user.refused(f"{line} mine.json", saying=["mine.weights.safetensors"])


def scale_of(user, graph):
    user.save("ones.safetensors", x=np.ones((1, 20), "f4"))
    user(f"eval {graph} -i ones.safetensors -o out.safetensors")
    return user.load()["y"][0, 1]


@pytest.mark.parametrize("copy", [shutil.copy, os.link])
def test_a_copy_of_an_imported_graph_keeps_its_weights(user, copy):
    line = "import net.onnx --dim b=1 -o net.json"
    save_onnx()
    user(line)
    copy("net.json", "edited.json")
    save_onnx(scale=2)
    user.refused(line, saying=['the tensors of "edited.json"'])
    save_onnx()
    user(line)
    Path("edited.json").unlink()
    save_onnx(scale=2)
    user(line)
    assert scale_of(user, "net.json") == 2


@pytest.mark.parametrize("target", ["v1/g.json", "v1/other.json", "other.json"])
def test_a_graph_behind_a_link_has_its_new_weights_under_both_names(user, target):
    line = "import net.onnx --dim b=1 -o"
    Path("v1").mkdir()
    save_onnx()
    user(line, target)
    Path("g.json").symlink_to(target)
    save_onnx(scale=2)
    user(line, "g.json")
    assert scale_of(user, target) == scale_of(user, "g.json") == 2


def test_weights_beside_a_link_come_first_and_stop_an_import(user):
    line = "import net.onnx --dim b=1 -o"
    Path("v1").mkdir()
    for scale, graph in enumerate(("v1/g.json", "g.json"), 1):
        save_onnx(scale=scale)
        user(line, graph)
    Path("g.json").unlink()
    Path("g.json").symlink_to("v1/g.json")
    assert scale_of(user, "g.json") == 2
    user.refused(line, "g.json", saying=['would be read with "g.weights.safetensors"'])


def test_a_golden_behind_a_link_works_under_both_names(user):
    user.compile()
    Path("v1").mkdir()
    Path("golden.json").symlink_to("v1/real.json")
    user(f"{RECORD} golden.json --full")
    assert "y" in user.load("v1/real.default.outputs.safetensors")
    for name in ("golden.json", "v1/real.json"):
        assert "changed" not in user(f"golden check bundle {name} --update")
    assert user.read("golden.json")["cases"][0]["inputs"]["x"]["file"] == "../in.safetensors"

    # A path may also be from the link's folder. The recorded hash tells which is meant.
    Path("v1/real.json").write_text(Path("v1/real.json").read_text().replace("../in.", "in."))
    user.save("v1/in.safetensors", **(inputs() | {"x": inputs()["x"] + 1}))
    assert "changed" not in user(CHECK)


def test_a_result_that_a_golden_or_a_graph_reads_is_kept(user):
    user.write(
        "graph.json", {"inputs": [{"name": "s", "dtype": "f32", "shape": [2]}], "outputs": ["s"]}
    )
    user.compile()
    Path("data").mkdir()
    for file in ("state", "data/state", "kept"):
        user(f"run bundle --random-inputs 1 -o {file}")
    for file in ("state", "data/state"):
        user(f"golden record bundle -i {file} -o golden.json")
        for command in ("run bundle", "eval graph.json"):
            user.refused(f"{command} --random-inputs 2 -o {file}", saying=['of "golden.json"'])
    user.write("other.json", {"constants": [{"name": "s", "file": "kept"}], "outputs": ["s"]})
    user.refused("run bundle --random-inputs 2 -o kept", saying=['of "other.json"'])
    user("run bundle --random-inputs 2 -o state")


def test_standard_output_and_pipes_are_written_into(project):
    results = Path("out.safetensors").read_bytes()
    assert project(f"{RUN} /dev/stdout", text=False) == results
    with open("log", "wb", buffering=0) as log:
        log.write(b"Earlier.\n")
        project(f"{RUN} /dev/stdout", stdout=log)
    assert Path("log").read_bytes() == b"Earlier.\n" + results

    assert ElementTree.fromstring(project(f"{CHECK} --junit /dev/stdout")).get("tests") == "1"
    Path("piped.json").write_text(project("golden record bundle --random-inputs 1 -o /dev/stdout"))
    project("golden check bundle piped.json")
    assert '"nodes"' in project("import net.onnx --dim b=1 -o /dev/stdout")
    assert "the weights are not written" in project.messages
    project.refused(f"{RECORD} /dev/null --full", saying=["not a file"])

    os.mkfifo("pipe")
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as reader:
        project(f"{RUN} pipe")
        assert reader.stdout.read() == results


def test_markdown_is_appended(project):
    earlier = "# Build\n\n| a |\n|---|\n| 1 |"
    Path("step_summary_1f").write_text(earlier)
    for _ in range(2):
        project(f"{CHECK} --markdown step_summary_1f")
    summary = Path("step_summary_1f").read_text()
    assert summary.startswith(f"{earlier}\n\n### golden.json")
    assert summary.count("1 case passed") == 2
