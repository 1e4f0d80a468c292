import contextlib
import os
import pty
import termios

pytest_plugins = ["user"]

COMPILE = "compile graph.json -o bundle --target host --dim rows=1,2"


def on_terminal(user, line, columns=80, status=0):
    """All that detc writes to a terminal that is its standard error."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    process = user.start(line, stderr=theirs)
    os.close(theirs)
    written = b""
    with contextlib.suppress(OSError):  # The end of a terminal's output is an error.
        while part := os.read(ours, 4096):
            written += part
    os.close(ours)
    assert process.communicate()[0] == ""
    assert process.returncode == status
    return written.decode()


def screen(written):
    """The lines that are left to see."""
    lines = []
    for text in written.split("\n"):
        line = ""
        for part in text.split("\r"):
            line = part + line[len(part) :]
        lines.append(line.rstrip())
    return [line for line in lines if line]


def test_a_terminal_shows_each_step_and_is_left_clean(user):
    written = on_terminal(user, COMPILE)
    steps = ["reading the graph: 0%", "optimising: 0%", "constants: ", "code", "saving the bundle"]
    places = [written.index(step) for step in steps]
    assert places == sorted(places)
    assert screen(written) == []


def test_a_narrow_terminal_gets_no_line_that_wraps(user):
    assert max(map(len, on_terminal(user, COMPILE, columns=12).split("\r"))) == 11


def test_messages_stand_on_lines_of_their_own(user):
    assert [line.split()[0] for line in screen(on_terminal(user, f"{COMPILE} -v"))] == [
        "read",
        "examined",
        "compiled:",
        "wrote",
    ]
    (message,) = screen(on_terminal(user, f"{COMPILE} --target z80", status=2))
    assert message.startswith('error: unknown target "z80"')


def test_a_pipe_gets_nothing(user):
    assert user(COMPILE) == user.messages == ""
