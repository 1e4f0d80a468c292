"""Attention's GPU kernels: their machine code, and the memory that they touch."""

from dataclasses import replace

import pytest

from cases.attention import decode, joined_heads, prefill, timed
from compiled import Compiled
from workload.case import on_tensor_cores

SECTOR_BYTES = 32


def on_sm90(case, half=None):
    return on_tensor_cores(case, half=half)[1]


def by_name(*cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@by_name(*timed("f32")[1:], *map(on_sm90, timed("bf16")[1:]), on_sm90(joined_heads("f32"), "f16"))
def test_no_kernel_spills(case, tmp_path):
    assert Compiled(replace(case, inputs={}), tmp_path).assemble("sm_90").spilled == {}


def test_a_large_prefill_spends_its_product_loops_on_fmas(tmp_path):
    compiled = Compiled(replace(timed("f32")[1], inputs={}), tmp_path)
    [kernel] = compiled.assemble("sm_90").disassemble().values()
    loops = [kernel.count(range(to, at + 1)) for at, to in kernel.branches.items() if to < at]
    assert sum(loop.share("FFMA") >= 0.85 for loop in loops) == 2


@by_name(
    prefill("f32", 1, 2, 1, 128, 128, 64, causal=True),
    decode("f32", 1, 4, 1, 256, 128, 150),
    on_sm90(prefill("bf16", 1, 2, 1, 128, 128, 64, causal=True)),
    on_sm90(decode("bf16", 1, 4, 1, 256, 128, 150)),
)
def test_shared_memory_has_no_bank_conflicts(case, tmp_path):
    _, counters = Compiled(case, tmp_path).simulate()
    assert sum(kernel["shared_read_requests"] for kernel in counters.values()) > 0
    for kernel in counters.values():
        assert kernel["shared_read_conflicts"] == kernel["shared_write_conflicts"] == 0


@pytest.mark.parametrize(("position", "blocks", "slack"), [(20, 1, 1.5), (1023, 16, 1.1)])
def test_decoding_reads_only_the_blocks_that_are_live(position, blocks, slack, tmp_path):
    heads, depth = 2, 64
    _, counters = Compiled(
        decode("f32", 1, heads, heads, 1024, depth, position), tmp_path
    ).simulate()
    touched = sum(each["sectors_read"] + each["sectors_written"] for each in counters.values())
    per_key = heads * 2 * depth * 4 / SECTOR_BYTES
    assert (position + 1) * per_key <= touched <= slack * blocks * 64 * per_key
