"""A peer's whole job, raw files to test score, as a process of its own.

python peers.py tfidf|fasttext|encoder TRAIN.tsv TEST.tsv prints one JSON object.
"""

import gzip
import json
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Table = tuple[list[str], list[str]]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
FEW_ROWS = 2000  # below this, tf-idf does better if it keeps the n-grams that it saw once
_TOKEN = re.compile(r"[\w']+|[^\w\s]")


def read(path: str) -> Table:
    """The labels and texts of a TSV with a header, the label first and no quoting."""
    data = Path(path).read_bytes()
    lines = (gzip.decompress(data) if path.endswith(".gz") else data).decode().split("\n")[1:-1]
    labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    return list(labels), list(texts)


def accuracy(true: list[str], found: list[str]) -> float:
    return sum(a == b for a, b in zip(true, found, strict=True)) / len(true)


def tfidf_pipeline(train: Table, C: float = 10, class_weight: str | None = None) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    least = 1 if len(train[0]) < FEW_ROWS else 2
    features = TfidfVectorizer(ngram_range=(1, 2), min_df=least, sublinear_tf=True)
    regression = LogisticRegression(alpha=1 / C, max_iter=1000, class_weight=class_weight)
    return make_pipeline(features, regression).fit(train[1], train[0])


def tfidf(train: Table, texts: list[str]) -> tuple[list[str], float]:
    pipeline = tfidf_pipeline(train)
    began = time.perf_counter()
    return list(pipeline.predict(texts)), time.perf_counter() - began


def fasttext(train: Table, texts: list[str]) -> tuple[list[str], float]:
    import random

    import fasttext

    def tokens(text: str) -> str:
        return " ".join(_TOKEN.findall(text.lower().replace("<br />", " ")))

    lines = [f"__label__{label} {tokens(text)}\n" for label, text in zip(*train, strict=True)]
    random.Random(0).shuffle(lines)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train").write_text("".join(lines), "utf-8")
        model = fasttext.train_supervised(
            f"{folder}/train",
            wordNgrams=2,
            lr=0.5,
            epoch=10,
            dim=10,
            thread=os.cpu_count(),
            verbose=0,
        )
    began = time.perf_counter()
    found = model.predict([tokens(text) for text in texts])[0]
    return [labels[0].removeprefix("__label__") for labels in found], time.perf_counter() - began


def encoder(train: Table, texts: list[str]) -> tuple[list[str], float]:
    """The whole transformer, on batches of like length, and logistic regression."""
    import numpy as np
    import torch
    from sklearn.linear_model import LogisticRegression
    from transformers import AutoModel, AutoTokenizer

    from rnn_torch.ops import internals

    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    # bfloat16 is the faster only on a CPU that has it, and ten times slower on others.
    dtype = torch.bfloat16 if internals.cpu_has_bfloat16() else torch.float32
    model = AutoModel.from_pretrained(ENCODER, dtype=dtype).eval()

    @torch.inference_mode()
    def embedded(texts: list[str]) -> np.ndarray:
        ids = tokenizer(texts, truncation=True, max_length=256)["input_ids"]
        order, vectors = np.argsort([len(row) for row in ids]), torch.empty(len(texts), 384)
        for start in range(0, len(order), 64):
            rows = order[start : start + 64]
            batch = tokenizer.pad({"input_ids": [ids[i] for i in rows]}, return_tensors="pt")
            states = model(**batch).last_hidden_state.float()
            vectors[rows] = (states * batch["attention_mask"][..., None]).sum(dim=1)
        return torch.nn.functional.normalize(vectors).numpy()

    classifier = LogisticRegression(alpha=0.1, max_iter=1000).fit(embedded(train[1]), train[0])
    began = time.perf_counter()
    return list(classifier.predict(embedded(texts))), time.perf_counter() - began


if __name__ == "__main__":
    true, texts = read(sys.argv[3])
    peer = {"tfidf": tfidf, "fasttext": fasttext, "encoder": encoder}[sys.argv[1]]
    found, seconds = peer(read(sys.argv[2]), texts)
    print(json.dumps({"test": {"accuracy": accuracy(true, found)}, "predict_seconds": seconds}))
