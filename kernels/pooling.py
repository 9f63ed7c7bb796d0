"""Max and average pooling, and their gradients. Padding takes no part unless an average is told to count it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .maths import bounds, widened
from .windows import Array, Window


def _shape(x: Array, window: Window) -> tuple[int, ...]:
    return (len(x), *window.output(x.shape[1:-1]), x.shape[-1])


def maximum(xp: Any, x: Array, window: Window) -> Array:
    result = xp.full(_shape(x, window), bounds(x.dtype)[0], x.dtype)
    for _, outputs, inputs in window.taps(x.shape[1:-1]):
        xp.maximum(result[outputs], x[inputs], out=result[outputs])
    return result


def maximum_gradient(xp: Any, x: Array, peaks: Array, upstream: Array, window: Window) -> Array:
    """Each gradient goes to the first element in its window that has the peak's value."""
    result, remaining = xp.zeros(x.shape, x.dtype), upstream.copy()
    for _, outputs, inputs in window.taps(x.shape[1:-1]):
        taken = remaining[outputs] * (x[inputs] == peaks[outputs])
        result[inputs] += taken
        remaining[outputs] -= taken
    return result


def _sums(xp: Any, x: Array, window: Window) -> Array:
    result = xp.zeros(_shape(x, window), x.dtype)
    for _, outputs, inputs in window.taps(x.shape[1:-1]):
        result[outputs] += x[inputs]
    return result


def counts(xp: Any, image: Sequence[int], window: Window, dtype: Any) -> Array:
    """How many elements of the image each window covers."""
    return _sums(xp, xp.ones((1, *image, 1), dtype), window)


def average(xp: Any, x: Array, window: Window, divisors: Array = None) -> Array:
    sums = _sums(xp, widened(x), window)
    sums /= counts(xp, x.shape[1:-1], window, sums.dtype) if divisors is None else divisors
    return sums.astype(x.dtype, copy=False)


def average_gradient(xp: Any, image: Sequence[int], upstream: Array, window: Window) -> Array:
    shares = upstream / counts(xp, image, window, upstream.dtype)
    result = xp.zeros((len(upstream), *image, upstream.shape[-1]), upstream.dtype)
    for _, outputs, inputs in window.taps(image):
        result[inputs] += shares[outputs]
    return result
