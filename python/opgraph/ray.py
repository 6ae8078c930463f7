"""Running models in Ray's actors. It needs Ray, which `pip install "opgraph[ray]"` adds."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray

from opgraph import _native, _types
from opgraph._arrays import Array
from opgraph._errors import InvalidArgument
from opgraph._graph import Source
from opgraph._options import SessionOptions
from opgraph._session import InferenceSession
from opgraph._sharing import open_shared

__all__ = ["Predictor"]


def _assigned_cpus() -> int | None:
    """Of the actor or the task that is running, in whole ones; None outside of those."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    if context.worker.mode != ray.WORKER_MODE:
        return None
    return max(1, int(context.get_assigned_resources().get("CPU", 0)))


def _as_input(name: str, column: Any, dtype: np.dtype[Any]) -> Array:
    try:
        array = np.asarray(column)
        if array.dtype == object:  # as Ray gives a column of lists
            array = np.stack(list(array))
        converted = array.astype(dtype, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"column {name!r}: {error}") from None
    if converted is not array and dtype.kind in "iu" and not np.array_equal(converted, array):
        raise InvalidArgument(f"column {name!r} has values that do not fit {dtype}")
    if converted.ndim == 0:
        raise InvalidArgument(f"column {name!r} has no rows")
    return converted


class Predictor:
    """A model as a function of batches, for `Dataset.map_batches` or a deployment of Ray Serve.

    The model is a path, which every node must have, or bytes, or a reference to bytes. In an actor
    it takes a thread for each of that actor's CPUs, unless `options` sets their number, and shares
    its weights with the host's other actors.
    """

    def __init__(
        self,
        model: "Source | ray.ObjectRef[bytes]",
        options: SessionOptions | None = None,
        *,
        outputs: Sequence[str] | None = None,
    ) -> None:
        source: Source = ray.get(model) if isinstance(model, ray.ObjectRef) else model
        options = copy.copy(options or SessionOptions())
        cpus = _assigned_cpus()
        options.intra_op_num_threads = options.intra_op_num_threads or cpus or 0
        self.session = open_shared(source, options) if cpus else InferenceSession(source, options)
        known = [output.name for output in self.session.get_outputs()]
        self._outputs = list(outputs or known)
        if unknown := [name for name in self._outputs if name not in known]:
            raise InvalidArgument(f"the model has no output {unknown[0]!r}; it has {known}")
        ports = _native.ports(self.session._handle, False)
        self._dtypes = {name: _types.dtype_of(dtype) for name, dtype, _, _ in ports}
        lengths = {port.shape[0] if port.shape else None for port in self.session.get_inputs()}
        self._fixed_rows = next((x for x in lengths if isinstance(x, int)), None)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Array]:
        """Returns the outputs, and the columns that are not inputs, with a row for each row."""
        feed = {
            name: _as_input(name, batch[name], dtype)
            for name, dtype in self._dtypes.items()
            if name in batch
        }
        if not feed:
            raise InvalidArgument(f"none of the columns {[*batch]} is one of {[*self._dtypes]}")
        rows = len(next(iter(feed.values())))
        step = self._fixed_rows or rows
        if rows in (0, step):
            results = self._run(feed, rows)
        else:  # the last row fills up the last part
            parts = [
                self._run({name: x.take(part, 0, mode="clip") for name, x in feed.items()}, step)
                for part in (range(first, first + step) for first in range(0, rows, step))
            ]
            results = [np.concatenate(pieces)[:rows] for pieces in zip(*parts, strict=True)]
        others = {name: column for name, column in batch.items() if name not in feed}
        return others | dict(zip(self._outputs, results, strict=True))

    def _run(self, feed: Mapping[str, Array], rows: int) -> list[Array]:
        results = self.session.run(self._outputs, feed)
        for name, result in zip(self._outputs, results, strict=True):
            if not isinstance(result, np.ndarray) or result.shape[:1] != (rows,):
                raise InvalidArgument(
                    f"output {name!r} does not have the batch's {rows} rows; "
                    "`outputs` can leave it out"
                )
        return results
