"""Nodes of ONNX Runtime's transformer ops and fusions, with seeded inputs."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from driver import evaluate
from models import known, node_of
from node_cases import Case, merged

B, S, P, H, KV, D = 2, 5, 3, 4, 2, 16
W, T = H * D, P + S
LOWEST = float(np.finfo("f4").min)


def draw(*shape, seed=0, scale=1.0):
    """The same with every NumPy, and exact in `f16`."""
    draws = np.random.RandomState(zlib.crc32(repr((shape, seed)).encode()))
    return np.asarray(draws.randint(-512, 512, shape) / 512 * scale, "f4")


def ints(value):
    return np.array(value, "i4")


@dataclass
class Node:
    op: str
    inputs: list
    attributes: dict
    outputs: int

    def model(self):
        """The model and the values of its inputs."""
        domain = "" if self.op == "SimplifiedLayerNormalization" else "com.microsoft"
        model, values = node_of(
            self.op, 21, *self.inputs, outputs=self.outputs, domain=domain, **self.attributes
        )
        if not any(opset.domain == "com.microsoft" for opset in model.opset_import):
            model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return model, values

    def results(self, *flags):
        outputs = evaluate(*self.model(), *flags)
        return [outputs[f"out{place}"] for place in range(self.outputs)]

    def answers(self):
        """ONNX Runtime's."""
        model, values = self.model()
        if self.op == "MultiHeadAttention" and self.outputs == 4:
            model.graph.output[3].type.tensor_type.elem_type = TensorProto.FLOAT
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, values)

    def with_input(self, place, value):
        inputs = self.inputs + [None] * (place + 1 - len(self.inputs))
        return replace(self, inputs=[*inputs[:place], value, *inputs[place + 1 :]])

    def with_attributes(self, **attributes):
        return replace(self, attributes=self.attributes | attributes)

    def in_f16(self):
        def narrowed(x):
            return x.astype("f2") if isinstance(x, np.ndarray) and x.dtype == "f4" else x

        return replace(self, inputs=[narrowed(x) for x in self.inputs])


def node(op, *inputs, outputs=1, **attributes):
    return Node(op, list(inputs), attributes, outputs)


def attention(mask=None, past=None, bias=None, length=None, widths=3 * W, **attributes):
    weights = [draw(24, widths, scale=0.5), draw(widths)]
    outputs = 1 if past is None else 2
    inputs = [draw(B, S, 24), *weights, mask, past, bias, length]
    return node("Attention", *inputs, outputs=outputs, num_heads=H, **attributes)


def multi_head(*others, queries=S, keys=S, **attributes):
    qkv = [draw(B, queries, W), draw(B, keys, W, seed=1), draw(B, keys, W, seed=2)]
    return node("MultiHeadAttention", *qkv, *others, num_heads=H, **attributes)


def group_query(lengths, tokens, past, *others, total=None, **attributes):
    """`lengths` has each row's number of tokens after the step."""
    batch = len(lengths)
    qkv = [draw(batch, tokens, heads * D, seed=i, scale=2) for i, heads in enumerate([H, KV, KV])]
    pasts = [None if past is None else draw(batch, KV, past, D, seed=i) for i in range(2)]
    sizes = [ints(lengths) - 1, known(total or max(lengths), "i4")]
    attributes = {"outputs": 3, "num_heads": H, "kv_num_heads": KV} | attributes
    return node("GroupQueryAttention", *qkv, *pasts, *sizes, *others, **attributes)


def packed(case):
    return replace(case, inputs=[np.concatenate(case.inputs[:3], 2), None, None, *case.inputs[3:]])


