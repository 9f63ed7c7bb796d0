"""The time and peak memory of `flowscope draw` on generated graphs: up to a million ops, and a gigabyte of weights."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from onnx import TensorProto, helper

from flowscope.graph import DType, Graph, Op, Shape, Source, to_graphdef

SIZES = (10_000, 100_000, 1_000_000)
LAYERS_PER_BLOCK = 20
OPS_PER_LAYER = 40
WIDTH = 4_000


def training_graph(size):
    """Residual blocks of dense layers, with variables, gradients, an optimiser and a saver."""
    ops, variables, layers = [], [], []
    attrs = {"T": DType("float32"), "_output_shapes": (Shape((None, 256)),)}

    def add(name, op_type, *inputs, controls=()):
        ops.append(Op(name, op_type, tuple(map(Source, inputs)), tuple(controls), attrs))
        return name

    def variable(name):
        start = add(f"{name}/Initializer/random", "RandomUniform", add(f"{name}/Initializer/shape", "Const"))
        add(f"{name}/Assign", "Assign", add(name, "VariableV2"), start)
        variables.append(name)
        return add(f"{name}/read", "Identity", name)

    value = add("input", "Placeholder")
    for index in range(size // OPS_PER_LAYER):
        scope = f"block_{index // LAYERS_PER_BLOCK}/layer_{index % LAYERS_PER_BLOCK}"
        weights, bias, scale = (variable(f"{scope}/{name}") for name in ("weights", "bias", "scale"))
        total = add(f"{scope}/BiasAdd", "BiasAdd", add(f"{scope}/MatMul", "MatMul", value, weights), bias)
        active = add(f"{scope}/Relu", "Relu", add(f"{scope}/mul", "Mul", total, scale))
        layers.append((scope, value))
        value = add(f"{scope}/add", "AddV2", active, value)
    add("loss", "Mean", value, add("axes", "Const"))
    gradient, rate, updates = add("gradients/Fill", "Fill", "loss"), add("train/rate", "Const"), []
    for scope, source in reversed(layers):
        at = f"gradients/{scope}"
        active = add(f"{at}/Relu_grad/ReluGrad", "ReluGrad", gradient, f"{scope}/Relu")
        total = add(f"{at}/mul_grad/Mul", "Mul", active, f"{scope}/scale/read")
        scale = add(f"{at}/mul_grad/Mul_1", "Mul", active, f"{scope}/BiasAdd")
        found = {
            "scale": add(f"{at}/mul_grad/Sum", "Sum", scale, add(f"{at}/mul_grad/axes", "Const")),
            "bias": add(f"{at}/BiasAdd_grad/BiasAddGrad", "BiasAddGrad", total),
            "weights": add(f"{at}/MatMul_grad/MatMul_1", "MatMul", source, total),
        }
        back = add(f"{at}/MatMul_grad/MatMul", "MatMul", total, f"{scope}/weights/read")
        gate = add(f"{at}/MatMul_grad/tuple/group_deps", "NoOp", controls=[back, found["weights"]])
        back = add(f"{at}/MatMul_grad/tuple/control_dependency", "Identity", back, controls=[gate])
        gradient = add(f"{at}/AddN", "AddN", back, gradient)
        for name, step in found.items():
            step = add(f"train/update_{scope}/{name}/Identity", "Identity", step)
            updates.append(
                add(f"train/update_{scope}/{name}/Apply", "ApplyGradientDescent", f"{scope}/{name}", rate, step)
            )
    add("train", "NoOp", controls=updates)
    add("init", "NoOp", controls=[f"{name}/Assign" for name in variables])
    add("save/SaveV2", "SaveV2", *variables)
    restored = add("save/RestoreV2", "RestoreV2")
    restores = [add(f"save/Assign_{index}", "Assign", name, restored) for index, name in enumerate(variables)]
    add("save/restore_all", "NoOp", controls=restores)
    return Graph(tuple(ops))


def heavy_onnx_model(layers):
    """A chain of matrix products, each with 64 MB of weights in the file."""
    shape, weights = (WIDTH, WIDTH), bytes(4 * WIDTH * WIDTH)
    start, end = (helper.make_tensor_value_info(f"x{at}", TensorProto.FLOAT, (1, WIDTH)) for at in (0, layers))
    nodes = [helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"x{at + 1}"]) for at in range(layers)]
    tensors = [helper.make_tensor(f"w{at}", TensorProto.FLOAT, shape, weights, raw=True) for at in range(layers)]
    return helper.make_model(helper.make_graph(nodes, "heavy", [start], [end], tensors))


def generate(size, path):
    if path.suffix == ".onnx":
        path.write_bytes(heavy_onnx_model(size).SerializeToString())
        return size
    graph = training_graph(size)
    path.write_bytes(to_graphdef(graph))
    return len(graph)


def measure(title, size, path):
    # Generate in a process of its own: a child's peak memory would otherwise start at this one's.
    count = int(subprocess.check_output([sys.executable, __file__, str(size), path]))
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "flowscope", "draw", path, "-o", path.with_suffix(".svg")])
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"flowscope failed on {count:,} ops")
    megabytes, peak = path.stat().st_size / 1e6, usage.ru_maxrss * 1024 / 1e9
    print(f"| {title} | {count:,} | {megabytes:,.0f} | {seconds:.1f} | {peak:.2f} |", flush=True)


def main():
    print("| Graph | Ops | File, MB | Seconds | Peak GB |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            measure("Training graph", size, Path(folder, "graph.pb"))
        measure("ONNX with weights", 16, Path(folder, "model.onnx"))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(generate(int(sys.argv[1]), Path(sys.argv[2])))
    else:
        main()
