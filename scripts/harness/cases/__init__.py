"""The cases. Each module has a list `CHECKS`; benchmarks.py has the timed ones."""

from harness.cases import dots, groups, indexing, loops, models, reductions, scans, windows

CHECKS = [
    check
    for module in (loops, reductions, groups, dots, indexing, scans, windows, models)
    for check in module.CHECKS
]
