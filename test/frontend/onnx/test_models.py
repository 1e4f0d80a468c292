"""What the node tests leave out: files, functions, dimensions, old opsets, seeds and errors."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from driver import bits, detc, evaluate, import_and_run, load, outputs_of
from models import assert_as_onnx_runtime, floats, model_of, refusal, refusal_of


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dense_layer():
    text = """(float[batch, 8] x) => (float[batch, 5] y) {
        sums = Gemm<transB = 1>(x, w, b)
        y = Relu(sums)
    }"""
    return model_of(text, w=floats(5, 8), b=floats(5))


def save_with_external_data(path, location="weights.bin"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(dense_layer(), path, save_as_external_data=True, location=location, size_threshold=0)


def edit_external_data(path, key, value):
    model = onnx.load(path, load_external_data=False)
    next(e for e in model.graph.initializer[0].external_data if e.key == key).value = value
    Path(path).write_bytes(model.SerializeToString())


X = {"x": floats(3, 8)}


# Files


def test_external_data_is_read_and_hashed():
    save_with_external_data("m/model.onnx")
    detc("compile", "m/model.onnx", "-o", "bundle", "--target", "host", "--dim", "batch=1,3")
    assert bits(outputs_of("run", "bundle", X)) == bits(evaluate(dense_layer(), X))
    assert '"weights.bin"' in Path("bundle/manifest.json").read_text()


@pytest.mark.parametrize(
    ("key", "value", "saying"),
    [
        ("location", "../secret.bin", "outside the model's folder"),
        ("location", "{cwd}/secret.bin", "outside the model's folder"),
        ("location", "link.bin", "outside the model's folder"),
        ("location", "absent.bin", "No such file"),
        ("offset", "64", "past the end"),
        ("offset", "-1", "not a count of bytes"),
        ("length", "4", "takes 160 bytes"),
    ],
)
def test_bad_external_data(key, value, saying):
    save_with_external_data("m/model.onnx")
    Path("secret.bin").write_bytes(bytes(1000))
    Path("m/link.bin").symlink_to("../secret.bin")
    edit_external_data("m/model.onnx", key, value.format(cwd=Path.cwd()))
    assert saying in refusal(outputs_of, "eval", "m/model.onnx", X)


def test_a_download_cache_of_links():
    save_with_external_data("blobs/model.onnx")
    Path("snapshot").mkdir()
    for name, blob in [("model.onnx", "1f"), ("weights.bin", "2e")]:
        Path("blobs", name).rename(f"blobs/{blob}")
        Path("snapshot", name).symlink_to(f"../blobs/{blob}")
    assert bits(outputs_of("eval", "snapshot/model.onnx", X)) == bits(evaluate(dense_layer(), X))


@pytest.mark.parametrize("name", ["model.onnx", "weights.bin"])
def test_git_lfs_pointers_are_named(name):
    save_with_external_data("model.onnx")
    Path(name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    message = refusal(outputs_of, "eval", "model.onnx", X)
    assert "Git LFS pointer" in message and name in message


def test_damaged_and_newer_files():
    Path("cut.onnx").write_bytes(dense_layer().SerializeToString()[:100])
    assert "cut short" in refusal(outputs_of, "eval", "cut.onnx", X)
    assert "opset 99" in refusal_of(model_of("(float x) => (float y) { y = Neg(x) }", 99))


# detc import


def test_import_is_readable_and_compiles_to_the_same_code():
    onnx.save(dense_layer(), "model.onnx")
    detc("import", "model.onnx", "-o", "graph.json", "--dim", "batch=3")
    graph = json.loads(Path("graph.json").read_text())
    assert [node["name"] for node in graph["nodes"]] == ["sums/dot", "sums", "y"]
    assert list(load("graph.weights.safetensors")) == ["w"]
    detc("compile", "graph.json", "-o", "a", "--target", "sm_80")
    detc("compile", "model.onnx", "-o", "b", "--target", "sm_80", "--dim", "batch=3")
    for file in Path("a").iterdir():
        if file.name != "manifest.json":
            assert file.read_bytes() == Path("b", file.name).read_bytes()


def test_import_replaces_no_file_of_the_model():
    save_with_external_data("model.onnx", "g.weights.safetensors")
    for output in ["model.onnx", "g.json"]:
        message = refusal(detc, "import", "model.onnx", "-o", output, "--dim", "batch=1")
        assert "would replace a file of the model" in message


def test_constants_keep_their_bits_in_json():
    patterns = {
        "zeros": np.array([-0.0, 0.0, 1e-45, 0.1, np.inf, np.nan, 3.4028235e38], "f4"),
        "payload": np.array([0xFFC00001], "u4").view("f4"),
        "halves": np.array([6e-8, 0.1, 65504], "f2"),
        "doubles": np.array([0.1, 5e-324, 2.0**63, 1e300, -(2.0**53) - 2]),
        "signed": np.array([-(2**63), 2**63 - 1]),
        "unsigned": np.array(2**64 - 1, "u8"),
        "empty": np.zeros((0, 3), "?"),
    }
    model = model_of("() => () {}", **patterns)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in patterns)
    assert bits(import_and_run(model, {})) == bits(patterns)


def test_odd_names_and_ports():
    nodes = [
        helper.make_node("Softplus", ['a "b"\n'], ["y"]),
        helper.make_node("Add", ["y", "__metadata__"], ["y/exp"]),
        helper.make_node("Identity", ["y/exp"], ["données"]),
    ]
    port = lambda name: helper.make_tensor_value_info(name, 1, [20])  # noqa: E731
    inputs = [port('a "b"\n'), port("__metadata__")]
    outputs = [port(name) for name in ['a "b"\n', "y/exp", "données", "données"]]
    weight = numpy_helper.from_array(floats(20), "__metadata__")
    model = helper.make_model(helper.make_graph(nodes, "", inputs, outputs, [weight]))
    x = floats(20, seed=1)
    results = import_and_run(model, {'a "b"\n': x})
    assert bits(results) == bits(evaluate(model, {'a "b"\n': x}))
    assert results['a "b"\n'].tobytes() == x.tobytes()
    np.testing.assert_allclose(results["données"], np.logaddexp(x, 0) + floats(20), atol=1e-6)


# Dimensions


def with_dims(*names):
    model = model_of("(float[n] a, float[n] b) => (float[total] y) { y = Concat<axis = 0>(a, b) }")
    for port, name in zip(model.graph.input, names, strict=True):
        port.type.tensor_type.shape.dim[0].dim_param = name
    return model


@pytest.mark.parametrize(
    ("names", "dims", "total"),
    [
        (("s0", "s0 + 1"), ["s0=3"], 7),
        (("2*(s0 - 1)", "past + s0//2"), ["s0=5", "past=10"], 20),
        (("s0", "s0 + 1"), ["s0=3", "s0 + 1=9"], 12),
        (("", "batch-size"), ["a.0=2", "batch-size=0"], 2),
    ],
)
def test_dimensions(names, dims, total):
    flags = [f"--dim={dim}" for dim in dims]
    assert evaluate(with_dims(*names), {}, "--random-inputs", 1, *flags)["y"].shape == (total,)


def test_missing_and_unknown_dimensions_are_listed():
    message = refusal_of(with_dims("seq", ""))
    assert '"seq", on axis 0 of "a"' in message and '"b.0"' in message and "--dim" in message
    assert 'did you mean "batch"' in refusal_of(dense_layer(), "--dim", "bacth=1")


def test_shape_arithmetic_leaves_no_node():
    text = """(float[b, 6] x) => (float[n] y) <int64 zero = {0}, int64[1] six = {6}> {
        shape = Shape(x)
        rows = Gather(shape, zero)
        count = Mul(rows, six)
        y = Reshape(x, count)
    }"""
    onnx.save(model_of(text), "model.onnx")
    detc("import", "model.onnx", "-o", "g.json", "--dim", "b=4")
    nodes = json.loads(Path("g.json").read_text())["nodes"]
    assert nodes == [{"name": "y", "op": "reshape", "inputs": ["x"], "shape": ["6*b"]}]


# Functions and subgraphs

FUNCTION = '<domain: "local", opset_import: ["": 18, "local": 1]{}>'


def test_function_defaults_references_and_overloads():
    model = model_of(f"""(float[2] x) => (float[2] a, float[2] b, float[2] c) {{
        a = local.Leak(x)
        b = local.Leak<slope = 0.25>(x)
        c = local.Leak:other(x)
    }}
    {FUNCTION.format("")} Leak<slope: float = 0.5>(v) => (w) {{
        w = LeakyRelu<alpha: float = @slope>(v)
    }}
    {FUNCTION.format(', overload: "other"')} Leak(v) => (w) {{ w = Neg(v) }}""")
    outputs = evaluate(model, {"x": np.array([-4, 1], "f4")})
    assert [outputs[name].tolist() for name in "abc"] == [[-2, 1], [-1, 1], [4, -1]]


def test_endless_functions_and_loops_are_refused():
    recursive = f"""(float x) => (float y) {{ y = local.F(x) }}
    {FUNCTION.format("")} F(v) => (w) {{ w = local.F(v) }}"""
    assert "calls itself" in refusal_of(model_of(recursive))
    endless = """(float x) => (float y) {
        y = Loop<body = turn (int64 i, bool go, float v) => (bool go, float v) {}>("", "", x)
    }"""
    assert "more turns than the limit" in refusal_of(model_of(endless))


@pytest.mark.parametrize(("rows", "shape"), [(1, (3,)), (2, (2, 3))])
def test_if_on_a_shape_takes_one_branch(rows, shape):
    text = """(float[n, 3] x) => (float[] y) <int64[1] zero = {0}, int64[1] one = {1}> {
        rows = Shape<end = 1>(x)
        single = Equal(rows, one)
        y = If(single) <then_branch = a () => (float[] t) { t = Squeeze(x, zero) },
                        else_branch = b () => (float[] e) { e = Identity(x) }>
    }"""
    assert evaluate(model_of(text), {"x": floats(rows, 3)})["y"].shape == shape


# Errors


def test_one_message_lists_every_problem():
    text = """(float[4] x, int64[1] n) => (float[] y) {
        a = Abs(n)
        [custom] b = local.Mystery(x)
        [sized] d = Unsqueeze(x, n)
        fine = Neg(b)
        [late] e = Det(fine)
        [after] f = Squeeze(x, a)
        [odd] g = Relu<alpha = 1.0>(x)
        y = Sum(d, e, f, g)
    }"""
    lines = [line for line in refusal_of(model_of(text)).splitlines()[1:] if "hint:" not in line]
    assert [": ".join(line.strip().split(": ")[:2]) for line in lines] == [
        '"custom" (local.Mystery): unsupported op',
        '"sized" (Unsqueeze): data-dependent shape',
        '"late" (Det): unsupported op',
        '"after" (Squeeze): data-dependent shape',
        '"odd" (Relu): unsupported attribute "alpha"',
    ]


def test_a_node_that_no_output_needs_is_only_a_warning():
    text = "(float[2] x) => (float[2] y) { unused = local.Mystery(x) y = Neg(x) }"
    onnx.save(model_of(text), "model.onnx")
    assert "no output needs it" in detc("import", "model.onnx", "-o", "g.json")


def test_positions_past_a_table_are_refused():
    text = """(float[seq] x) => (float[seq] y) <int64 zero = {0}, int64 one = {1}> {
        count = Size(x)
        places = Range(zero, count, one)
        y = Gather(table, places)
    }"""
    assert "index 4 is out of range" in refusal_of(model_of(text, table=floats(4)), "--dim=seq=5")


def test_a_huge_shape_computation_is_refused():
    text = """(float[1] x) => (float[] y) <int64 a = {0}, int64 b = {100000000000}, int64 c = {1}> {
        all = Range(a, b, c)
        sum = ReduceMin(all)
        y = Expand(x, sum)
    }"""
    assert "too much work" in refusal_of(model_of(text))


# Semantics, beside ONNX Runtime's

RESIZE = 'Resize<mode = "{}", coordinate_transformation_mode = "{}", nearest_mode = "floor">'
POOL = "<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1], ceil_mode = 1"
SEQUENCES = "s = SplitToSequence<axis = 1, keepdims = 0>(x) t = SequenceErase(s)"


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (11, "y = Softmax(x)"),
        (12, "y = LogSoftmax<axis = 2>(x)"),
        (11, "y = Hardmax<axis = -2>(x)"),
        (11, "u = Unsqueeze<axes = [0, -1]>(x) y = Squeeze<axes = [0]>(u)"),
        (11, "u, y = Split<axis = 1, split = [1, 3]>(x)"),
        (12, "y = ReduceSum<axes = [1, -1], keepdims = 0>(x)"),
        (17, "y = ReduceMean<axes = [2]>(x)"),
        (9, "y = Slice<starts = [1, -3], ends = [9, -1], axes = [1, 3]>(x)"),
        (10, "y = Clip<min = -0.5>(x)"),
        (10, 'y = Pad<mode = "reflect", pads = [0, 0, 1, 2, 0, 0, 3, 1]>(x)'),
        (10, 'y = Resize<mode = "linear">(x, scales)'),
        (13, f'y = {RESIZE.format("nearest", "asymmetric")}(x, "", scales)'),
        (13, f'y = {RESIZE.format("cubic", "pytorch_half_pixel")}(x, "", scales)'),
        (19, f"y = AveragePool{POOL}, count_include_pad = 1>(x)"),
        (19, f"y = AveragePool{POOL}>(x)"),
        (12, f"m, i = MaxPool{POOL}, storage_order = 1>(x) y = Cast<to = 1>(i)"),
        (11, "y = ConvTranspose<group = 2, strides = [2, 3], pads = [1, 0, 2, 1]>(x, w)"),
        (11, 'y = ConvTranspose<strides = [2, 2], auto_pad = "SAME_LOWER">(x, w)'),
        (11, 'y = Conv<group = 2, strides = [2, 1], auto_pad = "SAME_LOWER">(x, w)'),
        (12, 'y = Einsum<equation = "b...w,bchv,kjll->w...k">(x, x, w)'),
        (17, "y = LayerNormalization<axis = 1>(x, row)"),
        (13, f"{SEQUENCES} y = ConcatFromSequence<axis = -1, new_axis = 1>(t)"),
    ],
)
def test_as_onnx_runtime(opset, nodes):
    weights = {"w": floats(4, 2, 3, 3), "row": floats(7), "scales": np.array([1, 1, 2, 1.5], "f4")}
    used = {name: array for name, array in weights.items() if f" {name})" in nodes}
    model = model_of(f"(float[2, 4, 6, 7] x) => (float[] y) {{ {nodes} }}", opset, **used)
    assert_as_onnx_runtime(model, x=floats(2, 4, 6, 7))


@pytest.mark.parametrize(
    ("op", "gates", "options"),
    [("LSTM", 4, "clip = 0.9"), ("GRU", 3, "linear_before_reset = 1"), ("RNN", 1, "clip = 2.0")],
)
def test_recurrent_ops_on_rows_of_different_lengths(op, gates, options):
    text = f"""(float[5, 3, 2] x, int32[3] lengths) => (float[] y, float[] h) {{
        y, h = {op}<hidden_size = 4, direction = "bidirectional", {options}>(x, w, r, b, lengths)
    }}"""
    weights = {
        "w": floats(2, gates * 4, 2),
        "r": floats(2, gates * 4, 4),
        "b": floats(2, gates * 8),
    }
    lengths = np.array([5, 2, 3], "i4")
    assert_as_onnx_runtime(model_of(text, **weights), x=floats(5, 3, 2), lengths=lengths)


def test_a_scatter_of_expanded_indices_moves_rows_with_the_same_bits():
    text = """(float[4, 3] x, int64[600, 1] ids, int64[600, 3] all, float[600, 3] u)
        => (float[4, 3] rows, float[4, 3] elements) {
        shape = Shape(u)
        expanded = Expand(ids, shape)
        rows = ScatterElements<reduction = "add">(x, expanded, u)
        elements = ScatterElements<reduction = "add">(x, all, u)
    }"""
    ids = np.minimum(np.random.default_rng(0).integers(-4, 12, (600, 1)), 3)
    inputs = {"x": floats(4, 3), "ids": ids, "all": np.tile(ids, 3), "u": floats(600, 3)}
    outputs = import_and_run(model_of(text), inputs)
    assert outputs["rows"].tobytes() == outputs["elements"].tobytes()
    assert_as_onnx_runtime(model_of(text), **inputs)


@pytest.mark.parametrize(("name", "dtype"), [("float", "f4"), ("double", "f8")])
def test_trigonometric_ops_are_within_4_ulp(name, dtype):
    ops = ["Tan", "Atan", "Asin", "Acos", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
    ports = ", ".join(f"{name}[n] {op.lower()}" for op in ops)
    nodes = " ".join(f"{op.lower()} = {op}(x)" for op in ops)
    top = np.finfo(dtype).maxexp - 1
    x = [2 ** np.linspace(-top, top, 2000), np.linspace(0, 3, 3001), np.linspace(3, 720, 3000)]
    x = np.concatenate([*x, 1 - 2.0 ** -np.arange(53), 1 + 2.0 ** -np.arange(53), [np.inf, np.nan]])
    x = np.concatenate([x, -x]).astype(dtype)
    outputs = evaluate(model_of(f"({name}[n] x) => ({ports}) {{ {nodes} }}"), {"x": x})
    for op, actual in outputs.items():
        with np.errstate(all="ignore"):
            exact = getattr(np, op.replace("a", "arc", op[0] == "a"))(x.astype(np.longdouble))
            rounded = exact.astype(dtype)
            close = np.abs(actual - exact) <= 4 * np.spacing(np.abs(rounded))
        assert np.all(close | (actual == rounded) | (np.isnan(actual) & np.isnan(exact))), op
        assert (
            np.array_equal(np.signbit(actual[x == 0]), np.signbit(rounded[x == 0])) or op == "acosh"
        )


@pytest.mark.parametrize("kind", ["bool", "float"])
def test_attention_keeps_its_bits_under_batching_and_padding(kind):
    text = f"""(float[b, 4, t, 8] q, float[b, 2, t, 8] k, {kind}[b, 1, 1, t] mask) => (float[] y) {{
        y = Attention(q, k, k, mask)
    }}"""
    q, k, live = floats(2, 4, 70, 8), floats(2, 2, 70, 8, seed=1), np.arange(70) < 9
    mask = np.tile(
        live if kind == "bool" else np.where(live, 0, -np.inf).astype("f4"), (2, 1, 1, 1)
    )
    model = model_of(text, 23)
    padded = evaluate(model, {"q": q, "k": k, "mask": mask})["y"]
    short = evaluate(model, {"q": q[1:, :, :9], "k": k[1:, :, :9], "mask": mask[1:, ..., :9]})["y"]
    assert padded[1:, :, :9].tobytes() == short.tobytes()


# Random ops


def test_random_ops_draw_from_the_seed_input():
    text = """(float[4000] x) => (float[] u, float[] v, float[] n, float[] b, float[] d, int32[] m)
        <float ratio = {0.25}, bool on = {1}, float[1, 3] logits = {0.0, -1000.0, 1.0986123}> {
        u = RandomUniform<shape = [4000], low = 2.0, high = 4.0>()
        v = RandomUniformLike<low = 2.0, high = 4.0>(x)
        n = RandomNormalLike<mean = 1.0, scale = 3.0>(x)
        b = Bernoulli(x)
        d = Dropout(x, ratio, on)
        m = Multinomial<sample_size = 4000>(logits)
    }"""
    model, x = model_of(text), np.full(4000, 0.75, "f4")
    first = evaluate(model, {"x": x, "seed": np.int64(7)})
    other = evaluate(model, {"x": x, "seed": np.int64(8)})
    assert bits(first) == bits(import_and_run(model, {"x": x, "seed": np.int64(7)}, "sm_80"))
    assert all(not np.array_equal(first[name], other[name]) for name in first)
    assert not np.array_equal(first["u"], first["v"])
    means = {name: float(array.mean()) for name, array in first.items()}
    expected = {"u": 3, "v": 3, "n": 1, "b": 0.75, "d": 0.75, "m": 1.5}
    assert means == pytest.approx(expected, rel=0.1)
    assert first["n"].std() == pytest.approx(3, rel=0.05)
    assert set(first["d"].tolist()) == {0, 1} and set(first["m"].flat) == {0, 2}
    assert '"seed"' in refusal(evaluate, model, {"x": x})
