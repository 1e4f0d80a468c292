"""Runs the CI examples of docs/goldens.md as they are printed."""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

from conftest import BUILD, ROOT, execute
from small_model import W

pytest_plugins = ["user"]


def example(language):
    (text,) = re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/goldens.md").read_text(), re.S)
    return text


@pytest.fixture
def repository(user):
    user.compile()
    Path("model").mkdir()
    user("golden record bundle --random-inputs 1 -o model/golden.json")
    shutil.rmtree("bundle")
    for name in ("graph.json", "w.safetensors"):
        shutil.move(name, "model")


def test_the_github_actions_step(user, repository, monkeypatch):
    (step,) = re.findall(r"run: \|\n((?: {10}.*\n)+)", example("yaml"))
    monkeypatch.setenv("PATH", str(BUILD), prepend=":")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    execute("sh", "-ec", textwrap.dedent(step))
    assert "1 case passed" in Path("summary").read_text()
    user.save("model/w.safetensors", w=W + 1)
    execute("sh", "-ec", textwrap.dedent(step), status=1)
    assert "the weights" in Path("summary").read_text()
    assert "<failure" in Path("goldens.xml").read_text()


def test_the_ctest_project(user, repository, tmp_path, monkeypatch):
    execute("cmake", "--install", BUILD, "--component", "runtime", "--prefix", tmp_path / "prefix")
    monkeypatch.setenv("PATH", str(BUILD), prepend=":")
    Path("CMakeLists.txt").write_text(example("cmake"))
    execute("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}")
    ctest = ["ctest", "--test-dir", "build", "--output-on-failure", "--no-tests=error"]
    execute("cmake", "--build", "build")
    execute(*ctest)

    user.save("model/w.safetensors", w=W + 1)
    execute("cmake", "--build", "build")
    assert "changed: the weights" in execute(*ctest, status=8)
    execute("cmake", "--build", "build", "--target", "accept_goldens")
    execute(*ctest)
