"""Settings for a process that is all ours. The library itself changes none of these."""

import gc
import os
import signal
import sys

RARE_COLLECTIONS = 200_000  # new objects; importing torch and Numba makes many, and no garbage


def prepare() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C: say what was kept
    gc.set_threshold(RARE_COLLECTIONS)
    # A closed stream is None. Opened again in this order, each also gets back its own number, which
    # would otherwise go to the next file that we write.
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    # Windows gives a file or a pipe its legacy code page, which lacks most scripts.
    for stream in sys.stdout, sys.stderr:
        is_free = not stream.isatty() and not os.environ.get("PYTHONIOENCODING")
        encoding = "utf-8" if is_free else None
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]


def expect_small_operations() -> None:
    """For plain torch operations and the NumPy twins. It must come before either is imported.

    Threads meet after each of those, and spin while they wait. On a busy machine they then wait for
    one that has no core, and a run takes tens of times as long.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def leave() -> None:
    """Python would spend half a second searching those objects on its way out."""
    if "triton" not in sys.modules:  # which would report its own as leaked
        gc.freeze()
