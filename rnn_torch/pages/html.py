"""The parts of a page."""

import html
from collections.abc import Container, Iterable, Sequence
from pathlib import Path

from rnn_torch.terminal import printable

COLOURS = ("#1f6fb2", "#d9730d")
PREVIEW = 300  # characters of a text that show before it is unfolded


def text(value: object) -> str:
    """Anything from a user goes through here, and so stays text."""
    return html.escape(printable(" ".join(str(value).split())))


def page(title: str, *body: str) -> str:
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    return (
        '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
        f"<title>{text(title)}</title><style>{style}</style><h1>{text(title)}</h1>\n"
    ) + "\n".join(body)


def section(heading: str, note: str, content: str) -> str:
    return f'<h2>{text(heading)}</h2><p class="note">{text(note)}</p>{content}'


def tint(strength: float) -> str:
    """A style attribute: blue up to 1, orange down to -1."""
    return (
        f'style="background:{COLOURS[int(strength < 0)]}{round(150 * min(abs(strength), 1)):02x}"'
    )


def table(
    head: Sequence[str], rows: Iterable[Sequence[object]], numbers: Container[int] = ()
) -> str:
    """The columns in `numbers` are flush right. A long text is folded."""

    def cell(tag: str, column: int, value: object) -> str:
        whole = str(value)
        content = text(whole[:PREVIEW])
        if len(whole) > PREVIEW:
            content = f"<details><summary>{content}…</summary>{text(whole[PREVIEW:])}</details>"
        kind = "number" if column in numbers else "text" if column == len(head) - 1 else ""
        return f'<{tag} class="{kind}">{content}</{tag}>'

    lines = ["".join(cell("th", *pair) for pair in enumerate(head))]
    lines += ["".join(cell("td", *pair) for pair in enumerate(row)) for row in rows]
    if len(lines) == 1:
        return "<p>There were none.</p>"
    return f'<div class="scroll"><table><tr>{"</tr><tr>".join(lines)}</tr></table></div>'
