"""Mean functions: polynomials of degree 0 to 2."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array


@dataclass(frozen=True, eq=False, init=False)
class Mean:
    """offset + slope·a + aᵀ curvature a, with a = x - centre. `Mean()` is zero, and `Mean(5)` a constant."""

    offset: float
    slope: Array | None
    curvature: Array | None
    centre: Array

    def __init__(
        self,
        offset: float = 0.0,
        slope: ArrayLike | None = None,
        curvature: ArrayLike | None = None,
        centre: ArrayLike = 0.0,
    ) -> None:
        if curvature is not None:
            curvature = np.atleast_2d(checks.finite("curvature", curvature))
            slope = np.zeros(len(curvature)) if slope is None else slope
        if slope is not None:
            slope = np.atleast_1d(checks.finite("slope", slope))
        offset, centre = checks.number("offset", offset), checks.finite("centre", centre)
        vars(self).update(offset=offset, slope=slope, curvature=curvature, centre=centre)

    def _shifted(self, X: ArrayLike) -> Array:
        X = checks.rows(X)
        d = X.shape[1]
        for part, shapes in ((self.slope, [(d,)]), (self.curvature, [(d, d)]), (self.centre, [(), (d,)])):
            if part is not None and part.shape not in shapes:
                raise GpenvError(f"The mean has an array of shape {part.shape}, but X has {d} columns.")
        return X - self.centre

    def __call__(self, X: ArrayLike) -> Array:
        shifted = self._shifted(X)
        values = np.full(len(shifted), self.offset)
        if self.slope is not None:
            values += np.einsum("ij,j->i", shifted, self.slope)
        if self.curvature is not None:
            values += np.einsum("ij,ij->i", shifted @ self.curvature, shifted)
        return values

    @property
    def coefficients(self) -> Array:
        """The offset, the slopes and the curvatures, as one vector."""
        return np.hstack([np.ravel(part) for part in (self.offset, self.slope, self.curvature) if part is not None])

    def with_coefficients(self, coefficients: Array) -> Self:
        if self.slope is None:
            return type(self)(coefficients[0], centre=self.centre)
        d = len(self.slope)
        curvature = None if self.curvature is None else coefficients[1 + d :].reshape(d, d)
        return type(self)(coefficients[0], coefficients[1 : 1 + d], curvature, self.centre)

    def features(self, X: ArrayLike) -> Array:
        """Its gradient by `coefficients`, a row for each point. The mean is their dot product."""
        shifted = self._shifted(X)
        parts = [np.ones((len(shifted), 1))]
        if self.slope is not None:
            parts.append(shifted)
        if self.curvature is not None:
            parts.append((shifted[:, :, None] * shifted[:, None, :]).reshape(len(shifted), -1))
        return np.hstack(parts)

    def input_gradient(self, X: ArrayLike) -> Array:
        shifted = self._shifted(X)
        gradient = np.zeros_like(shifted) + (0.0 if self.slope is None else self.slope)
        return gradient if self.curvature is None else gradient + shifted @ (self.curvature + self.curvature.T)

    def array(self, dimensions: int) -> Array:
        """As the `polynomial` of `gpenv.numerics.expansion`."""
        centre = -self._shifted(np.zeros((1, dimensions)))[0]
        return np.hstack([self.offset, centre, self.coefficients[1:]])

    def require_polynomial(self) -> None:
        """Refuses a subclass that computes another function than its coefficients describe."""
        checks.not_overridden(self, Mean, ["__call__"], "Subtract your function from the targets, and fit the rest.")
