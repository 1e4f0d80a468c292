"""A golden notices a damaged table, through its inputs or else through the weights' hashes."""

import hashlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

pytest_plugins = ["user"]

RECORD = "golden record bundle --random-inputs 1 -o golden.json"
CHECK = "golden check bundle golden.json"
UNNOTICED = "weights have changed, and the outputs of no"
TABLE = np.arange(1, 201, dtype="f4").reshape(100, 2)


def compile_lookup(user, table=TABLE, name="table", file="w.safetensors", unused=TABLE, **declared):
    user.save(file, **{name: table, "unused": unused})
    graph = {
        "inputs": [{"name": "ids", "dtype": "i64", "shape": [8], **declared}],
        "constants": [{"name": each, "file": file} for each in (name, "unused")],
        "nodes": [{"name": "y", "op": "take", "inputs": [name, "ids"], "axis": 0}],
        "outputs": ["y"],
    }
    user.write("graph.json", graph)
    user.compile()


def compile_onnx_lookup(user, table):
    net = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "net (int64[8] ids) => (float[8, 2] y) { y = Gather(table, ids) }"
    )
    net.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(net, "net.onnx")
    user("compile net.onnx -o bundle --target host")


def with_rows_zeroed(rows):
    table = TABLE.copy()
    table[rows] = 0
    return table


def record_row(user, row, case):
    user.save(f"{case}.safetensors", ids=np.full(8, row))
    user(f"{RECORD} -i {case}.safetensors --case {case}")


def recorded_ids(user):
    return user.read("golden.json")["cases"][0]["inputs"]["ids"]


def test_indices_are_drawn_from_the_whole_table(user):
    compile_lookup(user, range=[0, 100])
    user(RECORD)
    declared = recorded_ids(user)
    assert "range" not in declared
    compile_lookup(user)
    user(RECORD)
    assert recorded_ids(user) == declared | {"range": [0, 100]}
    user("run bundle --random-inputs 1 -o out.safetensors")
    assert user.load()["y"].max() == TABLE[1, 1]

    compile_lookup(user, with_rows_zeroed(slice(2, None)))
    assert 'output "y"' in user(CHECK, status=1)

    compile_lookup(user, np.tile(TABLE, (3, 1)))
    assert "the inputs" not in user(f"{CHECK} --update")
    assert "only 100 of the 300 rows" in user.messages
    assert recorded_ids(user) == declared | {"range": [0, 100]}


def test_a_case_without_ranges_or_hashes_is_judged_as_it_was(user):
    compile_lookup(user, range=[0, 2])
    user(RECORD)
    golden = user.read("golden.json")
    del golden["weights"], golden["cases"][0]["weights"]
    user.write("golden.json", golden)
    compile_lookup(user, with_rows_zeroed(slice(2, None)))
    user(CHECK)
    user(f"{CHECK} --update")
    assert "only 2 of the 100 rows" in user.messages
    assert recorded_ids(user) == golden["cases"][0]["inputs"]["ids"]
    compile_lookup(user)
    assert UNNOTICED in user(CHECK, status=1)


def test_a_mask_that_hides_nearly_all_gets_a_warning(user):
    mask = {"name": "mask", "dtype": "i64", "shape": [1, 3]}
    user.write("graph.json", {"inputs": [mask], "outputs": ["mask"]})
    user.compile()
    seen = set()
    for seed in range(6):
        user(f"golden record bundle --random-inputs {seed} --full -o golden.json")
        hidden = user.load("golden.default.outputs.safetensors")["mask"].sum() < 2
        assert ("if it is a mask" in user.messages) == hidden
        seen.add(hidden)
    assert len(seen) == 2


@pytest.mark.parametrize("name", ["table", "renamed"])
def test_a_change_that_no_case_notices_fails_until_it_is_accepted(user, name):
    compile_lookup(user)
    record_row(user, 0, "first")
    compile_lookup(user, with_rows_zeroed(50), name)
    results = user(f"{CHECK} --junit report.xml --markdown report.md", status=1)
    junit = ElementTree.parse("report.xml").find(".//failure").text
    for text in (results, junit, Path("report.md").read_text()):
        assert UNNOTICED in text
        assert f'in the tensor "{name}"' in text
    user(f"{CHECK} --update")
    assert "changed" not in user(CHECK)


