"""Runs clang-tidy on files, several at a time as one source.

Most of clang-tidy's time goes to the headers and templates that a file shares with its neighbours.
Neighbours whose private names do not clash are therefore joined. A joined source only ever passes:
if it has a finding or does not compile, its files are checked one by one, and that decides.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

TIDY = ["clang-tidy-22", "--quiet"]
MOST_FILES = 12
PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
DECLARATION = re.compile(
    r"^(?:struct|class|enum class|using) (\w+)\b(?!::| \w)"  # A type,
    r"|^(?!TEST_CASE)\w[^(=\n]*?\b(\w+)(?:\(|\{|\[| =|;)",  # or a function or a variable.
    re.MULTILINE,
)


@dataclass
class Batch:
    flags: list[str]
    files: list[Path] = field(default_factory=list)
    private_names: set[str] = field(default_factory=set)


def private_names(text: str) -> set[str]:
    """What a formatted source declares in anonymous namespaces."""
    parts = PRIVATE_PART.findall(text)
    return {kind or other for part in parts for kind, other in DECLARATION.findall(part)}


def flags_by_file(build: Path) -> dict[Path, list[str]]:
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    commands = {Path(entry["file"]): shlex.split(entry["command"]) for entry in entries}
    return {file: words[1 : words.index("-o")] for file, words in commands.items()}


def make_batches(files: list[Path], flags: dict[Path, list[str]]) -> list[Batch]:
    batches: list[Batch] = []
    for file in sorted(files):
        own = flags.get(file, [])
        names = private_names(file.read_text(encoding="utf-8"))
        for batch in batches:
            fits = own and batch.flags == own and len(batch.files) < MOST_FILES
            if fits and batch.files[0].parent == file.parent and not names & batch.private_names:
                break
        else:
            batches.append(batch := Batch(own))
        batch.files.append(file)
        batch.private_names |= names
    return batches


def passes_joined(batch: Batch, config: Path) -> bool:
    with tempfile.NamedTemporaryFile(suffix=batch.files[0].suffix) as joined:
        joined.write(b"".join(file.read_bytes() for file in batch.files))
        joined.flush()
        flags = [*batch.flags, "-iquote", str(batch.files[0].parent)]
        command = [*TIDY, f"--config-file={config}", joined.name, "--", *flags]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0


def passes(batch: Batch, build: Path, config: Path) -> bool:
    if len(batch.files) > 1 and passes_joined(batch, config):
        return True
    command = [*TIDY, f"--config-file={config}", "-p", str(build), *map(str, batch.files)]
    return subprocess.run(command, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of compile_commands.json")
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()
    config = Path(__file__).resolve().parents[2] / ".clang-tidy"
    batches = make_batches([file.absolute() for file in args.files], flags_by_file(args.build))
    batches.sort(key=lambda batch: -len(batch.files))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda batch: passes(batch, args.build, config), batches))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
