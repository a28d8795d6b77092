"""The commands. Each imports what it needs when it runs, so that `predict` starts at once."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rnn_torch import __version__, files, terminal
from rnn_torch.cli import process
from rnn_torch.cli.flags import flags_of
from rnn_torch.errors import InputError
from rnn_torch.options import DEFAULT_OUT, Comparing, Options, Reading
from rnn_torch.shadowing import our_manual

app = typer.Typer(
    help="The textbook Elman RNN text classifier, written twice.",
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)

ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A saved model.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Backend = Annotated[
    str,
    typer.Option(metavar="torch|manual", help="The torch backend's kernels, or the NumPy twin."),
]
INTERRUPTED = 130  # the exit code of Ctrl-C
_DATA = "Files, a folder of classes, or imdb, sst2, sst2-phrases, sst5, nsmc or wnut17."
_COMPARED = "Data, by default the demo reviews. A .py file takes the place of our NumPy twin."
_FILE = "A data file, or one text a line."
_APOSTROPHE = "In CSV and TSV, put one before a cell that a spreadsheet would run."
_OUT = "Write --file back with the answers: .csv, .tsv, .jsonl, .parquet or .xlsx."
_LABEL_NEXT = "With --out, mark the N rows that are most worth labelling."


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rnn-torch {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
@flags_of(Options)
def train(
    data: Annotated[
        list[str] | None, typer.Argument(help=f"{_DATA} Default: demo reviews.")
    ] = None,
    **keywords: Any,
) -> None:
    """Train a model and save it."""
    if keywords["textbook"] or keywords["impl"] == "autograd" or keywords["backend"] == "manual":
        process.expect_small_operations()
    from rnn_torch import api
    from rnn_torch.cli import display

    if keywords["out"] is None:
        keywords["out"] = DEFAULT_OUT
    model = api.train(data or None, **keywords)
    if not keywords["json"] and os.environ.get("RANK", "0") == "0":
        display.show_summary(model.summary)


@app.command("eval")
@flags_of(Reading)
def evaluate(
    model: ModelPath,
    data: Annotated[list[str], typer.Argument(help=_DATA)],
    as_json: AsJson = False,
    backend: Backend = "torch",
    **reading: Any,
) -> None:
    """Score a model on labelled data."""
    from rnn_torch.cli import display
    from rnn_torch.loading import load

    scores = load(model, backend).evaluate(data, **reading)
    if as_json:
        print(json.dumps(scores))
    else:
        display.show_scores(scores)


@app.command()
@flags_of(Reading)
def predict(
    model: ModelPath,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...")] = None,
    sources: Annotated[list[str] | None, typer.Option("--file", help=_FILE)] = None,
    out: Annotated[str | None, typer.Option(help=_OUT)] = None,
    apostrophe: Annotated[bool, typer.Option(help=_APOSTROPHE)] = True,
    top: Annotated[
        int | None, typer.Option(help="Give so many labels, the likeliest first.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Leave out less likely answers.")] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each class's.")
    ] = False,
    label_next: Annotated[int | None, typer.Option(metavar="N", help=_LABEL_NEXT)] = None,
    as_json: AsJson = False,
    backend: Backend = "torch",
    **reading: Any,
) -> None:
    """Print one result a text. With no TEXT or --file, each line of standard input is a text."""
    from rnn_torch.cli import inputs, predicting
    from rnn_torch.cli.answers import Asked, answers_of
    from rnn_torch.cli.label_next import ranks_of
    from rnn_torch.data import writing
    from rnn_torch.loading import load

    file = sources[0] if sources else None
    if sources and (len(sources) > 1 or texts):
        raise InputError("give one --file, or texts; not several files, and not both")
    if label_next is not None and out is None:
        raise InputError("--label-next marks rows of a table, so it needs --file and --out")
    how, loaded = Reading(**reading), load(model, backend)
    answers = answers_of(loaded, Asked(top, threshold, probabilities))
    if out is None:
        for some in filter(None, inputs.texts_to_predict(texts, file, how, loaded)):
            answers.show(some, as_json)
    elif file is None or file == "-" or as_json:
        raise InputError("--out needs --file, and does not go with --json")
    else:
        files.check_writable(out, "--out", [file, model])
        writing.check(out)
        pieces = inputs.FileToPredict(file, how, loaded)
        ranks = None if label_next is None else ranks_of(pieces, loaded, label_next)
        predicting.write(answers, pieces, out, Path(model).stem, apostrophe, ranks)


@app.command()
def explain(
    model: ModelPath,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    html: Annotated[str | None, typer.Option(help="Also write a page with the states.")] = None,
    label: Annotated[str | None, typer.Option(help="Explain this one, not the likeliest.")] = None,
) -> None:
    """Show the prediction after each word, and each word's influence."""
    from rnn_torch.cli import display
    from rnn_torch.loading import load
    from rnn_torch.pages.explanation import explanation_page

    if html is not None:
        files.check_writable(html, "--html", [model])
    loaded = load(model)
    if loaded.task.per_word:
        raise InputError("explain takes a classifier; `predict` shows a tagger's entities")
    explanation = loaded.explain(text, label)
    if html is not None:
        files.write_text(html, explanation_page(explanation))
        terminal.note(f"Wrote {html}.")
    display.show_explanation(explanation)


@app.command()
def check(
    file: Annotated[str | None, typer.Argument(metavar="[YOUR_BACKWARD.py]")] = None,
    template: Annotated[
        bool, typer.Option("--template", help="Write a starter file, or print it.")
    ] = False,
    model: Annotated[str | None, typer.Option(metavar="elman|gru|lstm")] = None,
) -> None:
    """Check your own backward pass or, with no file, that our implementations agree."""
    process.expect_small_operations()
    from rnn_torch.cli import checking

    raise typer.Exit(0 if checking.run(file, template, model) else 1)


@app.command()
@flags_of(Comparing)
def compare(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help=_COMPARED)] = None,
    **keywords: Any,
) -> None:
    """Train the torch and NumPy twins side by side, and show that they agree."""
    process.expect_small_operations()
    from rnn_torch.cli import comparing

    raise typer.Exit(0 if comparing.run(paths or [], Comparing(**keywords)) else 1)


def main(arguments: list[str] | None = None) -> None:
    """Runs a command. A user's mistake ends it with one message and no traceback."""
    process.prepare()
    try:
        with our_manual():
            # On Windows, click would expand * and $ in a text, as a shell does.
            app(arguments, prog_name="rnn-torch", windows_expand_args=False)
    except (InputError, OSError) as error:
        sys.exit(f"error: {terminal.printable(str(error))}")
    except (MemoryError, RuntimeError, SystemError) as error:
        if isinstance(error.__context__ or error.__cause__, KeyboardInterrupt):
            sys.exit(INTERRUPTED)  # Ctrl-C came in the middle of a lock's or Numba's own work
        if not isinstance(error, MemoryError) and not re.search(
            "out of memory|allocate", str(error)
        ):
            raise
        sys.exit("error: out of memory; try less data, or a smaller --hidden-size or --batch-size")
    finally:
        process.leave()
