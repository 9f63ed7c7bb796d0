"""Have TensorFlow log a graph with run metadata. As a script, it writes the fixture `timed_logdir`."""

import sys

import numpy as np


def write(v1, folder):
    """Two traced steps, of 256 and then 512 rows. `wide/MatMul` is by far the most work. Returns the last metadata."""
    with v1.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", [None, 1024], name="x")
        with v1.name_scope("wide"):
            hidden = v1.tanh(v1.matmul(x, v1.Variable(v1.random.normal([1024, 1024]), name="weights")))
        with v1.name_scope("narrow"):
            scores = v1.matmul(hidden, v1.Variable(v1.random.normal([1024, 2]), name="weights"))
        loss = v1.reduce_mean(v1.square(scores), name="loss")
        session.run(v1.global_variables_initializer())
        with v1.summary.FileWriter(str(folder), session.graph) as writer:
            for step, rows in enumerate((256, 512)):
                metadata, options = v1.RunMetadata(), v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE)
                session.run(loss, {x: np.ones((rows, 1024), "f")}, options, metadata)
                writer.add_run_metadata(metadata, f"step{step}", step)
    return metadata


if __name__ == "__main__":
    import tensorflow

    write(tensorflow.compat.v1, sys.argv[1])
