"""A part of a history, as it would read now, and as if it were of a plant with fewer inputs."""

import dataclasses

import numpy as np

from gpenv.numerics import Array, Indices, Mask
from gpenv.plants.history import History
from gpenv.plants.parts import Constraint
from gpenv.plants.plant import Plant


def _narrowed(plant: Plant, start: Array, kept: Mask) -> Plant:
    """The plant whose other inputs stay as they are at `start`."""
    inputs = [signal for signal, is_kept in zip(plant.inputs, kept, strict=True) if is_kept]
    responses = []
    for response in plant.responses:
        if isinstance(response.max_slope, tuple):
            response = dataclasses.replace(response, max_slope=np.compress(kept, response.max_slope).tolist())
        responses.append(response)
    constraints = []
    for constraint in plant.constraints:
        weights = {
            signal.name: constraint.weights[signal.name] for signal in inputs if signal.name in constraint.weights
        }
        constant = float(plant.weights_of(constraint)[~kept] @ start[~kept])
        ends = [None if end is None else end - constant for end in (constraint.low, constraint.high)]
        if weights:
            constraints.append(Constraint(weights, *ends))
    return Plant(inputs, responses, start[kept].tolist(), constraints=constraints)


class Excerpt(History):
    """Some measurements of the `whole`, with the inputs that are `kept`. Its plant has `start` as its safe start.

    Readings and forecasts are corrected for any drift. They have been judged in the whole.
    """

    def __init__(self, whole: History, start: Array, kept: Mask) -> None:
        super().__init__(_narrowed(whole.plant, start, kept))
        self._whole, self._kept = whole, kept
        self._rows: Indices = np.zeros(0, np.intp)

    def _screen(self) -> None:
        """An excerpt judges no sensor itself."""

    def follow(self, rows: Indices) -> None:
        """Extends the excerpt to these rows of the whole, which must begin with those that it already has."""
        whole = self._whole
        new = rows[len(self) :]
        self._rows = rows
        if not len(new):
            return
        responses, forecasts = whole.present_responses[new], whole.forecasts[new]
        forecasts[:, 0] += np.nan_to_num(self.plant.margins(responses) - self.plant.margins(whole.responses[new]))
        self.append(
            inputs=whole.inputs[new][:, self._kept],
            asked=whole.asked[new][:, self._kept],
            responses=responses,
            labels=whole.labels[new],
            forecasts=forecasts,
            recordings=whole.recordings[new],
            times=whole.times[new],
        )

    @property
    def miscalibrated(self) -> bool:
        return self._whole.miscalibrated

    @property
    def as_read(self) -> Array:
        return self._whole.responses[self._rows]

    @property
    def margin_stds(self) -> Array | None:
        drift, limits = self._whole.drift, self.plant.limits
        if not drift.is_suspected:
            return None
        stds = [part.max(axis=1) for part in self.plant.layout.parts(drift.stds[self._rows])]
        return np.column_stack([stds[limit.column] / abs(limit.scale) for limit in limits])