def test_a_table_that_is_renamed_and_cut_is_noticed(user):
    compile_lookup(user)
    record_row(user, 0, "first")
    compile_lookup(user, TABLE[:2], "renamed")
    assert 'in the tensor "renamed"' in user(CHECK, status=1)


def test_weights_that_are_only_added_or_only_dropped_pass(user):
    def compile_with(*factors):
        compile_lookup(user)
        graph = user.read("graph.json")
        for name in factors:
            graph["constants"].append({"name": name, "dtype": "f32", "shape": [2], "value": [1, 1]})
            graph["nodes"][0]["inputs"][0] = "scaled"
            graph["nodes"].append({"name": "scaled", "op": "mul", "inputs": ["table", name]})
        user.write("graph.json", graph)
        user.compile()

    compile_with()
    user(RECORD)
    compile_with("ones")
    assert "in the tensor" not in user(f"{CHECK} --update")
    compile_with()
    assert "in the tensor" not in user(CHECK)


def test_only_the_values_of_used_weights_count(user):
    compile_onnx_lookup(user, TABLE)
    user(RECORD)
    user("import net.onnx -o net.json")
    user("compile net.json -o bundle --target host")
    assert "in the tensor" not in user(CHECK)
    compile_lookup(user, name="renamed", file="shard.safetensors", unused=TABLE + 1)
    assert "in the tensor" not in user(CHECK)


def test_a_bundle_without_hashes_fails_nothing_and_erases_none(user):
    compile_lookup(user)
    user(RECORD)
    golden = user.read("golden.json")
    manifest = Path("bundle/manifest.json")
    first, _, rest = manifest.read_text().replace('"weights":', '"later":').split("\n", 2)
    digest = hashlib.sha256(f"{first}\n{rest}".encode()).hexdigest()
    manifest.write_text(f'{first}\n  "sha256": "{digest}",\n{rest}')
    user(CHECK)
    user(f"{CHECK} --update")
    assert user.read("golden.json") == golden
    user(RECORD)
    assert "weights" not in user.read("golden.json")


def test_each_case_has_the_weights_that_it_was_recorded_with(user):
    def tables():
        golden = user.read("golden.json")
        return len(golden["weights"]), [case["weights"] for case in golden["cases"]]

    compile_lookup(user)
    record_row(user, 0, "blind")
    record_row(user, 50, "sees")
    assert tables() == (1, [0, 0])
    compile_lookup(user, with_rows_zeroed(50))
    results = user(CHECK, status=1)
    assert 'ok    "blind"' in results
    assert UNNOTICED not in results
    assert f"{UNNOTICED} checked case" in user(f"{CHECK} --case blind", status=1)

    record_row(user, 50, "sees")
    assert tables() == (2, [0, 1])
    user(f"{CHECK} --case sees")
    assert 'FAIL  "blind"' in user(CHECK, status=1)
    user(f"{CHECK} --update --case blind")
    assert tables() == (1, [0, 0])
    user(CHECK)


def test_the_list_of_changed_tensors_is_bounded(user):
    names = [f"w{i:02}" for i in range(20)]
    constants = [{"name": name, "file": "w.safetensors"} for name in names]
    user.write("graph.json", {"constants": constants, "outputs": names})
    for step, line in enumerate((RECORD, f"{CHECK} --update")):
        user.save("w.safetensors", **dict.fromkeys(names, TABLE + step))
        user.compile()
        results = user(line)
    assert '"w10", "w11" and 8 more' in results


def test_an_index_out_of_range_fails_only_its_case(user):
    compile_onnx_lookup(user, TABLE)
    record_row(user, 99, "far")
    record_row(user, 0, "near")
    user.save("far.safetensors", ids=np.full(8, 100))
    results = user(CHECK, status=1)
    assert 'FAIL  "far"\n      cannot run: ' in results
    assert 'ok    "near"' in results
    assert "not updated" in user(f"{CHECK} --update", status=1)
