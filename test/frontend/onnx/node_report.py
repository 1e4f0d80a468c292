"""Runs the onnx package's node tests through `detc eval`, and writes docs/onnx-coverage.md.

It also adds to frozen.json the ops that are missing there. A hash that is there never changes.
"""

import hashlib
import json
import os
import re
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

sys.path.append(str(Path(__file__).resolve().parents[2]))
from conftest import ROOT
from driver import CODES, Refused, bits, evaluate
from node_cases import all_cases, is_ours, merged

PAGE = ROOT / "docs/onnx-coverage.md"
FROZEN = ROOT / "test/frontend/onnx/frozen.json"
KINDS = ("Pass", "Random", "Other types", "Refused", "Disputed")
PASSED, RANDOM, OTHER_TYPES, REFUSED, DISPUTED = KINDS
# A test that starts to pass after its op was frozen gets another hash, so that the op's stays.
OWN_HASHES = {
    f"test_resize_downsample_scales_{mode}_align_corners": "Resize to a fractional size"
    for mode in ("linear", "cubic")
} | {"test_scan_sum": "Scan of opset 8"}
INTRODUCTION = """\
# ONNX coverage

The node tests of onnx {version}, run through `detc eval` at their own tolerances. Inputs that give shapes,
axes or counts are made constants first. Those that [may be data](onnx.md#sizes-that-depend-on-data) are also tested as real inputs.
`test/frontend/onnx/node_report.py` writes this page, and a test checks it.

| Column | Tests | Meaning |
|---|---|---|
| Pass | {counts[0]} | The outputs are the expected ones |
| Random | {counts[1]} | The test expects another generator's draws, so only dtypes and shapes are compared |
| Other types | {counts[2]} | Refused: an input or output is a string, a sequence, an optional, or a number of a type that detc lacks |
| Refused | {counts[3]} | Refused for its op or one of its options: see [what is refused](onnx.md#what-is-refused) |
| Disputed | {counts[4]} | Outside the test's tolerance, but within it of another runtime: see below |

None crashes. The disputed tests are function bodies whose expected values come from the op itself:

- The 18 `logsoftmax_small_log_probability_*_expanded*` tests spell out `log(sum(exp(x)))`, which loses the
  digits that they check. The package's reference evaluator misses them too, and detc agrees with it.
- `attention_4d_causal_fp16_expanded` is off by two units in the last place in 2 of its 192 `f16` values. detc
  agrees with ONNX Runtime.

An op's tests include those that spell it out as its function's body.

| Op | Pass | Random | Other types | Refused | Disputed |
|---|---|---|---|---|---|
"""  # noqa: E501


def check_output(actual, expected, case):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if case.draws:
        return
    if "F" not in CODES[actual.dtype]:
        np.testing.assert_array_equal(actual, expected)
        return
    # As in the package's own runner, bf16 has two units in the last place.
    rtol = max(case.rtol, 2**-6) if CODES[actual.dtype] == "BF16" else case.rtol
    np.testing.assert_allclose(actual.astype("f8"), expected.astype("f8"), rtol, case.atol)


def second_opinion(case):
    """Another runtime, for the tests whose own expected values are disputed."""
    if case.name == "test_attention_4d_causal_fp16_expanded":
        onnxruntime.set_default_logger_severity(3)
        return onnxruntime.InferenceSession(case.model.SerializeToString())
    if case.name.startswith("test_logsoftmax_small_log_probability") and case.expanded:
        return ReferenceEvaluator(case.model)
    return None


def judge(case, outputs):
    assert outputs.keys() == case.expected.keys()
    try:
        for name, expected in case.expected.items():
            check_output(outputs[name], expected, case)
    except AssertionError:
        runtime = second_opinion(case)
        if runtime is None:
            raise
        for name, answer in zip(case.expected, runtime.run(None, case.inputs), strict=True):
            check_output(outputs[name], answer, case)
        return DISPUTED
    return RANDOM if case.draws else PASSED


def outcome(case):
    """One of KINDS, or else what went wrong."""
    inputs = {name: value for name, value in case.inputs.items() if is_ours(value)}
    try:
        outputs = evaluate(case.model, inputs, "--random-inputs", 1)
        return judge(case, outputs)
    except Refused as refusal:
        if "cannot import the model" not in str(refusal):
            return str(refusal)
        return REFUSED if case.in_our_dtypes else OTHER_TYPES
    except AssertionError as error:
        return repr(error)


def outcomes_of(cases):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return dict(zip([case.name for case in cases], pool.map(outcome, cases), strict=True))


def faults(outcomes):
    return {name: what for name, what in outcomes.items() if what not in KINDS}


def page(cases, outcomes):
    rows = defaultdict(Counter)
    for case in cases:
        rows[case.op][outcomes[case.name]] += 1
    totals = Counter(outcomes.values())
    counts = [f"{totals[kind]:,}" for kind in KINDS]
    text = INTRODUCTION.format(version=onnx.__version__, counts=counts)
    for op in sorted(rows, key=str.lower):
        text += f"| {' | '.join([op, *(str(rows[op][kind] or '') for kind in KINDS)])} |\n"
    return text


def accepted_by_op(cases, outcomes):
    groups = defaultdict(list)
    for case in cases:
        if outcomes[case.name] in (PASSED, RANDOM) and not case.expanded:
            narrow = " of narrow integers" if re.search("(?i)int[24]", case.name) else ""
            groups[OWN_HASHES.get(case.name, case.op + narrow)].append(case)
    return groups


def with_portable_floats(inputs):
    """The tests' own floats come from the C library, so their last bits vary with the machine."""
    draws = np.random.RandomState(0)
    replaced = dict(inputs)
    for name, array in inputs.items():
        if "F" in CODES[array.dtype]:
            unit = draws.randint(-(2**24), 2**24, array.shape) / 2**24
            replaced[name] = np.asarray(4 * unit * np.abs(unit)).astype(array.dtype)
    return replaced


def hash_of(cases):
    digest = hashlib.sha256()
    for model, inputs in merged(cases):
        outputs = evaluate(model, with_portable_floats(inputs), "--random-inputs", 1)
        for _, _, data in bits(outputs).values():
            digest.update(data)
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    cases = all_cases()
    outcomes = outcomes_of(cases)
    if faults(outcomes):
        raise SystemExit("\n".join(f"{name}: {what}" for name, what in faults(outcomes).items()))
    PAGE.write_text(page(cases, outcomes))
    frozen = json.loads(FROZEN.read_text())
    for op, members in accepted_by_op(cases, outcomes).items():
        frozen[op] = frozen.get(op) or hash_of(members)
    FROZEN.write_text(json.dumps(frozen, indent=2, sort_keys=True) + "\n")
