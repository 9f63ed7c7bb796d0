"""The parts of neural networks: activations, convolutions, pools, normalisation and losses."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .building import arrays, maths, sources
from .building.emitting import convert_to_tensor, emit, emit_op
from .building.graph import name_scope
from .building.maths import sigmoid, tanh
from .building.reductions import one_of, reduce_mean, reduce_sum
from .building.tensor import Operand, Tensor
from .errors import BuildError

__all__ = [
    "avg_pool", "batch_normalization", "bias_add", "conv2d", "conv2d_transpose", "depthwise_conv2d", "dropout", "elu",
    "embedding_lookup", "fused_batch_norm", "in_top_k", "l2_loss", "l2_normalize", "leaky_relu",
    "local_response_normalization", "log_softmax", "lrn", "max_pool", "moments", "relu", "relu6", "selu", "sigmoid",
    "sigmoid_cross_entropy_with_logits", "softmax", "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2", "softplus", "softsign", "sparse_softmax_cross_entropy_with_logits", "tanh",
    "top_k", "xw_plus_b", "zero_fraction",
]  # fmt: skip

relu, relu6, elu, selu, softplus, softsign = map(maths.unary, "Relu Relu6 Elu Selu Softplus Softsign".split())
l2_loss = maths.unary("L2Loss")


def leaky_relu(features: Any, alpha: float = 0.2, name: str | None = None) -> Tensor:
    return emit("LeakyRelu", features, name=name, alpha=float(alpha))


def _along(op_type: str, logits: Any, axis: int, name: str | None) -> Tensor:
    """Apply an op that works along the last axis to another."""
    with name_scope(name, op_type, [logits]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        rank = logits.shape.ndims
        if axis == -1 or axis + 1 == rank:
            return emit(op_type, logits, name=scope)
        if rank is None or not -rank <= axis < rank:
            raise BuildError(f"{scope[:-1]!r} ({op_type}): there is no axis {axis} in shape {logits.shape}")
        order = list(range(rank))
        order[axis], order[-1] = order[-1], order[axis]
        return arrays.transpose(emit(op_type, arrays.transpose(logits, order)), order, scope)


def softmax(logits: Any, axis: int | None = None, name: str | None = None, dim: int | None = None) -> Tensor:
    return _along("Softmax", logits, one_of(-1, axis=axis, dim=dim), name)


def log_softmax(logits: Any, axis: int | None = None, name: str | None = None, dim: int | None = None) -> Tensor:
    return _along("LogSoftmax", logits, one_of(-1, axis=axis, dim=dim), name)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Tensor:
    return emit("BiasAdd", value, bias, name=name, data_format=data_format or "NHWC")


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(maths.matmul(x, weights), biases, name=scope)


def _sliding(data_format: str | None, padding: Any, **steps: Any) -> dict[str, Any]:
    """The attributes of a window. Each of `steps` is one number, or one for each of two or of four axes."""
    data_format = data_format or "NHWC"
    if data_format not in ("NHWC", "NCHW"):
        raise BuildError(f"data_format is 'NHWC' or 'NCHW', not {data_format!r}")
    attrs: dict[str, Any] = {"data_format": data_format, "padding": padding}
    if not isinstance(padding, str):
        attrs |= {"padding": "EXPLICIT", "explicit_paddings": np.ravel(padding).tolist()}
    for name, given in steps.items():
        listed = np.ravel(1 if given is None else given).tolist()
        if not all(isinstance(step, int) for step in listed):
            raise BuildError(f"{name} must be whole numbers, not {given!r:.80}")
        image = listed * 2 if len(listed) == 1 else listed
        attrs[name] = image if len(image) != 2 else [1, *image, 1] if data_format == "NHWC" else [1, 1, *image]
    return attrs


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """Convolve images with a filter of shape [height, width, inputs, outputs].

    `padding` is "SAME", "VALID", or a pair of widths for each axis.
    """
    if padding is None:
        raise BuildError("conv2d needs a padding, such as 'SAME' or 'VALID'")
    attrs = _sliding(data_format, padding, strides=strides, dilations=dilations)
    return emit("Conv2D", input, one_of(filter=filter, filters=filters), name=name, **attrs)


def conv2d_transpose(
    value: Any,
    filter: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` by an input of shape `output_shape`."""
    attrs = _sliding(data_format, padding, strides=strides)
    return emit("Conv2DBackpropInput", output_shape, filter, value, name=name or "conv2d_transpose", **attrs)


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str = "NHWC",
) -> Tensor:
    """Convolve each channel by itself, with a filter of shape [height, width, channels, outputs of each]."""
    attrs = _sliding(data_format, padding, strides=strides, dilations=rate)
    return emit("DepthwiseConv2dNative", input, filter, name=name or "depthwise", **attrs)


