"""The one way that gpenv compiles a function. It keeps to what Numba documents."""

import contextlib
import functools
import hashlib
import inspect
import logging
import pickle
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_LEAST_ROOM = 100_000_000  # bytes that must be free, since Numba raises an error if it cannot write its cache

_digests: dict[str, str] = {}  # by name, for each module that has compiled functions


def _digest(function: Callable[..., Any]) -> str:
    """A hash of the function's module, and of each compiled module that it imports or imports from."""
    if function.__module__ not in _digests:
        origins = {
            value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
            for value in function.__globals__.values()
        }
        imported = "".join(_digests[name] for name in sorted(origins & _digests.keys()))
        source = Path(inspect.getfile(function)).read_bytes()
        _digests[function.__module__] = hashlib.sha256(source + imported.encode()).hexdigest()[:12]
    return _digests[function.__module__]


@functools.cache
def _announce() -> None:
    """Once in a process."""
    logging.getLogger("gpenv.compiling").info("Compiling for this machine. That takes some seconds, and is done once.")


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].__module__ in _digests:
            _announce()

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """Adds up the seconds in which Numba compiles, or reads its cache."""

    def __init__(self) -> None:
        self.seconds, self._depth, self._started = 0.0, 0, 0.0

    def on_start(self, locking: Any) -> None:
        if not self._depth:
            self._started = time.monotonic()
        self._depth += 1

    def on_end(self, locking: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self.seconds += time.monotonic() - self._started


_compiling = _Stopwatch()
event.register("numba:compiler_lock", _compiling)


def working_time() -> float:
    """A monotonic clock that stands still during a compilation."""
    return time.monotonic() - _compiling.seconds


@functools.cache
def _is_usable(folder: Path) -> bool:
    """Whether this folder of Numba's cache has room. Files that a crash has cut short would raise, so they go."""
    for path in folder.glob("*.nb[ic]"):
        with contextlib.suppress(OSError):  # another process may have been first
            if not path.read_bytes().endswith(pickle.STOP):
                path.unlink()
    return shutil.disk_usage(folder).free >= _LEAST_ROOM


def _compiler(*, cache: bool, **options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        # Numba watches only the function's own file. It names the cache after `__qualname__`, so with the
        # digest in there, an edit to a helper in another file starts a fresh cache.
        function.__qualname__ += f"_{_digest(function)}"
        compiler = functools.partial(numba.njit, function, nogil=True, error_model="numpy", **options)
        if cache and not numba.config.DISABLE_JIT:
            with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
                cached = compiler(cache=True)
                if _is_usable(Path(cached.stats.cache_path)):
                    return cast(Function, cached)
        return cast(Function, compiler())

    return decorate


# Neither lets the compiler assume that values are finite, so a NaN always reaches the result.

_LOOPS = {"contract", "reassoc", "nsz"}

jit = _compiler(cache=True, fastmath=_LOOPS)
"""For loops. Sums may be reordered, which lets them vectorise."""

scalar = _compiler(cache=False, fastmath={"contract"}, forceinline=True)
"""For formulas that are inlined into those loops. They keep their order of operations."""
