"""Functions of arrays that TensorFlow's and ONNX's ops have in common. Each keeps its operand's dtype."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .cuda import to_host
from .cuda import windows as on_gpu
from .cuda.tracing import fused
from .jit import kernel, sized
from .pool import share, spans
from .threads import thread_count
from .windows import Window

Array = Any
Axes = tuple[int, ...]

ERF_SLOPE = 2 / math.sqrt(math.pi)
_ERRORS = (lambda c, x: c.erf(x), lambda c, x: c.erfc(x))  # which C has, and the array modules lack
_ATOMIC = (np.float32, np.float64, np.int32)
_SHARED_PRODUCT = 1 << 23  # multiply-adds, from which a product is worth sharing among threads
_TALL_SUM = 1 << 10  # rows, from which cuBLAS sums them far faster than the few threads that CuPy gives them
_LONG_SUM = 1 << 12  # terms, past which adding them one by one in float32 loses too much


def named(function: str | Callable[..., Array]) -> Callable[..., Array]:
    """A function of the array module and of arrays, given as such or by its name in that module."""
    if isinstance(function, str):
        return lambda xp, *operands: getattr(xp, function)(*operands)
    return function


def is_exact(dtype: Any) -> bool:
    return bool(dtype.kind in "biuO")


def widened(x: Array) -> Array:
    """Half precision as float32, in which sums are more exact and BLAS can help."""
    return x.astype(np.float32) if x.dtype.itemsize < 4 and not is_exact(x.dtype) else x


def by_channel(values: Array, rank: int) -> Array:
    """One value for each channel, to broadcast against a tensor with channels on axis 1."""
    return values.reshape(-1, *(1,) * (rank - 2))


def truncated_mod(xp: Any, x: Array, y: Array) -> Array:
    """The remainder with the sign of x. CuPy's own takes integers through float64."""
    if xp is np or not is_exact(x.dtype):
        return xp.fmod(x, y)
    rest = xp.mod(x, y)
    return xp.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


def floored_mod(xp: Any, x: Array, y: Array) -> Array:
    """The remainder with the sign of y. CuPy's own loses the digits of floats."""
    if xp is np or is_exact(x.dtype):
        return xp.mod(x, y)
    rest = xp.fmod(x, y)
    return xp.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


def truncated_divide(xp: Any, x: Array, y: Array) -> Array:
    """Divide, and round the quotient of integers towards zero."""
    return (x - truncated_mod(xp, x, y)) // y if is_exact(x.dtype) else x / y


def power(xp: Any, x: Array, exponent: Array) -> Array:
    if xp is np and exponent.size == 1 and exponent.ndim <= x.ndim and exponent.item() in (2, 3):
        return x * x if exponent.item() == 2 else x * x * x
    return xp.power(x, exponent).astype(x.dtype, copy=False)


