"""Which past samples a dynamic model sees."""

from typing import Any

import numpy as np

from gpenv import checks
from gpenv.errors import GpenvError
from gpenv.numerics import Array, Indices

MOST_LAGS = 1000  # of one signal


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or np.ndim(value) > 0


def _chosen(name: str, value: Any, first: int) -> list[int]:
    lags = value if _is_list(value) else range(first, checks.whole(name, value, least=0) + 1)
    if len(lags) > MOST_LAGS:
        raise GpenvError(f"{name} has {len(lags):,} lags, and the most is {MOST_LAGS:,}. Choose some, or use filters.")
    return sorted({checks.whole(f"Each of {name}", lag, least=first) for lag in lags})


class Lags:
    """The regressors are the outputs at each lag, then each input's lags in turn, all from the shortest on."""

    def __init__(self, output_lags: Any, input_lags: Any) -> None:
        self.output: Indices = np.array(_chosen("output_lags", output_lags, 1), np.intp)
        self._shared = not (_is_list(input_lags) and any(map(_is_list, input_lags)))
        self._inputs = [_chosen("input_lags", lags, 0) for lags in ([input_lags] if self._shared else input_lags)]
        self.output_order = int(self.output.max(initial=0))
        self.input_order = max(max(lags, default=0) for lags in self._inputs)
        self.order = max(self.output_order, self.input_order)
        self.empty = not len(self.output) and not any(self._inputs)

    def of_inputs(self, inputs: int) -> list[list[int]]:
        if not self._shared and len(self._inputs) != inputs:
            raise GpenvError(f"input_lags has lists for {len(self._inputs)} inputs, and u has {inputs}.")
        return self._inputs * inputs if self._shared else self._inputs

    def places(self, inputs: int) -> tuple[Indices, Indices]:
        """The lag and the column of each regressor that is an input."""
        pairs = [(lag, column) for column, lags in enumerate(self.of_inputs(inputs)) for lag in lags]
        lags, columns = np.array(pairs, np.intp).reshape(-1, 2).T
        return lags, columns

    def regressors(self, u: Array, y: Array) -> Array:
        """A row for each sample. A lag that reaches before the start gets the first sample."""
        times, (lags, columns) = np.arange(len(u))[:, None], self.places(u.shape[1])
        outputs = y[np.maximum(times - self.output, 0)].reshape(len(y), -1)
        return np.hstack([outputs, u[np.maximum(times - lags, 0), columns]])
