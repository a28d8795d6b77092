"""Several labels on a text: reading them, learning them, and every way to use the model."""

import csv
import json

import numpy as np
import pandas
import polars
import pytest
import scipy.sparse
import torch
from sklearn.metrics import f1_score, log_loss
from sklearn.preprocessing import MultiLabelBinarizer

import rnn_torch
from rnn_torch import InputError
from rnn_torch.data.reader import read
from rnn_torch.tasks import thresholds
from rnn_torch.teaching.measure import assert_close
from tests import samples

ROWS = samples.feedback(120)
NAMES = sorted(samples.TOPICS)
TEXTS = [text for _, text in ROWS]


def rows(data, **how):
    examples = read(data, samples.request(**how))
    assert examples.several
    return [(sorted(own), text) for own, text in zip(examples.labels, examples.texts, strict=True)]


def write_csv(path, table):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(table)
    return path


def in_cells(path, as_cell=",".join, data=ROWS):
    return write_csv(path, [("text", "topics"), *((text, as_cell(own)) for own, text in data)])


def in_columns(path, yes=1, no=0):
    body = [(i, t, *(yes if n in own else no for n in NAMES)) for i, (own, t) in enumerate(ROWS)]
    return write_csv(path, [("id", "comment_text", *NAMES), *body])


@pytest.fixture(scope="module")
def model():
    return rnn_torch.train(samples.feedback(), quiet=True)


def test_lists_of_labels_in_every_typed_form(tmp_path):
    records = [{"text": text, "labels": own} for own, text in ROWS]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    polars.DataFrame(records).write_parquet(tmp_path / "a.parquet")
    with_arrays = pandas.DataFrame({"text": TEXTS, "labels": [np.array(own) for own, _ in ROWS]})
    with_arrays.to_csv(tmp_path / "numpy.csv", index=False)
    pandas.DataFrame(records).to_csv(tmp_path / "python.csv", index=False)
    forms = [records, polars.DataFrame(records), with_arrays, ROWS, [({*a}, b) for a, b in ROWS]]
    for data in *forms, *tmp_path.iterdir(), in_cells(tmp_path / "json.csv", json.dumps):
        assert rows(data) == ROWS


def test_a_written_label_keeps_its_spaces_and_digits(tmp_path):
    data = [(["top 10", "it's 5 or 6"], "a b"), ([], "c d")]
    for as_cell in json.dumps, str:
        assert rows(in_cells(tmp_path / "a.csv", as_cell, data))[0][0] == ["it's 5 or 6", "top 10"]


def test_null_is_unlabelled_and_an_empty_list_is_no_label():
    records = [
        {"text": "a", "label": None},
        {"text": "b", "label": []},
        {"text": "c", "label": ["x"]},
    ]
    assert rows(records) == [([], "b"), (["x"], "c")]
    assert not read(records[2:], samples.request()).several


def test_a_list_with_a_place_for_each_label():
    pairs = [([0, 1, 1], "a"), ([0, 0, 0], "b"), ([1, 0, 0], "c")]
    assert rows(pairs) == [(["1", "2"], "a"), ([], "b"), (["0"], "c")]


def test_fasttexts_lines(tmp_path):
    (tmp_path / "a").write_text("__label__a __label__b one\n__label__b two\nthree __label__c\n")
    assert rows(tmp_path / "a") == [(["a", "b"], "one"), (["b"], "two"), (["c"], "three")]


@pytest.mark.parametrize("separator", [",", ", ", ";", " | ", "\n"])
def test_labels_in_one_cell_need_no_flag_where_they_also_stand_alone(tmp_path, separator):
    assert rows(in_cells(tmp_path / "a.csv", separator.join), header=True) == ROWS


@pytest.mark.parametrize("classes", [["a", "b", "a, b"], ["1", "2", "3", "1,2", "2,3"]])
def test_where_a_list_might_be_one_class_it_asks(classes):
    pairs = [(classes[i % len(classes)], text) for i, text in enumerate(TEXTS)]
    with pytest.raises(InputError, match=r"--label-separator ','.*--exact-labels"):
        read(pairs, samples.request())
    assert len(rows(pairs, label_separator=",")[len(classes) - 1][0]) == 2


@pytest.mark.parametrize(
    ("yes", "no"), [(1, 0), ("TRUE", "FALSE"), ("x", ""), ("1.0", "0.0"), ("Yes", "no")]
)
def test_a_column_for_each_label(tmp_path, yes, no):
    path = in_columns(tmp_path / "a.csv", yes, no)
    assert rows(path, label_column=NAMES) == ROWS
    assert rows(path, label_column=[3, 4, 5, 6]) == ROWS
    if yes not in ("x", "Yes"):
        assert rows(path) == rows(pandas.read_csv(path)) == ROWS


