"""Convolution, pooling and resizing.

ONNX puts channels first and the kernels want them last. Results stay channels-last in memory, behind a transposed
view, so a chain of these ops moves nothing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from flowscope.graph import Op
from flowscope.kernels import convolution, maths, pooling, resampling
from flowscope.kernels.windows import Window, same_padding

from ...specs import ABSENT, INT64, Dims, Spec, axis_in, ints, product
from ...table import Array, ArrayModule
from ..matrices import MULTIPLY_ADDS_PER_NANOSECOND
from .base import OnnxRule, onnx_op

if TYPE_CHECKING:
    from ...running.planner import Site


class Windowed(OnnxRule):
    auto_pad: str = "NOTSET"
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()

    def stated(self, size: Sequence[int]) -> Window:
        rank = len(size)
        pads = self.pads if self.pads and self.auto_pad == "NOTSET" else (0,) * 2 * rank
        pairs = tuple(zip(pads[:rank], pads[rank:], strict=True))
        return Window(tuple(size), self.strides or (1,) * rank, self.dilations or (1,) * rank, pairs)

    def window(self, image: Sequence[int], size: Sequence[int]) -> Window:
        window = self.stated(size)
        if not self.auto_pad.startswith("SAME"):
            return window
        pairs = map(same_padding, image, *window[:3])
        return window._replace(pads=tuple(p if self.auto_pad == "SAME_UPPER" else (p[1], p[0]) for p in pairs))

    def slid(self, x: Spec, size: Dims | None, channels: int | None) -> Spec:
        if x.shape is None or size is None:
            return x.same_rank()
        image = [dim or 0 for dim in x.shape[2:]]
        if None in (*x.shape[2:], *size):
            return x.shaped((x.shape[0], channels, *[None] * len(image)))
        return x.shaped((x.shape[0], channels, *self.window(image, [taps or 0 for taps in size]).output(image)))


@onnx_op("Conv")
class Conv(Windowed):
    group: int = 1

    def prepare(self, site: Site, x: Spec, weights: Spec, bias: Spec = ABSENT) -> None:
        """Constant weights are arranged for the kernel once in a session."""
        self.arranged, known = None, weights.value
        if known is not None:
            kept: dict[int, Any] = site.kept(dict)
            if id(known) not in kept:
                kept[id(known)] = known, self.arrange(np, known)
            self.arranged = kept[id(known)][1]

    def arrange(self, xp: ArrayModule, weights: Array) -> Array:
        return xp.ascontiguousarray(weights.transpose(*range(2, weights.ndim), 1, 0))

    def infer(self, x: Spec, weights: Spec, bias: Spec = ABSENT) -> Spec:
        if x.shape and weights.shape and x.shape[1] and weights.shape[1] not in (None, x.shape[1] // self.group):
            raise ValueError(f"the input has {x.shape[1]} channels, but the weights take {weights.shape[1]} in a group")
        return self.slid(x, weights.shape and weights.shape[2:], weights.shape[0] if weights.shape else None)

    def compute(self, xp: ArrayModule, x: Array, weights: Array, bias: Array = None) -> Array:
        arranged = self.arrange(xp, weights) if self.arranged is None or xp is not np else self.arranged
        result = self.slide(xp, xp.moveaxis(x, 1, -1), arranged)
        if bias is not None:
            result += bias
        return xp.moveaxis(result, -1, 1)

    def slide(self, xp: ArrayModule, x: Array, weights: Array) -> Array:
        return convolution.convolve(xp, x, weights, self.window(x.shape[1:-1], weights.shape[:-2]))

    def cost(self, operands: Sequence[Spec], outputs: Sequence[Spec]) -> float:
        depth = product(operands[1].shape[1:]) if operands[1].shape else 0
        return (outputs[0].size or 0) * (1 + (depth or 0) / MULTIPLY_ADDS_PER_NANOSECOND)


@onnx_op("ConvTranspose")
class ConvTranspose(Conv):
    output_padding: tuple[int, ...] = ()
    output_shape: tuple[int, ...] = ()

    def infer(self, x: Spec, weights: Spec, bias: Spec = ABSENT) -> Spec:
        return x.same_rank()

    def slide(self, xp: ArrayModule, x: Array, weights: Array) -> Array:
        window, image, pads = self.stated(weights.shape[:-2]), [], []
        for axis, dim in enumerate(x.shape[1:-1]):
            full = window.strides[axis] * (dim - 1) + window.extents[axis] + sum(self.output_padding[axis : axis + 1])
            before, after = window.pads[axis]
            if self.output_shape or self.auto_pad.startswith("SAME"):
                wanted = self.output_shape[axis - x.ndim + 2] if self.output_shape else dim * window.strides[axis]
                cut = max(full - wanted, 0)
                before = cut // 2 if self.auto_pad == "SAME_UPPER" else cut - cut // 2
                after = full - wanted - before
            image.append(full - before - after)
            pads.append((before, after - sum(self.output_padding[axis : axis + 1])))
        shape = (len(x), *image, weights.shape[-2] * self.group)
        return convolution.by_input(xp, shape, weights, x, window._replace(pads=tuple(pads)))


@onnx_op("MaxPool", "AveragePool")
class Pool(Windowed):
    kernel_shape: tuple[int, ...]
    ceil_mode: int = 0
    count_include_pad: int = 0
    storage_order: int = 0

    def __init__(self, op: Op) -> None:
        super().__init__(op)
        self.gives = "Y Indices" if self.count > 1 else ""

    @classmethod
    def accepts(cls, op: Op) -> bool:
        """Runtimes differ on whether a dilated window's overhang counts in an average, so the reference decides."""
        rule = cls(op)
        is_disputed = rule.ceil_mode and rule.count_include_pad and max(rule.dilations, default=1) > 1
        return not is_disputed

    def window(self, image: Sequence[int], size: Sequence[int]) -> Window:
        """Rounding up adds a last window that hangs over the end, unless it would start there."""
        window, pads = super().window(image, size), []
        for dim, (before, after), extent, stride in zip(
            image, window.pads, window.extents, window.strides, strict=True
        ):
            over = -(dim + before + after - extent) % stride if self.ceil_mode else 0
            last = dim + before + after + over - extent
            pads.append((before, after + over - stride if self.ceil_mode and last >= dim + before else after + over))
        return window._replace(pads=tuple(pads))

    def infer(self, x: Spec) -> Any:
        found = self.slid(x, self.kernel_shape, x.shape[1] if x.shape else None)
        return [found, found.typed(INT64)] if self.gives else found

    def compute(self, xp: ArrayModule, x: Array) -> Array:
        image, x = x.shape[2:], xp.moveaxis(x, 1, -1)
        window, divisors = self.window(image, self.kernel_shape), None
        if self.op.type == "MaxPool":
            peaks = pooling.maximum(xp, x, window)
            if not self.gives:
                return xp.moveaxis(peaks, -1, 1)
            places = pooling.label_peaks(xp, x, peaks, self.positions(xp, len(x), x.shape[-1], image), window)
            return [xp.moveaxis(peaks, -1, 1), xp.moveaxis(places, -1, 1)]
        if self.count_include_pad:  # the stated padding counts, but not the overhang
            stated = super().window(image, self.kernel_shape).pads
            overhang = tuple((0, whole[1] - part[1]) for whole, part in zip(window.pads, stated, strict=True))
            padded = [dim + sum(pair) for dim, pair in zip(image, stated, strict=True)]
            divisors = pooling.counts(xp, padded, window._replace(pads=overhang), np.float32)
        return xp.moveaxis(pooling.average(xp, x, window, divisors), -1, 1)

    def positions(self, xp: ArrayModule, batch: int, channels: int, image: Sequence[int]) -> Array:
        """Each element's index in the flattened input, with channels last."""
        size = math.prod(image)
        within = xp.arange(size, dtype=INT64).reshape(image, order="F" if self.storage_order else "C")
        return within[..., None] + size * xp.arange(batch * channels).reshape(batch, *(1,) * len(image), channels)


