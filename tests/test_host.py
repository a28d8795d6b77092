"""The kernels leave their host alone, and are safe in threads, in forks and on a busy machine."""

import os
import subprocess
import sys
import textwrap
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rnn_torch
from compare.layers import CELLS, every_cell
from rnn_torch.kernels.cpu import scratch
from rnn_torch.ops import crowding
from tests import samples

STEP = """
import os, sys, torch
from rnn_torch import GRU, LSTM, ElmanClassifier, ElmanRNN
rnn, gru, lstm, net = ElmanRNN(64, 64), GRU(64, 64), LSTM(64, 64), ElmanClassifier(50, 64)
x, tokens = torch.ones(100, 32, 64), torch.arange(3200).view(32, 100) % 50
def step(_=None):
    loss = lstm(gru(rnn(x)[0])[0])[0].sum() + net(tokens, [100] * 32).sum()
    return float(sum(g.sum() for g in torch.autograd.grad(loss, [rnn.weight_hh_l0, net.W_xh])))
"""


def run(script, start=STEP, **how):
    command = [sys.executable, "-c", start + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, **how)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_it_obeys_the_thread_count_and_changes_no_setting():
    before_the_import = """
import os, signal, gc, numpy as np, torch
torch.set_num_threads(1)
def settings():
    denormal = float((torch.full((100_000,), 1e-30) * 1e-10).min())  # is not flushed
    state = torch.get_rng_state().tolist(), torch.get_num_threads(), torch.get_default_dtype()
    return state, denormal, np.geterr(), gc.get_threshold(), signal.getsignal(signal.SIGTERM)
before, threads = settings(), len(os.listdir("/proc/self/task"))
with torch.random.fork_rng():
""" + textwrap.indent(STEP, "    ")
    script = """
        step()
        assert len(os.listdir("/proc/self/task")) <= threads and settings() == before
        torch.set_num_threads(3)
        step()
        assert torch.get_num_threads() == 3 and settings()[1:] == before[1:]
        print(sorted({"polars", "pandas", "typer", "rich", "matplotlib", "pooch"} & {*sys.modules}))
    """
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert run(script, before_the_import, env=environment).stdout == "[]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_hosts_freed_memory_still_goes_back_to_the_system():
    script = """
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        step()
        before = resident()
        blocks = [np.ones(20_000_000, np.uint8) for _ in range(11)]
        del blocks[:10]
        print((resident() - before) // 10_000_000)
    """
    assert run(script, "import numpy as np" + STEP).stdout in ("1\n", "2\n")


def test_borrowed_memory_is_lent_again_only_when_every_view_of_it_is_gone():
    def borrow():
        return scratch.borrow((300, 100), np.dtype(np.float32))

    def check():  # in a thread of its own, whose pool is empty
        view = torch.from_numpy(borrow()[5:])
        address = view.data_ptr() - 5 * 100 * 4
        other = borrow()
        assert other.ctypes.data != address
        del view
        assert borrow().ctypes.data == address

    with ThreadPoolExecutor(1) as pool:
        pool.submit(check).result()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_forked_children_and_loader_workers_after_use_in_the_parent():
    script = """
        import multiprocessing
        torch.set_num_threads(2)
        expected = step()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(step, range(2)) == [expected] * 2
        forked = {"num_workers": 2, "multiprocessing_context": "fork"}
        loader = torch.utils.data.DataLoader(range(2), collate_fn=step, **forked)
        print([abs(found / expected - 1) < 1e-4 for found in loader], step() == expected)
    """
    assert run(script).stdout == "[True, True] True\n"


@every_cell
def test_several_python_threads(cell):
    rnn, net = CELLS[cell][1](40, 48), rnn_torch.ElmanClassifier(50, 48)
    batches = [(torch.randn(n, 16, 40), torch.randint(50, (16, n))) for n in range(20, 100, 2)]

    def step(batch):
        loss = rnn(batch[0])[0].sin().sum() + net(batch[1], [len(batch[0])] * 16).sum()
        return torch.cat(torch.autograd.grad(loss, [rnn.weight_hh_l0, net.W_xh]))

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(step, batches))
    assert all(map(torch.equal, found, map(step, batches)))


