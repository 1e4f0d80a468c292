"""A case of scripts/workload, compiled for a GPU, and run on the stand-in driver."""

import json
import os
from collections import Counter
from dataclasses import replace
from functools import cached_property
from unittest import mock

from conftest import detc
from machine_code import assemble
from workload import tensors
from workload.case import GRAPH, INPUTS, dim_flags


class Compiled:
    def __init__(self, case, folder, targets=("sm_80",)):
        self.case, self.folder, self.bundle = case, folder, folder / "bundle"
        replace(case, inputs={}).write(folder)
        chosen = [word for target in targets for word in ("--target", target)]
        detc("compile", folder / GRAPH, "-o", self.bundle, *chosen, *case.flags)

    @cached_property
    def launches(self):
        [variant] = json.loads(detc("inspect", self.bundle, "--json"))["variants"]
        return variant["targets"]["sm_80"]["launches"]

    def assemble(self, gpu):
        return assemble(self.bundle / "sm_80.ptx", gpu, self.folder)

    def run(self, device, sizes=None):
        """`sizes` are for a case with ranges."""
        tensors.save(self.folder / INPUTS, self.case.inputs)
        inputs = (
            ["--random-inputs", 1, *dim_flags(sizes)] if sizes else ["-i", self.folder / INPUTS]
        )
        out = self.folder / f"{device}.safetensors"
        detc("run", self.bundle, *inputs, "--device", device, "-o", out)
        return tensors.load(out)

    def simulate(self, resident_blocks=1, seed=0, sizes=None):
        """The outputs, and each kernel's counters. A block that runs alone never polls twice."""
        path = self.folder / "counters.json"
        settings = {"COUNTERS": path, "RESIDENT_BLOCKS": resident_blocks, "SEED": seed}
        with mock.patch.dict(os.environ, {f"CUDASIM_{k}": str(v) for k, v in settings.items()}):
            outputs = self.run("cuda", sizes)
        return outputs, {name: Counter(c) for name, c in json.loads(path.read_text()).items()}
