import io
import sys
from typing import NamedTuple

import pytest

import rnn_torch
from tests import samples


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The path of a trained model of each kind."""
    folder = tmp_path_factory.mktemp("models")
    paths = {kind: folder / f"{kind}.safetensors" for kind in samples.DATA}
    for kind, path in paths.items():
        rnn_torch.train(samples.DATA[kind](), model=kind, epochs=4, out=path, quiet=True)
    return paths


class Done(NamedTuple):
    code: object  # 0, or the error's message
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder."""
    from rnn_torch.cli import app, process

    monkeypatch.chdir(tmp_path)
    for module, name in (
        (process.signal, "signal"),
        (process.gc, "set_threshold"),
        (process.gc, "freeze"),
    ):
        monkeypatch.setattr(module, name, lambda *_: None)

    def run(*arguments, stdin=b"", arguments_given=True):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin))))
        with pytest.raises(SystemExit) as exit:
            app.main([*map(str, arguments)] if arguments_given else None)
        return Done(exit.value.code, *capsys.readouterr())

    return run
