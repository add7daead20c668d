import os
import signal
import threading

import numpy as np
import pytest
import sparsight
from sklearn.metrics.pairwise import additive_chi2_kernel


def unit_rows(seed, count, length=16):
    rows = np.random.default_rng(seed).random((count, length)) ** 3
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_sift_is_the_same_for_bytes_floats_and_grey_colour():
    grey = np.random.default_rng(0).integers(0, 256, (40, 56), dtype=np.uint8)
    descriptors, positions = sparsight.dense_sift(grey)
    assert descriptors.shape == (4 * 6, 128) and np.allclose(positions[1], [16 / 56, 8 / 40])
    for image in (grey / 255, np.asfortranarray(grey), np.dstack([grey] * 3), np.dstack([grey] * 3 + [grey | 255])):
        assert np.allclose(sparsight.dense_sift(image)[0], descriptors, atol=1e-5)


@pytest.mark.parametrize("count", [5, 700])
def test_lasso_codes_are_optimal_in_any_type_and_order(count):
    samples, atoms = unit_rows(0, count), unit_rows(1, 40)
    codes = sparsight.sparse_encode(samples, atoms, lam=0.2)
    pulls = 2 * (samples - codes @ atoms) @ atoms.T
    assert abs(pulls).max() < 0.201 and np.allclose(pulls[codes != 0], 0.2 * np.sign(codes[codes != 0]), atol=1e-3)
    assert np.array_equal(codes, sparsight.sparse_encode(np.asfortranarray(samples), atoms.astype(">f4"), lam=0.2))


def test_joint_codes_are_optimal_and_follow_a_dictionary_changed_in_place():
    cell, atoms = unit_rows(0, 30), unit_rows(1, 40).astype(np.float32)
    for _ in range(2):
        codes = sparsight.joint_encode(cell, atoms, lam=1.0, tolerance=1e-3)
        pulls = 2 * (cell - codes @ atoms) @ atoms.T
        assert abs(pulls).sum(axis=0).max() < 1.01
        assert np.allclose((pulls * codes).sum(axis=0), abs(codes).max(axis=0), atol=0.01)
        atoms[:] = unit_rows(2, 40)


@pytest.mark.parametrize("joint", [False, True])
def test_learning_finds_planted_atoms(joint):
    planted, random = np.eye(16)[:4], np.random.default_rng(0)
    cells = [planted[index % 4] + random.normal(0, 0.03, (10, 16)) for index in range(80)]
    # A cell's ten descriptors share one penalty.
    samples, lam = (cells, 3.0) if joint else (np.vstack(cells), 0.3)
    atoms = sparsight.learn_dictionary(samples, 6, lam=lam, joint=joint, epochs=5)
    assert abs(planted @ atoms.T).max(axis=1).min() > 0.98


def test_pooling_takes_magnitudes_cell_by_cell():
    pooled = sparsight.pyramid_pool([[1, -3], [2, 0]], [[0.1, 0.1], [0.9, 0.1]], (1, 2), normalize=False)
    assert pooled.tolist() == [2, 3, 1, 3, 2, 0, 0, 0, 0, 0]


def test_chi2_agrees_with_scikit_learn():
    rows = unit_rows(0, 600) * (unit_rows(1, 600) > 0.1)
    assert np.allclose(sparsight.chi2_distances(rows), -additive_chi2_kernel(rows), atol=1e-4)
    assert np.allclose(sparsight.chi2_distances(rows[:3], rows), -additive_chi2_kernel(rows[:3], rows), atol=1e-4)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda good, bad: sparsight.sparse_encode(bad, good),
        lambda good, bad: sparsight.sparse_encode(good, bad),
        lambda good, bad: sparsight.sparse_encode(good[0], good),
        lambda good, bad: sparsight.sparse_encode(good, good, lam=-1),
        lambda good, bad: sparsight.joint_encode(good[:, 1:], good),
        lambda good, bad: sparsight.learn_dictionary(bad, 2),
        lambda good, bad: sparsight.learn_dictionary(good, -2),
        lambda good, bad: sparsight.chi2_distances(bad),
        lambda good, bad: sparsight.chi2_distances(good, -good),
        lambda good, bad: sparsight.pyramid_pool(bad, good[:, :2]),
        lambda good, bad: sparsight.pyramid_pool(good, good),
        lambda good, bad: sparsight.dense_sift(bad),
        lambda good, bad: sparsight.dense_sift(good * 255),
        lambda good, bad: sparsight.dense_sift(good, step=0),
    ],
)
def test_wrong_input_is_a_value_error(wrong):
    good, bad = unit_rows(0, 4), unit_rows(0, 4)
    bad[2, 3] = np.nan
    with pytest.raises(ValueError):
        wrong(good, bad)


def test_another_thread_runs_meanwhile_and_ctrl_c_ends_endless_work():
    # A shell starts background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sparsight.learn_dictionary(unit_rows(0, 1000), 32, epochs=10**9)
