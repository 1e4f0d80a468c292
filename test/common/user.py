"""Someone at a shell, in a folder with a small model."""

import json
import subprocess
from pathlib import Path

import pytest
from safetensors.numpy import load_file, save_file

from conftest import BUILD, environment
from small_model import GRAPH, W, inputs


class User:
    """Paths are relative to the user's folder, which is the current one."""

    def __init__(self):
        self.write("graph.json", GRAPH)
        self.save("w.safetensors", w=W)
        self.save("in.safetensors", **inputs())

    def start(self, line, *words, env=None, **options):
        """Runs detc with the words of `line`, then `words`."""
        return subprocess.Popen(
            [BUILD / "detc", *line.split(), *words],
            env=environment() | (env or {}),
            **({"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options),
        )

    def __call__(self, line, *words, status=0, **options):
        """Returns the results, and keeps the messages."""
        process = self.start(line, *words, **options)
        results, self.messages = process.communicate()
        assert process.returncode == status, f"{results}{self.messages}"
        return results

    def refused(self, line, *words, saying, status=2, **options):
        before = self.files()
        assert not self(line, *words, status=status, **options)
        assert "error: " in self.messages
        for part in saying:
            assert part in self.messages
        assert self.files() == before

    def compile(self, flags=""):
        self(f"compile graph.json -o bundle --target host {flags}")

    def write(self, path, value):
        Path(path).write_text(json.dumps(value, ensure_ascii=False))

    def read(self, path):
        return json.loads(Path(path).read_text())

    def save(self, path, **tensors):
        save_file(tensors, path, metadata={"format": "np"})

    def load(self, path="out.safetensors"):
        return load_file(path)

    def files(self, folder="."):
        return {
            path.relative_to(folder): path.is_file() and path.read_bytes()
            for path in Path(folder).rglob("*")
        }


@pytest.fixture
def user(tmp_path, monkeypatch):
    folder = tmp_path / "données, lr=0.1"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return User()
