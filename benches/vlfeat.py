"""The parts of the VLFeat library (Debian's libvlfeat-dev) that the benchmarks call."""

import ctypes
import ctypes.util
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_double, c_int, c_uint64, c_void_p
from typing import Any

import numpy as np
from common import Array

FLOAT, L2, CHI2 = 1, 1, 2

library = ctypes.CDLL(ctypes.util.find_library("vl"))
for name in ("vl_dsift_new_basic", "vl_kmeans_new", "vl_get_vector_comparison_function_f"):
    getattr(library, name).restype = c_void_p
library.vl_set_num_threads(c_uint64(1))


# The accessors of these two structures are inline, and so not in the library.
class _Dsift(ctypes.Structure):
    _fields_ = (
        ("geometry", c_int * 13),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("count", c_int),
        ("length", c_int),
        ("frames", ctypes.POINTER(c_double)),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


class _KMeans(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("sizes", c_uint64 * 4),
        ("initialization", c_int),
        ("algorithm", c_int),
        ("distance", c_int),
        ("iterations", c_uint64),
        ("least_change", c_double),
    )


def _call(name: str, *arguments: Any) -> None:
    """Arrays go as pointers, and Python's integers as sizes."""
    converted = [
        each.ctypes.data_as(c_void_p)
        if isinstance(each, np.ndarray)
        else c_uint64(each)
        if isinstance(each, int)
        else each
        for each in arguments
    ]
    getattr(library, name)(*converted)


class DenseSift:
    """Dense SIFT with the flat window, for images of one shape."""

    def __init__(self, shape: tuple[int, ...], step: int, bin_size: int) -> None:
        self.handle = c_void_p(library.vl_dsift_new_basic(shape[1], shape[0], step, bin_size))
        self.state = ctypes.cast(self.handle, ctypes.POINTER(_Dsift)).contents
        self.state.flat_window, self.state.window_size = 1, 1.5

    def process(self, grey: Array) -> tuple[Array, Array]:
        """The descriptors, and each one's x, y, scale and norm. Both last as long as this object."""
        _call("vl_dsift_process", self.handle, grey)
        count = self.state.count
        return np.ctypeslib.as_array(self.state.descriptors, (count, 128)), np.ctypeslib.as_array(
            self.state.frames, (count, 4)
        )

    def __del__(self) -> None:
        library.vl_dsift_delete(self.handle)


@contextmanager
def _kmeans(centres: Array) -> Iterator[c_void_p]:
    handle = c_void_p(library.vl_kmeans_new(FLOAT, L2))
    _call("vl_kmeans_set_centers", handle, centres, centres.shape[1], len(centres))
    yield handle
    library.vl_kmeans_delete(handle)


def kmeans(samples: Array, seeds: Array, steps: int) -> None:
    """By Elkan's method, the faster of its exact ones."""
    with _kmeans(seeds) as handle:
        state = ctypes.cast(handle, ctypes.POINTER(_KMeans)).contents
        state.algorithm, state.iterations, state.least_change = 1, steps, 0
        _call("vl_kmeans_refine_centers", handle, samples, len(samples))


def assign(samples: Array, centres: Array) -> Array:
    words = np.empty(len(samples), np.uint32)
    with _kmeans(centres) as handle:
        _call("vl_kmeans_quantize", handle, words, None, samples, len(samples))
    return words


def chi2(rows: Array, columns: Array) -> Array:
    out, function = (
        np.empty((len(rows), len(columns)), np.float32),
        c_void_p(library.vl_get_vector_comparison_function_f(CHI2)),
    )
    _call(
        "vl_eval_vector_comparison_on_all_pairs_f", out, rows.shape[1], columns, len(columns), rows, len(rows), function
    )
    return out


def fisher(points: Array, means: Array, variances: Array, priors: Array) -> Array:
    """In our order: both halves of one Gaussian, and then the next."""
    out = np.empty((2, *means.shape), np.float32)
    _call("vl_fisher_encode", out, FLOAT, means, means.shape[1], len(means), variances, priors, points, len(points), 0)
    return out.transpose(1, 0, 2).ravel()
