"""No kind of kernel spills, on either generation. test_dots.py checks each tile of the products."""

import re

import pytest

from cases import CHECKS
from compiled import Compiled

# Cases of gpu-check, each with a kind of kernel that it has. A group joins loops and reductions.
KINDS = {
    "views/transpose": "group",
    "loops/large": "staged_loop",
    "rng/softmax-dropout": "rows",
    "staged/loops/bf16": "group",
    "staged/transposes": "group",
    "staged/odd-pitches/bf16": "scan",
    "staged/reductions/f16": "group",
    "staged/thin-dots/bf16": "staged_thin_dot",
    "dots/f32/4x777x300": "thin_dot",
    "dots/f64/67x300x45": "dot",
    "dots/epilogue": "dot",
    "conv/dilated": "dot",
    "norms/f64/21x770": "rows",
    "reductions/columns/1100x67": "group",
    "scans/long": "scan",
    "scans/columns": "scan",
    "scatter/zipf": "scatter",
    "sorts/f32/3x5000": "sort",
    "top_k/4x50000/40": "top_k",
}


@pytest.mark.parametrize("name", KINDS)
def test_ptxas_keeps_everything_in_registers(name, tmp_path):
    compiled = Compiled(next(case for case in CHECKS if case.name == name), tmp_path)
    assert KINDS[name] in {re.sub(r"_\d+$", "", x["kernel"]) for x in compiled.launches}
    for gpu in ("sm_80", "sm_90"):
        assert compiled.assemble(gpu).spilled == {}, gpu
