"""The model that is chosen, and the score that is shown."""

import itertools
import random

import numpy as np
import pytest

import rnn_torch
from rnn_torch.data import splits
from rnn_torch.models import recipes
from rnn_torch.options import Options
from rnn_torch.scores import interval
from rnn_torch.tasks.classification import Classification
from rnn_torch.tasks.several_labels import SeveralLabels
from rnn_torch.tasks.task import Truth
from rnn_torch.text.copies import groups_of
from rnn_torch.training import calibration
from tests import samples

NEAR_COPIES = {
    "same": lambda text, i: text,
    "space": lambda text, i: text + " ",
    "capitals": lambda text, i: text.upper(),
    "number": lambda text, i: f"{text} #{12345 + i}",
    "retweet": lambda text, i: f"RT @name{i}: {text}",
}
every_near_copy = pytest.mark.parametrize("change", NEAR_COPIES.values(), ids=NEAR_COPIES)


@every_near_copy
@pytest.mark.parametrize("words", [2, 12, 300])
def test_a_near_copy_joins_its_original_and_nothing_else(change, words):
    rng = random.Random(0)
    texts = [" ".join(f"w{rng.randrange(10**6)}" for _ in range(words)) for _ in range(200)]
    groups = groups_of([*texts, *(change(text, i) for i, text in enumerate(texts))])
    assert groups.tolist() == [*range(200)] * 2


def test_a_changed_word_mostly_leaves_a_near_copy():
    rng = random.Random(0)
    texts = [[f"w{rng.randrange(10**6)}" for _ in range(20)] for _ in range(200)]
    edited = [[*words[:7], "other", *words[8:]] for words in texts]
    groups = groups_of([" ".join(words) for words in texts + edited])
    assert (groups[:200] == groups[200:]).mean() > 0.97


def test_one_template_does_not_make_one_group_but_one_text_does():
    groups = groups_of([f"order {i} is late" for i in range(1000)] + ["ok"] * 500 + ["", "?"])
    assert np.bincount(groups[:1000]).max() <= 75 and len(set(groups[1000:].tolist())) == 3


@pytest.mark.grid(1)
@every_near_copy
def test_near_copies_do_not_flatter_the_score_or_crown_a_memoriser(change):
    rows, test = samples.noisy(700), samples.noisy(3000, seed=1)
    doubled = rows + [(label, change(text, i)) for i, (label, text) in enumerate(rows)]
    summary = rnn_torch.train(doubled, test=test).summary
    low, high = summary["valid"]["accuracy_interval"]
    assert summary["recipe"] == "memory" and low < summary["test"]["accuracy"] < high + 0.02
    assert high - low > 0.06  # that of 700 rows, not of 1,400


@pytest.mark.grid(1)
@pytest.mark.parametrize("rows", [20, 50, 120])
def test_chance_does_not_crown_a_later_recipe(rows):
    chosen = {rnn_torch.train(samples.noisy(rows, seed)).summary["recipe"] for seed in range(8)}
    assert chosen == {"memory"}


def test_small_data_is_scored_on_every_row_and_class():
    rng = random.Random(0)
    rows = [(f"big{i % 3}", f"sign{i % 3} w{rng.randrange(10**6)}") for i in range(180)]
    rows += [(f"small{i % 97}", f"w{rng.randrange(10**6)} x") for i in range(97 * 4)]
    summary = rnn_torch.train(rows).summary
    assert summary["validation"] == "cross-validation" and summary["valid"]["n"] == len(rows)
    assert [figures["support"] for figures in summary["valid"]["per_class"].values()][2:4] == [
        60,
        4,
    ]
    assert summary["valid"]["f1"] < 0.06  # only the three big classes can be learned


def test_very_many_small_classes_get_an_honest_score_and_the_better_model(capsys):
    rows, test = (samples.topics(600, per_class, seed) for per_class, seed in ((4, 0), (2, 1)))
    summary = rnn_torch.train(rows, test=test).summary
    assert summary["model"] == "softmax" and "softmax does better" in capsys.readouterr().err
    assert 0 < summary["test"]["accuracy"] - summary["valid"]["accuracy"] + 0.03 < 0.15


