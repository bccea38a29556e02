"""The command line and the training loop that the examples of other frameworks share."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import mnist

BATCH = 100


def arguments(description: str | None, *switches: tuple[str, str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--steps", type=mnist.positive, default=200, help="training steps (%(default)s)")
    for name, meaning in switches:
        parser.add_argument(name, action="store_true", help=meaning)
    return parser.parse_args()


def train(step: Callable[[Any, Any], Any], predict: Callable[[Any], Any], steps: int) -> None:
    """Both take images of [100, 28, 28, 1]. `step` also takes labels, and returns the loss. `predict` gives logits."""
    training, held_out = mnist.load_sample()
    seconds = []
    for index, batch in zip(range(steps), mnist.batches(training, BATCH), strict=False):
        start = time.perf_counter()
        loss = float(step(batch.images[..., None], batch.labels))
        seconds.append(time.perf_counter() - start)
        if index < 3 or index % 20 == 0:
            print(f"Step {index:4}: loss {loss:.6f}")
    logits = np.concatenate([predict(images) for images in held_out.images.reshape(-1, BATCH, 28, 28, 1)])
    print(f"Step time: {statistics.median(seconds) * 1e3:.3f} ms")
    print(f"Accuracy: {np.mean(logits.argmax(axis=1) == held_out.labels):.1%} on {len(logits):,} held-out images")
