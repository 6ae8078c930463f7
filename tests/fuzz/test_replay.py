"""What the fuzzers have found, and seeded damage to their seeds: no crash, no leak and no hang.

OG_DAMAGED_MODELS sets how many are damaged, and OG_FIRST_SEED which.
"""

import os
import random
import subprocess
from pathlib import Path

import pytest

from fuzz.damage import damaged
from fuzz.seeds import seeds, write
from support import OPGRAPH

FIRST = int(os.environ.get("OG_FIRST_SEED", "0"))
COUNT = int(os.environ.get("OG_DAMAGED_MODELS", "2000"))
SHARES = {"onnx": 0.4, "og": 0.15, "json": 0.15, "onednn": 0.15, "hipdnn": 0.15, "npy": 0.1}
BATCH = 1000


def replay(paths):
    """How many of the files were run to the end."""
    command = [OPGRAPH.parent / "tests" / "replay", *paths]
    process = subprocess.run(command, capture_output=True, text=True, errors="replace")
    lines = process.stdout.splitlines()
    assert process.returncode == 0, f"{lines[-1:]}: {process.stderr}"
    assert len(lines) == len(paths) > 0
    return sum(not line.endswith(" 0") for line in lines)


def test_findings():
    replay(sorted(Path(__file__).with_name("findings").iterdir()))


@pytest.mark.parametrize("format", SHARES)
def test_damaged_files(format, tmp_path):
    rng, count = random.Random(FIRST), int(COUNT * SHARES[format])
    contents = [damaged(rng.choice(seeds(format)), format, rng) for _ in range(count)]
    paths = write(tmp_path, contents)
    finished = sum(replay(paths[first : first + BATCH]) for first in range(0, count, BATCH))
    assert 0.02 * count < finished < 0.9 * count, "the damage must be neither fatal nor idle"
