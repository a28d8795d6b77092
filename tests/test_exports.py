"""Labelling tools' exports, and readings that cannot be right."""

import json
import pickle

import pandas
import polars
import pytest

import rnn_torch
from rnn_torch import InputError
from rnn_torch.data.reader import read
from rnn_torch.data.tags import spans
from tests import samples
from tests.samples import request

REVIEWS = samples.reviews(60)
NAMES = [("Orla Venn", "Port Anvil"), ("Zoë Harl", "Karsby"), ("Pell", "Low Mere")]
OPENINGS = ["", "🎉🚂 ", "déjà 🌧🌧🌧 ", "so "]
ENTITIES = [[(who, "PER"), (where, "LOC")] for _ in OPENINGS for who, where in NAMES]
TEXTS = [f"{start}{who} moved to {where} in May" for start in OPENINGS for who, where in NAMES]
COUNTS = {
    "characters": len,
    "UTF-16 units": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda text: len(text.encode()),
    "tokens": lambda text: len(text.split()),
}


def marks(i, count=len):
    found = []
    for name, kind in ENTITIES[i]:
        start = count(TEXTS[i][: TEXTS[i].index(name)])
        found.append({"start": start, "end": start + count(name), "text": name, "labels": [kind]})
    return found


def bare(mark):
    return [mark["start"], mark["end"], mark["labels"][0]]


def entities(source):
    examples = read(source, request())
    return [
        [(" ".join(words[start:end]), kind) for start, end, kind in spans(tags)]
        for words, tags in zip(examples.texts, examples.labels, strict=True)
    ]


def rows(source, **how):
    examples = read(source, request(**how))
    return list(zip(examples.labels, examples.texts, strict=True))


@pytest.mark.parametrize("unit", COUNTS)
@pytest.mark.parametrize("form", [dict, bare])
def test_spans_are_whole_names_however_they_are_counted(unit, form):
    records = [
        {"text": text, "tokens": text.split(), "spans": list(map(form, marks(i, COUNTS[unit])))}
        for i, text in enumerate(TEXTS)
    ]
    assert entities(records) == ENTITIES


def test_spans_of_tokens_with_no_text_and_with_their_last_token_as_the_end():
    record = {"id": "a1", "tokens": ["Anna", "likes", "New", "York", "."]}
    for marked in [[0, 1, "PER"], [2, 4, "LOC"]], [[0, 0, "PER"], [2, 3, "LOC"]]:
        assert entities([record | {"entities": marked}]) == [[("Anna", "PER"), ("New York", "LOC")]]


def test_a_record_that_two_countings_fit_alike_is_skipped():
    plain = [{"text": "他在北京工作", "label": [[2, 4, "LOC"]]}] * 3
    either = {"text": "🎉我去上海玩了", "label": [[4, 6, "LOC"]]}
    examples = read([*plain, either], request())
    assert len(examples) == 3 and "1 record skipped" in examples.notes[-1]
    with pytest.raises(InputError, match="characters or in UTF-16 units"):
        read([either], request())


def test_a_span_must_be_its_own_text():
    records = [{"text": text, "spans": marks(i)} for i, text in enumerate(TEXTS)]
    records[1]["text"] = "Now " + TEXTS[1]
    with pytest.raises(
        InputError, match=r"item 2.*gives its text as 'Zoë Harl', but covers 'Now Zoë"
    ):
        read(records, request())


def test_spans_that_mostly_cut_words_are_refused():
    records = [{"text": "Anna lives in New York", "spans": [[0, 1, "PER"], [3, 5, "LOC"]]}] * 3
    with pytest.raises(InputError, match=r"item 1: 6 of the file's 6 spans .* inside a word"):
        read(records, request())


def test_each_line_of_a_marked_text_is_a_sentence_unless_a_span_goes_on():
    text = "Anna\nBo\r\nNew\nYork"
    marked = [[0, 4, "PER"], [5, 7, "PER"], [9, 17, "LOC"]]
    assert read([{"text": text, "label": marked}], request()).texts == [
        ["Anna"],
        ["Bo"],
        ["New", "York"],
    ]


