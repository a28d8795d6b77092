"""The examples in a table of strings, whole or a piece at a time."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

from rnn_torch.data import annotations, dialect, exports, label_sets
from rnn_torch.data.columns import called, one_text_each
from rnn_torch.data.dialect import Row, non_blank, usual_width
from rnn_torch.data.examples import Columns, Examples, Records, Request, Table, counted, shown
from rnn_torch.data.layout import Choice, find_header, find_separator, label_columns, text_and_label
from rnn_torch.data.tagged_tables import a_sentence_a_row, a_word_a_row
from rnn_torch.errors import InputError


def read_table(
    lines: Iterable[str], head: list[str], source: str, request: Request
) -> Iterator[Examples]:
    """`head` is the first lines, or all."""
    separator = find_separator(head, source, request)
    rows, notes = dialect.split(lines, head, separator, source, request.labelled)
    for examples in from_rows(rows, source, request):
        examples.notes += notes
        if examples.table and separator == ";":  # as spreadsheets have it in much of Europe
            examples.table = examples.table._replace(separator=separator)
        yield examples


def from_rows(rows: Iterator[Row], source: str, request: Request) -> Iterator[Examples]:
    some = request.evidence(rows, Row.length)
    filled = non_blank(some)
    if not filled:
        raise InputError(f"{source} has no rows")
    header = find_header(filled, source, request)
    names = header.cells if header else None
    width = len(names) if names else usual_width(filled)[0]
    title = [row.cells for row in some if header and row.line < header.line]
    body = [row for row in filled if row.cells != names] if request.labelled else some
    body = [row for row in body if not header or row.line > header.line]

    def examples_in(body: list[Row], request: Request) -> Examples:
        columns, lines = _as_columns(body, names, width, source), [row.line for row in body]
        read = _labelled if names and request.labelled else from_columns
        examples = read(names or [], columns, lines, source, request)
        if header and header is not filled[0]:
            examples.notes.append(f"{source}: the lines above line {header.line} are a title.")
        if examples.table:
            examples.table = examples.table._replace(title=title)
        return examples

    first = examples_in(body, request)
    if request.piece is None:
        yield first
    elif first.tagged:  # a sentence must not be cut
        yield examples_in([*body, *rows], request)
    else:
        for piece in request.pieces(itertools.chain(body, rows), Row.length):
            yield examples_in(piece, like(first, request))


def _labelled(
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    lines: Sequence[int],
    source: str,
    request: Request,
) -> Examples:
    """A labelling tool's CSV may hold spans, or rows that were turned down."""
    records = Records(source, dict(zip(names, map(list, columns), strict=True)), lines)
    unwrapped, request, notes = exports.unwrapped(records, request)
    with_spans = annotations.in_cells(unwrapped)
    examples = annotations.read(with_spans, request) if with_spans else None
    if examples is None and unwrapped is records:  # its names may repeat
        return from_columns(names, columns, lines, source, request)
    if examples is None:
        names, columns = list(unwrapped.columns), list(unwrapped.columns.values())
        examples = from_columns(names, columns, unwrapped.lines, source, request)
    examples.notes += notes
    return examples


def like(first: Examples, request: Request) -> Request:
    """For a file's later rows: the columns that were chosen for its first."""
    return request._replace(trained_on=first.columns, tagged=first.tagged)


def _as_columns(
    body: list[Row], names: list[str] | None, width: int, source: str
) -> list[list[str]]:
    """Spreadsheets leave unnamed, empty columns at the right; a row may lack those or add more."""
    needed = width
    while names and not names[needed - 1].strip():
        needed -= 1
    for row in body:
        if len(row.cells) == width:
            continue
        if row.filled and (len(row.cells) < needed or any(map(str.strip, row.cells[width:]))):
            raise InputError(
                f"{source}, line {row.line}: a ragged row with {counted(len(row.cells), 'field')}, "
                f"where the table has {width}. A text that holds the separator needs quotes around "
                "it, and a title needs a header below it."
            )
        row.cells.extend([""] * (width - len(row.cells)))
    return [[row.cells[i] for row in body] for i in range(width)]


def from_columns(
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    lines: Sequence[int],
    source: str,
    request: Request,
) -> Examples:
    """The examples in any table. `names` is empty where there is no header."""
    if not lines:
        raise InputError(f"{source} has a header but no rows")
    choice = Choice(names, len(columns), source, request)
    marked = label_columns(choice, columns)
    requests = one_text_each(request)
    if marked:  # the first stands for them all while the texts are found
        first = names[marked[0]] if names else str(marked[0] + 1)
        requests = [
            each._replace(how=dataclasses.replace(each.how, label_column=first))
            for each in requests
        ]
    elif len(requests) == 1 and request.tagged is not False:
        choice = choice._replace(request=requests[0])
        examples = a_word_a_row(choice, columns, lines)
        if not examples and request.labelled:
            examples = a_sentence_a_row(choice, columns, lines)
        if examples:
            return examples

    if len(requests) > 1 and request.how.text_column is None:
        _check_trained_on(choice)
    chosen = [text_and_label(choice._replace(request=each), columns) for each in requests]
    text_at = list(dict.fromkeys(text for text, _ in chosen))
    label_at = chosen[0][1]
    titles = choice.titles
    text_titles = [titles[i] for i in text_at]
    note = f"{source}: texts in column {' and '.join(map(repr, text_titles))}"
    if marked:
        note += f", a label in each of {shown(titles[i] for i in marked)}"
    elif label_at is not None:
        note += f", labels in column {titles[label_at]!r}"
    examples = Examples(
        source,
        texts=list(map("\n".join, zip(*(columns[i] for i in text_at), strict=True))),
        labels=[""] * len(lines) if label_at is None else list(columns[label_at]),
        lines=lines,
        notes=[f"{note}{'' if names else ' (no header)'}."],
        columns=Columns(
            text=text_titles[0] if len(text_at) == 1 else text_titles,
            label=titles[text_at[0] if label_at is None else label_at],
            unnamed=0 if names else len(columns),
        ),
        table=None if request.labelled else Table(names or titles, columns, bool(names)),
    )
    if marked:
        _label_by_columns(examples, {titles[i]: columns[i] for i in marked}, request)
    return examples


def _label_by_columns(
    examples: Examples, columns: dict[str, Sequence[str]], request: Request
) -> None:
    assert examples.columns is not None
    examples.labels = label_sets.from_columns(columns, examples)
    used = {name for labels in examples.labels for name in labels}
    if (unused := [name for name in columns if name not in used]) and not request.trained_on:
        examples.notes.append(f"No row has the label {shown(unused)}, so it is left out.")
    names = tuple(name for name in columns if name in used)
    examples.columns = examples.columns._replace(label=names or tuple(columns))


def _check_trained_on(choice: Choice) -> None:
    """A model that learned from several columns of text would answer differently from fewer."""
    before = choice.request.trained_on
    assert before is not None
    if not choice.names and before.unnamed == choice.width:
        return
    if missing := [name for name in before.text if not called(choice.names, name)]:
        raise InputError(
            f"{choice.source} lacks the column {shown(missing)}, and the model was trained on the "
            f"texts of {shown(before.text)}. Name the columns to use with --text-column."
        )
