"""Workbooks, several files and columns, and `predict --out`."""

import csv
import datetime
import json

import openpyxl
import polars
import pytest

import rnn_torch
from rnn_torch.data import reader, workbook_writing
from tests import samples

HERS = [
    ["id", "label", "text", "predicted"],
    ["007", "mine", "a superb film", "=1+1"],
    ["", "", "", ""],
    ["1e3", "NA", ' so "dull", and\nflat', "-5"],
    ["0012", "좋다", "@zzz qqq!", "<r><t>x</t></r>"],
]
ANSWERS = ["elman_predicted", "elman_probability", "elman_note"]


def write_csv(path, rows, **how):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **how).writerows(rows)
    return path


def write_xlsx(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rows_of(path):
    if path.suffix == ".xlsx":
        sheet = openpyxl.load_workbook(path).active
        assert all(cell.data_type != "f" for row in sheet for cell in row)
        return [["" if value is None else value for value in row] for row in sheet.values]
    if path.suffix in (".csv", ".tsv"):
        with open(path, newline="", encoding="utf-8-sig") as file:
            return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))
    frame = polars.read_parquet(path) if path.suffix == ".parquet" else polars.read_ndjson(path)
    return [frame.columns, *map(list, frame.rows())]


@pytest.fixture
def predict(cli, saved):
    return lambda *arguments: cli("predict", saved["elman"], *arguments)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"])
def test_her_table_comes_back_as_it_was_with_the_answers(predict, tmp_path, suffix):
    done = predict("--file", write_csv(tmp_path / "in.csv", HERS), "--out", f"out{suffix}")
    head, *rows = rows_of(tmp_path / f"out{suffix}")
    expected = [list(row) for row in HERS[1:]]
    if suffix in (".csv", ".tsv"):
        expected[0][3], expected[3][2] = "'=1+1", "'@zzz qqq!"
        assert "2 cells got a leading apostrophe" in done.err
    assert head == HERS[0] + ANSWERS and [row[:4] for row in rows] == expected
    assert [row[4] or "" for row in rows] == ["positive", "", "negative", ""] and float(
        rows[0][5]
    ) > 0.5
    assert [row[6] for row in rows] == ["", "no known word", "", "no known word"]


def test_a_workbook_keeps_its_title_types_and_blank_rows(predict, tmp_path):
    day = datetime.datetime(2026, 3, 1)
    rows = [[], ["Spring"], ["code", "n", "day", "text"], ["007", 3, day, "so good"], []]
    rows.append(["x", 2.5, None, "so bad"])
    path = write_xlsx(tmp_path / "in.xlsx", Notes=[["nothing"]], Reviews=rows)
    assert predict("--file", path, "--sheet", "reviews", "--out", "out.xlsx").code == 0
    found = [row[:5] for row in rows_of(tmp_path / "out.xlsx")]
    assert found[1:4] == [["Spring", *[""] * 4], [*rows[2], "predicted"], [*rows[3], "positive"]]
    assert found[4][:4] == [""] * 4 and found[5] == ["x", 2.5, "", "so bad", "negative"]
    assert polars.read_excel(tmp_path / "out.xlsx", has_header=False).row(2)[0] == "007"
    assert "'Notes', 'Reviews'" in predict("--file", path, "--sheet", "other").code


