"""The cases. A module may list checks in `CHECKS`, and cases to time on a GPU in `TIMED`.

benchmarks.py has the other timed ones, and ranges.py and control.py the checks with ranges.
"""

import importlib
import pkgutil

from workload.case import Case


def gather(name: str) -> list[Case]:
    modules = sorted(module.name for module in pkgutil.iter_modules(__path__))
    loaded = (importlib.import_module(f"{__name__}.{module}") for module in modules)
    return [case for module in loaded for case in getattr(module, name, [])]


CHECKS, TIMED = gather("CHECKS"), gather("TIMED")
