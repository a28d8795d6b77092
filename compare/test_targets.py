"""The CPU kernels, compiled for other processors than this one."""

import os
import platform
import subprocess
import sys

import pytest

from rnn_torch.kernels.cpu.simd import VECTOR_BYTES

CHECK = """
from rnn_torch.kernels.cpu.simd import VECTOR_BYTES
from rnn_torch.models.registry import ELMAN, LSTM
from rnn_torch.teaching.measure import assert_close
from rnn_torch.teaching.parity import random_case, results

for hidden, embedding in (1, None), (7, 5), (50, None), (64, 33), (131, 140):
    for model in ELMAN, LSTM:
        case = random_case(model, 0, [*range(60), 500], hidden, 3, embedding, 2, "float32")
        assert_close(results(case, "fused"), results(case, "autograd"), 1e-4)
print(VECTOR_BYTES)
"""


@pytest.mark.grid(1)
@pytest.mark.parametrize(("cpu", "width"), [("haswell", 32), ("generic", 16)])
def test_narrower_vectors(cpu, width):
    if width > VECTOR_BYTES or (cpu != "generic" and platform.machine() != "x86_64"):
        pytest.skip(f"this processor cannot run code for {cpu}")
    target = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run([sys.executable, "-c", CHECK], env=target, capture_output=True, text=True)
    assert done.stdout == f"{width}\n", done.stderr
