"""Threads over chunks of rows.

Compiled functions release the GIL and run in plain threads that end with the call. Unlike an OpenMP pool,
that survives a fork and calls from several threads. Their number follows BLAS's, so `OMP_NUM_THREADS` or
`threadpoolctl` limits all of gpenv. BLAS's own threads spin while they wait for each other, which on a busy machine
wastes most of the processor. So a fit holds BLAS to one thread, and shares out its work by these.
"""

import functools
import threading
from collections import Counter, deque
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

    A limit holds for the whole process with OpenBLAS's own threads, but only for the thread that sets it with OpenMP or
    MKL. So each thread that comes in and finds BLAS unlimited sets a limit, and lifts it again. One that relied on
    another's limit and stays longer has BLAS's threads again, which costs only time.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depths = Counter[int]()  # of each thread's calls
        self._limits: dict[
            int, tuple[int, ExitStack]
        ] = {}  # by the thread that set one: the count before, and the limit

    @property
    def count(self) -> int | None:
        """The number of BLAS's threads before they were held, if they are."""
        return max((count for count, _ in list(self._limits.values())), default=None)

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._lock:
            if not self._depths[thread] and (count := _blas_threads()) > 1:
                limit = ExitStack()
                limit.enter_context(_blas().limit(limits=1))
                self._limits[thread] = count, limit
            self._depths[thread] += 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._lock:
            self._depths[thread] -= 1
            if not self._depths[thread]:
                del self._depths[thread]
                if thread in self._limits:
                    self._limits.pop(thread)[1].close()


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


def chunks(rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def map_chunks(function: Callable[[slice], Result], rows: int, size: int) -> Iterator[Result]:
    """`function` of each chunk of `size` rows, in order, so that no result depends on the number of threads."""
    parts = chunks(rows, size)
    threads = thread_count() if len(parts) > 3 else 1
    if threads == 1:
        yield from map(function, parts)
    else:
        with own_threads, ThreadPoolExecutor(threads) as pool:
            waiting: deque[Future[Result]] = deque()  # only a few, so that results cannot pile up in memory
            for part in parts:
                waiting.append(pool.submit(single_thread(function), part))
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
    return totals(map_chunks(function, rows, size))


def totals(results: Iterator[Sequence[Any]]) -> list[Any]:
    """The sum of each of the arrays over the results. It adds to those of the first."""
    sums = list(next(results))
    for parts in results:
        for total, part in zip(sums, parts, strict=True):
            total += part
    return sums
