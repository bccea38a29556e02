"""Ordinary TensorFlow programs under `python -m frit`, against the same programs under `python`."""

import concurrent.futures
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

SCRIPTS = Path(__file__).with_name("scripts")

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tf_slim"), reason="tf_slim is not installed")


class Run(NamedTuple):
    folder: Path
    output: str
    log: str

    def numbers(self, label):
        return [float(each) for each in re.findall(rf"^{label} (\S+)$", self.output, re.MULTILINE)]

    def check_share(self, flops):
        """Frit did over 90% of so many flops, and TensorFlow kept no product and took no cluster back."""
        summary = re.fullmatch(r"frit: \d+ programs ran on Frit, in \d+ calls of (\S+) GFLOP in all", self.last_line())
        assert summary, self.last_line()
        assert float(summary[1]) * 1e9 > 0.9 * flops
        assert not re.search(r"left to TensorFlow.*\(\w*(MatMul|Conv2D)\w*\)", self.log)

    def last_line(self):
        return self.log.splitlines()[-1]

    def kernels(self):
        """The events of the timeline that are on Frit's device, and all those that count memory."""
        events = json.loads((self.folder / "timeline.json").read_text())["traceEvents"]
        (ours,) = (each["pid"] for each in events if each.get("args") == {"name": "/device:FRIT:0 Compute"})
        memory = [each["args"]["frit"] for each in events if each["ph"] == "C" and each["name"] == "frit"]
        return [each for each in events if each["ph"] == "X" and each["pid"] == ours], memory


def run(script, folder, *arguments, on_frit=True, **variables):
    assert "frit" not in (SCRIPTS / script).read_text().lower()
    folder.mkdir(exist_ok=True)
    command = [sys.executable, *["-m", "frit"] * on_frit, SCRIPTS / script, f"--folder={folder}", *arguments]
    environment = os.environ | {"FRIT_LOG": "info"} | variables
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stderr[-5000:]
    return Run(folder, done.stdout, done.stderr)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two at a time, since most of each is Python on one core."""
    top = tmp_path_factory.mktemp("scripts")

    def in_turn(folder, first):
        return [run("unet.py", top / folder, f"--steps={n}", on_frit=each) for n, each in ((5, first), (10, not first))]

    keras = "--steps=3", "--batch=16", "--epochs=2"
    jobs = {
        "inception": lambda: run("inception.py", top / "a", "--size=75", "--batch=2", "--steps=3", "--width=0.25"),
        "cnn": lambda: run("mnist_cnn.py", top / "b", "--steps=1", FRIT_MEMORY_LIMIT="512M"),
        "softmax": lambda: run("mnist_softmax.py", top / "c", FRIT_DUMP=str(top / "c/dump")),
        "stock softmax": lambda: run("mnist_softmax.py", top / "d", on_frit=False),
        "keras": lambda: run("keras_fit.py", top / "e", *keras),
        "stock keras": lambda: run("keras_fit.py", top / "f", *keras, "--jit=0", on_frit=False),
        "unet from Frit": lambda: in_turn("g", True),
        "unet to Frit": lambda: in_turn("h", False),
    }
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        futures = {name: pool.submit(job) for name, job in jobs.items()}
        yield lambda name: futures[name].result()


def assert_same_losses(ours, theirs, count):
    assert len(ours.numbers("loss")) == count
    np.testing.assert_allclose(ours.numbers("loss"), theirs.numbers("loss"), rtol=1e-3)


def test_mnist_softmax_with_a_timeline_and_a_dump(runs):
    ours = runs("softmax")
    assert_same_losses(ours, runs("stock softmax"), 1)
    ours.check_share(100 * (4 * 100 + 2) * 784 * 10)
    assert any("MatMul" in each["args"]["name"] for each in ours.kernels()[0])
    pictures = [*ours.folder.glob("dump/*/*.dot")]
    assert len(pictures) >= 3
    assert all(each.read_text().startswith("digraph") for each in pictures)


def test_the_mnist_cnn_at_a_batch_of_10000_under_a_memory_limit(runs):
    ours = runs("cnn")
    before, after = ours.numbers("loss")
    assert after < 0.9 * before
    first, rest = 2 * 28 * 28 * 25 * 32, 2 * (14 * 14 * 25 * 32 * 64 + 3136 * 1024 + 1024 * 10)
    ours.check_share(10_000 * (2 * (first + rest) + 2 * first + 3 * rest))
    kernels, memory = ours.kernels()
    assert sum("convolution" in each["name"] for each in kernels) >= 5
    assert 1 << 20 < max(memory) < 512 << 20
    assert "frit: warning: fitted" in ours.log


def test_inception_under_slim_with_two_clones(runs):
    ours = runs("inception")
    losses = ours.numbers("loss")
    assert len(losses) == 3
    assert all(1 < each < 10 for each in losses)
    ours.check_share(3 * 4 * 3 * ours.numbers("flops")[0])  # Steps, images, and passes over each.
    assert len(re.findall(r"cluster \S+ has .* 95 Conv2D,", ours.log)) == 2
    assert (ours.folder / "model.ckpt-3.index").exists()
    assert b"weights" in next(ours.folder.glob("events.out.tfevents.*")).read_bytes()
    assert b"__frit" not in (ours.folder / "model.ckpt-3.meta").read_bytes()


def test_a_unet_resumes_from_the_checkpoints_of_either_side(runs):
    (ours, theirs_resumed), (theirs, ours_resumed) = runs("unet from Frit"), runs("unet to Frit")
    assert [each.numbers("resumed") for each in (ours, ours_resumed, theirs_resumed)] == [[0], [5], [5]]
    assert_same_losses(ours, theirs, 6)
    assert_same_losses(ours_resumed, theirs_resumed, 6)
    assert ours_resumed.numbers("overlap") == pytest.approx(theirs_resumed.numbers("overlap"), abs=0.01)
    for each in ours, ours_resumed:
        each.check_share(4 * (3 * 5 + 1) * ours.numbers("flops")[0])
    assert not any(b"Frit" in each.read_bytes() for each in ours.folder.iterdir())


def test_keras_fit_and_a_compiled_step_in_a_loop_over_a_dataset(runs):
    ours = runs("keras")
    assert_same_losses(ours, runs("stock keras"), 7)
    first, rest = 2 * 26 * 26 * 9 * 32, 2 * (11 * 11 * 9 * 32 * 64 + 1600 * 128 + 128 * 10)
    ours.check_share(16 * (12 * (2 * first + 3 * rest) + 3 * (first + rest)))
    assert (ours.folder / "model.keras").exists()
