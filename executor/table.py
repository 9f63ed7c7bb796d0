"""The op table. A `Rule` holds all that the executor knows of one op type: shapes, computation and gradient."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, IntEnum, auto
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from flowscope import graph as model

from .cells import Cell, Use
from .dtypes import numpy_dtype
from .errors import NoGradientError
from .specs import ABSENT, LONGEST_SHAPE, Spec

if TYPE_CHECKING:
    from .running.planner import Site

Array = Any
"""An array of the array module in use, or one of its scalars."""
ArrayModule = Any
"""NumPy, or a module like it such as CuPy. Rules call it `xp`."""

REAL, NUMBER, INEXACT = "iuf", "iufc", "fc"
"""Values for `Rule.kinds`."""

R = TypeVar("R", bound=type["Rule"])


class Marker(Enum):
    """What stands in for a value. Each is still itself in another process."""

    DEAD = auto()
    UNKNOWN = auto()


DEAD: Any = Marker.DEAD
"""The value of a tensor on a branch that was not taken."""


class Effect(IntEnum):
    """How freely an op may be moved, shared or left out."""

    PURE = 0
    READS = 1  # a variable
    STATEFUL = 2  # draws random numbers, fills a container, checks or prints
    WRITES = 3  # a variable


class Rule:
    """One op of a graph, ready to be inferred, computed or differentiated.

    A subclass's annotated fields are the op's attributes, with their defaults. Strings arrive as `str`, types as
    NumPy dtypes and shapes as tuples. `infer` and `compute` raise `ValueError` on bad operands; callers name the op.
    """

    takes: ClassVar[str] = "x:T"
    """Each operand's name, and its dtype or the attribute that holds it. `T*` is a list of one dtype, `T+` of any."""
    gives = ""
    """The outputs' names, where `infer` and `compute` return a sequence."""
    kinds: ClassVar[str] = ""
    """NumPy's letters for the dtypes that `T` may be, if not all."""
    effect = Effect.PURE
    elementwise = False
    """Each output element depends only on the broadcast operands' elements at the same place."""
    idle = False
    """The output is the first operand."""
    idle_if_same_shape = False
    """Likewise, whenever their shapes are equal."""
    moves: ClassVar[slice | None] = None
    """The operands whose elements are only rearranged, so that partly known shapes can pass through."""
    cells: ClassVar[int] = 0
    """How many leading operands arrive as a `Cell`."""
    use: ClassVar[Use] = Use.NEEDS
    gives_cell = False
    """The output is a reference: the `Cell`, which is read when a consumer runs."""
    forwards = False
    """If the first operand is a reference, it passes through unread."""
    survives = False
    """The op runs even where what it waits for is `DEAD`."""
    reads_outer: Sequence[model.Source] = ()
    """What the op's subgraphs read from around it. These follow the operands."""

    def __init__(self, op: model.Op) -> None:
        self.op = op
        self.count = len(self.gives.split()) or 1
        kind: Any = type(self)
        self.settings = {name: _decoded(op.attrs[name]) for name in _fields(kind) if name in op.attrs}
        vars(self).update(self.settings)
        for name in _fields(kind):
            if not hasattr(self, name):
                raise ValueError(f"the attribute {name!r} is missing")

    def prepare(self, site: Site, *specs: Any, **unused: Any) -> None:
        """Take what is needed from the session, before a plan calls `infer`."""

    def infer(self, *specs: Any, **unused: Any) -> Any:
        """The output's `Spec`, from those of the operands."""
        return [Spec()] * self.count if self.gives else Spec()

    def compute(self, *xp_and_arrays: Any, **unused: Any) -> Any:
        """The output, from the array module and the operands. It must not change them."""
        raise NotImplementedError

    def gradient(self, *op_and_upstream: Any, **unused: Any) -> Any:
        """Build the operands' gradients from each output's. Return them as a list, in which trailing None may lack."""
        raise NoGradientError(f"{self.op.name!r} ({self.op.type}) has no gradient")

    def cost(self, operands: Sequence[Spec], outputs: Sequence[Spec]) -> float:
        """Roughly how many nanoseconds `compute` takes."""
        return sum(spec.size or 0 for spec in (*operands, *outputs)) / 4

    def uses(self, specs: Sequence[Spec]) -> Iterable[tuple[Cell, Use]]:
        """The variables that the op touches, in order."""
        return [(spec.cell, self.use) for spec in specs[: self.cells] if spec.cell]

    def port(self, source: model.Source) -> int:
        """The flat position of an output that a function body names."""
        names = self.gives.split()
        return source.port + (names.index(source.argument) if source.argument in names else 0)


class Flat(Rule):
    """An op whose output does not change with small changes of its operands."""

    def gradient(self, *op_and_upstream: Any, **unused: Any) -> Any:
        return []


TENSORFLOW: dict[str, type[Rule]] = {}
ONNX: dict[str, type[Rule]] = {}


def register(*types: str, table: dict[str, type[Rule]] = TENSORFLOW) -> Callable[[R], R]:
    def add(rule: R) -> R:
        table.update(dict.fromkeys(types, rule))
        return rule

    return add


@cache
def tensorflow_rules() -> Mapping[str, type[Rule]]:
    import_module(".ops", __package__)
    return TENSORFLOW


@cache
def _fields(rule: type) -> tuple[str, ...]:
    own = (inspect.get_annotations(base) for base in rule.__mro__ if base is not Rule)
    return tuple({name: None for fields in own for name, kind in fields.items() if "ClassVar" not in str(kind)})


def _decoded(value: Any) -> Any:
    match value:
        case bytes():
            return value.decode(errors="backslashreplace")
        case model.DType():
            return numpy_dtype(value.name)
        case model.Shape():
            return value.dims
        case tuple() | list():
            return tuple(map(_decoded, value))
    return value


def deduce(rule: Rule, specs: Sequence[Spec]) -> list[Spec]:
    """Infer the outputs, with the values of those that may be shapes."""
    inferred = rule.infer(*specs)
    outputs: list[Spec] = list(inferred) if rule.gives else [inferred]
    if rule.effect or rule.survives or not specs or not outputs or not all(map(_may_be_shape, outputs)):
        return outputs
    if all(spec is ABSENT or (spec.value is not None and spec.value.size <= LONGEST_SHAPE) for spec in specs):
        operands = [spec.value for spec in specs]
    elif rule.moves and any(spec.entries and any(spec.entries) for spec in specs[rule.moves]):
        operands = [spec.value for spec in specs]
        operands[rule.moves] = map(_as_objects, specs[rule.moves])
        if any(operand is None and spec is not ABSENT for operand, spec in zip(operands, specs, strict=True)):
            return outputs
    else:
        return outputs
    try:
        with np.errstate(all="ignore"):
            results = rule.compute(np, *operands)
    except (ArithmeticError, IndexError, ValueError):
        return outputs  # the run reports it, if it gets there
    pairs = zip(outputs, results if rule.gives else [results], strict=True)
    return [Spec.listing(spec.dtype, result) for spec, result in pairs]


def _may_be_shape(spec: Spec) -> bool:
    return (
        spec.value is None and spec.dtype is not None and spec.dtype.kind == "i" and (spec.size or 0) <= LONGEST_SHAPE
    )


def _as_objects(spec: Spec) -> Array:
    if spec.size is None or spec.size > LONGEST_SHAPE:
        return None
    return np.array(spec.entries, dtype=object).reshape([dim or 0 for dim in spec.shape or ()])
