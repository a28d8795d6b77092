"""Every private name of Numba's that the kernels use. Look here first when its version moves."""

import pickle
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, serialize
from numba.core.ccallback import CFunc
from numba.core.registry import cpu_target

# Kernels allocate nothing, so they need no reference counts, and compile in half the time.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}


class _Whole(codegen.JITCodeLibrary):
    """A kernel with all that it calls. Numba would optimise it three times, and once is enough."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Piece(_Whole):
    """A function that only kernels call. It is optimised with them, and needs no machine code."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what its callers link
        for function in _defined(self._shared_module):
            if function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"  # it may arrive by way of several callers
        for function in _defined(self._final_module):
            function.linkage = "available_externally"  # for which LLVM emits nothing


def _defined(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


def _compiling_into(kind: type[_Whole]) -> dict[str, Any]:
    class Compiler(compiler.Compiler):
        def compile_extra(self, function: Callable[..., object]) -> Any:
            self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return {"pipeline_class": Compiler}


AS_A_WHOLE, AS_A_PIECE = _compiling_into(_Whole), _compiling_into(_Piece)


def target() -> tuple[str, str, str]:
    """The triple, processor and features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def value_of(structure: Any) -> Any:
    """The LLVM value of a structure that an intrinsic has filled in."""
    return structure._getvalue()


def c_function(function: Callable[..., None], signature: Any, options: dict[str, Any]) -> Any:
    """As `numba.cfunc` gives it, but not yet compiled."""
    kinds = signature.args, signature.return_type
    return CFunc(function, kinds, locals={}, options=options, **AS_A_WHOLE)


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
