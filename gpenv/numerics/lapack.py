"""SciPy's BLAS and LAPACK, called so that other threads go on: its own wrappers keep them waiting."""

import ctypes
import functools
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address


@functools.cache
def _routine(library: str, name: str, count: int) -> Any:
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
