"""A transformer labels the sentences of any text, and an LSTM learns from those labels.

pip install transformers ".[pretrained]"
python examples/distil.py UNLABELLED.txt [--test LABELLED.csv]

The labels are model-labelled, so the student can only come near its teacher. The test data's labels
must be the teacher's, by name or by number.
"""

import argparse
import random
import re
import time
from collections.abc import Callable
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import rnn_torch
from rnn_torch.data.examples import Request
from rnn_torch.data.reader import read
from rnn_torch.options import Reading

TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BATCH = 128
FEWEST_WORDS, MOST_WORDS = 3, 25  # short sentences are quick to label, and teach the most
Labeller = Callable[[list[str]], list[str]]


def load_teacher(name: str, dtype: torch.dtype) -> tuple[Labeller, list[str]]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=dtype).eval()
    labels = [model.config.id2label[i].lower() for i in range(model.config.num_labels)]

    @torch.inference_mode()
    def label(texts: list[str]) -> list[str]:
        lengths = list(map(len, tokenizer(texts, truncation=True)["input_ids"]))
        order = sorted(range(len(texts)), key=lengths.__getitem__)  # for little padding
        found: dict[int, int] = {}
        for start in range(0, len(order), BATCH):
            rows = order[start : start + BATCH]
            batch = tokenizer(
                [texts[i] for i in rows], padding=True, truncation=True, return_tensors="pt"
            )
            found.update(zip(rows, model(**batch).logits.argmax(dim=1).tolist(), strict=True))
        return [labels[found[i]] for i in range(len(texts))]

    return label, labels


def sentences_of(text: str, most: int) -> list[str]:
    pieces = dict.fromkeys(piece.strip() for piece in re.split(r"(?<=[.!?])\s|\n|<br />", text))
    short = [piece for piece in pieces if FEWEST_WORDS <= len(piece.split()) <= MOST_WORDS]
    return random.Random(0).sample(short, min(len(short), most))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("text", type=Path, help="a UTF-8 file")
    parser.add_argument("--test", help="labelled data, to compare the two on")
    parser.add_argument("--teacher", default=TEACHER)
    parser.add_argument("--vectors", default="english")
    parser.add_argument("--sentences", type=int, default=70_000)
    parser.add_argument("--bfloat16", action="store_true", help="if the processor has it")
    parser.add_argument("--out", default="student.safetensors")
    arguments = parser.parse_args()

    test = arguments.test and read(arguments.test, Request(Reading()))
    dtype = torch.bfloat16 if arguments.bfloat16 else torch.float32
    teacher, labels = load_teacher(arguments.teacher, dtype)
    sentences = sentences_of(arguments.text.read_text("utf-8-sig"), arguments.sentences)
    print(f"The teacher is labelling {len(sentences):,} sentences.", flush=True)
    pairs = list(zip(teacher(sentences), sentences, strict=True))
    model = rnn_torch.train(pairs, model="lstm", vectors=arguments.vectors, out=arguments.out)

    def student(texts: list[str]) -> list[str]:
        return [result.label for result in model.predict(texts)]

    for name, labeller in [("teacher", teacher), ("student", student)] if test else []:
        truth = [
            labels[int(label)] if label.isdecimal() else label.lower() for label in test.labels
        ]
        began = time.perf_counter()
        found = labeller(test.texts)
        speed = len(found) / (time.perf_counter() - began)
        right = sum(a == b for a, b in zip(found, truth, strict=True))
        print(f"{name}: {right / len(truth):.1%} right, {speed:,.0f} texts a second")


if __name__ == "__main__":
    main()
