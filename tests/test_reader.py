"""Files as people really save them, each with the exact rows expected."""

import csv
import gzip
import io
import json

import pandas
import polars
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rnn_torch import InputError, files
from rnn_torch.data.labels import class_numbers, find_classes
from rnn_torch.data.reader import read
from tests.samples import request

ROWS = [("pos", "a fine film"), ("neg", "so dull"), ("pos", "great cast"), ("neg", "no plot")]
BODY = "pos,a fine film\nneg,so dull\npos,great cast\nneg,no plot\n"
CSV = "label,text\n" + BODY


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def rows(source, **how):
    examples = read(source, request(**how))
    return list(zip(examples.labels, examples.texts, strict=True))


def lines(template):
    return "".join(template.format(label=a, text=b, i=i) + "\n" for i, (a, b) in enumerate(ROWS))


SAME = {
    "commas": CSV,
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "bom": "\ufeff" + CSV,
    "gzip": gzip.compress(CSV.encode()),
    "no last newline": CSV.strip(),
    "blank rows": "\n" + CSV.replace("\n", "\n\n,\n  \n"),
    "title": "My reviews\n\n" + CSV,
    "title with a comma": "Reviews, spring\n" + CSV,
    "padded title": "My reviews,\n,\n" + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "no header": BODY,
    "pipes": "text|label\n" + lines("{text}|{label}"),
    "no header, comma and space": lines("{label}, {text}"),
    "doccano": lines('{{"id": {i}, "text": "{text}", "label": ["{label}"], "Comments": []}}'),
    "fasttext, label glued on": lines("{text}__label__{label}"),
    "no header, label last": lines("{text}\t{label}"),
    "no header, an id": lines("{i},{text},{label}"),
    "header case and spaces": " Label , TEXT \n" + BODY,
    "label last": "Review,Sentiment\n" + lines("{text},{label}"),
    "compound names": "tweet_id,airline_sentiment,review_text\n" + lines("{i},{label},{text}"),
    "names with spaces": "Star Rating,Review Text,Sentiment Label\n" + lines("{i},{text},{label}"),
    "nsmc": "id\tdocument\tlabel\n" + lines("{i}\t{text}\t{label}"),
    "pandas index": ",label,text\n" + lines("{i},{label},{text}"),
    "empty columns": CSV.replace("\n", ",,\n"),
    "comma and space": "label, text\n" + lines('{label}, "{text}"'),
    "all quoted": '"label","text"\n' + lines('"{label}","{text}"'),
    "header repeated": CSV.replace("pos,great", "label,text\npos,great"),
    "jsonl": lines('{{"id": {i}, "text": "{text}", "label": "{label}"}}'),
    "json array": json.dumps([{"label": a, "text": b} for a, b in ROWS], indent=1),
    "fasttext": lines("__label__{label} {text}"),
    "fasttext, label last": lines("{text}\t__label__{label}"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_forms_of_one_table(file, content):
    assert rows(file(content)) == ROWS


def test_parquet_frames_and_folders(tmp_path):
    columns = {"text": [text for _, text in ROWS], "label": [label for label, _ in ROWS]}
    polars.DataFrame(columns).write_parquet(tmp_path / "data")
    for source in (
        tmp_path / "data",
        polars.DataFrame(columns),
        pandas.DataFrame(columns),
        iter(ROWS),
    ):
        assert rows(source) == ROWS
    for i, (label, text) in enumerate(
        [*ROWS, ("pos", "litter"), (".git", "litter"), ("unsup", "x")]
    ):
        (tmp_path / "classes" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "classes" / label / (".DS_Store" if i == 4 else f"{i}.txt")).write_text(text)
    assert sorted(rows(tmp_path / "classes")) == sorted(ROWS)


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('label,text\n1,"a, ""b""\nc"\n0,d\n', ['a, "b"\nc', "d"]),
        (
            'label\ttext\n1\t"Jaws" is fine\n0\t"so dull\n1\tend"\n',
            ['"Jaws" is fine', '"so dull', 'end"'],
        ),
        ('label\ttext\n1\t"open\n0\tplain\n1\tclose"\n0\tx\n', ['"open', "plain", 'close"', "x"]),
        ('label\ttext\n1\t"a ""b""\nc\td"\n0\te\n', ['a "b"\nc\td', "e"]),
        ("label\ttext\n1\ta\x85b\n0\tc\u2028d\x0ce\rf\n", ["a\x85b", "c\u2028d\x0ce\rf"]),
        ("label,text\n1,NA\n0,null\n1,007\n0,\n", ["NA", "null", "007", ""]),
        ("label;text\n1;a, b\n0;c, d\n", ["a, b", "c, d"]),
        ("1\ta, b\n0\tc, d\n", ["a, b", "c, d"]),
        ("review,a b\nspam,c d\nreview,e f\nspam,g h\n", ["a b", "c d", "e f", "g h"]),
        (
            '"a, b\t", 1\n"c, d\t", 0\n"e, f\t", 1\n"g, h\t", 0\n',
            ["a, b\t", "c, d\t", "e, f\t", "g, h\t"],
        ),
        (
            "ship,a b\nrating,c d\nrating,nice review\nship,e f\n",
            ["a b", "c d", "nice review", "e f"],
        ),
        ("rating,nice review\nship,a b\nrating,c d\n", ["nice review", "a b", "c d"]),
        (
            "Smith,en\nJones,en\nMüller,de\nBauer,de\nLee,en\nRoy,en\n",
            ["Smith", "Jones", "Müller", "Bauer", "Lee", "Roy"],
        ),
        ("mood,words\n1,a b\n0,c d\n", ["a b", "c d"]),
        (
            "O\tthe cat sat\nB-x\ton the mat\nO\tall day long\n",
            ["the cat sat", "on the mat", "all day long"],
        ),
        ('label,text\n1,"' + "x " * 500_000 + '"\n0,y\n', ["x " * 500_000, "y"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_texts_stay_as_typed(file, content, texts):
    limit = csv.field_size_limit()
    assert [text for _, text in rows(file(content))] == texts
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("labels", "classes", "numbers"),
    [
        (["Positive", " positive ", "Positive", "neg"], ["neg", "Positive"], [1, 1, 1, 0]),
        (["1", "1.0", 1, "10", 2.0], ["1", "2", "10"], [0, 0, 0, 2, 1]),
        (["NA", "EU"], ["EU", "NA"], [1, 0]),
        (["not bad", "Not bad", "Not Bad.", "NOT BAD", "x"], ["not bad", "x"], [0, 0, 0, 0, 1]),
        (["01", "001", "1", "2E1", "20"], ["001", "01", "1", "20", "2E1"], [1, 0, 2, 4, 3]),
        (["1.1", "1.10", "1,000", "1"], ["1", "1,000", "1.1", "1.10"], [2, 3, 1, 0]),
        (["mW", "MW"], ["MW", "mW"], [1, 0]),
    ],
)
def test_spellings_of_a_label(labels, classes, numbers):
    examples = read([(label, "text") for label in labels], request())
    assert find_classes(examples)[0] == classes
    assert class_numbers(examples, classes).tolist() == numbers


def test_the_choice_of_columns_and_unlabelled_rows_are_reported(file):
    examples = read(file("id,review,class\n1,a,0\n2,b, \n3,c,NA\n4,d,1\n"), request())
    assert examples.texts == ["a", "d"]
    assert "texts in column 'review', labels in column 'class'" in examples.notes[0]
    assert "2 rows with no label" in examples.notes[1] and "line 3" in examples.notes[1]
    frame = pandas.DataFrame({"text": ["a", "b", None], "label": [1, None, 0]})
    assert rows(frame) == [("1", "a"), ("0", "")]


def test_flags_settle_what_is_ambiguous(file):
    path = file("review,comment,class,label\n" + lines("x y,{text},c,{label}"))
    with pytest.raises(InputError, match=r"'review', 'comment', 'class', 'label'.*--text-column"):
        rows(path)
    with pytest.raises(InputError, match="--label-column"):
        rows(path, text_column="Comment")
    assert rows(path, text_column="comment", label_column=4) == ROWS
    with pytest.raises(InputError, match="--text-column 'body' is not among"):
        rows(path, text_column="body")
    with pytest.raises(InputError, match="--text-column"):
        rows(file("Title,Review Text,Rating\n" + lines("a b,{text},{label}")))
    with pytest.raises(InputError, match="--delimiter"):
        rows(file(CSV.replace(",", "^")))
    for delimiter in "^", "::":
        assert rows(file(CSV.replace(",", delimiter)), delimiter=delimiter) == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("cp949", "좋은 영화"), ("cp1252", "café “noir”"), ("utf-16", "좋다"), ("utf-16-le", "ok")],
)
def test_other_encodings_must_be_named(file, encoding, text):
    path = file(f"label,text\n0,a\n1,{text}\n".encode(encoding))
    with pytest.raises(InputError, match=("line 3" if "cp" in encoding else "") + ".*--encoding"):
        rows(path)
    assert rows(path, encoding=encoding) == [("0", "a"), ("1", text)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("label,text\n", "no rows"),
        ("label,text\n1,a\n1.0,b\n", "line 2 on has the label '1'.*two classes"),
        ("label,text\n" + "".join(f"{i},a b\n" for i in range(30)), "line 2.*like an id"),
        ('label,text\n1,"a\nb"\n0,c, d\n', "line 4: a ragged row with 3 fields"),
        ("label\ttext\n1\ta\nb\n0\tc\n", "line 3: a ragged row with 1 field"),
        ('label,text\n1,a\n0,"b\n1,c\n', "line 3: broken quoting"),
        ('{"text": "a", "label": 1}\n{"text": \n', "line 2: not valid JSON"),
        ('{"text": "a", "label": 1}\n{"label": 0}\n', "line 2.*lacks the text"),
        ("My reviews\n" + BODY, "line 1: a ragged row.*a title needs a header"),
        (lines("well, {text} :: {label}").replace("well", "oh well"), "--delimiter"),
        (lines("{label},{text}|site {label}"), r"could be '\|', ','; give --delimiter"),
        (
            "id,label,date\n" + lines("{i},{label},2024-01-0{i}"),
            "no column seems to hold the texts",
        ),
        ("label,when\n" + lines('{label},"Monday, March {i} at 10:00 PM"'), "no column seems to"),
        ("label,user\n" + lines("{label},user{i}@example.org"), "no column seems to"),
        (gzip.compress(CSV.encode())[:-12], "cannot read"),
        (b"PAR1\0\0", "Parquet"),
        (b"PK\x03\x04", "workbook"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_files_get_the_cause_and_the_line(file, content, message):
    with pytest.raises(InputError, match=message):
        find_classes(read(file(content), request()))


def test_a_file_that_unzips_past_the_limit(file, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 4000)
    with pytest.raises(InputError, match="over the limit"):
        rows(file(gzip.compress(BODY.encode() * 100)))


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", "good, really\n\nbad, sadly\r\n", ["good, really", "", "bad, sadly"]),
        ("a.txt", "", []),
        ("a.txt", "ham\ta b\nspam\tc d\nham\te f\n", ["a b", "c d", "e f"]),
        ("a.csv", "great review\nso dull\n", ["great review", "so dull"]),
        ("a.txt", "review, please\nfine, thanks\n", ["review, please", "fine, thanks"]),
        ("a.txt", "[sigh] dull\n{ok}\n", ["[sigh] dull", "{ok}"]),
        ("a.txt", "id\tdocument\n1\ta\n2\t\n", ["a", ""]),
        ("a.csv", 'text\n"a, b"\n""\n"c\nd"\n', ["a, b", "", "c\nd"]),
        ("a.csv", 'text,label\na,\n"b\nc",1\n', ["a", "b\nc"]),
        ("a.csv", "a b\nc d\n", ["a b", "c d"]),
        ("a.jsonl", '{"text": "a"}\n\n{"text": ""}\n', ["a", "", ""]),
        ("a.txt", "__label__x a\n\n__label__y b\n", ["a", "", "b"]),
        ("a.csv", ",text\n0,a b\n1,c d\n", ["a b", "c d"]),
        ("a.csv", "id,text\n1,a b\n,\n\n3,c d\n", ["a b", "", "", "c d"]),
        ("a.csv", "text\r\na b\r\n\r\nc, d\r\ntext\r\n", ["a b", "", "c, d", "text"]),
        ("a.csv", "id, text\n1, a b\n2, c d\n", ["a b", "c d"]),
        ("a.csv", "A1,a b\nA2,c d\n", ["a b", "c d"]),
        ("a.csv", "\nso dull\nso good\n", ["", "so dull", "so good"]),
        ("a.tsv", 'text\n"open\nshut\n', ['"open', "shut"]),
        *(
            (
                name,
                "good, cheap\nno comment, sentiment\nbad review, class\n",
                ["good, cheap", "no comment, sentiment", "bad review, class"],
            )
            for name in ("a.txt", "a.csv")
        ),
    ],
)
def test_texts_to_predict(file, name, content, texts):
    assert read(file(content, name), request(labelled=False)).texts == texts


@pytest.mark.parametrize(
    ("content", "labelled", "count"),
    [
        ("neutral,it was ok\n" + BODY, True, 5),
        ("mood,words\n" + BODY, True, 5),
        ("id,remark\nA1,a b\nA2,c d\n", False, 3),
        ("remark\na b\nc d\n", False, 3),
    ],
)
def test_a_first_row_that_could_be_either_needs_a_flag(file, content, labelled, count):
    path = file(content, "a.csv")
    with pytest.raises(InputError, match=r"line 1.*--header or --no-header"):
        read(path, request(labelled))
    assert len(read(path, request(labelled, header=False))) == count
    assert len(read(path, request(labelled, header=True))) == count - 1


def test_the_columns_that_were_trained_on_come_before_the_usual_names(file):
    path = file("text,summary,label,mood\n" + lines("x y,{text},z,{label}"))
    trained_on = read(path, request(text_column="summary", label_column=4)).columns
    assert rows(path, trained_on=trained_on) == ROWS
    assert rows(path, trained_on=trained_on, text_column="text")[0] == ("pos", "x y")
    assert rows(file(CSV), trained_on=trained_on) == ROWS
    unnamed = file(lines("x y{i},{text},{label}"))
    assert rows(unnamed, trained_on=read(unnamed, request(text_column=2)).columns) == ROWS


def test_merges_and_a_class_of_one_row_are_reported():
    labels = ["positive"] * 20 + ["negative"] * 20 + ["Positive", "POSITIVE", "negtive"]
    examples = read([(label, "text") for label in labels], request())
    classes, (merged, slip) = find_classes(examples)
    assert classes == ["negative", "negtive", "positive"]
    assert "'Positive', 'POSITIVE' into 'positive' (2 rows)" in merged
    assert "item 43: the only row of class 'negtive'. Is it 'negative'?" in slip
    apart = find_classes(examples, exact=True)[0]
    assert len(apart) == len(set(class_numbers(examples, apart).tolist())) == 5


def test_many_classes_of_two_rows_are_not_ids():
    pairs = [(f"intent_{i % 30}", f"do job{i}") for i in range(55)]
    assert len(find_classes(read(pairs, request()))[0]) == 30


any_text = st.text(st.characters(codec="utf-8") | st.sampled_from('",;\t\n\r \x85'), max_size=20)
tables = st.lists(st.tuples(st.sampled_from(["yes", "no", "3"]), any_text), min_size=1, max_size=8)


@given(tables, st.sampled_from([",", ";", "\t", "jsonl", "parquet"]), st.booleans(), st.booleans())
def test_any_table_reads_back_the_same(file, table, form, label_first, zipped):
    table = [(label, "x" + text) for label, text in table]  # spaces after a separator are dropped
    order = slice(None, None, 1 if label_first else -1)
    records = [dict(list(zip(("label", "text"), row, strict=True))[order]) for row in table]
    binary, text = io.BytesIO(), io.StringIO()
    if form == "parquet":
        polars.DataFrame(records).write_parquet(binary)
    elif form == "jsonl":
        text.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    else:
        csv.writer(text, delimiter=form).writerows([records[0], *map(dict.values, records)])
    content = binary.getvalue() + text.getvalue().encode()
    assert rows(file(gzip.compress(content) if zipped else content)) == table
