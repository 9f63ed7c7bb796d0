"""What goes wrong in building and running a graph, under TensorFlow's names. Each is a `FlowscopeError`."""

from __future__ import annotations

from flowscope.graph import FlowscopeError

__all__ = [
    "BuildError",
    "DTypeError",
    "DataLossError",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "NoGradientError",
    "NotFoundError",
    "OpError",
    "SessionError",
    "UnimplementedError",
]


class BuildError(FlowscopeError, ValueError):
    """An op cannot be built as asked, most often because shapes do not fit."""


class DTypeError(FlowscopeError, TypeError, ValueError):
    """A value has the wrong type. TensorFlow raises either built-in error for this, so it is both."""


class NoGradientError(FlowscopeError, LookupError):
    """A gradient would have to pass through an op that has none."""


class SessionError(FlowscopeError, RuntimeError):
    """The session is closed."""


class OpError(FlowscopeError):
    """A run failed."""

    @property
    def message(self) -> str:
        return str(self)


class InvalidArgumentError(OpError, ValueError):
    """A feed is missing or does not fit, or an op cannot work on the values that it was given."""


class FailedPreconditionError(OpError):
    """A variable is used before it is initialised."""


class NotFoundError(OpError, KeyError, ValueError):
    """A name is not in the graph or the checkpoint, or a file is not there."""

    __str__ = OpError.__str__  # KeyError would put the message in quotes


class UnimplementedError(OpError):
    """The run needs an op that the executor does not have."""


class DataLossError(OpError):
    """A checkpoint or a data file is damaged."""
