import os
import random
import struct

import numpy as np
import pytest
from google.protobuf import text_format
from onnx import TensorProto, helper, numpy_helper

import flowscope as fs
from flowscope.graph import EdgeKind, GraphError, LimitError, ReadError, Role, Source, Tensor, inline, to_graphdef
from flowscope.graph.formats.records import masked_crc
from flowscope.graph.formats.tf_protos import Event, GraphDef, MetaGraphDef, RunMetadata
from support import FIXTURES
from support.graphs import parse

SIGMOID = FIXTURES / "sigmoid_layer.pbtxt"


def summary(graph):
    return [(op.name, op.type, op.inputs, op.controls, op.device) for op in graph.ops]


def sigmoid_proto():
    return text_format.Parse(SIGMOID.read_text(), GraphDef())


def write_events(path, *events):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        for data in (event.SerializeToString() for event in events):
            length = struct.pack("<Q", len(data))
            file.write(length + struct.pack("<I", masked_crc(length)) + data + struct.pack("<I", masked_crc(data)))
    return path


def written(tmp_path, data, name="model"):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


@pytest.mark.parametrize("name", ["attention_block.pb", "cnn_momentum_ref.pb", "function_call.pb", "while_cond_v1.pb"])
def test_graphdef_survives_a_round_trip(name):
    original = GraphDef.FromString((FIXTURES / name).read_bytes())
    assert GraphDef.FromString(to_graphdef(fs.load(FIXTURES / name))) == original


def test_every_container_gives_the_same_graph_whatever_its_name(tmp_path):
    proto, text = sigmoid_proto(), SIGMOID.read_bytes()
    meta = MetaGraphDef(graph_def=proto)
    trace = Event()
    value = trace.summary.value.add(metadata={"plugin_data": {"plugin_name": "graph_run_metadata_graph"}})
    value.tensor.string_val.append(RunMetadata(function_graphs=[{"pre_optimization_graph": proto}]).SerializeToString())
    paths = [
        written(tmp_path, proto.SerializeToString(), "binary.onnx"),
        written(tmp_path, b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), "from windows 模型.PBTXT"),
        written(tmp_path, meta.SerializeToString(), "meta"),
        written(tmp_path, text_format.MessageToBytes(meta), "meta.txt"),
        write_events(tmp_path / "plain", Event(graph_def=proto.SerializeToString())),
        write_events(tmp_path / "events_meta", Event(meta_graph_def=meta.SerializeToString())),
        write_events(tmp_path / "trace", trace),
    ]
    for path in paths:
        assert summary(fs.load(path)) == summary(fs.load(SIGMOID)), path


def test_a_log_directory_gives_its_newest_graph(tmp_path):
    for run, time in (("a", 1.0), ("b", 3.0), ("c", 2.0)):
        event = Event(wall_time=time, graph_def=to_graphdef(parse(f"{run} Op")))
        write_events(tmp_path / run / "events.out.tfevents.1", event)
    write_events(tmp_path / "d" / "events.out.tfevents.1", Event(wall_time=9.0))
    assert [op.name for op in fs.load(tmp_path).ops] == ["b"]


def test_an_event_file_that_was_cut_short_still_gives_its_graph():
    assert len(fs.load(FIXTURES / "events.out.tfevents.1600000000.cut_short")) == 4


def test_roles_and_edge_kinds():
    graph = parse("c Const; v VariableV2; set Assign v c; log ScalarSummary v; init NoOp ^set; like GuaranteeConst c")
    assert [op.name for op in graph.ops if op.role is not Role.OPERATION] == ["c", "log"]
    assert graph.edges.kind.tolist()[:4] == [EdgeKind.REFERENCE, EdgeKind.DATA, EdgeKind.DATA, EdgeKind.CONTROL]


def test_a_huge_declared_tensor_costs_nothing_until_it_is_decoded(tmp_path):
    text = b"""node { name: "c" op: "Const" attr { key: "value" value { tensor {
        dtype: DT_FLOAT float_val: 1 tensor_shape { dim { size: 100000000 } dim { size: 100000000 } } } } } }"""
    value = fs.load(written(tmp_path, text))["c"].attrs["value"]
    assert value.spec.shape == (100_000_000, 100_000_000)
    with pytest.raises(LimitError):
        value.numpy()


def onnx_file(tmp_path, nodes, weights=(), functions=()):
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3])] for name in "xy")
    model = helper.make_model(helper.make_graph(nodes, "g", *ends, list(weights)), functions=list(functions))
    return written(tmp_path, model.SerializeToString())


def test_onnx_values_become_ports_and_initializers_constants(tmp_path):
    weight = np.arange(3, dtype=np.float32)
    nodes = [
        helper.make_node("Split", ["x"], ["a", "b"], "/head/Split", axis=1),
        helper.make_node("Clip", ["b", "", "w"], ["y"]),
    ]
    graph = fs.load(onnx_file(tmp_path, nodes, [numpy_helper.from_array(weight, "w")]))
    assert graph["Clip_1"].inputs == (Source("/head/Split", 1), None, Source("w"))
    assert graph["/head/Split"].segments == ("head", "Split")
    assert graph["/head/Split"].attrs["axis"] == 1
    assert graph["/head/Split"].dialect.framework == "onnx"
    assert graph["x"].output(0).shape == ("batch", 3)
    assert graph["w"].role is Role.CONSTANT
    assert isinstance(graph["w"].attrs["value"], Tensor)
    np.testing.assert_array_equal(graph["w"].attrs["value"].numpy(), weight)


