"""The op `block_dot`, against its documented steps."""

import json

import numpy as np
import pytest

from block_steps import Blocks, block_dot
from trial import Trial, normal

pytest_plugins = ["user"]

RANDOM = np.random.default_rng(1)


def awkward_rows(depth):
    """Each has one unusual block, or only such blocks."""
    x = normal(12, depth)
    x[1, :32], x[2, 3], x[3, -1], x[4] = 0, np.inf, np.nan, -0.0
    x[5, :32] = np.arange(32)[:depth] - 15.5  # With the next line, each of these is a tie.
    x[5, 0] = 127
    x[6] *= 1e37
    x[7] = np.sign(x[7]) * 2.0**-119
    x[8] = np.nextafter(x[7], 0)
    x[9] *= 1e-42
    x[10, 1] = 1e6
    return x


def add_case(trial, name, x, codes="i1", scales="f2", shifts=None, block=32, zero=0, columns=5):
    depth = x.shape[-1]
    per_block = (columns, -(-depth // block))
    codes = RANDOM.integers(256, size=(columns, depth), dtype="u1").view(codes)
    parts = {"codes": codes, "scales": RANDOM.normal(size=per_block).astype(scales)}
    weights = Blocks(codes.astype("i4") - zero, parts["scales"], block=block)
    if shifts in ("f2", "f4"):
        parts["shifts"] = weights.offsets = RANDOM.normal(size=per_block).astype(shifts)
    elif shifts:
        parts["shifts"] = RANDOM.integers(256, size=per_block, dtype="u1").view(shifts)
        weights.offsets = -parts["shifts"].astype("f4") * parts["scales"].astype("f4")
    operands = [trial.stored(f"{name}/{key}", part) for key, part in parts.items()]
    trial.node(name, "block_dot", trial.given(f"{name}/x", x), *operands, block=block, zero=zero)
    trial.expect(name, block_dot(x, weights))
    return parts


def test_every_form_follows_the_steps_on_every_device(user):
    trial = Trial(user)
    add_case(trial, "plain", awkward_rows(576))
    add_case(trial, "offsets", awkward_rows(300), codes="u1", shifts="f2", scales="f4", block=16)
    add_case(trial, "points", awkward_rows(100), codes="u1", shifts="u1", block=64, zero=8)
    add_case(trial, "vector", normal(45).astype("f2"), shifts="i1", zero=-128, columns=19)
    trial.check_everywhere()


def test_unusual_shapes_follow_the_steps(user):
    trial = Trial(user)
    add_case(trial, "one step", normal(3, 1))
    add_case(trial, "half a block", awkward_rows(16), block=16, shifts="f4")
    add_case(trial, "one block", normal(2, 3, 70).astype("f8") / 3, block=2**20)
    add_case(trial, "runs of runs", normal(2, 65536 + 300), columns=2)
    trial.evaluate()


def test_no_steps_give_zeros(user):
    trial = Trial(user)
    x, codes = trial.given("x", normal(2, 0)), trial.stored("codes", np.zeros((3, 0), "i1"))
    y = trial.node("y", "block_dot", x, codes, trial.stored("scales", normal(3, 0)))
    trial.expect(y, np.zeros((2, 3), "f4"))
    trial.evaluate()
    trial.evaluate("--weights-only")


def test_weights_only_is_a_float_dot_of_the_decoded_weights(user):
    trial = Trial(user)
    parts = add_case(trial, "y", normal(3, 70), codes="u1", shifts="u1", block=16, zero=3)
    scales, points = (np.repeat(parts[key], 16, axis=1)[:, :70] for key in ("scales", "shifts"))
    weights = (parts["codes"].astype("f4") - 3 - points) * scales
    trial.output(trial.node("floats", "matmul", "y/x", trial.stored("w", weights.T)))
    trial.wanted["y"] = trial.evaluate()["floats"]
    trial.evaluate("--weights-only")


def test_rows_are_independent(user):
    trial = Trial(user)
    add_case(trial, "y", normal(9, 64), shifts="f2")
    trial.inputs[0]["shape"] = ["rows", 64]
    trial.write()
    user.compile("--dim rows=1..40")
    assert json.loads(user("inspect bundle --json"))["independent"] == {"rows": True}
    trial.check_line("run bundle")


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        ({"block": 48}, '"block" must be 16 or a multiple of 32, not 48'),
        ({"block": 0}, '"block" must be 16 or a multiple of 32'),
        ({"zero": 128}, '"zero" must be a code, from -128 to 127, not 128'),
        ({"x": normal(2, 63)}, "inner sizes differ: 63 and 64"),
        ({"x": normal()}, "needs x [..., K]"),
        ({"codes": np.zeros((3, 64), "i4")}, "needs codes that are i8 or u8 [N, K]"),
        ({"codes": np.zeros(64, "i1")}, "needs codes that are i8 or u8 [N, K]"),
        ({"scales": normal(3, 1)}, '"scales" needs the shape [3, 2], for blocks of 32'),
        ({"scales": np.zeros((3, 2), "f8")}, "needs scales that are f32, f16 or bf16"),
        ({"shifts": np.zeros((3, 2), "i4")}, "zero points that are i8 or u8"),
        ({"shifts": normal(2, 3)}, '"shifts" needs the shape [3, 2]'),
    ],
)
def test_a_mistake_is_named(user, change, saying):
    parts = {"x": normal(2, 64), "codes": np.zeros((3, 64), "i1"), "scales": normal(3, 2)} | change
    attributes = {key: parts.pop(key) for key in ("block", "zero") if key in parts}
    trial = Trial(user)
    operands = [trial.given(name, array) for name, array in parts.items()]
    trial.output(trial.node("y", "block_dot", *operands, **attributes))
    trial.write()
    user.refused("compile graph.json -o bundle", saying=[saying])