def tables(columns=D // 2):
    return [draw(12, columns, seed=seed) for seed in range(2)]


def embedding(segments=True, mask=None, positions=None, **attributes):
    ids, kinds = ints([[3, 0, 9, 9, 1], [2, 4, 6, 8, 5]]), ints([[0, 0, 1, 1, 1]] * 2)
    inputs = [ids, kinds if segments else None, draw(10, W), draw(7, W)]
    inputs += [draw(2, W) if segments else None, draw(W), draw(W, seed=1), mask, positions]
    return node("EmbedLayerNormalization", *inputs, **attributes)


def convolution(*others, **attributes):
    return node("FusedConv", draw(B, 4, 6, 5), draw(6, 4, 3, 3), *others, **attributes)


def gemm(**attributes):
    return node("FusedGemm", draw(S, 8), draw(6, 8), draw(6), transB=1, **attributes)


X, SKIP, GAMMA, BETA, BIAS = draw(B, S, W, scale=4), draw(B, S, W, seed=1), *draw(3, W)
RIGHT = ints([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
LEFT = ints([[0, 1, 1, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 0, 1, 1]])
EACH = ints(draw(B, S, S) > -0.3) | np.eye(S, dtype="i4")
PAST, PASTS = draw(2, B, H, P, D), list(draw(2, B, H, P, D))
SLOTS = draw(2, B, H, 12, D)
POSITIONS = np.array([[0, 1, 2, 3, 4], [11, 7, 7, 0, 5]])
ROTARY = {"do_rotary": 1}

# What ONNX Runtime runs on a CPU.
COMPARED = {
    "attention": attention(),
    "attention-scale": attention(scale=0.4),
    "attention-widths": attention(widths=2 * W + 24, qkv_hidden_sizes=[W, W, 24]),
    "attention-ends": attention(ints([5, 2])),
    "attention-starts": attention(ints([5, 4, 1, 2])),
    "attention-raw-mask": attention(RIGHT),
    "attention-mask-for-each": attention(EACH),
    "attention-mask-of-one": attention(ints([[1], [1]])),
    "attention-mild-filter": attention(RIGHT, mask_filter_value=-2.0),
    "attention-all-padding": attention(ints([0, 2]), mask_filter_value=LOWEST),
    "attention-no-bias": attention().with_input(2, None),
    "attention-offsets": attention(ints([5, 2, 0, 5, 10, 0, 5, 7])),
    "attention-bias": attention(RIGHT, bias=draw(B, H, S, S)),
    "attention-one-bias": attention(bias=draw(1, 1, S, S)),
    "attention-causal": attention(unidirectional=1),
    "attention-causal-mask": attention(RIGHT, unidirectional=1),
    "attention-past": attention(past=PAST),
    "attention-causal-past": attention(LEFT, PAST, unidirectional=1),
    "multi-head": multi_head(),
    "multi-head-cross": multi_head(draw(3 * W), ints([7, 4]), keys=7, scale=0.3),
    "multi-head-widths": multi_head(draw(2 * W + 24)).with_input(2, draw(B, S, 24)),
    "multi-head-raw-mask": multi_head(None, RIGHT),
    "multi-head-mask-for-each": multi_head(None, EACH),
    "multi-head-bias": multi_head(None, RIGHT, draw(1, H, S, S)),
    "multi-head-causal": multi_head(unidirectional=1, outputs=3),
    "multi-head-past": multi_head(draw(3 * W), LEFT, None, *PASTS, unidirectional=1, outputs=3),
    "multi-head-step": multi_head(*[None] * 3, *PASTS, queries=1, keys=1, outputs=3),
    "multi-head-cached": multi_head(draw(3 * W)).with_input(1, PASTS[0]).with_input(2, PASTS[1]),
    "multi-head-shared": multi_head(None, None, draw(1, 1, S, T), *SLOTS, ints(P), outputs=3),
    "multi-head-scores": multi_head(None, RIGHT, unidirectional=1, outputs=4),
    "group-prompt": group_query([S, S], S, None),
    "group-empty-past": group_query([S, S], S, 0, scale=0.4),
    "group-padded-prompt": group_query([S, 3], S, 0, *tables(), **ROTARY),
    "group-step": group_query([P + 1, 2], 1, P, *tables(), **ROTARY),
    "group-chunk": group_query([T], S, P, *tables(), rotary_interleaved=1, **ROTARY),
    "group-packed": packed(group_query([T], S, P, *tables(), **ROTARY)),
    "group-positions": group_query([4, 4], 1, P, *tables(), POSITIONS[:, :1].copy(), **ROTARY),
    "group-window": group_query([T], S, P, local_window_size=3),
    "group-no-new-keys": group_query([7], 2, 7, *tables(), **ROTARY)
    .with_input(1, draw(1, 0, KV * D))
    .with_input(2, draw(1, 0, KV * D)),
    "group-cap": group_query([T], S, P, softcap=1.5),
    "group-bias": group_query([T], S, P, *[None] * 3, draw(1, H, S, T), softcap=1.5),
    "group-smooth": group_query([T], S, P, smooth_softmax=1),
    "group-sinks": group_query([T], S, P, *[None] * 4, draw(H, scale=4)),
    "group-bidirectional": group_query([S, 3], S, 0, causal=0),
    "group-scores": group_query([T], S, P, qk_output=1, outputs=4),
    "group-weights": group_query([P + 1, 2], 1, P, qk_output=2, outputs=4),
    "group-total-from-data": group_query([P + 1, 2], 1, P).with_input(6, ints(P + 1)),
    "rotary": node("RotaryEmbedding", X, POSITIONS, *tables()),
    "rotary-offset": node("RotaryEmbedding", X, np.array([4]), *tables(), interleaved=1),
    "rotary-heads": node("RotaryEmbedding", draw(B, H, S, D), POSITIONS, *tables()),
    "rotary-part": node(
        "RotaryEmbedding", X, POSITIONS, *tables(3), num_heads=H, rotary_embedding_dim=6
    ),
    "embedding": embedding(mask=RIGHT, outputs=3, epsilon=1e-3),
    "embedding-no-segments": embedding(segments=False, outputs=2),
    "embedding-positions": embedding(positions=ints(POSITIONS % 7), outputs=2),
    "embedding-one-row-of-positions": embedding(positions=ints([[6, 5, 4, 0, 0]]), outputs=2),
    "skip-norm": node("SkipLayerNormalization", X, SKIP, GAMMA),
    "skip-norm-all": node("SkipLayerNormalization", X, SKIP, GAMMA, BETA, BIAS, outputs=4),
    "skip-norm-one-skip": node("SkipLayerNormalization", X, SKIP[0], GAMMA, BETA, epsilon=0.5),
    "skip-rms": node("SkipSimplifiedLayerNormalization", X[0], SKIP[0], GAMMA, epsilon=0.5),
    "skip-rms-all": node("SkipSimplifiedLayerNormalization", X, SKIP, GAMMA, BIAS, outputs=4),
    "rms": node("SimplifiedLayerNormalization", X, GAMMA),
    "rms-axis": node("SimplifiedLayerNormalization", X, SKIP[0], axis=1, epsilon=0.5, outputs=2),
    "gelu": node("Gelu", X),
    "bias-gelu": node("BiasGelu", X, BIAS),
    "fast-gelu": node("FastGelu", X),
    "fast-gelu-bias": node("FastGelu", X, BIAS),
    "quick-gelu": node("QuickGelu", X),
    "quick-gelu-silu": node("QuickGelu", X, alpha=1.0),
    "matmul": node("FusedMatMul", X, draw(B, 7, W), transB=1, alpha=0.3),
    "matmul-vector": node("FusedMatMul", X, GAMMA, transB=1),
    "matmul-batches": node(
        "FusedMatMul", draw(6, B, 3, S), draw(6, B, 3, 7), transA=1, transBatchA=1, transBatchB=1
    ),
    "transpose-matmul": node("TransposeMatMul", SKIP, X, transA=1, alpha=2.0),
    "gemm-relu": gemm(activation="Relu", alpha=0.5, beta=2.0),
    "gemm-leaky": gemm(activation="LeakyRelu", activation_alpha=0.3),
    "gemm-selu": gemm(activation="Selu", activation_alpha=1.5, activation_gamma=1.25),
    "conv": convolution(pads=[1, 0, 1, 2], strides=[2, 1]),
    "conv-sum": convolution(draw(6), draw(B, 6, 4, 3), activation="Relu"),
    "conv-clip": convolution(activation="Clip", activation_params=[-0.5, 1.0]),
    "conv-hard": convolution(activation="HardSigmoid", activation_params=[0.25, 0.5]),
}

IMAGE, CHANNELS = draw(B, 3, S, 8, scale=4), list(draw(3, 8))
GROUPS = {"groups": 2, "activation": 1}
# What it runs only on a GPU, or whose results are partly unspecified.
OTHERS = {
    "attention-square-mask": attention(ints(draw(B, 1, 9, 9) > -0.5), PAST),
    "attention-shared": attention(
        LEFT, SLOTS, None, ints(P), past_present_share_buffer=1, unidirectional=1
    ),
    "attention-rotary": attention(past=PAST, rotary_embedding_dim=8, **ROTARY),
    "multi-head-packed": node("MultiHeadAttention", draw(B, S, H, 3, D), num_heads=H),
    "multi-head-packed-kv": node("MultiHeadAttention", X, draw(B, 7, H, 2, D), num_heads=H),
    "group-shared": group_query([7, 2], 1, 12, *tables(), **ROTARY),
    "group-shared-cap": group_query([T], S, 12, softcap=1.5),
    "group-counts": group_query([T, 4], S, 12, *tables(), *[None] * 7, ints([S, 2]), **ROTARY),
    "group-norms": group_query([T], S, P, *tables(), *[None] * 5, *draw(2, D), **ROTARY),
    "bias-add": node("BiasAdd", X, BIAS, SKIP),
    "bias-split-gelu": node("BiasSplitGelu", X, BIAS),
    "gemm-fast-gelu": node("GemmFastGelu", SKIP, draw(W, 8), CHANNELS[0]),
    "conv-channels-last": node("NhwcConv", IMAGE, draw(8, 2, 3, 4), CHANNELS[0], group=2),
    "channel-norm": node("GroupNorm", IMAGE, *CHANNELS[:2], **GROUPS),
    "channel-norm-first": node(
        "GroupNorm", draw(B, 8, 3, S), *CHANNELS[:2], groups=4, activation=0, channels_last=0
    ),
    "skip-channel-norm": node(
        "SkipGroupNorm", IMAGE, *CHANNELS[:2], draw(B, 8), CHANNELS[2], outputs=2, **GROUPS
    ),
}
CASES = COMPARED | OTHERS


def together(nodes):
    """One model of them all and its inputs. The outputs are NAME/out0 and so on."""
    cases = [Case(name, each.op, *each.model(), {}, 0, 0) for name, each in nodes.items()]
    [model_and_inputs] = merged(cases)
    return model_and_inputs
