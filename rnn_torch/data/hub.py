"""A pretrained model's token table and tokeniser, from the Hugging Face hub or from a folder.

Only safetensors and JSON files are read: no pickle, and no code.
"""

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors

from manual.words import Array
from rnn_torch import files
from rnn_torch.errors import InputError, needing
from rnn_torch.text.pieces import Pieces

SHORT_NAMES = {"english": "sentence-transformers/all-MiniLM-L6-v2"}
_HUB_NAME = re.compile(r"[A-Za-z0-9][\w-]*/[A-Za-z0-9][\w.-]*", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.([a-z][a-z0-9]*|\d+d)$", re.IGNORECASE)  # .txt or .300d, but not v1.5
_FOLDERS = "", "0_StaticEmbedding/", "0_Transformer/"  # the last two are sentence-transformers'
# As BERT and RoBERTa, T5, GPT-2, LLaMA, model2vec and sentence-transformers name the table.
_TABLE = re.compile(
    r"(.*\.)?(word_embeddings|shared|wte|embed_tokens|tok_embeddings)\.weight"
    r"|embeddings|embedding\.weight"
)


class PieceVectors(NamedTuple):
    source: str
    pieces: Pieces
    values: Array  # (pieces.size, D); row 0 stands for none


def names_a_model(source: object) -> bool:
    """Whether it is a folder or a hub name. What could be a mistyped path is neither."""
    if not isinstance(source, str | os.PathLike) or os.path.isfile(source):
        return False
    if os.path.isdir(source) or source in SHORT_NAMES:
        return True
    if not isinstance(source, str) or not _HUB_NAME.fullmatch(source):
        return False
    return not (_FILE_SUFFIX.search(source) or os.path.exists(os.path.dirname(source)))


def read_model(source: files.PathLike, quiet: bool = False) -> PieceVectors:
    if os.path.isdir(source):
        name = Path(source).resolve().name

        def at(file: str) -> str | None:
            return str(path) if (path := Path(source, file)).is_file() else None
    else:
        name = SHORT_NAMES.get(str(source), str(source))

        def at(file: str) -> str | None:
            return _download(name, file, quiet)

    def find(file: str) -> str | None:
        return next(filter(None, (at(folder + file) for folder in _FOLDERS)), None)

    try:
        pieces = Pieces(files.read_text(_needed(find, "tokenizer.json", name)))
        table = _table(_weights_file(find, name), name)
    except InputError:
        raise
    except (ValueError, KeyError, IndexError, safetensors.SafetensorError) as error:
        raise InputError(f"--vectors {name} has a damaged file: {error}") from None
    return piece_vectors(name, pieces, table)


def piece_vectors(name: str, pieces: Pieces, table: Array) -> PieceVectors:
    if len(table) < pieces.rows_needed() or not np.isfinite(table).all():
        raise InputError(f"--vectors {name}: its table does not fit its tokeniser, or holds NaN")
    values = np.zeros((pieces.size, table.shape[1]), np.float32)  # an added token may have no row
    values[1 : len(table) + 1] = table[: pieces.size - 1]
    return PieceVectors(name, pieces, values)


def _needed(find: Callable[[str], str | None], file: str, name: str) -> str:
    path = find(file)
    if path is None:
        raise InputError(f"--vectors {name} has no {file}, and no other format is read")
    return path


def _weights_file(find: Callable[[str], str | None], name: str) -> str:
    """Of a model in several files, only the one that has the table."""
    if path := find("model.safetensors"):
        return path
    index = find("model.safetensors.index.json")
    shards = json.loads(files.read_text(index))["weight_map"] if index else {}
    shard = next((shards[key] for key in shards if _TABLE.fullmatch(key)), "model.safetensors")
    return _needed(find, os.path.basename(shard), name)


def _table(path: str, name: str) -> Array:
    with safetensors.safe_open(path, "numpy") as file:
        keys = file.keys()
        key = next(filter(_TABLE.fullmatch, keys), None)
        if key is None or len(file.get_slice(key).get_shape()) != 2:
            raise InputError(f"--vectors {name}: found no token embedding table among its weights")
        if file.get_slice(key).get_dtype() == "BF16":  # which NumPy lacks
            with safetensors.safe_open(path, "pt") as by_torch:
                return by_torch.get_tensor(key).float().numpy()
        table = file.get_tensor(key).astype(np.float32, copy=False)
        if key == "embeddings" and "mapping" in keys:  # model2vec lets tokens share rows,
            table = table[file.get_tensor("mapping")]
        if key == "embeddings" and "weights" in keys:  # and then gives each its own length
            table = table * file.get_tensor("weights")[:, None].astype(np.float32)
        return table


def _download(name: str, file: str, quiet: bool) -> str | None:
    """The file in the hub's cache, or None if the model has none. A cached one needs no network."""
    with needing("pretrained"):
        import huggingface_hub as hub
    cached = hub.try_to_load_from_cache(name, file)
    if cached is not None:
        return cached if isinstance(cached, str) else None
    try:
        with _without_progress_bars() if quiet else contextlib.nullcontext():
            return hub.hf_hub_download(name, file)
    except Exception as error:  # the kinds differ with the library's version and its HTTP client
        is_offline = isinstance(error, hub.errors.LocalEntryNotFoundError)
        if isinstance(error, hub.errors.EntryNotFoundError) and not is_offline:
            return None
        raise InputError(
            f"--vectors {name} is no file or folder here, and could not be downloaded from the "
            f"Hugging Face hub ({type(error).__name__}). Check the name and the connection, or "
            "give a folder with the model's tokenizer.json and model.safetensors."
        ) from None


@contextlib.contextmanager
def _without_progress_bars() -> Iterator[None]:
    from huggingface_hub import utils

    were_shown = not utils.are_progress_bars_disabled()
    utils.disable_progress_bars()
    try:
        yield
    finally:
        if were_shown:
            utils.enable_progress_bars()
