"""The commands. Each imports what it needs when it runs, so that `predict` starts at once."""

import json
import os
import re
import sys
from typing import Annotated, Any

import typer

from rnn_torch import __version__, terminal
from rnn_torch.cli import process
from rnn_torch.cli.flags import flags_of
from rnn_torch.errors import InputError
from rnn_torch.options import DEFAULT_OUT, Options, Reading

app = typer.Typer(
    help="The textbook Elman RNN text classifier, written twice.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A saved model.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Backend = Annotated[str, typer.Option(metavar="torch|manual", help="Fused kernels, or NumPy.")]
_DATA = "A file, a folder of classes, or imdb, sst2, sst2-phrases, sst5, nsmc or wnut17."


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
    data: Annotated[str | None, typer.Argument(help=f"{_DATA} Default: demo reviews.")] = None,
    **keywords: Any,
) -> None:
    """Train a model and save it."""
    from rnn_torch import api
    from rnn_torch.tasks.scores import headline

    if keywords["out"] is None:
        keywords["out"] = DEFAULT_OUT
    model = api.train(data, **keywords)
    if not keywords["json"] and os.environ.get("RANK", "0") == "0":
        for part, scores in ("valid", model.summary["valid"]), ("test", model.summary["test"]):
            if scores:
                print(f"{part}: {headline(scores)}")


@app.command("eval")
@flags_of(Reading)
def evaluate(
    model: ModelPath,
    data: Annotated[str, typer.Argument(help=_DATA)],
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
    file: Annotated[str | None, typer.Option(help="A data file, or one text a line.")] = None,
    as_json: AsJson = False,
    backend: Backend = "torch",
    **reading: Any,
) -> None:
    """Print one result a text. With no TEXT or --file, each line of standard input is a text."""
    from rnn_torch.cli import display, inputs
    from rnn_torch.loading import load

    how, loaded = Reading(**reading), load(model, backend)
    for chunk in inputs.texts_to_predict(texts, file, how, loaded.columns):
        display.show_predictions(chunk, loaded.predict(chunk), as_json)


@app.command()
def explain(
    model: ModelPath,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    html: Annotated[str | None, typer.Option(help="Also write a page with the states.")] = None,
) -> None:
    """Show the prediction after each word, and each word's influence."""
    from rnn_torch import files
    from rnn_torch.cli import display
    from rnn_torch.loading import load
    from rnn_torch.teaching.explain import explain, explanation_page

    if html is not None:
        files.check_writable(html, "--html", [model])
    explanation = explain(load(model), text)
    if html is not None:
        files.write_text(html, explanation_page(explanation))
        terminal.note(f"Wrote {html}.")
    display.show_explanation(explanation)


@app.command()
def check(
    file: Annotated[str | None, typer.Argument(metavar="[YOUR_BACKWARD.py]")] = None,
    template: Annotated[bool, typer.Option("--template", help="Print a starter file.")] = False,
) -> None:
    """Check your own backward pass or, with no file, that our implementations agree."""
    from rnn_torch.cli import checking

    raise typer.Exit(0 if checking.run(file, template) else 1)


def main(arguments: list[str] | None = None) -> None:
    """Runs a command. A user's mistake ends it with one message and no traceback."""
    process.prepare()
    try:
        app(arguments, prog_name="rnn-torch")
    except (InputError, OSError) as error:
        sys.exit(f"error: {terminal.printable(str(error))}")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate", str(error)):
            raise
        sys.exit("error: out of memory; try less data, or a smaller --hidden-size or --batch-size")
    finally:
        process.leave()
