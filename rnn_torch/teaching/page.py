"""The parts of a self-contained HTML page: no script, and nothing fetched."""

import base64
import html
import struct
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from manual.words import Array
from rnn_torch.terminal import printable

COLOURS = ("#1f6fb2", "#d9730d")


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


def chart(lines: Mapping[str, Sequence[float]], x_name: str, width: int, log: bool = False) -> str:
    """A line chart over x = 1, 2, …"""
    values = np.array(list(lines.values()), float)
    values = np.log10(values.clip(min=1e-300)) if log else values
    low, high, count = values.min(), values.max(), values.shape[1]
    low, high = (low - 0.01, high + 0.01) if high - low < 1e-4 else (low, high)
    left, right, top, bottom = 70, width - 20, 30, 200
    xs = np.linspace(left, right, count)
    ys = bottom - (values - low) / (high - low) * (bottom - top)

    parts = [f'<svg viewBox="0 0 {width} 245" role="img">']
    for y, value in zip(np.linspace(bottom, top, 5), np.linspace(low, high, 5), strict=True):
        parts.append(
            f'<path d="M{left} {y:.0f}H{right}" stroke="#ddd"/>'
            f'<text x="{left - 8}" y="{y + 4:.0f}" '
            f'text-anchor="end">{10**value if log else value:.3g}</text>'
        )
    for i in np.unique(np.linspace(0, count - 1, 10 if count <= 10 else 6).round().astype(int)):
        parts.append(f'<text x="{xs[i]:.0f}" y="220" text-anchor="middle">{i + 1}</text>')
    parts.append(
        f'<text x="{(left + right) // 2}" y="240" text-anchor="middle">{text(x_name)}</text>'
    )
    for i, name in enumerate(lines):
        points = [f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys[i], strict=True)]
        dots = "".join(f"M{point}h0" for point in points) if count <= 60 else ""
        parts.append(
            f'<g fill="none" stroke="{COLOURS[i]}" stroke-linecap="round">'
            f'<path d="M{" ".join(points)}" stroke-width="2"/>'
            f'<path d="{dots}" stroke-width="7"/></g>'
            f'<text x="{left + 150 * i}" y="16" fill="{COLOURS[i]}">{text(name)}</text>'
        )
    return "".join(parts) + "</svg>"


def heat_map(values: Array, cell: tuple[int, int]) -> str:
    """An image of values from -1 (orange) to 1 (blue), as a PNG inside the page."""
    blue, orange = (np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) for colour in COLOURS)
    ink = np.where(values[..., None] < 0, orange, blue)
    pixels = (255 - np.abs(values)[..., None] * (255 - ink)).astype(np.uint8)
    height, width = values.shape
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)),
        b"IEND",
    ]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
    size = f'width="{width * cell[0]}" height="{height * cell[1]}"'
    return (
        f'<img alt="heat map" {size} src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    )
