"""Every private name of Numba's that the kernels use. Look here first when its version moves."""

from typing import Any

from numba.core.registry import cpu_target

# Kernels allocate nothing, so they need no reference counts, and compile in half the time.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}


def target() -> tuple[str, str, str]:
    """The triple, processor and features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def value_of(structure: Any) -> Any:
    """The LLVM value of a structure that an intrinsic has filled in."""
    return structure._getvalue()
