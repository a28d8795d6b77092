"""The commands. Each imports what it needs when it runs, so that `predict` starts at once."""

import gc
import json
import os
import re
import signal
import sys
from typing import Annotated, Any

import typer

from rnn_torch import __version__, terminal
from rnn_torch.cli.flags import flags_of
from rnn_torch.errors import InputError
from rnn_torch.options import DEFAULT_OUT, Options, Reading

app = typer.Typer(
    help=f"The textbook Elman RNN text classifier, written twice. Version {__version__}.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

ModelPath = Annotated[str, typer.Argument(metavar="MODEL", help="A saved model.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Backend = Annotated[str, typer.Option(metavar="torch|manual", help="Fused kernels, or NumPy.")]
_DATA = "A file, a folder of classes, or imdb, sst2, sst5, nsmc or wnut17."


@app.command()
@flags_of(Options)
def train(
    data: Annotated[str | None, typer.Argument(help=f"{_DATA} Default: demo reviews.")] = None,
    **keywords: Any,
) -> None:
    """Train a model and save it."""
    from rnn_torch import api
    from rnn_torch.cli import display

    if keywords["out"] is None:
        keywords["out"] = DEFAULT_OUT
    model = api.train(data, **keywords)
    if not keywords["json"] and os.environ.get("RANK", "0") == "0":
        for part in ("valid", "test"):
            if model.summary[part]:
                print(f"{part}: {display.headline(model.summary[part])}")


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
    from rnn_torch.prediction.loading import load

    scores = load(model, backend).evaluate(data, **reading)
    print(json.dumps(scores) if as_json else display.scores(scores))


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
    from rnn_torch.prediction.loading import load

    how, loaded = Reading(**reading), load(model, backend)
    line = display.as_json if as_json else display.prediction
    for chunk in inputs.texts_to_predict(texts, file, how):
        results = map(line, chunk, loaded.predict(chunk))
        print("".join([result + "\n" for result in results]), end="", flush=True)


@app.command()
def explain(
    model: ModelPath,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    html: Annotated[str | None, typer.Option(help="Also write a page with the states.")] = None,
) -> None:
    """Show the prediction after each word, and each word's influence."""
    from rnn_torch import files
    from rnn_torch.cli import display
    from rnn_torch.prediction.loading import load
    from rnn_torch.teaching.explain import explain, explanation_page

    if html is not None:
        files.check_writable(html, "--html", [model])
    explanation = explain(load(model), text)
    if html is not None:
        files.write_text(html, explanation_page(explanation))
        terminal.note(f"Wrote {html}.")
    print(display.explanation(explanation))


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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C: say what was kept
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(200_000)  # importing torch and Numba makes many objects and no garbage
    try:
        app(arguments, prog_name="rnn-torch")
    except (InputError, OSError) as error:
        sys.exit(f"error: {terminal.printable(str(error))}")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate", str(error)):
            raise
        sys.exit("error: out of memory; try less data, or a smaller --hidden-size or --batch-size")
    finally:
        gc.freeze()  # or Python would spend half a second searching them on its way out
