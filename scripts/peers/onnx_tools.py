"""ONNX Runtime's optimiser, quantisers and `f16` converter. Each reads a model and writes one."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

from workload.tensors import Array

Feed = dict[str, Array]
Tool = Callable[[Path, Path], None]

logging.disable(logging.WARNING)  # The tools report on every node.


def optimize(source: Path, target: Path) -> None:
    """The transformer optimiser, for an encoder."""
    optimizer.optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(target))


def save_session(source: Path, target: Path) -> None:
    """The model as a session runs it, before the changes of layout that suit one CPU."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def quantize_dynamic(source: Path, target: Path, per_channel: bool = False) -> None:
    # Shape inference does not see through the optimiser's ops.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(source, target, per_channel=per_channel, extra_options=options)


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantize_static(
    source: Path, target: Path, feeds: list[Feed], qdq: bool, ops: list[str] | None = None
) -> None:
    """Calibrates on `feeds`. Quantises `ops`, or every op that the tool can. Each format has the
    activations that ONNX Runtime runs fastest."""
    quantization.quantize_static(
        source,
        target,
        Samples(feeds),
        quant_format=QuantFormat.QDQ if qdq else QuantFormat.QOperator,
        activation_type=QuantType.QInt8 if qdq else QuantType.QUInt8,
        op_types_to_quantize=ops,
    )


def quantize_4_bits(
    source: Path,
    target: Path,
    qdq: bool = False,
    accuracy_level: int | None = None,
    gathers: bool = False,
    symmetric: bool = True,
) -> None:
    """In blocks of 32."""
    model = onnx.load(source)
    if qdq or gathers:
        # The tool raises the opset for its 4-bit types, and leaves the nodes as they were.
        model = onnx.version_converter.convert_version(model, 21)
    quantizer = MatMulNBitsQuantizer(
        model,
        block_size=32,
        is_symmetric=symmetric,
        accuracy_level=accuracy_level,
        quant_format=QuantFormat.QDQ if qdq else QuantFormat.QOperator,
        op_types_to_quantize=("MatMul", "Gather") if gathers else ("MatMul",),
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def convert_to_f16(source: Path, target: Path) -> None:
    """Inputs and outputs keep their dtypes."""
    onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def in_turn(first: Tool, second: Tool) -> Tool:
    def both(source: Path, target: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            first(source, Path(scratch, "first.onnx"))
            second(Path(scratch, "first.onnx"), target)

    return both
