"""Sessions whose packed weights are mapped from one file by all the processes of a host."""

import contextlib
import fcntl
import hashlib
import os
import stat
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

from opgraph import _native
from opgraph._errors import FileError, InvalidArgument, InvalidGraph, Unsupported
from opgraph._graph import Source
from opgraph._options import SessionOptions
from opgraph._session import InferenceSession, _private_graph


def _private_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"opgraph-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise FileError(f"{folder} is not a folder that only this user may write to")
    return folder


def _name_of(model: Source, options: SessionOptions) -> str:
    """A path goes by its file's identity, which every change to that file changes."""
    digest = hashlib.sha256(repr((_native.VERSION, options._lengths)).encode())
    if isinstance(model, bytes | bytearray | memoryview):
        digest.update(model)
    else:
        try:
            found = Path(model).stat()
        except OSError as error:
            raise FileError(f"{model}: cannot open: {error.strerror}") from None
        place = Path(model).parent.resolve()  # of its external data
        digest.update(repr((place, found.st_dev, found.st_ino, found.st_ctime_ns)).encode())
    return f"{digest.hexdigest()}.og"


@contextlib.contextmanager
def _swept(folder: Path) -> Iterator[None]:
    """Holds the folder for this process alone, having removed the files that none uses.

    A user holds a shared lock on its file, which the system drops even if it is killed.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        for path in folder.iterdir():
            with contextlib.suppress(BlockingIOError), path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
        yield
    finally:
        os.close(descriptor)


def _write(model: Source, options: SessionOptions, path: Path) -> None:
    graph = _private_graph(model, options)
    try:
        graph.save(path, prepack=True)
    except (InvalidArgument, InvalidGraph, Unsupported):  # it does not take the usual lengths
        graph.save(path)


def open_shared(model: Source, options: SessionOptions) -> InferenceSession:
    folder = _private_folder()
    path = folder / _name_of(model, options)
    with _swept(folder):
        if not path.exists():
            _write(model, options, path)
        claim = path.open("rb")
        fcntl.flock(claim, fcntl.LOCK_SH)
    session = InferenceSession(path, options)
    weakref.finalize(session, claim.close)
    return session
