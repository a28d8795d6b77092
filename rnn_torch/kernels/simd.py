"""SIMD for Numba: vectors as wide as the target's registers, and loops over rows of them.

The functions here run at compile time and emit LLVM instructions, which LLVM lowers to AVX-512,
AVX2 or NEON. The elements of a row must be adjacent in memory.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from rnn_torch.kernels import internals
from rnn_torch.kernels.jit import intrinsic


def _registers() -> tuple[int, int]:
    """The width in bytes and the number of the target's vector registers, as LLVM uses them."""
    triple, cpu, features = internals.target()
    if not triple.startswith("x86"):
        return 16, 32
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features)
    wide = "<16 x float>"
    probe = f"define {wide} @f({wide} %a) {{ %b = fadd {wide} %a, %a ret {wide} %b }}"
    assembly = machine.emit_assembly(binding.parse_assembly(probe, binding.create_context()))
    if "zmm" in assembly:  # AVX-512
        return 64, 32
    return (32, 16) if "ymm" in assembly else (16, 16)  # AVX2, or SSE2


VECTOR_BYTES, REGISTERS = _registers()
I32, I64 = ir.IntType(32), ir.IntType(64)
LINE = 64  # bytes in a cache line
SATURATED = 40  # past ± this, e²ˣ leaves tanh at ±1 even in float64


class Lanes:
    """Emits loads, stores and broadcasts for vectors of one float type."""

    def __init__(self, builder: Any, dtype: Any) -> None:
        self.builder = builder
        self.bits = dtype.bitwidth
        self.count = VECTOR_BYTES * 8 // self.bits
        self.scalar = ir.FloatType() if self.bits == 32 else ir.DoubleType()
        self.type = ir.VectorType(self.scalar, self.count)

    def constant(self, value: float) -> Any:
        return ir.Constant(self.type, [value] * self.count)

    def shuffle(self, a: Any, b: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(I32, self.count)(lanes))

    def broadcast(self, scalar: Any) -> Any:
        blank = ir.VectorType(scalar.type, self.count)(ir.Undefined)
        first = self.builder.insert_element(blank, scalar, I32(0))
        return self.shuffle(first, blank, [0] * self.count)

    def first(self, n: Any) -> Any:
        """The mask of the first n lanes."""
        numbers = ir.VectorType(I32, self.count)(list(range(self.count)))
        return self.builder.icmp_signed("<", numbers, self.broadcast(self.builder.trunc(n, I32)))

    def load(self, address: Any, mask: Any = None) -> Any:
        pointer = self.builder.inttoptr(address, self.type.as_pointer())
        if mask is None:
            return self.builder.load(pointer, align=1)
        return self.call("masked.load", self.type, pointer, I32(1), mask, self.constant(0))

    def store(self, value: Any, address: Any, mask: Any = None) -> None:
        pointer = self.builder.inttoptr(address, self.type.as_pointer())
        if mask is None:
            self.builder.store(value, pointer, align=1)
        else:
            self.call("masked.store", ir.VoidType(), value, pointer, I32(1), mask)

    def call(self, name: str, returns: Any, *args: Any) -> Any:
        name = f"llvm.{name}.v{self.count}f{self.bits}" + (".p0" if "masked" in name else "")
        kind = ir.FunctionType(returns, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, args)


def _operator(instruction: str) -> Callable[["Vector", "Vector | float"], "Vector"]:
    def apply(a: "Vector", b: "Vector | float") -> "Vector":
        emit = getattr(a.lanes.builder, instruction)
        return Vector(a.lanes, emit(a.value, a.like(b).value, flags=["contract"]))

    return apply


class Vector:
    """One register's value, with Python's arithmetic operators."""

    def __init__(self, lanes: Lanes, value: Any) -> None:
        self.lanes, self.value = lanes, value

    __add__, __sub__ = _operator("fadd"), _operator("fsub")
    __mul__, __truediv__ = _operator("fmul"), _operator("fdiv")

    def like(self, x: "Vector | float") -> "Vector":
        return x if isinstance(x, Vector) else Vector(self.lanes, self.lanes.constant(x))

    def apply(self, name: str) -> "Vector":
        return Vector(self.lanes, self.lanes.call(name, self.lanes.type, self.value))

    def where(
        self, test: str, bound: float, then: "Vector | float", otherwise: "Vector"
    ) -> "Vector":
        """`then` where `self <test> bound` holds. No test holds for NaN."""
        builder = self.lanes.builder
        holds = builder.fcmp_ordered(test, self.value, self.like(bound).value)
        return Vector(self.lanes, builder.select(holds, self.like(then).value, otherwise.value))

    def power_of_two(self) -> "Vector":
        """2ⁿ for a whole number n, by moving n into the exponent's bits."""
        lanes, builder = self.lanes, self.lanes.builder
        mantissa, bias = (23, 127) if lanes.bits == 32 else (52, 1023)
        integers = ir.VectorType(ir.IntType(lanes.bits), lanes.count)
        low_bits = builder.bitcast((self + (2.0**mantissa + bias)).value, integers)
        exponent = builder.shl(low_bits, integers([mantissa] * lanes.count))
        return Vector(lanes, builder.bitcast(exponent, lanes.type))

    def tanh(self) -> "Vector":
        """(e²ˣ - 1) / (e²ˣ + 1), to a few units in the last place, near zero too."""
        x = self + self
        x = x.where(">", SATURATED, SATURATED, x)
        x = x.where("<", -SATURATED, -SATURATED, x)
        n = (x * math.log2(math.e)).apply("rint")
        r = x - n * math.log(2)  # eˣ = 2ⁿ eʳ with |r| ≤ 0.35
        terms = 7 if self.lanes.bits == 32 else 13  # of eʳ - 1, for the type's precision
        series = self.like(1 / math.factorial(terms))
        for k in range(terms - 1, 1, -1):
            series = series * r + 1 / math.factorial(k)
        scale = n.power_of_two()
        expm1 = scale * (r * r * series + r) + (scale - 1)
        return expm1 / (expm1 + 2)


