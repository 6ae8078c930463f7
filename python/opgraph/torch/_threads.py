"""The threads that opgraph's kernels run on."""

import torch

from opgraph._session import _context


def context() -> int | None:
    """Dynamo compiles anew if the number of threads changes."""
    return _context(torch.get_num_threads())
