"""Moves a recurrent layer's values between their matrices and blocks of scratch memory.

A block holds a few steps of some sequences, side by side. Its columns may come in groups, such as
the gates, each widened to whole vectors; the margins hold zeros.
"""

from rnn_torch.kernels.cpu.jit import Array, inner
from rnn_torch.kernels.cpu.layout import Layout, row_of
from rnn_torch.kernels.cpu.simd import assign
from rnn_torch.kernels.cpu.threads import Part
from rnn_torch.kernels.cpu.tiles import load
from rnn_torch.kernels.cpu.views import block_of, in_whole_vectors, rows_of

GROUP = 48  # sequences that go through time together
BLOCK = 96  # rows in a block


@inner
def share(part: Part, layout: Layout) -> tuple[int, int]:
    """This part's run of `layout.order`. The runs hold about as many words each."""
    total = layout.words + len(layout.order)  # an empty sequence is work too
    first = last = before = 0
    for b in layout.order:
        size = layout.lengths[b] + 1
        owner = (2 * before + size) * part.parts // (2 * total)  # of the sequence's middle
        first += owner < part.number
        last += owner <= part.number
        before += size
    return first, last


@inner
def reaching(layout: Layout, t: int) -> int:
    """How many sequences have a state h[t]."""
    low, high = 0, len(layout.order)
    while low < high:
        middle = (low + high) // 2
        if layout.lengths[layout.order[middle]] >= t:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def gather(block: Array, source: Array, groups: int, layout: Layout, texts: Array, t: int) -> None:
    """Fill the block with steps t, t + 1, … of the texts."""
    columns = source.shape[1] // groups
    width = in_whole_vectors(columns, source.itemsize)
    for top in range(0, len(block), len(texts)):
        for group in range(groups):
            for i in range(len(texts)):
                row = row_of(layout, texts[i], t)
                target = block_of(block, top + i, 1, group * width, columns)
                assign(target, block_of(source, row, 1, group * columns, columns))
        t += 1


@inner
def scatter(block: Array, target: Array, groups: int, layout: Layout, texts: Array, t: int) -> None:
    columns = target.shape[1] // groups
    width = in_whole_vectors(columns, target.itemsize)
    for top in range(0, len(block), len(texts)):
        for group in range(groups):
            for i in range(len(texts)):
                row = row_of(layout, texts[i], t)
                source = block_of(block, top + i, 1, group * width, columns)
                assign(block_of(target, row, 1, group * columns, columns), source)
        t += 1


@inner
def pick(block: Array, left: int, source: Array, texts: Array) -> None:
    """Each text's one row of the source, from the block's column `left` on, unless left out."""
    for i in range(len(texts) if len(source) else 0):
        assign(block_of(block, i, 1, left, source.shape[1]), rows_of(source, texts[i], 1))


@inner
def put(block: Array, left: int, target: Array, texts: Array) -> None:
    """The reverse of `pick`."""
    for i in range(len(texts) if len(target) else 0):
        assign(rows_of(target, texts[i], 1), block_of(block, i, 1, left, target.shape[1]))


@inner
def load_groups(scratch: Array, weights: Array, groups: int) -> None:
    """`load`, for columns in groups. Weights that were left out give zeros."""
    columns, width = weights.shape[1] // groups, scratch.shape[1] // groups
    for group in range(groups if len(scratch) else 0):
        source = block_of(weights, 0, len(weights), group * columns, columns)
        load(block_of(scratch, 0, len(scratch), group * width, width), source)


@inner
def load_row_groups(scratch: Array, weights: Array, groups: int) -> None:
    """`load`, for rows in groups."""
    rows, height = len(weights) // groups, len(scratch) // groups
    for group in range(groups if len(scratch) else 0):
        load(rows_of(scratch, group * height, rows), rows_of(weights, group * rows, rows))
        assign(rows_of(scratch, group * height + rows, height - rows), 0)