def test_data_that_cannot_be_validated_gets_no_validation_score(cli, tmp_path):
    samples.write_tsv(tmp_path / "two", [("a", "yes"), ("b", "no")] * 5)
    done = cli("train", "two", "--report", "report.html")
    assert done.code == 0 and "cannot be validated" in done.err and done.out == ""
    assert "valid loss" not in done.err
    model = rnn_torch.train(tmp_path / "two")
    assert model.predict("no").label == "b" and model.summary["valid"] is None
    assert model.summary["history"][0].keys() == {"epoch", "loss"}


def test_given_validation_texts_that_were_trained_on_are_pointed_out(capsys):
    rows = samples.noisy(100)
    rnn_torch.train(rows, rows[:30] + samples.noisy(30, seed=1))
    assert "30 of the validation texts are copies" in capsys.readouterr().err


def test_every_printed_accuracy_has_its_interval(cli, tmp_path):
    samples.write_tsv(tmp_path / "data", samples.noisy(100))
    trained, scored = (
        cli("train", "data", "--test", "data"),
        cli("eval", "model.safetensors", "data"),
    )
    lines = [
        line for line in "\n".join([*trained[1:], scored.out]).split("\n") if "accuracy" in line
    ]
    assert len(lines) > 5 and all("95% interval" in line for line in lines)


@pytest.mark.parametrize(("right", "trials"), [(0, 10), (7, 29), (300, 300), (900, 1000)])
def test_the_interval_is_wilsons(right, trials):
    from scipy.stats import binomtest

    expected = binomtest(right, trials).proportion_ci(method="wilson")
    assert interval(right / trials, trials) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rows", [30, 5000, 200_000])
