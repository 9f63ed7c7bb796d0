"""The one family of errors and warnings that flowscope raises."""


class FlowscopeError(Exception):
    """Bad input or an impossible request. The message is one line and names the cause."""


class ReadError(FlowscopeError):
    """A file is missing, damaged or holds no graph."""


class GraphError(FlowscopeError):
    """A graph contradicts itself, for example by using one name twice."""


class LimitError(FlowscopeError):
    """An input is past one of the documented limits."""


class OptionError(FlowscopeError, ValueError):
    """An argument has a value that means nothing here, such as an unknown node id."""


class WriteError(FlowscopeError):
    """An output file could not be written."""


class FlowscopeWarning(UserWarning):
    """The result is usable, but part of the input was damaged or had to be adjusted."""


def check_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise OptionError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")
