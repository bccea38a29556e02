"""The two image networks: their shapes, their data and their checkpoints. `mpi_test.py` trains one."""

import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))

import images
import inception_v3
import layers
import training
import unet
from mnist import DataError


def write(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def test_inception_has_the_published_number_of_weights():
    weights, averages = layers.initial_variables(inception_v3.network, (299, 299, 3), 1000)
    assert (sum(w.size for w in weights), len(averages)) == (23_834_568, 94)


def test_the_unet_labels_every_pixel():
    variables = layers.Variables(*layers.initial_variables(unet.network, (320, 320, 1), 2))
    x = jax.ShapeDtypeStruct((3, 320, 320, 1), np.float32)
    logits = jax.eval_shape(lambda v, x: unet.network(layers.Layers(v, training=True), x, 2), variables, x)
    assert logits.shape == (3, 320, 320, 2)


def test_classes_are_folders(tmp_path):
    write(tmp_path / "cat/a.png", np.full((5, 7), 255, np.uint8))
    with pytest.raises(DataError, match="at least two"):
        images.for_classification(tmp_path, 8)
    write(tmp_path / "dog/b.png", np.full((9, 9), 0x3333, np.uint16))
    (tmp_path / "dog/c.jpg").write_text("no image")
    data = images.for_classification(tmp_path, 8)
    assert (data.size, data.classes) == (3, 2)
    for index, value in enumerate([1, 0.2]):
        pixels, label = data.read(index)
        np.testing.assert_allclose(pixels, np.full((8, 8, 3), value), rtol=1e-6)
        assert label == index
    with pytest.raises(DataError, match=r"c\.jpg cannot be read"):
        data.read(2)


def test_masks_pair_up_by_name(tmp_path):
    write(tmp_path / "images/a.jpg", np.zeros((4, 4, 3), np.uint8))
    write(tmp_path / "masks/a.png", np.eye(2, dtype=np.uint8))
    pixels, mask = images.for_segmentation(tmp_path, 4).read(0)
    assert pixels.shape == (4, 4, 1)
    np.testing.assert_array_equal(mask, np.kron(np.eye(2), np.ones((2, 2))))
    write(tmp_path / "images/b.png", np.zeros((4, 4), np.uint8))
    with pytest.raises(DataError, match=r"b\.png has no mask"):
        images.for_segmentation(tmp_path, 4)


def test_each_pass_takes_every_image_once():
    seen = np.concatenate([training.batch_at(np.arange(10), number, 4) for number in range(5)])
    assert sorted(seen[:10]) == sorted(seen[10:]) == list(range(10))


def test_a_checkpoint_is_whole_or_as_it_was(tmp_path, monkeypatch):
    path, arrays = tmp_path / "state.npz", [np.arange(3), np.ones(2)]
    training.save(path, arrays)

    def fill_the_disk(file, *arrays):
        file.write(b"PK")
        raise OSError("no space left")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(DataError, match="no space left"):
        training.save(path, [2 * x for x in arrays])
    np.testing.assert_equal(training.restore(path, arrays), arrays)
    with pytest.raises(DataError, match="another network"):
        training.restore(path, arrays[:1])
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(DataError, match="is not a checkpoint"):
        training.restore(path, arrays)
