"""`predict --out` copies each cell as it was, or says what changed."""

import csv
import datetime
import decimal
import gzip
import json
import math
import re
import zipfile
import zoneinfo

import openpyxl
import polars
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from rnn_torch import InputError, files
from rnn_torch.data import examples, reader, workbook, writing
from tests.samples import request

FORMATS = [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]
ODD_TEXTS = ["007", "1e3", "NA", "=1+1", "-5", "  B2", '"', '""', "_x000D_", "_x005F_", "<r>x</r>"]
texts = st.text(st.sampled_from('ab 1",;\t\n\r=@좋😀\x85\x01'), max_size=8) | st.sampled_from(
    ODD_TEXTS
)
integers = st.integers(-(2**63), 2**63 - 1) | st.integers(-9, 9)
floats = st.floats() | st.just(0.1 + 0.2)
decimals = st.decimals(-(10**20), 10**20, places=2)
sheet_days = st.dates(datetime.date(1901, 1, 1))
# The kinds of column that each format can hold.
COLUMNS = {
    ".csv": [texts],
    ".tsv": [texts],
    ".jsonl": [
        texts,
        integers,
        decimals,
        integers | floats,
        texts | st.integers() | decimals | st.booleans() | st.lists(st.integers(), max_size=2),
    ],
    ".parquet": [
        texts,
        integers,
        floats,
        decimals,
        st.dates(),
        st.datetimes(),
        st.datetimes(
            datetime.datetime(1990, 1, 1), timezones=st.just(zoneinfo.ZoneInfo("Asia/Tokyo"))
        ),
        st.binary(max_size=3),
    ],
    ".xlsx": [
        texts,
        sheet_days,
        texts | st.integers(-(10**14), 10**14) | st.booleans() | sheet_days,
    ],
}


@st.composite
def tables(draw, suffix):
    rows = draw(st.integers(1, 6))
    table = {"text": [f"a fine film {i}" for i in range(rows)]}
    for name in "first", "second":
        cells = draw(st.sampled_from(COLUMNS[suffix])) | st.none()
        table[name] = draw(st.lists(cells, min_size=rows, max_size=rows))
    return table


def save(table, path):
    rows = [list(table), *zip(*table.values(), strict=True)]
    if path.suffix == ".parquet":
        polars.DataFrame(table).write_parquet(path)
    elif path.suffix == ".jsonl":
        as_json = lambda v: str(v) if isinstance(v, decimal.Decimal) else json.dumps(v)  # noqa: E731
        lines = [
            ", ".join(f'"{k}": {as_json(v)}' for k, v in zip(table, row, strict=True))
            for row in rows[1:]
        ]
        path.write_text("".join(f"{{{line}}}\n" for line in lines))
    elif path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            sheet = book.add_worksheet()
            for i, row in enumerate(rows):
                for j, value in enumerate(row):
                    if value == "<r>x</r>":
                        sheet.write_rich_string(i, j, "<", "r", ">x</r>")
                    else:
                        (sheet.write_string if isinstance(value, str) else sheet.write)(i, j, value)
    else:
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(rows)
    return path


def load(path):
    """By other code than ours."""
    if path.suffix == ".parquet":
        return polars.read_parquet(path).to_dict(as_series=False)
    if path.suffix == ".jsonl":
        lines = path.read_text("utf-8").split("\n")[:-1]
        records = [json.loads(line, parse_float=decimal.Decimal) for line in lines]
        return {name: [record[name] for record in records] for name in records[0]}
    if path.suffix == ".xlsx":
        rows = openpyxl.load_workbook(path).active.values
        names, *rows = ([unescape(v) if isinstance(v, str) else v for v in row] for row in rows)
    else:
        with open(path, newline="", encoding="utf-8-sig") as file:
            names, *rows = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def copy(source, out, **how):
    """The notes of reading, and of writing."""
    pieces = list(reader.pieces(str(source), request(labelled=False)))
    notes = {note for piece in pieces for note in piece.notes if "texts in column" not in note}
    return notes, writing.write([piece.table for piece in pieces], str(out), **how)


def is_same(before, after):
    if before is None or before == "":
        return after in (None, "")
    if isinstance(after, str) and not isinstance(before, str):
        return after == (json.dumps(before) if isinstance(before, list) else str(before))
    if isinstance(before, float | decimal.Decimal) and after is not None:
        both_nan = math.isnan(before) and math.isnan(after)
        return both_nan or decimal.Decimal(str(before)) == decimal.Decimal(str(after))
    if type(before) is datetime.date and type(after) is datetime.datetime:
        return after == datetime.datetime.combine(before, datetime.time())
    return before == after and isinstance(before, bool) == isinstance(after, bool)


