"""The cases. Each module has a list `CHECKS`; benchmarks.py has the timed ones."""

from harness.cases import dots, groups, indexing, loops, models, random, reductions, scans, windows

CHECKS = [
    check
    for module in (loops, reductions, groups, dots, indexing, scans, windows, random, models)
    for check in module.CHECKS
]
