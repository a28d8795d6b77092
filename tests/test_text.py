"""Tokens, features and vectors."""

import types
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnn_torch
from rnn_torch import InputError, tokenize
from rnn_torch.data.labels import class_key
from rnn_torch.data.vectors import read_vectors
from rnn_torch.text import corpus, tokenizer
from rnn_torch.text.features import NGRAMS, PREFIXES
from rnn_torch.text.word_features import feature_lines
from tests import samples

any_text = st.text(st.characters() | st.sampled_from("ab '\n.,\"<>/;:!?()좋\u0301"), max_size=40)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don’t  STOP,<br />now!", ["don't", "stop", ",", "now", "!"]),
        ("'tis café ＡＢ１", ["'", "tis", "café", "ab1"]),
        ("정말 좋다", ["정", "말", "▁", "좋", "다"]),
        ("很好。すごい", ["很", "好", "。", "す", "ご", "い"]),
        ("wow👍🏽😀", ["wow", "👍🏽", "😀"]),
        ("हिन्दी фильм", ["हिन्दी", "фильм"]),
        (" \n\u200b", []),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokenize(unicodedata.normalize("NFD", text)) == tokens


@given(st.lists(any_text, max_size=6), st.sampled_from(["unicode", "basic_english"]))
def test_one_text_and_many_give_the_same_tokens(texts, name):
    assert tokenizer.as_tokens(tokenizer.spaced(texts, name)) == [tokenize(t, name) for t in texts]


@given(any_text | st.lists(st.sampled_from(["<br", " ", '"', "/>", "A", "."])).map("".join))
def test_basic_english_is_torchtexts(text):
    from torchtext.data.utils import get_tokenizer

    assert tokenize(text, "basic_english") == get_tokenizer("basic_english")(text)


def fitted(texts, most=10**6):
    return corpus.of_texts(texts, "unicode", (*NGRAMS, *PREFIXES), True, corpus.Wanted(most))[:2]


def test_features_by_name():
    features, encoded = fitted(["not wonderful not", ""])
    names = features.vocabulary.names()
    assert [[names[i] for i in row] for row in encoded.ids] == [
        [" not ", "", "", "", ""],
        [" wonderful ", " not wonderful ", "", " wond", " wonder"],
        ["", " wonderful not ", " not wonderful not ", "", ""],  # a repeat counts once
    ]


@pytest.mark.parametrize("most", [50, 10**6])
@pytest.mark.parametrize("one_pass", [0, 10**9])
def test_training_and_prediction_encode_alike_over_many_chunks(most, one_pass, monkeypatch):
    monkeypatch.setattr(corpus, "ONE_PASS", one_pass)
    texts = [f"{text} w{i % 900}" for i, (_, text) in enumerate(samples.reviews(12_000))]
    features, trained = fitted(texts, most)
    predicted = features.encode(texts)
    assert np.array_equal(trained.ids, predicted.ids) and np.array_equal(
        trained.scale(), predicted.scale()
    )
    assert 10 < features.vocabulary.size <= most + 1 and " film " in features.vocabulary.names()


VECTORS = "good 1 0\nbad -1 0\nstellar 0.9 0.1\nGood 5 5\n. . . 0 1\n"


@pytest.mark.parametrize("header", ["", "5 2\n", "\ufeff5 2\r\n"])
def test_vector_files(tmp_path, header):
    (tmp_path / "v").write_text(header + VECTORS.replace("\n", " \n"), "utf-8")
    words, values = read_vectors(tmp_path / "v")[0]
    assert words == ["good", "bad", "stellar", ". . ."] and values[1].tolist() == [-1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2"),
        (b"a 1 2\nb 1 2 3\n", "line 2"),
        (b"a 1 nan\n", "NaN"),
        (b"", "no vectors"),
        (b"1 2\na \xff\x00\n", "binary"),
    ],
)
def test_bad_vector_files(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "v")


def test_a_word_that_is_not_utf_8_is_skipped_and_counted(tmp_path):
    (tmp_path / "v").write_bytes(b"3 2\na 1 2\nb\xc3 3 4\nc 5 6\n")
    (words, values), (note,) = read_vectors(tmp_path / "v")
    assert words == ["a", "c"] and values[1].tolist() == [5, 6] and "skipped 1 word" in note


