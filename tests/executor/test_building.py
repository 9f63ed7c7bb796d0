from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import flowscope as fs
from flowscope import executor as tf


def named_ops(tf):
    a, b = tf.constant(1.0), tf.placeholder("float", [None, 2])
    made = [
        a,
        b,
        tf.constant(2),
        a + b,
        b + 1,
        tf.add(a, b),
        a * b,
        a - b,
        a / b,
        -a,
        b[0],
        tf.reduce_sum(b),
        tf.Variable(1),
    ]
    for _ in range(2):
        with tf.name_scope("layer") as scope:
            made += [tf.nn.relu(b, name="out"), tf.nn.relu(b, name="OUT"), tf.Variable(1.0, name="w")]
        with tf.variable_scope("shared", reuse=tf.AUTO_REUSE), tf.name_scope("ignored"):
            made += [tf.get_variable("w", [2]), tf.identity(a)]
        with tf.variable_scope(None, "block"):
            made += [tf.get_variable("w", [2])]
    with tf.name_scope(scope):
        made += [tf.identity(a), tf.group(a, b)]
    made += [
        tf.zeros([2]),
        tf.random_normal([2]),
        tf.argmax(b),
        tf.summary.scalar("a b", a),
        tf.global_variables_initializer(),
    ]
    return [item.name for item in made]


def test_names_are_unique_as_in_tensorflow():
    assert named_ops(tf)[:6] == ["Const:0", "Placeholder:0", "Const_1:0", "add:0", "add_1:0", "Add_2:0"]


def test_names_are_tensorflows(v1):
    assert named_ops(tf) == named_ops(v1)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1, tf.int32), (2**40, tf.int64), ([1, 2.5], tf.float32), (True, tf.bool), (1j, tf.complex128), ("é", tf.string),
     (np.ones(2), tf.float64), (np.uint8(3), tf.uint8)],
)  # fmt: skip
def test_default_dtypes(value, dtype):
    assert tf.constant(value).dtype == dtype


def test_a_constant_keeps_the_value_that_it_was_given(session):
    values = np.zeros(2)
    constant = tf.constant(values)
    values += 1
    session.run(constant)[:] = 5
    assert session.run(constant).tolist() == [0, 0]


