"""Runs the parts of a kernel on the host's OpenMP threads.

Numba's own pools are unsafe after a fork or from two threads, and any second pool competes with
torch's workers, which spin between operations. So the caller lends us its `GOMP_parallel`.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rnn_torch.kernels.jit import intrinsic
from rnn_torch.kernels.simd import I32, I64

MIN_WORK = 200_000  # multiply-adds that repay waking one more thread
EVERY_PART = -1
_NUMBER_ARGUMENT = 2  # in LLVM, a kernel's arguments follow two pointers: result and exception


class Part(NamedTuple):
    """The first argument of a kernel that can be shared out: which of `parts` to work on."""

    number: int
    parts: int
    launcher: int


WHOLE = Part(0, 1, 0)


class Team(NamedTuple):
    """The address of `GOMP_parallel`, and how many threads it may use."""

    launcher: int = 0
    size: int = 1

    def share(self, work: int, at_most: int) -> Part:
        """So many multiply-adds, in as many parts as pay."""
        parts = min(self.size, work // MIN_WORK, at_most)
        return Part(EVERY_PART, parts, self.launcher) if parts > 1 else WHOLE


ALONE = Team()


@intrinsic
def ran_in_parts(typing_context: Any, part: Any) -> Any:
    """`if ran_in_parts(part): return` opens a kernel, much as `fork` would.

    Asked for EVERY_PART, it has the threads call that same kernel once for each part. They take
    the numbers from a counter, so the result does not depend on how many threads turn up.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number, _, launcher = cgutils.unpack_tuple(builder, values[0])
        everything = builder.icmp_signed("==", number, I64(EVERY_PART))
        with builder.if_then(everything):
            arguments = list(builder.function.args)
            arguments[_NUMBER_ARGUMENT] = I64(0)  # the counter
            frame = cgutils.make_anonymous_struct(builder, arguments)
            pointer = cgutils.alloca_once_value(builder, frame)
            body = _thread_body(builder.function, frame.type)
            kind = ir.FunctionType(ir.VoidType(), [body.type, pointer.type, I32, I32])
            launch = builder.inttoptr(launcher, kind.as_pointer())
            builder.call(launch, [body, pointer, I32(0), I32(0)])  # 0: the usual team
        return everything

    return types.boolean(part), emit


def _thread_body(kernel: Any, frame_type: Any) -> Any:
    """while (number := counter++) < parts: kernel(Part(number, parts, …), …)"""
    kind = ir.FunctionType(ir.VoidType(), [frame_type.as_pointer()])
    body = ir.Function(kernel.module, kind, kernel.module.get_unique_name("thread_body"))
    body.linkage = "internal"
    kernel.attributes.add("noinline")
    entry, take, run, done = (body.append_basic_block() for _ in range(4))
    builder = ir.IRBuilder(entry)
    fields = [cgutils.gep_inbounds(builder, body.args[0], 0, i) for i in range(len(frame_type))]
    arguments = [builder.load(field) for field in fields]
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
    builder.ret_void()
    return body
