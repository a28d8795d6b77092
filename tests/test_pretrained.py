"""Vectors from a pretrained model: a tiny one of our own, in a folder or on a hub on loopback."""

import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
import types

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import tokenizers
import torch

import rnn_torch
from rnn_torch import InputError, model_file
from rnn_torch.data import hub
from rnn_torch.models import constant_unit
from rnn_torch.teaching.measure import assert_close
from rnn_torch.text.pieces import Pieces
from rnn_torch.training.pretrained import principal_axes
from tests import samples


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return samples.write_pretrained(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def model(folder):
    return rnn_torch.train(samples.reviews(), vectors=folder, hidden_size=8, quiet=True)


def test_words_that_training_never_saw_are_understood(model):
    stellar, ghastly = model.predict_proba(["the film was stellar", "the film was ghastly"])[:, 1]
    assert stellar > 0.6 > 0.4 > ghastly
    assert model.summary["recipe"] == "pooled" and model.summary["valid"]["accuracy"] > 0.95


def test_the_file_holds_all_it_needs_and_predicts_without_torch_or_the_hub(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "my-model")
    trained = rnn_torch.train(samples.reviews(), vectors=copy, epochs=2, out=tmp_path / "m")
    shutil.rmtree(copy)
    header = model_file.read(tmp_path / "m", "rnn_torch", "")[1]
    assert (header["format_version"], header["source"]) == (3, "my-model")
    script = (
        "import sys; sys.modules.update(torch=None, huggingface_hub=None); import rnn_torch\n"
        "print(rnn_torch.load(sys.argv[1]).predict('so stellar').probability)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"])
    assert float(printed) == trained.predict("so stellar").probability


def test_the_frozen_table_is_folded_and_the_module_gives_the_same_answers(model):
    texts = ["a stellar film", "", "dull " * 300 + "\ud800"]
    assert not any("embedding" in name for name in model.weights)
    net = model.network.module()
    assert net.state_dict().keys() == model.weights.keys()
    logits = net(*map(torch.from_numpy, model.encode(texts)))
    assert np.abs(logits.softmax(dim=1).detach().numpy() - model.predict_proba(texts)).max() < 1e-5


def test_all_implementations_follow_the_same_losses(folder):
    def outcome(**how):
        trained = rnn_torch.train(
            samples.reviews(60), vectors=folder, epochs=3, hidden_size=8, **how
        )
        losses = [epoch["loss"] for epoch in trained.summary["history"]]
        return {"losses": losses, "p": trained.predict_proba(["so stellar", "a flat plot"])}

    expected = outcome(impl="autograd")
    for how in {}, {"impl": "fused"}, {"backend": "manual"}:
        assert_close(outcome(**how), expected, 1e-4)


@pytest.mark.exhaustive
def test_vectors_that_say_nothing_cost_nothing(folder):
    train, test = samples.noisy(1000), samples.noisy(2000, seed=1)  # every word is unknown to them
    without, with_them = (
        rnn_torch.train(train, test=test, vectors=vectors).summary["test"]
        for vectors in (None, folder)
    )
    assert with_them["accuracy"] > without["accuracy"] - 0.01
    assert with_them["loss"] < without["loss"] + 0.01


def test_every_command_takes_a_joined_model(model, cli, tmp_path):
    model.save(tmp_path / "m")
    samples.write_tsv(tmp_path / "test", samples.reviews(seed=1))
    assert "accuracy" in cli("eval", "m", "test", "--backend", "manual").out
    rows = [
        line.split()
        for line in cli("explain", "m", "the plot was ghastly", "--html", "e").out.split("\n")
    ]
    influence = {row[0]: float(row[3]) for row in rows[3:7]}
    assert max(influence, key=influence.get) == "ghastly" and rows[-2][0] == "negative"


def test_a_damaged_member_is_refused(model, tmp_path):
    model.save(tmp_path / "m")
    tensors, header = model_file.read(tmp_path / "m", "rnn_torch", "")
    damaged = [(tensors | {name: value[:-1]}, header) for name, value in tensors.items()]
    damaged += [
        (tensors, header | {"joined": joined}) for joined in ([], [{}], header["joined"] * 2)
    ]
    for parts in damaged:
        model_file.write(tmp_path / "m", parts[0], "rnn_torch", parts[1])
        with pytest.raises(InputError, match="inconsistent"):
            rnn_torch.load(tmp_path / "m")


