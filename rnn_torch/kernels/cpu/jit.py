"""The one door into the kernels: it checks their arguments' types, and compiles on first use.

Numba keeps what it has compiled in its disk cache. A kernel allocates nothing and checks no
bounds: its launcher makes the arrays, and checks their shapes with `matrix`.
"""

import functools
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, event
from numpy.typing import NDArray

from rnn_torch.kernels.cpu import internals

Array = NDArray[Any]
OptionalArray = Any  # None where a launcher is called, and an array of no rows in its kernel
Function = Callable[..., Any]

FLOATS = np.dtype(np.float32), np.dtype(np.float64)
NO_ROWS = {dtype: np.empty((0, 0), dtype) for dtype in FLOATS}
_OPTIONS: dict[str, Any] = internals.NO_ALLOCATION | {"error_model": "numpy"}
# Numba's cache watches only the file of the outermost function, so the name covers the others.
_FILES = sorted(Path(__file__).parent.glob("*.py"))
_VERSION = zlib.crc32(b"".join(path.read_bytes() for path in _FILES))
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
    return numba.extending.register_jitable(**_OPTIONS)(function)


class Routine:
    """A large function over matrices that is compiled once, for all the kernels that call it."""

    def __init__(self, function: Function) -> None:
        self.function = _versioned(function)
        self.compiled: dict[Any, Any] = {}

    def signature(self, dtype: Any) -> Any:
        kinds = {Array: types.Array(dtype, 2, "A"), bool: types.boolean}
        *parameters, _ = self.function.__annotations__.values()
        return types.void(*(kinds[parameter] for parameter in parameters))

    def symbol(self, dtype: Any) -> str:
        return f"rnn_torch_{self.function.__name__}_{dtype}"

    def load(self, dtype: Any) -> None:
        def build(cache: bool) -> Any:
            compiled = internals.c_function(self.function, self.signature(dtype), _OPTIONS)
            if cache:
                compiled.enable_caching()
                internals.load_quickly(compiled)
            compiled.compile()
            return compiled

        if dtype not in self.compiled:
            self.compiled[dtype] = _cached(build, self.function)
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
    function = _versioned(function)
    signatures: list[tuple[Any, ...]] = []
    dispatcher: Any = None

    def build(cache: bool) -> Any:
        compiled = numba.njit(cache=cache, nogil=True, **_OPTIONS)(function)
        if cache:
            internals.load_quickly(compiled)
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
            if dispatcher is None or signature not in dispatcher.signatures:
                signatures[:] = [*(dispatcher.signatures if dispatcher else []), signature]
                dispatcher = _cached(build, function)
        return dispatcher(*args)

    return call


def kernel_calling(*routines: Any) -> Callable[[Function], Function]:
    return functools.partial(kernel, routines=routines)


def _versioned(function: Function) -> Function:
    function.__qualname__ += f"_{_VERSION:08x}"
    return function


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


class _Announcer(event.Listener):
    """Explains the wait, once. Numba tells it of a compilation, and not of a load from disk."""

    told = False

    def on_start(self, _: Any) -> None:
        if not self.told:
            self.told = True
            print("Compiling the CPU kernels for this machine, once.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


_ANNOUNCER = _Announcer()


def _cached(build: Callable[[bool], Any], function: Function) -> Any:
    """`build(cache=True)`, unless the cache is damaged or cannot be written to."""
    with event.install_listener("numba:compile", _ANNOUNCER):
        try:
            return build(True)
        except Exception:  # a damaged pickle can raise anything; a real fault raises again below
            try:
                numba.njit(cache=True)(function).recompile()  # which empties its cache
                return build(True)
            except (RuntimeError, OSError):
                return build(False)
