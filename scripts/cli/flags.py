"""What the commands' flags and exits have in common."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from peers import peers_on
from workload.detc import Failure


def some_of(names: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(names):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(names)}")
        return text.split(",")

    return parse


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", type=pattern, default="", metavar="PATTERN", help="a regex on cases' names"
    )


def add_peers(parser: argparse.ArgumentParser, device: str) -> None:
    names = peers_on(device)
    parser.add_argument("--peers", type=some_of(names), default=names, help=",".join(names))
    parser.add_argument(
        "--no-peers", dest="peers", action="store_const", const=[], help="time detc alone"
    )


def finish(action: Callable[[argparse.Namespace], int], args: argparse.Namespace) -> NoReturn:
    try:
        sys.exit(action(args))
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        print(f"{Path(sys.argv[0]).name}: error: {error}", file=sys.stderr)
        sys.exit(2)