def test_parts_keep_groups_whole_and_reach_every_class(rows):
    groups = np.arange(rows) // 2 * 2
    classes = np.where(groups < 24, groups // 4 + 2, groups // 2 % 2)  # six classes of two groups
    kind, parts, _ = splits.split(groups, classes, work=rows)
    scored = np.concatenate(parts)
    assert kind == ("held out" if rows == 200_000 else "cross-validation")
    assert len(scored) == len(set(scored.tolist())) and set(classes[scored]) == set(classes)
    assert len(scored) == rows if kind == "cross-validation" else 3900 < len(scored) < 4100
    for part in parts:
        assert not np.isin(np.delete(groups, part), groups[part]).any()


@pytest.mark.parametrize("classes", [2, 100])
def test_a_little_more_data_changes_the_settings_only_a_little(classes):
    sizes = [recipes.Size(int(n), int(n) * 100, classes) for n in np.geomspace(300, 10**6, 200)]
    found = [recipes.settings_for(recipes.MEMORY, size, Options()) for size in sizes]
    for less, more in itertools.pairwise(found):
        assert more.lr * more.epochs == pytest.approx(less.lr * less.epochs, rel=0.02)
        assert more.batch_size == pytest.approx(less.batch_size, rel=0.07)
        assert less.epochs - more.epochs in (0, 1)


@pytest.mark.parametrize(
    ("recipe", "characters", "epochs", "axes"),
    [
        (recipes.POOLED, 3_000_000, 4, 384),
        (recipes.POOLED, 20_000_000, 2, 384),
        (recipes.POOLED, 30_000_000, 1, 192),
        (recipes.LAST, 30_000_000, 5, 192),
    ],
)
def test_much_text_gets_less_work_over_vectors(recipe, characters, epochs, axes):
    settings = recipes.settings_for(recipe, recipes.Size(25_000, characters, 2), Options())
    assert (settings.epochs, settings.recipe.axes) == (epochs, axes)


@pytest.mark.parametrize("several", [False, True])
def test_calibration_finds_the_factors_and_offsets_that_made_the_labels(several):
    rng, prior = np.random.default_rng(0), np.array([-1.0, 0, 1])
    a, b = rng.normal(size=(2, 20_000, 3))
    offsets = -0.8 * prior - several
    logits = 2.5 * a + 0.4 * b + offsets
    if several:
        marks = logits > rng.logistic(size=a.shape)
        task, truth = SeveralLabels([*"abc"]), Truth(marks.nonzero()[1], marks.sum(axis=1))
    else:
        labels = (logits + rng.gumbel(size=a.shape)).argmax(axis=1)
        task, truth = Classification([*"abc"]), Truth(labels, np.ones_like(labels))
    found = calibration.fitted([a, b], task, truth, prior)
    assert found.factors == pytest.approx([2.5, 0.4], rel=0.07)
    assert found.offsets == pytest.approx(offsets, abs=0.06)


def test_calibration_on_few_rows_never_adds_a_lean_to_the_commonest_class():
    labels = np.array([0] * 12 + [1] * 5 + [2] * 3)
    logits = np.random.default_rng(0).normal(size=(20, 3))
    truth, prior = Truth(labels, np.ones_like(labels)), np.log(np.bincount(labels) / 20)
    found = calibration.fitted([logits], Classification([*"abc"]), truth, prior)
    assert found.offsets.tolist() == [0, 0, 0]


def test_probabilities_are_as_often_right_as_they_say():
    test = samples.noisy(4000, seed=1)
    results = rnn_torch.train(samples.noisy(1500)).predict([text for _, text in test])
    right = [result.label == label for result, (label, _) in zip(results, test, strict=True)]
    assert np.mean([result.probability for result in results]) == pytest.approx(
        np.mean(right), abs=0.03
    )


def test_test_texts_that_were_trained_on_are_pointed_out(capsys):
    rows = samples.noisy(100)
    rnn_torch.train(rows, test=rows[:20] + samples.noisy(30, seed=1))
    assert "20 of the test texts are copies" in capsys.readouterr().err


def log_messages(classes, templates, rows, seed):
    """Each class has its own templates, whose slots take numbers and a host's name."""
    words = random.Random(0)
    forms = [[f"w{words.randrange(10**6)}" for _ in range(8)] for _ in range(classes * templates)]
    rng, found = random.Random(seed), []
    for number in rng.choices(range(len(forms)), k=rows):
        form, host = forms[number], "".join(rng.choices("abcdef", k=5))
        text = " ".join([*form[:3], str(rng.randrange(10**4)), *form[3:], host])
        found.append((f"E{number % classes}", text))
    return found


@pytest.mark.grid(1)
@pytest.mark.parametrize(("classes", "templates"), [(40, 1), (10, 2), (2, 1), (2, 12)])
def test_templated_texts_get_their_true_score_and_sure_answers(classes, templates):
    rows, test = (log_messages(classes, templates, 600, seed) for seed in (1, 2))
    model = rnn_torch.train(rows, test=test)
    assert model.summary["valid"]["accuracy"] > 0.98 and model.summary["test"]["accuracy"] > 0.98
    assert np.median(model.predict_proba([text for _, text in test]).max(axis=1)) > 0.9


def test_five_variants_of_each_text_are_no_template():
    rows, test = samples.noisy(300), samples.noisy(3000, seed=1)
    variants = [(label, f"{text} {i}") for i in range(5) for label, text in rows]
    summary = rnn_torch.train(variants, test=test).summary
    assert summary["valid"]["accuracy"] < summary["test"]["accuracy"] + 0.06


def test_a_class_is_not_scored_by_a_model_that_never_saw_it(capsys):
    rows = [*samples.reviews(), ("once", "a text of its own"), *[("same", "ok thanks")] * 30]
    valid = rnn_torch.train(rows).summary["valid"]
    assert valid["n"] == 200 and valid["accuracy"] > 0.95
    assert "Validation leaves out 'once', 'same'" in capsys.readouterr().err


def test_the_interval_allows_for_the_texts_that_were_left_out():
    lone = [(f"class {i}", f"lone{i} text{i}") for i in range(20)]
    valid = rnn_torch.train([*samples.reviews(60), *lone], epochs=1).summary["valid"]
    low, high = interval(valid["accuracy"], 60)
    assert valid["n"] == 60
    assert valid["accuracy_interval"] == pytest.approx([low * 60 / 80, high], abs=0.02)


def test_an_entity_type_is_not_scored_by_a_model_that_never_saw_it():
    rows = [*samples.sentences(), (["B-ORG", "O"], ["Acme", "wins"])]
    valid = rnn_torch.train(rows, model="window", epochs=1).summary["valid"]
    assert valid["n"] == 200 and "ORG" not in valid["per_class"]
