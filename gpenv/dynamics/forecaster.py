"""What a controller or a shield needs of a dynamic model."""

from typing import Any, Protocol, runtime_checkable

from numpy.typing import ArrayLike

from gpenv.numerics import Array


@runtime_checkable
class Forecaster(Protocol):
    """A model that follows a running plant, and says what further inputs would bring.

    A state is a flat array that the caller owns. No method changes its arguments or the model.
    """

    def start(self, u_past: ArrayLike, y_past: ArrayLike = ()) -> Array:
        """The state after these samples."""

    def observe(self, state: ArrayLike, u: ArrayLike | None, y: ArrayLike) -> Array:
        """The state one sample on, corrected by the outputs that were measured. A NaN among them is skipped."""

    def forecast(self, state: ArrayLike, u: ArrayLike) -> tuple[Array, Array]:
        """The outputs for these rows of inputs, and the std of a measurement of each."""

    def advance(self, state: ArrayLike, u: ArrayLike | None = None) -> tuple[Array, Any]:
        """The next state and the output, with no measurement."""

    def linearize(self, state: ArrayLike, u: ArrayLike | None = None) -> tuple[Array, Array, Array, Array]:
        """The matrices A, B, C and D of `advance`."""
