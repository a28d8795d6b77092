"""Reads and checks all that a run is given, before any training starts."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from rnn_torch import files
from rnn_torch.data import datasets, hub
from rnn_torch.data.examples import Data, Examples, Request, counted, shown
from rnn_torch.data.reader import is_path
from rnn_torch.data.vectors import Vectors, read_vectors
from rnn_torch.errors import InputError
from rnn_torch.loading import TASKS
from rnn_torch.models import registry
from rnn_torch.models.registry import Architecture
from rnn_torch.options import Options
from rnn_torch.tasks.task import Task
from rnn_torch.text.chunks import chunks
from rnn_torch.training.problem import Problem

Say = Callable[[str], None]
COUNTED_AT_ONCE = 1 << 20  # the length of the texts whose words are strings at one time
# Vectors gain several points up to so many rows, and so many characters a text. On whole reviews
# they gain under one.
SMALL_DATA, SHORT_TEXTS = 20_000, 500
SAMPLE, COUNTED_CHARACTERS = 200, 1000  # of the texts, and of each, that tell the language
_ENGLISH = set("the of and to is it that you for with this my what how was not be are".split())  # noqa: SIM905
ENGLISH_SHARE = 0.08  # these are about a fifth of English text, and rare in other languages


def check_model(options: Options) -> None:
    """What can be refused before the data is read."""
    entries = registry.named(options.model) if options.model else []
    problems = []
    for entry in entries:  # the data will choose among them
        try:
            return _check_options(entry, options)
        except InputError as error:
            problems.append(error)
    if problems:
        raise problems[0]


def _ignored(architecture: Architecture) -> list[str]:
    """The options that other models take, and this one would ignore."""
    owners: list[Any] = [*registry.ARCHITECTURES, *TASKS.values()]
    taken = architecture.options + TASKS[architecture.task].options
    return [name for owner in owners for name in owner.options if name not in taken]


def _likeliest(entries: list[Architecture], task: Task, options: Options, say: Say) -> Architecture:
    """The first that suits the data and takes the options, or else the first."""
    first = entries[0]
    for entry in entries:
        if task.outputs <= entry.most_outputs and not options.given(_ignored(entry)):
            if task.outputs > first.most_outputs:
                say(f"With so many classes, {entry.name} does better than {first.name}.")
            return entry
    return first


def _check_options(architecture: Architecture, options: Options) -> None:
    options.refuse(f"the {architecture.name} model", *_ignored(architecture))
    recipes = [recipe.name for recipe in architecture.recipes if not recipe.textbook]
    if options.recipe not in (None, *recipes):
        raise InputError(f"--recipe must be one of {', '.join(recipes)}, not {options.recipe!r}")
    for recipe in architecture.recipes:
        if recipe.name == options.recipe and recipe.frozen_vectors:
            options.refuse(f"--recipe {recipe.name}", "embedding_dim")
            if options.vectors is None and options.teacher is None:
                raise InputError(f"--recipe {recipe.name} needs --vectors")


def read_problem(data: Data | None, options: Options, say: Say = lambda message: None) -> Problem:
    def told(examples: Examples) -> Examples:
        for message in examples.notes:
            say(message)
        return examples

    entries = registry.named(options.model) if options.model else registry.ARCHITECTURES
    kinds = {entry.per_word for entry in entries}
    tagged = kinds.pop() if len(kinds) == 1 else None
    if options.label_separator or isinstance(options.label_column, tuple):
        tagged = False
    as_they_are = options.exact_labels or isinstance(data, Examples)
    request = Request(options, tagged=tagged, exact_labels=as_they_are)
    request = request._replace(keeps_unlabelled=options.teacher is not None)
    train, valid, test = datasets.resolve(data, request)
    rows = sum(len(part or []) for part in (train, valid, test)) if data is None else len(train)
    told(train)

    by_labels = {(task.per_word, task.several): task for task in TASKS.values()}
    kind = by_labels[train.tagged, train.several]
    entries = [entry for entry in entries if entry.task == kind.family]
    if not entries:
        raise InputError(
            f"{train.source} holds {kind.takes}, which --model {options.model} does not take"
        )
    task, notes = kind.of(train, options)
    for message in notes:
        say(message)
    architecture = _likeliest(entries, task, options, say)
    _check_options(architecture, options)

    request = Request(
        options,
        tagged=train.tagged,
        several=train.several,
        trained_on=train.columns,
        exact_labels=True,
    )
    if options.valid is not None:
        valid = told(datasets.part(options.valid, request, "valid"))
    if options.test is not None:
        test = told(datasets.part(options.test, request, "test"))
    for part in filter(None, (valid, test)):
        task.truth(part)  # an unknown label is refused now, not after training

    vocabulary = None if options.vocabulary is None else _tokens(options.vocabulary)
    vectors: Vectors | hub.PieceVectors | None = None
    if isinstance(options.vectors, hub.PieceVectors):  # a teacher's
        vectors = options.vectors
    elif hub.names_a_model(options.vectors):
        vectors = _hub_vectors(architecture, options, say)
    elif options.vectors is not None:
        vectors = _vectors(task, train, options, say)
    elif (
        "vectors" in architecture.options and not options.textbook and _would_gain_by_english(train)
    ):
        say("On English data of this size, --vectors english usually gains several points.")
    partner = registry.partner(task.family, task.outputs)
    return Problem(
        task, architecture, options, train, valid, vocabulary, vectors, partner, test, rows
    )


def _would_gain_by_english(train: Examples) -> bool:
    if train.tagged or len(train) > SMALL_DATA:
        return False
    sample = train.texts[:: len(train) // SAMPLE + 1]
    if sum(map(len, sample)) > SHORT_TEXTS * len(sample):
        return False
    words = [word for text in sample for word in text[:COUNTED_CHARACTERS].lower().split()]
    return sum(word in _ENGLISH for word in words) > ENGLISH_SHARE * len(words)


def _hub_vectors(architecture: Architecture, options: Options, say: Say) -> hub.PieceVectors:
    fitting = [recipe.name for recipe in architecture.recipes if recipe.axes]
    if not architecture.per_word:
        options.refuse("a pretrained model's vectors", "embedding_dim")
    if not fitting or options.recipe not in (None, *fitting):
        raise InputError("this model or recipe takes --vectors only as a text file")
    vectors = hub.read_model(options.vectors, options.quiet)
    say(f"--vectors has {len(vectors.values) - 1:,} word pieces from {vectors.source}.")
    return vectors


def _tokens(vocabulary: Any) -> list[str]:
    """Of a file, a list, or either kind of torchtext's `Vocab`."""
    if is_path(vocabulary):
        vocabulary = files.read_text(vocabulary).split()
    elif hasattr(vocabulary, "get_itos"):
        vocabulary = vocabulary.get_itos()
    listed = getattr(vocabulary, "itos", vocabulary)
    tokens = list(listed) if isinstance(listed, Iterable) else []
    if not tokens or not all(isinstance(token, str) for token in tokens):
        raise InputError("--vocabulary must be a file or a list with at least one token")
    return tokens


