"""An exception for each status of the C library. Its text is the library's message."""


class Error(RuntimeError):
    """The base of opgraph's exceptions."""


class InvalidArgument(Error, ValueError):
    """A name, an array or an option is wrong."""


class InvalidFile(Error):
    """A file is damaged, or is no model."""


class InvalidGraph(Error):
    """A graph breaks an op's schema, or its shapes do not fit."""


class Unsupported(Error, NotImplementedError):
    """It is valid, but beyond what opgraph can do."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class Cancelled(Error):
    """A run was stopped by `RunOptions.terminate`."""


def class_of(status: int) -> type[Exception]:
    classes = (
        InvalidArgument,
        InvalidFile,
        InvalidGraph,
        Unsupported,
        FileError,
        MemoryError,
        Cancelled,
    )
    return dict(enumerate(classes, 1)).get(status, Error)
