"""Views of a matrix inside a kernel, without the checks and reference counts of a slice."""

from typing import Any

from numba import types

from rnn_torch.kernels.cpu.internals import value_of
from rnn_torch.kernels.cpu.jit import inner, intrinsic
from rnn_torch.kernels.cpu.simd import I64, VECTOR_BYTES, View


def _matrix_type(array: Any) -> Any:
    return types.Array(array.dtype, 2, "A")


def _matrix(context: Any, builder: Any, kind: Any, address: Any, shape: Any, strides: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(address, array.data.type)
    itemsize = kind.dtype.bitwidth // 8
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return value_of(array)


@intrinsic
def block_of(typing_context: Any, matrix: Any, top: Any, height: Any, left: Any, width: Any) -> Any:
    """matrix[top : top + height, left : left + width]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = View(context, builder, matrix, values[0])
        start, shape = view.at(values[1], values[3]), [values[2], values[4]]
        return _matrix(context, builder, signature.return_type, start, shape, view.strides)

    return _matrix_type(matrix)(matrix, types.intp, types.intp, types.intp, types.intp), emit


@intrinsic
def rows_of(typing_context: Any, matrix: Any, top: Any, height: Any) -> Any:
    """matrix[top : top + height]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = View(context, builder, matrix, values[0])
        start, shape = view.at(values[1]), [values[2], view.shape[1]]
        return _matrix(context, builder, signature.return_type, start, shape, view.strides)

    return _matrix_type(matrix)(matrix, types.intp, types.intp), emit


@intrinsic
def turned(typing_context: Any, matrix: Any, transpose: Any) -> Any:
    """matrix.T if transpose else matrix"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = View(context, builder, matrix, values[0])
        shape, strides = (
            [builder.select(values[1], pair[1 - axis], pair[axis]) for axis in (0, 1)]
            for pair in (view.shape, view.strides)
        )
        return _matrix(context, builder, signature.return_type, view.address, shape, strides)

    return _matrix_type(matrix)(matrix, types.boolean), emit


@intrinsic
def matrix_at(typing_context: Any, like: Any, address: Any, height: Any, width: Any) -> Any:
    """The matrix in C order that starts at an address, with the float type of `like`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        itemsize = I64(like.dtype.bitwidth // 8)
        strides = [builder.mul(values[3], itemsize), itemsize]
        return _matrix(context, builder, signature.return_type, values[1], values[2:], strides)

    return _matrix_type(like)(like, types.intp, types.intp, types.intp), emit


@intrinsic
def own(typing_context: Any, scratch: Any, number: Any, columns: Any) -> Any:
    """One part's matrix of a `scratch.reserve`, with its columns widened to whole vectors."""
    lanes = VECTOR_BYTES * 8 // scratch.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = View(context, builder, scratch, values[0])
        width = builder.and_(builder.add(values[2], I64(lanes - 1)), I64(-lanes))
        start, shape = view.at(values[1]), [view.shape[1], width]
        return _matrix(context, builder, signature.return_type, start, shape, view.strides[1:])

    return _matrix_type(scratch)(scratch, types.intp, types.intp), emit


@inner
def in_whole_vectors(columns: int, itemsize: int) -> int:
    lanes = VECTOR_BYTES // itemsize
    return (columns + lanes - 1) // lanes * lanes
