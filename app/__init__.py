"""Draw a machine-learning model's graph as a diagram that is fit to print.

>>> import flowscope as fs
>>> diagram = fs.draw(fs.example("cifar10")).expand("conv1")
>>> diagram.why("gradients")
'it computes gradients'
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .diagram import Diagram, draw
    from .examples import example
    from .graph import FlowscopeError, FlowscopeWarning, Graph
    from .layout import Scene
    from .loading import load
    from .logs import Logs, read_logs
    from .summary import Info, info
    from .viewer import explore

__version__ = "0.1.0"
__all__ = [
    "Diagram",
    "FlowscopeError",
    "FlowscopeWarning",
    "Graph",
    "Info",
    "Logs",
    "Scene",
    "draw",
    "example",
    "explore",
    "info",
    "load",
    "read_logs",
]

# Names load on first use, so that `import flowscope` and `flowscope --help` do not wait for NumPy.
_HOMES = {
    "Diagram": "diagram",
    "FlowscopeError": "graph",
    "FlowscopeWarning": "graph",
    "Graph": "graph",
    "Info": "summary",
    "Logs": "logs",
    "Scene": "layout",
    "draw": "diagram",
    "example": "examples",
    "explore": "viewer",
    "info": "summary",
    "load": "loading",
    "read_logs": "logs",
}
_SUBPACKAGES = ("executor", "graph", "layout", "render")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES:
            return import_module(f".{name}", __name__)
        if name in _HOMES:
            return getattr(import_module(f".{_HOMES[name]}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
