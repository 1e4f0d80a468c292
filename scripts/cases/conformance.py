"""Cases from a folder of conformance suites, which are no part of the project."""

import gzip
import json
from pathlib import Path

from workload.case import Case
from workload.tensors import Data


def read(folder: Path, every: int) -> list[Case]:
    """Each `every`th case that has an answer, from the folder's .jsonl.gz files."""
    suites = sorted(folder.glob("*.jsonl.gz"))
    lines = [line for suite in suites for line in gzip.decompress(suite.read_bytes()).splitlines()]
    return [
        Case(
            entry["name"],
            entry["graph"],
            {
                name: Data(given["dtype"].lower(), given["shape"], "given", text=given["data"])
                for name, given in entry["inputs"].items()
            },
        )
        for entry in map(json.loads, lines[::every])
        if "refusal" not in entry
    ]
