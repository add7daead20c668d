"""Time the peers on the inputs that stages.rs saved, check that they agree with us, and print both.

Usage: OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python peers.py SCRATCH
Needs requirements.txt and the VLFeat library (Debian's libvlfeat-dev).
"""

import ctypes
import ctypes.util
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import spams
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import gaussian_filter
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.svm import LinearSVC

Array = NDArray[Any]
Result = TypeVar("Result")

SCRATCH = Path(sys.argv[1])
OURS: dict[str, Any] = json.loads((SCRATCH / "ours.json").read_text())


def load(name: str) -> Array:
    return np.asarray(np.load(SCRATCH / f"{name}.npy"))


def columns(name: str) -> Array:
    """SPAMS takes one sample in each column."""
    return np.asfortranarray(load(name).T)


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    shortest = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        shortest = min(shortest, time.perf_counter() - start)
    return result, shortest


def duration(seconds: float) -> str:
    unit, factor = next(pair for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)] if seconds * pair[1] >= 1)
    return f"{seconds * factor:.3g} {unit}"


def report(stage: str, key: str, peer: str, seconds: float, count: int, check: str) -> None:
    ours = OURS[key]["seconds"]
    cells = [stage, duration(ours / count), peer, duration(seconds / count), f"{seconds / ours:.1f}×", check]
    print(f"| {' | '.join(cells)} |", flush=True)


def sift() -> None:
    vlfeat = ctypes.CDLL(ctypes.util.find_library("vl"))
    vlfeat.vl_dsift_new_basic.restype = ctypes.c_void_p

    class Filter(ctypes.Structure):
        """VlDsiftFilter of dsift.h, whose accessors are inline and so not in the library."""

        _fields_ = (
            ("geometry", ctypes.c_int * 13),
            ("flat_window", ctypes.c_int),
            ("window_size", ctypes.c_double),
            ("count", ctypes.c_int),
            ("length", ctypes.c_int),
            ("frames", ctypes.c_void_p),
            ("descriptors", ctypes.POINTER(ctypes.c_float)),
        )

    total, cosines = 0.0, []
    for index in range(OURS["sift"]["images"]):
        grey = np.tensordot([0.299, 0.587, 0.114], load(f"image-{index}"), 1)
        # The peer is not charged for this conversion and smoothing, and we are.
        smooth = gaussian_filter(grey, 4 / 6, mode="nearest", truncate=3).astype(np.float32)
        handle = ctypes.c_void_p(vlfeat.vl_dsift_new_basic(smooth.shape[1], smooth.shape[0], 4, 4))
        state = ctypes.cast(handle, ctypes.POINTER(Filter)).contents
        state.flat_window, state.window_size = 1, 1.5
        total += timed(partial(vlfeat.vl_dsift_process, handle, smooth.ctypes.data_as(ctypes.c_void_p)), 5)[1]
        ours = load(f"sift-{index}")
        products = (np.ctypeslib.as_array(state.descriptors, (state.count, state.length)) * ours).sum(axis=1)
        cosines.append(products[ours.any(axis=1)])
        vlfeat.vl_dsift_delete(handle)
    check = f"mean cosine {np.concatenate(cosines).mean():.4f}"
    report("Dense SIFT, an image", "sift", "VLFeat, flat window", total, len(cosines), check)


