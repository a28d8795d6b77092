"""The peers for several labels on a text, each with a threshold for each label from validation.

python -m benchmarks.label_peers tfidf|fasttext TRAIN VALID TEST
"""

import json
import os
import random
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.peers import Table, read

Scorer = Callable[[list[str]], np.ndarray]  # each label's probability for each text
CANDIDATES = np.linspace(0.02, 0.9, 45)


def marks(table: Table, names: list[str]) -> np.ndarray:
    return np.array([[name in cell.split(",") for name in names] for cell in table[0]])


def tfidf(train: Table, names: list[str]) -> Scorer:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline

    features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    regressions = OneVsRestClassifier(LogisticRegression(alpha=1 / 3, solver="liblinear"))
    return make_pipeline(features, regressions).fit(train[1], marks(train, names)).predict_proba


def fasttext(train: Table, names: list[str]) -> Scorer:
    import fasttext

    def tokens(text: str) -> str:
        return " ".join(re.findall(r"[\w']+|[^\w\s]", text.lower()))

    lines = [
        f"__label__{cell.replace(',', ' __label__')} {tokens(text)}\n"
        for cell, text in zip(*train, strict=True)
    ]
    random.Random(0).shuffle(lines)
    settings = {"loss": "ova", "wordNgrams": 1, "lr": 0.5, "epoch": 5, "dim": 50}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train").write_text("".join(lines), "utf-8")
        model = fasttext.train_supervised(
            f"{folder}/train", thread=os.cpu_count(), verbose=0, **settings
        )

    def score(texts: list[str]) -> np.ndarray:
        # Under NumPy 2, `model.predict` gives every label the first one's probability.
        found = (model.f.predict(tokens(text) + "\n", -1, 0.0, "strict") for text in texts)
        by_name = [{name: p for p, name in pairs} for pairs in found]
        return np.array([[own.get(f"__label__{name}", 0) for name in names] for own in by_name])

    return score


def f1(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    return 2 * (true & found).sum(axis=0) / (true.sum(axis=0) + found.sum(axis=0)).clip(min=1)


if __name__ == "__main__":
    train, valid, test = map(read, sys.argv[2:])
    names = sorted({name for cell in train[0] for name in cell.split(",")})
    score = {"tfidf": tfidf, "fasttext": fasttext}[sys.argv[1]](train, names)
    p, true = score(valid[1]), marks(valid, names)
    thresholds = CANDIDATES[np.argmax([f1(true, p >= t) for t in CANDIDATES], axis=0)]
    found, true = score(test[1]) >= thresholds, marks(test, names)
    scores = {"f1": f1(true, found).mean(), "micro_f1": f1(true.ravel(), found.ravel())}
    print(json.dumps({"test": scores}))
