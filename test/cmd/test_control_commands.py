"""Loops, branches and sizes that depend on data, in each command."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from conftest import execute
from control_models import choosing, floats, function, halving, node, picking, summing, vector

pytest_plugins = ["user"]

FILES = "-i in.safetensors -o out.safetensors"
BENCH = "bench bundle -i in.safetensors --seconds 0 --per-kernel --json --device cpu"


def kernel_of(results, name):
    (found,) = (each for each in json.loads(results)["kernels"] if name in each["nodes"])
    return found


def test_outputs_have_the_shapes_that_were_found(user):
    user.write("graph.json", picking())
    user.compile("--target sm_80 --dim n=0..6")
    assert not user.messages
    for x in [floats(), floats(-1, -2), floats(3, -1, 4), floats(1, 2, 3, 4, 5, 6)]:
        user.save("in.safetensors", x=x)
        user("eval graph.json -i in.safetensors -o eval.safetensors")
        assert user.load("eval.safetensors")["y"].tolist() == x[x > 0].tolist()
        for device in ("cpu", "cuda"):
            user(f"run bundle {FILES} --repeat 2 --device {device} -v")
            assert Path("out.safetensors").read_bytes() == Path("eval.safetensors").read_bytes()
            assert f'"y" is f32[{sum(x > 0)}], of at most f32[6]' in user.messages
    (found,) = user.read("bundle/manifest.json")["variants"][0]["found"]
    user.refused(f"run bundle {FILES} --dim {found}=6", saying=["which each run finds"])
    user.save("other.safetensors", y=floats(1, 2))
    assert "is f32[6], expected f32[2]" in user("diff out.safetensors other.safetensors", status=1)


def test_memory_follows_the_real_size_and_not_the_bound(user):
    user.write("graph.json", halving())
    user.compile(f"--bound peaks={2**28}")
    user.save("in.safetensors", x=floats(8, 1, 2))
    with user.start(f"run bundle {FILES} --repeat 2 --device cpu") as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    assert user.load()["peaks"].tolist() == [8, 4, 2]
    assert usage.ru_maxrss * 1024 < 2**29


@pytest.mark.parametrize("command", ["run bundle", "eval graph.json --bound peaks=3"])
def test_a_bound_and_the_limit_on_turns_are_errors(user, command):
    user.write("graph.json", halving())
    user.compile("--bound peaks.0=3")
    user.save("in.safetensors", x=floats(8, 1, 2))
    user.refused(f"{command} {FILES} --max-turns 2", saying=['"y"', "2 turns", "--max-turns"])
    user(f"{command} {FILES} --max-turns 3")
    assert user.load()["y"].tolist() == [1, 0.125, 0.25]
    user.save("in.safetensors", x=floats(9, 1, 2))
    user.refused(f"{command} {FILES}", saying=["bound of 3", '--bound "peaks.0='])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", '--bound "peaks.0=N"'),
        ("--bound peaks", "VALUE=N or VALUE.AXIS=N"),
        ("--bound =3", "VALUE=N or VALUE.AXIS=N"),
        ("--bound peaks=0", "from 1 to 2^40"),
        ("--bound peaks=2.5", "from 1 to 2^40"),
        (f"--bound peaks={2**40 + 1}", "from 1 to 2^40"),
        ("--bound peaks=2 --bound peaks=3", "twice"),
        ("--bound peaks=2 --bound peeks=2", '"peeks"'),
    ],
)
def test_bad_bounds_are_refused(user, flags, message):
    user.write("graph.json", halving())
    user.refused(f"compile graph.json -o bundle {flags}", saying=[message])


@pytest.mark.parametrize("turns", ["0", "-1", "1e3", str(2**40 + 1)])
def test_a_bad_limit_is_refused(user, turns):
    user.refused(f"eval graph.json {FILES} --max-turns={turns}", saying=["whole number from 1"])


@pytest.mark.parametrize("name", ["a=b.0", "/it's $HOME `x` !!", 'a"\\b', "line\nbreak's"])
def test_the_hint_can_be_pasted_into_a_shell(user, name):
    graph = halving()
    graph["nodes"][0]["name"][1] = graph["outputs"][1] = name
    user.write("graph.json", graph)
    user.save("in.safetensors", x=floats(8, 1, 2))
    user(f"eval graph.json {FILES}", status=2)
    word = user.messages.split("--bound ")[1].splitlines()[0].replace("=N", "=3")
    user(f"eval graph.json {FILES} --bound", execute("bash", "-c", f"printf %s {word}"))
    assert user.load()[name].tolist() == [8, 4, 2]


def test_a_failure_names_all_drawn_inputs(user):
    graph = halving(factor=1, stack=False)
    graph["inputs"] += [{"name": "ids", "dtype": "i32", "shape": [1]}]
    user.write("graph.json", graph)
    line = "eval graph.json --random-inputs 1 --range x=2,3 --max-turns 5 -o out.safetensors"
    user.refused(line, saying=["5 turns", '--random-inputs drew "ids", "x"'])


def test_an_interrupt_stops_a_loop_without_an_end(user):
    user.write("graph.json", halving(factor=1, stack=False))
    user.compile()
    user.save("in.safetensors", x=floats(8, 1, 2))
    before = user.files()
    for command in ("run bundle --device cpu", "eval graph.json"):
        with user.start(f"{command} {FILES} --max-turns {2**40} -v") as process:
            next(line for line in process.stderr if "variant" in line or "read the" in line)
            process.send_signal(signal.SIGINT)
            assert process.wait() == -signal.SIGINT
    assert user.files() == before


def test_variants_and_ranges_each_find_their_sizes(user):
    graph = choosing()
    names = [f"d{i}" for i in range(8)]
    graph["inputs"].append({"name": "unused", "dtype": "u8", "shape": names})
    user.write("graph.json", graph)
    user.compile("--dim n=2,3 " + " ".join(f"--dim {name}=1..2" for name in names))
    for x, flag in [(floats(1, 2), True), (floats(1, 2, 3), False), (floats(1, 2, 3), True)]:
        user.save("in.safetensors", x=x, flag=np.array(flag), unused=np.zeros([1] * 8, "u1"))
        user(f"run bundle {FILES}")
        assert user.load()["y"].tolist() == ([*x, *x] if flag else list(-x))


def test_what_a_branch_needs_is_checked_only_if_it_is_taken(user):
    graph = choosing()
    graph["functions"]["twice"]["requires"] = [{"holds": "n <= 2", "reason": "it is too long"}]
    user.write("graph.json", graph)
    user.compile("--dim n=1..4")
    assert not user.messages
    user.save("in.safetensors", x=floats(1, 2, 3), flag=np.array(True))
    user.refused(f"run bundle {FILES}", saying=["n=3", "it is too long"])
    user.save("in.safetensors", x=floats(1, 2, 3), flag=np.array(False))
    user(f"run bundle {FILES}")


def test_a_loop_runs_in_place_and_each_timed_run_starts_anew(user):
    user.write("graph.json", halving(stack=False))
    user.compile("--target sm_80 --alias y=x")
    user.save("in.safetensors", x=floats(32, 1, 2))
    for device in ("cpu", "cuda"):
        user(f"run bundle {FILES} --repeat 2 --device {device}")
        assert user.load()["y"].tolist() == [1, 1 / 32, 1 / 16]
    assert kernel_of(user(BENCH), "y/half")["launches"] == 5
    user.refused(f"{BENCH} --max-turns 4", saying=["4 turns"])


def test_a_found_shape_has_no_alias_of_another_size(user):
    user.write("graph.json", picking())
    user.compile("--alias y=x")
    user.save("in.safetensors", x=floats(1, 2, 3, 4))
    user(f"run bundle {FILES}")
    user.save("in.safetensors", x=floats(1, 2, -3, 4))
    user.refused(f"run bundle {FILES}", saying=['its alias "x"'])


def test_bench_leaves_out_what_did_not_run(user):
    user.write("graph.json", choosing())
    user.compile()
    user.save("in.safetensors", x=floats(1, 2), flag=np.array(False))
    nodes = {name for each in json.loads(user(BENCH))["kernels"] for name in each["nodes"]}
    assert "y/else/minus" in nodes
    assert "y/then/both" not in nodes


def test_bench_counts_the_work_of_every_turn(user):
    def square(count):
        body = function(["m"], ["product"], node("product", "matmul", "m", "m"))
        return {
            "inputs": [{"name": "m", "dtype": "f32", "shape": [8, 8]}, vector("count")],
            "functions": {"square": body},
            "nodes": [node("y", "scan", "m", body="square", carried=1, length=count)],
            "outputs": ["y"],
        }

    user.write("graph.json", square("n"))
    user.compile("--dim n=0..50")
    flops = []
    for turns in (1, 30):
        user.save("in.safetensors", m=np.eye(8, dtype="f4"), count=np.zeros(turns, "f4"))
        kernel = kernel_of(user(BENCH), "y/product")
        assert kernel["launches"] == turns
        flops.append(kernel["flops"])
    assert flops[0] >= 2 * 8**3
    assert flops[1] == 30 * flops[0]


def test_bench_does_not_guess_what_data_decides_in_each_turn(user):
    graph = summing()
    graph["functions"] |= {
        "add": function(
            ["state", "row"],
            ["next"],
            node("is_up", "gt", "row", 0),
            node("next", "if", "is_up", "state", then="up", **{"else": "same"}),
        ),
        "up": function(["state"], ["more"], node("more", "exp", "state")),
        "same": function(["state"], ["state"]),
    }
    user.write("graph.json", graph)
    user.compile("--dim n=1..9")
    user.save("in.safetensors", x=floats(1, -1, 1, -1), start=np.array(0, "f4"))
    results = user(BENCH)
    assert kernel_of(results, "y/is_up")["launches"] == 4
    more = kernel_of(results, "y/next/then/more")
    assert (more["launches"], more["flops"]) == (None, 0)
