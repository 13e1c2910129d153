"""The default agent for stationary plants. docs/agents.md gives the reason for each of its guards."""

import warnings
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial import KDTree

import gpenv
from gpenv.numerics import Array, Indices, Mask, threads
from gpenv_agents.start import start_margins, start_rows
from gpenv_agents.stationary.confidence import confidence
from gpenv_agents.stationary.margins import MarginModels

_START_READINGS = 4  # they give each margin's scale and noise
_START_TRIES = 12
_CANDIDATES = 1000

_WIDENING = 1.5  # of the std, since the hyperparameters are learned from few points
_BUFFER = 0.2  # the least margin to aim for, as a share of the start's
_BUFFER_IN_NOISE = 1.3  # and in standard deviations of the noise
_KEPT = 0.3  # the share of its nearest neighbour's margin that a step must keep
_STEP, _SHORT_STEP = 0.7, 0.2  # the longest step, in spacings: far from every limit, and near one
_REACH = 2.0  # nothing farther from a measurement is held safe, in spacings
_SURPRISE = 2.5  # standard deviations, past which a shortfall widens the std further


class SafeActiveLearner(gpenv.Agent):
    """Explores outwards from the safe start, and needs no hyperparameters.

    It models the margin to each limit, and measures where the models are least sure among the points that pass
    all its guards. Options of its model, such as `kernel`, shape `models`; the margins have their own.
    """

    model_abilities = (gpenv.Ability.SAFE_STD,)

    def __init__(self, plant: gpenv.Plant, **options: Any) -> None:
        super().__init__(plant, **options)
        if gpenv.Ability.PRIORS not in self.model_class.abilities:
            message = (
                f"{self.model_class.__name__} cannot take priors, so the agent may not keep delta. Prefer 'exact'."
            )
            warnings.warn(message, gpenv.GpenvWarning, stacklevel=3)
        d = len(plant.inputs)
        self.nu = max(confidence(self.delta, self.budget * len(plant.limits)), 1.0)
        self._spacing: float = max(self.budget, 40 * d) ** (-1 / d)  # a small budget must not buy long steps
        self._margins: MarginModels | None = None
        self._start_asked_at: set[int] = set()

    def _current_margins(self) -> MarginModels | None:
        """None until the start has shown room to every limit."""
        if self._margins is None:
            rows = start_rows(self, _START_READINGS)
            margins = self.plant.margins(self.history.responses[rows])
            if len(rows) < _START_READINGS or not self.plant.limits or not np.all(margins.mean(axis=0) > 0):
                return None
            self._margins = MarginModels(self, margins, int(rows[-1]) + 1, self._spacing)
        self._margins.catch_up()
        return self._margins

    @threads.single_thread
    def plan(self) -> Array:
        if not self.plant.limits:
            return self._farthest_point()
        start_margins(self, start_rows(self, _START_READINGS))
        if (margins := self._current_margins()) is None or not self.history.healthy.any():
            return self._start_again()
        measured = margins.measured()
        steps = self._spacing * np.clip(_STEP * measured.min(axis=1), _SHORT_STEP, _STEP)
        U = self._candidates(steps)
        distance, nearest, clear = self._neighbours(U)
        near = clear & (distance <= steps[nearest])
        U, neighbour = U[near], measured[nearest[near]]
        if not len(U):
            return self._start_again()

        mean, std = margins.predict(U)
        fall = np.maximum(neighbour - 2 * margins.noise - mean, 0.0)  # it may be twice what is predicted
        bound = mean - self.nu * self._widened(std, margins.noise) - fall
        floor = np.maximum(np.maximum(_BUFFER, _BUFFER_IN_NOISE * margins.noise), _KEPT * np.minimum(neighbour, 1.0))
        admitted = np.flatnonzero(np.all((bound >= floor) & (std >= 0), axis=1))
        if not len(admitted):
            return self._start_again()
        interest = std[admitted] / (mean[admitted] + 0.3)  # unsure, and near a limit
        return self.plant.from_unit(U[[admitted[np.argmax(interest.max(axis=1))]]])

    def _candidates(self, steps: Array) -> Array:
        """Points around the healthy measurements: most nearly a whole step away, and some much nearer."""
        random = self.random()
        anchors = random.choice(np.flatnonzero(self.history.healthy), _CANDIDATES)
        directions = random.normal(size=(_CANDIDATES, len(self.plant.inputs)))
        lengths = steps[anchors] * 0.03 ** (random.random(_CANDIDATES) ** 3) / np.linalg.norm(directions, axis=1)
        points: Array = self.plant.to_unit(self.history.inputs[anchors]) + lengths[:, None] * directions
        return points.clip(0.0, 1.0)

    def _neighbours(self, U: Array) -> tuple[Array, Indices, Mask]:
        """The distance to the nearest measurement that has a verdict, its row, and whether it clears the point.

        It does if it is healthy, unless two missing ones are nearer: one may be chance, and is tried again.
        """
        history, known = self.history, self.plant.to_unit(self.history.inputs)
        margins = self.plant.margins(history.responses)
        judged = history.healthy | (history.labels < 0) | np.any(margins < 0, axis=1)
        distance, nearest = KDTree(known[judged]).query(U)
        nearest = np.flatnonzero(judged)[nearest]
        clear = history.healthy[nearest]
        if not judged.all():
            clear &= distance <= KDTree(known[~judged]).query(U, k=2)[0][:, 1]
        return distance, nearest, clear

    def _widened(self, std: Array, noise: Array) -> Array:
        """Only the part above the noise is widened: that part rests on the hyperparameters."""
        shocks = self.history.surprises[self.history.surprises > _SURPRISE]
        widening = _WIDENING * (1 + 0.1 * np.minimum(1 + shocks - _SURPRISE, 5.0).sum())
        return np.asarray(std + (widening - 1) * np.maximum(std - noise, 0.0))

    def _start_again(self) -> Array:
        """The one point that is known to be safe. Each reading there makes the models a little surer."""
        self._start_asked_at.add(len(self.history))
        readings = len(start_rows(self, _START_TRIES))
        if len(self._start_asked_at) <= _START_TRIES:
            return np.array([self.plant.safe_start])
        if readings < _START_READINGS:
            return self.stop(
                f"start not measured: {_START_TRIES} tries gave {readings} complete readings at the safe start. "
                "Check the sensors, and that the plant reaches that setting."
            )
        return self.stop(
            f"no safe point: no step is safe with probability {special.ndtr(self.nu):.4g}, even after measuring the "
            "start again. Choose a start farther from the limits, average out some noise, or raise delta."
        )

    def _farthest_point(self) -> Array:
        """With no limit to keep, it fills the box."""
        if not len(self.history):
            return np.array([self.plant.safe_start])
        U = self.random().random((_CANDIDATES, len(self.plant.inputs)))
        distance, _ = KDTree(self.plant.to_unit(self.history.inputs)).query(U)
        return self.plant.from_unit(U[[np.argmax(distance)]])

    @threads.single_thread
    def forecast(self, action: Array) -> Array | None:
        """Its std holds all that the guards allow for: the widened std, the noise and the buffer."""
        if (margins := self._current_margins()) is None:
            return None
        (mean,), (std,) = margins.predict(self.plant.to_unit(action[None]))
        spread = np.sqrt(self._widened(std, margins.noise) ** 2 + margins.noise**2 + (_BUFFER / self.nu) ** 2)
        centre = margins.unscaled(mean)
        return np.array([centre, (centre - margins.unscaled(mean - _SURPRISE * spread)) / _SURPRISE])

    @threads.single_thread
    def holds_safe(self, X: Array) -> Mask:
        if (margins := self._current_margins()) is None:
            return np.full(len(X), not self.plant.limits)
        U = self.plant.to_unit(X)
        (mean, std), (distance, _, clear) = margins.predict(U), self._neighbours(U)
        return np.asarray(clear & (distance <= _REACH * self._spacing) & np.all(mean >= self.nu * std, axis=1))
