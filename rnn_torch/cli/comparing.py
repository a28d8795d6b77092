"""`rnn-torch compare`."""

import functools
import json

from rnn_torch import files, terminal
from rnn_torch.cli import checking, display
from rnn_torch.data import datasets
from rnn_torch.data.examples import Request
from rnn_torch.errors import InputError
from rnn_torch.models import registry
from rnn_torch.options import Comparing, Options
from rnn_torch.pages import comparison
from rnn_torch.teaching import cases, check, measure, side_by_side
from rnn_torch.teaching.lesson import lesson_of
from rnn_torch.training.devices import pick_device


def run(paths: list[str], options: Comparing) -> bool:
    """Prints the findings, and returns whether the twins agree."""
    data = [path for path in paths if not path.endswith(".py")]
    own = [path for path in paths if path.endswith(".py")]
    if len(own) > 1:
        raise InputError("give one Python file of your own, not several")
    file = own[0] if own else None
    if options.report:
        files.check_writable(options.report, "--report", [*paths])
    model = checking.model_of(file, options.model) or "elman"
    architecture = registry.find(model, "classify")
    if architecture is None:
        raise InputError(f"compare takes a classifier, and {model} is a tagger")

    twin: side_by_side.LossAndGrads = architecture.twin.loss_and_grads
    tolerance = measure.TOLERANCE["float64"]
    if file:
        check.exercise_for(model)
        candidate = checking.function_in(file)
        twin, tolerance = functools.partial(check.over_a_batch, candidate), cases.TOLERANCE

    examples = datasets.resolve(data or None, Request(options, tagged=False)).train
    if examples.tagged or examples.several:
        raise InputError(f"compare takes one label a text, which {examples.source} does not have")
    device = pick_device(Options(device=options.device))
    lesson = lesson_of(examples, architecture, options, device)
    for message in *examples.notes, lesson.description:
        terminal.note(message)

    try:
        found = side_by_side.compare(lesson, twin, tolerance)
    except AssertionError as failure:  # the user's function gave nothing that can be compared
        raise InputError(str(failure).replace("\n", " ")) from None
    _show(found, options.json)
    if file and not found["agree"]:
        for line in checking.faults_of(candidate, model):
            terminal.note(line)
    if options.report:
        files.write_text(options.report, comparison.comparison_page(found, lesson.description))
        terminal.note(f"Wrote {options.report}.")
    return found["agree"]


def _show(found: comparison.Comparison, as_json: bool) -> None:
    if as_json:  # which has no NaN or infinity, so they become null
        print(json.dumps(json.loads(json.dumps(found), parse_constant=lambda _: None)))
        return
    rows = []
    for title, some in comparison.tables(found).items():
        rows += [[title], *([f"  {name}", *cells] for name, *cells in some)]
    display.show_table(comparison.HEAD, rows)
    print("", *comparison.verdict(found), sep="\n")
