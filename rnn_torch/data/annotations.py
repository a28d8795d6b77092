"""Tagged sentences with one record each: lists of tokens and tags, or spans of characters."""

import itertools
import json
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from rnn_torch.data import spans, tags
from rnn_torch.data.examples import ABSENT, Examples, Records, Request, counted, is_list, shown
from rnn_torch.data.layout import Choice
from rnn_torch.data.tags import Word
from rnn_torch.errors import InputError

SAMPLE = 200  # records that the evidence is taken from
# Fields by their usual names, the likeliest first.
_TOKENS = "tokens", "words", "token", "sentence", "text"
_TAGS = "ner_tags", "ner", "entity_tags", "tags", "labels", "label"
_TEXTS = "text", "data", "content", "sentence"
_SPANS = "entities", "ents", "spans", "label", "labels"


def _listed(value: Any) -> list[Any]:
    """spaCy's examples wrap their spans in {"entities": …}."""
    value = value.get("entities") if isinstance(value, Mapping) else value
    return list(value) if is_list(value) else []


def _chosen(
    records: Records, fitting: list[str], usual: Sequence[str], role: str, request: Request
) -> str:
    """The field that the flag names, or the likeliest by its name, or the only one that fits."""
    names = list(records.columns)
    by_name = [name for likely in usual for name in fitting if name.casefold() == likely]
    candidates = [names.index(name) for name in by_name[:1] or fitting]
    name = names[Choice(names, len(names), records.source, request).column(role, candidates)]
    if name not in fitting:
        raise InputError(
            f"{records.source}: {name!r} cannot hold the {role}s. Those that could are "
            f"{shown(fitting) or 'none'}; name one with --{role}-column."
        )
    return name


def read(records: Records, request: Request) -> Examples | None:
    """None, if these are no annotations."""
    samples: dict[str, list[Any]] = {}  # the first items of each column of lists
    for name, column in records.columns.items():
        if not set(map(type, column)) <= {str, int, float, bool, type(None)}:
            some = itertools.islice(filter(None, map(_listed, column)), SAMPLE)
            samples[name] = [item for items in some for item in items]
    how = request.how
    before = request.trained_on
    label = how.label_column or (before and before.label)
    is_plain = isinstance(label, tuple) or (label in records.columns and label not in samples)
    if request.labelled and is_plain:
        return None  # plain labels are wanted
    raw_texts = [*_TEXTS, before.text] if before else _TEXTS
    has_text = any(name in raw_texts and name not in samples for name in records.columns)
    if not request.labelled and has_text and how.text_column not in samples:
        return None

    marked = [name for name, items in samples.items() if items and spans.as_mark(items[0])]
    tokens = [name for name, items in samples.items() if items and isinstance(items[0], str)]
    tokens = [name for name in tokens if not tags.holds_tags(samples[name])]
    named = [name for name in tokens if name.casefold() in _TOKENS or name == how.text_column]
    if named and not request.labelled and how.text_column in (None, *named):
        return _joined(records, _chosen(records, named, _TOKENS, "text", request))
    if not request.labelled:
        return None
    beside = [name for name in samples if named and name != named[0]]
    if beside := [name for name in beside if _is_parallel(records, named[0], name)]:
        words = _chosen(records, named, _TOKENS, "text", request)
        return _from_lists(records, words, _chosen(records, beside, _TAGS, "label", request))
    if not marked:
        return None
    field = _chosen(records, marked, _SPANS, "label", request)
    if named and not has_text and how.text_column in (None, *named):
        return _from_spans(records, field, None, _chosen(records, named, _TOKENS, "text", request))
    texts = [name for name, column in records.columns.items() if str in map(type, column)]
    text = _chosen(
        records, [name for name in texts if name not in samples], _TEXTS, "text", request
    )
    return _from_spans(records, field, text, named[0] if named else None)


def _is_parallel(records: Records, tokens: str, other: str) -> bool:
    """Whether that field mostly has a word or a number for each token."""
    pairs = list(zip(records.columns[tokens][:SAMPLE], records.columns[other], strict=False))
    items = [(_listed(words), _listed(values)) for words, values in pairs]
    fitting = [values for words, values in items if len(words) == len(values)]
    is_flat = all(isinstance(x, str | numbers.Integral) for values in fitting for x in values)
    return is_flat and 2 * len(fitting) > len(pairs)


def _joined(records: Records, tokens: str) -> Examples:
    texts = [" ".join(map(str, _listed(words))) for words in records.columns[tokens]]
    note = f"{records.source}: words in {tokens!r}."
    return Examples(records.source, texts, [""] * len(texts), records.lines, [note])


def _from_lists(records: Records, tokens: str, field: str) -> Examples:
    sentences = []
    for i, line in enumerate(records.lines):
        words, values = (_listed(records.columns[name][i]) for name in (tokens, field))
        if len(words) != len(values):
            raise records.error(
                i, f"{counted(len(words), 'token')}, but {counted(len(values), 'tag')}"
            )
        for value in values:
            if not isinstance(value, str):
                raise records.error(
                    i,
                    f"the tag {value} in {field!r} is a number, and the file has no name for it. "
                    "Give the data set's Parquet file, whose Hugging Face metadata has the names, "
                    "or put tags such as B-LOC in place of the numbers.",
                )
        pairs = zip(words, values, strict=True)
        sentences.append([Word(str(word), tag, line) for word, tag in pairs])
    some = [word.tag for sentence in sentences[:SAMPLE] for word in sentence]
    tags.refuse_parts_of_speech(some, records.source)
    return tags.tagged(sentences, records.source, f"words in {tokens!r}, tags in {field!r}")


def _from_spans(records: Records, field: str, text: str | None, tokens: str | None) -> Examples:
    """With no field of texts, the tokens make one."""
    marked = []
    for i, items in enumerate(map(_listed, records.columns[field])):
        words = list(map(str, _listed(records.columns[tokens][i]))) if tokens else []
        own_text = records.columns[text][i] if text else " ".join(words)
        if not isinstance(own_text, str) or own_text is ABSENT:
            raise records.error(i, "this record has no text")
        marks = list(map(spans.as_mark, items))
        if None in marks:
            item = shown([items[marks.index(None)]])
            raise records.error(i, f"{item} is not a span, with a start, an end and one type")
        marked.append(spans.Marked(own_text, list(filter(None, marks)), words))
    return spans.tagged(records, marked, f"texts in {text or tokens!r}, spans in {field!r}")


def in_cells(records: Records) -> Records | None:
    """A CSV's records with their spans parsed, if a column holds those as JSON."""
    for name, column in records.columns.items():
        first = next((cell for cell in column[:SAMPLE] if cell.strip(" []")), "")
        if not any(map(spans.as_mark, _listed(_parsed(first)))):
            continue
        parsed: list[Any] = [_parsed(cell) if cell.strip() else [] for cell in column]
        if None in parsed:
            raise records.error(parsed.index(None), f"column {name!r} holds no list of spans here")
        return records._replace(columns=records.columns | {name: parsed})
    return None


def _parsed(cell: str) -> Any:
    try:
        return json.loads(cell) if cell.startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None
