"""Lets every test say `import support` and `import opgraph`, whatever pytest's import mode."""

import importlib
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
pytest.register_assert_rewrite("support")
sys.path.insert(0, str(importlib.import_module("support").PYTHON_BUILD))
