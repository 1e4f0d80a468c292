"""What a kit holds: bin/detc, lib/, scripts/, samples/, and its cases in kit.json."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from workload.case import Case

FOLDER = "gpu-kit"
INDEX, PROGRAM, LIBRARIES = "kit.json", "bin/detc", "lib"


@dataclass(frozen=True)
class Entry:
    section: str
    case: Case
    hashes: dict[str, str]  # Of each output, from the CPU that packed the kit.
    parts: int = 1  # How many cases are merged in this one.
    golden: str = ""  # In place of the hashes, for a case with ranges.


@dataclass(frozen=True)
class Kit:
    entries: list[Entry]
    passed_over: dict[str, str]  # Why each such case could not be packed.

    def write(self, folder: Path) -> None:
        (folder / INDEX).write_text(json.dumps(asdict(self)), encoding="utf-8")

    @staticmethod
    def read(folder: Path) -> "Kit":
        index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
        entries = [Entry(**e | {"case": Case.from_json(e["case"])}) for e in index["entries"]]
        return Kit(entries, index["passed_over"])
