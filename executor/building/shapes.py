"""Static shapes as programs see them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .. import specs
from ..errors import BuildError


class Dimension(int):
    """A known size. It is an integer that also has TensorFlow 1's `value`."""

    @property
    def value(self) -> int:
        return int(self)


class UnknownDimension:
    """A size that only a run will tell. It equals None."""

    value = None

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, UnknownDimension)

    def __hash__(self) -> int:
        return hash(None)

    def __repr__(self) -> str:
        return "?"


class TensorShape:
    """A shape, of which any size or even the rank may be unknown."""

    def __init__(self, dims: Any) -> None:
        self._dims = as_dims(dims)

    @property
    def ndims(self) -> int | None:
        return None if self._dims is None else len(self._dims)

    rank = ndims

    @property
    def dims(self) -> list[Any] | None:
        return None if self._dims is None else list(self)

    def as_list(self) -> list[int | None]:
        if self._dims is None:
            raise BuildError("the rank of this shape is unknown")
        return list(self._dims)

    def num_elements(self) -> int | None:
        return specs.product(self._dims)

    def is_fully_defined(self) -> bool:
        return self.num_elements() is not None

    def is_compatible_with(self, other: Any) -> bool:
        return specs.fits(self._dims, as_dims(other))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return TensorShape(None if self._dims is None else self._dims[key])
        dim = None if self._dims is None else self._dims[key]
        return UnknownDimension() if dim is None else Dimension(dim)

    def __iter__(self) -> Iterator[Any]:
        return (self[axis] for axis in range(len(self)))

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self._dims is not None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorShape | list | tuple) and self._dims == as_dims(other)

    def __hash__(self) -> int:
        return hash(self._dims)

    def __str__(self) -> str:
        return "<unknown>" if self._dims is None else str(tuple(self))

    def __repr__(self) -> str:
        return f"TensorShape({None if self._dims is None else list(self._dims)})"


def as_dims(shape: Any) -> specs.Shape:
    """A shape from a `TensorShape`, a list of sizes and None, one size, or None for any shape."""
    if shape is None or isinstance(shape, TensorShape):
        return None if shape is None else shape._dims
    try:
        listed = [getattr(dim, "value", dim) for dim in (shape if hasattr(shape, "__iter__") else [shape])]
        dims = tuple(None if dim is None else int(dim) for dim in listed)
    except (TypeError, ValueError):
        raise BuildError(f"{shape!r} is not a shape") from None
    if list(dims) != listed or any(dim is not None and dim < 0 for dim in dims):
        raise BuildError(f"{shape!r} is not a shape; sizes are whole numbers from 0, or None if unknown")
    return dims
