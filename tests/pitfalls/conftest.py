import pytest

from sketch import Sketch


@pytest.fixture
def s():
    return Sketch()
