"""Some of the tiny models that scripts/check-exporters writes, which CI cannot export."""

from pathlib import Path

import pytest

from conftest import BUILD
from exporters.check import TOLERANCE, check
from workload.detc import Detc

MODELS = sorted(Path(__file__).with_name("models").glob("*.onnx"))
ON_CUDA = {
    "bert-sdpa-torchscript17",
    "llama-sdpa-past-dynamo23",
    "llama-sdpa-past-torchscript17",
    "resnet-dynamo20",
}


def test_each_family_is_here_from_both_exporters():
    assert len({(path.stem.split("-")[0], "dynamo" in path.stem) for path in MODELS}) == 8


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.stem)
def test_it_matches_onnx_runtime_and_keeps_its_bits(model):
    detc = Detc(BUILD / "detc", libraries=BUILD / "cudasim")
    result = check(model, detc, gpu_target="sm_80" if model.stem in ON_CUDA else "")
    assert result.error <= TOLERANCE
    assert result.batch_keeps_bits
    assert result.padding_keeps_bits or model.stem.startswith("resnet")
    assert result.ranges_keep_bits
    assert result.import_keeps_bits
