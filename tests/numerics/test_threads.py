import contextlib
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import gpenv
from gpenv.numerics import linalg, threads

WORKERS = """
import multiprocessing
import numpy as np
import gpenv

def predict(seed):
    X = np.random.default_rng(seed).random((3000, 3))
    model = gpenv.make_model("exact", optimize=False).fit(X[:600], X[:600, 0])
    return model.predict(X, return_std=True)

if __name__ == "__main__":
    serial = [predict(0), predict(1)]
    with multiprocessing.get_context("{}").Pool(2) as pool:
        print(np.allclose(pool.map(predict, [0, 1]), serial, atol=1e-10))
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_started_after_threaded_work_give_the_serial_result(python, method):
    assert python(WORKERS.format(method)) == "True"


def test_the_result_does_not_depend_on_the_number_of_threads(random):
    X, weights, kernel = random.random((1200, 3)), random.random((1200, 1200)), gpenv.kernels.Matern32()
    threaded = kernel.gradients(X, None, weights)[0]
    with threadpoolctl.threadpool_limits(1):
        assert threads.thread_count() == 1
        assert np.array_equal(kernel.gradients(X, None, weights)[0], threaded)


def test_blas_gets_its_threads_back_after_a_failure():
    before = threads.thread_count()
    with pytest.raises(ZeroDivisionError):
        threads.for_chunks(lambda rows: 1 / (rows.start - 5), 10, 1)
    assert threads.thread_count() == before


OVERLAP = """
import threading
from gpenv.numerics import threads

before, inside, may_leave = threads.thread_count(), threading.Event(), threading.Event()

def second():
    with threads.single_thread:
        inside.set()
        may_leave.wait()

with threads.single_thread:
    (thread := threading.Thread(target=second)).start()
    inside.wait()
may_leave.set()
thread.join()
print(threads.thread_count() == before)
"""


def test_blas_gets_its_threads_back_after_two_threads_have_overlapped(python):
    assert python(OVERLAP, OPENBLAS_NUM_THREADS="2") == "True"


def test_large_factorisations_shared_among_threads_are_lapacks(random, monkeypatch):
    monkeypatch.setattr(linalg, "_SHARED_FLOPS", 1e6)
    rows = random.normal(size=(700, 720))
    matrix, weights = rows @ rows.T + np.eye(700), random.normal(size=700)

    def results():
        factor = linalg.cholesky(matrix.copy())
        products = linalg.inner(rows, rows), linalg.triangular_product(factor, rows.copy())
        return factor, linalg.evidence_pull(factor, weights), linalg.solve(factor, rows.T), *products

    with threads.single_thread:
        expected = results()
    monkeypatch.setattr(threads, "_blas_threads", lambda: 3)
    for found, wanted in zip(results(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-9)
    matrix[600, 600] = -1
    with pytest.raises(np.linalg.LinAlgError):
        linalg.cholesky(matrix)


def test_a_fit_holds_blas_to_one_thread_and_keeps_its_own(python):
    code = """
import gpenv, threadpoolctl
from gpenv.numerics import threads
from gpenv_models.base import fitting
with threadpoolctl.threadpool_limits(2), fitting():
    in_threads = threads.map_items(lambda _: threads.thread_count(), range(4))
    print(threads._blas_threads(), threads.thread_count(), in_threads)
"""
    assert python(code) == "1 2 [1, 1, 1, 1]"


class BlasOnOpenMp(threading.local):
    """Each thread has a limit of its own."""

    num_threads = 4
    lib_controllers = property(lambda self: [self])

    @contextlib.contextmanager
    def limit(self, limits):
        before, self.num_threads = self.num_threads, limits
        yield
        self.num_threads = before


def test_a_blas_that_is_limited_for_each_thread_is_held_in_each(monkeypatch):
    blas = BlasOnOpenMp()
    monkeypatch.setattr(threads, "_blas", lambda: blas)
    assert threads.map_items(lambda _: blas.num_threads, range(8)) == [1] * 8 and blas.num_threads == 4
    with threads.own_threads, ThreadPoolExecutor(1) as pool:
        assert pool.submit(threads.own_threads(lambda: blas.num_threads)).result() == 1