def complex_of(xp: Any, real: Array, imaginary: Array) -> Array:
    result = xp.empty(np.broadcast_shapes(real.shape, imaginary.shape), np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imaginary
    return result


def clip(xp: Any, x: Array, low: Array, high: Array) -> Array:
    return xp.minimum(xp.maximum(x, low), high)


def masked(xp: Any, x: Array, mask: Array) -> Array:
    """Zero where the mask is false, even in place of NaN. Multiplying the bits is much faster than `where`."""
    if xp is not np:
        return xp.where(mask, x, x.dtype.type(0))
    return (x.view(f"i{x.itemsize}") * mask).view(x.dtype)


def relu(xp: Any, x: Array) -> Array:
    return xp.maximum(x, 0)


def elu(xp: Any, x: Array, alpha: float = 1) -> Array:
    return xp.where(x < 0, x.dtype.type(alpha) * xp.expm1(x), x)


def sigmoid(xp: Any, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


def softplus(xp: Any, x: Array) -> Array:
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


@kernel
def _erf_each(x: Array, is_complement: bool, result: Array) -> None:
    for index in range(len(x)):
        result[index] = math.erfc(x[index]) if is_complement else math.erf(x[index])


def erf(xp: Any, x: Array, is_complement: bool = False) -> Array:
    if xp is not np:
        return fused(xp, _ERRORS[is_complement], widened(x)).astype(x.dtype, copy=False)
    flat = np.array(x, np.float64).ravel()
    sized(_erf_each, len(flat) // 8)(flat, is_complement, flat)
    return flat.astype(x.dtype).reshape(x.shape)


def erfc(xp: Any, x: Array) -> Array:
    return erf(xp, x, is_complement=True)


def total(xp: Any, x: Array, axes: Axes, keep: bool = False) -> Array:
    """Sum over these axes, which are in ascending order."""
    terms = math.prod(x.shape[axis] for axis in axes)
    wide = widened(x)
    is_leading = 0 < len(axes) < x.ndim and axes[-1] == len(axes) - 1
    if xp is not np and is_leading and wide.dtype.kind == "f" and terms >= _TALL_SUM and x.size:
        found = (xp.ones(terms, wide.dtype) @ wide.reshape(terms, -1)).astype(x.dtype, copy=False)
        return found.reshape((1,) * len(axes) * keep + x.shape[len(axes) :])
    if xp is np and wide.dtype == np.float32 and terms > _LONG_SUM and terms < x.size:
        # NumPy sums pairwise only along the last axis. Partial sums keep the others about as exact.
        first = max(axes, key=lambda axis: x.shape[axis])
        found = wide.sum(first, keepdims=True) if x.shape[first] <= _LONG_SUM else wide
        return found.sum(axes, np.float64, keepdims=keep).astype(x.dtype)
    return wide.sum(axes, wide.dtype, keepdims=keep).astype(x.dtype, copy=False)


def mean(xp: Any, x: Array, axes: Axes, keep: bool = False) -> Array:
    count = math.prod(x.shape[axis] for axis in axes)
    if is_exact(x.dtype):
        return truncated_divide(xp, x.sum(axes, keepdims=keep), max(count, 1)).astype(x.dtype)
    return (total(xp, widened(x), axes, keep) / count).astype(x.dtype, copy=False)


def extreme(xp: Any, x: Array, axes: Axes, keep: bool, largest: bool) -> Array:
    """The maximum or the minimum. That of no elements is the value that any other would beat."""
    if x.size:
        return (x.max if largest else x.min)(axes, keepdims=keep)
    return xp.full(x.sum(axes, keepdims=keep).shape, bounds(x.dtype)[not largest], x.dtype)


def bounds(dtype: Any) -> tuple[Any, Any]:
    if dtype.kind == "b":
        return False, True
    return (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_exact(dtype) else (-np.inf, np.inf)


def running(xp: Any, function: str, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    """`cumsum` or `cumprod`, perhaps from the far end, and perhaps leaving out each element itself."""
    x = xp.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        x = xp.concatenate([xp.full_like(x[:1], function == "cumprod"), x[:-1]])
    return xp.moveaxis(getattr(xp, function)(x, 0, x.dtype)[:: -1 if reverse else 1], 0, axis)


def softmax(xp: Any, logits: Array, axis: int) -> Array:
    if not logits.size:
        return logits
    weights = logits - logits.max(axis, keepdims=True)  # shifted against overflow
    xp.exp(weights, out=weights)
    weights /= widened(weights).sum(axis, keepdims=True).astype(weights.dtype, copy=False)
    return weights


def log_softmax(xp: Any, logits: Array, axis: int) -> Array:
    if not logits.size:
        return logits
    shifted = widened(logits) - logits.max(axis, keepdims=True)
    # The peak's weight of 1 stays out of the sum, where it would swallow the others if they are tiny.
    is_peak = shifted == 0
    others = (xp.exp(shifted) - is_peak).sum(axis, keepdims=True) + (
        is_peak.sum(axis, shifted.dtype, keepdims=True) - 1
    )
    return (shifted - xp.log1p(others)).astype(logits.dtype, copy=False)


def band_sum(xp: Any, x: Array, before: int, after: int) -> Array:
    """Sum each element with its neighbours along the last axis."""
    if xp is not np and x.size:
        window, rows = (
            Window((before + 1 + after,), (1,), (1,), ((before, after),)),
            (x.size // x.shape[-1], x.shape[-1], 1),
        )
        return on_gpu.slide(xp, "sums", window, rows, x.shape, x)
    result = x.copy(order="K")
    for shift in range(1, min(max(before, after), x.shape[-1] - 1) + 1):
        if shift <= before:
            result[..., shift:] += x[..., :-shift]
        if shift <= after:
            result[..., :-shift] += x[..., shift:]
    return result


def scatter(xp: Any, function: str, target: Array, index: Any, updates: Array) -> None:
    """`xp.add.at` and its like. CuPy has few of them, and the host does the rest."""
    if xp is np or (function == "add" and target.dtype in _ATOMIC):
        getattr(xp, function).at(target, index, updates)
    elif function == "subtract" and target.dtype.kind == "f":
        scatter(xp, "add", target, index, -updates)
    else:
        found = target.get()
        scatter(np, function, found, tuple(map(to_host, index if isinstance(index, tuple) else [index])), updates.get())
        target[...] = xp.asarray(found)


def matmul(xp: Any, a: Array, b: Array) -> Array:
    dtype = a.dtype
    if dtype.itemsize < 4:
        a, b = widened(a), widened(b)
    if a.ndim > 2 and b.ndim == 2 and a.size:  # one tall product is faster than many short ones
        return matmul(xp, a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], b.shape[1]).astype(dtype, copy=False)
    if xp is not np or a.ndim != 2 or b.ndim != 2 or a.size * b.shape[1] < _SHARED_PRODUCT:
        return (a @ b).astype(dtype, copy=False)
    result = np.empty((len(a), b.shape[1]), a.dtype)
    step = -(-max(result.shape) // thread_count())
    if len(a) >= b.shape[1]:
        share(lambda rows: np.matmul(a[rows], b, out=result[rows]), spans(len(a), step))
    else:
        share(lambda columns: np.matmul(a, b[:, columns], out=result[:, columns]), spans(b.shape[1], step))
    return result.astype(dtype, copy=False)
