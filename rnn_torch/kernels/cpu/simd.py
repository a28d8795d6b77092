"""SIMD for Numba: vectors as wide as the target's registers, and loops over rows of them.

The functions here run at compile time and emit LLVM instructions, which LLVM lowers to AVX-512,
AVX2 or NEON. The elements of a row must be adjacent in memory.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from rnn_torch.kernels.cpu import internals
from rnn_torch.kernels.cpu.jit import intrinsic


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
SATURATED = 40  # past ± this, eˣ leaves tanh and the sigmoid at their limits, even in float64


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

    def along_a_row(self, columns: Any, one_vector: Callable[[Any, Any], None]) -> None:
        """Emits `one_vector(byte offset, mask)` for each whole vector, and for what is left."""
        builder = self.builder
        whole, rest = builder.udiv(columns, I64(self.count)), builder.urem(columns, I64(self.count))
        with cgutils.for_range(builder, whole) as vectors:
            one_vector(builder.mul(vectors.index, I64(VECTOR_BYTES)), None)
            keep_loop(builder)
        with builder.if_then(builder.icmp_unsigned("!=", rest, I64(0))):
            one_vector(builder.mul(whole, I64(VECTOR_BYTES)), self.first(rest))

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

    def __rsub__(self, number: float) -> "Vector":
        return self.like(number) - self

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

    def _exp(self) -> tuple["Vector", "Vector"]:
        """eˣ as 2ⁿ and eʳ - 1, where x = n ln 2 + r and |r| ≤ 0.35."""
        lanes, builder = self.lanes, self.lanes.builder
        x = self.where(">", SATURATED, SATURATED, self)
        x = x.where("<", -SATURATED, -SATURATED, x)

        # Adding so large a number rounds to a whole n, and leaves n + bias in the lowest bits.
        mantissa, bias = (23, 127) if lanes.bits == 32 else (52, 1023)
        rounded = x * math.log2(math.e) + (2.0**mantissa + bias)
        integers = ir.VectorType(ir.IntType(lanes.bits), lanes.count)
        low_bits = builder.bitcast(rounded.value, integers)
        exponent = builder.shl(low_bits, integers([mantissa] * lanes.count))
        power_of_two = Vector(lanes, builder.bitcast(exponent, lanes.type))

        r = x - (rounded - (2.0**mantissa + bias)) * math.log(2)
        terms = 7 if lanes.bits == 32 else 13  # of Taylor's series, for the type's precision
        series = self.like(1 / math.factorial(terms))
        for k in range(terms - 1, 1, -1):
            series = series * r + 1 / math.factorial(k)
        return power_of_two, r * r * series + r

    def tanh(self) -> "Vector":
        """(e²ˣ - 1) / (e²ˣ + 1), to a few units in the last place, near zero too."""
        scale, rest = (self + self)._exp()
        expm1 = scale * rest + (scale - 1)
        return expm1 / (expm1 + 2)

    def sigmoid(self) -> "Vector":
        """eˣ / (eˣ + 1)"""
        scale, rest = self._exp()
        exp = scale * rest + scale
        return exp / (exp + 1)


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

    def row(self, index: Any) -> Any:
        """A single row stands for every row."""
        return self.at(index) if len(self.shape) == 2 else self.address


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


class Groups:
    """One vector's place in each of a row's groups of columns, such as a cell's gates."""

    def __init__(self, lanes: Lanes, address: Any, group_bytes: Any) -> None:
        self.lanes, self.address, self.group_bytes = lanes, address, group_bytes

    def _at(self, group: int) -> Any:
        builder = self.lanes.builder
        return builder.add(self.address, builder.mul(I64(group), self.group_bytes))

    def read(self, count: int) -> list[Vector]:
        return [Vector(self.lanes, self.lanes.load(self._at(group))) for group in range(count)]

    def write(self, vectors: Sequence[Vector]) -> None:
        for group, vector in enumerate(vectors):
            self.lanes.store(vector.value, self._at(group))


def groupwise(formula: Callable[..., None]) -> Any:
    """Turn `formula(owner, a, …)` on `Groups` into a kernel statement `f(owner, width, a, …)`.

    Each group of a matrix has `width` columns, which are whole vectors. `a` sets the number of
    rows, and rows are broadcast. The owner is a named tuple, and the formula gets its defaults.
    """

    def emit(context: Any, builder: Any, signature: Any, packed: Any) -> None:
        owner, _, *kinds = signature.args[0]
        _, width, *arrays = cgutils.unpack_tuple(builder, packed[0])
        views = [View(context, builder, *pair) for pair in zip(kinds, arrays, strict=True)]
        lanes = Lanes(builder, kinds[0].dtype)
        group_bytes = builder.mul(width, I64(lanes.bits // 8))
        with cgutils.for_range(builder, views[0].shape[0]) as rows:
            starts = [view.row(rows.index) for view in views]
            vectors = cgutils.for_range_slice(builder, I64(0), group_bytes, I64(VECTOR_BYTES))
            with vectors as (offset, _):
                places = [Groups(lanes, builder.add(at, offset), group_bytes) for at in starts]
                formula(owner.instance_class(), *places)
                keep_loop(builder)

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

    def one_vector(row: Any, offset: Any, mask: Any) -> None:
        def address(view: View) -> Any:
            return builder.add(view.row(row), offset)

        loaded = (lanes.load(address(x), mask) if isinstance(x, View) else x for x in inputs)
        result = formula(*(Vector(lanes, x) for x in loaded))
        lanes.store(result.value, address(out), mask)

    with cgutils.for_range(builder, out.shape[0] if len(out.shape) == 2 else I64(1)) as rows:
        lanes.along_a_row(out.shape[-1], functools.partial(one_vector, rows.index))
        keep_loop(builder)


def keep_loop(builder: Any) -> None:
    """An empty statement that stops LLVM from unrolling a short loop or calling memset for it."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


assign = elementwise(lambda x: x)
add = elementwise(lambda a, b: a + b)


def fetch_line(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, cgutils.voidptr_t), I32(0), I32(3), I32(1)])


def prefetch(array: Any, index: Any) -> None:
    """Start to fetch array[index], a number or a row, into the cache. Python has no need to."""


@type_callable(prefetch)
def _type_of_prefetch(typing_context: Any) -> Any:
    return lambda array, index: types.void


@lower_builtin(prefetch, types.Array, types.int64)
def _emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view = View(context, builder, signature.args[0], values[0])
    start = view.at(values[1])
    end = builder.add(start, view.strides[0])
    with cgutils.for_range_slice(builder, start, end, I64(LINE)) as (line, _):
        fetch_line(builder, line)
        keep_loop(builder)
    return context.get_dummy_value()
