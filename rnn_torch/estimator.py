"""The text classifier as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from manual.words import Array
from rnn_torch.data.examples import Examples
from rnn_torch.errors import needing
from rnn_torch.options import Options
from rnn_torch.runs.inputs import check_model, read_problem
from rnn_torch.tasks.classification import Classifier
from rnn_torch.tasks.model import as_texts
from rnn_torch.training.fit import fit

with needing("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_consistent_length, column_or_1d
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted

LEAST_WEIGHT = 1e-30  # stands for a class weight of 0, whose logarithm a model cannot hold


class TextClassifier(ClassifierMixin, BaseEstimator):
    """X is a list, an array or a column of texts. The parameters are `rnn_torch.train`'s.

    `class_weight` is "balanced", which is `balance=True`, or a dict by label. After `fit`, `model_`
    is the trained model; its labels are the places in `classes_`.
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
        texts, labels = _texts(X), column_or_1d(y, warn=True)
        check_consistent_length(texts, labels)
        check_classification_targets(labels)
        classes, numbers = np.unique(labels, return_inverse=True)
        weights = _weights(sample_weight, len(texts))
        kept = np.flatnonzero(weights)
        if len(np.unique(numbers[kept])) < 2:
            raise ValueError("TextClassifier needs weighted samples of more than one class")

        examples = Examples("X", texts, list(map(str, numbers)), range(len(texts)), unit="index")
        if len(set(weights[kept])) > 1:
            examples.weights = weights.tolist()
        keywords = self.get_params(deep=False)
        class_weight = keywords.pop("class_weight")
        by_class = compute_class_weight(class_weight, classes=classes, y=labels)
        is_balanced = class_weight == "balanced"
        options = Options(balance=is_balanced, quiet=True, **keywords)
        check_model(options)
        model = fit(read_problem(examples.take(kept.tolist()), options)).model
        assert isinstance(model, Classifier)
        if class_weight is not None and not is_balanced:
            offsets = np.log(by_class[list(map(int, model.labels))].clip(min=LEAST_WEIGHT))
            model.network = model.network.shifted(offsets)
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
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array = True, True
        tags.input_tags.two_d_array = False
        return tags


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
