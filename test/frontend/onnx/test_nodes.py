"""The onnx package's node tests. DETC_ONNX_STRIDE=1 compiles all of them and not a sample."""

import json
import os

import pytest

import node_report
from driver import Refused, bits, evaluate, import_and_run
from models import advised
from node_cases import all_cases, merged, with_found_sizes
from node_report import PASSED


@pytest.fixture(scope="module")
def cases():
    return all_cases()


@pytest.fixture(scope="module")
def outcomes(cases):
    return node_report.outcomes_of(cases)


def test_none_is_wrong_or_crashes(outcomes):
    assert node_report.faults(outcomes) == {}
    assert list(outcomes.values()).count(PASSED) >= 1000


def test_the_coverage_page_is_current(cases, outcomes):
    assert node_report.PAGE.read_text() == node_report.page(cases, outcomes)


def test_no_lowering_changes_a_bit(cases, outcomes):
    groups = node_report.accepted_by_op(cases, outcomes)
    hashes = {op: node_report.hash_of(members) for op, members in groups.items()}
    assert hashes == json.loads(node_report.FROZEN.read_text())


def test_sizes_may_be_real_inputs(cases, outcomes):
    tried = 0
    for case in cases:
        if outcomes[case.name] != PASSED or len(case.model.graph.node) > 1:
            continue
        model, inputs = with_found_sizes(case)
        if inputs.keys() == case.inputs.keys():
            continue
        try:
            outputs = evaluate(model, inputs)
        except Refused as refusal:
            outputs = evaluate(model, inputs, *advised(str(refusal), 32))
        assert node_report.judge(case, outputs) == PASSED, case.name
        tried += 1
    assert tried >= 90


def test_imported_and_compiled_they_keep_their_bits(cases, outcomes):
    passing = [case for case in cases if outcomes[case.name] == PASSED]
    sample = passing[:: int(os.environ.get("DETC_ONNX_STRIDE", 19))]
    for first in range(0, len(sample), 100):
        for model, inputs in merged(sample[first : first + 100]):
            expected = evaluate(model, inputs, "--random-inputs", 1)
            assert bits(import_and_run(model, inputs)) == bits(expected)