def test_label_columns_with_rows_left_out_and_other_values(tmp_path):
    table = [["text", "a", "b"], ["w x", 1, 0], ["x y", "", ""], ["y z", -1, -1], ["z w", 0, 0]]
    found = rows(write_csv(tmp_path / "a.csv", table), label_column=["a", "b"])
    assert found == [(["a"], "w x"), ([], "z w")]
    with pytest.raises(InputError, match="line 6: '2' in column 'b' is not 0 or 1"):
        rows(write_csv(tmp_path / "a.csv", [*table, ["v", 0, 2]]), label_column=["a", "b"])


def test_a_named_label_column_comes_before_columns_of_zeros_and_ones(tmp_path):
    table = [
        ["text", "label", "seen", "kept"],
        *([t, i % 3, i % 2, 1 - i % 2] for i, t in enumerate(TEXTS)),
    ]
    assert not read(write_csv(tmp_path / "a.csv", table), samples.request()).several


def test_rows_of_tags_are_not_labels():
    for tags in ["O", "B-PER", "I-PER"], [0, 0, 3, 4, 0]:
        with pytest.raises(InputError, match="words' tags"):
            read([(tags, "to Bo Lind"), (tags[:2], "to Bo")], samples.request())


def test_it_learns_several_labels_and_none(model):
    test = samples.feedback(seed=1)
    found = model.predict([text for _, text in test])
    assert np.mean([sorted(a.labels) == b for a, (b, _) in zip(found, test, strict=True)]) > 0.97
    assert all(each.probabilities == sorted(each.probabilities)[::-1] for each in found)
    assert model.predict("the film was quite a story").labels == []
    assert not model.predict("zzz").known and len(model.top("cheap", 3)[0].labels) == 3
    assert model.predict_proba("cheap and late").sum() > 1.5


def test_the_scores_are_scikit_learns(model):
    test = [(own[:1], text) for own, text in samples.feedback(seed=1)]  # so that some are wrong
    texts, binary = [text for _, text in test], MultiLabelBinarizer(classes=model.labels)
    true = binary.fit_transform([own for own, _ in test])
    found = binary.transform([each.labels for each in model.predict(texts)])
    scores, p = model.evaluate(test), model.predict_proba(texts)
    assert scores["f1"] == pytest.approx(f1_score(true, found, average="macro")) != 1
    assert scores["micro_f1"] == pytest.approx(f1_score(true, found, average="micro"))
    assert [of["f1"] for of in scores["per_class"].values()] == pytest.approx(
        f1_score(true, found, average=None)
    )
    assert scores["loss"] == pytest.approx(sum(map(log_loss, true.T, p.T)), rel=1e-3)


@pytest.mark.grid(2)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "softmax"},
        {"model": "gru"},
        {"model": "lstm"},
        {"textbook": True, "epochs": 1},
    ],
    ids=str,
)
def test_every_model_trains_alike_on_both_backends(options):
    options = {"epochs": 2, "quiet": True} | options
    ours, twin = (rnn_torch.train(ROWS, backend=name, **options) for name in ("torch", "manual"))
    assert_close(twin.weights, ours.weights, 1e-3)
    assert twin.summary["valid"]["loss"] == pytest.approx(ours.summary["valid"]["loss"], rel=1e-3)


def test_with_vectors_saved_loaded_explained_and_as_a_module(tmp_path):
    trained = rnn_torch.train(
        ROWS, vectors=samples.write_pretrained(tmp_path), epochs=3, quiet=True
    )
    trained.thresholds[0] = 0.123
    trained.save(tmp_path / "m")
    model, p = rnn_torch.load(tmp_path / "m"), trained.predict_proba(TEXTS)
    assert model.thresholds == trained.thresholds and model.predict(TEXTS) == trained.predict(TEXTS)
    by_module = torch.sigmoid(model.to_module()(*model.encode(TEXTS)))
    assert np.abs(by_module.detach().numpy() - p).max() < 1e-5
    explained = model.explain(TEXTS[0], "price")
    assert explained.prediction.probability == pytest.approx(p[0, NAMES.index("price")], abs=1e-6)


