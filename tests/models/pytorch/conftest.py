import pytest
import torch


@pytest.fixture(autouse=True)
def _fresh_compiler():
    """With one thread, since OpenMP crawls while other suites have the cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.compiler.reset()
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
