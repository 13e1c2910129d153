"""Threads over chunks of rows.

Compiled functions release the GIL and run in plain threads that end with the call. Unlike an OpenMP pool,
that survives a fork and calls from several threads. Their number follows BLAS's, so `OMP_NUM_THREADS` or
`threadpoolctl` limits all of gpenv. BLAS's own threads spin while they wait for each other, which on a busy machine
wastes most of the processor. So a fit holds BLAS to one thread, and shares out its work by these.
"""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ContextDecorator, ExitStack
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
import threadpoolctl

Result = TypeVar("Result")


@functools.cache
def _blas() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _blas_threads() -> int:
    return min((int(library.num_threads) for library in _blas().lib_controllers), default=1)


class _OwnThreads(ContextDecorator):
    """Holds BLAS to one thread while a caller is inside.

    threadpoolctl lets only the thread that set a limit lift it. So the first thread to come in does both, and any
    that is still inside after that has BLAS's threads again, which costs only time.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._owner: int | None = None
        self._depth = 0  # of the owner's calls
        self._limit = ExitStack()
        self.count: int | None = None  # of BLAS's threads, before they were held

    def __enter__(self) -> None:
        with self._lock:
            if self._owner is None:
                self.count = _blas_threads()
                if self.count > 1:
                    self._limit.enter_context(_blas().limit(limits=1))
                self._owner = threading.get_ident()
            if self._owner == threading.get_ident():
                self._depth += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._owner != threading.get_ident():
                return
            self._depth -= 1
            if not self._depth:
                self._limit.close()
                self._owner = self.count = None


class _SingleThread(ContextDecorator, threading.local):
    """Holds BLAS to one thread, and keeps the caller's thread from starting others."""

    depth = 0

    def __enter__(self) -> None:
        own_threads.__enter__()
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        own_threads.__exit__()


own_threads, single_thread = _OwnThreads(), _SingleThread()


def thread_count() -> int:
    """The number of threads that the caller may start."""
    return 1 if single_thread.depth else own_threads.count or _blas_threads()


def _start_no_others() -> None:
    single_thread.depth = 1


def chunks(rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def map_chunks(function: Callable[[slice], Result], rows: int, size: int) -> Iterator[Result]:
    """`function` of each chunk of `size` rows, in order, so that no result depends on the number of threads."""
    parts = chunks(rows, size)
    threads = thread_count() if len(parts) > 3 else 1
    if threads == 1:
        yield from map(function, parts)
    else:
        with own_threads, ThreadPoolExecutor(threads, initializer=_start_no_others) as pool:
            waiting: deque[Future[Result]] = deque()  # only a few, so that results cannot pile up in memory
            for part in parts:
                waiting.append(pool.submit(function, part))
                if len(waiting) > 4 * threads:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)


def map_items(function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
    return list(map_chunks(lambda one: function(items[one.start]), len(items), 1))


def for_chunks(function: Callable[[slice], object], rows: int, size: int) -> None:
    """`map_chunks`, for a function that writes its own result."""
    for _ in map_chunks(function, rows, size):
        pass


def sum_chunks(function: Callable[[slice], Sequence[Any]], rows: int, size: int) -> list[Any]:
    """The sums over the chunks of each of the arrays that `function` gives."""
    results = map_chunks(function, rows, size)
    totals = list(next(results))
    for parts in results:
        for total, part in zip(totals, parts, strict=True):
            total += part
    return totals
