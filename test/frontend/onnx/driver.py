"""Runs detc on ONNX models that are held in memory."""

import json
import struct
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

from conftest import BUILD, environment

DTYPES = {
    "BOOL": np.bool_, "I8": np.int8, "I16": np.int16, "I32": np.int32, "I64": np.int64,
    "U8": np.uint8, "U16": np.uint16, "U32": np.uint32, "U64": np.uint64,
    "F16": np.float16, "BF16": ml_dtypes.bfloat16, "F32": np.float32, "F64": np.float64,
}  # fmt: skip
CODES = {np.dtype(dtype): code for code, dtype in DTYPES.items()}


class Refused(Exception):
    """detc ended with the status for bad input, and this message."""


def detc(*words):
    """Returns the messages."""
    done = subprocess.run(
        [BUILD / "detc", *map(str, words)],
        env=environment(),
        capture_output=True,
        errors="replace",
    )
    if done.returncode == 2:
        raise Refused(done.stderr)
    assert done.returncode == 0, f"status {done.returncode}: {done.stderr}"
    return done.stderr


# The safetensors package has no bf16 for NumPy.
def save(path, tensors):
    header, data = {}, b""
    for name, given in tensors.items():
        array = np.asarray(given)
        ends = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": CODES[array.dtype], "shape": array.shape, "data_offsets": ends}
        data += array.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def load(path):
    contents = Path(path).read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    tensors = {}
    for name, entry in json.loads(contents[8:start]).items():
        data = contents[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
        tensors[name] = np.frombuffer(data, DTYPES[entry["dtype"]]).reshape(entry["shape"])
    return tensors


def bits(tensors):
    return {name: (CODES[a.dtype], a.shape, a.tobytes()) for name, a in sorted(tensors.items())}


def outputs_of(command, subject, inputs, *flags):
    """`command` is eval or run."""
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
        save(given, inputs)
        detc(command, subject, "-i", given, "-o", results, *flags)
        return load(results)


def evaluate(model, inputs, *flags):
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        Path(file.name).write_bytes(model.SerializeToString())
        return outputs_of("eval", file.name, inputs, *flags)


def import_and_run(model, inputs, target="host"):
    """Goes the long way: through the imported JSON and a bundle. A missing seed is drawn."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        detc("import", folder / "model.onnx", "-o", folder / "graph.json")
        detc("compile", folder / "graph.json", "-o", folder / "bundle", "--target", target)
        device = "cuda" if target.startswith("sm_") else "cpu"
        return outputs_of(
            "run", folder / "bundle", inputs, "--device", device, "--random-inputs", 1
        )
