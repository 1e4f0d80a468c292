"""Cases with ranges. A golden file holds the CPU's bits at each of their sizes.

One `detc golden check` runs them all in one context, so the sizes change under its CUDA graph.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from workload.case import Case, dim_flags
from workload.detc import BUNDLE, Detc

GOLDEN = "golden.json"


def record(detc: Detc, case: Case) -> str:
    """The golden file's text."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        case.write(folder)
        detc.compile(folder, "host", *case.flags)
        for number, sizes in enumerate(case.sizes):
            name = f"{number:02}-" + "-".join(f"{dim}{size}" for dim, size in sizes.items())
            inputs = ["--random-inputs", number, *dim_flags(sizes), "--device", "cpu"]
            detc(
                "golden", "record", folder / BUNDLE, *inputs, "--case", name, "-o", folder / GOLDEN
            )
        return (folder / GOLDEN).read_text(encoding="utf-8")


def check(detc: Detc, folder: Path, golden: str, *flags: str, under: Sequence[str] = ()) -> None:
    """Raises `Failure` unless the GPU gives the recorded bits at each size."""
    (folder / GOLDEN).write_text(golden, encoding="utf-8")
    detc(
        "golden", "check", folder / BUNDLE, folder / GOLDEN, "--device", "cuda", *flags, under=under
    )
