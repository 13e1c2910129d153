"""The one way that gpenv compiles a function."""

import contextlib
import functools
import hashlib
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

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


class _DispensableCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, except that a damaged file or a full disk only costs a compilation."""

    makes_arrays = True

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports all that it could compile, for 0.3 s. Loaded code needs at most its runtime."""
        try:
            if self.makes_arrays:
                rtsys.initialize(context)
            found = self._load_overload(signature, context)
        except Exception:  # unpickling damaged bytes may raise anything
            found = None
            with contextlib.suppress(OSError):
                self.flush()
        if found is None:
            _announce()
        return found

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(Exception):  # it unpickles the index too, which a full disk may have kept damaged
            super().save_overload(*arguments)


def _compiler(*, cache: bool, **options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        # Numba watches only the function's own file. It names the cache after `__qualname__`, so with the
        # digest in there, an edit to a helper in another file starts a fresh cache.
        function.__qualname__ += f"_{_digest(function)}"
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        if cache and not numba.config.DISABLE_JIT:
            with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
                compiled._cache = _DispensableCache(function)
                compiled._cache.makes_arrays = options.get("_nrt", True)
        return cast(Function, compiled)

    return decorate


# Neither lets the compiler assume that values are finite, so a NaN always reaches the result.

_LOOPS = {"contract", "reassoc", "nsz"}

jit = _compiler(cache=True, fastmath=_LOOPS)
"""For loops. Sums may be reordered, which lets them vectorise."""

in_place = _compiler(cache=True, fastmath=_LOOPS, _nrt=False)
"""The same for loops that make no array. Their slices then skip reference counts, which threads would fight over."""

helper = _compiler(cache=True, fastmath=_LOOPS, _nrt=False, no_cpython_wrapper=True)
"""The same for a part that only compiled code may call, which saves compiling the way in from Python."""

scalar = _compiler(cache=False, fastmath={"contract"}, forceinline=True)
"""For formulas that are inlined into those loops. They keep their order of operations."""