def test_typed_tables_keep_their_types_and_fields(predict, tmp_path):
    frame = polars.DataFrame({"text": ["good", None], "n": [1, None], "tags": [["a", "b"], []]})
    frame = frame.cast({"n": polars.Int8})
    frame.write_parquet(tmp_path / "in.parquet")
    predict("--file", "in.parquet", "--out", "out.parquet")
    found = polars.read_parquet(tmp_path / "out.parquet").select(frame.columns)
    assert found.equals(frame) and found.schema == frame.schema

    records = [{"text": "good", "more": {"a": [1]}}, {"text": "bad", "id": "007"}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    predict("--file", "in.jsonl", "--out", "out.jsonl")
    for line, record in zip(
        (tmp_path / "out.jsonl").read_text().splitlines(), records, strict=True
    ):
        assert list(json.loads(line).items())[:-3] == list(record.items())


def test_semicolons_and_a_byte_order_mark_stay(predict, tmp_path):
    (tmp_path / "in.csv").write_text("id;text\n1;so good\n", "utf-8-sig")
    predict("--file", "in.csv", "--out", "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").startswith("\ufeffid;text;predicted;")


@pytest.mark.parametrize(
    "name", ["in.csv", "in.tsv", "in.jsonl", "in.parquet", "in.txt", "in.xlsx"]
)
def test_a_file_in_pieces_gives_what_it_gives_whole(predict, tmp_path, monkeypatch, name):
    texts = [text + '\n"x"' * (i % 7 == 0) for i, (_, text) in enumerate(samples.reviews(500))]
    frame, path = polars.DataFrame({"n": range(500), "text": texts}), tmp_path / name
    {
        ".csv": frame.write_csv,
        ".tsv": lambda path: frame.write_csv(path, separator="\t"),
        ".jsonl": frame.write_ndjson,
        ".parquet": frame.write_parquet,
        ".xlsx": frame.write_excel,
        ".txt": lambda path: path.write_text("\n".join(texts)),
    }[path.suffix](path)
    predict("--file", name, "--out", "whole.parquet")
    monkeypatch.setattr(reader, "PIECE_BYTES", 100)
    monkeypatch.setattr(reader, "MOST_ROWS", 64)
    pieces = list(reader.pieces(str(path), samples.request(labelled=False)))
    assert max(map(len, pieces)) <= 64 and pieces[-1].share_read == 1
    predict("--file", name, "--out", "pieces.parquet")
    assert rows_of(tmp_path / "pieces.parquet") == rows_of(tmp_path / "whole.parquet")


def test_it_is_written_whole_or_not_at_all_and_never_over_an_input(
    predict, saved, tmp_path, monkeypatch
):
    path = write_csv(
        tmp_path / "in.csv", [["id", "text"], *[["1", "so good"]] * 99, ["a", "b", "c"]]
    )
    (tmp_path / "out.csv").write_text("earlier")
    (tmp_path / "link.csv").symlink_to(path)
    monkeypatch.setattr(reader, "PIECE_BYTES", 100)
    monkeypatch.setattr(reader, "MOST_ROWS", 20)
    assert "line 101: a ragged row" in predict("--file", path, "--out", "out.csv").code
    for out in path, "link.csv", saved["elman"]:
        assert "would overwrite" in predict("--file", path, "--out", out).code
    assert "must end in" in predict("--file", path, "--out", "out.doc").code
    assert "needs --file" in predict("good", "--out", "out.csv").code
    monkeypatch.setattr(workbook_writing, "MAX_ROWS", 5)
    write_csv(path, [["id", "text"], *[["1", "so good"]] * 99])
    assert "too large for a sheet" in predict("--file", path, "--out", "out.xlsx").code
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(p.name for p in tmp_path.iterdir()) == ["in.csv", "link.csv", "out.csv"]


def test_top_labels_a_threshold_and_every_probability(predict, saved, tmp_path):
    texts = ["superb and good", "the film", "zzz ?!"]
    model = rnn_torch.load(saved["elman"])
    assert [result.known for result in model.predict(texts)] == [True, True, False]
    assert [[r.label for r in top] for top in model.top(texts[0], 5)] == [["positive", "negative"]]

    flags = "--top", 2, "--threshold", 0.9, "--probabilities"
    sure, unsure, unknown = map(json.loads, predict(*texts, *flags, "--json").out.splitlines())
    assert [each["label"] for each in sure["top"]] == ["positive", None] and "note" not in sure
    assert sure["probabilities"]["positive"] == sure["probability"] > 0.9
    assert (unsure["label"], unsure["note"]) == (None, "under the threshold")
    assert predict(texts[2]).out.endswith("\tno known word\n") and unknown["label"] is None

    write_csv(tmp_path / "in.csv", [["text"], *zip(texts, strict=True)])
    predict("--file", "in.csv", *flags, "--out", "out.csv")
    head, *rows = rows_of(tmp_path / "out.csv")
    assert head[3:] == ["predicted_2", "probability_2", "p(negative)", "p(positive)", "note"]
    assert [row[1] for row in rows] == ["positive", "", ""]


def test_a_taggers_entities_are_one_more_column(cli, saved, tmp_path):
    write_csv(tmp_path / "in.csv", [["text"], ["Anna lives in Oslo"]])
    cli("predict", saved["window"], "--file", "in.csv", "--out", "out.csv")
    assert [e["text"] for e in json.loads(rows_of(tmp_path / "out.csv")[1][1])] == ["Anna", "Oslo"]


def test_training_on_several_files_and_two_text_columns(cli, tmp_path):
    """The subject alone tells the label in one month, and the body in the other."""
    head, rows = ["subject", "body", "label"], samples.reviews()
    write_xlsx(tmp_path / "may.xlsx", Sheet=[head, *([t, "see above", y] for y, t in rows[:100])])
    june = [[y, t, "my review"] for y, t in rows[100:]]
    write_csv(tmp_path / "june.csv", [head[::-1], *june, ["positiv", "so good", "my review"]])
    done = cli("train", "may.xlsx", "june.csv", "--text-column", "subject", "--text-column", "body")
    assert "201 rows" in done.err and "june.csv, row 102: the only row of class" in done.err
    assert "Validation leaves out 'positiv'" in done.err and "precision" in done.out
    for name in "may.xlsx", "june.csv":  # the model remembers both columns
        assert json.loads(cli("eval", "model.safetensors", name, "--json").out)["accuracy"] > 0.95
    write_csv(tmp_path / "july.csv", [["subject", "text", "label"], ["so good", "x y", "positive"]])
    for command in ["eval", "model.safetensors"], ["predict", "model.safetensors", "--file"]:
        assert "lacks the column 'body'" in cli(*command, "july.csv").code
        assert cli(*command, "july.csv", "--text-column", "subject").code == 0
    assert "given twice" in cli("train", "june.csv", "./june.csv").code


def test_a_column_with_many_an_o_is_no_column_of_tags(predict, tmp_path):
    rows = [["text", "group"], *([f"name{i}", "OAB"[i % 3]] for i in range(60))]
    for path in (
        write_csv(tmp_path / "in.csv", rows),
        write_csv(tmp_path / "in.tsv", rows[1:], delimiter="\t"),
    ):
        predict("--file", path, "--text-column", 1, "--out", "out.csv")
        assert [row[:2] for row in rows_of(tmp_path / "out.csv")][-60:] == rows[1:]
        assert rnn_torch.train(path, text_column=1, label_column=2).labels == ["A", "B", "O"]


def test_other_fields_do_not_take_the_place_of_the_trained_on_ones(cli, tmp_path):
    more = {"tokens": ["dull"], "picture": b"\xff\xd8"}
    frame = polars.DataFrame(
        [
            {"text": t, "intent": y} | more | {"entities": [{"start": 0, "end": 1, "label": "X"}]}
            for y, t in samples.reviews()
        ]
    )
    frame.write_parquet(tmp_path / "a.parquet")
    assert cli("train", "a.parquet", "--label-column", "intent").code == 0
    assert json.loads(cli("eval", "model.safetensors", "a.parquet", "--json").out)["accuracy"] == 1
    cli("predict", "model.safetensors", "--file", "a.parquet", "--out", "b.parquet")
    assert polars.read_parquet(tmp_path / "b.parquet")["predicted"].equals(frame["intent"])


def test_odd_values_among_numbers_are_not_lost(predict, tmp_path):
    values = [
        1,
        "n/a",
        2.5,
        "None",
        True,
        "#NAME?",
        datetime.time(9, 30),
        datetime.timedelta(hours=30),
    ]
    write_xlsx(tmp_path / "in.xlsx", Sheet=[["n", "text"], *([n, "so good"] for n in values)])
    predict("--file", "in.xlsx", "--out", "out.xlsx")
    assert [row[0] for row in rows_of(tmp_path / "out.xlsx")[1:]] == values

    lines = [f'{{"text": "good", "n": {n}}}\n' for n in (2**60 + 1, 0.5, "NaN")]
    (tmp_path / "in.jsonl").write_text("".join(lines))
    for name in "out.parquet", "out.jsonl":
        predict("--file", "in.jsonl", "--out", name)
    assert rows_of(tmp_path / "out.parquet")[1][1] == str(2**60 + 1)
    assert '"n": null' in (tmp_path / "out.jsonl").read_text()


def test_years_in_a_header_and_amounts_below_stay_as_they_are(predict, tmp_path):
    rows = [
        ["id", "text", "2023", "2024"],
        ["1", "so good", "-1.234,50", "5"],
        ["2", "bad", "-5%", "6"],
    ]
    predict("--file", write_csv(tmp_path / "in.csv", rows), "--out", "out.csv")
    found = rows_of(tmp_path / "out.csv")
    assert [row[:4] for row in found] == rows and found[0][4] == "predicted"
    assert "one --file" in predict("--file", "in.csv", "--file", "out.csv").code


def test_a_number_that_shows_as_007_comes_back_so(predict, tmp_path):
    book = openpyxl.load_workbook(
        write_xlsx(tmp_path / "in.xlsx", S=[["id", "text"], [7, "so good"]])
    )
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "in.xlsx")
    predict("--file", "in.xlsx", "--out", "out.csv")
    assert rows_of(tmp_path / "out.csv")[1][0] == "007"


def test_each_pass_over_a_workbook_names_its_model_and_keeps_the_sheets_name(cli, saved, tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Q3 feedback"
    for row in ["text", "note"], ["a superb film", "seen"]:
        book.active.append(row)
    book.save(tmp_path / "0.xlsx")
    for n, kind in enumerate(["elman", "softmax", "softmax"]):
        assert (
            cli("predict", saved[kind], "--file", f"{n}.xlsx", "--out", f"{n + 1}.xlsx").code == 0
        )
    sheet = openpyxl.load_workbook(tmp_path / "3.xlsx").active
    later = [
        f"{model}_{name}"
        for model in ("softmax", "softmax_2")
        for name in ("predicted", "probability", "note")
    ]
    assert next(sheet.values) == ("text", "note", "predicted", "probability", "elman_note", *later)
    assert sheet.title == "Q3 feedback"
