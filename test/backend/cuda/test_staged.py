"""Kernels that only large shapes reach give the CPU's bits."""

import pytest

from cases import staged
from compiled import Compiled


@pytest.mark.parametrize("case", staged.CHECKS, ids=lambda case: case.name)
def test_the_gpu_has_the_cpus_bits(case, tmp_path):
    compiled = Compiled(case, tmp_path, ["sm_80", "host"])
    on_gpu, on_cpu = compiled.run("cuda"), compiled.run("cpu")
    assert [name for name in on_cpu if on_gpu[name].tobytes() != on_cpu[name].tobytes()] == []
