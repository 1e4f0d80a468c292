"""A refusal has one line for each cause."""

from onnx import TensorProto, helper

from models import model_of, refusal_of


def lines_of(model):
    return [line.strip() for line in refusal_of(model).splitlines()[1:]]


def test_nodes_with_one_cause_share_a_line():
    names = [f"n{i}" for i in range(121)]
    text = f"""(float[4] x, int64[1] s, int64[1] t) => (float[] y) {{
        {" ".join(f"{name} = local.Mystery(x)" for name in names)}
        a = Unsqueeze(x, s)
        b = Det(x)
        also = Abs(s)
        c = Unsqueeze(x, also)
        d = Unsqueeze(x, t)
        y = Sum(a, b, c, d, {", ".join(names)})
    }}"""
    late = "must be known while compiling, and depends on the values of the input"
    assert lines_of(model_of(text)) == [
        '121 nodes (local.Mystery), such as "n0", "n1", "n2": unsupported op',
        f'2 nodes (Unsqueeze), "a", "c": data-dependent shape: "s" {late} "s"',
        "hint: make that input a constant with --fix s=VALUE",
        '"b" (Det): unsupported op',
        f'"d" (Unsqueeze): data-dependent shape: "t" {late} "t"',
        "hint: make that input a constant with --fix t=VALUE",
    ]


def test_causes_that_differ_only_in_a_number_share_a_line():
    bad = [100, -7, *range(5, 23)]
    nodes = [f"i{k} = Constant<value_int={i}>() g{k} = Gather(x, i{k})" for k, i in enumerate(bad)]
    results = ", ".join(f"g{k}" for k in range(len(bad)))
    text = f"(float[4] x) => (float[] y) {{ {' '.join(nodes)} y = Sum({results}) }}"
    assert lines_of(model_of(text)) == [
        '20 nodes (Gather), such as "g0", "g1", "g2": the index 100 is out of range [-4, 4)'
        " (the numbers are those of the first)"
    ]


def test_initializers_with_one_cause_share_a_line():
    model = model_of("() => (float[] y) { y = Sum(a, b) }")
    for name in "ab":
        model.graph.initializer.append(
            helper.make_tensor(name, TensorProto.FLOAT4E2M1, [2], [1, 2])
        )
    assert lines_of(model) == [
        '2 initializers, "a", "b": the element type float4e2m1 is not supported'
    ]
