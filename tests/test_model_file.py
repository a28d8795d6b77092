"""Saving, loading, and files that must be refused."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import rnn_torch
from rnn_torch import InputError, model_file
from tests import samples

FIXTURES = Path(__file__).parent / "fixtures"
every_kind = pytest.mark.parametrize("kind", samples.DATA)


def probabilities(model, texts):
    return np.vstack(list(model.predict_proba(texts)))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.safetensors")), ids=lambda path: path.stem)
@pytest.mark.parametrize("backend", ["torch", "manual"])
def test_files_of_released_formats_predict_as_they_did(path, backend):
    """The fixtures are never rewritten: a new format adds its own beside them."""
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    model = rnn_torch.load(path, backend)
    assert np.abs(probabilities(model, expected["texts"]) - expected["probabilities"]).max() < 1e-5
    found = [
        [e[:4] for e in r] if isinstance(r, list) else r[0]  # its label, or labels
        for r in model.predict(expected["texts"])
    ]
    assert json.loads(json.dumps(found)) == expected["predictions"]


@every_kind
@given(texts=st.lists(st.text(st.characters(), max_size=30), min_size=1, max_size=4))
def test_any_text_can_be_predicted_and_both_backends_agree(saved, kind, texts):
    model, twin = (rnn_torch.load(saved[kind], backend) for backend in ("torch", "manual"))
    texts = [*texts, "Anna was superb in Oslo"]
    assert np.abs(probabilities(model, texts) - probabilities(twin, texts)).max() < 1e-5
    for text, result in zip(texts, model.predict(texts), strict=True):
        if samples.DATA[kind] is samples.sentences:
            assert all(entity.text == text[entity.start : entity.end] for entity in result)
        else:
            assert result.probability == pytest.approx(model.predict(text).probability, abs=1e-12)


@settings(max_examples=15)
@given(
    texts=st.lists(st.text(st.characters()), min_size=2, max_size=6),
    label=st.text(st.characters(), max_size=5),
    options=st.sampled_from(
        [
            {},
            {"model": "softmax"},
            {"embedding_dim": 3},
            {"hidden_size": 1},
            {"tokenizer": "basic_english"},
        ]
    ),
)
def test_any_model_survives_saving_and_loading(tmp_path, texts, label, options):
    pairs = [(["a", "b" + label][i % 2], f"{text} w") for i, text in enumerate(texts)]
    model = rnn_torch.train(pairs, epochs=1, quiet=True, **options)
    model.save(tmp_path / "m")
    loaded = rnn_torch.load(tmp_path / "m")
    assert (loaded.labels, loaded.vocabulary) == (model.labels, model.vocabulary)
    assert np.array_equal(loaded.predict_proba(texts), model.predict_proba(texts))


def test_the_weights_load_into_the_module(saved):
    model, texts = rnn_torch.load(saved["elman"]), ["a superb film", "", "dull"]
    logits = model.network.module()(*map(torch.from_numpy, model.encode(texts)))
    assert np.abs(logits.softmax(dim=1).detach().numpy() - model.predict_proba(texts)).max() < 1e-5


def test_foreign_and_truncated_files(saved, tmp_path):
    path, whole = tmp_path / "m", saved["elman"].read_bytes()
    with pytest.raises(InputError, match="no such model file"):
        rnn_torch.load(path)
    for content in b"", whole[:5], whole[:200], whole[:-1], b"\x80\x04K\x01.":
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged, cut short or not a model file"):
            rnn_torch.load(path)
    safetensors.numpy.save_file({"W": np.ones(2)}, path)
    with pytest.raises(InputError, match="not an rnn-torch model"):
        rnn_torch.load(path)


@every_kind
def test_every_damaged_tensor_or_setting_is_refused(saved, kind, tmp_path):
    tensors, header = model_file.read(saved[kind], "rnn_torch", "")

    def refused(tensors, header, message="inconsistent"):
        model_file.write(tmp_path / "m", tensors, "rnn_torch", header)
        with pytest.raises(InputError, match=message):
            rnn_torch.load(tmp_path / "m")

    refused(tensors, header | {"format_version": 4}, "newer format version 4")
    refused(tensors, [])
    refused(tensors | {"extra": np.ones(1)}, header)
    refused(tensors, header | {"labels": [*header["labels"], "more"]})
    for name, value in tensors.items():
        refused({k: v for k, v in tensors.items() if k != name}, header)
        refused(tensors | {name: value[:-1]}, header)
        refused(tensors | {name: value.astype(float)}, header)
        if name != "vocabulary":
            refused(tensors | {name: value * np.float32("nan")}, header)
    for name in header:
        refused(tensors, {k: v for k, v in header.items() if k != name})
        refused(tensors, header | {name: "nonsense"})
    if "shapes" in header:
        refused(tensors, header | {"shapes": [[0, 0]]})


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@every_kind
@pytest.mark.parametrize("change", [np.asfortranarray, lambda w: w.astype(float), read_only])
def test_the_same_weights_in_another_form_give_the_same_answers(saved, kind, change):
    model, texts = rnn_torch.load(saved[kind]), ["a superb film", "Anna lives in Oslo"]
    expected = probabilities(model, texts)
    for name in model.weights:
        model.weights[name] = change(model.weights[name])
        assert np.array_equal(probabilities(model, texts), expected), name


@every_kind
@pytest.mark.parametrize("backend", ["torch", "manual"])
def test_weights_of_another_shape_are_refused(saved, kind, backend):
    for name in rnn_torch.load(saved[kind]).weights:
        model = rnn_torch.load(saved[kind], backend)
        model.weights[name] = model.weights[name][:-1]
        with pytest.raises(ValueError, match="has shape"):
            model.predict("a superb film")


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.safetensors")), ids=lambda path: path.stem)
def test_an_older_file_that_is_saved_again_reads_text_as_before(path, tmp_path):
    texts = json.loads(path.with_suffix(".json").read_text("utf-8"))["texts"]
    model = rnn_torch.load(path)
    model.save(tmp_path / "m")
    assert np.array_equal(
        probabilities(rnn_torch.load(tmp_path / "m"), texts), probabilities(model, texts)
    )
