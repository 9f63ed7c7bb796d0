"""The executor beside TensorFlow and onnxruntime. The two take turns, and each figure is the median of the turns."""

import io
import statistics
import time
import warnings

import numpy as np
import onnx
import onnxruntime
import tensorflow
import torch

import flowscope as fs
from flowscope import executor

BATCH, TURNS = 100, 7
PAUSE = 0.3  # seconds, for the other side's threads to stop spinning


def softmax_regression(tf, x):
    return tf.matmul(x, tf.Variable(tf.zeros([784, 10]))) + tf.Variable(tf.zeros([10]))


def convolutional(tf, x):
    def parameters(*shape):
        return tf.Variable(tf.truncated_normal(shape, stddev=0.1)), tf.Variable(tf.constant(0.1, shape=shape[-1:]))

    x = tf.reshape(x, [-1, 28, 28, 1])
    for channels in ((1, 32), (32, 64)):
        weights, biases = parameters(5, 5, *channels)
        x = tf.nn.relu(tf.nn.conv2d(x, weights, [1, 1, 1, 1], "SAME") + biases)
        x = tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    x = tf.nn.relu(tf.nn.xw_plus_b(tf.reshape(x, [-1, 7 * 7 * 64]), *parameters(7 * 7 * 64, 1024)))
    return tf.nn.xw_plus_b(x, *parameters(1024, 10))


def training_step(tf, model, optimiser, rate):
    generator = np.random.default_rng(0)
    with tf.Graph().as_default():
        x, labels = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.float32, [None, 10])
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits_v2(labels=labels, logits=model(tf, x)))
        step, session = getattr(tf.train, optimiser)(rate).minimize(loss), tf.Session()
        session.run(tf.global_variables_initializer())
    feeds = {
        x: generator.random((BATCH, 784), np.float32),
        labels: np.eye(10, dtype="f")[generator.integers(10, size=BATCH)],
    }
    return lambda: session.run(step, feeds)


class Residual(torch.nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        nn, stride = torch.nn, outputs // inputs
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(), nn.Conv2d(outputs, outputs, 3, 1, 1)
        )
        self.skip = nn.Identity() if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x):
        return torch.relu(self.body(x) + self.skip(x))


def onnx_models():
    nn, widths = torch.nn, [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    yield "ResNet-18, one image", nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head), (1, 3, 224, 224)
    layers = [nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True) for _ in range(4)]
    yield "4 layers of BERT-base, 128 tokens", nn.Sequential(*layers), (1, 128, 768)


def inference(module, shape):
    x, file = torch.randn(shape), io.BytesIO()
    torch.onnx.export(module.eval(), x, file, input_names=["x"], output_names=["y"], opset_version=17, dynamo=False)
    ours, theirs = (
        executor.Session(fs.load(onnx.load_from_string(file.getvalue()))),
        onnxruntime.InferenceSession(file.getvalue()),
    )
    feeds = {"x": x.numpy()}
    np.testing.assert_allclose(ours.run("y", feeds), theirs.run(None, feeds)[0], atol=1e-3)
    return lambda: ours.run("y", feeds), lambda: theirs.run(None, feeds)


def compare(label, rival, ours, theirs, repeats):
    def timed(work):
        time.sleep(PAUSE)
        for _ in range(max(repeats // 5, 2)):
            work()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        return (time.perf_counter() - start) / repeats * 1000

    turns = [(timed(ours), timed(theirs)) for _ in range(TURNS)]
    mine, other = map(statistics.median, zip(*turns, strict=True))
    print(
        f"| {label} | {mine:.3g} | {rival} | {other:.3g} | {statistics.median(a / b for a, b in turns):.2f} |",
        flush=True,
    )


def main():
    warnings.simplefilter("ignore")
    print("| Work | Executor, ms | Beside | Its ms | Ratio |\n| --- | --- | --- | --- | --- |")
    for label, repeats, *recipe in [
        ("MNIST softmax step", 1000, softmax_regression, "GradientDescentOptimizer", 0.05),
        ("Two-layer CNN step", 8, convolutional, "AdamOptimizer", 1e-4),
    ]:
        compare(label, "TensorFlow", *(training_step(tf, *recipe) for tf in (executor, tensorflow.compat.v1)), repeats)
    for label, module, shape in onnx_models():
        compare(label, "onnxruntime", *inference(module, shape), 8)


if __name__ == "__main__":
    main()
