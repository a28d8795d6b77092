"""The one door into the kernels: it checks their arguments' types, and compiles on first use.

What has been compiled is kept on disk (cache.py). A kernel allocates nothing and checks no
bounds: its launcher makes the arrays, and checks their shapes with `matrix`.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from rnn_torch.kernels.cpu import internals
from rnn_torch.kernels.cpu.cache import Cache, NotCompiledError, WithoutCompiling

Array = NDArray[Any]
OptionalArray = Any  # None where a launcher is called, and an array of no rows in its kernel
Function = Callable[..., Any]

FLOATS = np.dtype(np.float32), np.dtype(np.float64)
NO_ROWS = {dtype: np.empty((0, 0), dtype) for dtype in FLOATS}
_OPTIONS: dict[str, Any] = internals.NO_ALLOCATION | {"error_model": "numpy"}
INTERPRETED_STEPS = 200_000  # of a small kernel take Python about as long as compiling it does
_compiling = threading.RLock()


def matrix(array: Array | None, shape: tuple[int, int], dtype: np.dtype[Any]) -> Array:
    """The array, if it has the shape that a kernel will assume. None gives one of no rows."""
    if array is None:
        return NO_ROWS[dtype]
    if array.shape != shape:
        raise ValueError(f"a tensor of shape {array.shape} does not fit; expected {shape}")
    return array


def intrinsic(typer: Function) -> Any:
    """A kernel statement made of LLVM instructions. Callers leave out the typing context."""
    return numba.extending.intrinsic(typer)


def inner(function: Function) -> Any:
    """A small function that kernels call. Each of them gets a copy."""
    return numba.extending.register_jitable(**_OPTIONS, **internals.AS_A_PIECE)(function)


class Routine:
    """A large function over matrices that is compiled once, for all the kernels that call it."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.compiled: dict[Any, Any] = {}

    def signature(self, dtype: Any) -> Any:
        kinds = {Array: types.Array(dtype, 2, "A"), bool: types.boolean}
        *parameters, _ = self.function.__annotations__.values()
        return types.void(*(kinds[parameter] for parameter in parameters))

    def symbol(self, dtype: Any) -> str:
        return f"rnn_torch_{self.function.__name__}_{dtype}"

    def load(self, dtype: Any) -> None:
        if dtype not in self.compiled:
            compiled = internals.c_function(self.function, self.signature(dtype), _OPTIONS)
            internals.use_cache(compiled, Cache(self.function))
            compiled.compile()
            self.compiled[dtype] = compiled
            binding.add_symbol(self.symbol(dtype), self.compiled[dtype].address)


def routine(function: Function) -> Any:
    """A kernel statement that calls the function as a `Routine`. List it in `kernel_calling`."""
    shared = Routine(function)

    def typer(typing_context: Any, *args: Any) -> Any:
        dtype = args[0].dtype

        def emit(context: Any, builder: Any, signature: Any, packed: Any) -> None:
            values = cgutils.unpack_tuple(builder, packed[0])
            kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
            callee = cgutils.get_or_insert_function(builder.module, kind, shared.symbol(dtype))
            builder.call(callee, values)

        return types.void(types.StarArgTuple.from_types(shared.signature(dtype).args)), emit

    statement = intrinsic(typer)
    statement.routine = shared
    return statement


def kernel(function: Function, routines: tuple[Any, ...] = ()) -> Function:
    """A function that Python calls, with the GIL released.

    Its arguments are numbers, arrays and named tuples of those. Numba's dispatcher passes only
    the types that have been compiled, and `_checked_types` sees to which those are.
    """
    dispatcher: Any = None

    def build(signatures: list[tuple[Any, ...]]) -> Any:
        options: dict[str, Any] = _OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}
        compiled = numba.njit(**options, **internals.AS_A_WHOLE)(function)
        internals.use_cache(compiled, Cache(function))
        for signature in signatures:
            compiled.compile(signature)
        compiled.disable_compile()
        return compiled

    def call(*args: Any) -> Any:
        nonlocal dispatcher
        try:
            return dispatcher(*args)
        except TypeError:  # not yet compiled, or not for these types
            signature, dtype = _checked_types(args)
        with _compiling:
            for statement in routines:
                statement.routine.load(dtype)
            known = dispatcher.signatures if dispatcher else []
            if signature not in known:
                dispatcher = build([*known, signature])
        return dispatcher(*args)

    return call


def kernel_calling(*routines: Any) -> Callable[[Function], Function]:
    return functools.partial(kernel, routines=routines)


def small_kernel(steps_from: str) -> Callable[[Function], Function]:
    """A kernel that is also plain Python, with the same results to the last bit.

    Until it is in the cache, short jobs are interpreted. Their length is the named argument's.
    """

    def decorate(function: Function) -> Function:
        compiled, place = kernel(function), function.__code__.co_varnames.index(steps_from)
        steps_left = INTERPRETED_STEPS

        def call(*args: Any) -> Any:
            nonlocal steps_left
            if steps_left > 0:
                steps_left -= args[place].size
                with contextlib.suppress(NotCompiledError), WithoutCompiling():
                    result = compiled(*args)
                    steps_left = 0
                    return result
                if steps_left > 0:
                    with np.errstate(over="ignore"):  # hashes wrap around
                        return function(*args)
            return compiled(*args)

        return call

    return decorate


def _arrays(kinds: Any) -> Iterator[Any]:
    for kind in kinds:
        if isinstance(kind, types.Array):
            yield kind
        elif isinstance(kind, types.BaseTuple):
            yield from _arrays(kind)


def _checked_types(args: tuple[Any, ...]) -> tuple[tuple[Any, ...], Any]:
    """The arguments' Numba types, and the one float type among their arrays."""
    signature = tuple(numba.typeof(value) for value in args)
    floats = set()
    for array in _arrays(signature):
        if array.layout != "C" or not array.mutable or not array.aligned:
            raise ValueError(f"a kernel takes writable arrays in C order, not {array}")
        if isinstance(array.dtype, types.Float):
            floats.add(array.dtype)
    if len(floats) > 1:
        raise ValueError("expected tensors of one type, but got both float32 and float64")
    return signature, floats.pop() if floats else None
