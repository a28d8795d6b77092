"""Works through many texts a chunk at a time, on all cores. The kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor

MAX_THREADS = 8  # more would only wait for the GIL


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_THREADS)


def on_all_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    if len(items) == 1:  # in this thread, where Ctrl-C reaches it
        return [work(items[0])]
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def chunks[Text: Sized](texts: Sequence[Text], size: int) -> Iterator[Sequence[Text]]:
    """Consecutive runs of texts whose lengths add up to about `size`."""
    start = total = 0
    for end, text in enumerate(texts, 1):
        total += len(text) + 1
        if total >= size or end == len(texts):
            yield texts[start:end]
            start, total = end, 0


def over_chunks[Text: Sized, Result](
    work: Callable[[Sequence[Text]], Result], texts: Sequence[Text], size: int = 1 << 17
) -> Iterator[Result]:
    """work(chunk) for each chunk, in order. Threads run a few chunks ahead."""
    pieces = list(chunks(texts, size))
    if len(pieces) <= 1:
        yield from map(work, pieces)
        return
    threads = cores()
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