def test_onnx_scopes_come_from_dynamo_metadata(tmp_path):
    node = helper.make_node("Relu", ["x"], ["y"], "node_relu")
    node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'layers.1', 'layers.1.act', 'relu']")
    assert fs.load(onnx_file(tmp_path, [node]))["node_relu"].segments == ("layers.1", "act", "relu")


@pytest.mark.parametrize("name", ["function_call.pb", "loop_if.onnx"])
def test_bodies_are_inlined_under_their_calls_with_every_input_resolved(name):
    graph = fs.load(FIXTURES / name)
    whole = inline(graph)
    added = [op for op in whole.ops if op.name not in graph]
    assert len(added) > len(graph)
    assert all(any(op.name.startswith(f"{call.name}/") for call in graph.ops) for op in added)
    assert all(source.op in whole for op in whole.ops for source in op.inputs if source)


def calling(name, *callees):
    nodes = [helper.make_node(callee, ["a"], [f"b{i}"], domain="local") for i, callee in enumerate(callees)]
    return helper.make_function("local", name, ["a"], ["b0"], nodes, [helper.make_opsetid("local", 1)])


def test_endless_and_exploding_calls_are_refused(tmp_path):
    top = [helper.make_node("f0", ["x"], ["y"], domain="local")]
    with pytest.raises(GraphError, match="calls itself"):
        fs.draw(onnx_file(tmp_path, top, functions=[calling("f0", "f0")]))
    doubling = [calling(f"f{level}", f"f{level + 1}", f"f{level + 1}") for level in range(40)]
    with pytest.raises(LimitError, match="2,000,000"):
        fs.draw(onnx_file(tmp_path, top, functions=doubling))


def test_a_repeated_name_is_an_error_and_a_missing_input_a_warning():
    with pytest.raises(GraphError, match="2 ops are named 'a'"):
        parse("a Op; a Op")
    with pytest.warns(fs.FlowscopeWarning, match="'b' reads 'gone'"):
        assert len(fs.draw(parse("a Op; b Op a gone")).scene.edges) == 1


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("empty.pb", b"", "is empty"),
        ("cut.pb", (FIXTURES / "attention_block.pb").read_bytes()[:5001], "truncated"),
        ("cut.onnx", (FIXTURES / "resnet.onnx").read_bytes()[:5000], "truncated"),
        ("cut.pbtxt", SIGMOID.read_bytes()[:1000], "truncated or malformed"),
        ("picture.png", b"\x89PNG\r\n\x1a\n" + bytes(100), "no graph found"),
        ("graph.dot", b"digraph { node [shape=box]; a -> b }", "no graph found"),
        ("pointer.onnx", (FIXTURES / "pointer_not_model.onnx").read_bytes(), "Git LFS pointer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_cause_in_one_line(name, data, cause, tmp_path):
    with pytest.raises(ReadError, match=f"^.*{name}: .*{cause}[^\n]*$"):
        fs.load(written(tmp_path, data, name))


@pytest.mark.filterwarnings("ignore::flowscope.graph.FlowscopeWarning")
@pytest.mark.parametrize("name", ["function_call.pb", "loop_if.onnx", "sigmoid_layer.pbtxt"])
def test_damaged_bytes_give_a_diagram_or_our_own_error(name, tmp_path):
    rng, outcomes = random.Random(0), set()
    for _ in range(150):
        data = bytearray((FIXTURES / name).read_bytes())
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            outcomes.add(fs.draw(written(tmp_path, data), depth="all")._repr_svg_()[:4])
        except fs.FlowscopeError:
            outcomes.add("refused")
    assert outcomes == {"<svg", "refused"}


def test_a_misspelt_field_is_warned_of(tmp_path):
    with pytest.warns(fs.FlowscopeWarning, match="'inputs' on line 2"):
        assert (
            len(fs.load(written(tmp_path, b'node { name: "a" op: "X" }\nnode { name: "b" op: "Y" inputs: "a" }'))) == 2
        )


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_refused_rather_than_read_in_part(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ReadError, match="a pipe"):
        fs.load(tmp_path / "pipe")


def test_an_empty_branch_still_passes_on_what_it_returns(tmp_path):
    branch = helper.make_graph([], "branch", [], [helper.make_empty_tensor_value_info("x")])
    nodes = [
        helper.make_node("Not", ["x"], ["c"], "not"),
        helper.make_node("If", ["c"], ["y"], "if", then_branch=branch, else_branch=branch),
    ]
    assert ("x", "if") in {edge[:2] for edge in fs.draw(onnx_file(tmp_path, nodes)).scene.edges}
