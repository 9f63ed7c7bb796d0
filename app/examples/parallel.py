"""Data-parallel training on a Dask cluster.

`python -m flowscope.examples.parallel [ADDRESS]` trains a small network on a scheduler's workers, or on two local ones,
and draws where its ops ran to parallel_network.svg. Each worker takes a share of the batch. Task 0 keeps the weights.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

import flowscope as fs
from flowscope import executor as tf

CLASSES = 10


class Network(NamedTuple):
    shares: list[tuple[tf.Tensor, tf.Tensor]]  # each worker's examples and labels
    loss: tf.Tensor
    step: tf.Operation
    init: tf.Operation


def build(workers: int, widths: tuple[int, ...] = (64, 128, CLASSES)) -> Network:
    with tf.device("/job:worker/task:0"), tf.name_scope("weights"):
        shapes = enumerate(pairwise(widths))
        weights = [tf.Variable(tf.random_normal(shape, stddev=shape[0] ** -0.5, seed=at + 1)) for at, shape in shapes]
    optimizer, shares, losses, gradients = tf.train.MomentumOptimizer(0.05, 0.9), [], [], []
    for task in range(workers):
        with tf.device(f"/job:worker/task:{task}"), tf.name_scope(f"tower_{task}"):
            x, labels = tf.placeholder(tf.float32, [None, widths[0]], "x"), tf.placeholder(tf.int32, [None], "labels")
            shares.append((x, labels))
            for hidden in weights[:-1]:
                x = tf.nn.relu(tf.matmul(x, hidden))
            logits = tf.matmul(x, weights[-1])
            losses.append(tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)))
        gradients.append(tf.gradients(losses[-1], weights))  # each is placed with its forward op
    with tf.device("/job:worker/task:0"), tf.name_scope("average"):
        loss, *means = (tf.add_n(list(terms)) / workers for terms in (losses, *zip(*gradients, strict=True)))
    step = optimizer.apply_gradients(zip(means, weights, strict=True))
    return Network(shares, loss, step, tf.global_variables_initializer())


def batches(network: Network, size: int) -> Iterator[dict[Any, Any]]:
    """Feeds of noisy points around a centre for each class, with `size` examples for each worker."""
    generator, width = np.random.default_rng(0), network.shares[0][0].shape[1]
    centres = generator.normal(size=(CLASSES, width))
    while True:
        drawn = generator.integers(CLASSES, size=(len(network.shares), size), dtype=np.int32)
        points = (centres[drawn] + 2 * generator.normal(size=(*drawn.shape, width))).astype(np.float32)
        yield dict(zip(network.shares, zip(points, drawn, strict=True), strict=True))


def train(client: Any, steps: int = 30) -> Iterator[float]:
    """Yield the loss of each step."""
    with tf.Graph().as_default():
        network = build(len(client.nthreads()))
        with tf.Session(client) as session:
            session.run(network.init)
            for _, feeds in zip(range(steps), batches(network, 128), strict=False):
                yield float(session.run([network.loss, network.step], feeds)[0])
            fs.draw(session, color="device", legend=True).save("parallel_network.svg")


def main(address: str | None = None) -> None:
    from distributed import Client

    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(address) if address else Client(**local) as client:
        for step, loss in enumerate(train(client)):
            print(f"step {step}: loss {loss:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
