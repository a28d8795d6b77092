"""Runs the parts of a kernel on several threads.

Numba's own pools are unsafe after a fork or from two threads, and any second pool competes with
torch's workers, which spin between operations. So the caller lends us its `GOMP_parallel`. Where
there is none, each call starts threads of its own, by Python's portable function for that.
"""

import ctypes
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rnn_torch.kernels.cpu.jit import intrinsic
from rnn_torch.kernels.cpu.simd import I32, I64
from rnn_torch.kernels.interface import Team

# Multiply-adds that repay waking one more thread, and starting one.
MIN_WORK, MIN_WORK_TO_START = 200_000, 8_000_000
EVERY_PART = -1
_NUMBER_ARGUMENT = 2  # in LLVM, a kernel's arguments follow two pointers: result and exception
_START_THREAD = ctypes.cast(ctypes.pythonapi.PyThread_start_new_thread, ctypes.c_void_p).value or 0


class Part(NamedTuple):
    """The first argument of a function that can be shared out: which of `parts` to work on."""

    number: int
    parts: int
    threads: int
    launcher: int  # the address of `GOMP_parallel` or of `PyThread_start_new_thread`
    is_openmp: bool


WHOLE = Part(0, 1, 1, 0, False)


def parts_for(team: Team, work: int, at_most: int) -> Part:
    """So many multiply-adds, in as many parts as pay."""
    parts = min(team.size, work // (MIN_WORK if team.openmp else MIN_WORK_TO_START), at_most)
    if parts < 2:
        return WHOLE
    threads = team.size if team.openmp else parts  # OpenMP is slow to change its team's size
    if team.is_crowded:
        threads = 1
    return Part(EVERY_PART, parts, threads, team.openmp or _START_THREAD, team.openmp != 0)


@intrinsic
def ran_in_parts(typing_context: Any, part: Any) -> Any:
    """`if ran_in_parts(part): return` opens a function, much as `fork` would.

    Asked for EVERY_PART, it has the threads call that same function once for each part. They take
    the numbers from a counter, so the result does not depend on how many threads turn up.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number, _, threads, launcher, is_openmp = cgutils.unpack_tuple(builder, values[0])
        everything = builder.icmp_signed("==", number, I64(EVERY_PART))
        with builder.if_then(everything):
            arguments = list(builder.function.args)
            arguments[_NUMBER_ARGUMENT] = I64(0)  # the counter
            finished_threads = I64(0)
            fields = cgutils.make_anonymous_struct(builder, [*arguments, finished_threads])
            frame = cgutils.alloca_once_value(builder, fields)
            body = _thread_body(builder.function, fields.type)
            with builder.if_else(is_openmp) as (by_openmp, otherwise):
                with by_openmp:
                    count = builder.trunc(threads, I32)
                    _call(builder, launcher, ir.VoidType(), body, frame, count, I32(0))
                with otherwise:
                    _on_new_threads(builder, launcher, threads, body, frame)
        return everything

    return types.boolean(part), emit


def _call(builder: Any, address: Any, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), args)


def _last_field(builder: Any, frame: Any) -> Any:
    return cgutils.gep_inbounds(builder, frame, 0, len(frame.type.pointee) - 1)


def _on_new_threads(builder: Any, start: Any, threads: Any, body: Any, frame: Any) -> None:
    """This thread is one of them. It waits for all that did start, since they use its frame."""
    identifier = ir.IntType(8 * ctypes.sizeof(ctypes.c_ulong))
    running = cgutils.alloca_once_value(builder, I64(1))
    with cgutils.for_range(builder, builder.sub(threads, I64(1))):
        thread = _call(builder, start, identifier, body, frame)
        started = builder.zext(builder.icmp_signed("!=", thread, identifier(-1)), I64)
        builder.store(builder.add(builder.load(running), started), running)
    builder.call(body, [frame])

    wait, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(wait)
    builder.position_at_end(wait)
    finished = builder.load_atomic(_last_field(builder, frame), "acquire", 8)
    builder.cbranch(builder.icmp_signed("<", finished, builder.load(running)), wait, done)
    builder.position_at_end(done)


def _thread_body(kernel: Any, frame_type: Any) -> Any:
    """while (number := counter++) < parts: kernel(Part(number, parts, …), …)"""
    kind = ir.FunctionType(ir.VoidType(), [frame_type.as_pointer()])
    body = ir.Function(kernel.module, kind, kernel.module.get_unique_name("thread_body"))
    body.linkage = "internal"
    kernel.attributes.add("noinline")
    entry, take, run, done = (body.append_basic_block() for _ in range(4))
    builder = ir.IRBuilder(entry)
    fields = [cgutils.gep_inbounds(builder, body.args[0], 0, i) for i in range(len(frame_type))]
    arguments = [builder.load(field) for field in fields[:-1]]
    builder.branch(take)

    builder.position_at_end(take)
    number = builder.atomic_rmw("add", fields[_NUMBER_ARGUMENT], I64(1), "monotonic")
    parts = arguments[_NUMBER_ARGUMENT + 1]
    builder.cbranch(builder.icmp_signed("<", number, parts), run, done)

    builder.position_at_end(run)
    arguments[_NUMBER_ARGUMENT] = number
    builder.call(kernel, arguments)
    builder.branch(take)

    builder.position_at_end(done)
    builder.atomic_rmw("add", _last_field(builder, body.args[0]), I64(1), "release")
    builder.ret_void()
    return body
