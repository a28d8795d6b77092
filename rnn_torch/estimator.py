"""The text classifier as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.errors import needing
from rnn_torch.options import Options
from rnn_torch.runs.inputs import check_model, read_problem
from rnn_torch.tasks.classification import TextModel
from rnn_torch.tasks.model import as_texts
from rnn_torch.tasks.several_labels import MultiLabelClassifier
from rnn_torch.training.fit import fit

with needing("sklearn"):
    from scipy import sparse
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_consistent_length, column_or_1d
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets, is_multilabel
    from sklearn.utils.validation import check_is_fitted

LEAST_WEIGHT = 1e-30  # stands for a class weight of 0, whose logarithm a model cannot hold


class TextClassifier(ClassifierMixin, BaseEstimator):
    """X is a list, an array or a column of texts. The parameters are `rnn_torch.train`'s.

    `class_weight` is "balanced", which is `balance=True`, or a dict by label. After `fit`, `model_`
    is the trained model; its labels are the places in `classes_`. A 2-D y has a 0/1 column for each
    of a text's several labels.
    """

    def __init__(
        self,
        *,
        model: str | None = None,
        vectors: Any = None,
        class_weight: str | dict[Any, float] | None = None,
        recipe: str | None = None,
        optimizer: str | None = None,
        epochs: int | None = None,
        lr: float | None = None,
        batch_size: int | None = None,
        hidden_size: int | None = None,
        embedding_dim: int | None = None,
        dropout: float | None = None,
        l2: float = Options.l2,
        tokenizer: str = Options.tokenizer,
        backend: str = Options.backend,
        device: str = Options.device,
        seed: int = Options.seed,
    ) -> None:
        self.model = model
        self.vectors = vectors
        self.class_weight = class_weight
        self.recipe = recipe
        self.optimizer = optimizer
        self.epochs = epochs
        self.lr = lr
        self.batch_size = batch_size
        self.hidden_size = hidden_size
        self.embedding_dim = embedding_dim
        self.dropout = dropout
        self.l2 = l2
        self.tokenizer = tokenizer
        self.backend = backend
        self.device = device
        self.seed = seed

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        if y is None:
            raise ValueError("TextClassifier requires y to be passed, but the target y is None")
        texts, several = _texts(X), is_multilabel(y)
        check_consistent_length(texts, y)
        classes, labels = _label_sets(y) if several else _classes(y)
        weights = _weights(sample_weight, len(texts))
        kept = np.flatnonzero(weights)
        if not several and len({labels[row] for row in kept}) < 2:
            raise ValueError("TextClassifier needs weighted samples of more than one class")

        examples = Examples("X", texts, labels, range(len(texts)), unit="index")
        if len(set(weights[kept])) > 1:
            examples.weights = weights.tolist()
        keywords = self.get_params(deep=False)
        class_weight = keywords.pop("class_weight")
        by_class = None
        if several and class_weight is not None:
            raise ValueError("with a 2-D y each label has a threshold, in place of class_weight")
        if class_weight not in (None, "balanced"):
            by_class = compute_class_weight(class_weight, classes=classes, y=column_or_1d(y))
        options = Options(
            balance=class_weight == "balanced", quiet=True, exact_labels=True, **keywords
        )
        check_model(options)
        model = fit(read_problem(examples.take(kept.tolist()), options)).model
        assert isinstance(model, TextModel)
        if by_class is not None:
            offsets = np.log(by_class[list(map(int, model.labels))].clip(min=LEAST_WEIGHT))
            model.network, model.counting = model.network.shifted(offsets), None
        self.classes_, self.model_ = classes, model
        return self

    def predict_proba(self, X: Any) -> Array:
        """(N, C), with the columns in the order of `classes_`."""
        check_is_fitted(self)
        known = self.model_.predict_proba(_texts(X))
        p = np.zeros((len(known), len(self.classes_)))  # a class with no weight was left out
        p[:, list(map(int, self.model_.labels))] = known
        return p

    def predict(self, X: Any) -> Array:
        """(N,), or after a 2-D y (N, C) with a 1 for each label that applies."""
        p = self.predict_proba(X)
        if not isinstance(self.model_, MultiLabelClassifier):
            return self.classes_[p.argmax(axis=1)]
        thresholds = np.full(len(self.classes_), np.inf)
        thresholds[list(map(int, self.model_.labels))] = self.model_.thresholds
        return (p >= thresholds).astype(int)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array = True, True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags


def _classes(y: ArrayLike) -> tuple[Array, list[Any]]:
    labels = column_or_1d(y, warn=True)
    check_classification_targets(labels)
    classes, numbers = np.unique(labels, return_inverse=True)
    return classes, list(map(str, numbers))


def _label_sets(y: ArrayLike) -> tuple[Array, list[Any]]:
    marks = sparse.lil_array(y if sparse.issparse(y) else np.asarray(y, float)) > 0
    rows = marks.tolil().rows
    return np.arange(marks.shape[1]), [tuple(map(str, row)) for row in rows]


def _texts(X: Any) -> list[str]:
    if isinstance(X, str):
        raise ValueError("X must be a list of texts, not one string")
    if len(getattr(X, "shape", ())) == 2:
        if X.shape[1] != 1:
            raise ValueError(f"X must be one column of texts, but has {X.shape[1]} columns")
        X = np.asarray(X, object)[:, 0]
    return as_texts(X)


def _weights(sample_weight: ArrayLike | None, count: int) -> Array:
    weights = np.ones(count) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape not in ((), (count,)) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"sample_weight must be {count} numbers, none of them below zero")
    return np.broadcast_to(weights, count)
