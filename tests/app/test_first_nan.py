import json

import numpy as np
import pytest

import flowscope as fs
from flowscope import executor as tf
from flowscope.graph import to_graphdef
from flowscope.render import palette
from support import FIXTURES
from support.edits import inserted
from support.pictures import fills


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def x():
    return tf.placeholder(tf.float32, [None], name="x")


def test_a_planted_nan_is_found_and_drawn():
    model = fs.load(FIXTURES / "resnet.onnx")
    assert fs.first_nan(model, random=True) is None
    found = fs.first_nan(inserted(model, "/layer2/layer2.0/conv1/Conv", "Sqrt"), random=True)
    ((name, read),) = found.inputs
    assert (found.op, found.type, found.kind) == (f"{name}_planted", "Sqrt", "NaN")
    assert read.low < 0 == read.nans < found.output.nans
    shown = fills(found.draw())
    assert [name for name, fill in shown.items() if fill == palette.BAD] == [found.op]
    assert [shown[name] == palette.CHANGED for name in ("layer1", name, "layer2/layer2.1")] == [True, True, False]


def test_the_run_stops_there_and_changes_nothing_after(x):
    count = tf.Variable(0.0)
    step = count.assign_add(tf.reduce_sum(tf.minimum(tf.exp(x, name="huge"), 1.0)))
    with tf.Session() as session:
        session.run(count.initializer)
        assert session.run(step, {x: [0]}, check_numerics=True) == 1
        with pytest.raises(
            tf.errors.NumericsError, match=r"first Inf is in 'huge'.*'x' is float32 \[2\] 1 to 200"
        ) as raised:
            session.run(step, {x: [1, 200]}, check_numerics=True)
        assert session.run(count) == 1
        assert session.run(step, {x: [200]}, check_numerics="nan") == 2
    assert fs.first_nan(raised.value).output[2:] == (pytest.approx(np.e), pytest.approx(np.e), 0, 1)


def test_folding_and_fusing_hide_nothing(graph, x):
    fused = tf.tanh(tf.log(x - 2, name="fused") * 2)
    assert fs.first_nan(graph, {x: np.ones(1 << 20)}, fused).op == "fused"
    assert fs.first_nan(graph, {x: [1]}, x + tf.sqrt(-1.0, name="folded")).op == "folded"


def test_feeds_weights_and_updates_are_origins_too(graph, x):
    assert fs.first_nan(graph, {x: [1, np.nan]}, -x).op == "x"
    assert fs.first_nan(graph, {x: [1]}, x * tf.constant([1, np.nan], name="weights")).op == "weights"
    total = tf.Variable([3e38], name="total")
    found = fs.first_nan(graph, {x: [3e38]}, tf.assign_add(total, x, name="update"))
    assert (found.op, found.inputs[0][1].infs) == ("update", 0)
    with tf.Session() as session:
        session.run(total.assign([np.nan]))
        assert fs.first_nan(session, {x: [1]}, x * total).op == "total"


def test_masks_and_bounds_pass_unless_they_do_harm(graph, x):
    mask, feeds = tf.constant([0, -np.inf], name="mask"), {x: [1, 2]}
    assert fs.first_nan(graph, feeds, [tf.nn.softmax(x + mask), tf.minimum(x, np.inf)]) is None
    assert fs.first_nan(graph, feeds, tf.multiply(mask, 0.0, name="harm")).op == "harm"
    assert fs.first_nan(graph, feeds, tf.multiply(x, np.inf, name="spread")).op == "spread"
    assert fs.first_nan(graph, feeds, x + mask).op == "mask"


def test_within_a_loop_and_not_on_the_other_branch(graph, x):
    shrunk = tf.while_loop(lambda i, y: i < 5, lambda i, y: (i + 1, tf.sqrt(y - 1, name="root")), (0, x))[1]
    assert fs.first_nan(graph, {x: [9]}, shrunk).op == "while/root"
    assert fs.first_nan(graph, {x: [-1]}, tf.cond(x[0] > 0, lambda: tf.log(x), lambda: x)) is None


def test_the_command(run, graph, x, tmp_path):
    weight = tf.Variable(1.0)
    tf.train.GradientDescentOptimizer(0.6).minimize(tf.reduce_sum(tf.sqrt(weight, name="root") * x), name="train")
    tf.global_variables_initializer()
    (tmp_path / "model.pb").write_bytes(to_graphdef(graph.frozen()))
    np.save("x.npy", np.ones(1))
    arguments = ["run", "model.pb", "--feed", "x=x.npy", "--train", "train", "--fetch", "root"]
    assert run(*arguments, "--check-numerics")[0] == 0
    status, out, _ = run(*arguments, "--steps", "9", "--draw-nan", "a.svg", "--json")
    assert (status, json.loads(out)["fault"]["op"], json.loads(out)["fault"]["inputs"][0]["high"] < 0) == (
        1,
        "root",
        True,
    )
    assert ">first NaN<" in (tmp_path / "a.svg").read_text(encoding="utf-8")
