"""What the scripts in this folder share. They are ordinary TensorFlow programs, which bench/ times at full size."""

import argparse
import statistics
import time

import numpy as np


def arguments(**defaults):
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", required=True, help="for checkpoints, summaries and timelines")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def digits(count, seed=0):
    """Noisy copies of ten patterns, in MNIST's shape, with their labels."""
    patterns, random = np.random.default_rng(1).random((10, 784)) < 0.2, np.random.default_rng(seed)
    labels = random.integers(0, 10, count)
    return np.float32(0.7 * patterns[labels] + 0.3 * random.random((count, 784), np.float32)), labels


class Clock:
    def __init__(self):
        self.times = []

    def tick(self, *_, **__):
        self.times.append(time.perf_counter())

    def report(self, name):
        if self.times[1:]:
            print(f"seconds {name} {statistics.median(np.diff(self.times)):.6f}")


def print_flops(graph):
    """Of its convolutions, for one image. Call it before there are gradients."""
    total = 0
    for op in graph.get_operations():
        if op.type in ("Conv2D", "Conv2DBackpropInput"):
            positions = (op.outputs[0] if op.type == "Conv2D" else op.inputs[2]).shape[1:3]
            total += 2 * positions.num_elements() * op.inputs[1].shape.num_elements()
    print("flops", total)
