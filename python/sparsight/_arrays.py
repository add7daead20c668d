"""Functions on NumPy arrays. Samples and atoms are rows, and results are float32."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sparsight import _native
from sparsight._checks import Floats, count, matrix, pixels

# The lasso has no cells, so it learns from random sets of this size.
_LASSO_CELL = 128


def set_threads(threads: int | None) -> None:
    """Use this many threads in the functions and estimators; None means one for each core."""
    _native.set_threads(0 if threads is None else count("threads", threads, most=1024))


def dense_sift(
    image: ArrayLike, step: int = 8, patch: int | Sequence[int] = 16, *, variant: Literal["scspm", "vlfeat"] = "scspm"
) -> tuple[Floats, Floats]:
    """SIFT descriptors on a grid, and the x and y of each as fractions of the width and height.

    `image` is grey or colour, as floats from 0 to 1 or as 8-bit pixels. Several patch sizes give several scales.
    """
    if variant not in ("scspm", "vlfeat"):
        raise ValueError(f"variant must be 'scspm' or 'vlfeat', got {variant!r}")
    array, white = pixels(image)
    planes = np.multiply(array.transpose(2, 0, 1), 1 / white, dtype=np.float32, order="C")
    sizes = [count("patch", size) for size in np.atleast_1d(patch)]
    return _native.dense_sift(
        np.broadcast_to(planes, (3, *planes.shape[1:])), count("step", step), sizes, variant == "vlfeat"
    )


def sparse_encode(X: ArrayLike, dictionary: ArrayLike, lam: float = 0.3, *, nonnegative: bool = False) -> Floats:
    """The codes Z, with a row for each sample, that minimise ‖X − Z·dictionary‖² + lam·Σ|Z|."""
    return _native.encode(matrix("X", X), matrix("dictionary", dictionary), _native.Penalty(lam, nonnegative, None))


def joint_encode(
    X: ArrayLike,
    dictionary: ArrayLike,
    lam: float = 5.0,
    *,
    nonnegative: bool = False,
    iterations: int = 0,
    tolerance: float = 0.0,
) -> Floats:
    """The codes Z of one cell that minimise ‖X − Z·dictionary‖² + lam·Σ_j max_i |Z_ij|.

    A `tolerance` above 0 stops on that relative duality gap, and `iterations` above 0 limits the solver's steps.
    """
    penalty = _native.Penalty(lam, nonnegative, (count("iterations", iterations, 0), tolerance))
    return _native.encode(matrix("X", X), matrix("dictionary", dictionary), penalty)


def learn_dictionary(
    X: ArrayLike | Sequence[ArrayLike],
    atoms: int = 1024,
    lam: float = 0.3,
    *,
    joint: bool = False,
    nonnegative: bool = False,
    epochs: int = 1,
    seed: int = 0,
) -> Floats:
    """Atoms of length at most 1, learned online for the lasso; or with `joint`, from a list of cells."""
    seed = count("seed", seed, 0, 2**64 - 1)
    if joint:
        cells = [matrix("each cell", cell) for cell in X]  # type: ignore[union-attr]
        samples, sizes = np.concatenate(cells), [len(cell) for cell in cells]
    else:
        samples = np.random.default_rng(seed).permutation(matrix("X", X))  # type: ignore[arg-type]
        sizes = [min(_LASSO_CELL, len(samples) - first) for first in range(0, len(samples), _LASSO_CELL)]
    size = [count("atoms", atoms, most=16_384), count("epochs", epochs)]
    return _native.learn_dictionary(
        samples, sizes, size, _native.Penalty(lam, nonnegative, (0, 0.0) if joint else None), seed
    )


def pyramid_pool(
    codes: ArrayLike,
    positions: ArrayLike,
    levels: Sequence[int] = (1, 2, 4),
    *,
    kind: Literal["max", "sum"] = "max",
    normalize: bool = True,
) -> Floats:
    """The codes' magnitudes pooled in each cell: level after level, cells row by row, scaled to length 1.

    `positions` are as `dense_sift` gives them.
    """
    values, places = matrix("codes", codes), matrix("positions", positions)
    if places.shape != (len(values), 2) or not ((places >= 0) & (places <= 1)).all():
        raise ValueError("positions must hold an x and a y from 0 to 1 for each row of codes")
    if kind not in ("max", "sum"):
        raise ValueError(f"kind must be 'max' or 'sum', got {kind!r}")
    return _native.pyramid_pool(values, places, [count("levels", level) for level in levels], kind == "sum", normalize)


def chi2_distances(A: ArrayLike, B: ArrayLike | None = None) -> Floats:
    """Σ (a − b)² / (a + b) between each row of A and each of B, or of A itself. No entry may be negative."""
    return _native.chi2_distances(matrix("A", A), None if B is None else matrix("B", B))
