"""TextClassifier among scikit-learn's tools."""

import pickle

import numpy as np
import pandas
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from rnn_torch import TextClassifier
from tests import samples

LABELS, TEXTS = map(list, zip(*samples.reviews(), strict=True))
IS_POSITIVE = np.array(LABELS) == "positive"


@pytest.mark.parametrize(
    "pair", [("Good", "good"), ("1", "1.0"), ("NA", ""), (10, 9), (False, True)]
)
def test_labels_keep_their_type_and_are_never_merged(pair):
    y = np.array(pair)[IS_POSITIVE.astype(int)]
    fitted = TextClassifier().fit(TEXTS, y.tolist())
    found = fitted.predict(["so dull", "superb"])
    assert found.tolist() == list(pair) and found.dtype == y.dtype
    assert fitted.classes_.tolist() == sorted(pair)
    assert fitted.predict_proba(["superb"]).argmax() == sorted(pair).index(pair[1])


def test_the_columns_follow_classes_past_ten():
    labels, texts = zip(*samples.topics(12, 30), strict=True)
    y = [int(label.removeprefix("class")) for label in labels]
    assert TextClassifier().fit(texts, y).score(texts, y) > 0.95


def test_pipelines_searches_clones_and_pickles():
    frame = pandas.DataFrame({"text": TEXTS})
    pipeline = make_pipeline(FunctionTransformer(), TextClassifier(epochs=2))
    assert cross_val_score(pipeline, frame, LABELS, cv=2).min() > 0.9
    search = GridSearchCV(TextClassifier(), {"model": ["elman", "softmax"]}, cv=2, n_jobs=2)
    best = search.fit(frame["text"], LABELS).best_estimator_
    assert search.best_score_ > 0.9
    assert np.array_equal(
        pickle.loads(pickle.dumps(best)).predict_proba(TEXTS), best.predict_proba(TEXTS)
    )
    with pytest.raises(NotFittedError):
        clone(best).predict(TEXTS)


@pytest.mark.parametrize("how", [{}, {"backend": "manual"}, {"optimizer": "adagrad"}], ids=str)
def test_sample_weights_weigh_the_loss(how):
    """Each text has both labels, so the best probability is the weights' share."""
    texts, y = TEXTS * 2, [0] * len(TEXTS) + [1] * len(TEXTS)
    fitted = TextClassifier(**how).fit(texts, y, sample_weight=np.where(y, 4, 1))
    assert fitted.predict_proba(TEXTS)[:, 1].mean() == pytest.approx(0.8, abs=0.05)


def test_a_weight_of_zero_is_as_if_the_row_were_not_there():
    weights = [1] * len(TEXTS) + [0]
    weighted = TextClassifier().fit([*TEXTS, "superb"], [*LABELS, "other"], weights)
    expected = TextClassifier().fit(TEXTS, LABELS).predict_proba(TEXTS)
    assert np.array_equal(weighted.predict_proba(TEXTS), np.insert(expected, 1, 0, axis=1))


def test_class_weights_move_the_odds():
    def odds(class_weight):
        p = TextClassifier(class_weight=class_weight).fit(TEXTS, LABELS).predict_proba(["a film"])
        return p[0, 1] / p[0, 0]

    assert odds({"positive": 3}) == pytest.approx(3 * odds(None), rel=1e-4)


@pytest.mark.parametrize(
    ("X", "y", "weights"),
    [
        (TEXTS, LABELS[:-1], None),
        (TEXTS, np.linspace(0, 1, 200), None),
        (TEXTS, ["a"] * 200, None),
        ([None, *TEXTS[1:]], LABELS, None),
        (np.ones((200, 2)), LABELS, None),
        (TEXTS, LABELS, [-1] * 200),
        (TEXTS, None, None),
    ],
)
def test_bad_input_is_a_value_error(X, y, weights):
    with pytest.raises(ValueError):
        TextClassifier().fit(X, y, weights)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_numeric_input(check):
    getattr(estimator_checks, check)("TextClassifier", TextClassifier())


def test_it_trains_alone_inside_a_torchrun_job(monkeypatch):
    for name, value in {"WORLD_SIZE": "2", "RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    labels, texts = zip(*samples.reviews(), strict=True)
    assert TextClassifier().fit(texts, labels).predict(["superb"]) == ["positive"]
