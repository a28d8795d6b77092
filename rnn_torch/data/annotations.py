"""Tagged sentences with one record each: lists of tokens and tags, or spans of characters."""

import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rnn_torch.data import tags
from rnn_torch.data.examples import Examples, Request, counted, shown
from rnn_torch.data.layout import Choice
from rnn_torch.data.tags import Span, Word
from rnn_torch.errors import InputError
from rnn_torch.text.word_features import split_words, stretches

SAMPLE = 200  # records that the evidence is taken from
# Fields by their usual names, the likeliest first.
_TOKENS = "tokens", "words", "token", "sentence", "text"
_TAGS = "ner_tags", "ner", "entity_tags", "tags", "labels", "label"
_TEXTS = "text", "data", "content", "sentence"
_SPANS = "entities", "ents", "spans", "label", "labels"
_STARTS, _ENDS = ("start_offset", "start", "start_char"), ("end_offset", "end", "end_char")
_TYPES = "label", "labels", "type", "entity", "tag"


class Records(NamedTuple):
    source: str
    columns: dict[str, list[Any]]
    lines: Sequence[int]
    unit: str = "line"
    tag_names: Mapping[str, Sequence[str]] = {}  # of the columns that hold tags as numbers

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.unit} {self.lines[index]}: {problem}")


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _listed(value: Any) -> list[Any]:
    """spaCy's examples wrap their spans in {"entities": …}."""
    value = value.get("entities") if isinstance(value, Mapping) else value
    return list(value) if is_list(value) else []


def _as_span(item: Any) -> Span | None:
    if isinstance(item, Mapping):
        roles = _STARTS, _ENDS, _TYPES
        item = [next((item[key] for key in keys if key in item), None) for keys in roles]
    if not is_list(item) or len(item) != 3:
        return None
    start, end, kind = item
    kind = kind[0] if is_list(kind) and len(kind) == 1 else kind
    if isinstance(start, numbers.Integral) and isinstance(end, numbers.Integral):
        return (
            (int(start), int(end), kind.strip()) if isinstance(kind, str) and kind.strip() else None
        )
    return None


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
    if request.labelled and label in records.columns and label not in samples:
        return None  # plain labels are wanted
    raw_texts = [*_TEXTS, before.text] if before else _TEXTS
    has_text = any(name in raw_texts and name not in samples for name in records.columns)
    if not request.labelled and has_text and how.text_column not in samples:
        return None

    spans = [name for name, items in samples.items() if items and _as_span(items[0])]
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
    if spans:
        texts = [name for name, column in records.columns.items() if str in map(type, column)]
        text = _chosen(records, texts, _TEXTS, "text", request)
        return _from_spans(records, text, _chosen(records, spans, _SPANS, "label", request))
    return None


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
    names, sentences = dict(enumerate(records.tag_names.get(field, []))), []
    for i, line in enumerate(records.lines):
        words, values = (_listed(records.columns[name][i]) for name in (tokens, field))
        if len(words) != len(values):
            raise records.error(
                i, f"{counted(len(words), 'token')}, but {counted(len(values), 'tag')}"
            )
        for value in values:
            if not isinstance(value, str) and value not in names:
                raise records.error(
                    i,
                    f"the tag {value} in {field!r} is a number, and the file has no name for it. "
                    "Give the data set's Parquet file, whose Hugging Face metadata has the names, "
                    "or put tags such as B-LOC in place of the numbers.",
                )
        pairs = zip(words, values, strict=True)
        sentences.append([Word(str(word), names.get(tag, tag), line) for word, tag in pairs])
    some = [word.tag for sentence in sentences[:SAMPLE] for word in sentence]
    tags.refuse_parts_of_speech(some, records.source)
    return tags.tagged(sentences, records.source, f"words in {tokens!r}, tags in {field!r}")


def _checked_spans(records: Records, i: int, text: Any, items: list[Any]) -> list[Span]:
    if not isinstance(text, str):
        raise records.error(i, "this record has no text")
    found = []
    for item in items:
        span = _as_span(item)
        if (
            span is None
            or not 0 <= span[0] < span[1] <= len(text)
            or not text[span[0] : span[1]].strip()
        ):
            raise records.error(
                i, f"{shown([item])} is not a span of words in a text of {len(text):,} characters"
            )
        found.append(span)
    return list(dict.fromkeys(found))


def _accepted(records: Records) -> tuple[Records, int]:
    """Prodigy also exports what its user turned down. Returns how many those are."""
    answers = records.columns.get("answer", [None] * len(records.lines))
    kept = [i for i, answer in enumerate(answers) if answer not in ("reject", "ignore")]
    columns = {name: [column[i] for i in kept] for name, column in records.columns.items()}
    accepted = records._replace(columns=columns, lines=[records.lines[i] for i in kept])
    return accepted, len(answers) - len(kept)


def _from_spans(records: Records, text_field: str, field: str) -> Examples:
    """A word is split where a span cuts it. Of spans that overlap, the longest is kept."""
    records, skipped = _accepted(records)
    texts, items = records.columns[text_field], records.columns[field]
    all_spans = [
        _checked_spans(records, i, text, _listed(items[i])) for i, text in enumerate(texts)
    ]
    sentences, cutting, overlapping = [], [], []
    for i, words in enumerate(split_words(texts, syllables=True)):
        owners: list[Span | None] = [None] * len(texts[i])  # of each character
        for span in sorted(all_spans[i], key=lambda span: span[0] - span[1]):
            start, end, _ = span
            if any(owners[start:end]):
                overlapping.append(i)
            else:
                owners[start:end] = [span] * (end - start)

        sentence, previous, cuts = [], None, set()
        for start, end in stretches(texts[i], words):
            pieces = [
                (owner, len(list(run))) for owner, run in itertools.groupby(owners[start:end])
            ]
            for owner, length in pieces:
                tag = "O" if owner is None else f"{'I' if owner == previous else 'B'}-{owner[2]}"
                sentence.append(Word(texts[i][start : start + length], tag, records.lines[i]))
                previous, start = owner, start + length
                if owner and len(pieces) > 1:
                    cuts.add(owner)
        cutting += [i] * len(cuts)
        sentences.append(sentence)

    examples = tags.tagged(
        sentences, records.source, f"texts in {text_field!r}, spans in {field!r}"
    )
    if skipped:
        examples.notes.append(
            f"Skipped {counted(skipped, 'record')} whose answer is reject or ignore."
        )
    for rows, what in (
        (cutting, "cut a word, which was split there"),
        (overlapping, "left out for overlapping a longer one"),
    ):
        if rows:
            first = f"{records.unit} {records.lines[rows[0]]}"
            examples.notes.append(f"{counted(len(rows), 'span')} {what}; the first is in {first}.")
    return examples
