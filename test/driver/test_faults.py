"""Kills and full disks, at every step of writing an output."""

import itertools
import os
import signal
import stat
from pathlib import Path

import pytest

from conftest import BUILD

pytest_plugins = ["user"]

# Each makes `out` anew, and differently for another number.
WRITERS = {
    "compile": "compile graph.json --target host -o out --dim rows={}",
    "run": "run bundle --device cpu -o out --random-inputs {}",
    "golden": "golden record bundle --device cpu -o out --random-inputs {}",
}


def fault(kind, at, **more):
    shim = BUILD / "test/driver/libfaults.so"
    return {"LD_PRELOAD": str(shim), "FAULT": kind, "FAULT_AT": str(at)} | more


def output(user):
    return user.files("out") if Path("out").is_dir() else Path("out").read_bytes()


def litter():
    return list(Path().glob("*.detc-*"))


def spoilt_runs(user, writer, kind, **more):
    """Yields the status and the messages of a run spoilt at each step, until one has none left."""
    user.compile()
    user(WRITERS[writer].format(1))
    old = output(user)
    for step in itertools.count(1):
        process = user.start(WRITERS[writer].format(2), env=fault(kind, step, **more))
        _, messages = process.communicate()
        if process.returncode == 0:
            break
        assert output(user) == old
        yield process.returncode, messages
    assert step > 3
    assert output(user) != old
    assert not litter()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_kill_leaves_the_old_output_and_no_pile_of_litter(user, writer):
    for status, _ in spoilt_runs(user, writer, "kill"):
        assert status == -signal.SIGKILL
        assert len(litter()) <= 1


@pytest.mark.parametrize("writer", ["compile", "run"])
def test_a_signal_leaves_the_old_output_and_nothing_else(user, writer):
    for status, _ in spoilt_runs(user, writer, "term"):
        assert status == -signal.SIGTERM
        assert not litter()


@pytest.mark.parametrize(
    ("writer", "more"), [*((name, {}) for name in WRITERS), ("compile", {"FAULT_NO_EXCHANGE": "1"})]
)
def test_a_full_disk_is_named_and_leaves_the_old_output(user, writer, more):
    for status, messages in spoilt_runs(user, writer, "full", **more):
        assert status == 3
        assert "No space left on device" in messages
        assert not litter()


def stopped(user, line, at):
    process = user.start(line, env=fault("stop", at))
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    return process


@pytest.mark.parametrize("writer", ["compile", "run"])
def test_the_work_of_a_live_process_is_not_taken_for_litter(user, writer):
    user.compile()
    slow = stopped(user, WRITERS[writer].format(1), at=2)
    try:
        user(WRITERS[writer].format(2))
        quick = output(user)
        assert len(litter()) == 1
    finally:
        slow.send_signal(signal.SIGCONT)
        slow.communicate()
    assert slow.returncode == 0
    assert output(user) != quick
    assert not litter()


def test_only_names_of_its_own_are_swept(user):
    names = [".detc-notes.tmp", ".detc-1.tmp.old", "detc-1.tmp", "mine/kept"]
    Path("mine").mkdir()
    for name in names:
        Path(name).write_text("mine")
    Path(".detc-1.tmp").symlink_to("mine")
    user.compile()
    assert all(Path(name).read_text() == "mine" for name in names)


def test_files_put_in_a_bundle_during_a_compile_are_kept(user):
    user.compile()
    process = stopped(user, "compile graph.json --target host -o bundle", at=2)
    Path("bundle/notes.txt").write_text("mine")
    process.send_signal(signal.SIGCONT)
    assert '"notes.txt"' in process.communicate()[1]
    assert process.returncode == 2
    assert Path("bundle/notes.txt").exists()


def test_weights_cut_short_during_a_compile_are_a_fault_and_no_crash(user):
    process = stopped(user, "compile graph.json --target host -o bundle", at=1)
    os.truncate("w.safetensors", 0)
    process.send_signal(signal.SIGCONT)
    assert "cut short" in process.communicate()[1]
    assert process.returncode == 3
    assert not litter()
    assert not Path("bundle").exists()


def test_a_replaced_bundle_keeps_its_permissions(user):
    user.compile()
    os.chmod("bundle", 0o750)
    user.compile()
    assert stat.S_IMODE(os.stat("bundle").st_mode) == 0o750


def test_outputs_that_cannot_be_written_are_refused(user):
    user.compile()
    run = "run bundle -i in.safetensors --device cpu -o"
    user.refused(f"{run} bundle", saying=["bundle", "Is a directory"])
    user.refused(f"{run} absent/out", saying=["absent/out", "No such file"])
    user.refused(f"{run} /dev/full", saying=["No space left"], status=3)
    user.refused("compile graph.json -o graph.json/bundle", saying=["Not a directory"])
    with open("/dev/full", "w") as full:
        user("inspect bundle", stdout=full, status=3)
    assert "standard output" in user.messages