def lasso() -> None:
    held_out = columns("held-out")

    def solve(atoms: Array) -> tuple[float, float]:
        codes, seconds = timed(lambda: spams.lasso(held_out, D=atoms, lambda1=0.15, numThreads=1), 2)
        return float(((held_out - atoms @ codes) ** 2).sum() + 0.3 * abs(codes).sum()), seconds

    ours = OURS["lasso"]["objective"]
    objective, seconds = solve(columns("atoms"))
    check = f"objective {ours / objective:.5f} of the peer's"
    report("Lasso, a descriptor", "lasso", "SPAMS `lasso`", seconds, held_out.shape[1], check)
    training = columns("training")
    settings = {"K": 1024, "lambda1": 0.15, "batchsize": 512, "iter": training.shape[1] // 512}
    atoms, seconds = timed(lambda: spams.trainDL(training, numThreads=1, verbose=False, **settings))
    check = f"held-out objective {ours / solve(atoms)[0]:.4f} of the peer's"
    report(f"Dictionary, {training.shape[1]:,} samples", "dictionary", "SPAMS `trainDL`", seconds, 1, check)


def joint(name: str) -> None:
    ours, atoms = OURS[name], columns(f"{name}-atoms")
    cells = [columns(f"{name}-cell-{index}") for index in range(len(ours["lambdas"]))]
    settings = {"loss": "square", "regul": "l1linf", "pos": ours["nonnegative"], "numThreads": 1, "compute_gram": False}
    settings |= {"L0": float(np.linalg.norm(atoms, 2) ** 2), "fixed_step": True, "tol": 1e-12, "it0": 10_000}

    def solve(iterations: int) -> float:
        total = 0.0
        for cell, weight in zip(cells, ours["lambdas"], strict=True):
            start = np.zeros((atoms.shape[1], cell.shape[1]), np.float32, order="F")
            codes = spams.fistaFlat(cell, atoms, start, False, lambda1=weight / 2, max_it=iterations, **settings)
            total += ((cell - atoms @ codes) ** 2).sum() + weight * abs(codes).max(axis=1).sum()
        return total

    # The peer is charged for the last count of iterations that still falls short of our objective.
    reached, iterations, seconds = sum(ours["objectives"]), 0, 0.0
    for trial in (round(50 * 1.3**step) for step in range(20)):
        objective, elapsed = timed(partial(solve, trial))
        if objective <= reached:
            break
        iterations, seconds = trial, elapsed
    optimum = np.minimum(ours["converged_fista"], ours["converged_admm"])
    worst = (np.array(ours["objectives"]) / np.maximum(optimum, 1e-9)).max()
    apart = abs(sum(ours["converged_admm"]) / sum(ours["converged_fista"]) - 1)
    check = f"{reached / optimum.sum() - 1:.2%} above the optimum, worst cell {worst - 1:.2%}; "
    check += f"ADMM and FISTA converge {apart:.4%} apart"
    peer = f"SPAMS `fistaFlat`, {iterations} iterations"
    report(f"Joint coding as in `{name}`, a descriptor", name, peer, seconds, sum(c.shape[1] for c in cells), check)


def svm() -> None:
    vectors, labels = load("vectors").astype(np.float64), load("labels")
    # 0.1 is LIBLINEAR's own tolerance.
    peer, seconds = timed(lambda: LinearSVC(C=5, dual=True, tol=0.1).fit(vectors, labels))
    signs = np.where(labels[:, None] == peer.classes_, 1, -1)

    def objective(weights: Array, bias: Array) -> float:
        losses = np.maximum(1 - signs * (vectors @ weights + bias), 0) ** 2
        return float(((weights**2).sum() + (bias**2).sum()) / 2 + 5 * losses.sum())

    ratio = objective(load("svm-weights"), load("svm-bias")) / objective(peer.coef_.T, peer.intercept_)
    stage = f"Linear SVM, {vectors.shape[0]:,} × {vectors.shape[1]:,}"
    report(stage, "svm", "LIBLINEAR in scikit-learn", seconds, 1, f"objective {ratio:.4f} of the peer's")


def chi2() -> None:
    histograms, ours = load("histograms"), load("chi2")
    distances, seconds = timed(lambda: -additive_chi2_kernel(histograms[: len(ours)], histograms))
    check = f"largest difference {abs(distances - ours).max():.0e}"
    report(f"χ² over {histograms.shape[1]:,} bins, a pair", "chi2", "scikit-learn", seconds, ours.size, check)


def lc_mtjsr() -> None:
    kernel, cross, labels, ours = load("kernel"), load("cross"), load("labels"), load("scores")
    sample = range(0, len(cross), len(cross) // 100)

    def solve(query: Array) -> Array:
        system = kernel.copy()
        system[np.diag_indices_from(system)] += OURS["lc-mtjsr"]["lambda"] * (2 - 2 * query)
        return np.asarray(cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), query, False, False))

    solutions, seconds = timed(lambda: [solve(cross[index]) for index in sample])
    blocks = kernel * (labels[:, None] == labels)
    scores = [
        np.bincount(labels.astype(int), w * (2 * cross[i] - blocks @ w)) for i, w in zip(sample, solutions, strict=True)
    ]
    check = f"largest difference in a score {abs(ours[sample] - np.array(scores)).max():.0e}"
    stage = f"LC-MTJSR, {len(kernel):,} training images, a query of {len(cross):,}"
    report(stage, "lc-mtjsr", "LAPACK Cholesky for each", seconds / len(sample) * len(cross), len(cross), check)


def main() -> None:
    print("| Stage | Ours | Peer | Its time | Ratio | Agreement |\n|---|---|---|---|---|---|")
    sift()
    lasso()
    joint("slsc-paper")
    joint("slsc")
    svm()
    chi2()
    lc_mtjsr()


if __name__ == "__main__":
    main()
