"""The cases of the differential suite. Each generator in this folder's modules yields some."""

import importlib
import inspect
import pkgutil

MODULES = [importlib.import_module(f".{m.name}", __name__) for m in pkgutil.iter_modules(__path__)]
CASES = [
    case
    for module in MODULES
    for _, generator in inspect.getmembers(module, inspect.isgeneratorfunction)
    for case in generator()
]
