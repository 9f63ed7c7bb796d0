"""Every case in TensorFlow: the same values from its graph or ours, run by it or by us."""

import pytest

import flowscope as fs
from flowscope import executor as tf
from support.cases import CASES, built, with_gradients
from support.values import assert_same, by_name


@pytest.mark.parametrize("name", CASES)
def test_the_same_program_gives_the_same_values_and_gradients(name, v1, session):
    assert_same(session.run(*with_gradients(tf, name)), v1.Session().run(*with_gradients(v1, name)))


@pytest.mark.parametrize("shapes", ["known", "rank"])
@pytest.mark.parametrize("name", CASES)
def test_we_run_the_graph_that_tensorflow_builds(name, shapes, v1):
    outputs, feeds = with_gradients(v1, name, shapes)
    found = tf.Session(fs.load(v1.get_default_graph())).run([output.name for output in outputs], by_name(feeds))
    assert_same(found, v1.Session().run(outputs, feeds))


@pytest.mark.parametrize("name", [name for name in CASES if {"cond", "loop"} & set(name.split("_"))])
def test_we_run_functional_control_flow_and_its_gradients(name, v1):
    v1.enable_control_flow_v2()
    outputs, feeds = with_gradients(v1, name)
    loaded = fs.load(v1.get_default_graph())
    assert loaded.functions
    assert_same(
        tf.Session(loaded).run([output.name for output in outputs], by_name(feeds)), v1.Session().run(outputs, feeds)
    )


@pytest.mark.parametrize("name", CASES)
def test_tensorflow_runs_the_graph_that_we_build(name, v1, graph, session):
    outputs, feeds = with_gradients(tf, name)
    v1.import_graph_def(v1.GraphDef.FromString(graph.as_graph_def(add_shapes=True).SerializeToString()), name="")
    assert_same(session.run(outputs, feeds), v1.Session().run([output.name for output in outputs], by_name(feeds)))


@pytest.mark.parametrize("name", CASES)
def test_we_know_as_much_of_shapes_as_tensorflow(name, v1):
    for ours, theirs in zip(built(tf, name)[1], built(v1, name)[1], strict=True):
        if theirs.shape.is_fully_defined():
            assert ours.shape.as_list() == theirs.shape.as_list()