@pytest.mark.exhaustive
def test_using_one_cell_compiles_no_other(tmp_path):
    script = """
        import torch, rnn_torch
        from rnn_torch.kernels.cpu import cells
        for other in cells.ElmanTanh, cells.ElmanReLU, cells.LSTM:
            other.forward = None
        print(rnn_torch.GRU(2, 3)(torch.ones(9, 2))[0].shape)
    """
    done = run(script, "", env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert done.stdout == "torch.Size([9, 3])\n"


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads a thread's own clock")
def test_without_openmp_the_kernels_start_threads_of_their_own():
    script = """
        import multiprocessing, time
        from rnn_torch.ops import host, internals
        torch.set_num_threads(2)
        expected = step()
        host._openmp.cache_clear()
        internals.library_path = lambda: "libm.so.6"  # which has no GOMP_parallel
        assert host.team() == (2, 0, False) and abs(step() / expected - 1) < 1e-4

        time.sleep(0.2)  # until torch's workers have stopped spinning
        wide, long = LSTM(64, 256).requires_grad_(False), torch.from_numpy(x.numpy().repeat(9, 0))
        everyones, own = time.process_time(), time.thread_time()
        wide(long)
        everyones, own = time.process_time() - everyones, time.thread_time() - own
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(everyones - own > 0.01, pool.map(step, [0]) == [step()])
    """
    assert run(script).stdout == "True True\n"


def test_kernels_load_from_their_cache_without_numbas_compiler():
    script = """
        step()
        import rnn_torch
        rnn_torch.train([("a", "so good"), ("b", "so bad")] * 3, quiet=True).predict("good")
        print("numba.np.arraymath" in sys.modules)
    """
    run(script)
    assert run(script).stdout == "False\n"


def test_threads_that_queue_for_a_core_make_it_crowded_for_a_while(monkeypatch):
    clock, queued = [0.0], {"main": 5.0, "worker": 1.0}
    monkeypatch.setattr(crowding, "time", types.SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(crowding, "_seconds_queued", queued.copy)
    watch = crowding.Crowding()

    def after(waiting):
        clock[0] += 0.1
        queued["worker"] += waiting
        return watch.is_crowded()

    assert [after(0.01), after(0.05)] == [False, True]
    assert [after(0) for _ in range(10)] == [True] * 9 + [False]


def test_a_crowded_machine_trains_the_same_weights_and_gives_torch_its_threads_back(monkeypatch):
    def weights(is_crowded):
        looks = []
        monkeypatch.setattr(
            crowding.Crowding, "is_crowded", lambda _: looks.append(1) or is_crowded
        )
        how = {"epochs": 1, "recipe": "memory", "hidden_size": 96, "quiet": True}
        model = rnn_torch.train(samples.reviews(400), samples.reviews(9), **how)
        assert looks and torch.get_num_threads() == 3
        return model.weights

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        np.testing.assert_equal(weights(True), weights(False))
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("command", "spins"),
    [
        ("compare missing.csv", False),
        ("train missing.csv --backend manual", False),
        ("train missing.csv --impl autograd", False),
        ("train missing.csv --textbook", False),
        ("train missing.csv", True),  # the kernels see for themselves when the machine is busy
    ],
)
def test_commands_of_small_operations_stop_threads_spinning_in_time(command, spins, tmp_path):
    """NumPy reads its setting on import, and torch, which imports NumPy, does too."""
    script = """
import os, sys
from rnn_torch.cli.app import main

def on_import(event, arguments):
    if event == "import" and arguments[0].partition(".")[0] == "numpy":
        print(os.getenv("OMP_WAIT_POLICY"), os.getenv("OPENBLAS_NUM_THREADS"), flush=True)
        os._exit(0)

del os.environ["OMP_WAIT_POLICY"], os.environ["OPENBLAS_NUM_THREADS"]
sys.addaudithook(on_import)
main()
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", script, *command.split()], cwd=tmp_path, text=True
    )
    assert printed == ("None None\n" if spins else "PASSIVE 1\n")
