"""What `ptxas` makes of PTX: registers, spills, and the instructions of a kernel's main loop.

for kernel in assemble(bundle / "sm_80.ptx", "sm_90", folder).disassemble().values():
    assert kernel.main_loop("FFMA").share("FFMA") >= 0.8
"""

import os
import re
import shutil
import sysconfig
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from conftest import execute

WHEELS = Path(sysconfig.get_path("purelib"), "nvidia/cu13/bin")
USAGE = re.compile(
    r"entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores.*?Used (\d+) reg",
    re.DOTALL,
)
LINE = re.compile(
    r"^(?P<label>\.L\w+):|/\*\w+\*/\s+(?:@\S+\s+)?(?P<opcode>[A-Z][\w.]*)(?P<operands>[^;]*);",
    re.MULTILINE,
)


def tool(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}{WHEELS}")
    if not found:
        pytest.skip(f"{name} is not installed")
    return found


class Opcodes(Counter):
    """Counts of whole opcodes, such as `LDG.E.128`."""

    def of(self, name, *modifiers):
        """How many are `name`, with at least these modifiers: `of("LDG", "128")`."""
        split = ((opcode.split("."), count) for opcode, count in self.items())
        return sum(n for parts, n in split if parts[0] == name and set(modifiers) <= set(parts))

    def share(self, name):
        return self.of(name) / self.total()


@dataclass(frozen=True)
class Kernel:
    opcodes: list[str]
    branches: dict[int, int]  # From an instruction's place to that of its target.

    @staticmethod
    def parse(text):
        opcodes, labels, targets = [], {}, {}
        for line in LINE.finditer(text):
            if line["label"]:
                labels[line["label"]] = len(opcodes)
                continue
            if line["opcode"].startswith("BRA"):
                targets[len(opcodes)] = re.search(r"\.L\w+", line["operands"])[0]
            opcodes.append(line["opcode"])
        return Kernel(opcodes, {place: labels[label] for place, label in targets.items()})

    def count(self, places=None):
        return Opcodes(self.opcodes if places is None else (self.opcodes[i] for i in places))

    def main_loop(self, work):
        """The smallest of the loops with the most `work` instructions, or None if none has any.

        The end of a run of the chain is left out, since most turns branch over it. That is a
        stretch with an `FADD`, no `work` and no load from global memory.
        """
        loops = [range(to, at + 1) for at, to in self.branches.items() if to < at]
        loop = max(loops, key=lambda loop: (self.count(loop).of(work), -len(loop)), default=[])
        if not self.count(loop).of(work):
            return None
        places = set(loop)
        for at, to in self.branches.items():
            skipped = self.count(range(at + 1, to))
            busy = any(skipped.of(name) for name in (work, "LDG", "LDGSTS"))
            if at in loop and to in loop and skipped.of("FADD") and not busy:
                places -= set(range(at + 1, to))
        return self.count(sorted(places))


@dataclass(frozen=True)
class Cubin:
    path: Path
    registers: dict[str, int]  # By kernel.
    spilled: dict[str, int]  # The bytes of each kernel that spills or has a stack frame.

    def disassemble(self):
        """The kernels, by name."""
        text = execute(tool("nvdisasm"), "--print-code", "--no-dataflow", self.path)
        _, *parts = re.split(r"^\.text\.(\w+):$", text, flags=re.MULTILINE)
        return dict(zip(parts[::2], map(Kernel.parse, parts[1::2]), strict=True))


def assemble(ptx, gpu, folder):
    path = folder / f"{gpu}.cubin"
    usage = USAGE.findall(execute(tool("ptxas"), "-v", f"-arch={gpu}", ptx, "-o", path))
    assert usage, f"{ptx} has no kernel"
    local = {name: max(int(stack), int(spills)) for name, stack, spills, _ in usage}
    return Cubin(
        path,
        {name: int(registers) for name, _, _, registers in usage},
        {name: size for name, size in local.items() if size},
    )
