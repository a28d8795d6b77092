"""`rnn-torch check`."""

import os
import re
import sys
from pathlib import Path

from rnn_torch import files
from rnn_torch.errors import InputError
from rnn_torch.teaching import cases, check
from rnn_torch.teaching.measure import TOLERANCE, errors
from rnn_torch.terminal import note, printable


def run(file: str | None, template: bool, model: str | None) -> bool:
    """Prints the findings, and returns whether everything matched."""
    if template:
        _give(check.exercise_for(model or "elman").template, file)
        return True
    model = model_of(file, model)
    check.exercise_for(model or "elman")
    if file is None:
        return _parity_table(model)
    faults = faults_of(function_in(file), model or "elman")
    passed = (
        f"The loss and all the gradients match our twin's, on texts of 1 to {cases.LONG} words."
    )
    print(*faults or [passed], sep="\n")
    return not faults


def _give(template: str, file: str | None) -> None:
    if file is None:
        print(template, end="")
    elif os.path.lexists(file):
        raise InputError(f"{file} is already there, and is left as it is; give a new name")
    else:
        files.write_text(file, template.replace("THIS_FILE.py", Path(file).as_posix()))
        note(f"Wrote {file}.")


def faults_of(candidate: check.Candidate, model: str) -> list[str]:
    """Lines to print, or none if it is right."""
    try:
        check.check_backward(candidate, model)
    except AssertionError as failure:
        return list(map(printable, str(failure).split("\n")))
    return []


def model_of(file: str | None, asked: str | None) -> str | None:
    """A starter file names its own."""
    source = Path(file).read_bytes() if file and os.path.isfile(file) else b""
    hint = re.search(rb"then run: rnn-torch check (?:--model (gru|lstm))?", source)
    own = hint and (hint[1] or b"elman").decode()
    if own and asked not in (None, own):
        raise InputError(f"{file} began as a starter file for --model {own}, not {asked}")
    return asked or own


def function_in(file: str) -> check.Candidate:
    if not os.path.isfile(file):
        raise InputError(f"{file}: no such file; with --template, `check` writes a starter")
    sys.path.insert(0, os.path.dirname(os.path.abspath(file)))  # as `python FILE` would
    if os.path.isfile(os.path.join(sys.path[0], "manual.py")):  # then `import manual` means hers
        del sys.modules["manual"]
    module = sys.modules["your_backward"] = type(sys)("your_backward")
    module.__file__ = file
    try:
        with open(file, "rb") as source:
            exec(compile(source.read(), file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} does not run: {check.described(error)}") from None
    if not callable(getattr(module, "loss_and_grads", None)):
        raise InputError(f"{file} must define loss_and_grads(weights, tokens, label)")
    return module.loss_and_grads


def _parity_table(model: str | None) -> bool:
    from rnn_torch.cli.display import show_table
    from rnn_torch.models.registry import ARCHITECTURES, named
    from rnn_torch.teaching.parity import random_case, results

    lengths, all_match = [5, 0, 12, 1, 3], True
    print("Relative error against plain autograd, with shared weights.")
    for architecture in named(model) if model else ARCHITECTURES:
        rows = []
        # The kernels run in float32, as in training, so that none is compiled just for this table.
        for impl, dtype in ("manual", "float64"), ("fused", "float32"):
            case = random_case(architecture, 0, lengths, embedding=5, features=2, dtype=dtype)
            found = errors(results(case, impl), results(case, "autograd"))
            matches = max(found.values()) <= TOLERANCE[dtype]
            all_match &= matches
            verdict = f"{'ok' if matches else 'FAILED'} (≤ {TOLERANCE[dtype]:g})"
            rows.append([f"{impl} {dtype}", *(f"{e:.0e}" for e in found.values()), verdict])
        show_table([f"{architecture.name}, to {architecture.task}", *found, ""], rows)
    return all_match
