"""MiniLM's published ONNX export: its file, its inputs, and the pooling that it leaves out."""

import numpy as np
from huggingface_hub import hf_hub_download

from workload.tensors import Array

MODEL = "Xenova/all-MiniLM-L6-v2"

Feed = dict[str, Array]


def fetch() -> str:
    return hf_hub_download(MODEL, "onnx/model.onnx")


def feed(ids: Array) -> Feed:
    """For rows of one length."""
    ids = np.array(ids, np.int64, ndmin=2)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def embeddings(hidden_states: list[Array]) -> Array:
    """What the sample's graph gives for all their rows."""
    pooled = np.concatenate([hidden.sum(1) for hidden in hidden_states])
    return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
