"""opgraph's kernels run on PyTorch's threads. Those of a second pool would spin in their way."""

import ctypes
import functools

import torch

from opgraph import _native
from opgraph._session import _context

# GCC's, LLVM's and Intel's OpenMP runtimes all have these.
_ENTRIES = "GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads"


@functools.cache
def _context_of(threads: int) -> int | None:
    if not torch.backends.openmp.is_available():  # type: ignore[no-untyped-call]
        return _context(threads)
    library = ctypes.CDLL(torch._C.__file__)  # a look-up goes on to the libraries that it needs
    addresses = (ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in _ENTRIES)
    return _native.create_openmp_context(threads, *addresses)


def context() -> int | None:
    """Dynamo compiles anew if the number of threads changes."""
    return _context_of(torch.get_num_threads())