def test_shapes():
    shape = tf.matmul(tf.placeholder("float", [None, 3]), tf.ones([3, 5])).get_shape()
    assert (shape.as_list(), shape[0].value, shape[1].value, int(shape[1]), str(shape)) == (
        [None, 5],
        None,
        5,
        5,
        "(?, 5)",
    )
    assert tf.placeholder(tf.int32).shape.ndims is None


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (
            lambda: tf.matmul(tf.ones([2, 3]), tf.ones([2, 3]), name="dense"),
            ValueError,
            r"'dense' \(MatMul\).*\[2, 3\]",
        ),
        (lambda: tf.ones([2]) + tf.ones([3]), ValueError, r"'add' \(AddV2\).*broadcast"),
        (lambda: tf.constant(1) + tf.constant(1.0), TypeError, r"'add'.*float32.*int32"),
        (lambda: tf.constant(1) * 0.5, TypeError, "'mul'.*expected int32"),
        (lambda: tf.sqrt(4), TypeError, "'Sqrt'.*int32"),
        (lambda: tf.reshape(tf.ones([6]), [4, -1]), ValueError, "'Reshape'.*6 elements"),
        (lambda: tf.constant([1, 2, 3], shape=[2]), ValueError, "'Const'.*3 values"),
        (lambda: tf.constant([[1], [2, 3]]), ValueError, "rectangular"),
        (lambda: tf.reduce_sum(tf.ones([2]), 1), ValueError, "'Sum'.*no axis 1"),
        (lambda: tf.ones([2])[2], ValueError, "'strided_slice'.*out of bounds"),
        (
            lambda: tf.nn.conv2d(tf.ones([1, 4, 4, 3]), tf.ones([2, 2, 2, 1]), 1, "SAME"),
            ValueError,
            "'Conv2D'.*3 channels",
        ),
        (lambda: tf.assign(tf.Variable([1]), [1, 2]), ValueError, "'Assign'.*shape"),
        (lambda: tf.assign(tf.constant(1), 2), TypeError, "only a variable"),
        (lambda: bool(tf.constant(True)), TypeError, "tf.cond"),
        (lambda: tf.constant(1, name="a b"), ValueError, "not a valid name"),
        (lambda: tf.cond(True, lambda: 1, lambda: 1.0), TypeError, "'cond'.*int32 and float32"),
        (
            lambda: tf.while_loop(lambda x: True, lambda x: tf.tile(x, [2]), [tf.ones([1])]),
            ValueError,
            "shape_invariants",
        ),
        (lambda: tf.reshape(tf.ones([6]), [6 / 2, 2]), TypeError, "'Reshape'.*shape must be whole numbers"),
        (lambda: tf.random_normal([2.5]), TypeError, "shape must be whole numbers"),
        (lambda: tf.argmax([[1]], 1.0), TypeError, "'ArgMax'.*dimension must be whole numbers"),
        (lambda: tf.one_hot([1.0], 2), TypeError, "'one_hot'.*indices must be whole numbers"),
        (lambda: tf.nn.max_pool(tf.ones([1, 4, 4, 3]), 2, 1.5, "SAME"), ValueError, "strides must be whole numbers"),
        (lambda: tf.eye(-1), ValueError, "not a shape"),
        (lambda: tf.ones([2])[..., ...], ValueError, "'strided_slice'.*one ellipsis"),
        (lambda: tf.Print(1, tf.ones([2])), TypeError, "'Print'.*data must be a list"),
        (lambda: tf.nn.top_k(1.0), ValueError, "'TopKV2'.*at least one axis"),
        (lambda: tf.nn.in_top_k(tf.ones([3, 2]), [0], 1), ValueError, "'in_top_k'.*3 and 1"),
        (lambda: tf.nn.embedding_lookup([tf.ones([2])] * 2, [0]), ValueError, "2 shards"),
        (lambda: tf.scatter_add(tf.Variable([1, 2]), [0, 0], [5]), ValueError, r"'ScatterAdd'.*\[2\], not \[1\]"),
        (lambda: tf.unsorted_segment_sum([1, 2, 3], [0, 1], 2), ValueError, "'UnsortedSegmentSum'.*leading axes"),
        (lambda: tf.summary.scalar(tf.constant(1.0), "loss"), TypeError, "name comes first"),
        (lambda: tf.train.Saver(tf.Variable([1, 2])), TypeError, "list of variables"),
        (lambda: tf.variables_initializer([tf.constant(1)]), TypeError, "list of variables"),
        (lambda: tf.train.Saver([tf.Variable(1)]).save("model", tf.Session()), TypeError, "session and then a path"),
        (lambda: tf.Session(config={"allow_soft_placement": True}), TypeError, "ConfigProto"),
        (lambda: [tf.get_variable("w", [1]), tf.get_variable("w", [1])], ValueError, "'w' already exists"),
        (lambda: tf.train.AdamOptimizer().minimize(tf.constant(1.0)), ValueError, "no variables"),
    ],
)
def test_mistakes_are_named_as_they_are_built(build, error, message):
    with pytest.raises(error, match=message) as caught:
        build()
    assert isinstance(caught.value, fs.FlowscopeError)


def test_ops_go_into_the_graph_of_their_inputs(graph):
    with tf.Graph().as_default() as other:
        x = tf.constant(1)
    assert (x + 1).graph is other is not tf.get_default_graph()
    with pytest.raises(ValueError, match="another graph"):
        x + tf.constant(1)


