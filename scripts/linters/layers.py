"""Checks that the folders show the architecture.

A file of lib/ includes only its own layer and those that lib/CMakeLists.txt puts below it, and no
folder has more files than a listing shows at a glance.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

LAYER = re.compile(r"^\s*detc_layer\((\S+?)(?:\s([^)]*))?\)", re.MULTILINE)
USES = re.compile(r"USES((?:\s+[a-z][a-z/_]*)+)")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
LLVM_LAYER = "backend/llvm"
ABOVE_LIB = ("cmd", "test")
SOURCES = {".c", ".cpp", ".h", ".hpp"}
MAX_FILES = 28


def read_layers(lib: Path) -> dict[str, set[str]]:
    """For each layer, those that it may include. A layer is listed after those that it uses."""
    layers: dict[str, set[str]] = {}
    for name, options in LAYER.findall((lib / "CMakeLists.txt").read_text()):
        used = [layer for words in USES.findall(options) for layer in words.split()]
        layers[name] = {name}.union(*(layers[layer] for layer in used))
    return layers


def layer_of(path: str, layers: dict[str, set[str]]) -> str | None:
    """The innermost layer that holds the file."""
    return next((str(up) for up in PurePosixPath(path).parents if str(up) in layers), None)


def include_fault(root: Path, file: Path, header: str, layers: dict[str, set[str]]) -> str | None:
    """What is wrong with `file` including `header`, if anything."""
    lib, parts = root / "lib", PurePosixPath(header).parts
    own, other = layer_of(file.relative_to(lib).as_posix(), layers), layer_of(header, layers)
    if parts[0] in ("llvm", "lld"):
        return None if own == LLVM_LAYER else f"only {LLVM_LAYER} may include LLVM"
    if ".." in parts or (file.parent / header).is_file():
        # A neighbour is in the same layer, and the public headers are installed side by side.
        return f"name {header} by its path from lib/" if len(parts) > 1 else None
    if not (lib / header).is_file():
        # test/ mirrors lib/, so one of its headers can look like a layer's.
        for top in ABOVE_LIB:
            if parts[0] == top or (root / top / header).is_file():
                return f"lib/ may not include {header}, which is in {top}/"
    if own is not None and other is not None and other not in layers[own]:
        return f"{own} includes {header}, and does not use the layer {other}"
    return None


def include_faults(root: Path) -> Iterator[str]:
    lib = root / "lib"
    layers = read_layers(lib)
    for file in sorted(file for file in lib.rglob("*") if file.suffix in SOURCES):
        if layer_of(file.relative_to(lib).as_posix(), layers) is None:
            yield f"{file}: it is in no layer"
        for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (fault := include_fault(root, file, match[1], layers)):
                yield f"{file}:{number}: {fault}"


def crowded_folders(root: Path) -> Iterator[str]:
    for top in ("lib", *ABOVE_LIB, "scripts"):
        for folder, _, files in sorted(os.walk(root / top)):
            generated = Path(folder).name == "__pycache__" or "manifest.json" in files  # A bundle.
            if len(files) > MAX_FILES and not generated:
                yield f"{folder}: it has {len(files)} files, and the limit is {MAX_FILES}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(), help="of the project")
    root = parser.parse_args().root
    faults = [*include_faults(root), *crowded_folders(root)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
