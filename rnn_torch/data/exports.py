"""What Label Studio, Prodigy and Hugging Face's datasets wrap around their texts and labels."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from rnn_torch.data.columns import SAMPLE
from rnn_torch.data.examples import ABSENT, Records, Request, counted, is_list
from rnn_torch.data.labels import class_key

_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}
_NO_LABEL = -1  # Hugging Face's, as in a test part whose labels are secret


def unwrapped(records: Records, request: Request) -> tuple[Records, Request, list[str]]:
    """Plain records, the request with any label field that the tool names, and notes."""
    notes: list[str] = []
    if _is_label_studios(records):
        records, label, notes = _from_label_studio(records, request.labelled)
    elif request.labelled and _is_prodigys(records, request):
        records, notes = _accepted(records)
        label = "accept" if "accept" in records.columns else None  # of its multiple-choice tasks
    else:
        return records, request, notes
    if label and request.how.label_column is None:
        request = request._replace(how=dataclasses.replace(request.how, label_column=label))
    return records, request, notes


def _is_prodigys(records: Records, request: Request) -> bool:
    """Unless accept and reject are the classes."""
    before = request.trained_on
    if "answer" in (request.how.label_column, before and before.label) or len(records.columns) < 3:
        return False
    some = [class_key(str(answer)) for answer in records.columns.get("answer", [])[:SAMPLE]]
    given = [answer for answer in some if answer not in (ABSENT, "", "none", "nan")]
    return 2 * sum(answer in _PRODIGY_ANSWERS for answer in given) > len(given)


def _accepted(records: Records) -> tuple[Records, list[str]]:
    """Prodigy also exports what its user turned down."""
    answers = [class_key(str(answer)) for answer in records.columns["answer"]]
    kept = [i for i, answer in enumerate(answers) if answer not in ("reject", "ignore")]
    if not kept:
        raise records.error(0, "every record's answer is reject or ignore")
    columns = {name: column for name, column in records.columns.items() if name != "answer"}
    skipped = len(answers) - len(kept)
    notes = [f"Skipped {counted(skipped, 'record')} whose answer is reject or ignore."]
    return records._replace(columns=columns).take(kept), notes if skipped else []


def _is_label_studios(records: Records) -> bool:
    data = records.columns.get("data", [])
    return "annotations" in records.columns and all(isinstance(x, Mapping) for x in data or [None])


def _answers(annotation: Mapping[str, Any]) -> dict[str, Any]:
    """By the name of each of the labelling page's controls: its choices, rating or spans."""
    answers: dict[str, Any] = {}
    for result in annotation.get("result") or []:
        name, value = result.get("from_name"), result.get("value") or {}
        if "start" in value and "labels" in value:
            answers.setdefault(name, []).append(value)
        elif name and "start" not in value:
            answers[name] = value.get(result.get("type"))
    return answers


def _from_label_studio(records: Records, labelled: bool) -> tuple[Records, str | None, list[str]]:
    """A task's data and its annotation become one record. Returns the label's field, if plain."""
    objects, kept, disputed = [], [], 0
    controls: set[str] = set()
    for i, data in enumerate(records.columns["data"]):
        listed = records.columns["annotations"][i]
        try:
            done = (
                [each for each in listed if not each.get("was_cancelled")]
                if is_list(listed)
                else []
            )
            done.sort(key=lambda annotation: bool(annotation.get("ground_truth")))
            answers = list(map(_answers, done)) if labelled else [{}]
        except (AttributeError, TypeError):
            raise records.error(
                i, "these are not annotations as Label Studio writes them"
            ) from None
        if answers:
            objects.append((data, answers[-1]))
            kept.append(i)
            controls.update(answers[-1])
            disputed += any(each != answers[-1] for each in answers)
    if not kept:
        raise records.error(0, "no task has been annotated")

    fields = dict.fromkeys(name for data, _ in objects for name in data)
    columns = {name: [data.get(name) for data, _ in objects] for name in fields}
    columns |= {name: [own.get(name) for _, own in objects] for name in sorted(controls)}
    notes = []
    if skipped := len(records.lines) - len(kept):
        notes.append(f"Skipped {counted(skipped, 'task')} with no annotation.")
    if disputed:
        tasks = counted(disputed, "task")
        notes.append(f"The annotations of {tasks} differ; took the ground truth, or else the last.")
    flat = records._replace(columns=columns, lines=[records.lines[i] for i in kept])
    return flat, controls.pop() if len(controls) == 1 else None, notes


def class_names(description: str) -> dict[str, list[str]]:
    """What each column's numbers stand for, by a Parquet file's Hugging Face metadata."""
    names = {}
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, IndexError):
        for column, feature in json.loads(description)["info"]["features"].items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if "names" in item:
                names[column] = list(map(str, item["names"]))
    return names


def by_name(column: list[Any], names: Sequence[str]) -> list[Any]:
    """The column with names in place of its numbers."""
    named: dict[Any, str | None] = {_NO_LABEL: None, **dict(enumerate(names))}
    return [
        [named.get(item) or item for item in value] if is_list(value) else named.get(value, value)
        for value in column
    ]
