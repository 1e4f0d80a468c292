"""Goldens of bundles whose sizes are chosen at run time."""

from small_model import model

pytest_plugins = ["user"]


def sizes(user):
    return {case["name"]: case["dims"] for case in user.read("golden.json")["cases"]}


def test_record_chooses_sizes_unless_they_are_given(user):
    user.compile("--dim rows=0..100000")
    assert "rows=300" in user("golden record bundle --random-inputs 1 --full -o golden.json")
    user("golden record bundle -i in.safetensors --case real -o golden.json")
    user("golden record bundle --random-inputs 1 --dim rows=9 --case nine -o golden.json")
    rows = {"default": 3, "default-low": 0, "default-larger": 300, "real": 2, "nine": 9}
    assert sizes(user) == {name: {"rows": size} for name, size in rows.items()}
    assert user.load("golden.default-larger.outputs.safetensors")["y"].shape == (300, 6)
    user("golden check bundle golden.json")

    graph = model()
    graph["nodes"][1]["inputs"][1] = 2
    user.write("graph.json", graph)
    user.compile("--dim rows=0..100000")
    assert "4 of 5 cases failed" in user("golden check bundle golden.json", status=1)
    user("golden check bundle golden.json --update")
    user("golden check bundle golden.json")


def test_chosen_sizes_meet_the_requirements(user):
    user.write("graph.json", model() | {"requires": [{"holds": "rows % 4 == 0"}]})
    user.compile("--dim rows=1..64")
    user("golden record bundle --random-inputs 1 --range n=0,rows/2 -o golden.json")
    assert sizes(user) == {"default": {"rows": 4}, "default-larger": {"rows": 16}}
    assert user.read("golden.json")["cases"][1]["inputs"]["n"]["range"] == [0, 8]


def test_a_size_that_gives_only_nan_is_left_out(user):
    graph = model()
    graph["nodes"].append({"name": "mean", "op": "mean", "inputs": ["x"]})
    user.write("graph.json", graph | {"outputs": ["mean"]})
    user.compile("--dim rows=0..8")
    user("golden record bundle --random-inputs 1 -o golden.json")
    assert "no case is recorded at rows=0" in user.messages
    assert set(sizes(user)) == {"default", "default-larger"}


def test_static_and_ranged_bundles_share_their_cases(user):
    graph = model()
    del graph["inputs"][1]["range"]
    graph["nodes"].append({"name": "rows of y", "op": "take", "inputs": ["y", "n"]})
    graph["outputs"] = ["rows of y"]
    user.write("graph.json", graph)
    user("compile graph.json -o static --target host --dim rows=5")
    user.compile("--dim rows=1..8")
    for bundle in ["static", "bundle"]:
        user(f"golden record {bundle} --random-inputs 1 --dim rows=5 -o {bundle}.json")
    assert user.read("static.json") == user.read("bundle.json")
    user("golden check bundle static.json")
    user("golden check static bundle.json")

    user.compile("--dim rows=1..4")
    assert "its range is 1..4" in user("golden check bundle static.json", status=1)

    # The case names no dimension "batch", so the types of its inputs tell the size.
    user.compile("--shape x=batch,6 --dim batch=1..8")
    user("golden check bundle static.json")