class View:
    """The address, shape and byte strides of a Numba array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder = builder
        self.address = builder.ptrtoint(array.data, I64)
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.strides = cgutils.unpack_tuple(builder, array.strides)

    def at(self, *index: Any) -> Any:
        address = self.address
        for i, stride in zip(index, self.strides, strict=False):
            address = self.builder.add(address, self.builder.mul(i, stride))
        return address


def elementwise(formula: Callable[..., Vector]) -> Any:
    """Turn `formula(a, b, …)` into a kernel statement `f(out, a, b, …)`.

    `out` is a row or a matrix and sets the extent. Scalars and rows are broadcast.
    """

    def emit(context: Any, builder: Any, signature: Any, packed: Any) -> None:
        values = cgutils.unpack_tuple(builder, packed[0])
        _emit_loop(context, builder, formula, list(signature.args[0]), values)

    return _statement(emit)


def elementwise_method(name: str) -> Any:
    """A kernel statement `f(owner, out, a, b, …)`, with the formula `type(owner).name`.

    The owner is a named tuple, so Numba knows its class, and compiles only that one's formula.
    """

    def emit(context: Any, builder: Any, signature: Any, packed: Any) -> None:
        owner, *kinds = signature.args[0]
        values = cgutils.unpack_tuple(builder, packed[0])[1:]
        _emit_loop(context, builder, getattr(owner.instance_class, name), kinds, values)

    return _statement(emit)


def _statement(emit: Callable[..., None]) -> Any:
    def typer(typing_context: Any, *args: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(args)), emit

    return intrinsic(typer)


def _emit_loop(
    context: Any, builder: Any, formula: Callable[..., Vector], kinds: list[Any], values: list[Any]
) -> None:
    dtype = kinds[0].dtype
    lanes = Lanes(builder, dtype)

    def operand(kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            return View(context, builder, kind, value)
        return lanes.broadcast(context.cast(builder, value, kind, dtype))

    out, *inputs = map(operand, kinds, values)

    def one_vector(row: Any, index: Any, mask: Any) -> None:
        def address(view: View) -> Any:
            start = view.at(row) if len(view.shape) == 2 else view.address
            return builder.add(start, builder.mul(index, I64(VECTOR_BYTES)))

        loaded = (lanes.load(address(x), mask) if isinstance(x, View) else x for x in inputs)
        result = formula(*(Vector(lanes, x) for x in loaded))
        lanes.store(result.value, address(out), mask)

    whole = builder.udiv(out.shape[-1], I64(lanes.count))
    rest = builder.urem(out.shape[-1], I64(lanes.count))
    with cgutils.for_range(builder, out.shape[0] if len(out.shape) == 2 else I64(1)) as rows:
        with cgutils.for_range(builder, whole) as vectors:
            one_vector(rows.index, vectors.index, None)
            keep_loop(builder)
        with builder.if_then(builder.icmp_unsigned("!=", rest, I64(0))):
            one_vector(rows.index, whole, lanes.first(rest))
        keep_loop(builder)


def keep_loop(builder: Any) -> None:
    """An empty statement that stops LLVM from unrolling a short loop or calling memset for it."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


assign = elementwise(lambda x: x)
add = elementwise(lambda a, b: a + b)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to fetch array[index], a number or a row, into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        view = View(context, builder, array, values[0])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, I32, I32, I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = view.at(values[1])
        end = builder.add(start, view.strides[0])
        with cgutils.for_range_slice(builder, start, end, I64(LINE)) as (line, _):
            pointer = builder.inttoptr(line, cgutils.voidptr_t)
            builder.call(function, [pointer, I32(0), I32(3), I32(1)])
            keep_loop(builder)

    return types.void(array, types.intp), emit