def _vectors(task: Task, train: Examples, options: Options, say: Say) -> Vectors:
    """The vectors whose words can be tokens, and a note on how much of the data they cover."""
    uses: Counter[str] = Counter()
    for texts in chunks(train.texts, COUNTED_AT_ONCE):
        uses.update(word for words in task.words(texts, options) for word in words)
    vectors, notes = read_vectors(options.vectors, wanted=uses)
    as_texts = [[word] for word in vectors.words] if task.per_word else vectors.words
    is_token = [len(words) == 1 for words in task.words(as_texts, options)]
    if split := [word for word, whole in zip(vectors.words, is_token, strict=True) if not whole]:
        notes.append(
            f"The tokeniser splits {counted(len(split), 'word')} of --vectors ({shown(split, 3)}), "
            "so those cannot be used. --tokenizer basic_english splits fewer."
        )
    vectors = vectors.take(is_token)

    covered = sum(uses[word] for word in vectors.words)
    if not covered:
        cause = " ".join(notes) or "Are they in the same language?"
        raise InputError(f"no word of {train.source} has one of the --vectors. {cause}")
    share = f"{covered / uses.total():.1%}"
    say(f"--vectors has {counted(len(vectors.words), 'word')}, which cover {share} of the data's.")
    for message in notes:
        say(message)
    return vectors
