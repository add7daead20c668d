"""Image classification by sparse coding and kernel methods, on a CPU."""

import importlib
from typing import TYPE_CHECKING

from sparsight._arrays import (
    chi2_distances,
    dense_sift,
    joint_encode,
    learn_dictionary,
    pyramid_pool,
    set_threads,
    sparse_encode,
)
from sparsight._commands import call, run

if TYPE_CHECKING:
    from sparsight.estimators import FeatureExtractor, ImageClassifier, LCMTJSRClassifier
else:

    def __getattr__(name: str) -> object:
        # Importing scikit-learn takes a second, which the command and the functions do not need.
        if name in __all__:
            return getattr(importlib.import_module("sparsight.estimators"), name)
        raise AttributeError(f"module 'sparsight' has no attribute '{name}'")


__all__ = [
    "FeatureExtractor",
    "ImageClassifier",
    "LCMTJSRClassifier",
    "call",
    "chi2_distances",
    "dense_sift",
    "joint_encode",
    "learn_dictionary",
    "pyramid_pool",
    "run",
    "set_threads",
    "sparse_encode",
]
