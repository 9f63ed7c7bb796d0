import json
import re

import networkx as nx
import pytest

import flowscope as fs
from flowscope.graph import OptionError, Role
from support import FIXTURES
from support.checks import assert_nothing_lost, assert_nothing_overlaps
from support.graphs import parse


def computing(graph, names):
    return {name for name in names if graph[name].role is not Role.CONSTANT}


def test_the_parts_are_networkx_s(cifar):
    network = nx.DiGraph(cifar.to_networkx())
    near = {*nx.ego_graph(network, "pool1", 2), *nx.ego_graph(network.reverse(), "pool1", 2)}
    paths = {name for path in nx.all_simple_paths(network, "pool1", "fully3/Relu") for name in path}
    for options, expected in (
        ({"around": "pool1", "hops": 2}, near),
        ({"feeding": "norm2:0"}, {"norm2", *nx.ancestors(network, "norm2")}),
        ({"between": ("pool1", "fully3/Relu")}, paths),
        ({"between": ("fully3/Relu", "pool1")}, paths),
        ({"scope": "conv2"}, {name for name in network if name.startswith("conv2/")}),
        (
            {"scope": "conv2", "feeding": "conv2/Conv2D"},
            {n for n in network if re.match("conv2/(Conv2D|weights(/read)?)$", n)},
        ),
    ):
        found = fs.focus(cifar, **options)
        assert computing(cifar, found.ops) == computing(cifar, expected)
        assert found.ops == tuple(op.name for op in found.graph.ops)
        assert_nothing_overlaps(found.draw().scene)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("type:LRN", ["norm1", "norm2"]),
        ("type:*Pool", ["pool1", "pool2"]),
        ("conv?/Relu", ["conv1/Relu", "conv2/Relu"]),
        (r"re:^fully\d/Relu$", ["fully3/Relu", "fully4/Relu"]),
        (re.compile("^pool"), ["pool1", "pool2"]),
        (["pool2", "norm1"], ["norm1", "pool2"]),
    ],
)
def test_selectors(cifar, selector, expected):
    assert list(fs.focus(cifar, around=selector, hops=0).matched) == expected


def test_a_scope_is_drawn_open_between_its_neighbours(cifar):
    nodes = {node.id: node for node in fs.focus(cifar, scope="conv1").draw().scene.nodes}
    assert {name for name, node in nodes.items() if node.parent is None} == {"shuffle_batch", "conv1", "pool1"}
    assert nodes["conv1"].open


@pytest.mark.parametrize("name", ["nameless_nodes.onnx", "resnet.onnx", "bert.onnx", "loop_if.onnx"])
def test_every_group_of_a_diagram_is_a_scope(name):
    graph = fs.load(FIXTURES / name)
    for node in fs.draw(graph, depth=2).scene.nodes:
        if not node.open:
            found = fs.focus(graph, scope=node.id)
            assert computing(found.graph, found.ops) >= set(node.members)


def test_a_part_with_inlined_bodies_loses_nothing():
    found = fs.focus(FIXTURES / "loop_if.onnx", feeding="type:If")
    assert_nothing_lost(found.graph, found.draw().scene)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "say what to focus on"),
        ({"scope": "layre"}, "no op matches 'layre'; did you mean 'layer'"),
        ({"around": "Neg"}, "did you mean 'type:Neg'"),
        ({"around": "re:("}, "no regular expression"),
        ({"around": 3}, "not by 3"),
        ({"between": "x"}, "two selectors"),
        ({"between": ("x", "other")}, "no path joins"),
        ({"scope": "other", "feeding": "x"}, "no op is in all"),
    ],
)
def test_bad_selections_are_named(options, message):
    with pytest.raises(OptionError, match=message):
        fs.focus(parse("x Placeholder; layer/a Neg x; layer/b Neg layer/a; other Abs"), **options)


def test_the_command(run, tmp_path):
    path = str(FIXTURES / "resnet.onnx")
    status, out, _ = run("focus", path, "--between", "type:MaxPool", "/layer1/layer1.0/Add", "--json", "-o", "a.json")
    assert (status, json.loads(out)["matched"]) == (0, ["/maxpool/MaxPool", "/layer1/layer1.0/Add"])
    scene = fs.Scene.from_json((tmp_path / "a.json").read_bytes())
    assert {*scene.stripped, *(name for node in scene.nodes for name in node.members)} == set(json.loads(out)["ops"])
