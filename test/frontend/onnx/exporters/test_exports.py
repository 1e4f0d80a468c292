"""Some of the tiny models that scripts/check-exporters writes, which CI cannot export."""

from pathlib import Path

import pytest

from conftest import BUILD, execute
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


def test_a_golden_of_a_model_holds_for_its_imported_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = next(path for path in MODELS if path.stem == "bert-sdpa-torchscript17")
    flags = ["--target=host", "--dim=batch=2", "--dim=seq=30"]
    execute(BUILD / "detc", "compile", model, "-o", "direct", *flags)
    execute(BUILD / "detc", "golden", "record", "direct", "--random-inputs=1", "-o", "golden.json")
    execute(BUILD / "detc", "import", model, "-o", "graph.json")
    execute(BUILD / "detc", "compile", "graph.json", "-o", "imported", *flags)
    assert "FAIL" not in execute(BUILD / "detc", "golden", "check", "imported", "golden.json")
