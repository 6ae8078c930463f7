import pytest

from formats.view.viewing import Viewer


@pytest.fixture
def view(tmp_path):
    return Viewer(tmp_path)