def max_pool(
    value: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    return emit("MaxPool", value, name=name, **_sliding(data_format, padding, ksize=ksize, strides=strides))


def avg_pool(
    value: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    return emit("AvgPool", value, name=name, **_sliding(data_format, padding, ksize=ksize, strides=strides))


def lrn(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Tensor:
    """Divide by `(bias + alpha * s) ** beta`, where `s` sums the squares of the channels within `depth_radius`."""
    return emit(
        "LRN", input, name=name, depth_radius=depth_radius, bias=float(bias), alpha=float(alpha), beta=float(beta)
    )


local_response_normalization = lrn


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """Set each element to zero with probability `rate`, or `1 - keep_prob`, and scale up the rest to make up for it."""
    if one_of(keep_prob=keep_prob, rate=rate) is None:
        raise BuildError("dropout needs a keep_prob or a rate")
    with name_scope(name, "dropout", [x]):
        x, keep = convert_to_tensor(x, name="x"), 1 - rate if keep_prob is None else keep_prob
        if not isinstance(keep, Operand) and not 0 < keep <= 1:
            raise BuildError(f"dropout must keep a share above 0 and up to 1, not {keep}")
        keep = convert_to_tensor(keep, x.dtype, "keep_prob")
        noise = sources.random_uniform(
            arrays.shape(x) if noise_shape is None else noise_shape, dtype=x.dtype, seed=seed
        )
        return maths.multiply(x / keep, maths.cast(noise < keep, x.dtype), "mul")


def moments(
    x: Any, axes: Any, *, name: str | None = None, keep_dims: bool | None = None, keepdims: bool | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance over these axes."""
    with name_scope(name, "moments", [x]):
        mean = reduce_mean(x, axes, True, "mean")
        variance = reduce_mean(maths.squared_difference(x, arrays.stop_gradient(mean)), axes, True, "variance")
        if one_of(keep_dims=keep_dims, keepdims=keepdims) or not np.size(axes):
            return mean, variance
        return arrays.squeeze(mean, axes), arrays.squeeze(variance, axes)


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    """`scale * (x - mean) / sqrt(variance + variance_epsilon) + offset`. The scale and the offset may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, offset, scale]):
        factor = maths.rsqrt(maths.add(variance, variance_epsilon, "add"))
        factor = factor if scale is None else factor * scale
        shift = -(factor * mean) if offset is None else offset - factor * mean
        return maths.add(factor * x, shift, "add")


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Images normalised by the batch's moments, or if not training by those given; the mean; and the variance."""
    attrs = {"epsilon": max(float(epsilon), 1.001e-5), "data_format": data_format, "is_training": is_training}
    given: list[Any] = [[] if moment is None else moment for moment in (mean, variance)]
    return tuple(emit_op("FusedBatchNormV3", x, scale, offset, *given, name=name, **attrs).outputs[:3])


def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, name: str | None = None, dim: Any = None) -> Tensor:
    with name_scope(name, "l2_normalize", [x]) as scope:
        squares = reduce_sum(maths.square(x), one_of(axis=axis, dim=dim), keepdims=True)
        return maths.multiply(x, maths.rsqrt(maths.maximum(squares, epsilon)), scope)


def _by_rows(op_type: str, logits: Tensor, labels: Tensor, name: str) -> Tensor:
    """A cross-entropy op takes a matrix, so further leading axes become rows and are then restored."""
    if logits.shape.ndims == 2:
        return emit(op_type, logits, labels, name=name)
    shape = arrays.shape(logits)
    flat = arrays.reshape(labels, [-1] if op_type.startswith("Sparse") else [-1, arrays.shape(labels)[-1]])
    return arrays.reshape(emit(op_type, arrays.reshape(logits, [-1, shape[-1]]), flat), shape[:-1], name)


def softmax_cross_entropy_with_logits_v2(labels: Any, logits: Any, *, name: str | None = None) -> Tensor:
    """The cross-entropy between the labels' distribution and the logits' softmax, along the last axis."""
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        return _by_rows("SoftmaxCrossEntropyWithLogits", logits, maths.cast(labels, logits.dtype), scope)


def softmax_cross_entropy_with_logits(logits: Any, labels: Any, *, name: str | None = None) -> Tensor:
    """The same, but that no gradient flows into the labels."""
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        return softmax_cross_entropy_with_logits_v2(
            arrays.stop_gradient(labels, "labels_stop_gradient"), logits, name=scope
        )


def sparse_softmax_cross_entropy_with_logits(logits: Any, labels: Any, name: str | None = None) -> Tensor:
    """The same, for labels that are class numbers."""
    op_type = "SparseSoftmaxCrossEntropyWithLogits"
    with name_scope(name, op_type, [logits, labels]) as scope:
        logits, labels = convert_to_tensor(logits, name="logits"), convert_to_tensor(labels, name="labels")
        if not logits.shape[:-1].is_compatible_with(labels.shape):
            problem = f"logits of shape {logits.shape} need labels of shape {logits.shape[:-1]}, not {labels.shape}"
            raise BuildError(f"{scope[:-1]!r} ({op_type}): {problem}")
        return _by_rows(op_type, logits, labels, scope)


def sigmoid_cross_entropy_with_logits(logits: Any, labels: Any, name: str | None = None) -> Tensor:
    """For each element, the cross-entropy between the label and the logit's sigmoid."""
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        labels = convert_to_tensor(labels, logits.dtype, "labels")
        if not logits.shape.is_compatible_with(labels.shape):
            raise BuildError(f"{scope[:-1]!r}: logits and labels need one shape, not {logits.shape} and {labels.shape}")
        is_positive = logits >= 0  # so that the exponential never overflows
        linear = arrays.where_v2(is_positive, logits, 0) - logits * labels
        return maths.add(linear, maths.log1p(maths.exp(arrays.where_v2(is_positive, -logits, logits))), scope)


def embedding_lookup(params: Any, ids: Any, *, name: str | None = None) -> Tensor:
    """The rows of a table. A list stands for the table's shards, of which there may be only one."""
    if isinstance(params, list | tuple):
        if len(params) != 1:
            raise BuildError(f"embedding_lookup takes one table, not a list of {len(params)} shards")
        (params,) = params
    return arrays.gather(params, ids, name=name or "embedding_lookup")


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> TopK:
    """The largest elements along the last axis, in descending order, and their places."""
    return TopK(*emit_op("TopKV2", input, k, name=name).outputs)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """For each row, whether the target class is among the `k` best."""
    return emit("InTopKV2", predictions, targets, k, name=name or "in_top_k")


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    with name_scope(name, "zero_fraction", [value]):
        return reduce_mean(maths.cast(maths.equal(value, 0), "float32"))
