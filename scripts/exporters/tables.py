"""Runs the chosen checks, and prints a row of a table for each."""

import argparse
from collections.abc import Callable

from workload.detc import Failure

BITS = {True: "same", False: "DIFFERENT", None: ""}

Row = tuple[bool, list[str]]  # Whether it passed, and its cells.


def print_table(
    header: list[str], rows: dict[str, Callable[[], Row]], args: argparse.Namespace
) -> list[bool]:
    """Runs the chosen rows, and says which of them passed."""
    outcomes: list[bool] = []
    for name in filter(args.only.search, rows):
        if not outcomes:
            print(f"| {' | '.join(header)} |\n" + "|---" * len(header) + "|")
        try:
            passed, cells = rows[name]()
        except Exception as error:
            passed, cells = False, [f"FAILED: {str(error)[:1000]!r}"]
        print(f"| {' | '.join([name, *cells])} |", flush=True)
        outcomes.append(passed)
    if outcomes:
        print()
    return outcomes


def conclude(outcomes: list[bool], args: argparse.Namespace) -> int:
    """The exit status."""
    if not outcomes:
        raise Failure(f"no model's name matches {args.only.pattern}")
    print(f"{sum(outcomes)} of {len(outcomes)} passed")
    return 0 if all(outcomes) else 1
