"""How kernels are compiled: on first use, once a float type, and kept in Numba's disk cache."""

import contextlib
import itertools
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import types

# Numba's cache watches only the file of the outermost function, so the name covers the others.
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))
_compilations = itertools.count()


def intrinsic(typer: Callable[..., Any]) -> Any:
    """A kernel statement made of LLVM instructions. Callers leave out the typing context."""
    return numba.extending.intrinsic(typer)


def inner(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It allocates nothing, so it counts no references."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **options)(function)


def inline(function: Callable[..., Any]) -> Any:
    """An inner function that returns a view, which Numba allows only when it is inlined."""
    return numba.njit(inline="always")(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that Python calls, with the GIL released. Arrays may have any strides.

    It is compiled once for each dtype of its first argument, which is an array.
    """
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled: dict[np.dtype[Any], Callable[..., Any]] = {}

    def call(*args: Any) -> Any:
        dtype = args[0].dtype
        if dtype not in compiled:
            compiled[dtype] = _compile(function, tuple(map(_general_type, args)))
        return compiled[dtype](*args)

    return call


def _general_type(value: Any) -> Any:
    kind = numba.typeof(value)
    return kind.copy(layout="A") if isinstance(kind, types.Array) else kind


def _compile(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError):  # no writable folder anywhere: compile every time
        dispatcher.enable_caching()
    if not _is_cached(dispatcher, signature) and next(_compilations) == 0:
        print("Compiling the CPU kernels for this machine; they are then cached.", file=sys.stderr)
    dispatcher.compile(signature)
    dispatcher.disable_compile()  # contiguous arrays now convert to the general signature
    return dispatcher


def _is_cached(dispatcher: Any, signature: tuple[Any, ...]) -> bool:
    cache = dispatcher._cache
    if cache.cache_path is None:
        return False
    key = cache._index_key(signature, dispatcher.targetctx.codegen())
    return key in cache._cache_file._load_index()
