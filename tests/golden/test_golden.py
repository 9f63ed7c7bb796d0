from dataclasses import replace
from pathlib import Path

import pytest

import flowscope as fs
from support import FIXTURES, golden

HERE = Path(__file__).parent
OPENED = {
    "cifar10": {"expand": ["conv1"]},
    "attention_block.pb": {"depth": 2},
    "bert.onnx": {"depth": 3},
    "cnn_momentum_ref.pb": {"expand": ["conv2", "train"]},
    "function_call.pb": {"depth": "all"},
    "loop_if.onnx": {"depth": "all", "flow": "down"},
    "mnist_softmax.pbtxt": {"depth": 2},
    "resnet.onnx": {"depth": 3},
    "sigmoid_layer.pbtxt": {"depth": 2, "flow": "right"},
    "while_cond_v1.pb": {"depth": 2},
}


@pytest.mark.parametrize("state", ["closed", "opened"])
@pytest.mark.parametrize("name", OPENED)
def test_diagram_is_as_pinned(name, state, cifar, request):
    diagram = fs.draw(cifar if name == "cifar10" else FIXTURES / name, **(OPENED[name] if state == "opened" else {}))
    path = HERE / f"{Path(name).stem}_{state}"
    golden.check(diagram.scene, path, HERE / "failures", request.config.getoption("--update-golden"))


def test_a_failure_says_what_moved_and_shows_it(cifar, tmp_path):
    scene = fs.draw(cifar).scene
    nodes = tuple(node._replace(x=node.x + 5) if node.id == "pool1" else node for node in scene.nodes)
    with pytest.raises(AssertionError, match=r"node pool1 moved by \(\+5, \+0\)\n  edge read -> process_image is gone"):
        golden.check(replace(scene, nodes=nodes, edges=scene.edges[1:]), HERE / "cifar10_closed", tmp_path)
    assert (tmp_path / "cifar10_closed.png").stat().st_size > 10_000


def test_a_change_of_colour_alone_fails(cifar, tmp_path, monkeypatch):
    monkeypatch.setattr("flowscope.render.palette.TEMPLATES", ("#ee8866",))
    with pytest.raises(AssertionError, match="drawn differently"):
        golden.check(fs.draw(cifar).scene, HERE / "cifar10_closed", tmp_path)
