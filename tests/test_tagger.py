"""CoNLL files, tags, entity scores and tagging raw text."""

import itertools
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnn_torch
from rnn_torch import InputError
from rnn_torch.data.reader import read
from rnn_torch.data.tags import as_bio
from rnn_torch.kernels.cpu.decoding import START_COST, TOUCH_COST, best_tags
from rnn_torch.scores import class_scores, figures, target_losses
from rnn_torch.tasks.entities import entity_counts
from rnn_torch.tasks.tagging import tag_set
from tests import samples
from tests.samples import request

WORDS = [["Bo", "Lind", "Oslo", "#", "#fun"], ["Lima", "Paris"]]
TAGS = [["B-PER", "I-PER", "B-LOC", "O", "O"], ["B-LOC", "B-LOC"]]
BIO = "Bo B-PER\nLind I-PER\nOslo B-LOC\n# O\n#fun O\n\nLima B-LOC\nParis B-LOC\n"
FORMS = {
    "bio": BIO,
    "tabs, crlf": BIO.replace(" ", "\t").replace("\n", "\r\n"),
    "aligned": BIO.replace(" ", "    "),
    "whitespace separator": BIO.replace("\n\n", "\n\t\n \n"),
    "iob1": BIO.replace("B-", "I-").replace("Paris I", "Paris B"),
    "bioes": BIO.replace("I-", "E-").replace("B-LOC", "S-LOC"),
    "conll-2003": "-DOCSTART- -X- -X- O\n\n" + BIO.replace(" ", " NNP B-NP "),
    "a column after": "".join(f"{line} 0.5\n" if line else "\n" for line in BIO.split("\n")),
    "comments": "# sent_id = 1\n# note\n" + BIO.replace("\n\n", "\n\n# text = Lima Paris\n"),
    "numbered": "".join(
        f"{i}\t{line}\n".replace(" ", "\t") if line else "\n"
        for i, line in enumerate(BIO.split("\n"))
    ),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_conll_as_it_comes(content, tmp_path):
    (tmp_path / "data").write_bytes(content.encode())
    examples = read(tmp_path / "data", request())
    assert (examples.texts, examples.labels) == (WORDS, TAGS)


@pytest.mark.parametrize("line", ["Oslo LOC", "Oslo B-", "Oslo X-LOC", "Oslo", "#oslo LOC"])
def test_a_malformed_tag_is_refused_with_its_line(line, tmp_path):
    (tmp_path / "data").write_text(BIO.replace("Oslo B-LOC", line))
    with pytest.raises(InputError, match="line 3"):
        read(tmp_path / "data", request())


tags = st.sampled_from(["O", "O", "B-A", "I-A", "B-B", "I-B", "E-A", "S-B"])


@given(st.lists(st.lists(st.tuples(tags, tags), min_size=1, max_size=12), min_size=1, max_size=5))
def test_entity_scores_are_seqevals(sentences):
    from seqeval.metrics import classification_report

    true, found = ([[pair[i] for pair in pairs] for pairs in sentences] for i in (0, 1))
    true, found = [*true, ["B-A"]], [*found, ["B-A"]]
    expected = classification_report(true, found, output_dict=True, zero_division=0)
    numbers = [
        np.array([tag_set("AB").index(tag) for tags in side for tag in as_bio(tags)])
        for side in (true, found)
    ]
    counts = entity_counts(*numbers, np.array([len(tags) for tags in true]), types=2)
    for name, row in {"A": counts[0], "B": counts[1], "micro avg": counts.sum(axis=0)}.items():
        if row.any():
            assert list(figures(*row).values()) == pytest.approx(list(expected[name].values()))


def test_class_scores_are_scikit_learns():
    from sklearn import metrics

    rng = np.random.default_rng(0)
    p, true = rng.dirichlet([1, 1, 1, 1e-2], 50).clip(min=1e-9), rng.integers(3, size=50)
    found = p.argmax(axis=1)
    scores = class_scores(target_losses(np.log(p), true), true, found, list("abcd"))
    assert scores["f1"] == pytest.approx(metrics.f1_score(true, found, average="macro"))
    assert scores["loss"] == pytest.approx(metrics.log_loss(true, p, labels=range(4)))
    assert scores["confusion"] == metrics.confusion_matrix(true, found, labels=range(4)).tolist()


@pytest.mark.parametrize("seed", range(30))
def test_decoding_finds_the_best_valid_sequence(seed):
    log_p = np.random.default_rng(seed).normal(size=(4, 5)) * 3

    def score(path):
        total = log_p[range(4), path].sum()
        for before, tag in zip((0, *path), path, strict=False):
            if tag % 2:
                total -= START_COST + TOUCH_COST * (before != 0)
            elif tag and before not in (tag - 1, tag):
                return -np.inf
        return total

    best = list(max(itertools.product(range(5), repeat=4), key=score))
    assert best_tags(np.vstack([log_p, log_p]), np.array([4, 0, 4])).tolist() == best * 2


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_entities_of_raw_text(saved, form):
    model = rnn_torch.load(saved["window"])
    texts = [
        "so  Bo Lind lives in\nNew York's story",
        unicodedata.normalize(form, "지민 lives in 서울."),
        "",
    ]
    english, korean, empty = model.predict(texts)
    assert [e[:4] for e in english] == [
        ("Bo Lind", "PER", 4, 11),
        ("New York", "LOC", 21, 29),
    ] and empty == []
    assert [(unicodedata.normalize("NFC", texts[1][e.start : e.end]), e.type) for e in korean] == [
        ("지민", "PER"),
        ("서울", "LOC"),
    ]


def test_raw_text_is_split_as_the_training_data_was():
    pairs = [
        (["B-LOC", "I-LOC", "O", "O"], [*place, *rest])
        for place in ("서울", "부산")
        for rest in ("에서", "까지")
    ]
    assert rnn_torch.train(pairs, epochs=60).predict("부산에서")[0][:4] == ("부산", "LOC", 0, 2)


def test_one_type_is_read_off_the_tagger_of_all_types(tmp_path):
    everything = rnn_torch.train(samples.sentences(), radius=1, epochs=2)
    rnn_torch.train(samples.sentences(), entity="LOC", radius=1, epochs=2, out=tmp_path / "m")
    model = rnn_torch.load(tmp_path / "m")
    assert all(np.array_equal(model.weights[k], v) for k, v in everything.weights.items())
    test = [*samples.sentences(seed=1), (["B-PER", "B-LOC"], ["Oslo", "Anna"])]
    expected = everything.evaluate(test)["per_class"]["LOC"]
    assert model.evaluate(test)["f1"] == expected["f1"] < 1
    assert model.labels == ["O", "B-LOC", "I-LOC"]
    assert model.predict_proba("Anna lives")[0].sum(axis=1) == pytest.approx([1, 1])
    assert [entity.text for entity in model.predict("Anna lives in New York")] == ["New York"]
    assert list(model.evaluate(samples.sentences(seed=1))["per_class"]) == ["LOC"]
    with pytest.raises(InputError, match="'LOC', 'PER'"):
        rnn_torch.train(samples.sentences(), entity="ORG")


def test_the_wrong_kind_of_data_or_an_unknown_type(saved):
    with pytest.raises(InputError, match="holds tagged words"):
        rnn_torch.train(samples.sentences(), model="softmax")
    with pytest.raises(InputError, match="holds labelled texts"):
        rnn_torch.load(saved["window"]).evaluate(samples.reviews())
    with pytest.raises(InputError, match=r"item 1.*'ORG'"):
        rnn_torch.load(saved["window"]).evaluate([(["B-ORG"], ["Acme"])])


def test_nested_tags_need_a_flag_and_spaces_are_no_words(tmp_path):
    (tmp_path / "a").write_text(
        "-DOCSTART-\n\n1 Bank B-ORG O\n2 Oslo I-ORG B-LOC\n3 in O O\n4 Lima B-LOC O\n"
    )
    with pytest.raises(InputError, match="columns 3 and 4"):
        read(tmp_path / "a", request())
    assert read(tmp_path / "a", request(label_column=3)).texts == [["Bank", "Oslo", "in", "Lima"]]
    (tmp_path / "b").write_text("서\tB-LC\n울\tI-LC\n \tO\n역\tO\n", "utf-8")
    assert read(tmp_path / "b", request()).texts == [["서", "울", "역"]]


def test_raw_text_is_split_like_conll_files(saved):
    (words,) = rnn_torch.load(saved["window"]).features.split(
        ["@bo: Anna's U.S. Coca-Cola, 3.5 #x."]
    )
    assert words == ["@bo", ":", "Anna", "'s", "U.S.", "Coca-Cola", ",", "3.5", "#x", "."]


def test_a_stored_tagger_with_one_yes_no_score():
    """Format 1 has these, though training no longer makes them."""
    trained = rnn_torch.train(samples.sentences(), model="window", epochs=4)
    U = trained.weights["U"]
    trained.weights["U"] = U[:, 1:3].mean(axis=1, keepdims=True) - U[:, [0, 3, 4]].mean(
        axis=1, keepdims=True
    )
    trained.task.labels[:] = "O", "I-LOC"
    assert trained.tag([["lives", "in", "New", "York"]]) == [["O", "O", "I-LOC", "I-LOC"]]
    assert trained.evaluate(samples.sentences(seed=1))["recall"] > 0.9


@pytest.mark.grid(1)
@pytest.mark.parametrize("cell", ["elman", "gru", "lstm"])
def test_the_recurrent_tagger_reads_past_the_window_on_both_sides(cell):
    def rows(seed):
        rng, found = np.random.default_rng(seed), []
        for i in range(600):
            kind, filler = ["PER", "LOC"][i % 2], rng.choice(samples.FILLER, 4).tolist()
            words, tags = ["Jordan", *filler, ["said", "lies"][i % 2]], [f"B-{kind}", *"OOOOO"]
            found.append((tags, words) if i % 4 < 2 else (tags[::-1], words[::-1]))
        return found

    assert rnn_torch.train(rows(0), rows(1), model=cell, epochs=6).summary["valid"]["f1"] > 0.98
    assert rnn_torch.train(rows(0), rows(1), model="window", epochs=6).summary["valid"]["f1"] < 0.7


@pytest.mark.grid(1)
@pytest.mark.parametrize("model", ["window", "gru"])
def test_words_that_training_never_saw_get_vectors_from_their_pieces(model, tmp_path):
    rng, rows = np.random.default_rng(0), []
    for word in [*samples.GOOD, *samples.BAD] * 40:
        before = rng.choice(samples.FILLER, 3).tolist()
        rows.append((["O"] * 3 + ["B-UP" if word in samples.GOOD else "B-DOWN"], [*before, word]))
    vectors = samples.write_pretrained(tmp_path)
    rnn_torch.train(rows, model=model, vectors=vectors, epochs=8, out=tmp_path / "m")
    tagger = rnn_torch.load(tmp_path / "m")
    found = tagger.predict(["so the film stellar", "so the film ghastly", ""])
    assert [[entity.type for entity in some] for some in found] == [["UP"], ["DOWN"], []]
    names, (tokens, _, _) = tagger.vocabulary, tagger.encode([["films", "Film"]])[:3]
    assert [[names[i] for i in word[-4:]] for word in tokens[0]] == [
        ["piece:film", "piece:film", "piece:##s", "piece:##s"],
        ["piece:[UNK]"] * 4,  # this tokeniser is cased
    ]


def test_an_entitys_probability_is_its_least_sure_words(saved):
    model, text = rnn_torch.load(saved["gru"]), "Bo Lind lives in Oslo"
    (p,), (name, place) = model.predict_proba(text), model.predict(text)
    assert [name.probability, place.probability] == pytest.approx(
        [p[:2].max(axis=1).min(), p[4].max()]
    )


@pytest.mark.parametrize("kind", ["window", "gru"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\u2028"])
def test_no_entity_runs_over_a_line_break(saved, kind, ending):
    model, lines = rnn_torch.load(saved[kind]), ["Bo", "Lind", "", "Dev Rao lives in Oslo"]
    text = ending.join(lines)
    found, by_line = model.predict(text), model.predict(lines)
    assert [e[:2] for e in found] == [e[:2] for some in by_line for e in some]
    assert found[-2].text == "Dev Rao" and all(text[e.start : e.end] == e.text for e in found)
    _, p = model.predict_proba(["so", text])
    assert p == pytest.approx(np.vstack(model.predict_proba(lines)))
