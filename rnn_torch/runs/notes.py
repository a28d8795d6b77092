"""What a run says on standard error about its validation, its device and its result."""

from collections.abc import Iterator

from rnn_torch.data.examples import Examples, counted, shown
from rnn_torch.options import Options
from rnn_torch.scores import Scores, never_predicted
from rnn_torch.text.copies import count_copies
from rnn_torch.training.problem import Problem
from rnn_torch.training.validation import Validation


def of_validation(validation: Validation, problem: Problem) -> Iterator[str]:
    (kind, parts, refit), rows = validation.split, len(problem.train)
    if validation.truth.by_teacher:
        yield "Validating against the teacher's labels, on pieces of texts that were held out."
        return
    if kind == "given":
        yield from _of_copies(validation.copies, "validation")
        return
    if templated := validation.templated:
        yield f"{templated:,} texts follow a few templates. The score is for more of those."
    if copies := validation.copies:
        yield f"{counted(copies, 'text')} repeat another, or nearly. No split parts them."
    if kind == "training data":
        yield "No class has two different texts, so the model cannot be validated."
        return
    if kind == "held out":
        beside = ". The saved model trains on all the rows" if refit else ""
        yield f"Held out {len(parts[0]):,} of {rows:,} for validation{beside}."
    else:
        yield f"Cross-validating in {len(parts)} folds. The saved model has all {rows:,} rows."
    scored = set(validation.truth.targets.tolist())
    unscored = [label for number, label in enumerate(problem.task.labels) if number not in scored]
    if unscored and not problem.task.per_word:
        yield f"Validation leaves out {shown(unscored)}: there is no second text to learn from."
        if validation.truth.scored < 1:
            yield "The accuracy's interval allows for all such texts being wrong."


def of_test(test: Examples, problem: Problem) -> Iterator[str]:
    plain = problem.task.plain_texts
    yield from _of_copies(count_copies(plain(test.texts), plain(problem.train.texts)), "test")


def _of_copies(count: int, part: str) -> Iterator[str]:
    if count:
        yield f"{count:,} of the {part} texts are copies or near-copies of training texts."


def of_trainer(options: Options) -> Iterator[str]:
    """It also refuses a device that is not there."""
    if options.backend == "manual":
        yield "Training the NumPy twin (backend manual) on the CPU."
        return
    import torch

    from rnn_torch.training.devices import fault_of, pick_device

    device = pick_device(options)
    is_left = options.device == "auto" and not options.textbook and torch.cuda.is_available()
    if device == "cpu" and is_left:
        yield f"This build of torch cannot run on the GPU ({fault_of('cuda')})."
    name = torch.cuda.get_device_name() if device == "cuda" else device.replace("cpu", "the CPU")
    yield f"Training the nn.Module by autograd (backend torch) on {name}."


def of_scores(scores: Scores, per_word: bool, options: Options) -> Iterator[str]:
    if per_word and scores["f1"] == 0:
        yield "This model found no entity. More data, or other settings, may help."
    if "micro_f1" in scores:
        if missed := never_predicted(scores):
            yield f"The model never found {shown(missed)}. More examples may help."
        return
    if not per_word and scores["accuracy"] <= scores["majority"] and not options.balance:
        yield (
            f"This model is no better than always answering the majority class "
            f"({scores['majority']:.1%}). More data, or other settings, may help."
        )
    if missed := never_predicted(scores):
        remedy = "More examples" if options.balance or per_word else "--balance, or more rows,"
        yield f"The model never predicted {shown(missed)}. {remedy} may help."
