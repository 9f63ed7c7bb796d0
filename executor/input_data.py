"""MNIST, or any images and labels in its IDX files. Nothing is downloaded."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .dtypes import as_dtype
from .errors import DataLossError, InvalidArgumentError, NotFoundError

__all__ = ["DataSet", "Datasets", "read_data_sets"]

_CLASSES = 10
_VALIDATION_SHARE = 12  # one in so many, which is the usual 5,000 of MNIST's 60,000


class DataSet:
    """Images and their labels, served in batches."""

    def __init__(self, images: NDArray[Any], labels: NDArray[Any], seed: int | None = None) -> None:
        self.images, self.labels, self.num_examples = images, labels, len(images)
        self._served = 0
        self._generator = np.random.default_rng(seed)
        self._remaining = np.empty(0, np.intp)

    @property
    def epochs_completed(self) -> int:
        return self._served // max(self.num_examples, 1)

    def next_batch(self, batch_size: int, *, shuffle: bool = True) -> tuple[NDArray[Any], NDArray[Any]]:
        """The next examples. Each is served once before any is served again."""
        if batch_size < 0 or (batch_size and not self.num_examples):
            raise InvalidArgumentError(f"cannot take a batch of {batch_size} from {self.num_examples} examples")
        while len(self._remaining) < batch_size:
            order = self._generator.permutation(self.num_examples) if shuffle else np.arange(self.num_examples)
            self._remaining = np.concatenate([self._remaining, order])
        chosen, self._remaining = np.split(self._remaining, [batch_size])
        self._served += batch_size
        return self.images[chosen], self.labels[chosen]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def read_data_sets(
    train_dir: str | os.PathLike[str],
    *,
    one_hot: bool = False,
    dtype: Any = "float32",
    reshape: bool = True,
    validation_size: int | None = None,
    seed: int | None = None,
) -> Datasets:
    """Read `train-images-idx3-ubyte`, `train-labels-idx1-ubyte` and their `t10k` twins, each plain or with `.gz`.

    Args:
        dtype: a floating-point type for pixels from 0 to 1, or uint8 for the bytes.
        reshape: whether each image is one row. If not, it has shape [height, width, 1].
        validation_size: how many training examples to set aside. By default a twelfth, which is 5,000 of MNIST's.
        seed: fixes the order of the batches.
    """
    dtype, parts = as_dtype(dtype), list[tuple[Any, Any]]()
    for part in ("train", "t10k"):
        images, labels = _read(Path(train_dir), f"{part}-images", 3), _read(Path(train_dir), f"{part}-labels", 1)
        if len(images) != len(labels):
            raise DataLossError(f"{train_dir} has {len(images)} {part} images, but {len(labels)} labels")
        images = images.reshape(len(images), math.prod(images.shape[1:])) if reshape else images[..., None]
        parts.append(
            (images.astype(dtype.numpy) / 255 if dtype.is_floating else images.astype(dtype.numpy), labels.copy())
        )
    if one_hot:
        rows = np.eye(max(_CLASSES, *(int(labels.max(initial=0)) + 1 for _, labels in parts)), dtype=np.float32)
        parts = [(images, rows[labels]) for images, labels in parts]
    (images, labels), test = parts
    aside = len(images) // _VALIDATION_SHARE if validation_size is None else validation_size
    if not 0 <= aside <= len(images):
        raise InvalidArgumentError(f"validation_size must be from 0 to {len(images)}, not {aside}")
    split = (images[aside:], labels[aside:]), (images[:aside], labels[:aside]), test
    return Datasets(*(DataSet(images, labels, seed) for images, labels in split))


def _read(folder: Path, stem: str, rank: int) -> NDArray[np.uint8]:
    # Some unpackers turn the dash before `idx` into a dot.
    names = [f"{stem}{joint}idx{rank}-ubyte{suffix}" for joint in "-." for suffix in ("", ".gz")]
    path = next((folder / name for name in names if (folder / name).is_file()), None)
    if path is None:
        raise NotFoundError(f"{folder} has neither {names[0]} nor {names[1]}; put MNIST's four files there")
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if data[:4] != bytes([0, 0, 8, rank]):
            raise ValueError(f"it does not start as an IDX file of bytes in {rank} dimensions does")
        return np.frombuffer(data, np.uint8, offset=4 + 4 * rank).reshape(np.frombuffer(data, ">u4", rank, 4))
    except (EOFError, OSError, ValueError, zlib.error) as error:
        raise DataLossError(f"cannot read {path}; it may be damaged: {error}") from error
