"""Runs the parts of a kernel on the host's OpenMP threads.

Numba's own pools are unsafe after a fork or from two threads, and any second pool competes with
torch's workers, which spin between operations. So the caller lends us its `GOMP_parallel`.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types

from rnn_torch.kernels.jit import intrinsic
from rnn_torch.kernels.simd import I32, I64

MIN_WORK = 200_000  # multiply-adds that repay waking one more thread


class Team(NamedTuple):
    """The address of `GOMP_parallel`, and how many threads it may use."""

    launcher: int = 0
    size: int = 1

    def parts(self, work: int, at_most: int) -> int:
        return max(1, min(self.size, work // MIN_WORK, at_most))


ALONE = Team()


def in_parts(work: Any) -> Any:
    """A kernel statement `run(launcher, parts, *args)` that calls each `work(i, parts, *args)`.

    Threads take part numbers from a counter, so the result does not depend on how many turn up.
    """

    def typer(typing_context: Any, *args: Any) -> Any:
        kinds = (types.intp, *map(types.unliteral, args[1:]))
        work.compile(kinds)
        compiled = work.overloads[kinds]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            launcher, *shared = cgutils.unpack_tuple(builder, values[0])
            frame = cgutils.make_anonymous_struct(builder, [I64(0), *shared])
            body = _thread_body(context, builder.module, compiled, frame.type)
            pointer = cgutils.alloca_once_value(builder, frame)
            with builder.if_else(builder.icmp_signed(">", shared[0], I64(1))) as (many, one):
                with many:
                    kind = ir.FunctionType(ir.VoidType(), [body.type, pointer.type, I32, I32])
                    launch = builder.inttoptr(launcher, kind.as_pointer())
                    builder.call(launch, [body, pointer, I32(0), I32(0)])  # 0: the usual team
                with one:
                    builder.call(body, [pointer])

        return types.void(types.StarArgTuple.from_types((types.intp, *kinds[1:]))), emit

    return intrinsic(typer)


def _thread_body(context: Any, module: Any, compiled: Any, frame_type: Any) -> Any:
    """while (i := counter++) < parts: work(i, parts, *args)"""
    kind = ir.FunctionType(ir.VoidType(), [frame_type.as_pointer()])
    body = ir.Function(module, kind, module.get_unique_name("thread_body"))
    body.linkage = "internal"
    entry, take, run, done = (body.append_basic_block() for _ in range(4))
    builder = ir.IRBuilder(entry)
    counter, *fields = (
        cgutils.gep_inbounds(builder, body.args[0], 0, i) for i in range(len(frame_type))
    )
    shared = [builder.load(field) for field in fields]
    builder.branch(take)

    builder.position_at_end(take)
    index = builder.atomic_rmw("add", counter, I64(1), "monotonic")
    builder.cbranch(builder.icmp_signed("<", index, shared[0]), run, done)

    builder.position_at_end(run)
    context.add_linking_libs([compiled.library])
    arguments = [index, *shared]
    context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, arguments)
    builder.branch(take)

    builder.position_at_end(done)
    builder.ret_void()
    return body
