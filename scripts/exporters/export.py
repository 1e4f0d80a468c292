"""Exports models of the transformers library with either of PyTorch's exporters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers

TINY_TEXT: dict[str, Any] = {
    "vocab_size": 50,
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
}
TINY: dict[str, dict[str, Any]] = {
    "bert": TINY_TEXT | {"intermediate_size": 24},
    "gpt2": TINY_TEXT | {"n_inner": 24, "bos_token_id": 0, "eos_token_id": 0},
    "llama": TINY_TEXT | {"intermediate_size": 24, "num_key_value_heads": 2},
    "resnet": {"embedding_size": 4, "hidden_sizes": [8, 16], "depths": [1, 2], "num_labels": 5},
}
PRETRAINED = {
    "bert": "google-bert/bert-base-uncased",
    "gpt2": "distilbert/distilgpt2",
    "llama": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "resnet": "microsoft/resnet-50",
}
HEADS = {
    "bert": "AutoModel",
    "gpt2": "AutoModelForCausalLM",
    "llama": "AutoModelForCausalLM",
    "resnet": "AutoModelForImageClassification",
}


@dataclass(frozen=True)
class Recipe:
    family: str
    attention: str  # transformers' eager or sdpa, or empty.
    past: bool
    exporter: str
    opset: int
    pretrained: bool

    @property
    def name(self) -> str:
        parts = [self.family, self.attention, "past" * self.past, f"{self.exporter}{self.opset}"]
        return "-".join(filter(None, [*parts, "pretrained" * self.pretrained]))


def recipes(pretrained: bool) -> list[Recipe]:
    forms = [("resnet", "", False)]
    forms += [(f, kind, False) for f in ("bert", "gpt2", "llama") for kind in ("eager", "sdpa")]
    forms += [(family, "sdpa", True) for family in ("gpt2", "llama")]
    return [
        Recipe(family, attention, past, exporter, opset, pretrained)
        for family, attention, past in sorted(forms)
        for exporter, opset in (("torchscript", 17), ("dynamo", 20), ("dynamo", 23))
        # Opset 23 differs in having Attention, which sdpa becomes, and RotaryEmbedding.
        if opset < 23 or attention == "sdpa"
    ]


def load(recipe: Recipe) -> Any:
    head = getattr(transformers, HEADS[recipe.family])
    options = {"dtype": torch.float32, "attn_implementation": recipe.attention or None}
    if recipe.pretrained:
        return head.from_pretrained(PRETRAINED[recipe.family], **options)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(recipe.family, **TINY[recipe.family])
    model = head.from_config(config, **options)
    # The usual small weights, zero biases and unit scales would hide mistakes.
    for key, value in model.state_dict().items():
        if value.is_floating_point():
            is_scale = value.dim() == 1 and key.endswith(("weight", "running_var"))
            value.uniform_(*((0.5, 1.5) if is_scale else (-0.4, 0.4)))
    return model


class Flat(torch.nn.Module):  # type: ignore[misc]
    """The model with plain tensors for its inputs and outputs, as exporters need."""

    def __init__(self, model: Any, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        given = dict(zip(self.names, tensors, strict=True))
        past = [given.pop(name) for name in self.names if name.startswith("past")]
        if not past:
            options = {"use_cache": False} if self.model.can_generate() else {}
            return tuple(self.model(**given, **options).to_tuple())
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = self.model(**given, past_key_values=cache, use_cache=True).logits
        return (logits, *(x for layer in cache.layers for x in (layer.keys, layer.values)))


def example(recipe: Recipe, config: Any) -> dict[str, tuple[Any, dict[int, str]]]:
    """Each input, and the names of its dynamic axes."""
    if recipe.family == "resnet":
        height, width = (224, 256) if recipe.pretrained else (64, 96)
        axes = {0: "batch", 2: "height", 3: "width"}
        return {"pixel_values": (torch.rand(2, 3, height, width), axes)}
    batch, seq, past = 2, 7, 3 * recipe.past
    mask = torch.ones(batch, past + seq, dtype=torch.int64)
    mask[0, -1] = 0  # With no padding, tracing may leave the mask out.
    inputs = {
        "input_ids": (torch.ones(batch, seq, dtype=torch.int64), {0: "batch", 1: "seq"}),
        "attention_mask": (mask, {0: "batch", 1: "total" if past else "seq"}),
    }
    if recipe.family == "llama" and recipe.opset >= 23:
        # Without them RotaryEmbedding gets one row of angles, which ONNX Runtime refuses.
        positions = torch.arange(past, past + seq).repeat(batch, 1)
        inputs["position_ids"] = (positions, {0: "batch", 1: "seq"})
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    shape = (batch, heads, past, config.hidden_size // config.num_attention_heads)
    for layer in range(config.num_hidden_layers if past else 0):
        for role in ("key", "value"):
            inputs[f"past.{layer}.{role}"] = (torch.rand(shape), {0: "batch", 2: "past"})
    return inputs


def strip(path: Path) -> None:
    """Drops the stack traces, which name this machine's files, and the optional shapes."""
    model = onnx.load(path)
    graph = model.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    onnx.save(model, path)


def export(recipe: Recipe, path: Path) -> None:
    model = load(recipe).eval()
    inputs = example(recipe, model.config)
    axes = {name: dynamic for name, (_, dynamic) in inputs.items()}
    outputs = ["last_hidden_state", "pooler_output"] if recipe.family == "bert" else ["logits"]
    outputs += [name.replace("past", "present") for name in inputs if name.startswith("past")]
    options: dict[str, Any] = {"dynamo": False, "dynamic_axes": axes}
    if recipe.exporter == "dynamo":
        shapes = (tuple(axes.values()),)
        options = {"dynamo": True, "dynamic_shapes": shapes, "external_data": recipe.pretrained}
    torch.onnx.export(
        Flat(model, list(inputs)).eval(),
        tuple(tensor for tensor, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        opset_version=recipe.opset,
        verbose=False,
        **options,
    )
    if not recipe.pretrained:
        strip(path)
