"""The backend of `torch.compile(model, backend="opgraph")`, and its reports."""

from opgraph.torch._backend import backend
from opgraph.torch._report import Leftover, Report, reports

__all__ = ["Leftover", "Report", "backend", "reports"]
