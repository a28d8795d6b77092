"""--teacher, with tiny transformers that the tests build."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest
import torch

import rnn_torch
from rnn_torch import InputError
from rnn_torch.distillation import few_labels, pieces
from rnn_torch.distillation.teacher import Teacher
from rnn_torch.runs import answers, taught
from rnn_torch.teaching.measure import assert_close
from tests import samples

PRAISE, BLAME = ([f"w{i}" for i in range(first, 80, 2)] for first in (0, 1))
QUICK = {"epochs": 3, "quiet": True}


def opinions(count, seed=0):
    rng, rows = random.Random(seed), []
    for i in range(count):
        words = [*rng.choices(samples.FILLER, k=4), rng.choice(PRAISE if i % 2 else BLAME)]
        rng.shuffle(words)
        rows.append(("positive" if i % 2 else "negative", " ".join(words)))
    return rows


def texts(count, seed=1):
    return [text for _, text in opinions(count, seed)]


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    """An encoder and a classifier, which have both learned all the opinions."""
    import tokenizers
    import transformers

    folder = tmp_path_factory.mktemp("teachers")
    words = ["[PAD]", "[UNK]", *samples.FILLER, *PRAISE, *BLAME]
    splitter = tokenizers.Tokenizer(
        tokenizers.models.WordPiece({word: i for i, word in enumerate(words)})
    )
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, pad_token="[PAD]")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 32}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": len(words)}
    config = transformers.BertConfig(id2label={0: "POSITIVE", 1: "NEGATIVE"}, **sizes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.BertForSequenceClassification(config).eval()
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(80):
        ids = torch.tensor(tokenizer(texts(64, step))["input_ids"])
        optimizer.zero_grad()
        model(ids, labels=1 - torch.arange(64) % 2).loss.backward()
        optimizer.step()
    for name, saved in ("classifier", model), ("encoder", model.bert):
        saved.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


def test_few_labels_reach_words_that_only_the_teacher_knew(teachers, tmp_path):
    few, test = opinions(40), opinions(300, seed=2)
    model = rnn_torch.train(
        few, teacher=teachers / "encoder", unlabelled=texts(800), model="softmax", **QUICK
    )
    alone = rnn_torch.train(few, model="softmax", **QUICK)
    assert model.evaluate(test)["accuracy"] > 0.95 > 0.8 > alone.evaluate(test)["accuracy"]
    assert model.summary["teacher"] == "encoder" and model.summary["valid"]["n"] == 40
    assert model.summary["examples"] == 40


def test_blank_labels_are_the_unlabelled_rows_and_the_model_needs_no_transformer(
    teachers, cli, tmp_path
):
    samples.write_tsv(tmp_path / "a.tsv", [*opinions(20), *(("", x) for x in texts(100))])
    done = cli("train", "a.tsv", "--teacher", teachers / "encoder", "--epochs", 2, "--json")
    assert "Labelling 100 rows" in done.err and "too few" in done.err and "Skipped" not in done.err
    assert json.loads(done.out)["recipe"] == "pooled"  # over the teacher's own vectors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tsv", "model.safetensors"]
    program = (
        "import sys, rnn_torch; model = rnn_torch.load('model.safetensors'); model.predict('w0');"
        "print(model.summary['teacher'], {'torch', 'transformers'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [
        b"encoder",
        b"set()",
    ]


def test_no_held_out_label_reaches_the_student_that_is_scored_on_it(teachers, monkeypatch):
    """The teacher gets vectors by which it can learn any labels by heart, and copies to label."""
    rng = np.random.default_rng(0)
    rows = [(str(rng.integers(2)), f"w{i}") for i in range(200)]
    copies = [f"w{i} x{i}y{n}" for i in range(200) for n in range(3)]
    codes = rng.normal(size=(200, 300)).astype(np.float32) / 300**0.5
    by_word = lambda self, some, _: codes[[int(text.split()[0][1:]) for text in some]]  # noqa: E731
    monkeypatch.setattr(Teacher, "answers", by_word)
    model = rnn_torch.train(
        rows, teacher=teachers / "encoder", unlabelled=copies, model="softmax", **QUICK
    )
    assert model.summary["teacher"] and model.summary["valid"]["accuracy"] < 0.62


def test_a_student_that_is_clearly_worse_is_not_kept(teachers, monkeypatch, capsys):
    monkeypatch.setattr(few_labels, "SHARPER", -5)  # so the teacher says the opposite
    monkeypatch.setattr(few_labels, "PEOPLES_WEIGHT", 0.1)
    more = [text for _, text in samples.reviews(900, seed=1)]
    model = rnn_torch.train(
        samples.reviews(100), teacher=teachers / "encoder", unlabelled=more, model="softmax"
    )
    assert "clearly worse" in capsys.readouterr().err and model.summary["teacher"] is None
    assert model.summary["valid"]["accuracy"] > 0.9


@pytest.mark.grid(1)
@pytest.mark.parametrize(
    "options", [{"backend": "manual"}, {"valid": samples.feedback(50, 2)}], ids=["manual", "valid"]
)
def test_several_labels_take_a_teacher_too(teachers, options):
    more = [text for _, text in samples.feedback(300, seed=1)]
    model = rnn_torch.train(
        samples.feedback(150), teacher=teachers / "encoder", unlabelled=more, **QUICK | options
    )
    assert model.summary["valid"]["micro_f1"] > 0.9 and model.predict("cheap").labels == ["price"]


def test_no_labels(teachers, cli, tmp_path):
    sentences = iter(texts(1200))
    (tmp_path / "raw.txt").write_text(
        "\n".join(map(". ".join, zip(sentences, sentences, strict=True)))
    )
    samples.write_tsv(tmp_path / "test.tsv", opinions(200, seed=3))
    done = cli(
        "train",
        "raw.txt",
        "--teacher",
        teachers / "classifier",
        "--test",
        "test.tsv",
        "--epochs",
        3,
    )
    model = rnn_torch.load(tmp_path / "model.safetensors")
    assert "valid: agreement with the teacher" in done.out and "test: accuracy" in done.out
    assert model.labels == ["negative", "positive"] and model.summary["test"]["accuracy"] > 0.9
    assert (model.kind, model.summary["validation"]) == ("lstm", "teacher")


def test_an_interrupted_run_does_not_ask_again(teachers, tmp_path, monkeypatch):
    options = {"teacher": teachers / "classifier", "model": "softmax", **QUICK}
    monkeypatch.setattr(answers, "TEXTS_AT_ONCE", 50)
    answer, asked = Teacher.answers, []

    def counted(self, some, advance):
        asked.append(len(some))
        if len(asked) == stop:
            raise KeyboardInterrupt
        return answer(self, some, advance)

    monkeypatch.setattr(Teacher, "answers", counted)
    stop = 0
    expected, unbroken = rnn_torch.train(texts(200), **options), len(asked)
    stop = unbroken + 4
    with pytest.raises(KeyboardInterrupt):
        rnn_torch.train(texts(200), out=tmp_path / "m", **options)
    found = rnn_torch.train(texts(200), out=tmp_path / "m", resume=True, **options)
    assert len(asked) == 2 * unbroken + 1 and [path.name for path in tmp_path.iterdir()] == ["m"]
    assert_close(found.weights, expected.weights, 0)


def test_labelling_stops_when_its_time_is_up(teachers, monkeypatch, capsys):
    monkeypatch.setattr(answers, "TEXTS_AT_ONCE", 200)
    monkeypatch.setattr(taught, "SECONDS", 0)
    rnn_torch.train(texts(300), teacher=teachers / "classifier", model="softmax")
    assert "time ran out after 200" in capsys.readouterr().err


def test_the_pieces_are_texts_sentences_and_clauses_within_the_budget():
    text = "It was long, but not bad. I liked it!<br />The end"
    whole, *found = pieces.chosen([text], 1000, 512)
    assert whole == text and {"It was long, but not bad.", "but not bad", "The end"} <= {*found}
    many = pieces.chosen([f"{x}. {x}, so" for x in texts(5000)], 3000, 512)
    assert 2500 < sum(pieces.cost(piece, 512) for piece in many) < 3050
    assert "it is not bad" in pieces.swapped(["It is not good. So bad."], random.Random(0))


def test_answers_keep_their_order_and_a_long_text_is_cut(teachers):
    teacher, some = Teacher(str(teachers / "encoder"), "cpu"), ["w0", "a " * 999, "", "so w1"]
    alone = np.vstack([teacher.answers([text], lambda _: None) for text in some])
    assert np.abs(teacher.answers(some, lambda _: None) - alone).max() < 0.02  # in bfloat16


def test_no_pickle_and_no_code_of_a_teachers_is_run(teachers, tmp_path):
    import shutil

    for name in "pickled", "coded":
        shutil.copytree(teachers / "encoder", tmp_path / name)
    (tmp_path / "pickled/model.safetensors").unlink()
    torch.save({}, tmp_path / "pickled/pytorch_model.bin")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "coded/config.json").write_text(json.dumps(config))
    (tmp_path / "coded/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name in "pickled", "coded":
        with pytest.raises(InputError, match="could not be loaded"):
            Teacher(str(tmp_path / name), "cpu")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("data", "kind", "options", "message"),
    [
        (opinions(20), None, {"unlabelled": ["a", "b"]}, "needs --teacher"),
        (opinions(20), "absent.bin", {}, "is no folder"),
        (opinions(20), "encoder", {"textbook": True}, "does not go with --textbook"),
        (samples.sentences(20), "encoder", {}, "tagged words"),
        (["a.txt", "b.txt"], "classifier", {}, "no such file"),
        (texts(5), "classifier", {}, "too few texts"),
        (texts(50), "classifier", {"test": [("0", "a"), ("1", "b")]}, "but the teacher's are"),
    ],
)
def test_mistakes_get_one_message(teachers, data, kind, options, message):
    with pytest.raises(InputError, match=f"(?i){message}"):
        rnn_torch.train(data, teacher=kind and teachers / kind, **options)


def test_with_no_unlabelled_rows_it_says_so(teachers, capsys):
    model = rnn_torch.train(opinions(40), teacher=teachers / "encoder", epochs=1)
    assert "no unlabelled rows" in capsys.readouterr().err and model.summary["teacher"] is None
