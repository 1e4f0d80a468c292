import re

import pytest

pytest_plugins = ["user"]

COMMANDS = "compile,run,eval,bench,inspect,verify,diff,golden record,golden check"


def test_version(user):
    assert re.fullmatch(r"detc \d+\.\d+\.\d+\n", user("--version"))


@pytest.mark.parametrize("command", ["", *COMMANDS.split(",")])
def test_help_has_examples(user, command):
    assert f"Examples:\n  detc {command}" in user(f"{command} --help")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "detc --help"),
        ("compiel graph.json", '"compiel"'),
        ("golden", "detc golden --help"),
        ("compile graph.json", "--output"),
        ("compile graph.json --ouput b", '"--ouput"'),
        ("compile graph.json -o b --streams 0", "--streams"),
        ("compile graph.json -o b --numerics fast", "portable"),
        ("compile graph.json -o b --dim rows", "NAME=N"),
        ("compile graph.json -o b --dim rows=1,", "whole number"),
        ("compile graph.json -o b --dim rows=-1", '"-1"'),
        ("compile graph.json -o b --variant rows=1,rows=2", "several sizes"),
        ("compile absent.json -o b", "absent.json"),
        ("eval graph.json -o o --random-inputs -1", '"-1"'),
        ("eval graph.json -o o --random-inputs 18446744073709551616", "--random-inputs"),
        ("eval graph.json -o o --random-inputs 1 --dim rows=1,2", "several sizes"),
        ("eval graph.json -o absent/o --random-inputs 1", "absent/o"),
        ("run graph.json -o o", "not a bundle"),
        ("run b -o o --threads 0", "--threads"),
        ("inspect b --json --dot", "excludes"),
        ("diff a b --atol nan", "--atol"),
    ],
)
def test_bad_usage_is_status_2_and_changes_nothing(user, line, cause):
    user.refused(line, saying=[cause])


def test_only_verbose_says_anything_on_success(user):
    line = "eval -i in.safetensors graph.json -o out.safetensors"
    assert user(line) == user.messages == ""
    for verbose in (f"{line} --verbose", f"-v {line}"):
        assert user(verbose) == ""
        assert "evaluated" in user.messages


def test_a_full_disk_is_status_3(user):
    user.refused("eval graph.json --random-inputs 1 -o /dev/full", saying=["space"], status=3)
    with open("/dev/full", "w") as full:
        user("diff w.safetensors w.safetensors", stdout=full, status=3)


@pytest.mark.parametrize("file", ["graph.json", "./w.safetensors"])
def test_no_output_replaces_a_file_of_the_model(user, file):
    saying = [file, "would replace a file of the model"]
    user.refused(f"eval graph.json -i in.safetensors -o {file}", saying=saying)
    user.refused(f"compile graph.json -o bundle --depfile {file}", saying=saying)


@pytest.mark.parametrize("command", ["eval graph.json", "run bundle"])
def test_outputs_under_a_numpy_name_get_a_warning(user, command):
    user.compile()
    user(f"{command} --random-inputs 1 -o out.safetensors")
    assert not user.messages
    user(f"{command} --random-inputs 1 -o out.npy")
    assert "safetensors file despite its name" in user.messages
    assert user.load("out.npy").keys() == user.load().keys()
