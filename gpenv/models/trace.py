"""A model of a whole trace: its mean curve, and a few shapes whose sizes depend on the inputs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from gpenv.errors import GpenvError
from gpenv.models import columns
from gpenv.models.model import Model
from gpenv.numerics import Array

_MOST_SHAPES = 8
_ABOVE_NOISE = 1.5  # times the singular value that the noise alone would give
_NEGLIGIBLE = 1e-4  # of the first singular value


def _shapes_above_noise(sizes: Array, rows: int, length: int) -> int:
    """How many of the singular values of centred curves to keep.

    Noise of std σ alone gives up to σ (√rows + √length), and σ is estimated from the smaller half of them.
    """
    rank = min(rows - 1, length)
    if rank <= _MOST_SHAPES:
        return max(int(np.sum(sizes[:rank] > _NEGLIGIBLE * sizes[0])), 1)
    kept = rank // 2
    noise = np.sqrt(np.sum(sizes[kept:] ** 2) / ((rows - 1 - kept) * (length - kept)))
    least = max(_ABOVE_NOISE * noise * (np.sqrt(rows) + np.sqrt(length)), _NEGLIGIBLE * sizes[0])
    return int(np.clip(np.sum(sizes > least), 1, _MOST_SHAPES))


class TraceModel:
    """The trace at x is `centre` + Σ models[k](x) shapes[k]. `rest` is each point's variance that those leave."""

    input_names: list[str] | None = None
    target_name: str | None = None

    def __init__(self, centre: Array, shapes: Array, rest: Array, models: Sequence[Model]) -> None:
        self.centre, self.shapes, self.rest, self.models = centre, shapes, rest, list(models)

    @classmethod
    def fitted(cls, new_model: Callable[[], Model], X: Array, curves: Array) -> Self:
        """The model of these curves, one in each row and none with a gap. The shapes are their principal components."""
        centre = curves.mean(axis=0)
        _, sizes, shapes = np.linalg.svd(curves - centre, full_matrices=False)
        shapes = shapes[: _shapes_above_noise(sizes, *curves.shape)]
        weights = (curves - centre) @ shapes.T
        rest = np.sum((curves - centre - weights @ shapes) ** 2, axis=0) / max(len(X) - len(shapes) - 1, 1)
        return cls(centre, shapes, rest, [new_model().fit(X, each) for each in weights.T])

    @columns.by_name
    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """A curve for each row of inputs; or those and the std of each point.

        The std includes what the shapes leave, since nothing tells that from noise.
        """
        if not return_std:
            return self.centre + np.column_stack([model.predict(X) for model in self.models]) @ self.shapes
        moments = [model.predict(X, return_std=True) for model in self.models]
        mean, std = np.reshape(moments, (len(self.models), 2, -1)).transpose(1, 2, 0)
        return self.centre + mean @ self.shapes, np.sqrt(std**2 @ self.shapes**2 + self.rest)

    @property
    def input_choices(self) -> Any:
        return self.models[0].input_choices

    def save(self, path: str | Path) -> NoReturn:
        raise GpenvError(f"The model of the trace {self.target_name!r} has no file. Save the run or keep the campaign.")
