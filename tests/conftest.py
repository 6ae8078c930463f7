"""Lets every test say `import support` and `import opgraph`, whatever pytest's import mode."""

import importlib
import itertools
import os
import sys
from pathlib import Path

import pytest

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the tests expect no GPU: `make gpu-check` is for those
sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("support")
sys.path.insert(0, str(importlib.import_module("support").PYTHON_BUILD))


def pytest_collection_modifyitems(items):
    """OG_CASE_STEP=n keeps every nth case of the tests that have very many."""
    step, kept = int(os.environ.get("OG_CASE_STEP", "1")), []
    for _, group in itertools.groupby(items, lambda item: (item.path, item.originalname)):
        cases = list(group)
        kept += cases[::step] if len(cases) > 20 else cases
    items[:] = kept
