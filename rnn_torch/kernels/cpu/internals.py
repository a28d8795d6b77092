"""Every private name of Numba's that the kernels use. Look here first when its version moves."""

import pickle
from collections.abc import Callable
from typing import Any

from numba.core import compiler, serialize
from numba.core.ccallback import CFunc
from numba.core.registry import cpu_target

# Kernels allocate nothing, so they need no reference counts, and compile in half the time.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}


def target() -> tuple[str, str, str]:
    """The triple, processor and features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def value_of(structure: Any) -> Any:
    """The LLVM value of a structure that an intrinsic has filled in."""
    return structure._getvalue()


def c_function(function: Callable[..., None], signature: Any, options: dict[str, Any]) -> Any:
    """As `numba.cfunc` gives it, but not yet compiled."""
    return CFunc(function, (signature.args, signature.return_type), locals={}, options=options)


class _Adapter:
    """Gives a cache of bytes the two methods that Numba calls."""

    def __init__(self, cache: Any) -> None:
        self.cache = cache

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = self.cache.read(signature)
        return stored and compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self.cache.write(signature, serialize.dumps(compiled._reduce()))


def use_cache(compilable: Any, cache: Any) -> None:
    compilable._cache = _Adapter(cache)