def test_a_large_table_is_stored_in_half_precision_with_no_change(tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "LARGE_TABLE", 2000)
    trained = rnn_torch.train(samples.reviews(), out=tmp_path / "m")
    assert safetensors.numpy.load_file(tmp_path / "m")["W_xh"].dtype == np.float16
    assert_close(rnn_torch.load(tmp_path / "m").weights, trained.weights, 0)
    trained.weights["W_xh"][-1] += 1e-6  # as fine-tuning might
    trained.save(tmp_path / "m")
    assert_close(rnn_torch.load(tmp_path / "m").weights, trained.weights, 0)


@pytest.mark.parametrize(
    "key",
    [
        "embeddings.word_embeddings.weight",
        "roberta.embeddings.word_embeddings.weight",
        "shared.weight",
        "transformer.wte.weight",
        "wte.weight",
        "embeddings",
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_the_table_is_found_in_each_layout(folder, tmp_path, key, dtype):
    expected = hub.read_model(folder).values
    table = torch.tensor(expected[1:]).to(dtype)
    decoys = {
        "embeddings.position_embeddings.weight": torch.ones(99, 12),
        "wpe.weight": torch.ones(99, 12),
    }
    longer = torch.cat([table, table[:3]])  # T5's has spare rows
    safetensors.torch.save_file({key: longer} | decoys, tmp_path / "model.safetensors")
    shutil.copy(folder / "tokenizer.json", tmp_path)
    assert np.array_equal(hub.read_model(tmp_path).values[1:], table.float())


def test_shards_and_model2vecs_shared_rows(folder, tmp_path):
    size = len(hub.read_model(folder).values) - 1
    mapping, lengths = np.arange(size) % 2, np.arange(size, dtype=np.float32)
    tensors = {"embeddings": np.eye(2, dtype=np.float32), "mapping": mapping, "weights": lengths}
    safetensors.numpy.save_file(tensors, tmp_path / "b.safetensors")
    index = {"weight_map": {"other": "a.safetensors", "embeddings": "b.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    shutil.copy(folder / "tokenizer.json", tmp_path)
    assert hub.read_model(tmp_path).values[:5].tolist() == [[0, 0], [0, 0], [0, 1], [2, 0], [0, 3]]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", b"{", "damaged"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", b"short", "damaged"),
        ("model.safetensors", safetensors.numpy.save({"W": np.ones((2, 2))}), "no token embedding"),
        (
            "model.safetensors",
            safetensors.numpy.save({"embeddings": np.ones((2, 2))}),
            "does not fit",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_broken_folders(folder, tmp_path, file, content, message):
    path = shutil.copytree(folder, tmp_path / "broken") / file
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        hub.read_model(path.parent)


@pytest.mark.parametrize("kind", ["BertPreTokenizer", "ByteLevel", "Metaspace"])
def test_word_by_word_gives_the_tokenisers_own_pieces_uncut_and_unpadded(kind):
    texts = [f"{text}, isn't it?" for _, text in samples.reviews()]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = getattr(tokenizers.pre_tokenizers, kind)()
    tokenizer.train_from_iterator(
        texts, tokenizers.trainers.BpeTrainer(vocab_size=60, show_progress=False)
    )
    expected = [tokenizer.encode(text).ids for text in texts]
    tokenizer.enable_truncation(3)
    tokenizer.enable_padding(length=99)
    ids, lengths = Pieces(tokenizer.to_str()).of_texts(texts)
    assert [row.tolist() for row in np.split(ids - 1, lengths.cumsum()[:-1])] == expected


@pytest.mark.parametrize(
    "name",
    [
        "glove",
        "glove.txt",
        "vectors/glove.6B.50d.txt",
        "vectors/glove.6B.50d",
        "./a/b",
        "/a/b",
        "a/b/c",
        "~/b",
        "tests/typo",
        "a\\b",
    ],
)
def test_a_mistyped_path_is_never_sent_to_the_hub(name, monkeypatch, tmp_path):
    (tmp_path / "tests").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(hub, "_download")
    with pytest.raises(InputError, match="no such file or folder"):
        rnn_torch.train(samples.reviews(), vectors=name)
    assert hub.names_a_model("some-one/small-en-v1.5") and hub.names_a_model("english")


def test_a_download_is_cached_and_its_failures_get_one_message(folder, tmp_path):
    asked = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            known = "/someone/tiny/" in self.path and (folder / self.path.split("/")[-1]).exists()
            body = (folder / self.path.split("/")[-1]).read_bytes() if known else b""
            self.send_response(200 if known else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header(
                *(("X-Repo-Commit", "0" * 40) if known else ("X-Error-Code", "RepoNotFound"))
            )
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "no_proxy": "127.0.0.1",
    }
    environment |= {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    data = samples.write_tsv(tmp_path / "data", samples.reviews(40))

    def train(name, **more):
        command = [sys.executable, "-m", "rnn_torch", "train", data, "--vectors", name, "--quiet"]
        command += ["--backend", "manual", "--epochs", "1"]  # spares each process torch's import
        done = subprocess.run(
            command, cwd=tmp_path, env=environment | more, capture_output=True, text=True
        )
        return done.returncode, done.stderr.splitlines()

    try:
        assert train("someone/tiny") == (0, [])
        asked.clear()
        assert train("someone/tiny") == (0, []) and asked == []
        for how in {}, {"HF_HUB_OFFLINE": "1"}:
            code, (message,) = train("someone/else", **how)
            assert code == 1 and "could not be downloaded" in message
    finally:
        server.shutdown()
        server.server_close()


def test_without_the_extra_one_line_gives_the_command(model, folder, tmp_path, monkeypatch):
    model.save(tmp_path / "m")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    for call in lambda: hub.read_model(folder), lambda: rnn_torch.load(tmp_path / "m"):
        with pytest.raises(
            InputError, match=r'^this needs tokenizers.*pip install ".\[pretrained\]"'
        ):
            call()


def test_only_small_english_data_of_short_texts_hears_of_the_flag(capsys):
    foreign = [("a", "좋은 영화"), ("b", "der Film ist gut")]
    long_texts = [(label, f"{text} " * 50) for label, text in samples.reviews(20)]
    for data, hints in (samples.reviews(), 1), (foreign, 0), (long_texts, 0):
        rnn_torch.train(data)
        assert capsys.readouterr().err.count("--vectors english") == hints


def test_the_prepared_table_has_uncorrelated_axes_and_keeps_its_empty_rows():
    rng = np.random.default_rng(0)
    table = (rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6)) + 3).astype(np.float32)
    table[[0, 7]] = 0
    turned = principal_axes(table, 384)
    covariance = np.cov(np.delete(turned, [0, 7], axis=0).T, bias=True)
    assert not turned[[0, 7]].any() and np.trace(covariance) == pytest.approx(6, rel=1e-3)
    assert np.abs(covariance - np.diag(sorted(np.diag(covariance), reverse=True))).max() < 1e-3


def test_a_llama_tokeniser_gets_no_stray_space_and_an_added_token_needs_no_row(tmp_path):
    model = rnn_torch.train(samples.reviews(), vectors=samples.write_llama(tmp_path), epochs=1)
    model.save(tmp_path / "m")
    model = rnn_torch.load(tmp_path / "m")
    tokens = model.encode("the film <image>")[0].ravel()
    assert [model.vocabulary[i] for i in tokens] == ["▁the", "▁film", "<image>"]


def test_the_static_layout_of_sentence_transformers(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "0_StaticEmbedding")
    assert np.array_equal(hub.read_model(tmp_path).values, hub.read_model(folder).values)


@pytest.mark.grid(1)
@pytest.mark.parametrize("kind", ["elman", "gru", "lstm"])
def test_a_text_in_a_script_that_the_table_only_spells_out_gets_the_shares(tmp_path, kind):
    samples.write_pretrained(tmp_path, more=["ф", "##и", "##л", "##ь", "##м", "##ов", "!"])
    rows = [
        row for i, row in enumerate(samples.reviews(600)) if i % 2 or i % 6 == 0
    ]  # 75% positive
    model = rnn_torch.train(rows, model=kind, vectors=tmp_path)
    for answer in model.predict(["фильм!", "🥲", "좋은 영화", ""]):
        assert not answer.known and answer.label == "positive"
        assert answer.probability == pytest.approx(0.75, abs=1e-3)
    assert model.predict("фильм stellar").known
    assert model.evaluate(rows)["loss"] < 0.1


def test_a_failure_of_the_library_is_not_blamed_on_the_file(model, folder, tmp_path, monkeypatch):
    model.save(tmp_path / "m")
    changed = types.SimpleNamespace(from_str=lambda definition: object())  # as its release 1.0 is
    monkeypatch.setattr(tokenizers, "Tokenizer", changed)
    for call in lambda: hub.read_model(folder), lambda: rnn_torch.load(tmp_path / "m"):
        with pytest.raises(InputError, match=r'^tokenizers \S+ failed.*"tokenizers<1"'):
            call()


@pytest.mark.parametrize("kind", ["elman", "gru", "lstm"])
def test_the_answer_to_an_empty_text_can_be_set_alone(folder, kind):
    model = rnn_torch.train(
        samples.reviews(), model=kind, vectors=folder, recipe="pooled", epochs=3
    )
    texts, offsets = ["", "so", "the film was stellar"], np.array([3, -2])
    before = model.logits(texts)
    model.weights = constant_unit.with_empty_text_shifted(model.weights, offsets)
    assert np.abs(model.logits(texts) - before - [offsets, [0, 0], [0, 0]]).max() < 1e-5
