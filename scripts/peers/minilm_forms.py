"""MiniLM after each of ONNX Runtime's tools, and sentences to calibrate and to check it on."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from peers import minilm_export
from peers import onnx_tools as tools
from peers.onnx_tools import Feed, Tool, in_turn

CALIBRATION = [
    "The committee postponed its vote until the auditors had finished their report.",
    "How long should lentils soak before they are cooked?",
    "A thin layer of ice formed on the pond overnight.",
    "She tuned the violin, opened the score, and waited for the conductor's signal.",
    "Error 502 means that the gateway got no valid answer from the server behind it.",
    "Thanks!",
    "In 1969 two astronauts walked on the Moon while a third stayed in orbit.",
    "The goalkeeper dived to her left, but the ball had already crossed the line.",
]
SENTENCES = [
    "A man is eating a piece of bread.",
    "The train to Lisbon leaves from the second platform at a quarter past nine.",
    "Why does my laptop get so hot when it is only playing a video?",
    "Bees find their way home by the angle of the sun.",
    "Interest rates rose again, and several small banks stopped offering fixed mortgages.",
    "Good morning.",
    "Whisk the eggs with the sugar until pale, then fold in the flour a spoonful at a time.",
    "The patient reported a dull pain in the left knee that got worse on stairs.",
    "Nobody in the village could remember a drier summer.",
    "Please reset my password; the link in your last message has expired.",
    "The museum's new wing holds maps, globes and instruments from four centuries of sailing.",
    "Two dogs are chasing a red ball across the beach.",
    "A prime number has exactly two divisors.",
    "The court ruled that the contract was void, because neither party had signed the annex.",
    "I liked the first half of the novel, but the ending felt rushed and a little cruel.",
    "Volcanic ash grounded flights across the north of Europe for almost a week.",
]


def token_ids(model: str, sentences: list[str]) -> list[list[int]]:
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.padding = None
    return [list(row.ids) for row in tokenizer.compile().encode_batch(sentences)]


def tokenized(sentences: list[str]) -> Feed:
    """One batch, padded on the right."""
    rows = token_ids(minilm_export.MODEL, sentences)
    longest = max(map(len, rows))
    ids = np.array([[*row, *[0] * (longest - len(row))] for row in rows], np.int64)
    return minilm_export.feed(ids) | {"attention_mask": (ids != 0).astype(np.int64)}


def static(qdq: bool, ops: list[str] | None = None) -> Tool:
    def tool(source: Path, target: Path) -> None:
        feeds = [tokenized([sentence]) for sentence in CALIBRATION]
        tools.quantize_static(source, target, feeds, qdq, ops)

    return tool


def unchanged(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)


FORMS: dict[str, Tool] = {
    "f32": unchanged,
    "optimized": tools.optimize,
    "session": tools.save_session,
    "dynamic": tools.quantize_dynamic,
    "dynamic-channels": partial(tools.quantize_dynamic, per_channel=True),
    "optimized-dynamic": in_turn(tools.optimize, tools.quantize_dynamic),
    "dynamic-optimized": in_turn(tools.quantize_dynamic, tools.optimize),
    "dynamic-session": in_turn(tools.quantize_dynamic, tools.save_session),
    "static-qdq": static(qdq=True),
    "static-qoperator": static(qdq=False),
    "static-qdq-matmul": static(qdq=True, ops=["MatMul"]),
    "static-qoperator-matmul": static(qdq=False, ops=["MatMul"]),
    "4bit": tools.quantize_4_bits,
    "4bit-offsets": partial(tools.quantize_4_bits, symmetric=False),
    "4bit-qdq": partial(tools.quantize_4_bits, qdq=True),
    "4bit-level4": partial(tools.quantize_4_bits, accuracy_level=4),
    "4bit-gathers": partial(tools.quantize_4_bits, accuracy_level=4, gathers=True),
    "optimized-4bit": in_turn(tools.optimize, partial(tools.quantize_4_bits, accuracy_level=4)),
    "f16": tools.convert_to_f16,
    "optimized-f16": in_turn(tools.optimize, tools.convert_to_f16),
}


def make(form: str, folder: Path) -> Path:
    """The form's file in the folder, which is made unless it is there."""
    path = folder / f"minilm-{form}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.onnx")
        source = Path(minilm_export.fetch()) if form == "f32" else make("f32", folder)
        FORMS[form](source, unfinished)
        unfinished.rename(path)
    return path