_ROUNDINGS = {
    "round_prefer_floor": lambda xp, places: xp.ceil(places - 0.5),
    "round_prefer_ceil": lambda xp, places: xp.floor(places + 0.5),
    "floor": lambda xp, places: xp.floor(places),
    "ceil": lambda xp, places: xp.ceil(places),
}
_PLACINGS = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners", "tf_half_pixel_for_nn")


@onnx_op("Resize", "Upsample")
class Resize(OnnxRule):
    """Before opset 11 there are only scales, and places count from the corner."""

    scales: tuple[float, ...] = ()
    mode: str = "nearest"
    nearest_mode: str = "round_prefer_floor"
    coordinate_transformation_mode: str = "half_pixel"
    axes: tuple[int, ...] = ()
    antialias: int = 0
    keep_aspect_ratio_policy: str = "stretch"

    def __init__(self, op: Op) -> None:
        super().__init__(op)
        self.is_early = self.opset < 11 or op.type == "Upsample"
        if self.is_early:
            self.coordinate_transformation_mode = "asymmetric"

    @classmethod
    def accepts(cls, op: Op) -> bool:
        rule = cls(op)
        is_plain = not rule.antialias and rule.keep_aspect_ratio_policy == "stretch" and rule.mode != "cubic"
        return rule.opset >= 7 and is_plain and rule.coordinate_transformation_mode in _PLACINGS

    def infer(self, x: Spec, *given: Spec) -> Spec:
        return x.same_rank()

    def compute(self, xp: ArrayModule, x: Array, roi: Array = None, scales: Array = None, sizes: Array = None) -> Array:
        axes, dtype = [axis_in(axis, x.ndim) for axis in self.axes or range(x.ndim)], x.dtype
        if self.is_early:
            scales = np.array(self.scales, np.float32) if roi is None else roi
        has_sizes = sizes is not None and sizes.size
        for axis, given in zip(axes, ints(sizes if has_sizes else scales), strict=True):
            old = x.shape[axis]
            if not old and not (has_sizes and given):  # such as an empty batch
                continue
            scale, new = (given / old, given) if has_sizes else (given, math.floor(np.float32(given) * np.float32(old)))
            if scale == 1:
                continue
            # Scales are float32, and exporters count on its rounding: 17 / 1.7 must pick element 10.
            places = self.places(xp.arange(new, dtype=np.float32 if self.mode == "nearest" else np.float64), old, scale)
            if self.mode == "nearest":
                rounding = ("ceil" if scale < 1 else "floor") if self.is_early else self.nearest_mode
                x = resampling.nearest(xp, x, axis, _ROUNDINGS[rounding](xp, places))
            else:
                x = resampling.linear(xp, x.astype(float) if maths.is_exact(x.dtype) else x, axis, places)
        return x.astype(dtype, copy=False)

    def places(self, indices: Array, old: int, scale: float) -> Array:
        """Where each new element lies among the old."""
        match self.coordinate_transformation_mode:
            case "asymmetric":
                return indices / scale
            case "tf_half_pixel_for_nn":
                return (indices + 0.5) / scale
            case "align_corners" | "pytorch_half_pixel" if len(indices) == 1:
                return indices
            case "align_corners":
                return indices * (old - 1) / (len(indices) - 1)
        return (indices + 0.5) / scale - 0.5
