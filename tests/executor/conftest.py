import pytest

from flowscope import executor as tf


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture
def session(graph):
    with tf.Session() as session:
        yield session


@pytest.fixture
def v1():
    """TensorFlow itself, building a graph with TensorFlow 1's control flow and variables."""
    v1 = pytest.importorskip("tensorflow", reason="needs TensorFlow as the oracle").compat.v1
    v1.disable_control_flow_v2()
    v1.disable_resource_variables()
    with v1.Graph().as_default():
        yield v1
    v1.enable_control_flow_v2()
    v1.enable_resource_variables()
