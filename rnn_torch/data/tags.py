"""Entity tags: any of the usual schemes in, BIO and spans out."""

import re
from collections.abc import Sequence

TAG = re.compile(r"O|[BIESLU]-\S+")
Span = tuple[int, int, str]  # first word, one past the last, type


def spans(tags: Sequence[str]) -> list[Span]:
    """The entities of IOB1, BIO, BIOES or BILOU tags. An I- that continues none starts one."""
    found: list[Span] = []
    continuing = None
    for i, tag in enumerate(tags):
        prefix, kind = tag[0], tag[2:]
        if prefix in "IEL" and kind == continuing:
            found[-1] = found[-1][0], i + 1, kind
        elif prefix != "O":
            found.append((i, i + 1, kind))
        continuing = kind if prefix in "BI" else None
    return found


def as_bio(tags: Sequence[str]) -> list[str]:
    bio = ["O"] * len(tags)
    for start, end, kind in spans(tags):
        bio[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
    return bio


def types_of(tags: Sequence[str]) -> list[str]:
    return sorted({tag[2:] for tag in tags if tag != "O"})
