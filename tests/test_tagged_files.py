"""The layouts that labelling tools export."""

import json

import pandas
import polars
import pytest

import rnn_torch
from rnn_torch import InputError
from rnn_torch.data.reader import read
from tests.samples import request

WORDS = [["Bo", "Lind", "saw", "Rome", "today"], ["We", "like", "it"], ["Oslo", "is", "cold"]] * 4
TAGS = [["B-PER", "I-PER", "O", "B-LOC", "O"], ["O", "O", "O"], ["B-LOC", "O", "O"]] * 4
SPANS = [[[0, 7, "PER"], [12, 16, "LOC"]], [], [[0, 4, "LOC"]]] * 4
TEXTS = [" ".join(words) for words in WORDS]
NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
NUMBERS = [[NAMES.index(tag) for tag in tags] for tags in TAGS]


def a_word_a_line(template, between="\n"):
    """`first` is the sentence's mark, on its first line only."""
    sentences = []
    for n, pairs in enumerate(zip(WORDS, TAGS, strict=True)):
        lines = [
            template.format(w=w, tag=tag, bare=tag[-3:], n=n, first="" if i else f"Sentence: {n}")
            for i, (w, tag) in enumerate(zip(*pairs, strict=True))
        ]
        sentences.append("\n".join(lines) + "\n")
    return between.join(sentences)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def with_spans(field, form):
    pairs = zip(TEXTS, SPANS, strict=True)
    return json_lines({"text": text, field: [form(*s) for s in spans]} for text, spans in pairs)


SPACYS = [[text, {"entities": spans}] for text, spans in zip(TEXTS, SPANS, strict=True)]
LAYOUTS = {
    "tag first": a_word_a_line("{tag}\t{w}"),
    "tag first, spaces": a_word_a_line("{tag} {w}"),
    "bare types": a_word_a_line("{w}\t{bare}"),
    "bare types first": a_word_a_line("{bare}\t{w}"),
    "a header and blank lines": "token\tlabel\n" + a_word_a_line("{w}\t{tag}"),
    "commas and blank rows": "word,tag\n" + a_word_a_line("{w},{tag}", ",\n"),
    "kaggle": "Sentence #,Word,POS,Tag\n" + a_word_a_line("{first},{w},NN,{tag}", ""),
    "kaggle, a stray blank row": "Sentence #,Word,Tag\n"
    + a_word_a_line("{first},{w},{tag}", "").replace(",saw", ",,\n,saw"),
    "kaggle, tabs": "Sentence #\tWord\tTag\n" + a_word_a_line("{first}\t{w}\t{tag}", ""),
    "sentence ids": "sentence_id,words,labels\n" + a_word_a_line("{n},{w},{tag}", ""),
    "ids, no header": a_word_a_line("{n},{w},{tag}", ""),
    "token lists": json_lines(
        {"tokens": words, "pos_tags": [1] * len(words), "ner_tags": tags}
        for words, tags in zip(WORDS, TAGS, strict=True)
    ),
    "lists in cells": pandas.DataFrame({"tokens": WORDS, "ner_tags": TAGS}).to_csv(),
    "tags in a cell": pandas.DataFrame({"text": TEXTS, "labels": map(" ".join, TAGS)}).to_csv(
        index=False
    ),
    "prodigy, with a rejected one": with_spans("spans", lambda *span: span)
    + json_lines([{"text": "no", "spans": [[0, 2, "BAD"]], "answer": "reject"}]),
    "doccano": with_spans("label", lambda *span: span),
    "doccano, objects": with_spans(
        "entities", lambda a, b, kind: {"label": kind, "start_offset": a, "end_offset": b}
    ),
    "prodigy": with_spans("spans", lambda a, b, kind: {"start": a, "end": b, "label": kind}),
    "spacy": json.dumps(SPACYS),
    "spacy, lines": json_lines(SPACYS),
    "spacy, wrapped": json.dumps({"classes": ["PER", "LOC"], "annotations": [*SPACYS, None]}),
}


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "data.json" if content[0] == "[" else tmp_path / "data").write_text(content)
        return next(tmp_path.glob("data*"))

    return write


def assert_right(source):
    examples = read(source, request())
    assert (examples.tagged, examples.texts, examples.labels) == (True, WORDS, TAGS)


@pytest.mark.parametrize("content", LAYOUTS.values(), ids=LAYOUTS)
def test_each_layout_gives_the_same_sentences(file, content):
    assert_right(file(content))


@pytest.mark.grid(3)
@pytest.mark.parametrize("layout", ["tag first", "bare types", "kaggle", "token lists", "doccano"])
@pytest.mark.parametrize("flags", [[], ["--model", "window"]])
def test_each_trains_scores_and_predicts(file, cli, layout, flags):
    path = file(LAYOUTS[layout])
    assert cli("train", path, *flags).code == 0
    assert json.loads(cli("eval", "model.safetensors", path, "--json").out)["f1"] == 1
    lines = cli("predict", "model.safetensors", "--file", path).out.splitlines()
    assert lines == ["[Bo Lind PER] saw [Rome LOC] today", "We like it", "[Oslo LOC] is cold"] * 4


def test_frames_and_spacys_pairs():
    assert_right(pandas.DataFrame({"tokens": WORDS, "tags": TAGS}))
    assert_right(polars.DataFrame({"words": WORDS, "ner": TAGS}))
    assert_right([tuple(pair) for pair in SPACYS])


