"""Exports BERT, GPT-2, a Llama and a ResNet, checks each, and prints a table of the results."""

import argparse
import re
import warnings
from pathlib import Path

from cli.flags import add_only, finish
from exporters.check import check
from exporters.export import export, recipes
from workload import BUILD
from workload.detc import Detc, Failure

BITS = {True: "same", False: "DIFFERENT", None: ""}


def run(args: argparse.Namespace) -> int:
    chosen = [each for each in recipes(args.pretrained) if re.search(args.only, each.name)]
    if not chosen:
        raise Failure(f"no export's name matches {args.only}")
    args.output.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # Tracing warns of every size that Python looks at.
    print("| Export | Relative error | A row alone | Padded | Ranges | Imported | Launches |")
    print("|---" * 7 + "|")
    passed = 0
    for recipe in chosen:
        path = args.output / f"{recipe.name}.onnx"
        try:
            if not (args.reuse and path.exists()):
                export(recipe, path)
            result = check(path, Detc(args.detc), side=224 if args.pretrained else 32)
        except Exception as error:
            print(f"| {recipe.name} | FAILED: {str(error)[:1000]!r} |", flush=True)
            continue
        passed += result.passed
        kept = [result.batch_keeps_bits, result.padding_keeps_bits]
        kept += [result.ranges_keep_bits, result.import_keeps_bits]
        bits = " | ".join(BITS[each] for each in kept)
        print(f"| {recipe.name} | {result.error:.1e} | {bits} | {result.launches} |", flush=True)
    print(f"\n{passed} of {len(chosen)} passed")
    return 0 if passed == len(chosen) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser("scripts/check-exporters", description=__doc__)
    add = parser.add_argument
    add_only(parser)
    add("--pretrained", action="store_true", help="real models from the hub, not tiny random ones")
    add("--reuse", action="store_true", help="do not export a model that is in the folder")
    add("--detc", type=Path, default=BUILD / "detc")
    add("-o", "--output", type=Path, default=BUILD / "exports", help="the models' folder")
    finish(run, parser.parse_args())
