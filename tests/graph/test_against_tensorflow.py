"""Files that TensorFlow writes, read back without it."""

import numpy as np
import pytest

import flowscope as fs
from flowscope.graph import to_graphdef

tf = pytest.importorskip("tensorflow", reason="TensorFlow is the oracle here; install the `oracles` extra").compat.v1

VALUES = [
    np.arange(6, dtype=np.float32).reshape(2, 3),
    np.full((2, 2), 1.5, dtype=np.float16),
    np.array([True, False]),
    np.array(-7, dtype=np.int8),
    np.array([1 + 2j], dtype=np.complex64),
    np.array([b"a", b"\xff"], dtype=object),
    np.zeros((0, 3), dtype=np.int64),
]


@pytest.fixture(scope="module")
def model():
    with tf.Graph().as_default() as graph:
        for index, value in enumerate(VALUES):
            tf.constant(value, name=f"value{index}")
        value = tf.placeholder(tf.float32, [None, 4], name="x")
        for name in ("one", "two"):
            with tf.variable_scope(name), tf.device("/cpu:0"):
                value = tf.nn.relu(tf.matmul(value, tf.get_variable("w", [4, 4], initializer=tf.ones_initializer())))
        value = tf.while_loop(lambda i, _: i < 3, lambda i, v: (i + 1, 2 * v), [0, value])[1]
        loss = tf.reduce_sum(tf.split(value, 2, axis=1)[1], name="loss")
        tf.summary.scalar("logged", loss)
        tf.train.AdamOptimizer(name="step").minimize(loss)
        tf.global_variables_initializer()
        tf.train.Saver(name="keeper")
    return graph


def test_ops_wiring_devices_shapes_and_dtypes_agree(model, tmp_path):
    with model.as_default():
        tf.train.export_meta_graph(str(tmp_path / "m.meta"))
    graph = fs.load(tmp_path / "m.meta")
    assert [op.name for op in graph.ops] == [op.name for op in model.get_operations()]
    for theirs in model.get_operations():
        ours = graph[theirs.name]
        assert (ours.type, ours.device) == (theirs.type, theirs.device)
        assert [f"{source.op}:{source.port}" for source in ours.inputs] == [tensor.name for tensor in theirs.inputs]
        assert set(ours.controls) == {op.name for op in theirs.control_inputs}
        for port, tensor in enumerate(theirs.outputs):
            assert ours.output(port).dtype == tensor.dtype.base_dtype.name
            assert ours.output(port).shape == (None if tensor.shape.rank is None else tuple(tensor.shape.as_list()))


def test_tensors_decode_to_their_values(model, tmp_path):
    graph = fs.load(tf.train.write_graph(model, str(tmp_path), "g.pbtxt"))
    for index, value in enumerate(VALUES):
        np.testing.assert_array_equal(graph[f"value{index}"].attrs["value"].numpy(), value, strict=True)


def test_tensorflow_runs_what_we_write_back(model, tmp_path):
    with model.as_default():
        tf.summary.FileWriter(str(tmp_path), model).close()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(tf.GraphDef.FromString(to_graphdef(fs.load(tmp_path))), name="")
        session.run("init")
        assert session.run("loss:0", {"x:0": np.ones((1, 4))}) == 2 * 16 * 8


def test_machinery_stands_aside_whatever_it_is_called(model, tmp_path):
    nodes = {node.id: node for node in fs.draw(tf.train.write_graph(model, str(tmp_path), "g.pb", False)).scene.nodes}
    assert {"gradients", "step", "keeper", "init"} <= {name for name, node in nodes.items() if node.auxiliary}
    assert not any(nodes[name].auxiliary for name in ("x", "one", "two", "loss"))
    assert nodes["one"].template == nodes["two"].template is not None