def test_variables_are_shared_by_name(session):
    with tf.variable_scope("a", initializer=tf.ones_initializer) as scope:
        first = tf.get_variable("w", [2], regularizer=tf.nn.l2_loss)
        scope.reuse_variables()
        assert tf.get_variable("w") is first
        with pytest.raises(ValueError, match="no variable 'a/v'"):
            tf.get_variable("v", [2])
    with tf.variable_scope("b"), tf.variable_scope(scope):
        assert tf.get_variable("w") is first
    tf.global_variables_initializer().run()
    assert session.run(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == [1]


def test_a_variable_may_start_from_another(session):
    first = tf.Variable(tf.random_normal([3]))
    second = tf.Variable(first * 2)
    third = tf.Variable(second.initialized_value() + first)
    tf.global_variables_initializer().run()
    np.testing.assert_allclose(session.run([second, third]), [first.eval() * 2, first.eval() * 3], 1e-6)


@pytest.mark.parametrize("draw", [tf.random_normal, tf.random_uniform, tf.truncated_normal])
def test_a_seed_fixes_the_stream_of_each_session(draw):
    seeded, free = draw([4], seed=3), draw([4])
    tf.set_random_seed(1)
    tensors = [seeded, draw([4]), draw([4]), free]
    first, second = (np.array([session.run(tensors) for _ in range(2)]) for session in (tf.Session(), tf.Session()))
    np.testing.assert_array_equal(first[:, :3], second[:, :3])
    assert len(np.unique(first)) == first.size
    assert (first[:, 3] != second[:, 3]).all()


def test_distributions(session):
    tf.set_random_seed(0)
    size = [100_000]
    normal, cut, even = session.run(
        [tf.random_normal(size, 1, 2), tf.truncated_normal(size), tf.random_uniform(size, 2, 4)]
    )
    np.testing.assert_allclose([normal.mean(), normal.std(), cut.std(), even.mean()], [1, 2, 0.8796, 3], atol=0.02)
    assert abs(cut).max() <= 2 <= even.min() < even.max() <= 4
    assert set(session.run(tf.random_uniform(size, 1, 4, tf.int32))) == {1, 2, 3}
    assert sorted(session.run(tf.random_shuffle(tf.range(9)))) == list(range(9))
    assert session.run(tf.multinomial(np.log([[0.2, 0.8]]), 10_000)).mean() == pytest.approx(0.8, abs=0.02)


def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask(session):
    x = tf.ones([100_000])
    dropped = tf.nn.dropout(x, 0.8, seed=0)
    values, (slopes,) = session.run([dropped, tf.gradients(dropped, x)])
    assert set(values) == {0, 1.25}
    assert values.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(values, slopes)


def test_gradients_add_ops_under_their_own_scope(graph):
    x, unused = tf.Variable(1.0), tf.Variable(1.0)
    y = tf.cond(x > 0, lambda: x * x, lambda: x) + tf.stop_gradient(unused)
    before = len(graph.get_operations())
    assert tf.gradients(y, [x, unused])[1] is None
    assert {op.name.split("/")[0] for op in graph.get_operations()[before:]} == {"gradients"}


def test_a_graph_is_drawn_as_it_is_built(graph):
    with tf.device("/cpu:0"), tf.name_scope("layer"):
        tf.nn.relu(tf.placeholder(tf.float32, [None, 3], "x"))
    loaded = fs.load(graph)
    tf.no_op()
    assert (len(loaded), loaded["layer/Relu"].device, loaded["layer/Relu"].output(0).shape) == (
        2,
        "/device:CPU:0",
        (None, 3),
    )
    assert {node.id for node in fs.draw(graph, depth="all").scene.nodes} == {"layer", "layer/x", "layer/Relu", "NoOp"}


def test_a_variable_is_trainable_unless_it_says_otherwise():
    made = [tf.Variable(1.0, None), tf.get_variable("w", [1], trainable=None), tf.Variable(1.0, False)]
    assert tf.trainable_variables() == made[:2]


def test_a_list_of_numpy_scalars_is_float32():
    assert tf.constant([np.sqrt(2), 1]).dtype == tf.float32


def test_indices_beyond_int32_and_new_axes(session):
    assert tf.constant([1, 2])[tf.newaxis, : 2**40].eval().tolist() == [[1, 2]]


def test_a_list_of_one_table_is_looked_up_as_the_table(session):
    assert tf.nn.embedding_lookup([tf.constant([[1], [2]])], [1, 0]).eval().tolist() == [[2], [1]]


def test_the_gradient_of_a_gather_along_an_inner_axis_needs_no_rank(session):
    x = tf.placeholder(tf.float32)
    (gradient,) = tf.gradients(tf.gather(x, [[2, 0, 2]], axis=-2), x)
    assert gradient.eval({x: np.ones((1, 3, 2))}).tolist() == [[[1, 1], [0, 0], [2, 2]]]


def test_a_depthwise_convolution_of_no_images_has_a_gradient(session):
    x = tf.zeros([0, 6, 6, 4])
    (gradient,) = tf.gradients(tf.nn.depthwise_conv2d(x, tf.ones([3, 3, 4, 2]), 2, "SAME"), x)
    assert gradient.eval().shape == (0, 6, 6, 4)


def test_scopes_apply_only_in_their_own_thread(graph):
    x = tf.constant(1)
    with tf.name_scope("here"), tf.device("/cpu:0"), tf.control_dependencies([x]), ThreadPoolExecutor(1) as pool:
        op = pool.submit(tf.negative, x).result().op
    assert (op.name, op.device, op.control_inputs) == ("Neg", "", [])


def test_a_graph_that_was_described_still_shows_later_changes(graph, session):
    x = tf.placeholder(tf.float32, name="x")

    def body(count, y):
        graph.frozen()
        return count + 1, y * x

    y = tf.while_loop(lambda count, y: count < 2, body, (0, x))[1]
    assert y.eval({x: 2}) == 8
    x.set_shape([])
    assert graph.frozen()["x"].output(0).shape == ()
    assert session.run(tf.gradients(y, x), {x: 2}) == [12]


def test_the_root_variable_scope_can_be_opened_again():
    weights = tf.get_variable("weights", [1])
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        assert tf.get_variable("weights") is weights
        assert tf.constant(1, name="one").name == "one:0"


@pytest.mark.parametrize("text", [["a"], np.array(["a"]), np.array([b"a"], object)])
def test_lists_and_arrays_of_strings_can_be_added(text, session):
    assert tf.add(text, text).eval().tolist() == [b"aa"]