def test_of_a_huge_vector_file_the_commonest_and_the_datas_words_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("rnn_torch.files.MAX_FILE_BYTES", 100)  # which is for data files only
    monkeypatch.setattr("rnn_torch.data.vectors.KEPT_NUMBERS", 4)
    (tmp_path / "v").write_text("".join(f"W{i} 1 {i}\n" for i in range(100)))
    (words, values), (note,) = read_vectors(tmp_path / "v", wanted={"w70"})
    assert words == ["w0", "w1", "w70"] and values[2, 1] == 70 and "97 rare words" in note


def test_the_coverage_of_vectors_is_reported_and_none_is_refused(tmp_path, capsys):
    data, path = [("a", "good e-mail"), ("b", "bad 영화")], tmp_path / "v"
    path.write_text("e-mail 1 0\n영화 0 1\nbad 0 0\n", "utf-8")
    with pytest.raises(InputError, match=r"no word of the data has.*splits 2 words.*basic_english"):
        rnn_torch.train(data, vectors=path)
    rnn_torch.train(data, vectors=path, tokenizer="basic_english")
    assert "2 words, which cover 50.0%" in capsys.readouterr().err


def test_frozen_vectors_take_learned_columns_beside_them(tmp_path):
    (tmp_path / "v").write_text("good 1 0\nbad -1 0\n")
    model = rnn_torch.train(
        samples.reviews(), vectors=tmp_path / "v", freeze_vectors=True, embedding_dim=5
    )
    row = model.weights["embedding"][model.vocabulary.index("good")]
    assert row.shape == (7,) and row[:2].tolist() == [1, 0]
    assert model.summary["valid"]["accuracy"] > 0.9  # most telling words have no vector


def test_a_vocab_with_only_get_itos_and_tokens_that_differ_by_case():
    vocab = types.SimpleNamespace(get_itos=lambda: ["Good", "good", "bad"])
    assert rnn_torch.train(samples.reviews(), vocabulary=vocab).vocabulary == ["", "good", "bad"]


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("from_torchtext", [True, False])
def test_vectors_carry_over_to_words_that_training_never_saw(tmp_path, frozen, from_torchtext):
    vectors = tmp_path / "v.txt"
    vectors.write_text("good 1 0 0\nbad -1 0 0\nstellar 0.9 0.1 0\nGood 5 5 5\nghastly -1 0 0\n")
    if from_torchtext:
        from torchtext.vocab import Vectors

        vectors = Vectors(str(vectors), cache=tmp_path)
    model = rnn_torch.train(
        samples.reviews(), vectors=vectors, freeze_vectors=frozen, recipe="memory"
    )
    stellar, ghastly, unknown = model.predict_proba(["stellar", "ghastly", "zzz"])[:, 1]
    assert stellar > unknown + 0.02 and ghastly < unknown - 0.02
    row = model.weights["embedding"][model.vocabulary.index("good")]
    assert (row[:2].tolist() == [1, 0]) == frozen


def test_torchtext_style_pairs_and_a_ready_vocabulary():
    from collections import Counter

    from torchtext.vocab import Vocab

    vocab = Vocab(Counter(samples.GOOD + samples.BAD))
    pairs = ((1 + (label == "positive"), text) for label, text in samples.reviews())
    model = rnn_torch.train(pairs, vocabulary=vocab.itos, tokenizer="basic_english")
    assert model.vocabulary[1:] == vocab.itos
    assert [result.label for result in model.predict(["So GOOD!", "dull."])] == ["2", "1"]


SAME_WORDS = [
    ("İyi", "iyi"),
    ("KIRIK", "kırık"),
    ("جَمِيلٌ", "جميل"),
    ("ممـــتاز", "ممتاز"),
    ("שָׁלוֹם", "שלום"),
    ("STRASSE", "straße"),
    ("ΚΑΛΟΣ", "καλός"),
    ("hy\u00adphen", "hyphen"),
    ("ＰＯＳ１", "pos1"),
]


@pytest.mark.parametrize(("written", "plain"), SAME_WORDS)
def test_capitals_marks_and_widths_leave_a_word_or_a_label_the_same(written, plain):
    assert tokenize(written) == tokenize(plain) and len(tokenize(written)) == 1
    assert feature_lines(written).split("\n")[0] == feature_lines(plain).split("\n")[0]
    assert class_key(written) == class_key(plain)
