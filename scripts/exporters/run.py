"""Exports BERT, GPT-2, a Llama, a ResNet and programs that loop, branch or select, checks each,
and prints tables of the results."""

import argparse
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cli.flags import add_only, finish
from exporters import speech
from exporters.check import TOLERANCE, check, check_feeds
from exporters.export import Recipe, export, recipes
from exporters.programs import Program, programs
from exporters.tables import BITS, Row, conclude, print_table
from workload import BUILD
from workload.detc import Detc

EXPORTS = ["Export", "Relative error", "A row alone", "Padded", "Ranges", "Imported", "Launches"]


def exported(name: str, write: Callable[[Path], None], args: argparse.Namespace) -> Path:
    path: Path = args.output / f"{name}.onnx"
    if not (args.reuse and path.exists()):
        write(path)
    return path


def export_row(recipe: Recipe, args: argparse.Namespace) -> Row:
    path = exported(recipe.name, partial(export, recipe), args)
    result = check(path, Detc(args.detc), side=224 if args.pretrained else 32)
    kept = [result.batch_keeps_bits, result.padding_keeps_bits]
    kept += [result.ranges_keep_bits, result.import_keeps_bits]
    return result.passed, [f"{result.error:.1e}", *(BITS[x] for x in kept), str(result.launches)]


def program_row(program: Program, args: argparse.Namespace) -> Row:
    path = exported(program.name, program.export, args)
    error = check_feeds(path, Detc(args.detc), program.feeds, program.flags)
    return error <= TOLERANCE, [f"{error:.1e}"]


def speech_row(name: str, args: argparse.Namespace) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        return True, [speech.CHECKS[name](Detc(args.detc), Path(folder))]


def run(args: argparse.Namespace) -> int:
    args.output.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # Tracing warns of every size that Python looks at.
    rows: dict[str, Callable[[], Row]]
    rows = {each.name: partial(export_row, each, args) for each in recipes(args.pretrained)}
    outcomes = print_table(EXPORTS, rows, args)
    if args.pretrained:
        rows = {name: partial(speech_row, name, args) for name in speech.CHECKS}
        outcomes += print_table(["Model", "Beside ONNX Runtime"], rows, args)
    else:
        rows = {each.name: partial(program_row, each, args) for each in programs()}
        outcomes += print_table(["Program", "Relative error"], rows, args)
    return conclude(outcomes, args)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/check-exporters", description=__doc__)
    add = parser.add_argument
    add_only(parser)
    add("--pretrained", action="store_true", help="real models from the hub, not tiny random ones")
    add("--reuse", action="store_true", help="do not export a model that is in the folder")
    add("--detc", type=Path, default=BUILD / "detc")
    add("-o", "--output", type=Path, default=BUILD / "exports", help="the models' folder")
    finish(run, parser.parse_args())
