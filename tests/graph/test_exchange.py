"""To and from other graph tools: networkx, igraph, GraphML and DOT."""

from collections import Counter

import networkx as nx
import pytest

import flowscope as fs
from flowscope.graph import Graph
from support import FIXTURES
from support.files import wiring, written
from support.graphs import op, random_graph

DOT = r"""
/* a comment */ strict digraph "two words" {
  node [shape=box]; rankdir=LR  // another
  a -> b -> {c d} [color=red]
  subgraph cluster_outer { label="Outer"; e; subgraph cluster_inner { label=Inner; f -> g } }
  "quo\"ted" -> "jo" + "ined"; {c; d} -> e:port:n -> f
  a -> b; -1.5 -> 层
}
"""


@pytest.fixture
def pygraphviz():
    return pytest.importorskip("pygraphviz", reason="Graphviz is the oracle here; install the `oracles` extra")


def links(graph):
    return Counter(
        (other, op.name) for op in graph.ops for other in [*(source.op for source in op.inputs), *op.controls]
    )


def essentials(graph):
    return {op.name: (op.type, op.inputs, set(op.controls), op.segments) for op in graph.ops}


@pytest.mark.parametrize("seed", range(4))
def test_a_graph_comes_back_from_networkx_and_graphml(seed, tmp_path):
    graph = random_graph(seed)
    nx.write_graphml(graph.to_networkx(), tmp_path / "g.graphml")
    assert essentials(fs.load(graph.to_networkx())) == essentials(graph)
    assert essentials(fs.load(tmp_path / "g.graphml")) == essentials(graph)


def test_a_graph_and_a_view_come_back_from_igraph(cifar):
    igraph = pytest.importorskip("igraph", reason="needs igraph; install the `igraph` extra")
    assert essentials(fs.load(cifar.to_igraph())) == essentials(cifar)
    diagram = fs.draw(cifar)
    assert links(fs.load(diagram.to_igraph())) == Counter(list(diagram.to_networkx().edges))
    assert wiring(fs.load(igraph.Graph([(0, 1), (1, 2)], directed=True))) == {"0": [], "1": ["0"], "2": ["1"]}


def test_any_networkx_graph_draws():
    graph = nx.grid_2d_graph(3, 3)
    scene = fs.draw(graph).scene
    assert (len(scene.nodes), len(scene.edges)) == (len(graph), graph.number_of_edges())


def test_a_view_has_its_closed_nodes_and_drawn_edges(cifar):
    diagram = fs.draw(cifar, expand=["conv1"])
    view = diagram.to_networkx()
    assert set(view) == {node.id for node in diagram.scene.nodes if not node.open}
    assert set(view.edges) == {(edge.source, edge.target) for edge in diagram.scene.edges}
    assert view.nodes["conv1/Conv2D"]["parent"] == "conv1"


def test_dot_clusters_are_scopes_and_html_labels_text(tmp_path):
    assert fs.load(written(tmp_path, DOT.encode()))["g"].segments == ("Outer", "Inner", "g")
    assert ("tower", "dense_1 (Dense)") in [op.segments for op in fs.load(FIXTURES / "siamese.dot").ops]


@pytest.mark.parametrize(
    "text",
    [DOT, DOT.replace("strict", ""), "graph { a -- b -- c; d }", (FIXTURES / "siamese.dot").read_text("utf-8")],
    ids=["strict", "plain", "undirected", "keras"],
)
def test_dot_is_read_as_graphviz_reads_it(text, pygraphviz, tmp_path):
    ours, theirs = fs.load(written(tmp_path, text.encode())), pygraphviz.AGraph(string=text)
    assert {op.name for op in ours.ops} == set(theirs.nodes())
    assert links(ours) == Counter(tuple(edge) for edge in theirs.edges())


def test_a_graph_comes_back_from_dot_with_its_text_as_text(tmp_path):
    names = ['a"] b -> c [', "<b>x</b>", "back\\nslash", "s & t/&amp;", "s & t/层", "node"]
    graph = Graph((op(names[0]), *(op(name, "Op", names[0]) for name in names[1:])))
    back = fs.load(written(tmp_path, graph.to_dot().encode()))
    assert essentials(back) == essentials(graph)


def test_graphviz_reads_what_we_write(cifar, pygraphviz, tmp_path):
    raw = pygraphviz.AGraph(string=cifar.to_dot())
    assert Counter(tuple(edge) for edge in raw.edges()) == links(cifar)
    diagram = fs.draw(cifar, expand=["conv1"])
    diagram.save(tmp_path / "view.dot")
    view = pygraphviz.AGraph(str(tmp_path / "view.dot"))
    assert {tuple(edge) for edge in view.edges()} == set(diagram.to_networkx().edges)
    clusters = {cluster.graph_attr["label"]: set(cluster.nodes()) for cluster in view.subgraphs()}
    assert clusters == {"conv1": {node.id for node in diagram.scene.nodes if node.parent == "conv1"}}
