import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sparsight
from PIL import Image
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline


@pytest.fixture
def labelled(data):
    paths = sorted(data.glob("*/*.png"))
    return paths, [path.parent.name for path in paths]


def command(*words):
    return json.loads(
        subprocess.run([sys.executable, "-m", "sparsight", *words, "--json"], check=True, capture_output=True).stdout
    )


def test_the_classifier_shares_answers_models_and_cache_with_the_command(data, labelled):
    paths, labels = labelled
    classifier = sparsight.ImageClassifier(config="small.toml").fit(paths, labels)
    trained = command("train", data, "--config", "small.toml", "-o", "theirs.model")
    assert [stage["name"] for stage in trained["stages"] if stage["computed"]] == ["classifier"]
    classifier.save("ours.model")
    answers, probabilities = command("predict", "ours.model", data), classifier.predict_proba(paths)
    assert [answer["label"] for answer in answers] == classifier.predict(paths).tolist()
    assert np.allclose([answer["score"] for answer in answers], probabilities.max(axis=1))
    assert np.array_equal(sparsight.ImageClassifier.load("theirs.model").predict_proba(paths), probabilities)
    arrays = [np.asarray(Image.open(path)) / 255 for path in paths]
    assert np.array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(arrays), probabilities)


def test_a_grid_search_over_settings_on_arrays(labelled):
    arrays, labels = np.stack([Image.open(path) for path in labelled[0]]), np.arange(36) // 12
    grid = {"settings": [{"image.max_side": 8}, {"image.max_side": 64}]}
    search = GridSearchCV(sparsight.ImageClassifier(config="small.toml"), grid, cv=2, error_score="raise").fit(
        arrays, labels
    )
    assert search.best_params_["settings"] == {"image.max_side": 64} and search.best_score_ > 0.8


def test_the_extractor_feeds_a_pipeline_and_needs_no_labels(labelled):
    paths, labels = labelled
    pipeline = make_pipeline(sparsight.FeatureExtractor(config="small.toml"), RidgeClassifier(0.1)).fit(
        paths[::2], labels[::2]
    )
    assert pickle.loads(pickle.dumps(pipeline)).score(paths[1::2], labels[1::2]) > 0.8
    assert sparsight.FeatureExtractor(config="small.toml").fit_transform(paths).shape == (36, 5 * 32)


def test_lc_mtjsr_matches_its_equation_and_cross_validates():
    random = np.random.default_rng(0)
    labels = random.permutation(np.arange(60) % 3)
    views = [random.random((60, 12)) + np.eye(12)[labels + shift] * 2 for shift in (0, 3)]
    kernels = [np.exp(-sparsight.chi2_distances(view) / 4) for view in views]
    model = sparsight.LCMTJSRClassifier(0.1).fit(kernels[0][:50, :50], labels[:50])
    gram, query = kernels[0][:50, :50], kernels[0][50, :50]
    weights = np.linalg.solve(gram + 0.1 * np.diag(2 - 2 * query), query)
    own = [weights * (labels[:50] == label) for label in range(3)]
    expected = [2 * query @ part - part @ gram @ part for part in own]
    assert np.allclose(pickle.loads(pickle.dumps(model)).decision_function([query]), expected, atol=5e-3)
    search = GridSearchCV(
        sparsight.LCMTJSRClassifier(), {"lam": [0.01, 0.1], "penalty": ["quadratic", "group"]}, error_score="raise"
    )
    assert search.fit(np.dstack(kernels), labels).best_score_ > 0.95


def test_failures_are_ordinary_exceptions(labelled):
    with pytest.raises(NotFittedError):
        sparsight.ImageClassifier().predict(labelled[0])
    with pytest.raises(ValueError, match="did you mean 'fast'"):
        sparsight.ImageClassifier("fsat").fit(*labelled)
    with pytest.raises(ValueError, match="--train"):
        sparsight.run("anywhere", train=0)
    classifier = sparsight.ImageClassifier(config="small.toml").fit(*labelled)
    with pytest.raises(OSError, match="absent.png"):
        classifier.predict(["absent.png"])
    with pytest.raises(ValueError, match="not a model"):
        classifier.save("small.toml")


def test_notes_are_warnings_and_progress_is_not(data, labelled, caplog):
    caplog.set_level("INFO", "sparsight")
    sparsight.ImageClassifier(config="small.toml", settings={"classifier.epochs": 1}).fit(*labelled)
    sparsight.call("run", data, config="small.toml", rounds=1)
    levels = {
        record.levelname: word for record in caplog.records for word in ("converge", "report") if word in record.message
    }
    assert levels == {"WARNING": "converge", "INFO": "report"}