def task(text, *results, **more):
    return {"id": 1, "annotations": [{"result": list(results), **more}], "data": {"text": text}}


def choice(*labels):
    return {"value": {"choices": list(labels)}, "from_name": "mood", "type": "choices"}


def test_label_studios_spans(tmp_path):
    tasks = [
        task(text, *({"value": m, "from_name": "ner", "type": "labels"} for m in marks(i)))
        for i, text in enumerate(TEXTS)
    ]
    tasks += [task("Oslo was skipped", was_cancelled=True), task("Lima") | {"annotations": []}]
    (tmp_path / "a.json").write_text(json.dumps(tasks))
    cells = [json.dumps(marks(i, COUNTS["UTF-16 units"])) for i in range(len(TEXTS))]
    pandas.DataFrame({"text": TEXTS, "label": cells, "annotator": 1}).to_csv(tmp_path / "a.csv")
    assert entities(tmp_path / "a.json") == entities(tmp_path / "a.csv") == ENTITIES


def test_label_studios_choices_train_and_are_predicted(cli, tmp_path):
    tasks = [task(text, choice(label)) for label, text in REVIEWS]
    tasks[0]["annotations"][0]["ground_truth"] = True
    tasks[0]["annotations"].append({"result": [choice("other")]})
    (tmp_path / "a.json").write_text(json.dumps(tasks))
    assert rows(tmp_path / "a.json") == REVIEWS
    assert "1 task differ" in cli("train", "a.json").err
    cli("predict", "model.safetensors", "--file", "a.json", "--out", "b.jsonl")
    written = list(map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines()))
    assert [(r["predicted"], r["data"]["text"]) for r in written] == REVIEWS
    both = rows([*tasks, task("both", choice("positive", "negative"))])[-1]
    assert both == (("positive", "negative"), "both")


@pytest.mark.parametrize("form", ["label", "accept", "csv"])
def test_only_what_prodigys_user_accepted_is_read(form, tmp_path):
    answers = ["accept", "reject", "ignore", "accept", "Reject ", "ignore"] * 10
    records = [
        {"text": text, "answer": answer} | ({"accept": [y]} if form == "accept" else {"label": y})
        for (y, text), answer in zip(REVIEWS, answers, strict=True)
    ]
    polars.DataFrame(records).drop("accept", strict=False).write_csv(tmp_path / "a.csv")
    assert rows(tmp_path / "a.csv" if form == "csv" else records) == REVIEWS[::3]
    assert [label for label, _ in rows(records, label_column="answer")] == answers


def test_hugging_faces_class_numbers_get_their_names(tmp_path):
    numbers = [int(label == "positive") for label, _ in REVIEWS[:50]] + [-1] * 10
    frame = polars.DataFrame({"text": [text for _, text in REVIEWS], "label": numbers})
    features = {"text": {"dtype": "string"}, "label": {"names": ["negative", "positive"]}}
    frame.write_parquet(
        tmp_path / "a", metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )
    assert rows(tmp_path / "a") == REVIEWS[:50]
    assert rows(frame)[-1][0] == "-1"  # with no such metadata, it is a class like any other


@pytest.mark.parametrize(
    ("labels", "finding"),
    [
        (["a", "b", "a; b"], "'a; b' seems to list several"),
        (["0", "3", "17", "0,17"], "'0,17' seems to list several"),
        (["a|b", "b|c", "a|c", "c|b"], "seems to list several"),
        (["a", "b", "c", "a b", "b c"], "seems to list several"),
        (['{"choices": ["a", "b"]}', "a"], "is JSON"),
        (["['a', 'b']", "c"], "is JSON or a list"),
        (["[0, 0, 1]", "[1, 0]"], "words' tags"),
        (["O PER PER O", "O O LOC"], "a row of tags"),
        (["O,B-PER,O", "O,O,B-LOC"], "a row of tags"),
        (["B", "M", "E", "S"], "a word's tag"),
    ],
)
def test_labels_that_are_no_classes_are_refused(labels, finding):
    pairs = [(labels[i % len(labels)], text) for i, (_, text) in enumerate(REVIEWS)]
    with pytest.raises(InputError, match=f"item .*{finding}.*--exact-labels"):
        rnn_torch.train(pairs)
    model = rnn_torch.train(pairs, test=pairs, exact_labels=True, epochs=1, recipe="memory")
    assert set(model.labels) == set(labels) == set(model.evaluate(pairs)["labels"])


