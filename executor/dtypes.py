"""Element types, and Python values as arrays of them."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .errors import DTypeError

STRING = np.dtype(object)
"""Strings are arrays of `bytes` objects."""

# These hold no numbers: a variable, a stack or a list stands in the array's place.
_OPAQUE = {name: np.dtype([(name, object)]) for name in ("resource", "variant")}
_NAMED = {"string": STRING, **_OPAQUE}
_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "int": "int32"}
_PYTHON_TYPES = {float: "float32", int: "int32", complex: "complex128", str: "string", bytes: "string"}
# Which kinds of Python value may stand for each kind of element.
_ACCEPTED = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc", "O": "O"}


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The dtype of a name as the graph model spells it."""
    if name in _NAMED:
        return _NAMED[name]
    spelled = name.replace("float8e", "float8_e").replace("float4e2m1", "float4_e2m1fn").replace("_e8m0", "_e8m0fnu")
    try:
        return np.dtype(getattr(ml_dtypes, name, None) or getattr(ml_dtypes, spelled, name))
    except TypeError:
        raise DTypeError(f"the executor has no dtype {name!r}") from None


def dtype_name(dtype: np.dtype[Any]) -> str:
    return next((name for name, named in _NAMED.items() if named == dtype), None) or dtype.name


def kind_of(dtype: np.dtype[Any]) -> str:
    """NumPy's kind letter, with bfloat16 among the floats."""
    return "f" if dtype == ml_dtypes.bfloat16 else dtype.kind


class DType:
    """An element type. It equals anything that `as_dtype` turns into it."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        kind = kind_of(dtype)
        self.numpy = dtype
        self.name = dtype_name(dtype)
        self.size = dtype.itemsize
        self.as_numpy_dtype = dtype.type
        self.base_dtype = self
        self.is_bool = kind == "b"
        self.is_integer = kind in "iu"
        self.is_floating = kind == "f"
        self.is_complex = kind == "c"

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        return np.iinfo(self.numpy) if self.is_integer else ml_dtypes.finfo(self.numpy)  # type: ignore[no-untyped-call]

    def __eq__(self, other: object) -> bool:
        try:
            return self.name == as_dtype(other).name
        except DTypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"tf.{self.name}"


def as_dtype(value: Any) -> DType:
    """Return the `DType` of a name, a NumPy dtype or a Python type. `"float"` is float32."""
    if isinstance(value, DType):
        return value
    if isinstance(value, type):
        value = _PYTHON_TYPES.get(value, value)
    if isinstance(value, str):
        value = numpy_dtype(_ALIASES.get(value, value))
    if not isinstance(value, np.dtype | type):
        raise DTypeError(f"{value!r} is not a dtype")
    dtype = np.dtype(value)
    return DType(STRING if dtype.kind in "SUT" else dtype)


def as_strings(value: Any) -> NDArray[Any]:
    """An array of `bytes`, from text or bytes at any depth."""
    strings = np.array(value, dtype=object)
    for index, item in np.ndenumerate(strings):
        if not isinstance(item, str | bytes):
            raise DTypeError(f"{item!r} is not a string")
        strings[index] = item.encode() if isinstance(item, str) else bytes(item)
    return strings


def as_array(value: Any, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """A new array of a value. Python's integers and floats default to 32 bits, and never lose a fraction or wrap."""
    try:
        array = np.array(value)
    except ValueError:
        raise DTypeError("a nested list must be rectangular to be a tensor") from None
    if array.dtype.kind == "O" and not all(isinstance(item, str | bytes) for item in array.flat):
        raise DTypeError(f"cannot make a tensor of {value!r:.80}")
    kind = "O" if array.dtype.kind in "SUT" else kind_of(array.dtype)
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    is_typed = isinstance(first, np.ndarray | np.generic)
    if dtype is None:
        dtype = STRING if kind == "O" else array.dtype if isinstance(value, np.ndarray | np.generic) else _usual(array)
        dtype = array.dtype if isinstance(first, np.ndarray) and kind == "f" else dtype
    elif array.size and kind not in _ACCEPTED.get(kind_of(dtype), "") and not (is_typed and kind in "biuf"):
        raise DTypeError(f"expected {dtype_name(dtype)}, but got {value!r:.80}")
    if dtype == STRING:
        return as_strings(value)
    converted = array.astype(dtype, copy=False)
    if dtype.kind in "iu" and not is_typed and (converted != array).any():
        raise DTypeError(f"{value!r:.80} does not fit in {dtype}")
    return converted


def _usual(array: NDArray[Any]) -> np.dtype[Any]:
    if array.dtype.kind == "i" and (array.astype(np.int32) == array).all():
        return np.dtype(np.int32)
    return np.dtype(np.float32) if array.dtype == np.float64 else array.dtype
