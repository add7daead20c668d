"""Time the peers, and our Python package, on the inputs that the Rust benchmark saved. Fail unless the results agree.

Usage: OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python peers.py SCRATCH [STAGE...]
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import spams
import sparsight
import vlfeat
from common import Array, duration, header, require, row, timed
from liblinear import liblinearutil
from scipy.linalg import cho_factor, cho_solve
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_matrix
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_argmin_min
from sklearn.metrics.pairwise import additive_chi2_kernel

SCRATCH = Path(sys.argv[1])
OURS: dict[str, Any] = json.loads((SCRATCH / "ours.json").read_text())


def load(name: str) -> Array:
    return np.ascontiguousarray(np.load(SCRATCH / f"{name}.npy"))


def cosine(left: Array, right: Array) -> float:
    return float(np.vdot(left, right) / np.linalg.norm(left) / np.linalg.norm(right))


def report(stage: str, unit: str, count: int, peers: dict[str, float], check: str, python: str = "") -> None:
    peer = min(peers, key=lambda name: peers[name])
    slower = "".join(f" ({name} {peers[name] / OURS[stage]:.0f}×)" for name in peers if name != peer)
    row(
        f"{stage}, {unit}",
        duration(OURS[stage] / count),
        peer + slower,
        duration(peers[peer] / count),
        f"**{peers[peer] / OURS[stage]:.1f}×**",
        python,
        check,
    )


def sift() -> None:
    for stage, patches in [("Dense SIFT", [16]), ("PHOW", [16, 32, 48])]:
        theirs, python, cosines = 0.0, 0.0, []
        for index in range(OURS["images"]):
            grey, found = np.tensordot([0.299, 0.587, 0.114], load(f"image-{index}"), 1).astype(np.float32), []
            for patch in patches:
                # The peer is not charged for the conversion, the smoothing and its buffers, and we are.
                smooth, peer = (
                    gaussian_filter(grey, patch / 24, mode="nearest", truncate=3),
                    vlfeat.DenseSift(grey.shape, 4, patch // 4),
                )
                (descriptors, _), seconds = timed(partial(peer.process, smooth), 0.03)
                found.append(descriptors.copy())
                theirs += seconds
            python += timed(partial(sparsight.dense_sift, grey.clip(0, 1), 4, patches, variant="vlfeat"), 0.03)[1]
            ours = load(f"{stage}-{index}")
            cosines.append((np.vstack(found) * ours).sum(axis=1)[ours.any(axis=1)])
        check = require((mean := np.concatenate(cosines).mean()) > 0.999, f"Mean cosine {mean:.4f}")
        report(stage, "an image", len(cosines), {"VLFeat, flat window": theirs}, check, f"{theirs / python:.1f}×")


def lasso() -> None:
    held_out, atoms, training = load("held-out"), load("atoms"), load("training")

    def solve(samples: Array, dictionary: Array) -> tuple[float, float]:
        codes, seconds = timed(lambda: spams.lasso(samples.T, D=dictionary.T, lambda1=0.15, numThreads=1))
        return float(((samples - codes.T @ dictionary) ** 2).sum(dtype=float) + 0.3 * abs(codes).sum()), seconds

    ours, (objective, theirs) = OURS["lasso objective"], solve(held_out, atoms)
    ratios = [
        solve(batch, atoms)[1] / timed(partial(sparsight.sparse_encode, batch, atoms, 0.3))[1]
        for batch in (held_out[:64], held_out)
    ]
    check = require(ours < 1.001 * objective, f"Objective {ours / objective:.5f} of the peer's")
    report(
        "Lasso",
        "a descriptor",
        len(held_out),
        {"SPAMS `lasso`": theirs},
        check,
        "{:.1f}× for 64, {:.1f}× for all".format(*ratios),
    )
    settings = {
        "K": 1024,
        "lambda1": 0.15,
        "batchsize": 512,
        "iter": len(training) // 512,
        "numThreads": 1,
        "verbose": False,
    }
    learned, theirs = timed(lambda: spams.trainDL(training.T, **settings))
    check = require(
        (ratio := ours / solve(held_out, learned.T)[0]) <= 1, f"Held-out objective {ratio:.4f} of the peer's"
    )
    python = timed(lambda: sparsight.learn_dictionary(training))[1]
    report("Dictionary", f"{len(training):,} samples", 1, {"SPAMS `trainDL`": theirs}, check, f"{theirs / python:.1f}×")


def joint_preset(name: str) -> None:
    ours, atoms = OURS[name], load(f"{name}-atoms")
    cells, weight = [load(f"{name}-cell-{index}") for index in range(len(ours["optima"]))], ours["lambda"]
    settings = {"loss": "square", "regul": "l1linf", "pos": ours["nonnegative"], "numThreads": 1, "compute_gram": False}
    settings |= {"L0": float(np.linalg.norm(atoms, 2) ** 2), "fixed_step": True, "tol": 1e-12, "it0": 10_000}

    def solve(iterations: int) -> float:
        total = 0.0
        for cell in cells:
            start = np.zeros((len(atoms), len(cell)), np.float32, order="F")
            codes = spams.fistaFlat(cell.T, atoms.T, start, False, lambda1=weight / 2, max_it=iterations, **settings)
            total += ((cell - codes.T @ atoms) ** 2).sum() + weight * abs(codes).max(axis=1).sum()
        return total

    # The peer is charged for the last count of iterations that still falls short of our objective.
    optimum, iterations, theirs, at_target = sum(ours["optima"]), 0, 0.0, 0.0
    for trial in range(60, 1000, 10):
        objective, seconds = timed(partial(solve, trial), 0)
        at_target = at_target or seconds * (objective <= 1.005 * optimum)
        if objective <= sum(ours["objectives"]):
            break
        iterations, theirs = trial, seconds
    python = timed(
        lambda: [sparsight.joint_encode(cell, atoms, weight, nonnegative=ours["nonnegative"]) for cell in cells]
    )[1]
    excess, worst = (
        sum(ours["objectives"]) / optimum - 1,
        max(np.divide(ours["objectives"], np.maximum(ours["optima"], 1e-9))) - 1,
    )
    check = require(excess < 0.005, f"{excess:.2%} above the optimum; worst cell {worst:.2%}")
    check += f". {at_target / OURS[f'Joint coding, `{name}`']:.0f}× if the peer stops at 0.5%"
    peers = {f"SPAMS `fistaFlat`, {iterations} steps": theirs}
    report(
        f"Joint coding, `{name}`",
        "a descriptor",
        sum(map(len, cells)),
        peers,
        check,
        f"{theirs / python:.0f}×, cell by cell",
    )


def joint() -> None:
    joint_preset("slsc-paper")
    joint_preset("slsc")


def centres() -> None:
    samples, seeds, ours, steps = load("samples"), load("seeds"), load("centres"), OURS["k-means steps"]
    fits = [
        timed(partial(KMeans(len(seeds), init=seeds, n_init=1, max_iter=steps, tol=0, algorithm=method).fit, samples))
        for method in ("lloyd", "elkan")
    ]
    peers = {
        "scikit-learn": min(seconds for _, seconds in fits),
        "VLFeat": timed(lambda: vlfeat.kmeans(samples, seeds, steps))[1],
    }
    ratio = (pairwise_distances_argmin_min(samples, ours)[1] ** 2).sum() / fits[0][0].inertia_
    report("k-means", f"{len(samples):,} samples", 1, peers, require(ratio < 1.001, f"Error {ratio:.4f} of the peer's"))
    fits[0][0].cluster_centers_ = ours
    peers = {
        "scikit-learn": timed(lambda: fits[0][0].predict(samples))[1],
        "VLFeat": timed(lambda: vlfeat.assign(samples, ours))[1],
    }
    words = pairwise_distances_argmin(samples.astype(float), ours.astype(float))
    same = (ours[words] == ours[load("words")]).all(axis=1).mean()
    report("Word assignment", "a descriptor", len(samples), peers, require(same > 0.9999, f"{same:.3%} the same"))


def fisher() -> None:
    vector, theirs = timed(partial(vlfeat.fisher, *map(load, ("points", "means", "variances", "priors"))))
    check = require((likeness := cosine(vector, load("fisher"))) > 0.999, f"Cosine {likeness:.5f}")
    report("Fisher vector", "5,400 points", 1, {"VLFeat": theirs}, check)


def chi2() -> None:
    histograms, ours = load("histograms"), load("chi2")
    distances, theirs = timed(lambda: vlfeat.chi2(histograms[: len(ours)], histograms))
    peers = {
        "VLFeat": theirs,
        "scikit-learn": timed(lambda: additive_chi2_kernel(histograms[: len(ours)], histograms))[1],
    }
    error = (abs(distances - ours)[distances > 0] / distances[distances > 0]).max()
    small = histograms[:32], histograms[32:64]
    ratios = timed(partial(vlfeat.chi2, *small))[1] / timed(partial(sparsight.chi2_distances, *small))[1]
    whole = min(peers.values()) / timed(lambda: sparsight.chi2_distances(histograms[: len(ours)], histograms))[1]
    check = require(error < 1e-3, f"Largest relative difference {error:.0e}")
    report("χ²", "a pair", ours.size, peers, check, f"{ratios:.0f}× for 32 × 32, {whole:.0f}× for all")


def svm() -> None:
    vectors, labels = load("vectors"), load("labels").astype(int)
    problem = liblinearutil.problem(labels, csr_matrix(vectors, dtype=float))
    model, theirs = timed(lambda: liblinearutil.train(problem, "-s 1 -c 5 -B 1 -q"))
    planes = np.ctypeslib.as_array(model.w, (vectors.shape[1] + 1, labels.max() + 1))
    signs = np.where(labels[:, None] == np.arange(labels.max() + 1), 1, -1)

    def objective(weights: Array, bias: Array) -> float:
        return float(
            ((weights**2).sum() + (bias**2).sum()) / 2
            + 5 * (np.maximum(1 - signs * (vectors @ weights + bias), 0) ** 2).sum()
        )

    ratio = objective(load("svm-weights"), load("svm-bias")) / objective(planes[:-1], planes[-1])
    check = require(ratio < 1.001, f"Objective {ratio:.4f} of the peer's")
    report("Linear SVM", f"{len(vectors):,} × {vectors.shape[1]:,}", 1, {"LIBLINEAR": theirs}, check)
    linfa = OURS["linfa"]
    OURS["Linear SVM"], check = (
        linfa["ours"],
        require(linfa["agreement"] > 0.8, f"{linfa['agreement']:.0%} of the answers on other classes"),
    )
    report("Linear SVM", "300 images of 10 classes", 1, {"linfa-svm": linfa["theirs"]}, check)


def lc_mtjsr() -> None:
    kernel, cross, labels, ours = load("kernel"), load("cross"), load("kernel-labels"), load("scores")
    sample, weight = range(0, len(cross), len(cross) // 100), OURS["lc-mtjsr lambda"]

    def solve(query: Array) -> Array:
        system = kernel.copy()
        system[np.diag_indices_from(system)] += weight * (2 - 2 * query)
        return np.asarray(cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), query, False, False))

    solutions, seconds = timed(lambda: [solve(cross[index]) for index in sample])
    blocks, theirs = kernel * (labels[:, None] == labels), seconds / len(sample) * len(cross)
    scores = [
        np.bincount(labels.astype(int), w * (2 * cross[i] - blocks @ w)) for i, w in zip(sample, solutions, strict=True)
    ]
    check = require(
        (error := abs(ours[sample] - np.array(scores)).max()) < 1e-3, f"Largest difference in a score {error:.0e}"
    )
    python = timed(lambda: sparsight.LCMTJSRClassifier(weight).fit(kernel, labels).predict(cross), 2)[1]
    report("LC-MTJSR", "a query", len(cross), {"LAPACK's Cholesky for each": theirs}, check, f"{theirs / python:.0f}×")


if __name__ == "__main__":
    sparsight.set_threads(1)
    header("Stage", "Ours", "Peer", "Its time", "Ratio", "Through Python", "Agreement")
    for measure in (sift, lasso, joint, centres, fisher, chi2, svm, lc_mtjsr):
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            measure()
