"""Ops and their outputs, as a program holds them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from flowscope import graph as model

from ..defaults import Defaults
from ..dtypes import DType, dtype_name
from ..errors import BuildError, DTypeError
from ..specs import Spec
from .shapes import TensorShape, as_dims

if TYPE_CHECKING:
    from ..running.session import Session
    from ..table import Rule
    from .contexts import Construct, Context
    from .graph import Graph

sessions: Defaults[Session] = Defaults()


def get_default_session() -> Session | None:
    """The session of the innermost `with` block, if any."""
    return sessions.top()


def _run(fetch: Any, feed_dict: Mapping[Any, Any] | None, session: Session | None) -> Any:
    session = session or sessions.top()
    if session is None:
        raise BuildError(f"there is no default session to run {fetch.name!r}; pass session= or use `with Session():`")
    return session.run(fetch, feed_dict)


class Operation:
    """One op of a graph under construction."""

    def __init__(
        self, graph: Graph, rule: Rule, inputs: Sequence[Tensor], controls: Sequence[Operation], specs: Sequence[Spec]
    ) -> None:
        self.graph = graph
        self.name, self.type, self.device = rule.op.name, rule.op.type, rule.op.device
        self.inputs = list(inputs)
        self.control_inputs = list(controls)
        self.outputs = [Tensor(self, port, spec) for port, spec in enumerate(specs)]
        self._rule = rule
        self._position = len(graph._operations)
        self._context: Context | None = graph._scopes.context
        self._construct: Construct | None = None  # the cond or loop whose result this is
        self._description: model.Op | None = None  # kept, as a session asks for every op's each time the graph grows

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Session | None = None) -> None:
        """Run this op in the given or the default session."""
        _run(self, feed_dict, session)

    def _described(self) -> model.Op:
        self._description = self._description or self._rule.op._replace(
            inputs=tuple(model.Source(tensor.op.name, tensor.value_index) for tensor in self.inputs),
            controls=tuple(op.name for op in self.control_inputs),
            outputs=tuple(model.TensorSpec(dtype_name(out._spec.dtype), out._spec.shape) for out in self.outputs),
        )
        return self._description

    def __repr__(self) -> str:
        return f"<tf.Operation {self.name!r} type={self.type}>"


def _operator(name: str, reflected: bool = False) -> Callable[..., Tensor]:
    def apply(*operands: Any) -> Tensor:
        from .operators import OPERATORS

        return OPERATORS[name](*(operands[::-1] if reflected else operands))

    return apply


class Operand:
    """What tensors and variables share: a dtype, a shape and Python's operators. `==` is identity, as they are keys."""

    __array_ufunc__ = None  # so that `array * tensor` comes here

    def _tensor(self) -> Tensor:
        """What an op reads when it is given this."""
        raise NotImplementedError

    @property
    def dtype(self) -> DType:
        return DType(self._tensor()._spec.dtype)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._tensor()._spec.shape)

    def get_shape(self) -> TensorShape:
        return self.shape

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("truediv"), _operator("truediv", True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("and"), _operator("and", True)
    __or__, __ror__ = _operator("or"), _operator("or", True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", True)
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __neg__, __abs__, __invert__ = _operator("neg"), _operator("abs"), _operator("invert")
    __getitem__ = _operator("getitem")

    def __iter__(self) -> Iterator[Tensor]:
        shape = self._tensor()._spec.shape
        if not shape or shape[0] is None:
            raise DTypeError(f"cannot iterate over {self!r}, as its length is not known")
        return (self[index] for index in range(shape[0]))

    def __bool__(self) -> NoReturn:
        raise DTypeError(f"{self!r} has no value until it is run, so it is neither true nor false; use tf.cond")


class Tensor(Operand):
    """One output of an op. It has a value only while a session runs."""

    def __init__(self, op: Operation, value_index: int, spec: Spec) -> None:
        self.op, self.value_index, self.graph = op, value_index, op.graph
        self.name = f"{op.name}:{value_index}"
        self._spec = spec

    def _tensor(self) -> Tensor:
        return self

    def set_shape(self, shape: Any) -> None:
        """Declare more of the shape than could be inferred."""
        try:
            self._spec = self._spec.narrowed(as_dims(shape))
        except ValueError as error:
            raise BuildError(f"{self.name!r}: {error}") from None
        self.op._description = None

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Session | None = None) -> Any:
        """Compute this tensor in the given or the default session."""
        return _run(self, feed_dict, session)

    def __repr__(self) -> str:
        return f"<tf.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"