def allowed_change(before, after):
    """The words of the note that must go with it."""
    if isinstance(before, bytes):
        return "base64"
    if isinstance(before, float) and math.isnan(before) and after is None:
        return "NaN"
    if isinstance(after, str) and after.startswith("'") and is_same(before, after[1:]):
        return "apostrophe"
    assert after == re.sub("\r\n?", "\n", before)
    return "line breaks"


@pytest.mark.grid(8)
@pytest.mark.parametrize("out", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
@settings(max_examples=25)
@given(data=st.data(), piece_rows=st.sampled_from([1, 2, 3, 100]))
def test_each_cell_comes_out_as_it_went_in_or_a_note_says_what_changed(
    tmp_path, monkeypatch, source, out, data, piece_rows
):
    monkeypatch.setattr(reader, "MOST_ROWS", piece_rows)
    table = data.draw(tables(source))
    of_reading, notes = copy(save(table, tmp_path / f"in{source}"), tmp_path / f"out{out}")
    found = load(tmp_path / f"out{out}")
    assert list(found) == list(table) and not of_reading
    for name, column in table.items():
        for before, after in zip(column, found[name], strict=True):
            if not is_same(before, after):
                words = allowed_change(before, after)
                assert any(words in note and repr(name) in note for note in notes), (before, after)


def test_programs_can_turn_the_apostrophe_off(cli, saved, tmp_path):
    save({"text": ["@bo so good"], "sum": ["=1+1"]}, tmp_path / "in.csv")
    command = "predict", saved["elman"], "--file", "in.csv", "--out", "out.csv"
    assert "--no-apostrophe" in cli(*command).err and load(tmp_path / "out.csv")["sum"] == ["'=1+1"]
    assert "apostrophe" not in cli(*command, "--no-apostrophe").err
    assert load(tmp_path / "out.csv")["sum"] == ["=1+1"]


STRAY = ['"Great he said', "so dull and flat", "an awful cast", 'the screen is 15"', "a fine story"]


@pytest.mark.parametrize("rows_before", [0, 1, 500])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("stray", [STRAY, STRAY[::3]])
def test_two_stray_quotes_swallow_no_row(tmp_path, monkeypatch, rows_before, ending, stray):
    monkeypatch.setattr(examples, "EVIDENCE", examples.PieceSize(100, 10**6))
    written = ["a superb film"] * rows_before + stray + ["the last film"]
    lines = ["id\ttext", *(f"A{i}\t{text}" for i, text in enumerate(written)), ""]
    (tmp_path / "in.tsv").write_text(ending.join(lines), newline="")
    (note,), _ = copy(tmp_path / "in.tsv", tmp_path / "out.jsonl")
    assert load(tmp_path / "out.jsonl")["text"] == written and "quotes are read as text" in note
    (tmp_path / "in.csv").write_text(ending.join(lines).replace("\t", ","), newline="")
    with pytest.raises(InputError, match=f"lines {rows_before + 2} to .*look like rows"):
        copy(tmp_path / "in.csv", tmp_path / "out.jsonl")


def test_a_text_of_several_lines_with_commas_is_one_row_and_a_single_column_gets_a_note(tmp_path):
    (tmp_path / "in.csv").write_text('id,text\n1,"Hello Bo\nthanks, Al"\n2,so dull\n')
    assert copy(tmp_path / "in.csv", tmp_path / "out.jsonl") == (set(), [])
    assert load(tmp_path / "out.jsonl")["text"] == ["Hello Bo\nthanks, Al", "so dull"]
    (tmp_path / "in.csv").write_text("\n".join(["text", *STRAY]))
    (note,), _ = copy(tmp_path / "in.csv", tmp_path / "out.jsonl")
    assert "lines 2 to 5 are one text" in note


def test_spaces_stay_though_a_quoted_text_has_a_comma_before_a_quote(tmp_path):
    (tmp_path / "in.csv").write_text('id,code,text\n1,A1,"He said, ""fine"""\n2,  B2,so dull\n')
    copy(tmp_path / "in.csv", tmp_path / "out.csv")
    assert load(tmp_path / "out.csv")["code"] == ["A1", "  B2"]


def test_json_keeps_its_digits_and_its_names(tmp_path):
    line = '{"text": "so dull", "p": 1.10, "n": {"a": [12345678901234567.89, 1e5]}, "": 3}\n'
    (tmp_path / "in.jsonl").write_text(line)
    copy(tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == line
    assert "now '_4'" in copy(tmp_path / "in.jsonl", tmp_path / "out.parquet")[1][0]


def test_nanoseconds_and_float32_keep_their_digits(tmp_path):
    moment = polars.Series([1_600_000_000_123_456_789]).cast(polars.Datetime("ns"))
    short = polars.Series([0.1], dtype=polars.Float32)
    copy(
        save({"text": ["so dull"], "at": moment, "x": short}, tmp_path / "in.parquet"),
        tmp_path / "out.csv",
    )
    assert load(tmp_path / "out.csv")["at"] == ["2020-09-13 12:26:40.123456789"]
    assert load(tmp_path / "out.csv")["x"] == ["0.1"]


def sheet_of(path, *rows, formats=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    for place, form in formats:
        book.active[place].number_format = form
    book.save(path)
    return path


def test_a_formula_with_no_value_is_never_blank_and_codes_keep_their_zeros(tmp_path):
    rows = (
        ["text", "total", "zip", "code"],
        ["so dull", "=1*2", 2134, -7],
        ["so good", None, 1, 1234],
    )
    formats = (
        ("C2", "00000-0000"),
        ("C3", r'"US "00\-0'),
        ("D2", "000"),
        ("D3", "000"),
        ("B3", "0.0"),
    )
    (note,), _ = copy(
        sheet_of(tmp_path / "in.xlsx", *rows, formats=formats), tmp_path / "out.jsonl"
    )
    found = load(tmp_path / "out.jsonl")
    assert "1 formula with no stored value" in note and found["total"] == ["=1*2", None]
    assert (found["zip"], found["code"]) == (["00000-2134", "US 00-1"], ["-007", 1234])
    sheet_of(tmp_path / "in.xlsx", ["text", "label"], ["so dull", "a"], ["so good", "=B2"])
    with pytest.raises(InputError, match="row 3: a formula with no stored value"):
        reader.read(tmp_path / "in.xlsx", request())


def test_a_cell_beside_a_late_row_is_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "FIRST_ROWS", 3)
    sheet_of(tmp_path / "in.xlsx", ["id", "text"], *[[1, "so dull"]] * 5, D6="see this")
    copy(tmp_path / "in.xlsx", tmp_path / "out.jsonl")
    assert load(tmp_path / "out.jsonl")["_4"] == [None] * 4 + ["see this"]


def test_far_off_cells(tmp_path):
    rows = ["text", "label"], ["so dull", "a"], ["so good", "b"]
    for far in {"XFD3": "x"}, {"A900000": "the end", "B900000": "a"}:
        path = sheet_of(tmp_path / "in.xlsx", *rows, **far)
        assert reader.read(path, request()).texts[:2] == ["so dull", "so good"]
    with pytest.raises(InputError, match="row 30,000 and to column XFD"):
        reader.read(sheet_of(tmp_path / "in.xlsx", *rows, XFD3="x", A30000="y"), request())


def test_a_workbook_whose_packed_sheet_is_damaged(tmp_path):
    path = sheet_of(tmp_path / "in.xlsx", ["text", "label"], ["so dull", "a"])
    member = zipfile.ZipFile(path).getinfo("xl/worksheets/sheet1.xml")
    content = bytearray(path.read_bytes())
    content[member.header_offset + 30 + len(member.filename)] = 0xFF
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged workbook"):
        reader.read(path, request())


@pytest.mark.parametrize("line", ["{}", "1,{}", '{{"text": "{}"}}', "__label__a {}"])
def test_a_small_gzip_file_of_long_texts_comes_in_small_pieces(tmp_path, monkeypatch, line):
    monkeypatch.setattr(reader, "PIECE_BYTES", 10_000)
    monkeypatch.setattr(examples, "EVIDENCE", examples.PieceSize(100, 10**6))
    written = ["so dull"] * 200 + ["so dull " * 500 + "end"] * 200
    path = tmp_path / ("in.csv.gz" if line.startswith("1") else "in.gz")
    path.write_bytes(gzip.compress("\n".join(map(line.format, written)).encode()))
    pieces = [
        piece.texts for piece in reader.pieces(str(path), request(labelled=False, header=False))
    ]
    assert [text for piece in pieces for text in piece] == written
    assert max(len("".join(piece)) for piece in pieces) < 15_000


def test_a_gzip_file_past_the_limit_is_refused_before_any_row_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 4 << 20)
    (tmp_path / "in.gz").write_bytes(gzip.compress(b"so dull\n" * 100_000) * 10)
    with pytest.raises(InputError, match=r"over the limit .* unzipped"):
        next(reader.pieces(str(tmp_path / "in.gz"), request(labelled=False)))


@pytest.mark.parametrize("number", [0.0, -0.0, 1e-4, 9e-5, 0.1 + 0.2, -2.5, 1e15, 1e16, math.nan])
def test_a_column_of_floats_is_spelt_as_in_python(number, tmp_path):
    table = examples.Table(["a", "b"], [["x", "y"], polars.Series([number, None])])
    writing.write([table], str(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text() == f"a,b\nx,{number}\ny,\n"
