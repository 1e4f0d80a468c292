"""The onnx package's node tests, with open axes. DETC_ONNX_STRIDE=1 takes all, not a sample."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx

from driver import Refused, detc, evaluate, outputs_of
from node_cases import all_cases
from ranged import differing, flags_of


def opened(case):
    """The model with a name for each size above 1, and those sizes."""
    model, sizes = onnx.ModelProto(), {}
    model.CopyFrom(case.model)
    for port in model.graph.input:
        if port.name not in case.inputs:
            continue
        dims = port.type.tensor_type.shape.dim
        for dim, size in zip(dims, case.inputs[port.name].shape, strict=False):
            if size > 1:
                dim.dim_param = f"d{size}"
                sizes[dim.dim_param] = size
    return model, sizes


def resized(inputs, sizes):
    return {
        name: np.resize(x, [sizes.get(f"d{size}", size) for size in x.shape])
        for name, x in inputs.items()
    }


def outcome(case):
    """The number of sizes compared, and the faults. Away from its own sizes, a case may be refused
    where the model is not: it may only broadcast there, for one."""
    model, own = opened(case)
    with tempfile.TemporaryDirectory() as name:
        source, graph = Path(name, "m.onnx"), Path(name, "g.json")
        onnx.save(model, source)
        try:
            detc("import", source, "-o", graph, *flags_of(own))
        except Refused:
            source.write_bytes(case.model.SerializeToString())
            try:
                detc("import", source, "-o", graph)
            except Refused:
                return 0, []
            return 0, [f"{case.name} is refused only with names"]
        compared, faults = 0, []
        largest = max(own, key=own.get)
        for sizes in (own, {name: 2 * size for name, size in own.items()}, own | {largest: 1}):
            inputs = resized(case.inputs, sizes)
            try:
                actual = outputs_of("eval", graph, inputs, "--random-inputs", 1)
                expected = evaluate(model, inputs, "--random-inputs", 1)
            except Refused as refusal:
                faults += [f"{case.name}: {refusal}"] * (sizes == own)
                continue
            compared += 1
            faults += [f"{case.name} at {sizes}: {y}" for y in differing(actual, expected)]
        return compared, faults


def test_one_imported_graph_gives_the_static_bits():
    cases = [case for case in all_cases() if case.in_our_dtypes and opened(case)[1]]
    sample = cases[:: int(os.environ.get("DETC_ONNX_STRIDE", 19))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(outcome, sample))
    assert [fault for _, faults in outcomes for fault in faults] == []
    assert sum(compared for compared, _ in outcomes) > 2 * len(sample)
