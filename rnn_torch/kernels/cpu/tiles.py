"""The one matrix product that every CPU kernel uses, and the copy that feeds it."""

from typing import Any

from numba import types
from numba.core import cgutils

from rnn_torch.kernels.cpu.jit import Array, inner, intrinsic, routine
from rnn_torch.kernels.cpu.simd import I64, REGISTERS, VECTOR_BYTES, Lanes, View, assign, fetch_line
from rnn_torch.kernels.cpu.views import block_of, rows_of, turned

# A tile of the result stays in registers, beside one row of b and one number of a.
TILE_ROWS = 6
TILE_VECTORS = 4 if REGISTERS == 32 else 2
DEPTH = 128  # rows of b in one pass: that many rows of a tile's width fit the first-level cache


@intrinsic
def _tile(typing_context: Any, c: Any, a: Any, b: Any, accumulate: Any) -> Any:
    """c = a b, or c += a b, for a c no larger than a tile. Each size gets its own loop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = Lanes(builder, c.dtype)
        views = [View(context, builder, *x) for x in zip((c, a, b), values, strict=False)]
        rows, columns = views[0].shape
        size = builder.add(
            builder.mul(rows, I64(TILE_VECTORS)), builder.udiv(columns, I64(lanes.count))
        )
        done = builder.append_basic_block()
        switch = builder.switch(size, done)
        for height in range(1, TILE_ROWS + 1):
            for width in range(1, TILE_VECTORS + 1):
                case = builder.append_basic_block()
                switch.add_case(I64(height * TILE_VECTORS + width), case)
                builder.position_at_end(case)
                _emit_tile(lanes, height, width, views, values[3])
                builder.branch(done)
        builder.position_at_end(done)

    return types.void(c, a, b, types.boolean), emit


def _emit_tile(lanes: Lanes, height: int, width: int, views: list[View], accumulate: Any) -> None:
    builder, (c, a, b) = lanes.builder, views

    def vector(view: View, row: Any, j: int) -> Any:
        return builder.add(view.at(row), I64(j * VECTOR_BYTES))

    cells = [(i, j) for i in range(height) for j in range(width)]
    sums = {cell: cgutils.alloca_once_value(builder, lanes.constant(0)) for cell in cells}
    for i, j in cells:  # c arrives while the sums are made
        fetch_line(builder, vector(c, I64(i), j))
    with cgutils.for_range(builder, a.shape[1]) as k:
        b_row = [lanes.load(vector(b, k.index, j)) for j in range(width)]
        for i in range(height):
            pointer = builder.inttoptr(a.at(I64(i), k.index), lanes.scalar.as_pointer())
            a_ik = lanes.broadcast(builder.load(pointer))
            for j in range(width):
                total = lanes.call("fmuladd", lanes.type, a_ik, b_row[j], builder.load(sums[i, j]))
                builder.store(total, sums[i, j])
    with builder.if_then(accumulate):
        for i, j in cells:
            total = builder.fadd(builder.load(sums[i, j]), lanes.load(vector(c, I64(i), j)))
            builder.store(total, sums[i, j])
    for i, j in cells:
        lanes.store(builder.load(sums[i, j]), vector(c, I64(i), j))


@routine
def product(c: Array, a: Array, b: Array, accumulate: bool) -> None:
    """c = a b, or c += a b. c and b are scratch memory; a has any strides and sets the depth."""
    (rows, depth), columns = a.shape, c.shape[1]
    tile_columns = TILE_VECTORS * VECTOR_BYTES // c.itemsize
    for k in range(0, depth, DEPTH):
        deep = min(DEPTH, depth - k)
        for j in range(0, columns, tile_columns):
            wide = min(tile_columns, columns - j)
            i = 0
            while i < rows:
                high = min(TILE_ROWS, rows - i)
                if TILE_ROWS < rows - i < 2 * TILE_ROWS:
                    high = (rows - i + 1) // 2  # 8 go as 4 + 4: a tile of 2 waits on its own sums
                _tile(
                    block_of(c, i, high, j, wide),
                    block_of(a, i, high, k, deep),
                    block_of(b, k, deep, j, wide),
                    accumulate or k > 0,
                )
                i += high


@intrinsic
def _dot(typing_context: Any, a: Any, b: Any) -> Any:
    """Σₖ a[0, k] b[0, k]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = Lanes(builder, a.dtype)
        views = [View(context, builder, *x) for x in zip((a, b), values, strict=True)]
        sums = cgutils.alloca_once_value(builder, lanes.constant(0))

        def one_vector(offset: Any, mask: Any) -> None:
            x, y = (lanes.load(builder.add(view.address, offset), mask) for view in views)
            builder.store(lanes.call("fmuladd", lanes.type, x, y, builder.load(sums)), sums)

        lanes.along_a_row(views[0].shape[1], one_vector)
        total, half = builder.load(sums), lanes.count // 2
        while half:
            others = [lane ^ half for lane in range(lanes.count)]
            total, half = builder.fadd(total, lanes.shuffle(total, total, others)), half // 2
        return builder.extract_element(total, I64(0))

    return a.dtype(a, b), emit


@inner
def dots(c: Array, a: Array, b_T: Array) -> None:
    """c = a b, from b's transpose where it lies. For a row or two, that beats copying b first."""
    for j in range(len(b_T)):
        for i in range(len(a)):
            c[i, j] = _dot(rows_of(a, i, 1), rows_of(b_T, j, 1))


@intrinsic
def _transpose_square(typing_context: Any, target: Any, source: Any) -> Any:
    """target = source.T for one vector's width of rows and columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = Lanes(builder, target.dtype)
        to, of = (View(context, builder, *x) for x in zip((target, source), values, strict=True))
        n, half = lanes.count, lanes.count // 2
        rows = [lanes.load(of.at(I64(i))) for i in range(n)]
        weave = [lane // 2 + lane % 2 * n for lane in range(n)]
        for _ in range(n.bit_length() - 1):  # log₂ n perfect shuffles make a transpose
            rows = [
                lanes.shuffle(rows[i], rows[i + half], [lane + start for lane in weave])
                for i in range(half)
                for start in (0, half)
            ]
        for i, row in enumerate(rows):
            lanes.store(row, to.at(I64(i)))

    return types.void(target, source), emit


@routine
def copy(target: Array, source: Array) -> None:
    """Copy source into the top left of target. Either may be a transposed view."""
    if target.strides[1] != target.itemsize:
        target, source = turned(target, True), turned(source, True)
    rows, columns = source.shape
    if source.strides[1] == source.itemsize:
        assign(block_of(target, 0, rows, 0, columns), source)
        return
    n = VECTOR_BYTES // source.itemsize
    if min(rows, columns) < n or source.strides[0] != source.itemsize:
        for i in range(rows):
            for j in range(columns):
                target[i, j] = source[i, j]
        return
    for j in range(0, columns, n):
        for i in range(0, rows, n):
            top, left = min(i, rows - n), min(j, columns - n)  # the last squares overlap
            square = block_of(turned(source, True), left, n, top, n)
            _transpose_square(block_of(target, top, n, left, n), square)


@inner
def clear_margin(matrix: Array, columns: int) -> None:
    """Zero what `own` added: leftovers there could be denormal, and those are slow."""
    assign(block_of(matrix, 0, len(matrix), columns, matrix.shape[1] - columns), 0)


@inner
def load(scratch: Array, weights: Array) -> None:
    """Copy weights into scratch memory, where `product` can take them as its b."""
    clear_margin(scratch, weights.shape[1])
    copy(scratch, weights)
