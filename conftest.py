import os
import random
from collections import defaultdict

# With a test process on each core, threads that spin while they wait would starve the others.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that is marked grid(n), all but n cases are exhaustive."""
    grids = defaultdict(list)
    for item in items:
        if grid := item.get_closest_marker("grid"):
            grids[item.function, grid.args[0]].append(item)
    for (_, sampled), cases in grids.items():
        random.Random(0).shuffle(cases)
        for case in cases[sampled:]:
            case.add_marker("exhaustive")


HAS_GPU = torch.cuda.is_available()  # asked now, before any test hides it


@pytest.fixture(autouse=True)
def a_gpu_only_for_gpu_tests(request, monkeypatch):
    """The others compare bit for bit, and a GPU's sums come in no fixed order."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    elif not HAS_GPU:
        pytest.skip("needs a CUDA device")


@pytest.fixture
def by_cudnns_route(monkeypatch):
    """CPU tensors take the way of CUDA's, which then ends in torch's own CPU operations."""
    from rnn_torch.ops import dispatch

    monkeypatch.setattr(dispatch, "device_of", lambda x: "cuda" if x.is_cpu else x.device.type)


@pytest.fixture(params=["cpu", "cudnn"])
def both_routes(request):
    if request.param == "cudnn":
        request.getfixturevalue("by_cudnns_route")
    return request.param


@pytest.fixture(autouse=True)
def kernels_from_the_first_call(monkeypatch):
    """Or a test of a kernel might get the twin, which stands in while none is compiled."""
    from rnn_torch.models.network import Network

    monkeypatch.setattr(Network, "twin_seconds", 0)
