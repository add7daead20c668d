"""scikit-learn estimators."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from sparsight import _native
from sparsight._checks import Floats, Path, count, images, matrix, overrides

Images = Iterable[Path | ArrayLike]
_Estimator = TypeVar("_Estimator", bound="_ImageEstimator")


def _encode_labels(y: ArrayLike, samples: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    labels = column_or_1d(y)
    check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(labels) != samples or len(classes) < 2:
        raise ValueError(f"y must hold {samples} labels of at least 2 classes, got {len(labels)} of {len(classes)}")
    return classes, indices


def _as_decisions(scores: Floats) -> Floats:
    """For two classes, scikit-learn expects one value, which is positive for the second."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class _ImageEstimator(BaseEstimator):
    """A recipe from `preset` or the file `config`, with `settings` such as {"image.max_side": 200} overriding it."""

    model_: _native.Model

    def __init__(
        self,
        preset: str = "default",
        *,
        config: Path | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        cache: Path | None = None,
    ) -> None:
        self.preset = preset
        self.config = config
        self.settings = settings
        self.seed = seed
        self.cache = cache

    @property
    def _overrides(self) -> list[str]:
        return overrides(self.settings)

    def _train(self, inputs: list[bytes | Path], labels: list[int], classes: list[str]) -> None:
        count("seed", self.seed, 0, 2**64 - 1)
        count("the number of images", len(inputs))
        self.model_ = _native.Model.train(inputs, labels, classes, self, isinstance(self, ClassifierMixin))

    def _fitted(self) -> _native.Model:
        check_is_fitted(self)
        return self.model_

    def save(self, path: Path) -> None:
        """Write the model file that the command line reads."""
        self._fitted().save(path)

    @classmethod
    def load(cls: type[_Estimator], path: Path) -> _Estimator:
        """Read a model file. It brings its own recipe, so the parameters stay at their defaults."""
        estimator = cls()
        estimator.model_ = _native.Model.load(path)
        estimator.classes_ = np.array(estimator.model_.classes)
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        return {key: value.to_bytes() if key == "model_" else value for key, value in super().__getstate__().items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(
            {key: _native.Model.load(value) if key == "model_" else value for key, value in state.items()}
        )


class ImageClassifier(ClassifierMixin, _ImageEstimator):
    """Classifies images, given as paths or as arrays, by a whole recipe.

    The recipe is `preset` or the file `config`, and `settings` such as {"image.max_side": 200} override it.
    """

    def fit(self, X: Images, y: ArrayLike) -> "ImageClassifier":
        inputs = images(X)
        classes, labels = _encode_labels(y, len(inputs))
        self._train(inputs, labels.tolist(), [str(name) for name in classes])
        self.classes_ = classes
        return self

    def predict(self, X: Images) -> NDArray[Any]:
        best = self._fitted().predict(images(X))[1].argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Images) -> Floats:
        """Probabilities, calibrated by cross-validation on the training images."""
        if not self._fitted().is_calibrated:
            raise ValueError("the model is not calibrated; fit it with two or more images for each class")
        return self.model_.predict(images(X))[0]

    def decision_function(self, X: Images) -> Floats:
        return _as_decisions(self._fitted().predict(images(X))[1])


class FeatureExtractor(TransformerMixin, _ImageEstimator):
    """Turns images, given as paths or as arrays, into the vectors of a recipe's channels, side by side.

    It takes the parameters of `ImageClassifier`. Fitting learns the codebooks; labels only spread their images evenly.
    """

    def fit(self, X: Images, y: ArrayLike | None = None) -> "FeatureExtractor":
        inputs = images(X)
        has_classes = y is not None and np.ndim(y) == 1 and np.asarray(y).dtype.kind != "f"
        classes, labels = np.unique(np.asarray(y) if has_classes else np.zeros(len(inputs)), return_inverse=True)
        count("the number of labels", len(labels), len(inputs), len(inputs))
        self._train(inputs, labels.tolist(), [str(name) for name in classes])
        return self

    def transform(self, X: Images) -> Floats:
        return np.hstack(self._fitted().features(images(X)))


class LCMTJSRClassifier(ClassifierMixin, BaseEstimator):
    """LC-MTJSR on precomputed kernels, whose values should be at most about 1.

    X holds each sample's kernel values against the training samples: one matrix, a list of them, or an array of
    samples × training samples × kernels. Cross-validation can split the first and the last.
    """

    def __init__(self, lam: float = 0.001, *, penalty: Literal["quadratic", "group"] = "quadratic") -> None:
        self.lam = lam
        self.penalty = penalty

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.three_d_array = True
        return tags

    @staticmethod
    def _kernels(X: ArrayLike) -> list[Floats]:
        array = np.asarray(X)
        if array.ndim != 3:
            return [matrix("X", array)]
        return [matrix("X", kernel) for kernel in (array if isinstance(X, list | tuple) else array.transpose(2, 0, 1))]

    def fit(self, X: ArrayLike, y: ArrayLike) -> "LCMTJSRClassifier":
        kernels = self._kernels(X)
        if self.penalty not in ("quadratic", "group"):
            raise ValueError(f"penalty must be 'quadratic' or 'group', got {self.penalty!r}")
        if not kernels or any(
            kernel.shape != kernel.T.shape or not np.allclose(kernel, kernel.T, atol=1e-4) for kernel in kernels
        ):
            raise ValueError(
                f"X must hold finite symmetric kernels among the training samples, got shape {np.shape(X)}"
            )
        self.classes_, labels = _encode_labels(y, len(kernels[0]))
        # The solver wants each class's samples together.
        self.order_ = np.argsort(labels, kind="stable")
        self.kernels_ = [kernel[np.ix_(self.order_, self.order_)] for kernel in kernels]
        self._problem = (labels[self.order_].tolist(), self.lam, self.penalty == "group")
        self._solver = _native.Representer(self.kernels_, *self._problem)
        return self

    @cached_property
    def _solver(self) -> _native.Representer:
        """Made again after unpickling."""
        return _native.Representer(self.kernels_, *self._problem)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_solver"}

    def _scores(self, X: ArrayLike, own: ArrayLike | None) -> Floats:
        check_is_fitted(self)
        kernels = self._kernels(X)
        if len(kernels) != len(self.kernels_) or kernels[0].shape[1] != len(self.order_):
            raise ValueError(
                f"X must hold {len(self.kernels_)} kernel(s) of {len(self.order_)} columns, got shape {np.shape(X)}"
            )
        values = (
            [kernel.diagonal().mean() for kernel in self.kernels_]
            if own is None
            else np.reshape(own, (len(kernels[0]), -1))
        )
        selves = np.broadcast_to(values, (len(kernels[0]), len(kernels))).T
        return self._solver.scores([kernel[:, self.order_] for kernel in kernels], matrix("own", selves))

    def decision_function(self, X: ArrayLike, own: ArrayLike | None = None) -> Floats:
        """`own` is each sample's kernel value with itself, by default the mean of the training samples'."""
        return _as_decisions(self._scores(X, own))

    def predict(self, X: ArrayLike, own: ArrayLike | None = None) -> NDArray[Any]:
        best = self._scores(X, own).argmax(axis=1)
        return np.asarray(self.classes_[best])
