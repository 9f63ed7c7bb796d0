"""Max and average pools, their gradients, and resizing."""

from __future__ import annotations

from typing import Any

from flowscope.kernels import pooling, resampling
from flowscope.kernels.windows import Window

from ..building.emitting import emit, shape_of
from ..building.tensor import Operation, Tensor
from ..specs import FLOAT32, Spec, ints, sizes
from ..table import Array, ArrayModule, Rule, register
from .elementwise import REAL
from .windows import Windowed


class Pooling(Windowed):
    """The V2 ops take the window's size and strides as their last operands."""

    takes = "input:T"
    ksize: tuple[int, ...] = ()

    def pool(self, image: tuple[int, ...], given: tuple[Array, ...]) -> Window:
        size, strides = map(ints, given) if given else (self.ksize, self.strides)
        return self.window(image, self.steps(size, "window's sizes"), strides)

    def infer(self, x: Spec, *given: Spec) -> Spec:
        if given:
            return x.shaped([None] * self.rank)
        return self.slid(x, self.steps(self.ksize, "window's sizes"), self.channels(x))


@register("MaxPool", "MaxPoolV2", "MaxPool3D")
class MaxPool(Pooling):
    kinds = REAL

    def compute(self, xp: ArrayModule, x: Array, *given: Array) -> Array:
        x = self.inward(xp, x)
        return self.outward(xp, pooling.maximum(xp, x, self.pool(x.shape[1:-1], given)))

    def gradient(self, op: Operation, upstream: Tensor) -> list[Tensor]:
        return [emit("MaxPoolGrad", op.inputs[0], op.outputs[0], upstream, **self.settings)]


@register("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad")
class MaxPoolGrad(Pooling):
    takes = "orig_input:T orig_output:T grad:T"

    def infer(self, x: Spec, *rest: Spec) -> Spec:
        return x.alike()

    def compute(self, xp: ArrayModule, *operands: Array) -> Array:
        x, peaks, upstream = (self.inward(xp, operand) for operand in operands[:3])
        window = self.pool(x.shape[1:-1], operands[3:])
        return self.outward(xp, pooling.maximum_gradient(xp, x, peaks, upstream, window))


@register("AvgPool", "AvgPool3D")
class AvgPool(Pooling):
    def compute(self, xp: ArrayModule, x: Array) -> Array:
        x = self.inward(xp, x)
        return self.outward(xp, pooling.average(xp, x, self.pool(x.shape[1:-1], ())))

    def gradient(self, op: Operation, upstream: Tensor) -> list[Tensor]:
        return [emit("AvgPoolGrad", shape_of(op.inputs[0]), upstream, **self.settings)]


@register("AvgPoolGrad", "AvgPool3DGrad")
class AvgPoolGrad(Pooling):
    takes = "orig_input_shape:int32 grad:T"

    def infer(self, shape: Spec, *upstream: Spec) -> Spec:
        return upstream[0].shaped(sizes(shape))

    def compute(self, xp: ArrayModule, shape: Array, upstream: Array) -> Array:
        image = self.spatial(ints(shape))
        return self.outward(xp, pooling.average_gradient(xp, image, self.inward(xp, upstream), self.pool(image, ())))

    def gradient(self, op: Operation, upstream: Tensor) -> list[Tensor | None]:
        return [None, emit("AvgPool", upstream, **self.settings)]


@register("ResizeNearestNeighbor", "ResizeBilinear")
class Resize(Rule):
    takes = "images:T size:int32"
    align_corners: bool = False
    half_pixel_centers: bool = False

    def infer(self, x: Spec, size: Spec) -> Spec:
        batch, _, _, channels = x.dims(4)
        dtype = FLOAT32 if self.op.type == "ResizeBilinear" else x.dtype
        return Spec(dtype, (batch, *(sizes(size) or (None, None)), channels))

    def compute(self, xp: ArrayModule, x: Array, size: Array) -> Array:
        rows, columns = ints(size)
        return self.along(xp, self.along(xp, x, 1, rows), 2, columns)

    def along(self, xp: ArrayModule, x: Array, axis: int, new: int) -> Array:
        old, places = x.shape[axis], xp.arange(new, dtype=FLOAT32)
        scale: Any = FLOAT32.type((old - 1) / (new - 1) if self.align_corners and new > 1 else old / new)
        centre = 0.5 * self.half_pixel_centers
        if "Bilinear" in self.op.type:
            return resampling.linear(xp, x.astype(FLOAT32, copy=False), axis, (places + centre) * scale - centre)
        return resampling.nearest(xp, x, axis, xp.floor((places + centre) * scale + 0.5 * self.align_corners))


@register("ResizeNearestNeighborGrad", "ResizeBilinearGrad")
class ResizeGrad(Resize):
    """The second operand is the original's size, or the original itself."""

    def infer(self, x: Spec, size: Spec) -> Spec:
        return size.alike() if "Bilinear" in self.op.type else super().infer(x, size)

    def compute(self, xp: ArrayModule, x: Array, size: Array) -> Array:
        like, image = (size, size.shape[1:3]) if "Bilinear" in self.op.type else (x, ints(size))
        # Resizing an identity matrix tells each old element's share in each new one.
        rows, columns = (
            self.along(xp, xp.eye(old, dtype=x.dtype), 0, new) for old, new in zip(image, x.shape[1:], strict=False)
        )
        return xp.einsum("bijc,ik,jl->bklc", x, rows, columns, optimize=True).astype(like.dtype, copy=False)
