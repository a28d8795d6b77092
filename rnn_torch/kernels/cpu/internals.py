"""Every private name of Numba's that the kernels use. Look here first when its version moves."""

from collections.abc import Callable
from typing import Any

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


def load_quickly(compilable: Any) -> None:
    """Before it reads its cache, Numba imports all that compiling could need, SciPy included.

    That takes 0.3 seconds, and a kernel that is found there uses none of it.
    """
    compilable._cache.load_overload = compilable._cache._load_overload
