import json
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

import flowscope as fs
from flowscope import executor as tf
from support import FIXTURES

SIGMOID = str(FIXTURES / "sigmoid_layer.pbtxt")


def test_version(run):
    assert run("--version") == (0, f"flowscope {version('flowscope')}\n", "")


def test_flags_are_the_keywords_of_draw(run, cifar, tmp_path):
    flags = "--depth 2 --expand conv1/weights --expand save --flow right --without series,templates --without infer"
    assert run("draw", "--example", "cifar10", "-o", "a.json", *flags.split(), "--seed", "3", "--aside", "read")[0] == 0
    expected = fs.draw(
        cifar,
        depth=2,
        expand=["conv1/weights", "save"],
        flow="right",
        without=["series", "templates"],
        seed=3,
        aside=["read"],
    )
    assert json.loads((tmp_path / "a.json").read_text()) == json.loads(expected.scene.to_json())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere.pb"], "nowhere.pb: No such file"),
        (["."], "no event files"),
        ([str(FIXTURES.parent / "conftest.py")], "no graph found"),
        ([], "either a FILE or --example"),
        (["--example", "mnist"], "choose from cifar10"),
        (["--example", "cifar10", "--expand", "conv"], "did you mean 'conv"),
        (["--example", "cifar10", "--expand", "weights"], "did you mean 'conv1/weights'"),
        ([SIGMOID, "--expand", "qqqq"], "the top level has 'W'"),
        ([SIGMOID, "--depth", "0"], "depth must be"),
        ([SIGMOID, "--depth", "deep"], "depth must be"),
        ([SIGMOID, "--without", "place"], "unknown stage 'place'"),
        ([SIGMOID, "--engine", "neato"], "unknown engine"),
        ([SIGMOID, "--engine", "free", "--flow", "down"], "no direction"),
        ([SIGMOID, "--color", "red"], "unknown color mode"),
        ([SIGMOID, "--seed", "x"], "--seed"),
        ([SIGMOID, "-o", "a.jpg"], ".svg, .png"),
        ([SIGMOID, "-o", "missing/a.svg"], "cannot write missing/a.svg"),
    ],
)
def test_bad_input_gives_one_line_status_2_and_no_file(arguments, cause, run, tmp_path):
    status, out, err = run("draw", "-o", "a.svg", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert "pip install pygraphviz" in run("draw", SIGMOID, "-o", "a.svg", "--engine", "dot")[2]


def test_a_warning_is_one_line_and_the_picture_is_still_written(run, tmp_path):
    (tmp_path / "g.pbtxt").write_text('node { name: "a" op: "Neg" input: "gone" }')
    assert run("draw", "g.pbtxt", "-o", "a.svg") == (
        0,
        "",
        "flowscope: warning: 'a' reads 'gone', which is not in the graph\n",
    )
    assert (tmp_path / "a.svg").exists()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import flowscope.cli", {"numpy"}),
        (
            "import flowscope as fs; fs.draw(fs.example('cifar10'), expand=['conv1'])._repr_svg_()",
            {"numba", "matplotlib", "onnx", "tensorflow"},
        ),
    ],
)
def test_heavy_modules_wait_until_they_are_needed(code, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert unwanted.isdisjoint(loaded.split())


def test_info_counts_and_lists_the_choices(run):
    status, out, _ = run("info", SIGMOID, "--json")
    assert status == 0
    assert json.loads(out).items() >= {"nodes": 13, "edges": 13, "control_edges": 2}.items()
    assert "select from  serving_default, all" in run("info", str(FIXTURES / "control_flow_savedmodel"))[1]


def test_an_unknown_selection_lists_the_known_ones(run):
    status, _, err = run("draw", str(FIXTURES / "control_flow_savedmodel"), "--select", "nope", "-o", "x.svg")
    assert status == 2
    assert "serving_default" in err


def test_regroup_and_dot_output(run, tmp_path):
    source = tmp_path / "我的 模型.DOT"
    source.write_text("digraph { x -> enc_a -> enc_b -> y }", encoding="utf-8")
    assert run("draw", str(source), "--regroup", "^(enc)_", r"\1oder", "-o", "OUT.DOT") == (0, "", "")
    assert {op.name for op in fs.load(tmp_path / "OUT.DOT").ops} == {"x", "encoder", "y"}


@pytest.fixture
def trainable(tmp_path):
    with tf.Graph().as_default() as graph:
        x, weight = tf.placeholder(tf.float32, [2], "x"), tf.Variable(0.0, name="weight")
        tf.train.GradientDescentOptimizer(0.125).minimize(tf.reduce_sum((weight - x) ** 2, name="loss"), name="train")
        tf.global_variables_initializer()
        weight.assign(5, name="five")
    np.save(tmp_path / "a=b.npy", [3, 5])
    return tf.train.write_graph(graph, tmp_path, "train.pbtxt")


def test_run_initialises_trains_and_stores(run, trainable):
    arguments = ["run", trainable, "--feed", "x=a=b.npy", "--fetch", "weight", "--fetch", "loss:0"]
    status, out, _ = run(*arguments, "--train", "train", "--steps", "2", "-o", "out.npz")
    assert (status, out) == (0, "weight: float32 []  3.0\nloss:0: float32 []  4.0\n")
    assert dict(np.load("out.npz")) == {"weight": 3, "loss:0": 4}
    assert run(*arguments, "--init", "five")[1].startswith("weight: float32 []  5.0")


@pytest.mark.parametrize("name", ["while_cond_v1.pb", "loop_if.onnx"])
def test_run_finds_the_outputs(run, name):
    graph, feeds = fs.load(FIXTURES / name), []
    for op in (op for op in graph.ops if op.type in ("Placeholder", "Input")):
        np.save(op.name, np.ones([dim if isinstance(dim, int) else 2 for dim in op.output(0).shape]))
        feeds += ["--feed", f"{op.name}={op.name}.npy"]
    assert run("run", str(FIXTURES / name), *feeds, "-o", "out.npz")[0] == 0
    assert set(np.load("out.npz")) >= ({op.name for op in graph.ops if op.type == "Output"} or {"state", "trace"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--fetch loss", "must feed a value for 'x'; use --feed, or --random"),
        ("--fetch absent", "no tensor or op named 'absent'"),
        ("", "with --fetch"),
        ("--feed x", "NAME=FILE.npy"),
        ("--feed x=absent.npy", "cannot read absent.npy"),
        ("--feed x=train.pbtxt", "as a .npy file"),
        ("--feed x=a=b.npy --init x --fetch loss", "'weight' has not been initialised"),
        ("--steps 2", "needs --train"),
        ("-o out.txt", ".npz"),
    ],
)
def test_run_names_bad_input(run, trainable, arguments, message):
    status, out, error = run("run", trainable, *arguments.split())
    assert (status, out) == (2, "")
    assert message in error.splitlines()[-1]