def test_numbered_tags_take_their_names_from_the_metadata(tmp_path, file):
    frame, path = polars.DataFrame({"tokens": WORDS, "ner_tags": NUMBERS}), tmp_path / "a.parquet"
    features = {
        "tokens": {"feature": {"dtype": "string"}},
        "ner_tags": {"feature": {"names": NAMES}},
    }
    frame.write_parquet(
        path, metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )
    assert_right(path)
    frame.write_parquet(path)
    for source in path, file(json_lines(frame.to_dicts())):
        with pytest.raises(InputError, match=r"1: the tag 1 in 'ner_tags' is a number.*metadata"):
            read(source, request())


@pytest.mark.parametrize("layout", ["tag first", "bare types", "kaggle", "token lists", "doccano"])
def test_a_type_may_contain_a_space(file, layout):
    examples = read(file(LAYOUTS[layout].replace("LOC", "Big city")), request())
    assert examples.labels[2] == ["B-Big city", "O", "O"]


def test_a_type_with_a_space_in_a_file_of_spaces(file):
    content = a_word_a_line("{w} {tag}").replace("LOC", "Big city")
    assert read(file(content), request()).labels[2] == ["B-Big city", "O", "O"]


def test_spans_that_cut_or_overlap_are_counted(file):
    spans = [[0, 4, "LOC"], [11, 28, "ORG"], [19, 28, "LOC"], [11, 28, "ORG"]]
    records = [
        {"text": "so", "label": []},
        {"text": "Oslo-based Bank of New York ", "label": spans},
    ]
    examples = read(file(json_lines(records)), request())
    assert examples.texts[1] == ["Oslo", "-based", "Bank", "of", "New", "York"]
    assert examples.labels[1] == ["B-LOC", "O", "B-ORG", "I-ORG", "I-ORG", "I-ORG"]
    assert examples.notes[1:] == [
        "1 span cut a word, which was split there; the first is in line 2.",
        "1 span left out for overlapping a longer one; the first is in line 2.",
    ]


def test_a_file_with_no_sentence_breaks_is_cut_at_full_stops(file):
    examples = read(file(a_word_a_line("{w}\t{bare}", ".\tO\n")), request())
    assert len(examples) == len(WORDS) and examples.texts[1] == ["We", "like", "it", "."]


CONLLU = "# text = Bo ran\n1\tBo\tBo\tPROPN\t_\t_\t2\tnsubj\t_\t_\n"
CONLLU += "2\tran\trun\tVERB\t_\t_\t0\troot\t_\t_\n\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONLLU * 3, "CoNLL-U"),
        ("Bo\tNNP\nran\tVBD\n.\t.\n\n" * 9, "part-of-speech"),
        ("Bo PROPN\nran VERB\n\n" * 9, "part-of-speech"),
        ("Sentence #,Word,POS\n" + a_word_a_line("{first},{w},NN", ""), "part-of-speech"),
        ('{"tokens": ["Bo", "ran"], "upos": ["PROPN", "VERB"]}\n' * 3, "part-of-speech"),
        (LAYOUTS["token lists"].replace('"We", ', "", 1), "line 2: 2 tokens, but 3 tags"),
        (LAYOUTS["doccano"].replace("[0, 4,", "[9, 40,"), "line 3: .* not a span"),
        (LAYOUTS["kaggle"].replace("saw,NN,O", "saw,NN,", 1), "line 4: expected a tag for 'saw'"),
    ],
)
def test_what_is_not_entities_or_is_broken_gets_a_message(file, content, message):
    with pytest.raises(InputError, match=message):
        rnn_torch.train(file(content))


SPELLINGS = {
    "underscore": lambda tag: tag.replace("-", "_"),
    "lower case": lambda tag: tag[0].lower() + tag[1:],
    "suffix": lambda tag: "-".join(tag.split("-")[::-1]),
    "suffix, and a dash for O": lambda tag: "-" if tag == "O" else f"{tag[2:]}_{tag[0]}",
    "untyped": lambda tag: tag[0],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    "layout", ["conll", "table", "a sentence a line", "with commas", "lists", "pairs"]
)
def test_each_spelling_of_the_tags_gives_whole_names(file, spelling, layout):
    spelt = [list(map(SPELLINGS[spelling], tags)) for tags in TAGS]
    pairs = list(zip(spelt, WORDS, strict=True))
    blocks = ["".join(f"{w}\t{t}\n" for t, w in zip(*pair, strict=True)) for pair in pairs]
    content = {
        "conll": "\n".join(blocks).replace("\t", " "),
        "table": "word,tag\n" + ",\n".join(blocks).replace("\t", ","),
        "a sentence a line": "".join(f"{' '.join(w)}\t{' '.join(t)}\n" for t, w in pairs),
        "lists": json_lines({"tokens": words, "tags": tags} for tags, words in pairs),
    }
    content["with commas"] = content["a sentence a line"].replace("\t", ",")
    examples = read(file(content[layout]) if layout in content else pairs, request())
    expected = TAGS
    if spelling == "untyped":
        expected = [[tag if tag == "O" else f"{tag[0]}-ENTITY" for tag in tags] for tags in TAGS]
    assert (examples.texts, examples.labels) == (WORDS, expected)


def test_m_is_the_middle_of_a_name_and_a_bare_type_may_look_like_a_tag(file):
    bmes = read(file("林 B-PER\n小 M-PER\n禾 E-PER\n在 O\n京 W-LOC\n\n" * 3), request())
    assert bmes.labels[0] == ["B-PER", "I-PER", "I-PER", "O", "B-LOC"]
    bare = read(file("Bo PER\nis O\nat O\nb@o E_MAIL\n\n" * 3), request())
    assert bare.labels[0] == ["B-PER", "O", "O", "B-E_MAIL"]
