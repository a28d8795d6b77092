"""`rnn_torch.train`. Its keywords are the fields of `Options`, with their defaults and help."""

from collections.abc import Iterable, Sequence
from typing import Any

from rnn_torch.data.examples import Data
from rnn_torch.files import PathLike
from rnn_torch.loading import TrainedModel
from rnn_torch.options import Column, Options
from rnn_torch.runs.run import OnEpoch, started
from rnn_torch.training.fit import fit


def train(
    data: Data | None = None,
    valid: Data | None = None,
    *,
    test: Data | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | Sequence[Column] | None = None,
    label_separator: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    encoding: str = Options.encoding,
    sheet: str | None = None,
    balance: bool = Options.balance,
    exact_labels: bool = Options.exact_labels,
    out: PathLike | None = None,
    report: PathLike | None = None,
    resume: bool = Options.resume,
    json: bool = Options.json,
    quiet: bool = Options.quiet,
    model: str | None = None,
    backend: str = Options.backend,
    impl: str = Options.impl,
    device: str = Options.device,
    textbook: bool = Options.textbook,
    recipe: str | None = None,
    optimizer: str | None = None,
    epochs: int | None = None,
    lr: float | None = None,
    batch_size: int | None = None,
    hidden_size: int | None = None,
    embedding_dim: int | None = None,
    dropout: float | None = None,
    l2: float = Options.l2,
    seed: int = Options.seed,
    freeze_recurrence: bool = Options.freeze_recurrence,
    tokenizer: str = Options.tokenizer,
    vocabulary: PathLike | Iterable[str] | Any = None,
    vectors: PathLike | Any = None,
    teacher: PathLike | None = None,
    unlabelled: Data | None = None,
    freeze_vectors: bool = Options.freeze_vectors,
    radius: int = Options.radius,
    activation: str = Options.activation,
    entity: str | None = None,
    on_epoch: OnEpoch | None = None,
) -> TrainedModel:
    """Train a classifier or a tagger, and return it. Its `summary` tells how the run went.

    `data` is a path or several, a data set's name, a data frame or (label, text) pairs; None is
    the demo. `on_epoch` is called with each epoch's figures. Each other keyword is a flag of
    `rnn-torch train`, and None leaves the choice to the recipe.
    """
    keywords = dict(locals())
    del keywords["data"], keywords["on_epoch"]
    with started(data, Options(**keywords), on_epoch) as run:
        fitted = fit(run.problem, run, run.processes, run.saved, run.validation)
        return run.deliver(fitted)