def test_an_explanation_finds_each_labels_own_word(model):
    for label, word in ("price", "cheap"), ("delivery", "late"):
        explained = model.explain("so cheap and quite late", label)
        assert explained.words[explained.influence.argmax()] == word
        assert explained.running[-1, 1] == pytest.approx(explained.prediction.probability, abs=1e-5)
    with pytest.raises(InputError, match="no label 'cost'"):
        model.explain("cheap", "cost")


def test_thresholds_suit_each_label_and_a_rare_one_takes_the_shared_one():
    rng = np.random.default_rng(0)
    true = rng.random((4000, 4)) < [0.3, 0.3, 0.001, 0.001]
    p = (
        rng.random(true.shape) * [0.05, 0.6, 0.02, 0.5]
        + true * [0.07, 0.4, 0.03, 0.5]
        + true * [0, 0.25, 0, 0]
    )
    found = thresholds.best(p.clip(max=1), true)
    assert 0.04 < found[0] < 0.08 and 0.55 < found[1] < 0.7 and found[2] == found[3]


def test_the_shown_score_does_not_use_a_rows_own_threshold():
    rng = np.random.default_rng(0)
    true, p = rng.random((100, 300)) < 0.4, rng.random((100, 300))
    own, others = p >= thresholds.best(p, true), thresholds.cross_validated(p, true)
    right = [(found & true).sum() / found.sum() - true.mean() for found in (own, others)]
    assert abs(right[1]) < 0.002 < right[0]  # p says nothing, so no precision is over chance


@pytest.mark.parametrize("write", [in_cells, in_columns])
def test_the_commands(cli, tmp_path, write):
    write(tmp_path / "a.csv")
    done = cli("train", "a.csv", "--header", "--test", "a.csv", "--report", "r.html")
    assert done.code == 0 and "micro F1" in done.out and "with none" in done.err
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "What speaks for" in page and "cheap" in page and "Confusion" not in page
    assert json.loads(cli("eval", "model.safetensors", "a.csv", "--json").out)["micro_f1"] > 0.9
    assert (
        "micro F1" in cli("eval", "model.safetensors", in_cells(tmp_path / "b.csv"), "--header").out
    )

    both, neither = cli("predict", "model.safetensors", "cheap and late", "the story").out.split(
        "\n"
    )[:2]
    assert {*both.split("\t")[::2]} == {"price", "delivery"} and neither == ""
    found = json.loads(cli("predict", "model.safetensors", "cheap", "--json", "--top", 2).out)
    assert found["labels"] == [*found["probabilities"]] and found["labels"][:1] == ["price"]
    assert "speaks for price" in cli("explain", "model.safetensors", "so cheap").out

    done = cli(
        "predict", "model.safetensors", "--file", "a.csv", "--out", "b.csv", "--probabilities"
    )
    written = polars.read_csv(tmp_path / "b.csv")
    predicted = [sorted(filter(None, (cell or "").split(","))) for cell in written["predicted"]]
    assert np.mean([a == b for a, (b, _) in zip(predicted, ROWS, strict=True)]) > 0.9
    assert "p(price)" in written.columns and "95% interval" in done.out


def test_what_does_not_go_with_several_labels(model):
    with pytest.raises(InputError, match="--balance does not go with several"):
        rnn_torch.train(ROWS, balance=True)
    with pytest.raises(InputError, match="only the labels 'a'"):
        rnn_torch.train([(["a"], "x y"), ([], "y z")])
    with pytest.raises(InputError, match="item 2: the label 'new' was not in the training data"):
        model.evaluate([(["price"], "x"), (["price", "new"], "y")])
    with pytest.raises(InputError, match="item 1: several labels, but"):
        rnn_torch.train(samples.reviews(), valid=[(["positive", "negative"], "x")])


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array, pandas.DataFrame])
def test_the_estimator_takes_a_2d_y(form):
    y = MultiLabelBinarizer(classes=[*NAMES[:2], "unused", *NAMES[2:]]).fit_transform(
        [own for own, _ in ROWS]
    )
    estimator = rnn_torch.TextClassifier().fit(TEXTS, form(y))
    assert estimator.predict_proba(TEXTS).shape == y.shape and estimator.score(TEXTS, y) > 0.9


@pytest.mark.parametrize("backend", ["torch", "manual"])
def test_sample_weights_count(backend):
    texts, y = [f"same w{i}" for i in range(60)], np.array([[1, 0], [0, 1]] * 30)
    estimator = rnn_torch.TextClassifier(backend=backend).fit(texts, y, sample_weight=[9, 1] * 30)
    assert estimator.predict_proba(["same"])[0] == pytest.approx([0.9, 0.1], abs=0.06)
