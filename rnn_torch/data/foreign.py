"""Recognises formats that are not read, so that the message can name them."""

import re
from pathlib import Path

from rnn_torch.errors import InputError

FORMATS = "CSV, TSV, JSON Lines, Parquet, .xlsx or CoNLL"
_BINARY = {
    rb"%PDF-": "a PDF",
    rb"SQLite format 3\0": "a SQLite database",
    rb"ARROW1\0|\xff\xff\xff\xff": "an Arrow file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed, and not by gzip",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"\$FL[23]@": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"\{\\rtf": "rich text",
}
_TEXT = {  # the suffixes, and how such a file begins
    "YAML": ((".yml", ".yaml"), r"(---|%YAML.*|version: .*)\s*\n\s*(- )?\w+:\s|nlu:\s*\n"),
    "brat's standoff format": ((".ann",), r"T\d+\t\S+ \d+ \d+[\d; ]*\t"),
    "XML or HTML": ((".xml", ".html", ".htm", ".xmi"), r"<\?xml |(?i:<!doctype |<html[ >])"),
    "Weka's ARFF": ((".arff",), r"(%.*\n\s*)*(?i:@relation) "),
    "WebAnno TSV": ((), r"#FORMAT=WebAnno"),
    "a Python file": ((".py",), r"(?!)"),
    "TOML": ((".toml",), r"(?!)"),
}


def _refusal(source: str, name: str) -> InputError:
    return InputError(f"{source} is {name}, which rnn-torch does not read. Save it as {FORMATS}.")


def refuse_binary(start: bytes, source: str) -> None:
    for signature, name in _BINARY.items():
        if re.match(signature, start):
            raise _refusal(source, name)
    if source.endswith(".spacy"):
        raise _refusal(source, "a spaCy DocBin")


def refuse_text(beginning: str, suffix: str, source: str) -> None:
    for name, (suffixes, signature) in _TEXT.items():
        if suffix in suffixes or re.match(signature, beginning.lstrip()):
            raise _refusal(source, name)


def refuse_folder(root: Path) -> None:
    if next(root.rglob("*.ann"), None):
        raise _refusal(str(root), "in brat's standoff format")
