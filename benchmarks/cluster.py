"""What a step on a Dask cluster costs beside its work, and from what size two workers beat one process.

Each worker and the local session have one thread, so that two cores stand for two machines.
"""

import os

os.environ |= dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

import statistics
import time

from distributed import Client

from flowscope import executor as tf
from flowscope.examples import parallel

WIDTHS = (256, 1024, 1024, parallel.CLASSES)
SOFT = tf.ConfigProto(allow_soft_placement=True)


def medians(works, turns):
    """In milliseconds. The sides take turns."""
    times = [[] for _ in works]
    for _ in range(turns + 2):
        for work, listed in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            listed.append(1000 * (time.perf_counter() - start))
    return [statistics.median(listed[2:]) for listed in times]


def compare(label, client, init, step, feeds, turns):
    with tf.Session(config=SOFT) as local, tf.Session(client) as remote:
        for session in (local, remote):
            session.run(init)
        alone, spread = medians([lambda: local.run(step, feeds), lambda: remote.run(step, feeds)], turns)
    print(f"| {label} | {alone:.3g} | {spread:.3g} | {alone / spread:.2f} |", flush=True)


def main():
    print("| Step | One process, ms | Two workers, ms | Speed-up |\n| --- | --- | --- | --- |")
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        with tf.Graph().as_default():
            count = tf.Variable(0.0)
            compare("One update on one worker", client, count.initializer, count.assign_add(1), {}, 50)
        for widths, size in (((4, 4, parallel.CLASSES), 1), *((WIDTHS, size) for size in (64, 256, 1024, 4096, 16384))):
            with tf.Graph().as_default():
                network = parallel.build(2, widths)
                label = f"Data-parallel, {'tiny' if size == 1 else f'{size:,} examples each'}"
                feeds, turns = next(parallel.batches(network, size)), 30 if size < 1000 else 7
                compare(label, client, network.init, network.step, feeds, turns)


if __name__ == "__main__":
    main()
