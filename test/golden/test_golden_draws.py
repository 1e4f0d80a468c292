"""The ranges that a new case draws its random inputs from."""

import numpy as np
import onnx
import pytest

pytest_plugins = ["user"]

RECORD = "golden record bundle --random-inputs 1 -o golden.json"
CHECK = "golden check bundle golden.json"


def compile_model(user, body, flags="", rows=1000):
    """Of the inputs `i`, `m` and `x`, and the table `t`."""
    net = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "net (int64[2, 16] i, int64[2, 16] m, float[32] x) => (float[] y)"
        "<int64 one = {1}, int64 two = {2}, int64 n = {1000}, float[2] hot = {0, 1}>"
        f"{{ {body} }}"
    )
    table = np.arange(2 * rows, dtype="f4").reshape(rows, 2)
    net.graph.initializer.append(onnx.numpy_helper.from_array(table, "t"))
    onnx.save(net, "net.onnx")
    user(f"compile net.onnx -o bundle --target host {flags}")


def ranges(user):
    inputs = user.read("golden.json")["cases"][0]["inputs"]
    return {name: entry["range"] for name, entry in inputs.items() if "range" in entry}


@pytest.mark.parametrize(
    ("body", "high"),
    [
        ("j = Mul(i, m) y = Gather(t, j)", 1000),
        ("j = Mul(m, i) y = Gather(t, j)", 1000),
        ("j = Mod(i, n) y = Gather(t, j)", 1000),
        ("j = Sub(i, one) y = Gather(t, j)", 1001),
        ("j = OneHot(i, n, hot) y = MatMul(j, t)", 1000),
        ("f = Cast<to=1>(i) j = Cast<to=6>(f) y = Gather(t, j)", 1000),
        ("a = Gather(t, i) j = Mul(i, two) b = Gather(t, j) y = Add(a, b)", 500),
    ],
)
def test_a_computed_index_reaches_its_table(user, body, high):
    compile_model(user, body)
    user(RECORD)
    assert ranges(user) == {"i": [0, high]}


def test_only_the_index_that_fails_a_check_is_narrowed(user):
    body = "a = Gather(t, i) j = CumSum(i, one) b = Gather(t, j) c = Gather(t, m) y = Sum(a, b, c)"
    compile_model(user, body)
    user(RECORD)
    high = ranges(user)["i"][1]
    assert 1000 // 16 <= high <= 250
    assert ranges(user)["m"] == [0, 1000]
    assert f'"i" is drawn from [0, {high}), because [0, 1000) fails a check' in user.messages
    assert "changed" not in user(CHECK)


def test_a_draw_that_fails_a_check_is_blamed(user):
    hint = ['--random-inputs drew "i"', "--range"]
    compile_model(
        user, "j = CumSum(i, one) a = Gather(t, i) b = Gather(t, j) y = Add(a, b)", rows=2
    )
    for line in ("run bundle -o out", "eval net.onnx -o out", "bench bundle"):
        user.refused(f"{line} --random-inputs 1", saying=hint)
    user.refused(RECORD, saying=hint)
    user(f"{RECORD} --range i=0,1")

    ids = np.full((2, 16), 5)
    user.save("in.safetensors", i=ids, m=ids, x=np.zeros(32, "f4"))
    user.refused("run bundle -i in.safetensors -o out", saying=["outside its range"])
    assert "--range" not in user.messages


def test_a_given_range_is_drawn_from_and_stored(user):
    compile_model(user, "y = Gather(t, i)", "--range m=0,10 --output i --output m --output x")
    user(f"{RECORD} --range i=-5,-2 --range x=0.1,0.3 --range m=3,4 --full")
    given = {"i": [-5, -2], "m": [3, 4], "x": [0.1, 0.3]}
    assert ranges(user) == given
    drawn = user.load("golden.default.outputs.safetensors")
    assert set(drawn["i"].flat) == {-5, -4, -3}
    assert 0.1 <= drawn["x"].min() < drawn["x"].max() < 0.3
    assert "changed" not in user(f"{CHECK} --update")
    assert ranges(user) == given

    np.save("i.npy", np.zeros((2, 16), "i8"))
    for flags, cause in {
        "m=5,11": "not within its declared range [0, 10)",
        "i=3,3": "is empty",
        "i=0,2.5": "whole numbers",
        "i=0,seq": 'no dimension "seq"',
        "z=0,2": 'no input "z"',
        "i=0,2 -i i=i.npy": "a file gives that input",
    }.items():
        user.refused(f"{RECORD} --range {flags}", saying=[cause])
