"""The rows that are most worth labelling."""

import json

import numpy as np
import polars
import pytest

import rnn_torch
from rnn_torch.data import reader
from rnn_torch.tasks import shortlist

ROWS = [("good", "superb fine"), ("bad", "dull awful")] * 10
ROWS += [("good", "superb film"), ("bad", "dull film")] * 10
TORN = "the cast is superb but the long second half of the film is dull"
TEXTS = ["superb fine", TORN, "", "dull awful", f"RT {TORN.upper()}", "???", "awful and fine"]


@pytest.fixture
def model(cli, tmp_path):
    polars.DataFrame(ROWS, ["label", "text"], orient="row").write_csv("train.csv")
    return rnn_torch.train("train.csv", out="model", quiet=True)


def test_close_calls_come_first_and_junk_last_with_no_copy_and_no_blank(model):
    first, second, *sure, last = model.label_next(TEXTS, 99)
    assert first in (1, 4) and (second, sorted(sure), last) == (6, [0, 3], 5)
    assert model.label_next(TEXTS, 2) == [first, second]
    assert model.label_next([], 2) == []


def test_a_template_gives_one_row_however_many_follow_it(model):
    texts = [f"{TORN} #{number}" for number in range(500)] + ["superb fine"]
    assert model.label_next(texts, 10)[1:] == [500]


def test_with_several_labels_one_close_call_is_enough():
    p = np.array([[0.9, 0.9, 0.1], [1, 0.5, 0]])
    assert shortlist.doubts(p, np.ones(2, bool), several=True) == pytest.approx([0.2, 1])


@pytest.mark.parametrize("rows_a_piece", [2, 100])
def test_the_table_has_their_ranks(model, cli, monkeypatch, rows_a_piece):
    monkeypatch.setattr(reader, "MOST_ROWS", rows_a_piece)
    polars.DataFrame({"id": range(len(TEXTS)), "text": TEXTS}).write_csv("new.csv")
    done = cli("predict", "model", "--file", "new.csv", "--out", "out.csv", "--label-next", 2)
    expected = [None] * len(TEXTS)
    for rank, row in enumerate(model.label_next(TEXTS, 2), 1):
        expected[row] = rank
    assert polars.read_csv("out.csv")["label_next"].to_list() == expected
    assert done.err.count("texts in column") == 1


def test_rows_that_have_a_label_are_passed_over_unless_all_do(model, cli, tmp_path):
    def ranks(*records):
        (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, records)))
        cli("predict", "model", "--file", "new.jsonl", "--out", "out.jsonl", "--label-next", 2)
        return polars.read_ndjson("out.jsonl")["label_next"].to_list()

    torn = {"text": TORN, "label": "good"}
    assert ranks(torn, {"text": "superb fine"}) == [None, 1]
    assert ranks(torn, {"text": "superb fine", "label": "good"}) == [1, 2]


def test_mistakes(model, cli, saved):
    table = "--file", "train.csv", "--out", "out.csv", "--label-next"
    assert "needs --file and --out" in cli("predict", "model", "hi", "--label-next", 2).code
    assert "at least 1" in cli("predict", "model", *table, 0).code
    assert "not a tagger" in cli("predict", saved["window"], *table, 2).code
