"""SciPy's BLAS and LAPACK, called so that other threads go on: its own wrappers keep them waiting."""

import ctypes
import functools
import importlib
import re
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address


def _takes_c_ints(library: str, name: str) -> bool:
    """Cython names each routine's capsule after its C signature."""
    capsule = importlib.import_module(f"scipy.linalg.cython_{library}").__pyx_capi__[name]
    return re.search(r"\b(long|\w*int64\w*) \*", repr(capsule)) is None


@functools.cache
def _routine(library: str, name: str, count: int) -> Any:
    if not _takes_c_ints(library, name):
        raise RuntimeError("This SciPy was built for 64-bit BLAS integers. Install its usual build.")
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)


def _pointer(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.ctypes.data
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value))


def call(library: str, name: str, *arguments: Any) -> None:
    """With Fortran's arguments. Nothing checks the arrays' sizes, types or order."""
    _routine(library, name, len(arguments))(*map(_pointer, arguments))
