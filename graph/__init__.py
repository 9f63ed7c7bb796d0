"""The graph model that readers produce and the layout draws."""

from .calls import inline
from .edges import EdgeKind, Edges
from .errors import FlowscopeError, FlowscopeWarning, GraphError, LimitError, OptionError, ReadError, WriteError
from .formats import to_graphdef
from .model import Graph, Op, Source
from .roles import Dialect, Role
from .values import AttrRef, DType, FunctionRef, Shape, Tensor, TensorSpec

__all__ = [
    "AttrRef",
    "DType",
    "Dialect",
    "EdgeKind",
    "Edges",
    "FlowscopeError",
    "FlowscopeWarning",
    "FunctionRef",
    "Graph",
    "GraphError",
    "LimitError",
    "Op",
    "OptionError",
    "ReadError",
    "Role",
    "Shape",
    "Source",
    "Tensor",
    "TensorSpec",
    "WriteError",
    "inline",
    "to_graphdef",
]
