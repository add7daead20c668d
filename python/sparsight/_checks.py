"""From what callers pass to what the native module takes."""

import json
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Path = str | os.PathLike[str]


def matrix(name: str, values: ArrayLike) -> Floats:
    """The native module refuses NaN and infinity."""
    array = np.asarray(values)
    if array.ndim != 2 or array.dtype.kind not in "fiub":
        raise ValueError(
            f"{name} must be a real matrix with a row for each item, got {array.dtype} of shape {array.shape}"
        )
    return np.require(array, np.float32, ["C_CONTIGUOUS", "ALIGNED"])


def count(name: str, value: int, least: int = 1, most: int = 2**31) -> int:
    if not least <= operator.index(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, got {value}")
    return operator.index(value)


def pixels(image: ArrayLike) -> tuple[NDArray[Any], int]:
    """The image as height × width × 1 or 3, and the value of white."""
    array = np.asarray(image)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or array.size == 0 or array.dtype.kind not in "fiub":
        raise ValueError(
            f"an image must be height × width × 1, 3 or 4 channels, got {array.dtype} of shape {np.shape(image)}"
        )
    white = 1 if array.dtype.kind in "fb" else 255
    # The slack admits the rounding of a conversion to grey.
    if array.dtype != np.uint8 and not (array.min() >= -1e-3 and array.max() <= white + 1e-3):
        raise ValueError(
            f"an image of {array.dtype} must hold values from 0 to {white}, got {array.min()} to {array.max()}"
        )
    if array.shape[2] == 4:
        array = white - (white - array[..., :3]) * (array[..., 3:] / white)
    return array, white


def images(items: Iterable[Path | ArrayLike]) -> list[bytes | Path]:
    """Paths as they are, and arrays as the bytes of PNM files."""
    if isinstance(items, str | os.PathLike):
        raise ValueError(f"X must be a list of paths or of images, got the single path {items}")
    converted: list[bytes | Path] = []
    for item in items:
        if isinstance(item, str | os.PathLike):
            converted.append(item)
            continue
        array, white = pixels(item)
        if array.dtype != np.uint8:
            array = np.rint(array.astype(np.float32) * (255 / white)).astype(np.uint8)
        height, width, channels = array.shape
        converted.append(f"P{5 if channels == 1 else 6} {width} {height} 255\n".encode() + array.tobytes())
    return converted


def overrides(settings: Mapping[str, Any] | None) -> list[str]:
    """Numbers, strings and lists read the same in JSON as in TOML."""

    def plain(value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()

    return [f"{key}={json.dumps(value, default=plain, ensure_ascii=False)}" for key, value in (settings or {}).items()]
