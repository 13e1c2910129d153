"""When the default agents hold a path safe. docs/transient.md gives the reason for each guard."""

import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np

import gpenv
from gpenv.numerics import Array, Indices
from gpenv_agents.transient import orthant
from gpenv_agents.transient.envelope import TIME_CONSTANTS, Envelope, Exposure
from gpenv_agents.transient.response import SMOOTHED_NOISE, ResponseModel, smoothed
from gpenv_agents.transient.rest import Baseline

BUFFER = 0.035  # the least margin to aim for, as a share of the start's
_APPROACH, _KEPT = 0.25, 0.4  # a plan may come this much closer than any before it, and keeps this share
_REMEMBERED = 0.6  # the share of the history whose errors still count
_SEARCH_GROWTH = 1.4  # of the data, between two searches for delays and resonances
_MOST_ROWS = 150  # of a path that are examined, and a third as many of the rest after it


class Verdict(NamedTuple):
    safe: bool
    exposures: Array  # the most of each along the path
    doubt: float = 0.0  # the largest std, as a share of the start's margin


class _Guard(NamedTuple):
    """One limit. Its margin, as a share of the start's, is 1 + slope × the model's value."""

    model: int
    slope: float
    floor: float


class CautiousOutlook:
    """It follows from the agent's history alone, so an agent that is rebuilt from that is as cautious as it was."""

    def __init__(self, agent: gpenv.Agent, baseline: Baseline, earlier: "CautiousOutlook | None" = None) -> None:
        plant, history = agent.plant, agent.history
        self._home, self._baseline = np.array(plant.safe_start), baseline
        self._accepted = agent.delta / (agent.budget * max(len(plant.limits), 1))
        margins, noise = plant.margins(history.responses) / baseline.margins, baseline.noise / baseline.margins
        columns = sorted({limit.column for limit in plant.limits})
        self._models: list[ResponseModel] = []
        self._guards: list[_Guard] = []
        self._searched_rows: int = 0 if earlier is None else earlier._searched_rows
        if searching := len(history) >= _SEARCH_GROWTH * self._searched_rows:
            self._searched_rows = len(history)
        for column in columns:
            own = [k for k, limit in enumerate(plant.limits) if limit.column == column]
            nearest = min(own, key=lambda k: baseline.margins[k])
            fit = partial(ResponseModel, agent, margins[:, nearest] - 1, noise[nearest])
            fits = [fit(None)] if searching else []
            if earlier is not None and not (fits and fits[0].error <= earlier._models[len(self._models)].error):
                fits.append(fit(earlier._models[len(self._models)].filters))
            self._models.append(min(fits, key=lambda model: model.error))
            for k in own:
                slope = (1 if k == nearest else -1) * baseline.margins[nearest] / baseline.margins[k]
                floor = _floor(margins[:, k], history.forecasts[:, :, k] / baseline.margins[k], noise[k])
                self._guards.append(
                    _Guard(len(self._models) - 1, slope, floor + max(-slope * self._models[-1].bias, 0.0))
                )
        self.floors = np.array([guard.floor for guard in self._guards]) * baseline.margins
        self._memories = [model.memory for model in self._models]
        self.settling = max((model.settling for model in self._models), default=2)

        self._exposure, exposures = Exposure.none(plant), []
        for inputs in history.by_recording(history.inputs):
            values, self._exposure = Exposure.none(plant).run(inputs)
            exposures.append(values)
        lag = max((model.lag for model in self._models), default=0)
        measured = np.asarray(~np.isnan(margins).any(axis=1))
        self.envelope = Envelope.of(np.vstack(exposures), measured, history.labels < 0, lag)
        if not plant.limits and np.all(history.labels >= 0):
            self.envelope = Envelope(*np.ones((2, len(self.envelope.played))))

    def after(self, actions: Array) -> Self:
        later, none = copy.copy(self), np.zeros(0, np.intp)
        later._memories = [
            m.filters.run(actions, memory, none)[1] for m, memory in zip(self._models, self._memories, strict=True)
        ]
        later._exposure = self._exposure.run(actions)[1]
        return later

    def allows(self, inputs: Array) -> bool:
        """Whether the inputs may be there at all, however briefly."""
        return bool(np.all(self._exposure.momentary(inputs) <= self.envelope.allowed[:: len(TIME_CONSTANTS)]))

    def admits(self, actions: Array) -> bool:
        return self.judge(actions).safe

    def judge(self, actions: Array) -> Verdict:
        exposures = self._exposure.run(actions)[0].max(axis=0)
        if np.any(exposures > self.envelope.allowed + 1e-12):
            return Verdict(False, exposures)
        path = np.vstack([actions, np.broadcast_to(self._home, (self.settling, len(self._home)))])
        doubt = 0.0
        for number, (model, memory) in enumerate(zip(self._models, self._memories, strict=True)):
            features = model.filters.run(path, memory, _examined(len(actions) + model.lag, len(path)))[0]
            guards = [guard for guard in self._guards if guard.model == number]
            mean = model.model.predict(features)
            if not all(np.all(1 + guard.slope * mean > guard.floor) for guard in guards):
                return Verdict(False, exposures)
            std = model.model.predict(features, return_std=True)[1]
            spread, covariance = model.spread(std), partial(model.covariance, features)
            for guard in guards:
                room = (1 + guard.slope * mean - guard.floor) / abs(guard.slope)
                if not orthant.risk(room, spread, covariance, self._accepted) <= self._accepted:
                    return Verdict(False, exposures)
                doubt = max(doubt, abs(guard.slope) * float(std.max()))
        return Verdict(True, exposures, doubt)

    def forecasts(self, actions: Array) -> Array:
        """Their std holds the noise, and what the guards allow for."""
        predictions = [
            model.model.predict(model.filters.run(actions, memory)[0], return_std=True)
            for model, memory in zip(self._models, self._memories, strict=True)
        ]
        forecasts = np.empty((len(actions), 2, len(self._guards)))
        for k, (guard, scale, noise) in enumerate(zip(self._guards, *self._baseline, strict=True)):
            mean, std = predictions[guard.model]
            spread = abs(guard.slope) * self._models[guard.model].spread(std)
            forecasts[:, 0, k] = scale * (1 + guard.slope * mean)
            forecasts[:, 1, k] = np.sqrt(scale**2 * (spread**2 + (BUFFER / 4) ** 2) + noise**2)
        return forecasts


def _examined(moving: int, rows: int) -> Indices:
    moving = min(moving, rows)
    tail = np.geomspace(1, rows - moving + 1, _MOST_ROWS // 3) + moving - 2
    return np.unique(np.concatenate([np.linspace(0, moving - 1, _MOST_ROWS), tail]).astype(np.intp))


def _floor(margins: Array, forecasts: Array, noise: float) -> float:
    """The margin that a plan must keep: it closes in on the limit, and allows for the errors of recent forecasts."""
    closest = float(np.nanmin(smoothed(margins[~np.isnan(margins)])))
    mean, std = forecasts[-int(_REMEMBERED * len(margins)) :].T
    shortfalls = mean - margins[-len(mean) :] - 2 * np.sqrt(np.maximum(std**2 - noise**2, 0.0))
    shortfalls = shortfalls[~np.isnan(shortfalls)]
    excess = max(float(smoothed(shortfalls).max()) - 3 * SMOOTHED_NOISE * noise, 0.0) if len(shortfalls) else 0.0
    return max(BUFFER + noise + excess, min(closest, 1.0) - _APPROACH, _KEPT * closest)
