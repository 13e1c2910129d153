"""Numba and BLAS building blocks. They know arrays and nothing else. Internal: any of this may change."""

from gpenv.numerics.arrays import LASTING, ROUNDING, SMALL, TINY, Array, Indices, Mask

__all__ = ["LASTING", "ROUNDING", "SMALL", "TINY", "Array", "Indices", "Mask"]
