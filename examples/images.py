"""The data of the two image networks: a folder of files, or else images made from the digits. Each is read on demand,
so a process reads only its own share of a batch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import mnist
from mnist import DataError

Pixels = NDArray[np.float32]  # [side, side, channels], from 0 to 1
Labels = NDArray[np.int32]  # One for the image, or one for each pixel.


class Dataset(NamedTuple):
    size: int
    classes: int
    read: Callable[[int], tuple[Pixels, Labels]]


def files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")
    suffixes = Image.registered_extensions()
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in suffixes and path.name[0] != ".")
    if not files:
        raise DataError(f"{folder} has no images")
    return files


def read_file(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            return image.copy()
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DataError(f"{path} cannot be read as an image: {error}") from error


def to_pixels(image: Image.Image, side: int, mode: str) -> Pixels:
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, and not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    resized = np.asarray(image.convert(mode).resize((side, side), Image.Resampling.BILINEAR), np.float32)
    return np.atleast_3d(resized / np.float32(255))


def to_mask(image: Image.Image, side: int) -> Labels:
    image = image.convert("RGB") if len(image.getbands()) > 1 else image
    marks: NDArray[Any] = np.atleast_3d(np.asarray(image.resize((side, side), Image.Resampling.NEAREST)))
    return np.asarray(marks.any(axis=-1), np.int32)


def digit_images() -> tuple[list[Image.Image], Labels]:
    digits, _ = mnist.load_sample()
    return [Image.fromarray((255 * image).astype(np.uint8)) for image in digits.images], digits.labels


def for_classification(folder: Path | None, side: int) -> Dataset:
    if folder is None:
        digits, labels = digit_images()
        return Dataset(len(digits), mnist.CLASSES, lambda i: (to_pixels(digits[i], side, "RGB"), labels[i]))
    classes = sorted(path for path in folder.glob("[!.]*") if path.is_dir())
    if len(classes) < 2:
        raise DataError(f"{folder} should have a subfolder of images for each class, and at least two")
    files = [(path, np.array(label, np.int32)) for label, name in enumerate(classes) for path in files_in(name)]
    return Dataset(len(files), len(classes), lambda i: (to_pixels(read_file(files[i][0]), side, "RGB"), files[i][1]))


def for_segmentation(folder: Path | None, side: int) -> Dataset:
    if folder is None:
        digits, _ = digit_images()

        def noisy_digit(index: int) -> tuple[Pixels, Labels]:
            clean = to_pixels(digits[index], side, "L")
            noise = np.random.default_rng(index).random(clean.shape, np.float32)
            return (clean + noise) / np.float32(2), (clean[..., 0] > 0.5).astype(np.int32)

        return Dataset(len(digits), 2, noisy_digit)
    files, masks = files_in(folder / "images"), {path.stem: path for path in files_in(folder / "masks")}
    if lone := next((path for path in files if path.stem not in masks), None):
        raise DataError(f"{lone} has no mask of the same name in {folder / 'masks'}")

    def read_pair(index: int) -> tuple[Pixels, Labels]:
        return to_pixels(read_file(files[index]), side, "L"), to_mask(read_file(masks[files[index].stem]), side)

    return Dataset(len(files), 2, read_pair)
