"""`scripts/lint layers`, on a toy project."""

import sys
from pathlib import Path

import pytest

from conftest import ROOT, execute

LAYERS = """\
detc_layer(support LINKS OpenSSL::Crypto)
detc_layer(backend/llvm USES support LIGHT)
detc_layer(backend/cpu USES backend/llvm LIGHT
           FOLDERS dot)
detc_layer(backend/cuda USES backend/llvm)
detc_layer(backend USES backend/cpu
           backend/cuda)
"""
# Each file, and what it includes.
FILES = {
    "lib/support/error.h": ["<string>", '"version.h"'],
    "lib/support/error.hpp": ['"error.h"'],
    "lib/backend/llvm/code.h": ["<llvm/IR/IRBuilder.h>", "<lld/Common/Driver.h>"],
    "lib/backend/cpu/dot/tiles.h": ['"backend/llvm/code.h"', '"support/error.h"'],
    "lib/backend/cpu/cpu.cpp": ['"backend/cpu/dot/tiles.h"'],
    "lib/backend/cuda/warp.h": ['"backend/llvm/code.h"'],
    "lib/backend/bundle.h": ['"backend/cpu/dot/tiles.h"', '"backend/cuda/warp.h"'],
    "cmd/common/flags.h": ['"backend/bundle.h"'],
    "test/support/fixture.h": ['"support/error.h"'],
}


def write(path, *headers):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"#include {header}\n" for header in headers))


def fill(folder, count):
    for number in range(count):
        write(f"{folder}/{number}.txt")


def faults(status=1):
    return execute(sys.executable, ROOT / "scripts/linters/layers.py", status=status).splitlines()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, headers in FILES.items():
        write(path, *headers)
    Path("lib/CMakeLists.txt").write_text(LAYERS)


def test_includes_that_point_down_pass():
    assert faults(status=0) == []


@pytest.mark.parametrize(
    ("folder", "header", "saying"),
    [
        ("support", '"backend/llvm/code.h"', "does not use the layer backend/llvm"),
        ("support", "<backend/llvm/code.h>", "does not use the layer backend/llvm"),
        ("backend/cpu", '"backend/bundle.h"', "does not use the layer backend"),
        ("backend/cpu/dot", '"backend/cuda/warp.h"', "does not use the layer backend/cuda"),
        ("backend/cpu", '"../cuda/warp.h"', "by its path from lib/"),
        ("backend/cpu", '"backend/cpu/../cuda/warp.h"', "by its path from lib/"),
        ("backend", '"cuda/warp.h"', "by its path from lib/"),
        ("backend/cpu", "<llvm/IR/Value.h>", "only backend/llvm may include LLVM"),
        ("backend", "<lld/Common/Driver.h>", "only backend/llvm may include LLVM"),
        ("backend", '"cmd/common/flags.h"', "which is in cmd/"),
        ("backend", '"common/flags.h"', "which is in cmd/"),
        ("backend", '"test/support/fixture.h"', "which is in test/"),
        ("backend", '"support/fixture.h"', "which is in test/"),
    ],
)
def test_a_wrong_include_is_named_with_its_line(folder, header, saying):
    write(f"lib/{folder}/wrong.cpp", "<vector>", header)
    [fault] = faults()
    assert fault.startswith(f"lib/{folder}/wrong.cpp:2: ")
    assert fault.endswith(saying)


def test_a_file_in_no_layer_fails():
    write("lib/extras/stray.cpp", '"support/error.h"')
    assert faults() == ["lib/extras/stray.cpp: it is in no layer"]


@pytest.mark.parametrize("folder", ["lib/support/deep", "cmd", "scripts", "test/e2e"])
def test_a_folder_may_have_28_files(folder):
    fill(folder, 28)
    fill(f"{folder}/inner", 28)
    assert faults(status=0) == []
    fill(folder, 29)
    assert faults() == [f"{folder}: it has 29 files, and the limit is 28"]


def test_bundles_and_caches_may_have_more():
    fill("test/__pycache__", 40)
    fill("test/fixture/bundle", 40)
    write("test/fixture/bundle/manifest.json")
    assert faults(status=0) == []
