"""Ratings, and each class's share of a file."""

import json
import random

import numpy as np
import polars
import pytest

import rnn_torch
from manual.losses import sigmoid
from rnn_torch import InputError
from rnn_torch.tasks import counting, ratings
from tests import samples


def stars(count, seed=0):
    """A text has words of its own rating, and of its neighbours'."""
    rng = random.Random(seed)
    rated = [rng.choice([1, 2, 3, 5, 10]) for _ in range(count)]
    return [
        (str(n), " ".join(f"w{round(n + rng.gauss(0, 2))} {rng.randrange(999)}" for _ in "ab"))
        for n in rated
    ]


@pytest.mark.parametrize(
    ("labels", "values"),
    [(["1", "2,5", "+10"], [1, 2.5, 10]), (["0", "1"], None), (["1", "2", "n/a"], None)],
)
def test_which_labels_are_ratings(labels, values):
    found = ratings.values_of(labels)
    assert found is None if values is None else found.tolist() == values


def test_the_median_is_not_the_likeliest():
    assert ratings.median(np.array([[0.4, 0.25, 0.35]]), np.array([1, 2, 3])).tolist() == [2]


def test_ratings_get_an_error_and_an_expected_value(cli, tmp_path):
    samples.write_tsv(tmp_path / "train.tsv", stars(400))
    samples.write_tsv(tmp_path / "test.tsv", stars(300, seed=1))
    assert "mean absolute error" in cli("train", "train.tsv").out
    scores = json.loads(cli("eval", "model.safetensors", "test.tsv", "--json").out)
    cli("predict", "model.safetensors", "--file", "test.tsv", "--out", "out.csv", "--probabilities")
    table = polars.read_csv(tmp_path / "out.csv")
    assert scores["mae"] == pytest.approx((table["median_rating"] - table["label"]).abs().mean())
    assert scores["mae"] < 0.7 * scores["constant_mae"]
    expected = sum(n * table[f"p({n})"] for n in (1, 2, 3, 5, 10))
    assert (table["expected_rating"] - expected).abs().max() < 2e-3
    by_api = rnn_torch.load(tmp_path / "model.safetensors").expected_ratings(table["text"])
    assert np.abs(by_api - expected.to_numpy()).max() < 2e-3


def test_words_are_not_ratings(saved):
    model = rnn_torch.load(saved["elman"])
    assert "mae" not in model.evaluate(samples.reviews())
    with pytest.raises(InputError, match="three or more numbers"):
        model.expected_ratings("fine")


@pytest.mark.parametrize(("share", "allowed"), [(0.3, 0.03), (0.7, 0.08)])
def test_an_estimate_is_near_the_truth_and_its_interval_holds_it(share, allowed):
    def drawn(count, chance):
        true = rng.random(count) < chance
        return sigmoid(rng.normal(2 * true - 1, 1.4) + np.log(0.3 / 0.7))[:, None], true[:, None]

    rng, errors, held = np.random.default_rng(0), [], []
    for _ in range(100):
        seen, (p, true) = counting.records(*drawn(300, 0.3)), drawn(2000, share)
        (found,) = counting.estimates(["a"], seen, p.mean(axis=0), len(p), add_up=False)
        errors.append(abs(found.share - true.mean()))
        held.append(found.low <= true.mean() <= found.high)
    assert np.mean(errors) < allowed and np.mean(held) >= 0.9


def test_predict_ends_with_shares_that_beat_counting(cli, tmp_path):
    def mixed(count, ones, seed):
        rng = random.Random(seed)
        keep = {"1": ones, "0": 1 - ones}
        return [row for row in samples.noisy(count, seed) if rng.random() < keep[row[0]]]

    file = mixed(4000, 0.6, seed=1)
    samples.write_tsv(tmp_path / "train.tsv", mixed(3000, 0.25, seed=0))
    samples.write_tsv(tmp_path / "file.tsv", [*file, ("0", "zzz")])
    cli("train", "train.tsv")
    done = cli("predict", "model.safetensors", "--file", "file.tsv", "--out", "out.csv")
    true = np.mean([label == "1" for label, _ in file])
    zero, one = rnn_torch.load(tmp_path / "model.safetensors").shares(text for _, text in file)
    assert f"{len(file):,} texts" in done.out and f"{one.share:.1%}" in done.out
    assert one.low < true < one.high and zero.share + one.share == pytest.approx(1)
    counted = polars.read_csv(tmp_path / "out.csv")["predicted"].mean()
    assert abs(one.share - true) < 0.08 < 0.2 < abs(counted - true)


def test_probabilities_do_not_lean_to_the_commonest_class():
    rows = [row for i, row in enumerate(samples.noisy(6000)) if row[0] == "0" or i % 8 == 1]
    model = rnn_torch.train(rows[:1000], quiet=True)
    mean = model.predict_proba([text for _, text in rows[1000:]])[:, 1].mean()
    assert mean == pytest.approx(0.2, abs=0.02)


def test_new_weights_have_no_validation_to_count_by(saved):
    model = rnn_torch.load(saved["elman"])
    assert model.shares(["superb"] * 50)[1].share > 0.9
    model.weights = model.weights
    with pytest.raises(InputError, match="no validation"):
        model.shares(["superb"])
