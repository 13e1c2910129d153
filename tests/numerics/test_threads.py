import multiprocessing

import numpy as np
import pytest
import threadpoolctl

import gpenv
from gpenv.numerics import threads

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