@pytest.mark.parametrize(
    "labels",
    [
        ["negative", "very negative", "positive", "very positive"],
        ["1", "1,5", "2", "2,5", "5"],
        ["Sci/Tech", "World", "Home & Garden", "Home", "Garden"],
        ["Portland, OR", "Salem, OR", "Portland, ME"],
        ["[deleted]", "(0, 10]", "[10, 20)"],
        ["S", "M", "L"],
        ["A", "B", "C", "E", "O"],
        [f"{verb} {noun}" for verb in ("open", "shut", "find") for noun in ("door", "map", "lid")],
    ],
)
def test_classes_that_only_look_odd_are_read(labels):
    pairs = [(labels[i % len(labels)], text) for i, (_, text) in enumerate(REVIEWS)]
    assert rows(pairs) == pairs


def test_types_that_differ_by_a_b_and_an_i_are_refused(tmp_path):
    (tmp_path / "a").write_text("Bo BPER\nLind IPER\nis O\nhere O\n\n" * 5)
    with pytest.raises(InputError, match="'BPER', 'IPER' differ only by a B and an I"):
        read(tmp_path / "a", request())


@pytest.mark.parametrize("ids", [True, False])
def test_a_surveys_further_header_rows_are_named(tmp_path, ids):
    top = ["Progress,Q1,Q2", "Progress,What did you think?,How do you feel?"]
    top += [",".join(['"{""ImportId"":""QID""}"'] * 3)] if ids else []
    (tmp_path / "a.csv").write_text("\n".join([*top, *(f"100,{t},{y}" for y, t in REVIEWS)]))
    for how in {"text_column": "Q1", "label_column": "Q2"}, {"label_column": 3}:
        with pytest.raises(
            InputError, match=r"Remove line 2 and line 3\." if ids else r"Remove line 2\."
        ):
            rows(tmp_path / "a.csv", **how)


def test_no_repeated_flag_is_dropped(cli, tmp_path):
    for name, seed in ("a", 0), ("b", 1), ("c", 2):
        samples.write_tsv(tmp_path / name, samples.reviews(40, seed))
    for flag in "--sheet", "--entity":
        assert f"{flag} takes one value" in cli("train", "a", flag, "text", flag, "label").code
    assert (
        json.loads(cli("train", "a", "--test", "b", "--test", "c", "--json").out)["test"]["n"] == 80
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nlu.yml", b"- intent: greet, twice\n", "is YAML"),
        ("data", b'version: "3.1"\n\nnlu:\n- intent: greet\n', "is YAML"),
        ("data", b"T1\tPER 0 4\tAnna\nT2\tLOC 9 13\tOslo\n", "is brat's"),
        ("data", b'<?xml version="1.0"?>\n<a>b</a>\n', "is XML"),
        ("data", b"% weather\n@RELATION x\n", "is Weka's"),
        ("data", pickle.dumps(REVIEWS), "is a Python pickle"),
        ("data", b"%PDF-1.7\n", "is a PDF"),
        ("data", b"Anna lives in Oslo.\nIt is cold there in winter.\nSo it is.\n", "has no labels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_format_that_is_not_read_is_named_and_no_flag_is_advised(
    tmp_path, name, content, message
):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        rnn_torch.train(tmp_path / name)
    assert " --" not in str(refusal.value)


def test_a_folder_of_brats_is_not_taken_for_classes(tmp_path):
    for name in "a/1.txt", "a/1.ann", "b/2.txt", "b/2.ann":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Anna")
    with pytest.raises(InputError, match="brat's standoff format"):
        rnn_torch.train(tmp_path)
